/* Reading the exception tables of C++, Rust and C with cleanups. */
#ifndef RIVET_UNWIND_LSDA_H
#define RIVET_UNWIND_LSDA_H

#include "unwind/frames.h"

typedef struct {
    uint64_t start, end;  /* addresses of code */
    uint64_t landing_pad; /* an address, or 0 */
    uint64_t action;      /* 1 + an offset in `actions`, or 0 */
} CallSite;

typedef struct {
    CallSite *sites; /* sorted, and disjoint */
    size_t site_count;

    /* As much of the other tables as the sites use. */
    Bytes actions, specifications;
    Target *types; /* types[0] is the one that filter 1 names */
    size_t type_count;
    bool has_type_table, has_pad_base;
    uint64_t types_end, end; /* addresses */

    /* The personality routine may read nothing but what its compiler writes. */
    bool keeps_encodings;
    uint8_t site_encoding, type_encoding;
} Lsda;

/* False if the table at `fde->lsda` is not understood well enough to be written again. */
bool lsda_read(const Frames *frames, const Fde *fde, Arena *arena, Lsda *lsda);

#endif
