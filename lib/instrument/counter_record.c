#include "instrument/counter_record.h"

#include "support/map.h"

typedef struct {
    const CounterGraph *graph;
    Arena *scratch;
    Buffer nodes, ways;
    uint32_t way_count;
    IndexVec needs, arrivals;
    IntMap is_needed;
} Describer;

/* The runtime copies the records of functions that run counted code by itself. */
static void need(Describer *describer, uint32_t function)
{
    uint32_t *known = int_map_slot(describer->scratch, &describer->is_needed, function);
    if (*known == NO_INDEX)
        VEC_PUSH(describer->scratch, &describer->needs, function);
    *known = 0;
}

static void add_way(Describer *describer, unsigned way, int64_t operand)
{
    describer->way_count++;
    buffer_uleb(&describer->ways, way);
    if ((way & ~(unsigned)WAY_COUNTED) < WAY_INDIRECT_CALL)
        buffer_sleb(&describer->ways, operand);
}

static void add_way_out(Describer *describer, const Node *node, unsigned way, uint64_t target)
{
    uint32_t function = program_function_at(describer->graph->program, target);
    if (function != NO_INDEX && !is_counted_code(describer->graph, target))
        need(describer, function);
    add_way(describer, way, (int64_t)(target - insn_end(node->last)));
}

static void add_link(Describer *describer, const Node *node, const Link *link)
{
    unsigned counted = link->tally == TALLY_COUNTED ? WAY_COUNTED : 0;
    if (link->tally == TALLY_NONE)
        return;
    if (link->to == NO_INDEX)
        add_way_out(describer, node, WAY_EXIT | counted, link->address);
    else
        add_way(describer, WAY_EDGE | counted, link->to - (node - describer->graph->nodes.items));
}

static void add_ways(Describer *describer, const Node *node)
{
    const CounterGraph *graph = describer->graph;
    if (node->last->flow == FLOW_CALL)
        add_way_out(describer, node, WAY_CALL, insn_target(node->last));
    if (node->site >= SITE_TRANSFER)
        add_way(describer, insn_is_call(node->last) ? WAY_INDIRECT_CALL : WAY_INDIRECT_JUMP, 0);
    for (uint32_t i = 0; node->site == SITE_TABLE && i < node->block->edge_count; i++) {
        uint32_t to = graph->node_of_block[graph->body->edges[node->block->first_edge + i].to];
        add_way(describer, WAY_TABLE, to - (node - graph->nodes.items));
    }
    add_link(describer, node, &node->taken);
    add_link(describer, node, &node->fall);
}

static void describe_graph(Describer *describer)
{
    const CounterGraph *graph = describer->graph;
    const Function *functions = graph->program->functions;
    uint64_t end = functions[graph->body->function].address;
    for (uint32_t part = functions[graph->body->function].next_part; part != NO_INDEX;
         part = functions[part].next_part)
        need(describer, part);
    buffer_uleb(&describer->nodes, graph->nodes.count);
    VEC_EACH (node, &graph->nodes) {
        describer->ways.size = describer->way_count = 0;
        add_ways(describer, node);
        buffer_sleb(&describer->nodes, (int64_t)(node->first->address - end));
        end = insn_end(node->last);
        buffer_uleb(&describer->nodes, end - node->first->address);
        buffer_uleb(&describer->nodes, node->last->size);
        buffer_uleb(&describer->nodes, (uint64_t)describer->way_count << NODE_FLAG_BITS
                                           | (node->has_arrival ? NODE_ARRIVAL : 0)
                                           | (node_starts_block(node) ? 0 : NODE_INSIDE_BLOCK));
        buffer_append(&describer->nodes, describer->ways.data, describer->ways.size);
        if (node->has_arrival)
            VEC_PUSH(describer->scratch, &describer->arrivals,
                     (uint32_t)(node->first->address - graph->program->image->loaded.start));
    }
}

FunctionRecord *counter_record_make(const Program *program, uint32_t function, const char *name,
                                    const CounterGraph *graph, Worker *worker)
{
    Arena *scratch = &worker->scratch;
    Describer describer = {graph, scratch, .nodes.arena = scratch, .ways.arena = scratch};
    if (graph)
        describe_graph(&describer);
    FunctionRecord header = {
        .function = function,
        .address = (uint32_t)(program->functions[function].address - program->image->loaded.start),
        .code_size = program->functions[function].size,
        .counter_count = graph ? graph->counter_count : 0,
        .site_count = graph ? graph->site_count : 0,
        .need_count = (uint32_t)describer.needs.count,
        .arrival_count = (uint32_t)describer.arrivals.count,
        .name_size = (uint32_t)strlen(name),
        .graph_size = (uint32_t)describer.nodes.size};
    Buffer bytes = {.arena = scratch};
    buffer_append(&bytes, &header, sizeof header);
    buffer_append(&bytes, describer.needs.items, describer.needs.count * sizeof(uint32_t));
    buffer_append(&bytes, describer.arrivals.items, describer.arrivals.count * sizeof(uint32_t));
    buffer_puts(&bytes, name);
    buffer_append(&bytes, describer.nodes.data, describer.nodes.size);
    buffer_align(&bytes, sizeof(uint64_t), 0);
    FunctionRecord *record = arena_copy(&worker->arena, bytes.data, bytes.size, 1);
    record->size = (uint32_t)bytes.size;
    return record;
}
