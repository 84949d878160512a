/* Walking a body backwards, before it has blocks, to where a register got its value. */
#ifndef RIVET_PROGRAM_LIFT_DATA_FLOW_H
#define RIVET_PROGRAM_LIFT_DATA_FLOW_H

#include "program/lift/lifter.h"

/* Instructions are named by their indices. */
typedef struct {
    uint32_t from;
    uint32_t next; /* the next source of the same instruction, or NO_INDEX */
} JumpSource;

typedef struct {
    const Lifter *lifter;
    size_t budget;
    bool crosses_doubtful_calls;
    uint32_t *operation_of; /* by instruction: one more than its index in `operations` */
    VEC(Operation) operations;
    uint32_t *first_source; /* by instruction */
    VEC(JumpSource) sources;
    uint32_t *seen_in; /* by instruction: the last search that came by */
    uint32_t search;
    IndexVec pending;
} DataFlow;

DataFlow data_flow_create(const Lifter *lifter);
void data_flow_add_jump(DataFlow *flow, uint32_t from, uint32_t to);
Operation data_flow_operation(DataFlow *flow, uint32_t insn);

/* The instruction that runs into this one, or NO_INDEX. */
uint32_t data_flow_before(const DataFlow *flow, uint32_t insn);

/* Finds the instructions that last wrote a register, on each known way to `insn`. False if it may
 * come from the caller, or if the budget runs out. */
bool data_flow_definitions(DataFlow *flow, uint32_t insn, uint8_t number, IndexVec *found);

#endif
