/* Where every sample of a recording went. */
#ifndef RIVET_FORMATS_PERF_ACCOUNT_H
#define RIVET_FORMATS_PERF_ACCOUNT_H

#include "formats/perf/recording.h"

/* Appends a table of at most `most_files` mapped files to `text`, and all of them, as the members
 * of an open object, to `json` unless that is NULL. */
void recording_account(const Recording *recording, size_t most_files, Buffer *text, Json *json,
                       Job *job);

/* What to do with a hardware trace that has not been turned into branch stacks, or NULL. */
const char *recording_trace_advice(const Recording *recording, Arena *arena);

#endif
