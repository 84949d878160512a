/* What the architectures share in classifying relocations. */
#ifndef RIVET_ISA_EXPLAIN_H
#define RIVET_ISA_EXPLAIN_H

#include "isa/isa.h"

/* S + A. */
static inline uint64_t site_wanted(const RelocationSite *site)
{
    return site->symbol->st_value + (uint64_t)site->rela->r_addend;
}

/* The `size` bytes at `distance` from the relocation's place; 0 outside its section. */
static inline uint64_t site_read(const RelocationSite *site, int64_t distance, size_t size)
{
    uint64_t offset = site->rela->r_offset - site->section->header->sh_addr + (uint64_t)distance;
    Bytes bytes = site->section->bytes;
    return fits_within(offset, size, bytes.size) ? load_le(bytes.data + offset, size) : 0;
}

static inline RelocationFinding explained(RelocationClass class, Form form, uint64_t place,
                                          uint64_t target)
{
    return (RelocationFinding){.class = class, .form = form, .site = place, .target = target};
}

static inline RelocationFinding harmless(RelocationClass class)
{
    return (RelocationFinding){.class = class};
}

static inline RelocationFinding unexplained(uint64_t expected, uint64_t found)
{
    return (RelocationFinding){.class = CLASS_UNEXPLAINED, .expected = expected, .found = found};
}

static inline bool site_is_undefined(const RelocationSite *site)
{
    return site->symbol->st_shndx == SHN_UNDEF;
}

/* Whether an address is a GOT slot, or a PLT stub, for the relocation's symbol. */
bool is_slot_of_symbol(const RelocationSite *site, uint64_t address);
bool is_stub_of_symbol(const RelocationSite *site, uint64_t address);

/* The symbol's offset in the thread-local block, and that block's segment, which is never NULL. */
uint64_t site_tls_offset(const RelocationSite *site);
const Elf64_Phdr *site_tls_segment(const RelocationSite *site);

/* For a field of `size` bytes that asks for S + A, or for S + A - P. */
RelocationFinding explain_absolute(const RelocationSite *site, size_t size);
RelocationFinding explain_relative(const RelocationSite *site, size_t size);

#endif
