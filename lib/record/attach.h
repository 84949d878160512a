/* Joining processes that are already running. */
#ifndef RIVET_RECORD_ATTACH_H
#define RIVET_RECORD_ATTACH_H

#include "record/perf_writer.h"
#include "record/ring.h"
#include "support/map.h"

/* It lasts from one attach_to_family to the next. */
typedef struct {
    const TickEvent *event;
    RingSet *rings;
    PerfWriter *writer;
    Arena *scratch;
    IntMap described; /* by process: a digest of the records that were written for it */
    unsigned count;
} Attachment;

/* Follows every thread of a process and of its descendants, and writes the records that the kernel
 * would have made of their names and mappings. */
bool attach_to_family(pid_t pid, Attachment *attachment, Job *job);

#endif
