/* The encoded pointers of unwind and exception tables. */
#ifndef RIVET_UNWIND_POINTER_H
#define RIVET_UNWIND_POINTER_H

#include "elf/image.h"
#include "support/reader.h"

/* DW_EH_PE_*: a format, plus a base, plus a flag. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_UDATA2 = 0x02,
    POINTER_UDATA4 = 0x03,
    POINTER_UDATA8 = 0x04,
    POINTER_SIGNED = 0x08,
    POINTER_SDATA4 = POINTER_SIGNED | POINTER_UDATA4,
    POINTER_FORMAT_MASK = 0x0f,

    POINTER_FROM_PLACE = 0x10,
    POINTER_FROM_TEXT = 0x20,
    POINTER_FROM_DATA = 0x30,
    POINTER_FROM_FUNCTION = 0x40,
    POINTER_ALIGNED = 0x50,
    POINTER_BASE_MASK = 0x70,

    POINTER_INDIRECT = 0x80,
    POINTER_OMITTED = 0xff,

    /* What rivet writes. It needs no dynamic relocation, and every unwinder reads it. */
    POINTER_RELATIVE = POINTER_FROM_PLACE | POINTER_SDATA4,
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
    return POINTER_RELATIVE | (target.is_indirect ? POINTER_INDIRECT : 0);
}

#endif
