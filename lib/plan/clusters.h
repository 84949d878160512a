/* Clusters: the blocks of one body that stay side by side, wherever they are placed. */
#ifndef RIVET_PLAN_CLUSTERS_H
#define RIVET_PLAN_CLUSTERS_H

#include "plan/passes.h"
#include "plan/plan.h"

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
    const Passes *options;
    const Body *body;
    const BodyCounts *counts;
    uint64_t hot_count; /* blocks that run this often are worth spending bytes on */
    const Plan *plan;
} BodyRequest;

static inline BodyRequest body_request(const Bodies *bodies, size_t index, const Plan *plan,
                                       const Passes *passes)
{
    return (BodyRequest){passes, bodies->all.items[index], &plan->own_counts->of_body[index],
                         plan->own_counts->hot_count, plan};
}

static inline uint32_t block_size(const BodyRequest *request, uint32_t block)
{
    return plan_block_size(request->plan, request->body, block);
}

/* One for each body; empty for those that are pinned or did not run. */
BodyPlan *plan_clusters(const Bodies *bodies, const Plan *plan, const Passes *passes, Job *job);

void plan_alignment(const Bodies *bodies, const Plan *plan, const Passes *passes, BodyPlan *plans);

/* Appends every cluster's blocks to the plan. */
void plan_cluster_order(const Bodies *bodies, const BodyPlan *plans, RivetOrder order, Plan *plan,
                        Job *job);

#endif
