/* The unit that describes the copies of one old unit's code. */
#ifndef RIVET_DEBUG_NEW_UNIT_H
#define RIVET_DEBUG_NEW_UNIT_H

#include "debug/addition.h"
#include "debug/copies.h"

/* `unit` has the entries. It is `skeleton` itself, unless it is split. False if either is damaged.
 */
bool new_unit_write(Unit *skeleton, Unit *unit, const Copies *copies, Addition *addition);

#endif
