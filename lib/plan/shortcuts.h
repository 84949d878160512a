/* Chooses the calls and indirect jumps that the copies make in a quicker way. */
#ifndef RIVET_PLAN_SHORTCUTS_H
#define RIVET_PLAN_SHORTCUTS_H

#include "counts/counts.h"
#include "plan/passes.h"
#include "plan/plan.h"

/* Returns them by Body.function. A call that is inlined loses its callee in `counts`. */
const ShortcutVec *shortcuts_choose(const Program *program, const Bodies *bodies, Counts *counts,
                                    const Passes *passes, Job *job);

#endif
