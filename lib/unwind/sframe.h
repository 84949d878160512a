/* SFrame, the short unwind tables by which the kernel and profilers walk stacks. */

#ifndef RIVET_UNWIND_SFRAME_H
#define RIVET_UNWIND_SFRAME_H

#include "elf/address_map.h"
#include "elf/output.h"

/* If the input has a .sframe, adds one that covers the copies too. Warns if it cannot be read. */
void sframe_extend(const AddressMap *map, Output *output, Job *job);

#endif
