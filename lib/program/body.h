/* The control-flow graph of a function together with its cold parts. */
#ifndef RIVET_PROGRAM_BODY_H
#define RIVET_PROGRAM_BODY_H

#include "program/program.h"

enum {
    BLOCK_FUNCTION_START = 1 << 0, /* the first block of the function or of a cold part */
    BLOCK_LANDING_PAD = 1 << 1,
    /* Something other than this body's edges and landing pads may lead here. */
    BLOCK_ENTERED = 1 << 2,
    /* Known to be code. Other blocks may be data: they can be copied, but not patched. */
    BLOCK_PROVED = 1 << 3,
    BLOCK_TABLE_TARGET = 1 << 4,
    BLOCK_PADDING = 1 << 5, /* only no-ops, and nothing leads here */
    /* Ends in an indirect jump with no known table: a tail call, or a jump to any block. */
    BLOCK_UNKNOWN_JUMP = 1 << 6,
    /* Runs only at its old address, as a probe site must. It is never copied or patched. */
    BLOCK_STAYS = 1 << 7,
    /* Its old address is held somewhere. */
    BLOCK_ADDRESS_TAKEN = 1 << 8,
    /* It never reads the registers that an own table's entry is loaded into, so such a table may
     * hold its new address. */
    BLOCK_BLIND_TO_LABEL = 1 << 9,
};

/* Calls do not end blocks. */
typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t first_insn, insn_count;
    uint32_t first_edge, edge_count; /* its successors; a taken edge comes before a fall-through */
    uint32_t function;               /* the part that it is in */
    uint32_t flags;
} Block;

typedef enum { EDGE_FALL_THROUGH, EDGE_TAKEN, EDGE_TABLE } EdgeKind;

/* Between two blocks of one body. A branch to another body, or a fall off the end, has none. A jump
 * to the body's own start has one. */
typedef struct {
    uint32_t from, to;
    uint32_t kind; /* EdgeKind */
} Edge;

/* A table through which an indirect jump may go. */
typedef struct {
    uint64_t address;
    uint32_t count;
    uint32_t proved_count; /* the first so many entries may be patched; only distances ever are */
    Form form;             /* FORM_ABSOLUTE_64; FORM_RELATIVE_32, from `address`; or FORM_FIXED */
    uint8_t entry_size;
    bool is_checked;         /* its jump compares the index with a bound, as a switch does */
    const uint64_t *targets; /* of each entry; 0 where a word holds no label */
} JumpTable;

/* An instruction that reads a table of label addresses, for the sake of a jump alone. Its copy may
 * read a table of its own, which has an entry for each word of `table`. */
typedef struct {
    uint64_t site;
    Range table;
} TableLoad;

typedef struct {
    uint32_t function;
    Pin pin; /* if set, the body must not be copied; its blocks may be missing */
    /* Sorted by address. A branch over a prefix makes two of each overlap. */
    Insn *insns;
    Block *blocks;
    uint32_t insn_count, block_count;
    uint32_t entry; /* the block at the function's address; a cold part may come before it */
    Edge *edges;    /* grouped by `from` */
    uint32_t edge_count;
    JumpTable *tables;
    uint32_t table_count;
    const TableLoad *table_loads; /* sorted */
    uint32_t table_load_count;
    /* By instruction, or NULL: it lies between the bounding of an index and such a load. */
    const bool *relies_on_bound;
    Keep keep;              /* the first sign, in or around its code, against a new address */
    bool has_data;          /* some of its bytes are not instructions */
    bool computes_jumps;    /* it may jump to an instruction that nothing names */
    bool has_indirect_jump; /* even one through a table, or in a thunk */
    bool is_far; /* new code cannot jump back into it, so it is copied whole or not at all */
} Body;

/* The bodies that have been lifted. */
typedef struct {
    Body **of_function; /* by function index; the parts of a body share it; NULL if not lifted */
    VEC(Body *) all;    /* sorted by function index */
} Bodies;

/* Lifts, in parallel, each function for which `wanted` (by function index) is true and that is not
 * lifted yet. Start with a zeroed `bodies`. Pinned functions are lifted too, as far as they decode.
 * Without Program.references there are no jump tables and no landing pads. */
void program_lift(const Program *program, const bool *wanted, Bodies *bodies, Job *job);

/* Lifts one function with all its parts into `arena`, and uses the worker's scratch arena. */
Body *body_lift(const Program *program, uint32_t function, Arena *arena, Worker *worker);

/* The block that holds an address, or NO_INDEX. Where two overlap, the later one. */
uint32_t body_block_at(const Body *body, uint64_t address);

/* The instruction that starts at an address, or NULL. */
const Insn *body_insn_at(const Body *body, uint64_t address);

/* The TableLoad of the instruction at an address, or NULL. */
const TableLoad *body_table_load_at(const Body *body, uint64_t address);

/* Whether a copy of the same size reaches its target from anywhere that new code may be. */
bool insn_keeps_its_size(const Program *program, const Function *function, const Insn *insn);

static inline const Insn *block_last_insn(const Body *body, const Block *block)
{
    return &body->insns[block->first_insn + block->insn_count - 1];
}

/* Its first instruction that is no no-op or plain landing mark; one past its last if none is. */
static inline const Insn *block_first_working_insn(const Body *body, const Block *block)
{
    const Insn *insn = &body->insns[block->first_insn];
    while (insn <= block_last_insn(body, block)
           && (insn->traits & INSN_PADDING || insn->traits == INSN_LANDING))
        insn++;
    return insn;
}

static inline bool block_only_returns(const Body *body, const Block *block)
{
    const Insn *last = block_last_insn(body, block);
    return last->traits & INSN_PLAIN_RETURN && !(block->flags & BLOCK_STAYS)
           && block_first_working_insn(body, block) == last;
}

/* The bytes in the file of one of a block's instructions. */
static inline const uint8_t *insn_bytes(const Program *program, const Block *block,
                                        const Insn *insn)
{
    const Function *function = &program->functions[block->function];
    return function->code + (insn->address - function->address);
}

#endif
