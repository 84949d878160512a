/* Reading the exception tables of C++, Rust and C with cleanups. */
#ifndef RIVET_UNWIND_LSDA_H
#define RIVET_UNWIND_LSDA_H

#include "unwind/frames.h"

typedef struct {
    uint64_t start, end;  /* addresses of code */
    uint64_t landing_pad; /* an address, or 0 */
    uint64_t action;
} CallSite;

typedef struct {
    CallSite *sites; /* sorted, and disjoint */
    size_t site_count;
} Lsda;

/* False if the table at `fde->lsda` is not understood well enough to be written again. */
bool lsda_read(const Frames *frames, const Fde *fde, Arena *arena, Lsda *lsda);

#endif
