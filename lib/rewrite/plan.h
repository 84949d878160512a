/* From counts to the order of the new code. */
#ifndef RIVET_REWRITE_PLAN_H
#define RIVET_REWRITE_PLAN_H

#include "emit/plan.h"
#include "profile/counts.h"
#include "rivet/optimize.h"

typedef struct {
    RivetOrder block_order, function_order; /* RIVET_ORDER_BEST or RIVET_ORDER_ORIGINAL */
    bool split;                             /* blocks that did not run stay in the old body */

    bool split_warm;      /* blocks that seldom ran go apart from their function's hot ones */
    bool interleave;      /* a large function is cut up, so that callees lie near their calls */
    bool duplicate_tails; /* a small block is copied in place of a hot jump to it */
    bool align_functions;
    bool align_loops;
} PlanOptions;

PlanOptions plan_default_options(void);

/* The switch for a pass, by its name on the command line; NULL if it is not one of these. */
bool *plan_switch(PlanOptions *options, const char *name);

/* The names that plan_switch knows, then NULL. */
const char *plan_switch_name(size_t index);

/* Places the blocks of every body that ran and is not pinned. */
void plan_from_counts(const Program *program, const Bodies *bodies, const Counts *counts,
                      const PlanOptions *options, Plan *plan, Job *job);

#endif
