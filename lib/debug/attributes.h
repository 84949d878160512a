/* Writing the attributes of a new unit's entries, with the lists that they point to. */
#ifndef RIVET_DEBUG_ATTRIBUTES_H
#define RIVET_DEBUG_ATTRIBUTES_H

#include "debug/copies.h"
#include "debug/expression.h"

typedef struct {
    Unit *unit;
    const uint8_t *takes; /* from select_entries */
    const Copies *copies;
    Addition *addition;
    uint8_t version, offset_size; /* of the new unit */
    Buffer shape;                 /* the abbreviation of the entry being written */
    uint64_t function_start;      /* the old entry point of the function being written */
    Expressions expressions;
    RangeVec old_ranges, new_ranges;
} Writer;

/* Declares an attribute, and returns the buffer that its value goes to. */
Buffer *write_attribute(Writer *writer, uint32_t name, uint32_t form);

/* Writes an old attribute as it is true of the copies, or leaves it out. It does not take those
 * that give an entry's code. `owner` is the unit that it was read from. */
void translate_attribute(Writer *writer, Unit *owner, uint32_t tag, const Attribute *attribute);

void write_ranges(Writer *writer, const RangeVec *ranges);

/* Says which new code a function, an inlined call or a block has. */
void write_code_of(Writer *writer, uint32_t entry);

#endif
