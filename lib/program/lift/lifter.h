/* The state that the steps of body_lift share. */
#ifndef RIVET_PROGRAM_LIFT_LIFTER_H
#define RIVET_PROGRAM_LIFT_LIFTER_H

#include "program/body.h"

/* Bits of Part.marks, above the BLOCK_* flags that a block starting there will get. */
enum {
    MARK_BLOCK_FLAGS = (1 << 12) - 1,
    MARK_INSN = 1 << 12,        /* an instruction starts here */
    MARK_LEADER = 1 << 13,      /* a block starts here, if an instruction does */
    MARK_SURE_TARGET = 1 << 14, /* code that is surely code branches here */
};

typedef struct {
    uint32_t index;
    const Function *function;
    uint16_t *marks; /* for each byte, and one past the end */
    uint32_t first_insn, end_insn;
} Part;

typedef struct {
    uint32_t insn;
    Dispatch dispatch;
    IndexVec tables; /* that it may go through */
    bool is_sure;    /* it goes through one of them */
} IndirectJump;

typedef struct {
    const Program *program;
    Decoder *decoder;
    Arena *scratch;
    Body *body;
    VEC(Part) parts; /* sorted by address */
    VEC(Insn) insns;
    VEC(IndirectJump) jumps;
    VEC(JumpTable) tables;
} Lifter;

/* The marks of an address, or NULL if it is in no part. */
static inline uint16_t *lifter_marks(const Lifter *lifter, uint64_t address)
{
    VEC_EACH (part, &lifter->parts)
        if (address - part->function->address < part->function->size)
            return &part->marks[address - part->function->address];
    return NULL;
}

static inline void lifter_mark_leader(const Lifter *lifter, uint64_t address, unsigned flags)
{
    uint16_t *marks = lifter_marks(lifter, address);
    if (marks)
        *marks |= (uint16_t)(MARK_LEADER | flags);
}

static inline void lifter_pin(const Lifter *lifter, Pin pin)
{
    if (!lifter->body->pin)
        lifter->body->pin = pin;
}

/* Decodes a part from start to end, and marks the targets of its branches. */
void sweep_part(Lifter *lifter, Part *part);

/* Finds the indirect jumps and their tables, and marks the tables' targets. */
void find_jump_tables(Lifter *lifter, Arena *arena);

/* Makes the body's blocks and edges from the marks, and finds which blocks are surely code. */
void build_graph(Lifter *lifter, Arena *arena);

/* Pins a body whose copy could behave differently. */
void find_hazards(const Lifter *lifter);

#endif
