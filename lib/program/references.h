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

/* How sure it is that a word of data means an address. */
typedef enum {
    EVIDENCE_RELOCATED,
    EVIDENCE_STRONG, /* all 64 bits match, or its section is full of such words */
    EVIDENCE_WEAK,   /* 32 bits that may be any number */
} Evidence;

/* A word of data that may name a place inside a function, or its end. */
typedef struct {
    uint64_t target, site;
    uint8_t evidence; /* Evidence */
    bool is_absolute;
} LabelWord;

typedef VEC(LabelWord) LabelWordVec;

/* Code takes the address of a word that leads inside a function: the start of a table, perhaps. */
typedef struct {
    uint64_t address;
    uint64_t function;  /* whose code does so, with its cold parts; NO_INDEX for other code */
    uint32_t own_count; /* of the distances from `address` that lead into that same function */
} TableUse;

typedef VEC(TableUse) TableUseVec;

/* With a pin, no byte of the range may change. Otherwise its functions keep their addresses. */
typedef struct {
    Range range;
    Pin pin;
    Keep keep;
} RangeRestriction;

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
    /* Sorted by site. */
    ReferenceVec pointers;  /* addresses of code that can be changed */
    ReferenceVec distances; /* relocated FORM_RELATIVE_32 words that lead near code */
    ReferenceVec
        takers; /* instructions that take or load the address of code, or of a table of such */

    ReferenceVec bounds; /* whatever names the start of the file, or an end of its code or data */

    VEC(CallVec) calls;      /* in batches */
    LabelWordVec labels;     /* sorted by target; without the words that own_count counts */
    TableUseVec table_uses;  /* sorted by address */
    TableUseVec tables_used; /* the same, sorted by function */
    AddressVec probes;       /* USDT probe sites, sorted */
    VEC(RangeRestriction) restricted;
    VEC(Range) frozen; /* those with a pin, sorted and joined */

    /* By address. */
    Bitmap entered;       /* code inside a function that something outside it names */
    Bitmap maybe_entered; /* code just past an entry that some reading of some word leads to */
    Bitmap read;          /* code that is read as data */
    Bitmap markers;       /* code that has a label, and is not inside a function */
    Bitmap named;         /* code or data that is named, other than by a branch */
    Bitmap named_by_data; /* data that other data, or the symbol table, points at */
    Bitmap holds_code;    /* words that hold the address of code */
    Bitmap holds_label;   /* words that may lead inside a function */

    VEC(Range) watched;           /* see known_sections.c */
    bool has_all_symbols;         /* it seems so, and there are no relocations to tell more */
    const bool *is_known_section; /* by index: the program may know its address */

    /* By function. */
    Bitmap reached;                /* something calls it, or names it */
    Bitmap pointed_at;             /* something surely holds its address */
    _Atomic uint8_t *return_facts; /* what callee_return_use has worked out so far */

    RelocationTally tally;
};

/* How far past a function's start References.maybe_entered reaches: a landing mark, all but the
 * last byte of a door, and the longest instruction. */
enum { MAX_ENTRY_DOOR_SPAN = 4 + 4 + 15 };

/* The references whose sites are in a range. */
ReferenceVec references_within(const ReferenceVec *all, Range sites);

/* What a word of data holds once the file is loaded, if no other file interposes. */
uint64_t program_word_at(const Program *program, uint64_t site);

/* The code whose address a word of data holds once the file is loaded, or 0. */
uint64_t program_pointer_at(const Program *program, const References *references, uint64_t site);

/* Whether something in a range holds the address of code. */
bool program_names_code(const Program *program, Range sites);

/* Whether the program reads or copies the code at an address, as part of a range. */
bool program_is_frozen_at(const Program *program, uint64_t address);

/* Adds the relocations of unloaded sections, which rewriting does not depend on, to a tally. */
bool references_check_unloaded(const Program *program, RelocationTally *tally, Job *job);

void relocation_tally_add(RelocationTally *total, const RelocationTally *subtotal, Arena *arena);

const char *unexplained_type(const Program *program, const Unexplained *item, Arena *arena);
const char *unexplained_symbol(const Program *program, const Unexplained *item);

/* One line: section, offset, type, symbol, expected and found. */
const char *unexplained_describe(const Program *program, const Unexplained *item, Arena *arena);

#endif
