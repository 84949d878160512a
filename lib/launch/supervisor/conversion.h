/* What turns a program that the kernel has just loaded into its stand-in.
 *
 * The kernel executes the real file, so /proc/self/exe, the rights and every check are as without
 * rivet. Before its first instruction, the stand-in's new segments are mapped beside it, and the
 * pages that differ are written over. Addresses here are as linked. */
#ifndef RIVET_LAUNCH_SUPERVISOR_CONVERSION_H
#define RIVET_LAUNCH_SUPERVISOR_CONVERSION_H

#include "support/basics.h"

/* Steps are carried out in this order. Only the first kind is likely to fail, and the program is
 * still unharmed then. */
typedef enum {
    CONVERSION_ADD,     /* maps pages where the program has none */
    CONVERSION_REPLACE, /* maps pages over the program's */
    CONVERSION_WRITE,   /* copies bytes into pages that are there */
    CONVERSION_ACTION_COUNT,
} ConversionAction;

#define CONVERSION_ZEROES UINT64_MAX

typedef struct {
    ConversionAction action;
    int protection;
    uint64_t address, size;
    uint64_t offset; /* in the stand-in, or CONVERSION_ZEROES */
} ConversionStep;

/* It is passed as a file, in which the steps follow. */
typedef struct {
    uint64_t old_entry, entry;
    uint64_t headers, header_count; /* the stand-in's program headers */
    Range span;                     /* of the stand-in, in whole pages */
    uint64_t step_count;
} Conversion;

#endif
