/* A cheapest flow takes one path where the evidence allows several, and may circle in a loop that
 * nothing enters. Real runs do neither. */
#include "counts/infer.h"

static const double TRIPS_PER_LOOP = 16;

/* The likeliest edge into each block from an earlier one; edges with flow come first. */
static uint32_t *find_approaches(const Body *body, const Hints *hints, const BodyCounts *counts,
                                 Arena *scratch)
{
    uint32_t *approaches = ARENA_NEW(scratch, uint32_t, body->block_count);
    double *merits = ARENA_NEW(scratch, double, body->block_count);
    memset(approaches, 0xff, body->block_count * sizeof *approaches);
    for (uint32_t i = 0; i < body->edge_count; i++) {
        const Edge *edge = &body->edges[i];
        double merit =
            hints->chances[i] + (counts->blocks[edge->from] > 0) + 2 * (counts->edges[i] > 0);
        if (!closes_loop(hints, edge) && merit > merits[edge->to]) {
            merits[edge->to] = merit;
            approaches[edge->to] = i;
        }
    }
    return approaches;
}

static void connect_islands(const Body *body, const Hints *hints, Unseen unseen, BodyCounts *counts,
                            Arena *scratch)
{
    const uint32_t *approaches = find_approaches(body, hints, counts, scratch);
    bool *is_added = ARENA_NEW(scratch, bool, body->block_count);
    for (uint32_t rank = body->block_count; rank--;) {
        uint32_t block = hints->order[rank], approach = approaches[block];
        if (!counts->blocks[block] || (approach != NO_INDEX && counts->edges[approach]))
            continue;
        double flow = (double)counts->blocks[block] / (is_added[block] ? 1 : TRIPS_PER_LOOP);
        uint64_t count = (uint64_t)MAX(1, MIN(flow, unseen.most / body->blocks[block].insn_count));
        if (block == body->entry && !counts->entries)
            counts->entries = count;
        if (approach == NO_INDEX || block == body->entry)
            continue;
        uint32_t from = body->edges[approach].from;
        counts->edges[approach] = count;
        is_added[from] |= !counts->blocks[from];
        counts->blocks[from] = MAX(counts->blocks[from], count);
    }
}

void body_spread(const Body *body, const Hints *hints, Unseen unseen, BodyCounts *counts,
                 Arena *scratch)
{
    connect_islands(body, hints, unseen, counts, scratch);
    double *arriving = ARENA_NEW(scratch, double, body->block_count);
    arriving[body->entry] = (double)counts->entries;
    for (uint32_t rank = 0; rank < body->block_count; rank++) {
        uint32_t index = hints->order[rank];
        const Block *block = &body->blocks[index];
        double flow = (double)counts->blocks[index] * unseen.share;
        if (!counts->blocks[index]) {
            flow = MIN(arriving[index], unseen.most / block->insn_count);
            if (flow < unseen.least || block->flags & BLOCK_PADDING)
                continue;
            counts->blocks[index] = (uint64_t)MAX(flow, 1);
        }
        for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
            uint32_t to = body->edges[i].to;
            if (counts->edges[i])
                continue;
            double bound = counts->blocks[to] ? (double)counts->blocks[to] * unseen.share
                                              : unseen.most / body->blocks[to].insn_count;
            double leak = MIN(flow * hints->chances[i], bound);
            arriving[to] += leak;
            counts->edges[i] = (uint64_t)leak;
        }
    }
    for (uint32_t i = 0; i < body->edge_count; i++)
        if (!counts->blocks[body->edges[i].to])
            counts->edges[i] = 0;
}
