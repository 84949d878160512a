/* BOLT's pre-aggregated text: branches, runs and samples by address. */
#ifndef RIVET_PROFILE_PREAGGREGATED_H
#define RIVET_PROFILE_PREAGGREGATED_H

#include "profile/source.h"

bool preaggregated_recognize(Bytes contents);
bool preaggregated_load(const Source *source, Loader *loader, Job *job);

#endif
