/* Joining processes that are already running. */
#ifndef RIVET_RECORD_ATTACH_H
#define RIVET_RECORD_ATTACH_H

#include "record/perf_writer.h"
#include "record/ring.h"

/* Follows every thread of a process and of its descendants, and writes the records that the kernel
 * would have made of their names and mappings. */
bool attach_to_family(pid_t pid, const TickEvent *event, RingSet *rings, PerfWriter *writer,
                      Job *job);

#endif
