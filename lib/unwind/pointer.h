/* The encoded pointers of unwind and exception tables. */
#ifndef RIVET_UNWIND_POINTER_H
#define RIVET_UNWIND_POINTER_H

#include "elf/image.h"
#include "support/reader.h"

#include <dwarf.h>

/* An encoding is a format, plus a base, plus perhaps DW_EH_PE_indirect. */
enum {
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_BASE_MASK = 0x70,

    /* What rivet writes. It needs no dynamic relocation, and every unwinder reads it. */
    POINTER_RELATIVE = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
};

/* Where a reader's bytes are. */
typedef struct {
    const Image *image;
    uint64_t address;  /* of the reader's first byte */
    uint64_t function; /* the start of the code that they describe, or 0 */
} PointerBases;

/* Something that may be in another file: a personality routine or a type. */
typedef struct {
    uint64_t address; /* 0 for a null pointer */
    bool is_indirect; /* `address` is that of a slot which holds the pointer */
} Target;

/* The size of a fixed-size format, or 0. */
size_t pointer_size(uint8_t encoding);

/* These fail the reader on an encoding that they do not understand. */
uint64_t read_encoded_number(Reader *reader, uint8_t encoding);
uint64_t read_encoded_address(Reader *reader, uint8_t encoding, const PointerBases *bases);
Target read_encoded_target(Reader *reader, uint8_t encoding, const PointerBases *bases);

static inline uint8_t target_encoding(Target target)
{
    return POINTER_RELATIVE | (target.is_indirect ? DW_EH_PE_indirect : 0);
}

#endif
