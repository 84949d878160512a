#ifndef RIVET_EMIT_LOWER_H
#define RIVET_EMIT_LOWER_H

#include "emit/assembly.h"
#include "plan/plan.h"

/* Turns placed blocks into statements, with the branches that their new order needs. */
void lower_plan(const Program *program, const Bodies *bodies, const Plan *plan, Assembly *assembly,
                Job *job);

#endif
