/* Code is aligned only where that saves a cache line: padding also spreads it over more pages. */
#include "plan/clusters.h"

enum { LINE_LOG2 = 6, LINE_SIZE = 1 << LINE_LOG2 };

/* Padding before an entry never runs, and that before a loop does. A loop of over three lines gains
 * little from losing one. */
enum { MAX_ENTRY_PADDING = LINE_SIZE - 1, MAX_LOOP_PADDING = 24, MAX_LOOP_SIZE = 192 };

/* A block that runs in this share of the calls is on the main path, whose lines are counted. */
static const double MAIN_PATH_SHARE = 0.3;
/* Padding before a loop is executed, so the loop must turn this often each time. */
static const double MIN_LOOP_TRIPS = 8;

/* `size` bytes from the start of a line take one line fewer than from any place that is less than
 * `size % LINE_SIZE` bytes before it. */
static void align_to_save_line(PlacedBlock *placed, uint32_t size, uint32_t most_padding)
{
    uint32_t padding = MIN((size - 1) % LINE_SIZE, most_padding);
    if (padding > placed->max_padding) {
        placed->alignment_log2 = LINE_LOG2;
        placed->max_padding = (uint8_t)padding;
    }
}

static void align_start(const BodyRequest *request, PlacedBlock *blocks,
                        const BlockCluster *cluster)
{
    const uint64_t *counts = request->counts->blocks;
    uint64_t count = counts[blocks->block];
    if (count < request->hot_count)
        return;
    uint32_t size = 0;
    for (uint32_t i = 0; i < cluster->count; i++) {
        if ((double)counts[blocks[i].block] < MAIN_PATH_SHARE * (double)count)
            break;
        size += block_size(request, blocks[i].block);
    }
    align_to_save_line(blocks, size, MAX_ENTRY_PADDING);
}

/* Aligns the loop that an edge from the placed block `latch` closes, if it is small and hot. */
static void align_loop(const BodyRequest *request, BodyPlan *plan, uint32_t latch, uint32_t edge)
{
    const Body *body = request->body;
    uint32_t from = body->edges[edge].from, head = body->edges[edge].to;
    BlockPlace start = plan->places[head], end = plan->places[from];
    uint64_t turns = request->counts->edges[edge];
    if (start.cluster != end.cluster || start.offset > end.offset || turns < request->hot_count)
        return;
    uint32_t size = end.offset + block_size(request, from) - start.offset;
    uint64_t total = request->counts->blocks[head];
    if (size > MAX_LOOP_SIZE
        || (double)(total - MIN(total, turns)) * MIN_LOOP_TRIPS > (double)total)
        return;
    PlacedBlock *placed = &plan->blocks[latch];
    while (placed->block != head || placed->flags & PLACE_DUPLICATE)
        placed--;
    align_to_save_line(placed, size, MAX_LOOP_PADDING);
}

static void align_cluster(const BodyRequest *request, BodyPlan *plan, uint32_t index)
{
    const BlockCluster *cluster = &plan->clusters[index];
    const Body *body = request->body;
    if (request->options->align_functions)
        align_start(request, &plan->blocks[cluster->first], cluster);
    if (!request->options->align_loops)
        return;
    for (uint32_t i = cluster->first; i < cluster->first + cluster->count; i++) {
        const Block *block = &body->blocks[plan->blocks[i].block];
        for (uint32_t edge = block->first_edge; edge < block->first_edge + block->edge_count;
             edge++)
            if (body->edges[edge].kind != EDGE_TABLE)
                align_loop(request, plan, i, edge);
    }
}

void plan_alignment(const Bodies *bodies, const Plan *plan, const Passes *passes, BodyPlan *plans)
{
    for (size_t i = 0; i < bodies->all.count; i++) {
        BodyRequest request = body_request(bodies, i, plan, passes);
        for (uint32_t cluster = 0; cluster < plans[i].cluster_count; cluster++)
            align_cluster(&request, &plans[i], cluster);
    }
}
