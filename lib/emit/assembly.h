/* New code before it has addresses. */
#ifndef RIVET_EMIT_ASSEMBLY_H
#define RIVET_EMIT_ASSEMBLY_H

#include "elf/address_map.h"
#include "program/body.h"

typedef struct Piece Piece;

/* Added code of a fixed size. It runs to its end, or leaves as the instruction it stands before. */
typedef struct Snippet {
    uint32_t size;
    /* Called from any thread, once the piece has its address. */
    void (*write)(const Piece *piece, uint64_t address, uint8_t *out);
    const void *context;
    struct {
        uint8_t
            offset; /* from here on, the stack pointer is `depth` bytes lower than at the start */
        uint16_t depth;
    } shifts[8];
    uint8_t shift_count;
} Snippet;

typedef enum {
    PIECE_COPY,   /* consecutive old instructions; none is a direct jump or branch */
    PIECE_BRANCH, /* one old instruction that has a target, encoded anew for `target` */
    PIECE_JUMP,   /* a new jump to `target` */
    PIECE_GUARD,  /* a Guard for the old address `target`; `count` is the label of its other way */
    PIECE_SNIPPET,
    PIECE_ALIGN,
    PIECE_MARK, /* no bytes: only a home or a label */
} PieceKind;

enum {
    /* Control bound for the old address `origin` arrives here. One piece at most says so. */
    PIECE_IS_HOME = 1 << 0,
    PIECE_INVERTED = 1 << 1,
    /* `target` is the index of a piece in the same chunk. Otherwise it is an old address,
     * and stands for that address's home if it has one. */
    PIECE_TO_LABEL = 1 << 2,
    /* The old instructions of this piece may be patched to lead here. Give it to one copy only. */
    PIECE_TAKES_DOORS = 1 << 3,
    /* Set by the assembler: a PIECE_BRANCH came out as the old instruction, but for its target. */
    PIECE_IS_SAME = 1 << 4,
    PIECE_THROUGH_SLOT = 1 << 5, /* `target` of a PIECE_BRANCH is a slot that holds the target */
};

struct Piece {
    uint64_t origin; /* the old address that it stands for, inside the run's function */
    uint64_t target; /* for a snippet, any argument; for PIECE_ALIGN, the alignment */
    union {
        const Insn *insns; /* PIECE_COPY, PIECE_BRANCH, PIECE_GUARD */
        const Snippet *snippet;
    };
    uint32_t count;        /* of `insns`; for PIECE_ALIGN, the most padding that is worth it */
    uint32_t offset, size; /* the assembler sets these */
    uint8_t kind;          /* PieceKind */
    uint8_t flags;
};

/* Consecutive pieces from one old function; it becomes a Fragment. */
typedef struct {
    const Body *body;
    uint32_t function;
    uint32_t first_piece, piece_count;
} Run;

/* Code that control neither falls into nor out of. */
typedef struct {
    VEC(Piece) pieces;
    VEC(Run) runs;
    uint32_t alignment, max_padding; /* as for PIECE_ALIGN */
    uint32_t least_alignment;        /* whatever padding it takes */
    uint32_t size;                   /* the assembler sets these */
    uint64_t address;
} Chunk;

typedef struct {
    Chunk *chunks; /* in the order of the output */
    size_t chunk_count;
    FoldVec folds;
} Assembly;

/* Appends to a chunk, as part of `function` of `body`, and returns the piece's index. A change of
 * function starts a new run. */
uint32_t chunk_add(Chunk *chunk, const Body *body, uint32_t function, Piece piece, Arena *arena);

/* Whether a copy of the same size reaches its target from anywhere that new code may be. */
bool insn_keeps_its_size(const Program *program, const Function *function, const Insn *insn);

/* Appends copies of consecutive instructions, none of them a direct jump or branch, less their
 * padding. Those that may need a longer form get pieces of their own. */
void chunk_add_copies(Chunk *chunk, const Program *program, const Body *body, uint32_t function,
                      const Insn *insns, size_t count, uint8_t flags, Arena *arena);

/* Gives the chunk's conditional branches to other chunks a jump at its end, if the architecture
 * needs that. Call it last. */
void chunk_add_branch_stubs(Chunk *chunk, const Program *program, Arena *arena);

/* A copy with no room to spare, which lasts until job_end_stage. */
Chunk chunk_keep(Chunk chunk, Worker *worker);

/* The alignment that a function's home must have for its address to move there. */
uint32_t address_alignment(const Program *program, const Function *function);

#endif
