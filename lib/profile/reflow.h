/* Transfers for functions that were edited after they were profiled. */
#ifndef RIVET_PROFILE_REFLOW_H
#define RIVET_PROFILE_REFLOW_H

#include "profile/match.h"

/* Takes the counts of the blocks and edges that are still there, infers the rest, and adds the
 * result to the loader. Returns, by the profile's function, whether that covered its transfers. */
const bool *reflow_edited(const Matching *matching, Loader *loader, Job *job);

#endif
