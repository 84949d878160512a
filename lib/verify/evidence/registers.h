/* Follows an address forward through registers, in the input's code. */

#ifndef RIVET_VERIFY_EVIDENCE_REGISTERS_H
#define RIVET_VERIFY_EVIDENCE_REGISTERS_H

#include "verify/proof.h"

/* A bit for each general register. */
typedef uint32_t RegisterSet;

static inline RegisterSet register_bit(unsigned number)
{
    return number < REGISTER_COUNT ? UINT32_C(1) << number : 0;
}

static inline RegisterSet registers_of(const LinearSum *sum)
{
    return register_bit(sum->base) | register_bit(sum->index);
}

/* Those of the set that an instruction leaves alone. */
RegisterSet registers_kept(Checker *checker, const Instruction *instruction, RegisterSet set);

/* Whether the next few instructions surely store a label in a global variable, or read from it. */
bool label_escapes(Checker *checker, uint64_t address, unsigned holder);

/* The number of offsets at which a field may start, on any Machine. */
enum { MOST_READINGS = 5 };

/* The instructions that may hold a reference: nothing says where one of variable length starts.
 * Returns their number; the longest is first. */
size_t find_holders(Checker *checker, const FoundReference *reference,
                    Instruction holders[MOST_READINGS]);

/* A table that has changed must be found, wherever its jump is. Missing another only weakens the
 * check of doors, and most candidates are no tables, so the search for those is kept short. */
typedef enum { SEARCH_NEARBY, SEARCH_WHOLE_FUNCTION } SearchReach;

/* Whether what an instruction finds in a table can become the target of a jump. */
bool leads_to_dispatch(Checker *checker, const Instruction *holder, const DispatchTable *table,
                       SearchReach reach, Arena *scratch);

#endif
