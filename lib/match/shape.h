/* The shapes of a program's functions, and how the blocks of two shapes correspond. */
#ifndef RIVET_MATCH_SHAPE_H
#define RIVET_MATCH_SHAPE_H

#include "profile/named.h"
#include "program/body.h"

/* Gives a shape to each function that is `wanted` and has none, in parallel. Both arrays are by
 * function index. A shape does not depend on where the function is, nor on Program.references. */
void shapes_compute(const Program *program, const bool *wanted, Shape *shapes, Job *job);

/* The share, from 0 to 1, of their instructions that are in blocks with the same operations. */
double shape_similarity(const Shape *a, const Shape *b, Arena *scratch);

/* Sets, for each block of `old`, the block of `now` that it became, or NO_INDEX. */
void shape_align(const Shape *old, const Shape *now, uint32_t *became, Arena *scratch);

#endif
