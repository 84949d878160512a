/* The separate debug file of an output, in the shape that `objcopy --only-keep-debug` gives. */
#ifndef RIVET_DEBUG_SEPARATE_H
#define RIVET_DEBUG_SEPARATE_H

#include "debug/describe.h"
#include "elf/debug_symbols.h"

/* Writes the headers, notes and symbols of the finished `program`, and the DWARF of the input's
 * debug file `old` with `description` added. */
bool separate_write(const Image *program, const Image *old, const Description *description,
                    const Output *output, OutputFile *file, Job *job);

#endif
