#include "instrument/counter_code.h"

#include "runtime/config.h"

enum { FUNCTION_ALIGNMENT = 16 };

/* A probe's Statement.arguments. */
enum {
    PROBE_NUMBER,    /* its counter, site or function */
    PROBE_SLOW_PATH, /* for a check, the distance in statements to the code that it goes to */
};

static void write_probe(const Statement *statement, uint64_t address, uint8_t *out)
{
    const ProbeShape *shape = statement->snippet->context;
    const Probes *probes = shape->probes;
    uint32_t number = statement->arguments[PROBE_NUMBER];
    Probe probe = {.kind = shape->kind,
                   .is_atomic = probes->is_atomic,
                   .number = number,
                   .address = address,
                   .data = probes->counters + sizeof(uint64_t) * number,
                   .routine = probes->routines[shape->kind],
                   .insn = shape->insn,
                   .insn_bytes = shape->insn_bytes};
    if (shape->kind == PROBE_CHECK) {
        probe.data = probes->entered + number;
        probe.routine =
            address + statement[statement->arguments[PROBE_SLOW_PATH]].offset - statement->offset;
    }
    ProbeCode code;
    code.size = code.shift_count = 0;
    probes->isa->write_probe(&probe, &code);
    memcpy(out, code.bytes, code.size);
}

static Snippet snippet_of(const ProbeShape *shape)
{
    Probe probe = {.kind = shape->kind,
                   .is_atomic = shape->probes->is_atomic,
                   .insn = shape->insn,
                   .insn_bytes = shape->insn_bytes};
    ProbeCode code = {0};
    shape->probes->isa->write_probe(&probe, &code);
    Snippet snippet = {
        .size = code.size, .write = write_probe, .context = shape, .shift_count = code.shift_count};
    for (size_t i = 0; i < code.shift_count; i++) {
        snippet.shifts[i].offset = code.shifts[i].offset;
        snippet.shifts[i].depth = code.shifts[i].depth;
    }
    return snippet;
}

void probes_init(Probes *probes, const Isa *isa, bool is_atomic)
{
    *probes = (Probes){.isa = isa->counting, .is_atomic = is_atomic};
    for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        probes->shapes[kind] = (ProbeShape){.probes = probes, .kind = kind};
        if (kind != PROBE_TRANSFER && kind != PROBE_DISPATCH)
            probes->snippets[kind] = snippet_of(&probes->shapes[kind]);
    }
}

/* A branch whose counter is out of line. */
typedef struct {
    const Node *node;
    uint32_t statement;
} Detour;

/* A door inside a node, past the place where arrivals are counted. */
typedef struct {
    const Node *node;
    const Insn *insn;
    uint32_t statement; /* that instruction's copy */
} LateDoor;

typedef struct {
    const CounterGraph *graph;
    const Probes *probes;
    Worker *worker;
    Cluster cluster;
    uint32_t function; /* the part being copied */
    uint32_t *labels;  /* by node: the statement that its edges lead to */
    IndexVec to_nodes; /* statements whose label is still a node */
    IndexVec checks;   /* of this part, which have nowhere to go yet */
    VEC(Detour) detours;
    VEC(LateDoor) late_doors;
    uint8_t next_flags; /* for the next statement */
} CounterLowering;

static uint32_t add(CounterLowering *lowering, Statement statement)
{
    statement.flags |= lowering->next_flags;
    lowering->next_flags = 0;
    return cluster_add(&lowering->cluster, lowering->graph->body, lowering->function, statement,
                       &lowering->worker->scratch);
}

static uint32_t add_probe(CounterLowering *lowering, ProbeKind kind, uint64_t origin,
                          uint32_t number)
{
    return add(lowering, (Statement){.kind = STATEMENT_SNIPPET,
                                     .origin = origin,
                                     .arguments[PROBE_NUMBER] = number,
                                     .snippet = &lowering->probes->snippets[kind]});
}

static void add_counter(CounterLowering *lowering, uint64_t origin, uint32_t counter,
                        bool flags_are_live)
{
    add_probe(lowering, flags_are_live ? PROBE_COUNT_KEEPING_FLAGS : PROBE_COUNT, origin, counter);
}

/* Makes sure that this process has a shard of the file, and the function a record in it. */
static void add_check(CounterLowering *lowering, const Insn *before)
{
    uint32_t function = lowering->graph->body->function;
    if (flags_live_before(lowering->graph, before)) {
        add_probe(lowering, PROBE_ENTER, before->address, function);
        return;
    }
    uint32_t check = add_probe(lowering, PROBE_CHECK, before->address, function);
    VEC_PUSH(&lowering->worker->scratch, &lowering->checks, check);
}

/* Where unwinders should take the old code to be, while control is on a link. */
static uint64_t origin_on(const CounterLowering *lowering, const Node *node, const Link *link)
{
    Range part = function_range(&lowering->graph->program->functions[lowering->function]);
    return range_contains(part, link->address) ? link->address : node->last->address;
}

static void add_along(CounterLowering *lowering, Statement statement, const Link *link)
{
    if (link->to == NO_INDEX) {
        statement.destination = link->address;
    } else {
        statement.label = link->to;
        statement.flags |= STATEMENT_TO_LABEL;
    }
    uint32_t index = add(lowering, statement);
    if (link->to != NO_INDEX)
        VEC_PUSH(&lowering->worker->scratch, &lowering->to_nodes, index);
}

static void add_jump(CounterLowering *lowering, const Node *node, const Link *link)
{
    add_along(lowering,
              (Statement){.kind = STATEMENT_JUMP, .origin = origin_on(lowering, node, link)}, link);
}

static void count_link(CounterLowering *lowering, const Node *node, const Link *link)
{
    if (link->tally == TALLY_COUNTED)
        add_counter(lowering, origin_on(lowering, node, link), link->counter,
                    flags_live_on(lowering->graph, link));
}

static void land_here(CounterLowering *lowering, uint32_t statement)
{
    lowering->cluster.statements.items[statement].label =
        (uint32_t)lowering->cluster.statements.count;
}

/* The node's first instructions have run in the old code, so its arrival is counted here. */
static void add_late_arrival(CounterLowering *lowering, const LateDoor *door)
{
    uint64_t origin = door->insn->address;
    add(lowering, (Statement){.kind = STATEMENT_MARK,
                              .origin = origin,
                              .insns = door->insn,
                              .flags = STATEMENT_TAKES_DOORS});
    add_check(lowering, door->insn);
    add_counter(lowering, origin, door->node->arrival_counter,
                flags_live_before(lowering->graph, door->insn));
    add(lowering, (Statement){.kind = STATEMENT_JUMP,
                              .origin = origin,
                              .label = door->statement,
                              .flags = STATEMENT_TO_LABEL});
}

/* Control must not fall into these. */
static void add_slow_paths(CounterLowering *lowering)
{
    VEC_EACH (door, &lowering->late_doors)
        add_late_arrival(lowering, door);
    VEC_EACH (check, &lowering->checks) {
        uint64_t origin = lowering->cluster.statements.items[*check].origin;
        uint32_t path = add_probe(lowering, PROBE_ENTER, origin, lowering->graph->body->function);
        lowering->cluster.statements.items[*check].arguments[PROBE_SLOW_PATH] = path - *check;
        add(lowering, (Statement){.kind = STATEMENT_JUMP,
                                  .origin = origin,
                                  .label = *check + 1,
                                  .flags = STATEMENT_TO_LABEL});
    }
    VEC_EACH (detour, &lowering->detours) {
        land_here(lowering, detour->statement);
        count_link(lowering, detour->node, &detour->node->taken);
        add_jump(lowering, detour->node, &detour->node->taken);
    }
    lowering->checks.count = lowering->detours.count = lowering->late_doors.count = 0;
}

static void add_branch(CounterLowering *lowering, const Node *node)
{
    const Link *taken = &node->taken;
    Statement branch = {.kind = STATEMENT_BRANCH,
                        .origin = node->last->address,
                        .insns = node->last,
                        .insn_count = 1};
    if (node->last->flow == FLOW_JUMP) {
        if (taken->tally == TALLY_COUNTED)
            add_counter(lowering, branch.origin, taken->counter,
                        flags_live_on(lowering->graph, taken));
        add_along(lowering, branch, taken);
        return;
    }
    if (taken->tally != TALLY_COUNTED
        || (taken->to != NO_INDEX
            && lowering->graph->nodes.items[taken->to].counted_here == taken)) {
        add_along(lowering, branch, taken);
        return;
    }
    /* Processors limit the distance from an exclusive load to its store. */
    if (node->fall.is_exclusive) {
        branch.flags = STATEMENT_TO_LABEL;
        Detour detour = {node, add(lowering, branch)};
        VEC_PUSH(&lowering->worker->scratch, &lowering->detours, detour);
        return;
    }
    bool inverts = !(node->last->traits & INSN_NO_INVERSE);
    branch.flags = STATEMENT_TO_LABEL | (inverts ? STATEMENT_INVERTED : 0);
    branch.label = (uint32_t)lowering->cluster.statements.count + 2;
    uint32_t skip = add(lowering, branch);
    if (!inverts)
        skip = add(lowering, (Statement){.kind = STATEMENT_JUMP,
                                         .origin = origin_on(lowering, node, &node->fall),
                                         .flags = STATEMENT_TO_LABEL});
    count_link(lowering, node, taken);
    add_jump(lowering, node, taken);
    land_here(lowering, skip);
}

static void add_copy(CounterLowering *lowering, const Insn *first, const Insn *end)
{
    const CounterGraph *graph = lowering->graph;
    cluster_add_copies(&lowering->cluster, graph->program, graph->body, lowering->function, first,
                       (size_t)(end - first), 0, &lowering->worker->scratch);
}

/* The instruction at which old code that runs into a node leaves by a door; or NULL. */
static const Insn *door_of(const CounterGraph *graph, const Node *node)
{
    bool is_entered = node->block->flags & BLOCK_ENTERED || graph->runs_old_code;
    if (!node->has_arrival || !(node->block->flags & BLOCK_PROVED) || !is_entered)
        return NULL;
    if (node == graph->nodes.items && graph->has_entry_door)
        return NULL;
    for (const Insn *insn = node->first; insn <= node->last; insn++)
        if (!(insn->traits & INSN_PADDING) && insn_can_be_door(graph->program, insn))
            return insn;
    return NULL;
}

/* Provides for the node's door, and copies what comes before it. Returns the first instruction that
 * is still to be copied. */
static const Insn *add_up_to_door(CounterLowering *lowering, const Node *node)
{
    const Insn *door = door_of(lowering->graph, node);
    if (door == node->first) {
        /* Such a door leads to the block's forwarding address, and so to its arrival. */
        add(lowering, (Statement){.kind = STATEMENT_MARK,
                                  .origin = door->address,
                                  .insns = door,
                                  .flags = STATEMENT_TAKES_DOORS});
    } else if (door) {
        add_copy(lowering, node->first, door);
        VEC_PUSH(&lowering->worker->scratch, &lowering->late_doors,
                 (LateDoor){node, door, (uint32_t)lowering->cluster.statements.count});
    }
    return door ? door : node->first;
}

static void add_site(CounterLowering *lowering, const Node *node)
{
    Arena *arena = &lowering->worker->arena;
    ProbeShape shape = {lowering->probes,
                        node->site == SITE_DISPATCH ? PROBE_DISPATCH : PROBE_TRANSFER, node->last,
                        insn_bytes(lowering->graph->program, node->block, node->last)};
    Snippet snippet = snippet_of(arena_copy(arena, &shape, 1, sizeof shape));
    add(lowering, (Statement){.kind = STATEMENT_SNIPPET,
                              .origin = node->last->address,
                              .arguments[PROBE_NUMBER] = node->site_number,
                              .snippet = arena_copy(arena, &snippet, 1, sizeof snippet)});
}

static bool reports_system_call(const Program *program, const Node *node)
{
    if (!(node->last->traits & INSN_SYSTEM_CALL))
        return false;
    if (node->first == node->last)
        return true;
    const Insn *before = node->last - 1;
    return !program->isa->counting->sets_plain_system_call(
        (Bytes){insn_bytes(program, node->block, before), before->size});
}

static void add_instructions(CounterLowering *lowering, const Node *node)
{
    const Insn *first = add_up_to_door(lowering, node), *last = node->last;
    if (node->taken.address) {
        add_copy(lowering, first, last);
        add_branch(lowering, node);
        return;
    }
    bool calls_system = reports_system_call(lowering->graph->program, node);
    bool has_probe = calls_system || node->site >= SITE_TRANSFER;
    add_copy(lowering, first, has_probe ? last : last + 1);
    if (!has_probe)
        return;
    if (calls_system)
        add_probe(lowering, PROBE_ENTER, last->address, BEFORE_SYSTEM_CALL);
    else
        add_site(lowering, node);
    add_copy(lowering, last, last + 1);
}

static void add_arrival(CounterLowering *lowering, const Node *node)
{
    uint64_t address = node->first->address;
    if (node->is_redirected)
        add_probe(lowering, PROBE_RESUME, address, 0);
    lowering->next_flags = STATEMENT_IS_PRIMARY;
    if (node->first->traits & INSN_LANDING)
        add_probe(lowering, PROBE_LANDING, address, 0);
    if (node->block->flags & BLOCK_ENTERED || lowering->graph->starts_in_old_code)
        add_check(lowering, node->first);
    add_counter(lowering, address, node->arrival_counter,
                flags_live_before(lowering->graph, node->first));
}

/* After a call: longjmp arrives here, and so does a forked child, which needs its own counters. */
static void add_return(CounterLowering *lowering, const Node *node, const Node *next)
{
    if (next->first->traits & INSN_LANDING)
        add_probe(lowering, PROBE_LANDING, next->first->address, 0);
    if (node->last->flow != FLOW_CALL || !is_counted_code(lowering->graph, insn_target(node->last)))
        add_check(lowering, next->first);
}

static void add_node(CounterLowering *lowering, uint32_t index)
{
    const CounterGraph *graph = lowering->graph;
    const Node *node = &graph->nodes.items[index];
    if (node->block->function != lowering->function)
        add_slow_paths(lowering);
    lowering->function = node->block->function;
    if (node->has_arrival)
        add_arrival(lowering, node);
    lowering->labels[index] = (uint32_t)lowering->cluster.statements.count;
    if (node->counted_here)
        count_link(lowering, node, node->counted_here);
    add_instructions(lowering, node);
    /* A signal handler may step over a trap. */
    if (node->last->flow == FLOW_TRAP)
        add_jump(lowering, node, &(Link){.address = insn_end(node->last), .to = NO_INDEX});
    if (!node->fall.address)
        return;
    if (node_may_not_return(node) && node->fall.to != NO_INDEX)
        add_return(lowering, node, &graph->nodes.items[node->fall.to]);
    count_link(lowering, node, &node->fall);
    if (node->fall.to != index + 1 || node[1].has_arrival)
        add_jump(lowering, node, &node->fall);
}

Cluster counter_code_make(const CounterGraph *graph, const Probes *probes, Worker *worker)
{
    CounterLowering lowering = {.graph = graph,
                                .probes = probes,
                                .worker = worker,
                                .cluster.alignment = FUNCTION_ALIGNMENT,
                                .function = graph->body->function,
                                .labels =
                                    ARENA_NEW(&worker->scratch, uint32_t, graph->nodes.count)};
    Cluster *cluster = &lowering.cluster;
    VEC_RESERVE(&worker->scratch, &cluster->statements, 4 * graph->nodes.count);
    /* Training writes a jump back to the old code here if the program is about to patch that. No
     * door leads here, so the two cannot make a loop, whatever the program does with the door. */
    add(&lowering, (Statement){.kind = STATEMENT_NO_OP,
                               .origin = graph->nodes.items->first->address,
                               .size = graph->program->isa->door_size});
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        add_node(&lowering, i);
    add_slow_paths(&lowering);
    VEC_EACH (index, &lowering.to_nodes)
        cluster->statements.items[*index].label =
            lowering.labels[cluster->statements.items[*index].label];

    cluster_add_branch_stubs(cluster, graph->program, &worker->scratch);
    return cluster_keep(*cluster, worker);
}

void counter_code_renumber(Cluster *cluster, uint32_t first_counter, uint32_t first_site)
{
    VEC_EACH (statement, &cluster->statements) {
        if (statement->kind != STATEMENT_SNIPPET)
            continue;
        ProbeKind kind = ((const ProbeShape *)statement->snippet->context)->kind;
        if (kind == PROBE_COUNT || kind == PROBE_COUNT_KEEPING_FLAGS)
            statement->arguments[PROBE_NUMBER] += first_counter;
        else if (kind == PROBE_TRANSFER || kind == PROBE_DISPATCH)
            statement->arguments[PROBE_NUMBER] += first_site;
    }
}
