/* Chooses the calls and tail calls that the copies make in a quicker way. */
#ifndef RIVET_PLAN_SHORTCUTS_H
#define RIVET_PLAN_SHORTCUTS_H

#include "plan/passes.h"
#include "plan/plan.h"

void plan_shortcuts(const Program *program, const Bodies *bodies, const Passes *passes, Plan *plan,
                    Job *job);

#endif
