/* All that rivet knows of particular runtimes and libraries. General evidence comes first: a row
 * is added here only where nothing but the runtime's own marker can tell. */
#ifndef RIVET_PROGRAM_FUNCTIONS_RUNTIMES_H
#define RIVET_PROGRAM_FUNCTIONS_RUNTIMES_H

#include "program/program.h"

/* Why a file cannot be rewritten, and what to do instead; or NULL. */
const char *runtime_refusal(const Image *image);

/* Which functions a program recognises among its stack frames by their address. */
typedef enum {
    LOOKS_UP_NONE,
    LOOKS_UP_OWN_ADDRESS, /* those that take their own address */
    LOOKS_UP_ANY_POINTER,
} Lookups;

Lookups runtime_lookups(const Image *image);

/* A file beside this one that holds its checksum, or NULL. */
const char *runtime_checksum_file(const Image *image, Arena *arena);

/* Whether gold linked the file, for an architecture on which it gives relocations wrong offsets. */
bool linker_misplaces_relocations(const Image *image);

/* What the linker may have made a call go to, in place of its relocation's symbol; or NULL. This
 * searches the table. */
const Elf64_Sym *linker_substitute_for(const SymbolTable *table, const Elf64_Sym *callee);

/* A symbol at the start of code that has to stay as it is. */
typedef struct {
    const char *start; /* a pattern, as for fnmatch */
    const char *size;  /* the symbol of a 32-bit size; NULL if a marker ends the code */
    Pin pin;
} RuntimeRange;

/* NULL if the name marks none. */
const RuntimeRange *runtime_range_of(const char *symbol_name);

/* A library function that reads or writes the bytes at some of its arguments. */
typedef struct {
    const char *name;
    uint8_t pointers; /* bit N for argument N */
    uint8_t size;     /* the argument that says how many bytes */
} ByteReader;

/* NULL for other functions. The name may end in "@PLT". */
const ByteReader *byte_reader_named(const char *name);

/* Whether a personality routine is an import that reads tables in any encoding. This searches
 * the file. */
bool personality_reads_any_encoding(const Image *image, Target routine);

#endif
