/* New code before it has addresses. */
#ifndef RIVET_EMIT_ASSEMBLY_H
#define RIVET_EMIT_ASSEMBLY_H

#include "elf/address_map.h"
#include "program/body.h"

typedef struct Statement Statement;

/* Added code of a fixed size. It runs to its end, or leaves as the instruction it stands before. */
typedef struct Snippet {
    uint32_t size;
    /* Called from any thread, once the statement has its address. */
    void (*write)(const Statement *statement, uint64_t address, uint8_t *out);
    const void *context;
    struct {
        uint8_t
            offset; /* from here on, the stack pointer is `depth` bytes lower than at the start */
        uint16_t depth;
    } shifts[8];
    uint8_t shift_count;
} Snippet;

typedef enum {
    STATEMENT_COPY,    /* consecutive old instructions; none is a direct jump or branch */
    STATEMENT_BRANCH,  /* one old instruction that has a target, encoded anew for `destination` */
    STATEMENT_JUMP,    /* a new jump to `destination` */
    STATEMENT_SNIPPET, /* `snippet`, written with `arguments` */
    STATEMENT_LINK,    /* puts the address of `label` in the link register */
    STATEMENT_RETURN_SITE, /* the no-op after an inlined copy; `insns` is the call */
    STATEMENT_TABLE_LOAD,  /* one old instruction, which reads the own table for `table` */
    STATEMENT_NO_OP,       /* the shortest, unless it is given a `size` */
    STATEMENT_ALIGN,
    STATEMENT_MARK, /* no bytes: only a place to arrive at */
} StatementKind;

enum {
    /* The forwarding address of `origin` is here. One statement at most says so. */
    STATEMENT_IS_PRIMARY = 1 << 0,
    STATEMENT_INVERTED = 1 << 1,
    STATEMENT_TO_LABEL = 1 << 2, /* it goes to `label` in place of `destination` */
    /* One of `insns` may be patched to lead here. Give it to one copy only. */
    STATEMENT_TAKES_DOORS = 1 << 3,
    /* Set by the assembler: a branch came out as the old instruction, but for its target. */
    STATEMENT_IS_SAME = 1 << 4,
    STATEMENT_THROUGH_SLOT = 1 << 5, /* it goes through `slot` in place of `destination` */
    STATEMENT_IS_LATE_CALL = 1 << 6,
};

/* One line of the listing. `kind` and `flags` say which member of each union it has. */
struct Statement {
    uint64_t origin; /* the old address that it stands for, inside its fragment's function */
    union {
        uint64_t destination; /* an old address, which is forwarded if it has a copy */
        uint64_t slot;        /* the address of a GOT slot */
        const Range *table;   /* of label addresses */
        uint32_t label;       /* the index of a statement in the same cluster */
        uint32_t alignment;
        uint32_t arguments[2];
    };
    union {
        const Insn *insns; /* of a copy or a branch */
        const Snippet *snippet;
    };
    union {
        uint32_t insn_count;
        uint32_t max_padding; /* if aligning takes more, it is not done; 0: no limit */
    };
    uint32_t offset, size; /* in the cluster; the assembler sets these */
    uint8_t kind;          /* StatementKind */
    uint8_t flags;
};

/* The consecutive statements, from one old function, that become one Fragment. */
typedef struct {
    const Body *body;
    uint32_t function;
    uint32_t first_statement, statement_count;
} FragmentDraft;

/* Code that control neither falls into nor out of. */
typedef struct {
    VEC(Statement) statements;
    VEC(FragmentDraft) fragments;
    uint32_t alignment, max_padding; /* as for STATEMENT_ALIGN */
    uint32_t least_alignment;        /* whatever padding it takes */
    uint32_t size;                   /* the assembler sets these */
    uint64_t address;
} Cluster;

typedef struct {
    Cluster *clusters; /* in the order of the output */
    size_t cluster_count;
    FoldVec folds;
    bool binds_calls;
    /* Direct calls enter a copy at a no-op of this size, just before its forwarding address. */
    uint8_t call_slot_size;
    bool copies_whole_bodies; /* so a block may have a copy, and yet no forwarding address */
} Assembly;

/* Appends to a cluster, as part of `function` of `body`, and returns the statement's index. A
 * change of function starts a new fragment. */
uint32_t cluster_add(Cluster *cluster, const Body *body, uint32_t function, Statement statement,
                     Arena *arena);

/* Appends copies of consecutive instructions, none of them a direct jump or branch, less their
 * padding. Those that may need a longer form get statements of their own. */
void cluster_add_copies(Cluster *cluster, const Program *program, const Body *body,
                        uint32_t function, const Insn *insns, size_t count, uint8_t flags,
                        Arena *arena);

/* Gives the cluster's conditional branches to other clusters a jump at its end, if the architecture
 * needs that. Call it last. */
void cluster_add_branch_stubs(Cluster *cluster, const Program *program, Arena *arena);

/* A copy with no room to spare, which lasts until job_end_stage. */
Cluster cluster_keep(Cluster cluster, Worker *worker);

/* A process in training has its patches in private pages. If it discards one, each patch must go or
 * stay as a whole. */
static inline bool patch_is_in_one_page(uint64_t address, size_t size)
{
    enum { PAGE = 4096 };
    return address / PAGE == (address + size - 1) / PAGE;
}

/* Whether a door may replace this one instruction, if it is known to be code. */
bool insn_can_be_door(const Program *program, const Insn *insn);

/* The alignment that a function's copy must have for its address to move there. */
uint32_t address_alignment(const Program *program, const Function *function);

#endif
