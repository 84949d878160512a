/* Code that a process in training makes writable, or maps a second time. */
#ifndef RIVET_COMMANDS_TRAINING_WATCHED_CODE_H
#define RIVET_COMMANDS_TRAINING_WATCHED_CODE_H

#include "commands/training/stand_in.h"

/* Remembers the notice's offsets. After NOTICE_MADE_WRITABLE the process may be about to read or
 * patch that code, so it also gets the original's bytes back, and from then on runs them in place
 * of their copies. Returns an error, or NULL. */
const char *watched_code_note(const char *input, StandIn *stand_in, const Notice *notice,
                              int memory, Job *job);

/* Gives the file a profile that has its counts and also names the watched functions, which keeps
 * them in place wherever the profile goes. Returns an error, or NULL. */
const char *watched_code_add_to_profile(const RivetAutoOptions *options, const StandIn *stand_in,
                                        TrainedFile *file, Job *job);

#endif
