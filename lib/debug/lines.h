/* The line table of a unit's copies. */
#ifndef RIVET_DEBUG_LINES_H
#define RIVET_DEBUG_LINES_H

#include "debug/copies.h"

/* Appends a table that has the header of the old one at `offset`, so that files keep their
 * numbers. */
void lines_write(Unit *unit, uint64_t offset, const Copies *copies, Buffer *out);

#endif
