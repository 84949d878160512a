/* BOLT's jobs as calls of the library. Each returns the exit status. */
#ifndef RIVET_TOOLS_BOLT_JOBS_H
#define RIVET_TOOLS_BOLT_JOBS_H

#include "bolt_options.h"

int bolt_optimize(const BoltOptions *bolt);
int bolt_instrument(const BoltOptions *bolt);
int bolt_aggregate(const BoltOptions *bolt);

#endif
