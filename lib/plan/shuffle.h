/* Layouts that are meant to test the rewriter, not to be fast. */
#ifndef RIVET_PLAN_SHUFFLE_H
#define RIVET_PLAN_SHUFFLE_H

#include "plan/plan.h"
#include "rivet/optimize.h"

/* Places every block of every body that can move, in the input's order. */
void plan_everything(const Bodies *bodies, Plan *plan, Arena *arena);

/* Applies the options' reverse and random orders and splits. Others leave the plan as it is. */
void plan_shuffle(const RivetOptimizeOptions *options, Plan *plan, Arena *arena);

#endif
