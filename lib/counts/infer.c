/* Inference as a minimum-cost circulation (He et al.). A block is an arc between two nodes, and
 * flow returns from the body's exits to its entry. Straying from an estimate costs what it would
 * in the likelihood of a Poisson count, in straight pieces. */
#include "counts/infer.h"

#include "counts/infer_flow.h"

#include <math.h>

/* What one unit of flow costs, on the scale of Estimate.weight. Their order is what matters: an
 * unlikely edge is cheaper than an entry that no edge explains, which is cheaper than an exception,
 * and all are cheaper than changing a count that is trusted. */
static const double COST_OF_SURPRISE = 3; /* times the logarithm of an edge's chance */
static const double COST_OF_UNSEEN_ENTRY = 20;
static const double COST_OF_LANDING_PAD = 200;
static const double TRUSTED_WEIGHT = 1000;
static const double UNRECORDED_WEIGHT = 1;

enum { COST_SCALE = 16, OUTSIDE_NODE = 0, UNKNOWN_JUMP_NODE = 1, FIRST_BLOCK_NODE = 2 };

/* Keeps the capacities of arcs, and their sums, within 64 bits. */
static const double MAX_ESTIMATE = 0x1p40;

/* The slope of the cost, as a multiple of the weight, up to a multiple of the estimate. */
static const struct {
    double up_to, slope;
} PIECES[] = {{0.25, -8}, {1, -0.7}, {2.5, 0.4}};

typedef struct {
    FlowArcVec arcs;
    VEC(uint64_t *) results; /* by arc: the count that its flow adds to, or NULL */
    bool has_minimums;       /* a count above its estimate is as good */
    Arena *scratch;
} Model;

static uint32_t way_in(uint32_t block)
{
    return FIRST_BLOCK_NODE + 2 * block;
}

static uint32_t way_out(uint32_t block)
{
    return way_in(block) + 1;
}

static void add_arc(Model *model, uint32_t from, uint32_t to, int64_t capacity, double cost,
                    uint64_t *result)
{
    VEC_PUSH(model->scratch, &model->arcs,
             (FlowArc){from, to, capacity, (int64_t)(cost * COST_SCALE), 0});
    VEC_PUSH(model->scratch, &model->results, result);
}

static void add_estimated(Model *model, uint32_t from, uint32_t to, Estimate estimate, double cost,
                          uint64_t *result)
{
    *result = 0;
    if (model->has_minimums && estimate.count > 0) {
        add_arc(model, from, to, (int64_t)MIN(estimate.count, MAX_ESTIMATE), cost - estimate.weight,
                result);
        add_arc(model, from, to, FLOW_UNLIMITED, cost, result);
        return;
    }
    int64_t covered = 0;
    for (size_t i = 0; i < COUNT_OF(PIECES) && estimate.weight > 0; i++) {
        int64_t limit = (int64_t)ceil(MIN(estimate.count, MAX_ESTIMATE) * PIECES[i].up_to);
        if (limit > covered)
            add_arc(model, from, to, limit - covered, cost + estimate.weight * PIECES[i].slope,
                    result);
        covered = limit;
    }
    add_arc(model, from, to, FLOW_UNLIMITED, cost + estimate.weight, result);
}

/* The ways into and out of a block that are not edges. */
static void add_other_ways(Model *model, const Body *body, uint32_t index, bool has_predecessor)
{
    const Block *block = &body->blocks[index];
    if (block->flags & BLOCK_LANDING_PAD) {
        add_arc(model, OUTSIDE_NODE, way_in(index), FLOW_UNLIMITED, COST_OF_LANDING_PAD, NULL);
    } else if (!has_predecessor && index != body->entry) {
        add_arc(model, OUTSIDE_NODE, way_in(index), FLOW_UNLIMITED, COST_OF_UNSEEN_ENTRY, NULL);
        add_arc(model, UNKNOWN_JUMP_NODE, way_in(index), FLOW_UNLIMITED, COST_OF_SURPRISE, NULL);
    }
    if (block->flags & BLOCK_UNKNOWN_JUMP)
        add_arc(model, way_out(index), UNKNOWN_JUMP_NODE, FLOW_UNLIMITED, 0, NULL);
    if (block->edge_count < (block_last_insn(body, block)->flow == FLOW_BRANCH ? 2U : 1U))
        add_arc(model, way_out(index), OUTSIDE_NODE, FLOW_UNLIMITED, 0, NULL);
}

static void solve(Model model, const Body *body, const Hints *hints, const CountEvidence *evidence,
                  BodyCounts *counts)
{
    Arena *scratch = model.scratch;
    bool *has_predecessor = ARENA_NEW(scratch, bool, body->block_count);
    for (uint32_t i = 0; i < body->edge_count; i++) {
        const Edge *edge = &body->edges[i];
        has_predecessor[edge->to] |= !closes_loop(hints, edge);
        add_estimated(&model, way_out(edge->from), way_in(edge->to),
                      evidence->edges ? evidence->edges[i] : (Estimate){0},
                      -COST_OF_SURPRISE * log(hints->chances[i]), &counts->edges[i]);
    }
    for (uint32_t i = 0; i < body->block_count; i++) {
        /* A small cost keeps flow out of loops that nothing is known of. */
        add_estimated(&model, way_in(i), way_out(i), evidence->blocks[i], 1.0 / COST_SCALE,
                      &counts->blocks[i]);
        add_other_ways(&model, body, i, has_predecessor[i]);
    }
    add_estimated(&model, OUTSIDE_NODE, way_in(body->entry), evidence->entries, 0,
                  &counts->entries);

    /* Flow that is not quite conserved is still the best guess there is. */
    (void)flow_circulate(&model.arcs, way_in(body->block_count), scratch);
    for (size_t i = 0; i < model.arcs.count; i++)
        if (model.results.items[i])
            *model.results.items[i] += (uint64_t)model.arcs.items[i].flow;
}

void body_infer(const Body *body, const Hints *hints, const CountEvidence *evidence,
                BodyCounts *counts, Arena *scratch)
{
    solve((Model){.scratch = scratch}, body, hints, evidence, counts);
}

/* A count of 0 is weak evidence; any other is a lower bound. */
static Estimate *minimums(const uint64_t *counts, size_t count, Arena *scratch)
{
    Estimate *estimates = ARENA_NEW(scratch, Estimate, count);
    for (size_t i = 0; i < count; i++)
        estimates[i] = counts[i] ? (Estimate){(double)counts[i], TRUSTED_WEIGHT}
                                 : (Estimate){.weight = UNRECORDED_WEIGHT};
    return estimates;
}

void body_infer_losses(const Program *program, const Body *body, BodyCounts *counts, Arena *scratch)
{
    Hints hints = hints_of(program, body, scratch);
    CountEvidence evidence = {minimums(counts->blocks, body->block_count, scratch),
                              minimums(counts->edges, body->edge_count, scratch),
                              *minimums(&counts->entries, 1, scratch)};
    solve((Model){.has_minimums = true, .scratch = scratch}, body, &hints, &evidence, counts);
    for (uint32_t i = 0; i < body->block_count; i++)
        counts->blocks[i] = MAX(counts->blocks[i], (uint64_t)evidence.blocks[i].count);
}

static Estimate *trusted(const uint64_t *counts, size_t count, Arena *scratch)
{
    Estimate *estimates = ARENA_NEW(scratch, Estimate, count);
    for (size_t i = 0; i < count; i++)
        if (counts[i] != COUNT_UNKNOWN)
            estimates[i] = (Estimate){(double)counts[i], TRUSTED_WEIGHT};
    return estimates;
}

void body_infer_gaps(const Program *program, const Body *body, BodyCounts *counts, Arena *scratch)
{
    if (!body->block_count)
        return;
    Hints hints = hints_of(program, body, scratch);
    CountEvidence evidence = {trusted(counts->blocks, body->block_count, scratch),
                              trusted(counts->edges, body->edge_count, scratch),
                              *trusted(&counts->entries, 1, scratch)};
    body_infer(body, &hints, &evidence, counts, scratch);
}
