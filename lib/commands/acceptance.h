/* The user's own test of an output, and the search for what broke it. */
#ifndef RIVET_COMMANDS_ACCEPTANCE_H
#define RIVET_COMMANDS_ACCEPTANCE_H

#include "plan/plan.h"
#include "rivet/optimize.h"

/* Runs `options->test_command`, if there is one, on the file that has been written but not yet
 * committed. If it fails, the job's error gives the --skip options with which it passes. */
bool acceptance_test(const RivetOptimizeOptions *options, const Program *program, const Plan *plan,
                     const OutputFile *written, Job *job);

#endif
