/* Chooses the calls and indirect jumps that the copies make in a quicker way. */
#ifndef RIVET_REWRITE_SHORTCUTS_H
#define RIVET_REWRITE_SHORTCUTS_H

#include "emit/plan.h"
#include "profile/counts.h"
#include "rewrite/passes.h"

/* Returns them by Body.function. A call that is inlined loses its callee in `counts`. */
const ShortcutVec *shortcuts_choose(const Program *program, const Bodies *bodies, Counts *counts,
                                    const Passes *passes, Job *job);

#endif
