/* perf.data as a profile format. */
#ifndef RIVET_FORMATS_PERF_LOAD_H
#define RIVET_FORMATS_PERF_LOAD_H

#include "formats/perf/recording.h"

/* Adds the account of its samples to the summary, and an element to the open JSON array. */
bool recording_load(const Source *source, Loader *loader, Job *job);

#endif
