/* Proves that an index is bounded. */
#ifndef RIVET_PROGRAM_LIFT_INDEX_BOUND_H
#define RIVET_PROGRAM_LIFT_INDEX_BOUND_H

#include "program/lift/data_flow.h"

/* What a register is below before an instruction, whichever way leads there; 0 if that is not
 * proved. `way` gets the instructions after the one that sets the bound, and `insn` too. */
uint64_t prove_index_bound(DataFlow *flow, uint32_t insn, uint8_t index, IndexVec *way);

#endif
