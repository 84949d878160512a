/* The separate debug file of an output, in the shape that `objcopy --only-keep-debug` gives. */
#ifndef RIVET_DEBUG_SEPARATE_H
#define RIVET_DEBUG_SEPARATE_H

#include "debug/describe.h"

#define DEBUG_LINK_SECTION ".gnu_debuglink"

/* Writes the headers, notes and symbols of the finished `program`, and the DWARF of the input's
 * debug file `old` with `description` added. */
bool separate_write(const Image *program, const Image *old, const Description *description,
                    const AddressMap *map, OutputFile *file, Job *job);

#endif
