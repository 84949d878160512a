/* From counts to the order of the new code. */
#ifndef RIVET_PLAN_PLANNER_H
#define RIVET_PLAN_PLANNER_H

#include "plan/passes.h"
#include "plan/plan.h"

/* Places the blocks of every body that ran and is not pinned. `counts` must outlast the plan. */
void plan_from_counts(const Program *program, const Bodies *bodies, const Counts *counts,
                      const Passes *passes, Plan *plan, Job *job);

#endif
