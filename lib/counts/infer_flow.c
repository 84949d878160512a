/* Successive shortest paths. Every arc of negative cost starts full, which leaves no negative cost
 * in the residual graph, and each surplus is then sent to the nearest shortfall. In a control-flow
 * graph that is seldom far, so a search sees few nodes. */
#include "counts/infer_flow.h"

#include "support/heap.h"

/* The work allowed for each arc, and for each past the first MANY_ARCS. It keeps the time linear in
 * the size of a function. A flow that is not finished by then is used as it stands. */
enum { STEPS_PER_ARC = 400, MANY_ARCS = 50000, STEPS_PER_FURTHER_ARC = 20 };

/* One direction of an arc. */
typedef struct {
    uint32_t to, reverse;
    int64_t room, cost;
} Residual;

typedef struct {
    int64_t surplus, potential, distance;
    uint32_t search; /* the last one that reached it */
    uint32_t via;    /* the residual arc by which it did */
} NetworkNode;

typedef struct {
    NetworkNode *nodes;
    Residual *residuals;
    uint32_t *first_residual;
    uint32_t search;
    int64_t steps_left;
    Heap frontier;
    IndexVec settled;
    Arena *scratch;
} Network;

/* Returns the index of each arc's backward residual, whose room is the arc's flow. */
static uint32_t *build(Network *network, const FlowArcVec *arcs, uint32_t node_count)
{
    uint32_t *ends = network->first_residual =
        ARENA_NEW(network->scratch, uint32_t, node_count + 1);
    VEC_EACH (arc, arcs) {
        ends[arc->from]++;
        ends[arc->to]++;
    }
    for (uint32_t node = 0; node < node_count; node++)
        ends[node + 1] += ends[node];

    uint32_t *backwards = ARENA_NEW(network->scratch, uint32_t, arcs->count);
    VEC_EACH (arc, arcs) {
        uint32_t forward = --ends[arc->from], backward = --ends[arc->to];
        int64_t flow = arc->cost < 0 ? arc->capacity : 0;
        network->residuals[forward] =
            (Residual){arc->to, backward, arc->capacity - flow, arc->cost};
        network->residuals[backward] = (Residual){arc->from, forward, flow, -arc->cost};
        network->nodes[arc->from].surplus -= flow;
        network->nodes[arc->to].surplus += flow;
        backwards[arc - arcs->items] = backward;
    }
    return backwards;
}

static void reach(Network *network, uint32_t index, int64_t distance, uint32_t via)
{
    NetworkNode *node = &network->nodes[index];
    if (node->search == network->search && node->distance <= distance)
        return;
    node->search = network->search;
    node->distance = distance;
    node->via = via;
    heap_push(network->scratch, &network->frontier, -(double)distance, index);
}

/* Dijkstra's search on reduced costs. A shortfall is always in reach: by the way the flow came. */
static uint32_t nearest_shortfall(Network *network, uint32_t source)
{
    NetworkNode *nodes = network->nodes;
    network->search++;
    network->frontier.count = network->settled.count = 0;
    reach(network, source, 0, NO_INDEX);
    for (;;) {
        HeapItem top = heap_pop(&network->frontier);
        const NetworkNode *node = &nodes[top.index];
        if (-top.priority > (double)node->distance)
            continue;
        if (node->surplus < 0)
            return top.index;
        VEC_PUSH(network->scratch, &network->settled, top.index);
        uint32_t start = network->first_residual[top.index];
        uint32_t end = network->first_residual[top.index + 1];
        network->steps_left -= end - start;
        for (uint32_t i = start; i < end; i++) {
            const Residual *arc = &network->residuals[i];
            if (arc->room)
                reach(network, arc->to,
                      node->distance + arc->cost + node->potential - nodes[arc->to].potential, i);
        }
    }
}

static uint32_t previous_on_path(const Network *network, uint32_t node)
{
    return network->residuals[network->residuals[network->nodes[node].via].reverse].to;
}

static void send_surplus(Network *network, uint32_t source)
{
    NetworkNode *nodes = network->nodes;
    uint32_t sink = nearest_shortfall(network, source);
    VEC_EACH (index, &network->settled)
        nodes[*index].potential += nodes[*index].distance - nodes[sink].distance;

    int64_t amount = MIN(nodes[source].surplus, -nodes[sink].surplus);
    for (uint32_t node = sink; node != source; node = previous_on_path(network, node))
        amount = MIN(amount, network->residuals[nodes[node].via].room);
    for (uint32_t node = sink; node != source; node = previous_on_path(network, node)) {
        Residual *arc = &network->residuals[nodes[node].via];
        arc->room -= amount;
        network->residuals[arc->reverse].room += amount;
    }
    nodes[source].surplus -= amount;
    nodes[sink].surplus += amount;
}

bool flow_circulate(FlowArcVec *arcs, uint32_t node_count, Arena *scratch)
{
    int64_t first_arcs = (int64_t)MIN(arcs->count, MANY_ARCS);
    Network network = {.nodes = ARENA_NEW(scratch, NetworkNode, node_count),
                       .residuals = ARENA_NEW(scratch, Residual, 2 * arcs->count),
                       .steps_left = STEPS_PER_ARC * first_arcs
                                     + STEPS_PER_FURTHER_ARC * ((int64_t)arcs->count - first_arcs),
                       .scratch = scratch};
    const uint32_t *backwards = build(&network, arcs, node_count);
    bool balanced = true;
    for (uint32_t node = 0; node < node_count; node++) {
        while (network.nodes[node].surplus > 0 && network.steps_left > 0)
            send_surplus(&network, node);
        balanced &= network.nodes[node].surplus <= 0;
    }
    for (size_t i = 0; i < arcs->count; i++)
        arcs->items[i].flow = network.residuals[backwards[i]].room;
    return balanced;
}
