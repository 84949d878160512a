#ifndef RIVET_EMIT_LANDING_STUBS_H
#define RIVET_EMIT_LANDING_STUBS_H

#include "emit/code.h"

/* The same assembly followed by clusters with a stub for each landing pad that a fragment's
 * exception table could not name. */
Assembly *landing_stubs_add(const Program *program, Assembly *assembly, Job *job);

/* Once the clusters have addresses: the stub of each of those pads, sorted by the pad's address. */
ForwardingVec landing_stubs_find(const Assembly *assembly, size_t first_cluster, Arena *arena);

#endif
