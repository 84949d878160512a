/* What one batch of work finds out about references. Batches run in parallel and are merged in
 * order, so the result does not depend on the threads. */
#ifndef RIVET_PROGRAM_REFERENCES_COLLECTOR_H
#define RIVET_PROGRAM_REFERENCES_COLLECTOR_H

#include "program/references.h"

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
    uint8_t pin; /* PIN_NONE: only its address has to stay */
} Restriction;

typedef struct {
    const Program *program;
    const References *shared; /* for its bitmaps */
    Worker *worker;
    ReferenceVec pointers, distances;
    CallVec calls;
    VEC(Restriction) restrictions;
    RelocationTally tally;
} Collector;

typedef VEC(Collector) CollectorVec;

/* Restricts the function at an address, if there is one. */
void collect_restriction(Collector *collector, uint64_t address, Pin pin);

/* Records that `site`, which is in a section of that kind, holds `target`. */
void collect_reference(Collector *collector, Holder holder, Form form, uint64_t site,
                       uint64_t target);

/* Adds what the batches found to the program and to `references`, and frees them. */
void collectors_merge(CollectorVec *collectors, Program *program, References *references, Job *job);

/* The sources of references. Each appends its batches. */
bool collect_static_relocations(const Program *program, const References *references,
                                CollectorVec *collectors, Job *job);
void collect_loader_references(const Program *program, const References *references,
                               CollectorVec *collectors, Job *job);

/* These need what the two above found, merged. */
void collect_unrelocated(const Program *program, const References *references,
                         CollectorVec *collectors, Job *job);
void collect_distance_targets(const Program *program, const References *references,
                              CollectorVec *collectors, Job *job);

/* Appends `count` empty batches and returns the first. */
Collector *collectors_add(CollectorVec *collectors, size_t count, const Program *program,
                          const References *references, Job *job);

#endif
