/* Finding a profile's functions in a program, which may be a later build. */
#ifndef RIVET_MATCH_MATCH_H
#define RIVET_MATCH_MATCH_H

#include "match/loader.h"

typedef struct {
    uint64_t start;    /* its address, or UNKNOWN_CODE */
    uint32_t function; /* NO_INDEX unless its shape was compared */
    /* By old block, as from shape_align; NULL if the old offsets still hold. */
    uint32_t *became;
    bool is_renamed;
} FunctionMatch;

typedef struct {
    const NamedProfile *named;
    FunctionMatch *of_function; /* by index in the profile */
    Shape *shapes;              /* by index in the program; only those that were compared */
} Matching;

/* Goes by name. Functions with shapes from another build are also found by the stems of their
 * names, by their callers and by their content. Allocates from the profile's arena. */
void match_functions(const NamedProfile *named, const Loader *loader, Matching *matching, Job *job);

/* The address that a place has now: OUTSIDE, or UNKNOWN_CODE if it is gone. In a block whose code
 * has changed, that is its last instruction or else its first. */
uint64_t match_address(const Matching *matching, Place place);

#endif
