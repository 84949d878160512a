/* What the shape of the code says about how it runs. */
#ifndef RIVET_COUNTS_INFER_HINTS_H
#define RIVET_COUNTS_INFER_HINTS_H

#include "program/body.h"

typedef struct {
    double *chances; /* by edge: how likely it is taken when its block runs */
    uint32_t *order; /* all blocks, each before its successors but for loops */
    uint32_t *ranks; /* by block: its index in `order` */
} Hints;

Hints hints_of(const Program *program, const Body *body, Arena *scratch);

static inline bool closes_loop(const Hints *hints, const Edge *edge)
{
    return hints->ranks[edge->to] <= hints->ranks[edge->from];
}

#endif
