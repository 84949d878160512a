/* An instruction, in terms that hold for every architecture. */
#ifndef RIVET_ISA_INSN_H
#define RIVET_ISA_INSN_H

#include "support/basics.h"

typedef enum {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_BRANCH, /* conditional; this and the later kinds end a block */
    FLOW_JUMP,   /* this and the later kinds never reach the next instruction */
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_TRAP,
} Flow;

/* What an instruction does with the address that it computes from its own. */
typedef enum {
    USE_NONE,
    USE_CONTROL, /* goes there */
    USE_ADDRESS, /* puts it in a register */
    USE_MEMORY,  /* reads or writes there */
    USE_PAGE,    /* puts the start of a page in a register */
} TargetUse;

enum {
    INSN_PADDING = 1 << 0,          /* does nothing */
    INSN_LANDING = 1 << 1,          /* indirect branches may have to arrive at one of these */
    INSN_READS_FLAGS = 1 << 2,      /* may read a condition flag */
    INSN_KILLS_FLAGS = 1 << 3,      /* surely overwrites them all */
    INSN_SKIPPABLE_PREFIX = 1 << 4, /* its second byte starts an instruction too */
    INSN_NO_INVERSE = 1 << 5,       /* a conditional branch with no opposite */
    INSN_EXCLUSIVE_LOAD = 1 << 6,   /* no store may be added between this and its exclusive store */
    INSN_EXCLUSIVE_STORE = 1 << 7,
    INSN_USES_STACK = 1 << 8, /* names the stack pointer, or the link register */
    INSN_MAY_FAULT = 1 << 9,  /* touches memory, divides, or has other effects */
    INSN_UNMOVABLE = 1 << 10, /* depends on its address, or passes control, in an unknown way */
    INSN_SYSTEM_CALL = 1 << 11,
    INSN_STAYS = 1 << 12,        /* cannot be encoded for another address, but its neighbours can */
    INSN_PLAIN_RETURN = 1 << 13, /* undoes a call, and does nothing else */
    INSN_SHUNS_ACCESS = 1 << 14, /* by an erratum, it must not directly follow a load or store */
};

typedef struct {
    uint64_t address;
    int32_t displacement; /* from `address` to the target, unless `use` is USE_NONE */
    unsigned size : 4;
    unsigned flow : 4;  /* Flow */
    unsigned use : 4;   /* TargetUse */
    unsigned field : 4; /* the offset of the bytes that hold the target */
    unsigned traits : 16;
} Insn;

static inline uint64_t insn_end(const Insn *insn)
{
    return insn->address + insn->size;
}

static inline uint64_t insn_target(const Insn *insn)
{
    return insn->address + (uint64_t)(int64_t)insn->displacement;
}

static inline bool insn_is_call(const Insn *insn)
{
    return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

static inline bool insn_ends_block(const Insn *insn)
{
    return insn->flow >= FLOW_BRANCH;
}

static inline bool insn_falls_through(const Insn *insn)
{
    return insn->flow < FLOW_JUMP;
}

#endif
