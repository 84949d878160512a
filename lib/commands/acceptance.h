/* The user's own test of an output, and the search for what broke it. */
#ifndef RIVET_COMMANDS_ACCEPTANCE_H
#define RIVET_COMMANDS_ACCEPTANCE_H

#include "launch/process.h"
#include "program/program.h"
#include "rivet/optimize.h"

/* Runs `options->test_command`, if there is one, on the file that has been written but not yet
 * committed. If it fails, the job's error gives the --skip options with which it passes. */
bool acceptance_test(const RivetOptimizeOptions *options, const Program *program,
                     const OutputFile *written, Job *job);

/* The rest is also for the test of a whole folder. */

/* Runs a test with `path` for "{}", in a launch that has no arguments yet. Returns how it failed,
 * or NULL. If rivet is told to stop meanwhile, that fails the job and not the test. */
const char *acceptance_run(const char *command, const char *path, Launch launch, Job *job);

/* The functions that an output of the program has copied. */
bool acceptance_list_suspects(const Program *program, const char *output, IndexVec *functions,
                              Job *job);

/* Writes the output again, without debug information, and with some functions left in place. */
bool acceptance_write_trial(const RivetOptimizeOptions *options, IndexVec left_out, Job *job);

/* " --skip NAME" for each function, quoted for a shell. */
const char *acceptance_skip_options(const Program *program, IndexVec functions, Job *job);

#endif
