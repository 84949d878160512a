#include "emit/counter_code.h"

#include "runtime/config.h"

enum { FUNCTION_ALIGNMENT = 16 };

/* A probe's `target` is its counter, site or function. Above that, a check has the distance in
 * pieces to the code that it goes to. */
static void write_probe(const Piece *piece, uint64_t address, uint8_t *out)
{
    const ProbeShape *shape = piece->snippet->context;
    const Probes *probes = shape->probes;
    uint32_t number = (uint32_t)piece->target;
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
        probe.routine = address + piece[piece->target >> 32].offset - piece->offset;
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
    *probes = (Probes){.isa = counting_isa_of(isa), .is_atomic = is_atomic};
    for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
        probes->shapes[kind] = (ProbeShape){.probes = probes, .kind = kind};
        if (kind != PROBE_TRANSFER && kind != PROBE_DISPATCH)
            probes->snippets[kind] = snippet_of(&probes->shapes[kind]);
    }
}

/* A branch whose counter is out of line. */
typedef struct {
    const Node *node;
    uint32_t piece;
} Detour;

typedef struct {
    const CounterGraph *graph;
    const Probes *probes;
    Worker *worker;
    Chunk chunk;
    uint32_t function; /* the part being copied */
    uint32_t *labels;  /* by node: the piece that its edges lead to */
    IndexVec to_nodes; /* pieces whose `target` is still a node */
    IndexVec checks;   /* of this part, which have nowhere to go yet */
    VEC(Detour) detours;
    uint8_t next_flags; /* for the next piece */
} Lowering;

static uint32_t add(Lowering *lowering, Piece piece)
{
    piece.flags |= lowering->next_flags;
    lowering->next_flags = 0;
    return chunk_add(&lowering->chunk, lowering->graph->body, lowering->function, piece,
                     &lowering->worker->scratch);
}

static uint32_t add_probe(Lowering *lowering, ProbeKind kind, uint64_t origin, uint32_t number)
{
    return add(lowering, (Piece){.kind = PIECE_SNIPPET,
                                 .origin = origin,
                                 .target = number,
                                 .snippet = &lowering->probes->snippets[kind]});
}

static void add_counter(Lowering *lowering, uint64_t origin, uint32_t counter, bool flags_are_live)
{
    add_probe(lowering, flags_are_live ? PROBE_COUNT_KEEPING_FLAGS : PROBE_COUNT, origin, counter);
}

/* Makes sure that this process has a part of the file, and the function a record in it. */
static void add_check(Lowering *lowering, const Insn *before)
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
static uint64_t origin_on(const Lowering *lowering, const Node *node, const Link *link)
{
    Range part = function_range(&lowering->graph->program->functions[lowering->function]);
    return range_contains(part, link->address) ? link->address : node->last->address;
}

static void add_along(Lowering *lowering, Piece piece, const Link *link)
{
    piece.target = link->to == NO_INDEX ? link->address : link->to;
    piece.flags |= link->to == NO_INDEX ? 0 : PIECE_TO_LABEL;
    uint32_t index = add(lowering, piece);
    if (link->to != NO_INDEX)
        VEC_PUSH(&lowering->worker->scratch, &lowering->to_nodes, index);
}

static void add_jump(Lowering *lowering, const Node *node, const Link *link)
{
    add_along(lowering, (Piece){.kind = PIECE_JUMP, .origin = origin_on(lowering, node, link)},
              link);
}

static void count_link(Lowering *lowering, const Node *node, const Link *link)
{
    if (link->tally == TALLY_COUNTED)
        add_counter(lowering, origin_on(lowering, node, link), link->counter,
                    flags_live_on(lowering->graph, link));
}

static void land_here(Lowering *lowering, uint32_t piece)
{
    lowering->chunk.pieces.items[piece].target = lowering->chunk.pieces.count;
}

/* Control must not fall into these. */
static void add_slow_paths(Lowering *lowering)
{
    VEC_EACH (check, &lowering->checks) {
        uint64_t origin = lowering->chunk.pieces.items[*check].origin;
        uint32_t path = add_probe(lowering, PROBE_ENTER, origin, lowering->graph->body->function);
        lowering->chunk.pieces.items[*check].target |= (uint64_t)(path - *check) << 32;
        add(lowering, (Piece){.kind = PIECE_JUMP,
                              .origin = origin,
                              .target = *check + 1,
                              .flags = PIECE_TO_LABEL});
    }
    VEC_EACH (detour, &lowering->detours) {
        land_here(lowering, detour->piece);
        count_link(lowering, detour->node, &detour->node->taken);
        add_jump(lowering, detour->node, &detour->node->taken);
    }
    lowering->checks.count = lowering->detours.count = 0;
}

static void add_branch(Lowering *lowering, const Node *node)
{
    const Link *taken = &node->taken;
    Piece branch = {
        .kind = PIECE_BRANCH, .origin = node->last->address, .insns = node->last, .count = 1};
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
        branch.flags = PIECE_TO_LABEL;
        Detour detour = {node, add(lowering, branch)};
        VEC_PUSH(&lowering->worker->scratch, &lowering->detours, detour);
        return;
    }
    bool inverts = !(node->last->traits & INSN_NO_INVERSE);
    branch.flags = PIECE_TO_LABEL | (inverts ? PIECE_INVERTED : 0);
    branch.target = lowering->chunk.pieces.count + 2;
    uint32_t skip = add(lowering, branch);
    if (!inverts)
        skip = add(lowering, (Piece){.kind = PIECE_JUMP,
                                     .origin = origin_on(lowering, node, &node->fall),
                                     .flags = PIECE_TO_LABEL});
    count_link(lowering, node, taken);
    add_jump(lowering, node, taken);
    land_here(lowering, skip);
}

static void add_copy(Lowering *lowering, const Node *node, const Insn *first, const Insn *end)
{
    const CounterGraph *graph = lowering->graph;
    bool is_entered = node->block->flags & BLOCK_ENTERED || graph->runs_old_code;
    bool takes_doors = node->has_arrival && node->block->flags & BLOCK_PROVED && is_entered;
    chunk_add_copies(&lowering->chunk, graph->program, graph->body, lowering->function, first,
                     (size_t)(end - first), takes_doors ? PIECE_TAKES_DOORS : 0,
                     &lowering->worker->scratch);
}

static void add_site(Lowering *lowering, const Node *node)
{
    Arena *arena = &lowering->worker->arena;
    ProbeShape shape = {lowering->probes,
                        node->site == SITE_DISPATCH ? PROBE_DISPATCH : PROBE_TRANSFER, node->last,
                        insn_bytes(lowering->graph->program, node->block, node->last)};
    Snippet snippet = snippet_of(arena_copy(arena, &shape, 1, sizeof shape));
    add(lowering, (Piece){.kind = PIECE_SNIPPET,
                          .origin = node->last->address,
                          .target = node->site_number,
                          .snippet = arena_copy(arena, &snippet, 1, sizeof snippet)});
}

/* These skip the finalizer, and are a static program's only way out. */
static bool ends_process(const Program *program, const Insn *insn)
{
    static const char *const names[] = {"_exit", "_Exit", "_exit@PLT", "_Exit@PLT"};
    uint32_t callee = program_function_starting_at(program, insn_target(insn));
    if (callee == NO_INDEX)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(program->functions[callee].name, names[i]) == 0)
            return true;
    return false;
}

static void add_instructions(Lowering *lowering, const Node *node)
{
    const Insn *last = node->last;
    if (node->taken.address) {
        add_copy(lowering, node, node->first, last);
        add_branch(lowering, node);
        return;
    }
    bool is_end = last->flow == FLOW_CALL && ends_process(lowering->graph->program, last);
    bool has_probe = is_end || node->site >= SITE_TRANSFER;
    add_copy(lowering, node, node->first, has_probe ? last : last + 1);
    if (!has_probe)
        return;
    if (is_end)
        add_probe(lowering, PROBE_ENTER, last->address, PROCESS_ENDS);
    else
        add_site(lowering, node);
    add_copy(lowering, node, last, last + 1);
}

static void add_arrival(Lowering *lowering, const Node *node)
{
    uint64_t address = node->first->address;
    if (node->is_redirected)
        add_probe(lowering, PROBE_RESUME, address, 0);
    lowering->next_flags = PIECE_IS_HOME;
    if (node->first->traits & INSN_LANDING)
        add_probe(lowering, PROBE_LANDING, address, 0);
    if (node->block->flags & BLOCK_ENTERED)
        add_check(lowering, node->first);
    add_counter(lowering, address, node->arrival_counter,
                flags_live_before(lowering->graph, node->first));
}

/* After a call: longjmp arrives here, and so does a forked child, which needs its own counters. */
static void add_return(Lowering *lowering, const Node *node, const Node *next)
{
    if (next->first->traits & INSN_LANDING)
        add_probe(lowering, PROBE_LANDING, next->first->address, 0);
    if (node->last->flow != FLOW_CALL || !is_counted_code(lowering->graph, insn_target(node->last)))
        add_check(lowering, next->first);
}

static void add_node(Lowering *lowering, uint32_t index)
{
    const CounterGraph *graph = lowering->graph;
    const Node *node = &graph->nodes.items[index];
    if (node->block->function != lowering->function)
        add_slow_paths(lowering);
    lowering->function = node->block->function;
    if (node->has_arrival)
        add_arrival(lowering, node);
    lowering->labels[index] = (uint32_t)lowering->chunk.pieces.count;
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

Chunk counter_code_make(const CounterGraph *graph, const Probes *probes, Worker *worker)
{
    Lowering lowering = {.graph = graph,
                         .probes = probes,
                         .worker = worker,
                         .chunk.alignment = FUNCTION_ALIGNMENT,
                         .function = graph->body->function,
                         .labels = ARENA_NEW(&worker->scratch, uint32_t, graph->nodes.count)};
    Chunk *chunk = &lowering.chunk;
    VEC_RESERVE(&worker->scratch, &chunk->pieces, 4 * graph->nodes.count);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        add_node(&lowering, i);
    add_slow_paths(&lowering);
    VEC_EACH (index, &lowering.to_nodes)
        chunk->pieces.items[*index].target = lowering.labels[chunk->pieces.items[*index].target];

    chunk_add_branch_stubs(chunk, graph->program, &worker->scratch);
    chunk->least_alignment =
        address_alignment(graph->program, &graph->program->functions[graph->body->function]);

    return chunk_keep(*chunk, worker);
}

void counter_code_renumber(Chunk *chunk, uint32_t first_counter, uint32_t first_site)
{
    VEC_EACH (piece, &chunk->pieces) {
        if (piece->kind != PIECE_SNIPPET)
            continue;
        ProbeKind kind = ((const ProbeShape *)piece->snippet->context)->kind;
        if (kind == PROBE_COUNT || kind == PROBE_COUNT_KEEPING_FLAGS)
            piece->target += first_counter;
        else if (kind == PROBE_TRANSFER || kind == PROBE_DISPATCH)
            piece->target += first_site;
    }
}
