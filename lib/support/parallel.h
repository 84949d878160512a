/* Loops that run on all of a job's threads. */
#ifndef RIVET_SUPPORT_PARALLEL_H
#define RIVET_SUPPORT_PARALLEL_H

#include "support/job.h"

typedef void ParallelBody(void *context, size_t index, Worker *worker);

/* Calls `body` once for each index below `count`, in no fixed order. For output that is the same
 * at any thread count, each call writes only what belongs to its index. Loops do not nest. */
void parallel_for(Job *job, size_t count, ParallelBody *body, void *context);

#endif
