/* Every place found to refer to code, and what the relocations turned out to be. */
#ifndef RIVET_PROGRAM_REFERENCES_H
#define RIVET_PROGRAM_REFERENCES_H

#include "program/program.h"
#include "support/bitmap.h"

/* The loaded addresses span less than 2 GiB, so a distance within them fits 32 bits. */
typedef struct {
    uint64_t site;
    int32_t distance; /* from `site` to the target */
    uint8_t form;     /* Form */
} Reference;

typedef VEC(Reference) ReferenceVec;

static inline uint64_t reference_target(const Reference *reference)
{
    return reference->site + (uint64_t)(int64_t)reference->distance;
}

/* A relocated call or jump to the start of a function. */
typedef struct {
    uint32_t site; /* from the start of Program.code */
    uint32_t callee;
} Call;

typedef VEC(Call) CallVec;

typedef struct {
    const Section *section;
    const Elf64_Rela *rela;
    const Elf64_Sym *symbol;
    uint64_t expected, found;
} Unexplained;

typedef struct {
    uint64_t by_class[CLASS_COUNT];
    VEC(Unexplained) unexplained; /* the first few */
    bool has_misplaced;           /* so others may be missing from their places */
} RelocationTally;

struct References {
    /* Addresses of code, and absolute addresses of data in code. Sorted by site. */
    ReferenceVec pointers;
    /* FORM_RELATIVE_32 words that lead near code. Sorted by site. */
    ReferenceVec distances;
    VEC(CallVec) calls; /* in batches */

    Bitmap entered;    /* code inside a function that another function or a symbol names */
    Bitmap pointed_at; /* code inside a function that data points at */
    Bitmap
        named_data; /* data whose address code takes; a table starts at one, and ends at the next */
    AddressVec probes; /* USDT probe sites, sorted */
    RelocationTally tally;
};

/* The references whose sites are in a range. */
ReferenceVec references_within(const ReferenceVec *all, Range sites);

/* Whether something in a range holds the address of code. */
bool program_names_code(const Program *program, Range sites);

/* Adds the relocations of unloaded sections, which rewriting does not depend on, to a tally. */
bool references_check_unloaded(const Program *program, RelocationTally *tally, Job *job);

void relocation_tally_add(RelocationTally *total, const RelocationTally *part, Arena *arena);

const char *unexplained_type(const Program *program, const Unexplained *item, Arena *arena);
const char *unexplained_symbol(const Program *program, const Unexplained *item);

/* One line: section, offset, type, symbol, expected and found. */
const char *unexplained_describe(const Program *program, const Unexplained *item, Arena *arena);

#endif
