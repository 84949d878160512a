/* Whether a binary is ready to be optimised. */
#ifndef RIVET_CHECK_H
#define RIVET_CHECK_H

#include "rivet/job.h"

typedef struct {
    size_t size;
    const char *input;

    const char *debug_file; /* names for a stripped input; by default, found as gdb finds it */
} RivetCheckOptions;

/* Lists relocations by class, and the functions that must stay in place. Fails if a relocation is
 * unexplained. */
RIVET_API RivetResult *rivet_check(const RivetCheckOptions *options, const RivetSettings *settings);

#endif
