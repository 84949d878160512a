/* Transfers for functions that were edited after they were profiled. */
#ifndef RIVET_MATCH_EDITED_H
#define RIVET_MATCH_EDITED_H

#include "match/match.h"

/* Takes the counts of the blocks and edges that are still there, infers the rest, and adds the
 * result to the loader. Returns, by the profile's function, whether that covered its transfers. */
const bool *infer_edited_functions(const Matching *matching, Loader *loader, Job *job);

#endif
