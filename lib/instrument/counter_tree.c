/* Chooses the edges that need no counter. */
#include "instrument/counter_graph.h"

/* Compilers keep an exclusive load and its store much closer than this. */
enum { MAX_EXCLUSIVE_NODES = 8 };

/* The first or last exclusive access of a node, as its trait; 0 if it has none. */
static unsigned exclusive_access(const Node *node, bool last)
{
    unsigned found = 0;
    for (const Insn *insn = node->first; insn <= node->last && (last || !found); insn++)
        if (insn->traits & (INSN_EXCLUSIVE_LOAD | INSN_EXCLUSIVE_STORE))
            found = insn->traits & (INSN_EXCLUSIVE_LOAD | INSN_EXCLUSIVE_STORE);
    return found;
}

/* Marks the links on each path from here to an exclusive store. A counter there could make the
 * store fail every time. */
static bool mark_exclusive(CounterGraph *graph, Link *link, unsigned nodes_left)
{
    if (link->to == NO_INDEX || !nodes_left)
        return false;
    Node *node = &graph->nodes.items[link->to];
    unsigned access = exclusive_access(node, false);
    bool reaches_store = access == INSN_EXCLUSIVE_STORE;
    if (!access && !node_may_not_return(node)) {
        reaches_store |= mark_exclusive(graph, &node->taken, nodes_left - 1);
        reaches_store |= mark_exclusive(graph, &node->fall, nodes_left - 1);
    }
    link->is_exclusive |= reaches_store;
    return reaches_store;
}

/* Whether its counter can stand at the start of its target, and so needs no further jump. */
static bool is_only_way_in(const CounterGraph *graph, const Link *link)
{
    return link->to != NO_INDEX && graph->nodes.items[link->to].predecessors == 1
           && !graph->nodes.items[link->to].has_arrival;
}

/* Compilers make the likelier way fall through, so counting the other runs fewer counters. */
static bool prefers_counting_taken(const CounterGraph *graph, const Node *node)
{
    if (node->taken.is_exclusive != node->fall.is_exclusive)
        return node->fall.is_exclusive;
    bool taken_is_live = flags_live_on(graph, &node->taken);
    if (taken_is_live != flags_live_on(graph, &node->fall))
        return !taken_is_live;
    return is_only_way_in(graph, &node->taken);
}

static uint32_t root_of(uint32_t *parents, uint32_t node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

/* `from` has no edge in the tree yet, so it is a root. */
static bool try_deriving(uint32_t *parents, uint32_t from, Link *link)
{
    if (link->tally != TALLY_COUNTED
        || (link->to != NO_INDEX && root_of(parents, link->to) == from))
        return false;
    if (link->to != NO_INDEX)
        parents[from] = link->to;
    link->tally = TALLY_DERIVED;
    return true;
}

static void choose_edge(CounterGraph *graph, uint32_t *parents, uint32_t index)
{
    Node *node = &graph->nodes.items[index];
    node->taken.tally = node->taken.address ? TALLY_COUNTED : TALLY_NONE;
    node->fall.tally = node->fall.address ? TALLY_COUNTED : TALLY_NONE;
    if (node_may_not_return(node)) {
        /* A call that ends a function does not return. */
        if (node->fall.to == NO_INDEX)
            node->fall.tally = TALLY_NONE;
        return;
    }
    bool branches = node->last->flow == FLOW_BRANCH;
    bool counts_taken = branches && prefers_counting_taken(graph, node);
    /* Counting both ways of a branch after a call saves counting the return. */
    if (counts_taken && !node_starts_block(node) && !flags_live_on(graph, &node->fall)
        && !node->fall.is_exclusive)
        return;
    if (!try_deriving(parents, index, counts_taken ? &node->fall : &node->taken))
        try_deriving(parents, index, counts_taken ? &node->taken : &node->fall);
    if (node->taken.is_exclusive && node->taken.tally == TALLY_COUNTED)
        node->taken.tally = TALLY_NONE;
    if (node->fall.is_exclusive && node->fall.tally == TALLY_COUNTED)
        node->fall.tally = TALLY_NONE;
}

static bool needs_own_count(const Node *node)
{
    return node->last->flow == FLOW_CALL || node->taken.tally == TALLY_DERIVED
           || node->fall.tally == TALLY_DERIVED;
}

static void number_counters(CounterGraph *graph)
{
    VEC_EACH (node, &graph->nodes) {
        if (node->has_arrival)
            node->arrival_counter = graph->counter_count++;
        if (node->site >= SITE_TRANSFER)
            node->site_number = graph->site_count++;
        if (node->taken.tally == TALLY_COUNTED) {
            node->taken.counter = graph->counter_count++;
            if (node->last->flow == FLOW_BRANCH && is_only_way_in(graph, &node->taken))
                graph->nodes.items[node->taken.to].counted_here = &node->taken;
        }
        if (node->fall.tally == TALLY_COUNTED)
            node->fall.counter = graph->counter_count++;
    }
}

void counter_graph_place(CounterGraph *graph, Arena *scratch)
{
    Node *nodes = graph->nodes.items;
    uint32_t *parents = ARENA_NEW(scratch, uint32_t, graph->nodes.count);
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        parents[i] = i;
        if (exclusive_access(&nodes[i], true) == INSN_EXCLUSIVE_LOAD) {
            mark_exclusive(graph, &nodes[i].taken, MAX_EXCLUSIVE_NODES);
            mark_exclusive(graph, &nodes[i].fall, MAX_EXCLUSIVE_NODES);
        }
    }
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        choose_edge(graph, parents, i);
        if (!node_starts_block(&nodes[i]) && !needs_own_count(&nodes[i]))
            nodes[i - 1].fall.tally = TALLY_NONE;
    }
    number_counters(graph);
}
