/* A C face on LLVM's reader of 64-bit little-endian ELF files. What it returns points into the
 * file, and is laid out as in <elf.h>, whose names clash with LLVM's. */
#ifndef RIVET_LLVM_OBJECT_H
#define RIVET_LLVM_OBJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const void *items;
    size_t count;
} ObjectTable;

/* Set `data` and `size`; object_read fills in the rest. */
typedef struct {
    const uint8_t *data;
    size_t size;
    ObjectTable segments, sections, dynamic;
    char error[256]; /* after a call has returned false */
} ObjectFile;

typedef struct {
    const char *name;
    ObjectTable bytes;
    ObjectTable symbol_names; /* of a symbol table */
} ObjectSection;

bool object_read(ObjectFile *file);

/* Also checks the entries of symbol tables and relocation tables. */
bool object_read_section(ObjectFile *file, size_t index, ObjectSection *section);

/* Writes up to `capacity` of the addresses in an SHT_RELR table, and returns how many it has. */
size_t object_unpack_relr(const uint8_t *file, size_t file_size, ObjectTable words,
                          uint64_t *addresses, size_t capacity);

enum { OBJECT_CREL_SECTION = 0x40000014 }; /* SHT_CREL, which older <elf.h> lack */

/* Returns how many relocations such a section has, and writes them as Elf64_Rela unless
 * `relocations` is NULL. */
size_t object_unpack_crel(ObjectTable bytes, void *relocations);

#ifdef __cplusplus
}
#endif

#endif
