/* Cuts a body into nodes, and finds the ways in which control can reach them. */
#include "instrument/counter_graph.h"

bool is_counted_code(const CounterGraph *graph, uint64_t address)
{
    uint32_t function = program_function_at(graph->program, address);
    return function != NO_INDEX && body_is_counted(graph->bodies->of_function[function]);
}

bool flags_live_on(const CounterGraph *graph, const Link *link)
{
    return link->to == NO_INDEX ? flags_live_at(graph->passing, link->address)
                                : flags_live_before(graph, graph->nodes.items[link->to].first);
}

static void add_nodes(CounterGraph *graph, uint32_t index, Arena *scratch)
{
    const Block *block = &graph->body->blocks[index];
    bool is_copied = !(block->flags & (BLOCK_PADDING | BLOCK_STAYS));
    graph->node_of_block[index] = is_copied ? (uint32_t)graph->nodes.count : NO_INDEX;
    if (!is_copied)
        return;
    const Insn *last = block_last_insn(graph->body, block);
    Node node = {.block = block,
                 .first = &graph->body->insns[block->first_insn],
                 .taken.to = NO_INDEX,
                 .fall.to = NO_INDEX};
    for (node.last = node.first; node.last <= last; node.last++) {
        if (node.last == last || node_may_not_return(&node)) {
            VEC_PUSH(scratch, &graph->nodes, node);
            node.first = node.last + 1;
        }
    }
}

static void link_node(CounterGraph *graph, uint32_t index)
{
    const Body *body = graph->body;
    Node *node = &graph->nodes.items[index];
    if (insn_falls_through(node->last))
        node->fall.address = insn_end(node->last);
    if (node->last->flow == FLOW_BRANCH || node->last->flow == FLOW_JUMP)
        node->taken.address = insn_target(node->last);
    if (node->last != block_last_insn(body, node->block)) {
        node->fall.to = index + 1;
        node[1].predecessors++;
        return;
    }
    for (uint32_t i = 0; i < node->block->edge_count; i++) {
        const Edge *edge = &body->edges[node->block->first_edge + i];
        uint32_t to = graph->node_of_block[edge->to];
        if (edge->kind == EDGE_TABLE || to == NO_INDEX)
            continue;
        (edge->kind == EDGE_TAKEN ? &node->taken : &node->fall)->to = to;
        graph->nodes.items[to].predecessors++;
    }
}

/* Returns whether any block is redirected. */
static bool find_arrivals(CounterGraph *graph)
{
    const Body *body = graph->body;
    bool jumps = false, redirects = false;
    const Function *function = &graph->program->functions[body->function];
    graph->starts_in_old_code =
        !graph->has_entry_door && (function->is_address_taken || function->is_exported);
    graph->runs_old_code = body->computes_jumps || graph->starts_in_old_code;
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++) {
        jumps |= block_last_insn(body, block)->flow == FLOW_INDIRECT_JUMP;
        graph->runs_old_code |= block->flags & BLOCK_STAYS && block->flags & BLOCK_PROVED;
    }
    VEC_EACH (node, &graph->nodes) {
        uint32_t flags = node->block->flags;
        if (!node_starts_block(node))
            continue;
        bool keeps_address = flags & BLOCK_ENTERED && !(flags & BLOCK_FUNCTION_START);
        node->is_redirected =
            jumps && node != graph->nodes.items && (body->computes_jumps || keeps_address);
        node->has_arrival = graph->runs_old_code
                            || flags & (BLOCK_ENTERED | BLOCK_LANDING_PAD | BLOCK_TABLE_TARGET);
        redirects |= node->is_redirected;
    }
    return redirects;
}

static bool owns_its_targets(const Body *body, const Block *block, const uint32_t *sources)
{
    for (uint32_t i = 0; i < block->edge_count; i++) {
        uint32_t to = body->edges[block->first_edge + i].to;
        if (sources[to] > 1
            || body->blocks[to].flags & (BLOCK_ENTERED | BLOCK_LANDING_PAD | BLOCK_STAYS))
            return false;
    }
    return !(block->flags & BLOCK_UNKNOWN_JUMP);
}

static bool can_probe(const CounterGraph *graph, const Node *node)
{
    Probe probe = {.kind = PROBE_TRANSFER,
                   .insn = node->last,
                   .insn_bytes = insn_bytes(graph->program, node->block, node->last)};
    ProbeCode code = {0};
    graph->program->isa->counting->write_probe(&probe, &code);
    return code.size;
}

static void find_sites(CounterGraph *graph, bool redirects, Arena *scratch)
{
    const Body *body = graph->body;
    uint32_t *sources = ARENA_NEW(scratch, uint32_t, body->block_count);
    for (const Edge *edge = body->edges; edge < body->edges + body->edge_count; edge++)
        sources[edge->to] += edge->kind == EDGE_TABLE;
    VEC_EACH (node, &graph->nodes) {
        bool jumps = node->last->flow == FLOW_INDIRECT_JUMP;
        if (jumps && !redirects && owns_its_targets(body, node->block, sources))
            node->site = SITE_TABLE;
        else if ((jumps || node->last->flow == FLOW_INDIRECT_CALL) && can_probe(graph, node))
            node->site = jumps && redirects ? SITE_DISPATCH : SITE_TRANSFER;
    }
}

void counter_graph_build(CounterGraph *graph, Arena *scratch)
{
    const Body *body = graph->body;
    graph->live_flags = flags_live_in(graph->passing, body, scratch);
    graph->node_of_block = ARENA_NEW(scratch, uint32_t, body->block_count);
    VEC_RESERVE(scratch, &graph->nodes, 2 * (size_t)body->block_count);
    for (uint32_t i = 0; i < body->block_count; i++)
        add_nodes(graph, (body->entry + i) % body->block_count, scratch);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        link_node(graph, i);
    find_sites(graph, find_arrivals(graph), scratch);
}
