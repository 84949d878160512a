/* Orders the clusters of all bodies, so that callers lie near their callees. */
#include "plan/clusters.h"

#include "layout/layout.h"

/* Code that loops for long counts as entered once for this many bytes that it executes. */
static const double BYTES_PER_VISIT = 1000;

typedef struct {
    const Bodies *bodies;
    const Plan *plan;
    const Counts *counts;
    const BodyPlan *plans; /* by body */
    uint32_t *first_nodes; /* by body: the node of its first cluster */
    VEC(LayoutNode) nodes;
    VEC(LayoutArc) arcs;
    Arena *arena;
} CallGraph;

static void add_arc(CallGraph *graph, size_t from_body, BlockPlace from, size_t to_body,
                    BlockPlace to, uint64_t count)
{
    if (from.cluster == NO_INDEX || to.cluster == NO_INDEX || !count)
        return;
    LayoutArc arc = {graph->first_nodes[from_body] + from.cluster,
                     graph->first_nodes[to_body] + to.cluster, from.offset, ARC_FAR, count};
    if (arc.from != arc.to)
        VEC_PUSH(graph->arena, &graph->arcs, arc);
}

/* An inlined copy leads to the callee's other blocks. */
static void add_late_calls(CallGraph *graph, size_t caller, BlockPlace from, size_t callee,
                           const Shortcut *shortcut)
{
    const InlinedBlocks *inlined = shortcut->inlined;
    const uint64_t *counts = graph->plan->counts->of_body[callee].edges;
    for (uint32_t i = 0; i < inlined->block_count; i++) {
        const Block *block = &inlined->callee->blocks[inlined->blocks[i]];
        for (uint32_t edge = block->first_edge; edge < block->first_edge + block->edge_count;
             edge++) {
            uint32_t to = inlined->callee->edges[edge].to;
            if (inlined_position(inlined, inlined->callee->blocks[to].address) == NO_INDEX
                && !block_only_returns(inlined->callee, &inlined->callee->blocks[to]))
                add_arc(graph, caller, from, callee, graph->plans[callee].places[to],
                        (uint64_t)(shortcut->share * (double)counts[edge]));
        }
    }
}

static void add_arcs_from(CallGraph *graph, size_t index)
{
    const Body *body = graph->bodies->all.items[index];
    const BodyCounts *counts = &graph->counts->of_body[index];
    const BlockPlace *places = graph->plans[index].places;
    for (uint32_t i = 0; i < body->edge_count && graph->plans[index].cluster_count > 1; i++)
        add_arc(graph, index, places[body->edges[i].from], index, places[body->edges[i].to],
                counts->edges[i]);
    for (uint32_t i = 0; i < counts->call_count; i++) {
        const CallCount *call = &counts->calls[i];
        const Shortcut *shortcut =
            plan_shortcut_at(graph->plan, body, body->insns[call->insn].address);
        if (call->callee == NO_INDEX || !graph->counts->of_function[call->callee])
            continue;
        size_t callee = (size_t)(graph->counts->of_function[call->callee] - graph->counts->of_body);
        if (!graph->plans[callee].cluster_count)
            continue;
        if (shortcut && shortcut->kind == SHORTCUT_INLINE)
            add_late_calls(graph, index, places[call->block], callee, shortcut);
        else
            add_arc(graph, index, places[call->block], callee,
                    graph->plans[callee].places[graph->bodies->all.items[callee]->entry],
                    call->count);
    }
}

static void measure_heat(CallGraph *graph)
{
    VEC_EACH (arc, &graph->arcs)
        graph->nodes.items[arc->to].heat += (double)arc->count;
    for (size_t body = 0; body < graph->bodies->all.count; body++) {
        const BodyPlan *plan = &graph->plans[body];
        for (uint32_t i = 0; i < plan->cluster_count; i++) {
            double *heat = &graph->nodes.items[graph->first_nodes[body] + i].heat;
            /* Not every caller is known. */
            if (i == plan->places[graph->bodies->all.items[body]->entry].cluster)
                *heat = MAX(*heat, (double)graph->counts->of_body[body].entries);
            *heat += 1 + plan->clusters[i].heat / BYTES_PER_VISIT;
        }
    }
}

static void append_cluster(const BodyPlan *body_plan, uint32_t index, Plan *plan, Arena *arena)
{
    const BlockCluster *cluster = &body_plan->clusters[index];
    VEC_APPEND(arena, &plan->blocks, body_plan->blocks + cluster->first, cluster->count);
}

static void order_by_profile(CallGraph *graph, Plan *plan, Job *job)
{
    size_t body_count = graph->bodies->all.count;
    IndexVec owners = {0};
    graph->first_nodes = ARENA_NEW(graph->arena, uint32_t, body_count);
    for (uint32_t body = 0; body < body_count; body++) {
        graph->first_nodes[body] = (uint32_t)owners.count;
        for (uint32_t i = 0; i < graph->plans[body].cluster_count; i++) {
            const BlockCluster *cluster = &graph->plans[body].clusters[i];
            VEC_PUSH(graph->arena, &graph->nodes, (LayoutNode){cluster->size, 0});
            VEC_PUSH(graph->arena, &owners, body);
        }
    }
    for (size_t body = 0; body < body_count; body++)
        if (graph->plans[body].cluster_count)
            add_arcs_from(graph, body);
    measure_heat(graph);

    LayoutGraph whole = {graph->nodes.items, graph->arcs.items, (uint32_t)graph->nodes.count,
                         (uint32_t)graph->arcs.count};
    const uint32_t *order = layout_order_functions(&whole, graph->arena);
    for (size_t i = 0; i < owners.count; i++) {
        uint32_t body = owners.items[order[i]];
        append_cluster(&graph->plans[body], order[i] - graph->first_nodes[body], plan, job->arena);
    }
}

void plan_cluster_order(const Bodies *bodies, const BodyPlan *plans, RivetOrder order, Plan *plan,
                        Job *job)
{
    size_t total = 0;
    for (size_t body = 0; body < bodies->all.count; body++)
        total += plans[body].block_count;
    VEC_RESERVE(job->arena, &plan->blocks, total);
    if (order == RIVET_ORDER_BEST) {
        CallGraph graph = {bodies, plan, plan->own_counts, plans, .arena = job_new_arena(job)};
        order_by_profile(&graph, plan, job);
        arena_destroy(graph.arena);
        return;
    }
    for (size_t body = 0; body < bodies->all.count; body++)
        for (uint32_t i = 0; i < plans[body].cluster_count; i++)
            append_cluster(&plans[body], i, plan, job->arena);
}
