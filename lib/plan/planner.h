/* From counts to the order of the new code. */
#ifndef RIVET_PLAN_PLANNER_H
#define RIVET_PLAN_PLANNER_H

#include "counts/counts.h"
#include "plan/passes.h"
#include "plan/plan.h"

/* Places the blocks of every body that ran and is not pinned. Folding and inlining change the
 * counts. */
void plan_from_counts(const Program *program, const Bodies *bodies, Counts *counts,
                      const Passes *options, Plan *plan, Job *job);

#endif
