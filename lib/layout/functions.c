/* Cache-directed function order. The two clusters with the strongest bond are joined, again and
 * again, each time the way round that makes their calls shorter. A cluster's heat is how often it
 * is entered from outside, which is how often its pages may miss.
 *
 * A bond is strong if its calls are many and its clusters small. It is weakened by the density of
 * the hotter one: what everything calls stays in the TLB wherever it lies, so it should not take
 * the place beside a caller from a callee that only runs with that caller. */
#include "layout/chains.h"
#include "support/map.h"
#include "support/tiered_heap.h"

#include <math.h>

/* Clusters that differ more in density stay apart. */
static const double MAX_CLUSTER_DENSITY_RATIO = 32;
/* Below about this size, a cluster's growth costs little. */
static const double SIZE_BIAS = 1000;
/* A call of this length counts half. */
static const double NEAR_DISTANCE = 256;
/* The share of its heat that a cluster keeps even if all calls to it come from within. */
static const double KEPT_HEAT = 0.05;

/* A bond that keeps this much of its strength is not put back in the queue. */
static const double CLOSE_ENOUGH = 0.9;

/* All the arcs between two clusters. It has the index of its first arc. */
typedef struct {
    uint32_t ends[2];
    uint32_t next[2]; /* in the list of each end */
    uint32_t next_arc, last_arc;
    double queued; /* the priority of its latest entry in the queue, or 0 */
    double count;  /* 0 once it is inside a cluster, or part of another bond */
} Bond;

typedef struct {
    const LayoutGraph *graph;
    Chains chains;
    Bond *bonds;
    uint32_t *first_bond; /* by cluster */
    IntMap bond_between;
    TieredHeap queue;
    Arena *arena;
} FunctionClustering;

static double strength(const FunctionClustering *clustering, const Bond *bond)
{
    const Chain *a = &clustering->chains.chains[bond->ends[0]];
    const Chain *b = &clustering->chains.chains[bond->ends[1]];
    double hotter = MAX(chain_density(a), chain_density(b));
    double colder = MIN(chain_density(a), chain_density(b));
    if (hotter >= MAX_CLUSTER_DENSITY_RATIO * colder)
        return 0;
    double bulk = ((double)(a->size + b->size) + SIZE_BIAS) * (double)MIN(a->size, b->size);
    return bond->count * sqrt(sqrt(colder)) / (hotter * bulk);
}

/* Adds a bond to the one that its ends already have, if any. Returns whichever stands for it. */
static uint32_t register_bond(FunctionClustering *clustering, uint32_t index)
{
    Bond *bond = &clustering->bonds[index];
    uint64_t key =
        (uint64_t)MIN(bond->ends[0], bond->ends[1]) << 32 | MAX(bond->ends[0], bond->ends[1]);
    uint32_t *slot = int_map_slot(clustering->arena, &clustering->bond_between, key);
    if (*slot == NO_INDEX)
        return *slot = index;
    Bond *existing = &clustering->bonds[*slot];
    existing->count += bond->count;
    clustering->bonds[existing->last_arc].next_arc = index;
    existing->last_arc = bond->last_arc;
    bond->count = 0;
    return *slot;
}

static void list_at_end(FunctionClustering *clustering, uint32_t index, int side)
{
    Bond *bond = &clustering->bonds[index];
    bond->next[side] = clustering->first_bond[bond->ends[side]];
    clustering->first_bond[bond->ends[side]] = index;
}

static void enqueue(FunctionClustering *clustering, uint32_t index)
{
    Bond *bond = &clustering->bonds[index];
    double priority = bond->count > 0 ? strength(clustering, bond) : 0;
    if (priority <= 0 || priority == bond->queued)
        return;
    bond->queued = priority;
    tiered_heap_push(&clustering->queue, priority, index);
}

static void create_bonds(FunctionClustering *clustering)
{
    const LayoutGraph *graph = clustering->graph;
    for (uint32_t node = 0; node < graph->node_count; node++)
        clustering->first_bond[node] = NO_INDEX;
    for (uint32_t i = 0; i < graph->arc_count; i++) {
        const LayoutArc *arc = &graph->arcs[i];
        if (arc->from == arc->to || !arc->count)
            continue;
        clustering->bonds[i] = (Bond){.ends = {arc->from, arc->to},
                                      .next_arc = NO_INDEX,
                                      .last_arc = i,
                                      .count = (double)arc->count};
        if (register_bond(clustering, i) == i) {
            list_at_end(clustering, i, 0);
            list_at_end(clustering, i, 1);
        }
    }
    for (uint32_t i = 0; i < graph->arc_count; i++)
        enqueue(clustering, i);
}

/* A bond's calls, each counting less the longer it would be. */
static double nearness(const FunctionClustering *clustering, uint32_t bond, Splice splice)
{
    const Chains *chains = &clustering->chains;
    int64_t seam = splice_seam(chains, splice);
    double sum = 0;
    for (uint32_t i = bond; i != NO_INDEX; i = clustering->bonds[i].next_arc) {
        const LayoutArc *arc = &clustering->graph->arcs[i];
        int64_t distance = splice_position(chains, splice, seam, arc->to)
                           - splice_position(chains, splice, seam, arc->from) - arc->offset;
        sum += (double)arc->count / (1 + fabs((double)distance) / NEAR_DISTANCE);
    }
    return sum;
}

static void hand_over_bonds(FunctionClustering *clustering, uint32_t guest, uint32_t host)
{
    for (uint32_t index = clustering->first_bond[guest], next; index != NO_INDEX; index = next) {
        Bond *bond = &clustering->bonds[index];
        int side = bond->ends[1] == guest;
        next = bond->next[side];
        if (bond->count == 0)
            continue;
        bond->ends[side] = host;
        uint32_t survivor = register_bond(clustering, index);
        if (survivor == index)
            list_at_end(clustering, index, side);
        enqueue(clustering, survivor);
    }
}

static void join(FunctionClustering *clustering, uint32_t index)
{
    Bond *bond = &clustering->bonds[index];
    const Chain *chains = clustering->chains.chains;
    int side = chains[bond->ends[1]].length > chains[bond->ends[0]].length;
    uint32_t host = bond->ends[side], guest = bond->ends[!side];
    Splice behind = {host, guest, chains[host].tail}, in_front = {host, guest, NO_INDEX};
    bool goes_behind = nearness(clustering, index, behind) >= nearness(clustering, index, in_front);
    chains_splice(&clustering->chains, goes_behind ? behind : in_front);
    Chain *joined = &clustering->chains.chains[host];
    joined->heat = MAX(joined->heat * KEPT_HEAT, joined->heat - bond->count);
    bond->count = 0;
    hand_over_bonds(clustering, guest, host);
}

uint32_t *layout_order_functions(const LayoutGraph *graph, Arena *arena)
{
    FunctionClustering clustering = {.graph = graph,
                                     .chains = chains_create(graph, arena),
                                     .bonds = ARENA_NEW(arena, Bond, graph->arc_count),
                                     .first_bond = ARENA_NEW(arena, uint32_t, graph->node_count),
                                     .queue = tiered_heap_create(arena),
                                     .arena = arena};
    create_bonds(&clustering);
    while (clustering.queue.count) {
        HeapItem top = tiered_heap_pop(&clustering.queue);
        Bond *bond = &clustering.bonds[top.index];
        if (top.priority == bond->queued)
            bond->queued = 0;
        if (bond->count == 0)
            continue;
        if (strength(&clustering, bond) >= CLOSE_ENOUGH * top.priority)
            join(&clustering, top.index);
        else
            enqueue(&clustering, top.index);
    }
    return chains_by_density(&clustering.chains, NO_INDEX, arena);
}
