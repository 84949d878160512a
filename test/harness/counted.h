/* A small program from assembly, with a profile written in terms of its blocks. */
#ifndef RIVET_TEST_COUNTED_H
#define RIVET_TEST_COUNTED_H

#include "counts/counts.h"
#include "harness/harness.h"

typedef struct {
    Job *job;
    Image image;
    Program program;
    Bodies whole; /* every function, for naming addresses */
    Profile profile;
    Bodies bodies; /* these two are set by counted_count */
    Counts counts;
} Counted;

/* x86-64 assembly, in which "function NAME" starts a function. `flags` go to the linker. */
Counted *counted_build(Job *job, const char *flags, const char *assembly);

uint32_t counted_function(const Counted *counted, const char *name);

/* The address of the first, and of the last, instruction of a function's block. */
uint64_t counted_start(const Counted *counted, const char *name, uint32_t block);
uint64_t counted_last(const Counted *counted, const char *name, uint32_t block);

void counted_transfer(Counted *counted, uint64_t from, uint64_t to, uint64_t count);
void counted_edge(Counted *counted, const char *name, uint32_t from, uint32_t to, uint64_t count);

/* As many samples on each instruction of the block. */
void counted_samples(Counted *counted, const char *name, uint32_t block, uint64_t count);

/* Runs profile_count. */
void counted_count(Counted *counted);

/* NULL if the function was not lifted. */
const BodyCounts *counted_counts(const Counted *counted, const char *name);

#endif
