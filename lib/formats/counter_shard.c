#include "formats/counter_file.h"
#include "support/reader.h"
#include "support/sort.h"

typedef struct {
    uint64_t address;
    const FunctionRecord *record;
    uint32_t named; /* in the profile, or NO_INDEX until it is needed */
} Described;

typedef struct {
    uint64_t from, to; /* addresses */
    uint64_t count;
    uint32_t to_node;
    uint8_t way;
} Outflow;

typedef struct {
    uint64_t address, count, arrivals;
    uint32_t first_way, end_way;
    uint32_t waiting; /* how many edges without a counter lead here, and are not solved yet */
    uint8_t flags;
} FlowNode;

typedef struct {
    uint64_t address;
    uint64_t unexplained; /* by the calls and jumps that have been seen */
} Arrival;

typedef struct {
    const CounterShard *shard;
    NamedProfile *profile;
    Arena *arena;
    VEC(Described) functions; /* sorted */
    VEC(Arrival) arrivals;
    IntMap arrival_at;    /* by old address, and by new */
    IntMap site_address;  /* by number */
    VEC(Outflow) comings; /* transfers that show in an arrival counter */
    /* Of the function being read. */
    VEC(FlowNode) nodes;
    VEC(Outflow) ways;
    IndexVec ready;
} ShardReader;

static bool find_functions(ShardReader *reader)
{
    uint64_t room = reader->shard->size;
    for (uint32_t i = 0; i < reader->shard->place_count; i++) {
        uint32_t place = counter_place(reader->shard, i);
        if (!place)
            continue;
        const FunctionRecord *record = function_record_at(reader->shard, place);
        /* Records that overlap could make a small file cost any amount of work. */
        if (!record || record->size > room)
            return false;
        room -= record->size;
        VEC_PUSH(reader->arena, &reader->functions, (Described){record->address, record, NO_INDEX});
    }
    SORT_BY(reader->arena, reader->functions.items, reader->functions.count, address);
    return true;
}

static Place place_of(ShardReader *reader, uint64_t address)
{
    Described *functions = reader->functions.items;
    size_t after = LOWER_BOUND(functions, reader->functions.count, address, address + 1);
    Described *function = after ? &functions[after - 1] : NULL;
    if (!function || address - function->address >= function->record->code_size)
        return PLACE_OUTSIDE;
    if (function->named == NO_INDEX)
        function->named = named_function(
            reader->profile, (Bytes){record_name(function->record), function->record->name_size},
            NULL);
    return (Place){address - function->address, function->named};
}

/* A direct transfer to a function that has no record did not happen: it was only inferred. */
static void add_transfer(ShardReader *reader, const Outflow *flow)
{
    Record record = {place_of(reader, flow->from), place_of(reader, flow->to), flow->count,
                     .kind = RECORD_TRANSFER};
    if (record.to.function != NO_INDEX || flow->way == WAY_INDIRECT_CALL)
        named_add(reader->profile, record);
}

typedef struct {
    Reader graph;
    const FunctionRecord *record;
    const uint64_t *counters;
    uint64_t node_count;
    uint32_t counters_read, arrivals_read, sites_read;
} GraphReader;

static uint64_t next_counter(GraphReader *in)
{
    if (in->counters_read < in->record->counter_count)
        return __atomic_load_n(&in->counters[in->counters_read++], __ATOMIC_RELAXED);
    reader_fail(&in->graph);
    return 0;
}

static void read_arrival(ShardReader *reader, GraphReader *in, FlowNode *node)
{
    node->count = node->arrivals = next_counter(in);
    if (in->arrivals_read == in->record->arrival_count) {
        reader_fail(&in->graph);
        return;
    }
    uint32_t index = (uint32_t)reader->arrivals.count;
    *int_map_slot(reader->arena, &reader->arrival_at, node->address) = index;
    *int_map_slot(reader->arena, &reader->arrival_at,
                  record_arrivals(in->record)[in->arrivals_read++]) = index;
    VEC_PUSH(reader->arena, &reader->arrivals, (Arrival){node->address, node->arrivals});
}

static void read_way(ShardReader *reader, GraphReader *in, uint64_t last, uint64_t end)
{
    uint64_t code = read_uleb(&in->graph), way = code & ~(uint64_t)WAY_COUNTED;
    if (code == WAY_INDIRECT_CALL || code == WAY_INDIRECT_JUMP) {
        uint32_t site = in->record->first_site + in->sites_read++;
        *int_map_slot(reader->arena, &reader->site_address, site) = (uint32_t)last;
        return;
    }
    uint64_t operand = (uint64_t)read_sleb(&in->graph), to_node = reader->nodes.count + operand;
    bool is_inside = way == WAY_EDGE || way == WAY_TABLE;
    if (way > (code == way ? WAY_TABLE : WAY_EXIT) || (is_inside && to_node >= in->node_count))
        reader_fail(&in->graph);
    Outflow flow = {last, end + operand, code == way ? 0 : next_counter(in),
                    is_inside ? (uint32_t)to_node : NO_INDEX, (uint8_t)code};
    VEC_PUSH(reader->arena, &reader->ways, flow);
}

static bool read_graph(ShardReader *reader, const FunctionRecord *record)
{
    GraphReader in = {
        reader_of((Bytes){record_name(record) + record->name_size, record->graph_size}), record,
        .counters = record_counters(reader->shard, record)};
    in.node_count = record->graph_size ? read_uleb(&in.graph) : 0;
    reader->nodes.count = reader->ways.count = 0;
    for (uint64_t end = record->address; reader->nodes.count < in.node_count && !in.graph.failed;) {
        FlowNode node = {.address = end + (uint64_t)read_sleb(&in.graph),
                         .first_way = (uint32_t)reader->ways.count};
        end = node.address + read_uleb(&in.graph);
        uint64_t last = end - read_uleb(&in.graph), summary = read_uleb(&in.graph);
        node.flags = summary & (NODE_ARRIVAL | NODE_INSIDE_BLOCK);
        if (node.flags & NODE_ARRIVAL)
            read_arrival(reader, &in, &node);
        for (uint64_t left = summary >> NODE_FLAG_BITS; left && !in.graph.failed; left--)
            read_way(reader, &in, last, end);
        node.end_way = (uint32_t)reader->ways.count;
        VEC_PUSH(reader->arena, &reader->nodes, node);
    }
    return !in.graph.failed && in.counters_read == record->counter_count
           && in.sites_read == record->site_count;
}

/* Threads may have lost counts, so more may seem to leave a node than came in. */
static void solve_node(ShardReader *reader, const FlowNode *node)
{
    Outflow *ways = reader->ways.items;
    uint64_t left = node->count;
    for (uint32_t i = node->first_way; i < node->end_way; i++)
        left -= MIN(left, ways[i].count);
    for (uint32_t i = node->first_way; i < node->end_way; i++) {
        Outflow *flow = &ways[i];
        FlowNode *to = flow->to_node == NO_INDEX ? NULL : &reader->nodes.items[flow->to_node];
        if (!(flow->way & WAY_COUNTED))
            flow->count = flow->way == WAY_CALL    ? node->count
                          : flow->way == WAY_TABLE ? to->arrivals
                                                   : left;
        if (flow->way == WAY_EDGE) {
            to->count = saturating_add(to->count, left);
            if (!--to->waiting)
                VEC_PUSH(reader->arena, &reader->ready, flow->to_node);
        }
    }
}

/* False if the edges without a counter form a cycle. */
static bool solve_graph(ShardReader *reader)
{
    FlowNode *nodes = reader->nodes.items;
    VEC_EACH (flow, &reader->ways) {
        if (flow->way == WAY_EDGE)
            nodes[flow->to_node].waiting++;
        else if (flow->way == (WAY_EDGE | WAY_COUNTED))
            nodes[flow->to_node].count = saturating_add(nodes[flow->to_node].count, flow->count);
    }
    reader->ready.count = 0;
    for (uint32_t i = 0; i < reader->nodes.count; i++)
        if (!nodes[i].waiting)
            VEC_PUSH(reader->arena, &reader->ready, i);
    for (size_t i = 0; i < reader->ready.count; i++)
        solve_node(reader, &nodes[reader->ready.items[i]]);
    return reader->ready.count == reader->nodes.count;
}

static void add_ways(ShardReader *reader)
{
    VEC_EACH (flow, &reader->ways) {
        const FlowNode *to = flow->to_node == NO_INDEX ? NULL : &reader->nodes.items[flow->to_node];
        if (!flow->count || (to && to->flags & NODE_INSIDE_BLOCK))
            continue;
        flow->to = to ? to->address : flow->to;
        if ((flow->way & ~WAY_COUNTED) == WAY_EDGE)
            add_transfer(reader, flow);
        else
            VEC_PUSH(reader->arena, &reader->comings, *flow);
    }
}

static void add_pairs(ShardReader *reader)
{
    uint32_t count;
    const CounterPair *pairs = counter_pairs(reader->shard, &count);
    for (uint32_t i = 0; i < count; i++) {
        CounterPair pair = pairs[i];
        uint32_t from = int_map_get(&reader->site_address, (uint32_t)pair.key);
        if (from != NO_INDEX && pair.count)
            VEC_PUSH(reader->arena, &reader->comings,
                     (Outflow){from, pair.key >> 32, pair.count, .way = WAY_INDIRECT_CALL});
    }
}

static void add_comings(ShardReader *reader)
{
    VEC_EACH (flow, &reader->comings) {
        uint32_t index = int_map_get(&reader->arrival_at, flow->to);
        if (index != NO_INDEX) {
            Arrival *arrival = &reader->arrivals.items[index];
            flow->to = arrival->address;
            arrival->unexplained -= MIN(arrival->unexplained, flow->count);
        }
        add_transfer(reader, flow);
    }
    VEC_EACH (arrival, &reader->arrivals)
        if (arrival->unexplained)
            add_transfer(reader, &(Outflow){.from = TARGET_OUTSIDE,
                                            .to = arrival->address,
                                            .count = arrival->unexplained});
}

bool counter_shard_read(const CounterShard *shard, NamedProfile *profile, Arena *scratch)
{
    ShardReader reader = {.shard = shard, .profile = profile, .arena = scratch};
    if (!find_functions(&reader))
        return false;
    VEC_EACH (function, &reader.functions) {
        if (!read_graph(&reader, function->record) || !solve_graph(&reader))
            return false;
        add_ways(&reader);
    }
    add_pairs(&reader);
    add_comings(&reader);
    return true;
}
