/* A thread for each processor, which turns the records in its ring into those of the file. */
#ifndef RIVET_RECORD_SAMPLER_H
#define RIVET_RECORD_SAMPLER_H

#include "record/perf_writer.h"
#include "record/ring.h"
#include "record/tick_counts.h"

typedef struct SamplerTeam SamplerTeam;

SamplerTeam *samplers_create(const RingSet *rings, RivetRecordMethod method, PerfWriter *writer,
                             Job *job);

/* Returns when all are waiting for records. */
bool samplers_start(SamplerTeam *team, Job *job);

/* Has them write what is left, and end. It may be called again, or without a start. */
void samplers_stop(SamplerTeam *team);

/* After the stop. Gives up if one of them did. */
TickCounts samplers_count(const SamplerTeam *team);

#endif
