/* The table of where a recording's samples went. */
#ifndef RIVET_REPORT_RECORDING_H
#define RIVET_REPORT_RECORDING_H

#include "formats/perf/account.h"

/* Files past the first `most_files` share one row. */
void report_recording(const RecordingAccount *recording, size_t most_files, Buffer *text);

/* Writes members into an open object. */
void report_recording_json(const RecordingAccount *recording, Json *json);

#endif
