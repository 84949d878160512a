/* Adding profiles up, without their binaries. */
#ifndef RIVET_MERGE_H
#define RIVET_MERGE_H

#include "rivet/convert.h"

typedef struct {
    size_t size;
    const char *output; /* "-" is standard output */

    /* Files, or folders of them, in any format that names functions. */
    RivetStrings profiles;
    /* NULL, or a factor for each of `profiles`. Whole numbers are exact. */
    const double *weights;

    /* Taken away from the sum; no count goes below zero. */
    RivetStrings subtract;

    RivetProfileFormat format;
    char padding[4];
} RivetMergeOptions;

/* The output is the same for the inputs in any order and any grouping. */
RIVET_API RivetResult *rivet_merge(const RivetMergeOptions *options, const RivetSettings *settings);

#endif
