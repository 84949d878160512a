/* BOLT's pre-aggregated text: branches, runs and samples by address. */
#ifndef RIVET_FORMATS_PREAGGREGATED_H
#define RIVET_FORMATS_PREAGGREGATED_H

#include "formats/source.h"

bool preaggregated_recognize(Bytes contents);
bool preaggregated_load(const Source *source, Loader *loader, Job *job);

#endif
