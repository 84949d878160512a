/* Writing perf.data so that it is valid whenever the writer is killed. */
#ifndef RIVET_RECORD_PERF_WRITER_H
#define RIVET_RECORD_PERF_WRITER_H

#include "record/event.h"

typedef struct PerfWriter PerfWriter;

/* An earlier file at `path` stays until there is a record to replace it with. NULL on failure. */
PerfWriter *perf_writer_create(const char *path, const TickEvent *event, Job *job);

/* Adds whole records. Any thread may call this. A failure is kept for perf_writer_finish. */
void perf_writer_append(PerfWriter *writer, Bytes records);

bool perf_writer_has_records(const PerfWriter *writer);

/* Adds the tables that follow the records. */
bool perf_writer_finish(PerfWriter *writer, Job *job);

#endif
