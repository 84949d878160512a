/* Comparing two profiles, or two builds, by function. */

#ifndef RIVET_DIFF_H
#define RIVET_DIFF_H

#include "rivet/job.h"

typedef struct {
    size_t size;
    /* Two binaries, or two profiles. */
    const char *before, *after;
    const char *binary; /* what the profiles are of; needed only for recordings */
    unsigned top;       /* how many functions to list; 0: 20 in the summary, and all in the JSON */
} RivetDiffOptions;

RIVET_API RivetResult *rivet_diff(const RivetDiffOptions *options, const RivetSettings *settings);

#endif
