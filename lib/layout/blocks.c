/* Ext-TSP (Newell and Pupyrev). Arcs are taken up in order of what they promise, and each proposes
 * a few ways to join the chains at its ends. Only code near the seam can change the score, so
 * judging a proposal takes bounded time however large the function is. */
#include "layout/chains.h"
#include "support/heap.h"

/* What one execution of an arc scores. A short jump's score falls to 0 at its reach, in bytes. The
 * weight and the reaches of jumps are those of the paper. */
static const double BRANCH_FALLS_THROUGH = 1.0;
static const double JUMP_FALLS_THROUGH = 1.05;
static const double SHORT_JUMP = 0.1;
static const double FORWARD_REACH = 1024;
static const double BACKWARD_REACH = 640;

/* Chains that differ more in density stay apart, so that cold code sinks to the end. */
static const double MAX_DENSITY_RATIO = 100;

/* A proposal that keeps this much of its promise is not put back in the queue. */
static const double NEARLY_BEST = 0.95;

/* These limit the work for one proposal, so that a block with very many arcs, or a very long chain,
 * does not make the search quadratic. */
enum { MAX_ARCS_PER_NODE = 24, MAX_NODES_SCANNED = 64, MAX_SPLIT_LENGTH = 1024 };

typedef struct {
    const LayoutGraph *graph;
    Chains chains;
    uint32_t first;
    uint32_t *first_incident, *incident; /* each node's arcs, in and out */
} Order;

typedef struct {
    Splice splice;
    double gain;
} Proposal;

static double arc_score(const LayoutArc *arc, int64_t from, int64_t to)
{
    double distance = (double)(to - from - arc->offset);
    if (distance == 0 && arc->kind != ARC_FAR)
        return (double)arc->count
               * (arc->kind == ARC_JUMP ? JUMP_FALLS_THROUGH : BRANCH_FALLS_THROUGH);
    double nearness = 1 - (distance < 0 ? -distance / BACKWARD_REACH : distance / FORWARD_REACH);
    return nearness > 0 ? (double)arc->count * SHORT_JUMP * nearness : 0;
}

static double promise_of(const LayoutArc *arc)
{
    return arc_score(arc, 0, arc->offset);
}

/* Moves the most promising of a node's arcs to the front, where the limit does not cut them off. */
static void keep_best_arcs(const LayoutGraph *graph, uint32_t *arcs, uint32_t count, Arena *arena)
{
    Heap best = {0};
    for (uint32_t i = 0; i < count; i++)
        heap_push(arena, &best, promise_of(&graph->arcs[arcs[i]]), arcs[i]);
    for (uint32_t i = 0; i < MAX_ARCS_PER_NODE; i++)
        arcs[i] = heap_pop(&best).index;
    VEC_RELEASE(arena, &best);
}

static void index_arcs(Order *order, Arena *arena)
{
    const LayoutGraph *graph = order->graph;
    uint32_t *ends = order->first_incident = ARENA_NEW(arena, uint32_t, graph->node_count + 1);
    for (uint32_t i = 0; i < graph->arc_count; i++) {
        ends[graph->arcs[i].from]++;
        ends[graph->arcs[i].to]++;
    }
    for (uint32_t node = 0; node < graph->node_count; node++)
        ends[node + 1] += ends[node];
    order->incident = ARENA_NEW(arena, uint32_t, 2 * (size_t)graph->arc_count);
    for (uint32_t i = 0; i < graph->arc_count; i++) {
        order->incident[--ends[graph->arcs[i].from]] = i;
        order->incident[--ends[graph->arcs[i].to]] = i;
    }
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (ends[node + 1] - ends[node] > MAX_ARCS_PER_NODE)
            keep_best_arcs(graph, order->incident + ends[node], ends[node + 1] - ends[node], arena);
}

/* The change in score of the arcs between a node and the host's nodes from `least` on. */
static double node_gain(const Order *order, Splice splice, int64_t seam, uint32_t node,
                        int64_t least)
{
    const Chains *chains = &order->chains;
    const Member *members = chains->members;
    uint32_t start = order->first_incident[node];
    uint32_t end = MIN(order->first_incident[node + 1], start + MAX_ARCS_PER_NODE);
    double gain = 0;
    for (uint32_t i = start; i < end; i++) {
        const LayoutArc *arc = &order->graph->arcs[order->incident[i]];
        const Member *other = &members[arc->from ^ arc->to ^ node];
        if (other->chain != splice.host || other->position < least)
            continue;
        gain += arc_score(arc, splice_position(chains, splice, seam, arc->from),
                          splice_position(chains, splice, seam, arc->to));
        if (members[node].chain == splice.host)
            gain -= arc_score(arc, members[arc->from].position, members[arc->to].position);
    }
    return gain;
}

static void consider(const Order *order, Splice splice, Proposal *best)
{
    const Member *members = order->chains.members;
    const Chain *host = &order->chains.chains[splice.host];
    const Chain *guest = &order->chains.chains[splice.guest];
    bool in_front = splice.after == NO_INDEX, splits = !in_front && splice.after != host->tail;
    if ((in_front ? host : guest)->head == order->first)
        return;
    if (splits && (host->length > MAX_SPLIT_LENGTH || guest->length > MAX_NODES_SCANNED))
        return;

    int64_t seam = splice_seam(&order->chains, splice);
    double gain = 0;
    uint32_t node = in_front ? guest->tail : guest->head;
    for (int i = 0; i < MAX_NODES_SCANNED && node != NO_INDEX; i++) {
        gain += node_gain(order, splice, seam, node, INT64_MIN);
        node = in_front ? members[node].previous : members[node].next;
    }
    /* The host's arcs across the seam can only lose. */
    node = splits ? splice.after : NO_INDEX;
    for (int i = 0; i < MAX_NODES_SCANNED && node != NO_INDEX && gain > best->gain; i++) {
        gain += node_gain(order, splice, seam, node, seam);
        node = members[node].previous;
    }
    if (gain > best->gain)
        *best = (Proposal){splice, gain};
}

/* One chain after the other, with the shorter one as the guest. */
static Splice concatenation(const Chain *chains, uint32_t left, uint32_t right)
{
    if (chains[left].length >= chains[right].length)
        return (Splice){left, right, chains[left].tail};
    return (Splice){right, left, NO_INDEX};
}

static Proposal propose(const Order *order, const LayoutArc *arc)
{
    const Member *from = &order->chains.members[arc->from], *to = &order->chains.members[arc->to];
    const Chain *chains = order->chains.chains;
    Proposal best = {0};
    if (from->chain == to->chain)
        return best;
    double one = chain_density(&chains[from->chain]), other = chain_density(&chains[to->chain]);
    if (MAX(one, other) > MAX_DENSITY_RATIO * MIN(one, other))
        return best;

    consider(order, concatenation(chains, from->chain, to->chain), &best);
    consider(order, concatenation(chains, to->chain, from->chain), &best);
    if (to->previous == NO_INDEX && from->next != NO_INDEX)
        consider(order, (Splice){from->chain, to->chain, arc->from}, &best);
    if (from->next == NO_INDEX && to->previous != NO_INDEX)
        consider(order, (Splice){to->chain, from->chain, to->previous}, &best);
    return best;
}

uint32_t *layout_order_blocks(const LayoutGraph *graph, uint32_t first, Arena *arena)
{
    Order order = {.graph = graph, .chains = chains_create(graph, arena), .first = first};
    index_arcs(&order, arena);

    Heap queue = {0};
    VEC_RESERVE(arena, &queue, graph->arc_count);
    for (uint32_t i = 0; i < graph->arc_count; i++)
        heap_push(arena, &queue, promise_of(&graph->arcs[i]), i);

    for (uint32_t chains_left = graph->node_count; queue.count && chains_left > 1;) {
        HeapItem promise = heap_pop(&queue);
        Proposal proposal = propose(&order, &graph->arcs[promise.index]);
        if (proposal.gain <= 0)
            continue;
        if (queue.count && proposal.gain < NEARLY_BEST * queue.items[0].priority) {
            heap_push(arena, &queue, proposal.gain, promise.index);
            continue;
        }
        chains_splice(&order.chains, proposal.splice);
        chains_left--;
    }
    return chains_by_density(&order.chains, first, arena);
}
