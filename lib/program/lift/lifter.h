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
    MARK_BRANCHED_TO = 1 << 15,
};

typedef struct {
    uint32_t index;
    const Function *function;
    uint16_t *marks; /* for each byte, and one past the end */
    uint32_t first_insn, end_insn;
} Part;

typedef struct {
    uint32_t insn;
    bool is_computed; /* its target is worked out, and not just a pointer */
    bool is_sure;     /* it goes through one of its tables */
    IndexVec tables;  /* that it may go through */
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
    AddressVec side_table_places; /* that data names, and not as the targets of jumps */
} Lifter;

/* The marks of an address, or NULL if it is in no part. */
static inline uint16_t *lifter_marks(const Lifter *lifter, uint64_t address)
{
    VEC_EACH (part, &lifter->parts)
        if (address - part->function->address < part->function->size)
            return &part->marks[address - part->function->address];
    return NULL;
}

static inline const Part *lifter_part_of(const Lifter *lifter, uint32_t insn)
{
    const Part *part = lifter->parts.items;
    while (insn >= part->end_insn)
        part++;
    return part;
}

/* The last indirect jump at or before an instruction, or else the first. There must be one. */
static inline const IndirectJump *lifter_jump_up_to(const Lifter *lifter, uint32_t insn)
{
    const IndirectJump *jump = lifter->jumps.items;
    for (size_t count = lifter->jumps.count; count > 1; count -= count / 2)
        jump += jump[count / 2].insn <= insn ? count / 2 : 0;
    return jump;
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

/* The index of the instruction that starts at an address, or NO_INDEX. */
static inline uint32_t lifter_insn_at(const Lifter *lifter, uint64_t address)
{
    const Insn *insn = body_insn_at(lifter->body, address);
    return insn ? (uint32_t)(insn - lifter->body->insns) : NO_INDEX;
}

/* Whether an instruction starts here, or a part ends, as it may for a case that cannot happen. */
static inline bool lifter_is_place(const Lifter *lifter, uint64_t address)
{
    const uint16_t *marks = lifter_marks(lifter, address);
    return marks ? *marks & MARK_INSN : lifter_marks(lifter, address - 1) != NULL;
}

/* Whether some indirect jump may lead elsewhere than through its tables. */
static inline bool lifter_has_open_jump(const Lifter *lifter)
{
    VEC_EACH (jump, &lifter->jumps)
        if (!jump->is_sure)
            return true;
    return false;
}

/* The call or system call that returns to an address, or NULL. */
const Insn *lifter_call_before(const Lifter *lifter, uint64_t address);

/* Whether no branch leads to an instruction, and the code before does not run into it. */
bool lifter_is_unreached(const Lifter *lifter, uint32_t insn);

/* Makes an instruction a block that runs only at its old address. */
void lifter_leave_in_place(const Lifter *lifter, const Insn *insn);

/* Decodes a part from start to end, and marks the targets of its branches. */
void sweep_part(Lifter *lifter, Part *part);

/* Finds the indirect jumps and their tables, and marks the tables' targets. */
void find_jump_tables(Lifter *lifter, Arena *arena);

/* Once all tables are known: withdraws the proof of entries that may lie past a table's end. */
void trim_unrelocated_tables(Lifter *lifter);

/* Marks what the other words that name the body's places lead to. */
void mark_labels(Lifter *lifter, Arena *arena);

/* Leaves in place each call that may not simply return to the next instruction. */
void mark_odd_calls(const Lifter *lifter);

/* Makes the body's blocks and edges from the marks, and finds which blocks are surely code. */
void build_graph(Lifter *lifter, Arena *arena);

/* Pins a body whose copy could behave differently. */
void find_hazards(const Lifter *lifter);

/* Pins a body whose places a side table names. */
void find_side_tables(const Lifter *lifter);

/* Pins a body that does more with its labels than jump to them, and finds its table loads. */
void follow_labels(const Lifter *lifter, Arena *arena);

/* Whether code other than the body's, or data, names a place in a table. */
bool table_has_other_readers(const Lifter *lifter, Range sites);

/* Pins a body that no compiler would have written. */
void check_shape(const Lifter *lifter);

/* The first sign that the program computes with the body's address. */
Keep find_signs_of_arithmetic(const Lifter *lifter);

#endif
