/* What `rivet auto` does for one binary and for all: instrumenting, and running the command. */

#ifndef RIVET_COMMANDS_TRAINING_H
#define RIVET_COMMANDS_TRAINING_H

#include "commands/inner_job.h"
#include "commands/steps.h"
#include "launch/process.h"
#include "rivet/auto.h"
#include "support/architectures.h"

/* As step_try, but the warnings are kept, and a signal that waits for process_run ends the step. */
const char *training_step_during_run(bool (*work)(Job *job, const void *argument),
                                     const void *argument, WordVec *warnings, Job *job);

/* The first line of such an error, with "it" for the file's name. */
const char *training_cause_of(const char *error, const char *path, Arena *arena);

/* Whether anything was counted or recorded. */
bool training_has_profile(const char *path);

typedef struct {
    const RivetAutoOptions *options;
    const char *input, *stand_in, *counter_file;
    StandInSettings settings;
} StandInRequest;

/* For step_try: `argument` is a StandInRequest. */
bool training_instrument(Job *job, const void *argument);

/* A launch with no arguments yet. */
Launch training_launch(const RivetAutoOptions *options, Job *job);

/* Fails the job, or warns, if process_run gave a problem. A request to stop always fails it. */
bool training_judge(const RivetAutoOptions *options, const char *problem, Job *job);

/* All of rivet_auto with `all_files`. */
bool train_application(const RivetAutoOptions *options, Job *job);

#endif
