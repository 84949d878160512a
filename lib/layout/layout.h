/* Orders for weighted graphs of code. The same graph always gets the same order. */
#ifndef RIVET_LAYOUT_LAYOUT_H
#define RIVET_LAYOUT_LAYOUT_H

#include "support/arena.h"

typedef struct {
    uint32_t size; /* in bytes; not 0 */
    double
        heat; /* for a block, its count times its size; for a function, how often it is entered */
} LayoutNode;

typedef enum {
    ARC_BRANCH, /* one way of a conditional branch */
    ARC_JUMP,   /* the only way on: falling through also saves an instruction */
    ARC_FAR,    /* never falls through: a jump through a table, or a call */
} ArcKind;

typedef struct {
    uint32_t from, to;
    uint32_t offset; /* where in `from` it leaves; it arrives at the start of `to` */
    ArcKind kind;
    uint64_t count;
} LayoutArc;

typedef struct {
    const LayoutNode *nodes;
    const LayoutArc *arcs;
    uint32_t node_count, arc_count;
} LayoutGraph;

/* Ext-TSP: as many fall-throughs and short jumps as can be found. `first` is the node that must
 * come first, or NO_INDEX. Returns every node's index, in order. */
uint32_t *layout_order_blocks(const LayoutGraph *graph, uint32_t first, Arena *arena);

/* Puts code that runs together on the same pages, and hotter code first. */
uint32_t *layout_order_functions(const LayoutGraph *graph, Arena *arena);

#endif
