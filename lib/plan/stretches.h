/* The stretches of one body's blocks that are placed as wholes. */
#ifndef RIVET_PLAN_STRETCHES_H
#define RIVET_PLAN_STRETCHES_H

#include "plan/plan.h"

typedef struct {
    uint32_t first, count; /* in BodyPlan.placements */
    uint32_t size;         /* about as many bytes as it will take */
    double heat;           /* bytes executed */
} Stretch;

typedef struct {
    uint32_t stretch; /* NO_INDEX if the block is not placed */
    uint32_t offset;
} BlockPlace;

typedef struct {
    Placement *placements;
    Stretch *stretches;
    BlockPlace *places; /* by block */
    uint32_t placement_count, stretch_count;
} BodyPlan;

typedef struct {
    const Program *program;
    const Passes *options;
    const Body *body;
    const BodyCounts *counts;
    uint64_t hot_count; /* blocks that run this often are worth spending bytes on */
} BodyRequest;

BodyPlan plan_body(const BodyRequest *request, Worker *worker);

/* Sets the alignment of the blocks of one stretch. */
void plan_alignment(const BodyRequest *request, BodyPlan *plan, uint32_t index);

#endif
