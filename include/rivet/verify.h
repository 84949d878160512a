/* Checking a rewrite without running it. */
#ifndef RIVET_VERIFY_H
#define RIVET_VERIFY_H

#include "rivet/job.h"

typedef struct {
    size_t size;
    const char *input;  /* what rivet_optimize was given */
    const char *output; /* what it wrote; this is only read */

    bool debug_info; /* also compare the source lines of the copies with their originals' */
} RivetVerifyOptions;

/* Fails unless `output` is a faithful rewrite of `input`. The summary lists the differences. */
RIVET_API RivetResult *rivet_verify(const RivetVerifyOptions *options,
                                    const RivetSettings *settings);

#endif
