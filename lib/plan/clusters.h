/* The clusters of one body's blocks that are placed as wholes. */
#ifndef RIVET_PLAN_CLUSTERS_H
#define RIVET_PLAN_CLUSTERS_H

#include "plan/planner.h"

typedef struct {
    uint32_t first, count; /* in BodyPlan.blocks */
    uint32_t size;         /* about as many bytes as it will take */
    double heat;           /* bytes executed */
} BlockCluster;

typedef struct {
    uint32_t cluster; /* NO_INDEX if the block is not placed */
    uint32_t offset;
} BlockPlace;

typedef struct {
    PlacedBlock *blocks;
    BlockCluster *clusters;
    BlockPlace *places; /* by block */
    uint32_t block_count, cluster_count;
} BodyPlan;

typedef struct {
    const Program *program;
    const Passes *options;
    const Body *body;
    const BodyCounts *counts;
    uint64_t hot_count; /* blocks that run this often are worth spending bytes on */
} BodyRequest;

BodyPlan plan_body(const BodyRequest *request, Worker *worker);

/* Sets the alignment of the blocks of one cluster. */
void plan_alignment(const BodyRequest *request, BodyPlan *plan, uint32_t index);

#endif
