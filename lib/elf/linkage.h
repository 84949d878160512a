/* What the linker made for the loader: dynamic relocations, stubs and slots. */
#ifndef RIVET_ELF_LINKAGE_H
#define RIVET_ELF_LINKAGE_H

#include "elf/image.h"

typedef struct {
    uint64_t address;
    const Elf64_Rela *rela; /* NULL for one from a RELR table, whose addend is in place */
} DynamicRelocation;

typedef struct {
    const Image *image;
    VEC(DynamicRelocation) relocations; /* sorted by address */
    VEC(Range) stubs;                   /* PLT sections */
    VEC(Range) slots;                   /* GOT sections */
    uint64_t got;                       /* _GLOBAL_OFFSET_TABLE_ */
    bool binds_now;                     /* no slot is filled lazily */
} Linkage;

void linkage_read(const Image *image, Linkage *linkage, Arena *arena);

/* NULL if there is none. */
const DynamicRelocation *linkage_relocation_at(const Linkage *linkage, uint64_t address);

/* The symbol that a dynamic relocation names, or NULL. */
const Elf64_Sym *linkage_symbol(const Linkage *linkage, const Elf64_Rela *rela);

/* The symbol that the loader puts in a slot, or NULL. */
const Elf64_Sym *linkage_slot_symbol(const Linkage *linkage, uint64_t slot);

bool linkage_is_stub(const Linkage *linkage, uint64_t address);
bool linkage_is_slot(const Linkage *linkage, uint64_t address);

#endif
