/* perf.data as a profile format. */
#ifndef RIVET_FORMATS_PERF_LOAD_H
#define RIVET_FORMATS_PERF_LOAD_H

#include "formats/perf/recording.h"

bool recording_load(const Source *source, Loader *loader, Job *job);

#endif
