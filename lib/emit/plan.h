/* Which blocks are copied, and in which order. */
#ifndef RIVET_EMIT_PLAN_H
#define RIVET_EMIT_PLAN_H

#include "program/body.h"

enum {
    /* An extra copy: only the block before it in the plan leads here, by falling through. */
    PLACE_DUPLICATE = 1 << 0,
    /* Starts a new fragment, even if the block before it is from the same function. */
    PLACE_APART = 1 << 1,
    /* The profile shows that it is code, so its old bytes may be patched. */
    PLACE_OBSERVED = 1 << 2,
};

typedef struct {
    const Body *body; /* not pinned */
    uint32_t block;
    uint8_t flags;
    uint8_t alignment_log2;
    uint8_t max_padding; /* if aligning takes more bytes than this, it is not done; 0: no limit */
} Placement;

/* Blocks of different bodies may be mixed. A block is placed once at most, but for duplicates.
 * The emitter inverts, adds and removes branches so that any order is correct. */
typedef struct {
    VEC(Placement) blocks;
} Plan;

/* Appends the blocks that the plan leaves out of bodies that must be copied whole. */
void plan_complete_far_bodies(const Program *program, Plan *plan, Arena *arena);

#endif
