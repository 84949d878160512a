/* What one batch of work finds out about references. Batches run in parallel and are merged in
 * order, so the result does not depend on the threads. */
#ifndef RIVET_PROGRAM_REFERENCES_COLLECTOR_H
#define RIVET_PROGRAM_REFERENCES_COLLECTOR_H

#include "program/references.h"

/* How far from a function a pointer may lie that means it, or the data before it. */
enum { MAX_PREFIX_SIZE = 64 };

/* What a section's pointers to code are for. */
typedef enum {
    HOLDER_CODE,
    HOLDER_DATA,
    HOLDER_CUSTOM, /* a section of the program's own: only pointers to entries are understood */
    HOLDER_LOOKUP, /* a table that is searched by program counter */
    HOLDER_UNWIND, /* parsed, and written again */
    HOLDER_DESCRIPTION, /* for tools: it stays true of the old code */
} Holder;

Holder holder_of(const Section *section);

typedef struct {
    uint32_t function;
    uint8_t pin;  /* Pin */
    uint8_t keep; /* Keep */
    bool is_entered_anywhere;
    bool is_address_taken;
} Restriction;

typedef struct {
    const Program *program;
    const References *shared; /* for its bitmaps */
    Worker *worker;
    ReferenceVec pointers, distances, takers, bounds;
    CallVec calls;
    AddressVec names; /* for References.named, which other batches are reading */
    LabelWordVec labels;
    TableUseVec table_uses;
    VEC(Restriction) restrictions;
    VEC(RangeRestriction) ranges;
    RelocationTally tally;
} Collector;

typedef VEC(Collector) CollectorVec;

/* Restricts the function at an address, if there is one. */
void collect_restriction(Collector *collector, uint64_t address, Restriction restriction);

static inline void collect_pin(Collector *collector, uint64_t address, Pin pin)
{
    collect_restriction(collector, address, (Restriction){.pin = pin});
}

static inline void collect_keep(Collector *collector, uint64_t address, Keep keep)
{
    collect_restriction(collector, address, (Restriction){.keep = keep});
}

void collect_pinned_range(Collector *collector, Range range, Pin pin);
void collect_kept_range(Collector *collector, Range range, Keep keep);

/* Records that some bytes, read in some way, lead to an address. */
void collect_possible_entry(const Collector *collector, uint64_t target);

/* Records that `site`, which is in a section of that kind, holds `target`. */
void collect_reference(Collector *collector, Holder holder, Form form, uint64_t site,
                       uint64_t target);

/* What collect_reference does for an instruction that names data. It is harmless even if no
 * instruction is really at `site`. */
void collect_data_use(Collector *collector, Form form, uint64_t site, uint64_t target);
void collect_taker(Collector *collector, Form form, uint64_t site, uint64_t target);

/* Records a word of data that may name a place in a function, if it does. */
void collect_label(Collector *collector, LabelWord word);

/* Records that something holds the address of a function, with a constant added. */
void collect_disguised_address(Collector *collector, uint64_t function);

/* A low tag is in the bits that a function's usual alignment of 16 leaves free. */
enum { MAX_LOW_TAG = 15 };

/* Records the functions whose address a number may be, once a bias or a tag is undone. */
void collect_disguises(Collector *collector, uint64_t number);

/* Appends `count` empty batches and returns the first. */
Collector *collectors_add(CollectorVec *collectors, size_t count, const Program *program,
                          const References *references, Job *job);

/* Adds what the batches found to the program and to `references`, and frees them. */
void collectors_merge(CollectorVec *collectors, Program *program, References *references, Job *job);

/* The sources of references, each of which appends its batches. Each group needs what those before
 * it found, merged. First, what data holds: */
bool collect_relocations_of_data(const Program *program, const References *references,
                                 CollectorVec *collectors, Job *job);
void collect_loader_references(const Program *program, const References *references,
                               CollectorVec *collectors, Job *job);

/* What a program at a fixed address holds with no relocation: */
void collect_fixed_pointers(const Program *program, const References *references,
                            CollectorVec *collectors, Job *job);

/* What code names, with relocations and then without: */
bool collect_relocations_of_code(const Program *program, const References *references,
                                 CollectorVec *collectors, Job *job);
void collect_unrelocated_code(const Program *program, const References *references,
                              CollectorVec *collectors, Job *job);

/* What all that means: */
void measure_tables(const Program *program, References *references, Job *job);
void collect_short_words(const Program *program, const References *references,
                         CollectorVec *collectors, Job *job);
void collect_address_uses(const Program *program, const References *references,
                          CollectorVec *collectors, Job *job);
void collect_marked_ranges(Collector *collector);

/* Sets Function.is_virtual, once all references are merged. */
void find_virtual_functions(Program *program, const References *references, Arena *arena);

/* Restricts the code between two addresses that the program uses together. */
void collect_bounds(Collector *collector, Range range, bool is_read);

#endif
