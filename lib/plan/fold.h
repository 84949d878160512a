/* Lets functions that have the same code share one copy. */
#ifndef RIVET_PLAN_FOLD_H
#define RIVET_PLAN_FOLD_H

#include "plan/plan.h"

/* Sets the plan's folds, and gives it counts in which each twin has those of its whole family. */
void plan_folds(const Program *program, const Bodies *bodies, Plan *plan, Job *job);

#endif
