#include "plan/planner.h"

#include "layout/layout.h"
#include "plan/clusters.h"
#include "plan/fold.h"
#include "plan/shortcuts.h"
#include "support/parallel.h"

/* Code that loops for long counts as entered once for this many bytes that it executes. */
static const double BYTES_PER_VISIT = 1000;

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Counts *counts;
    Passes options;
    BodyPlan *plans;       /* by body */
    uint32_t *first_nodes; /* by body: the node of its first cluster */
    VEC(LayoutNode) nodes;
    VEC(LayoutArc) arcs;
    Arena *arena;
} Planner;

static void plan_one(void *context, size_t index, Worker *worker)
{
    const Planner *planner = context;
    BodyRequest request = {planner->program, &planner->options, planner->bodies->all.items[index],
                           &planner->counts->of_body[index], planner->counts->hot_count};
    if (!request.body->pin && request.counts->instructions)
        planner->plans[index] = plan_body(&request, worker);
}

static void add_arc(Planner *planner, size_t from_body, BlockPlace from, size_t to_body,
                    BlockPlace to, uint64_t count)
{
    if (from.cluster == NO_INDEX || to.cluster == NO_INDEX || !count)
        return;
    LayoutArc arc = {planner->first_nodes[from_body] + from.cluster,
                     planner->first_nodes[to_body] + to.cluster, from.offset, ARC_FAR, count};
    if (arc.from != arc.to)
        VEC_PUSH(planner->arena, &planner->arcs, arc);
}

static void add_arcs_from(Planner *planner, size_t index)
{
    const Body *body = planner->bodies->all.items[index];
    const BodyCounts *counts = &planner->counts->of_body[index];
    const BlockPlace *places = planner->plans[index].places;
    for (uint32_t i = 0; i < body->edge_count && planner->plans[index].cluster_count > 1; i++)
        add_arc(planner, index, places[body->edges[i].from], index, places[body->edges[i].to],
                counts->edges[i]);
    for (uint32_t i = 0; i < counts->call_count; i++) {
        const CallCount *call = &counts->calls[i];
        if (call->callee == NO_INDEX || !planner->counts->of_function[call->callee])
            continue;
        size_t callee =
            (size_t)(planner->counts->of_function[call->callee] - planner->counts->of_body);
        if (planner->plans[callee].cluster_count)
            add_arc(planner, index, places[call->block], callee,
                    planner->plans[callee].places[planner->bodies->all.items[callee]->entry],
                    call->count);
    }
}

static void measure_heat(Planner *planner)
{
    VEC_EACH (arc, &planner->arcs)
        planner->nodes.items[arc->to].heat += (double)arc->count;
    for (size_t body = 0; body < planner->bodies->all.count; body++) {
        const BodyPlan *plan = &planner->plans[body];
        for (uint32_t i = 0; i < plan->cluster_count; i++) {
            double *heat = &planner->nodes.items[planner->first_nodes[body] + i].heat;
            /* Not every caller is known. */
            if (i == plan->places[planner->bodies->all.items[body]->entry].cluster)
                *heat = MAX(*heat, (double)planner->counts->of_body[body].entries);
            *heat += 1 + plan->clusters[i].heat / BYTES_PER_VISIT;
        }
    }
}

static void append_cluster(const BodyPlan *body_plan, uint32_t index, Plan *plan, Arena *arena)
{
    const BlockCluster *cluster = &body_plan->clusters[index];
    VEC_APPEND(arena, &plan->blocks, body_plan->blocks + cluster->first, cluster->count);
}

static void order_by_profile(Planner *planner, Plan *plan, Job *job)
{
    size_t body_count = planner->bodies->all.count;
    IndexVec owners = {0};
    planner->first_nodes = ARENA_NEW(planner->arena, uint32_t, body_count);
    for (uint32_t body = 0; body < body_count; body++) {
        planner->first_nodes[body] = (uint32_t)owners.count;
        for (uint32_t i = 0; i < planner->plans[body].cluster_count; i++) {
            const BlockCluster *cluster = &planner->plans[body].clusters[i];
            VEC_PUSH(planner->arena, &planner->nodes, (LayoutNode){cluster->size, 0});
            VEC_PUSH(planner->arena, &owners, body);
        }
    }
    for (size_t body = 0; body < body_count; body++)
        if (planner->plans[body].cluster_count)
            add_arcs_from(planner, body);
    measure_heat(planner);

    LayoutGraph graph = {planner->nodes.items, planner->arcs.items, (uint32_t)planner->nodes.count,
                         (uint32_t)planner->arcs.count};
    const uint32_t *order = layout_order_functions(&graph, planner->arena);
    for (size_t i = 0; i < owners.count; i++) {
        uint32_t body = owners.items[order[i]];
        append_cluster(&planner->plans[body], order[i] - planner->first_nodes[body], plan,
                       job->arena);
    }
}

void plan_from_counts(const Program *program, const Bodies *bodies, Counts *counts,
                      const Passes *options, Plan *plan, Job *job)
{
    *plan = (Plan){0};
    if (options->fold_copies)
        plan->folds = fold_twins(program, bodies, counts, job);
    plan->shortcuts = shortcuts_choose(program, bodies, counts, options, job);

    Arena *scratch = job_new_arena(job);
    Planner planner = {.program = program,
                       .bodies = bodies,
                       .counts = counts,
                       .options = *options,

                       .plans = ARENA_NEW(scratch, BodyPlan, bodies->all.count),
                       .arena = scratch};
    planner.options.split_warm &= options->split;
    planner.options.interleave &= options->split;
    parallel_for(job, bodies->all.count, plan_one, &planner);

    size_t total = 0;
    for (size_t body = 0; body < bodies->all.count; body++)
        total += planner.plans[body].block_count;
    VEC_RESERVE(job->arena, &plan->blocks, total);
    if (options->function_order == RIVET_ORDER_BEST)
        order_by_profile(&planner, plan, job);
    else
        for (size_t body = 0; body < bodies->all.count; body++)
            for (uint32_t i = 0; i < planner.plans[body].cluster_count; i++)
                append_cluster(&planner.plans[body], i, plan, job->arena);
    arena_destroy(scratch);
}
