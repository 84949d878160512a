/* Consistent counts for a body from evidence that is noisy or has gaps. */
#ifndef RIVET_COUNTS_INFER_H
#define RIVET_COUNTS_INFER_H

#include "counts/counts.h"
#include "counts/infer_hints.h"

#define COUNT_UNKNOWN UINT64_MAX

typedef struct {
    double count;
    /* The cost of being one off; about the number of instructions observed. 0: nothing is known. */
    double weight;
} Estimate;

typedef struct {
    const Estimate *blocks;
    const Estimate *edges; /* may be NULL */
    Estimate entries;
} CountEvidence;

/* Sets `entries`, `blocks` and `edges` of `counts` to the conserved flow that is closest to the
 * evidence. Where that is silent, the flow takes the paths that look likely. */
void body_infer(const Body *body, const Hints *hints, const CountEvidence *evidence,
                BodyCounts *counts, Arena *scratch);

/* The same for `counts` in which some of those are COUNT_UNKNOWN and the rest are trusted. */
void body_infer_gaps(const Program *program, const Body *body, BodyCounts *counts, Arena *scratch);

/* The same, with `counts` as the evidence: any of them may be too low, but none is too high. */
void body_infer_losses(const Program *program, const Body *body, BodyCounts *counts,
                       Arena *scratch);

/* How much code that was not seen may have run. */
typedef struct {
    double most;  /* executed instructions that could have escaped notice in one block */
    double least; /* a block that would run less often than this stays cold */
    double share; /* of its chance, for an edge that the flow passed by */
} Unseen;

/* Gives small counts to the blocks that lead to those that have counts, and that likely follow
 * them. An entry block without a count gets `entries`. */
void body_spread(const Body *body, const Hints *hints, Unseen unseen, BodyCounts *counts,
                 Arena *scratch);

#endif
