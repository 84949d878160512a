#ifndef RIVET_PROGRAM_FUNCTIONS_REFUSALS_H
#define RIVET_PROGRAM_FUNCTIONS_REFUSALS_H

#include "program/program.h"

/* Fails the job, with the reason, for a program that no rewrite could keep correct. */
bool program_may_be_rewritten(const Program *program, Job *job);

/* The same, for what shows only in Program.references. */
bool check_unwind_index(const Program *program, Job *job);

#endif
