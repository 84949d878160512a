/* Counting equal triples of addresses, in memory that follows the number of distinct ones. */
#ifndef RIVET_FORMATS_TALLY_H
#define RIVET_FORMATS_TALLY_H

#include "support/vec.h"

typedef struct {
    uint64_t from, to, end;
    uint64_t count, mispredicted;
} BranchTrace;

/* A zeroed one is empty, and it must always grow in the same arena. */
typedef struct {
    VEC(BranchTrace) traces; /* in order of first appearance */
    uint32_t *slots;         /* an index in `traces` plus one */
    size_t slot_count;
} Tally;

void tally_add(Tally *tally, Arena *arena, const BranchTrace *trace);

#endif
