/* Start-up code that spares the loader the page faults of relocating. */
#ifndef RIVET_EMIT_HUGE_DATA_H
#define RIVET_EMIT_HUGE_DATA_H

#include "elf/output.h"
#include "emit/runtime_image.h"

/* Whether it would pay, and is known to work. */
bool huge_data_applies(const Isa *isa, const Image *image);

/* For an output that adds a resolver, and its RUNTIME_HUGE_PAGES. Returns the size of the data. */
uint64_t huge_data_connect(const Isa *isa, const Runtime *runtime, Output *output);

#endif
