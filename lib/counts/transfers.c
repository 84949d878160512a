/* Counts from branch records. The tool that made them may have had other block boundaries, so a
 * record that is none of our edges still shows that its blocks ran. */
#include "counts/census.h"
#include "counts/infer.h"
#include "support/sort.h"

typedef struct {
    const CountContext *counting;
    const Body *body;
    BodyCounts *counts;
    Arena *scratch;
    CallCountVec calls;
    uint64_t *inflow;  /* by block */
    uint64_t *leaving; /* by block: how often it is recorded to have been left */
    uint32_t *edge_to; /* by block: the last edge indexed that leads to it */
    bool has_records, has_fall_throughs;
} TransferTotals;

/* The instruction that a run of records comes from. */
typedef struct {
    uint32_t block, insn;
    uint64_t total;
} TransferSource;

static void raise_block(BodyCounts *counts, uint32_t block, uint64_t count)
{
    counts->blocks[block] = MAX(counts->blocks[block], count);
}

static uint32_t block_starting_at(const Body *body, uint64_t address)
{
    uint32_t block = body_block_at(body, address);
    return block != NO_INDEX && body->blocks[block].address == address ? block : NO_INDEX;
}

static void index_edges(TransferTotals *tally, const Block *block)
{
    for (uint32_t i = block->first_edge + block->edge_count; i-- > block->first_edge;)
        tally->edge_to[tally->body->edges[i].to] = i;
}

static void add_to_edge(TransferTotals *tally, uint32_t edge, uint64_t count)
{
    tally->counts->edges[edge] += count;
    tally->inflow[tally->body->edges[edge].to] += count;
}

static void add_call(TransferTotals *tally, const TransferSource *source, uint64_t target,
                     uint64_t count)
{
    uint32_t callee = counting_callee(tally->counting, target);
    VEC_PUSH(tally->scratch, &tally->calls,
             (CallCount){source->block, source->insn, target, count, callee});
    if (target == tally->body->blocks[tally->body->entry].address)
        tally->counts->entries += count;
}

/* Whether the instruction could have made a call, or left the body, for that address. */
static bool is_departure(const TransferTotals *tally, const TransferSource *source, uint64_t to)
{
    const Body *body = tally->body;
    const Insn *insn = &body->insns[source->insn];
    if (leaves_directly(body, &body->blocks[source->block], insn))
        return to == insn_target(insn) || to == OUTSIDE
               || (to != insn_end(insn) && counting_callee(tally->counting, to) != NO_INDEX);
    if (insn->flow == FLOW_INDIRECT_CALL)
        return to == OUTSIDE || counting_callee(tally->counting, to) != NO_INDEX;
    return insn->flow == FLOW_INDIRECT_JUMP && body_block_at(body, to) == NO_INDEX;
}

/* Whether a block has only a jump or no-ops. BOLT drops such a block, and so records no way into
 * it, or records one straight to where it leads. */
static bool only_passes_on(const Body *body, const Block *block)
{
    const Insn *last = block_last_insn(body, block);
    return block->edge_count == 1 && (last->flow == FLOW_JUMP || last->traits & INSN_PADDING)
           && (block->insn_count == 1 || body->insns[block->first_insn].traits & INSN_PADDING);
}

/* The address of a block's first instruction that is no no-op. BOLT drops no-ops, so its records
 * may lead there. */
static uint64_t past_padding(const Body *body, const Block *block)
{
    const Insn *insn = &body->insns[block->first_insn];
    while (insn < block_last_insn(body, block) && insn->traits & INSN_PADDING)
        insn++;
    return insn->address;
}

static uint32_t find_branch_edge(const Body *body, const Block *block, uint64_t to)
{
    uint32_t found = NO_INDEX;
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
        const Block *target = &body->blocks[body->edges[i].to];
        if (target->address == to || past_padding(body, target) == to)
            return i;
        if (only_passes_on(body, target)
            && body->blocks[body->edges[target->first_edge].to].address == to)
            found = i;
    }
    return found;
}

static uint32_t find_edge(const TransferTotals *tally, uint32_t from, uint64_t to)
{
    const Body *body = tally->body;
    if (body->blocks[from].edge_count <= 2)
        return find_branch_edge(body, &body->blocks[from], to);
    uint32_t target = block_starting_at(body, to);
    if (target == NO_INDEX)
        return NO_INDEX;
    const Edge *edge = &body->edges[tally->edge_to[target]];
    return edge->from == from && edge->to == target ? tally->edge_to[target] : NO_INDEX;
}

/* A fall-through that is recorded from an earlier instruction than the last before `to`. */
static void add_straight_run(TransferTotals *tally, TransferSource *source, uint64_t to,
                             uint64_t count)
{
    /* Other tools' blocks span only a few of ours. The limit bounds the work for one record. */
    enum { MAX_BLOCKS_CROSSED = 16 };
    const Body *body = tally->body;
    uint32_t index = source->block;
    for (int crossed = 0; crossed < MAX_BLOCKS_CROSSED; crossed++) {
        const Block *block = &body->blocks[index];
        if (to < block->address + block->size) {
            raise_block(tally->counts, source->block, count);
            return;
        }
        uint32_t edge = block->first_edge + block->edge_count - 1;
        if (!block->edge_count || body->edges[edge].kind != EDGE_FALL_THROUGH)
            return;
        index = body->edges[edge].to;
        if (body->blocks[index].address == to) {
            raise_block(tally->counts, source->block, count);
            tally->has_fall_throughs = true;
            tally->leaving[body->edges[edge].from] += count;
            add_to_edge(tally, edge, count);
            return;
        }
    }
}

static void add_transfer(TransferTotals *tally, TransferSource *source, uint64_t to, uint64_t count)
{
    const Body *body = tally->body;
    const Insn *insn = &body->insns[source->insn];
    uint32_t edge = insn_ends_block(insn) ? find_edge(tally, source->block, to) : NO_INDEX;
    uint32_t target = insn->flow == FLOW_INDIRECT_JUMP ? block_starting_at(body, to) : NO_INDEX;
    if (target != NO_INDEX)
        tally->counts->observed[target] = true;

    if (edge != NO_INDEX) {
        tally->has_fall_throughs |= body->edges[edge].kind == EDGE_FALL_THROUGH;
        add_to_edge(tally, edge, count);
    } else if (target != NO_INDEX) {
        tally->inflow[target] += count;
    } else if (is_departure(tally, source, to)) {
        add_call(tally, source, insn->use == USE_CONTROL ? insn_target(insn) : to, count);
    } else if (insn->flow != FLOW_RETURN) {
        if (to > insn->address && !insn_ends_block(insn))
            add_straight_run(tally, source, to, count);
        return;
    }
    source->total += count;
}

/* Moves `source` forward to the instruction at an address, if there is one. */
static bool find_source(const Body *body, uint64_t address, TransferSource *source)
{
    uint32_t index = source->block;
    while (index + 1 < body->block_count && body->blocks[index + 1].address <= address)
        index++;
    const Block *block = &body->blocks[index];
    uint32_t insn = index == source->block ? source->insn : block->first_insn;
    while (insn + 1 < block->first_insn + block->insn_count && body->insns[insn].address < address)
        insn++;
    *source = (TransferSource){index, insn, 0};
    return body->insns[insn].address == address;
}

static void tally_part(TransferTotals *tally, Range part)
{
    const Body *body = tally->body;
    const Transfer *transfers = tally->counting->profile->transfers.items;
    size_t count = tally->counting->profile->transfers.count;
    uint32_t start = body_block_at(body, part.start);
    if (start == NO_INDEX)
        return;
    TransferSource source = {start, body->blocks[start].first_insn, 0};
    for (size_t i = LOWER_BOUND(transfers, count, from, part.start);
         i < count && transfers[i].from < part.end;) {
        uint64_t from = transfers[i].from;
        bool found = find_source(body, from, &source);
        bool is_last = found && insn_ends_block(&body->insns[source.insn]);
        if (is_last)
            index_edges(tally, &body->blocks[source.block]);
        for (; i < count && transfers[i].from == from; i++)
            if (found && transfers[i].count)
                add_transfer(tally, &source, transfers[i].to,
                             scaled_count(tally->counting, transfers[i].count));
        raise_block(tally->counts, source.block, source.total);
        if (is_last)
            tally->leaving[source.block] += source.total;
        tally->has_records |= found;
    }
}

static void add_arrivals(TransferTotals *tally, Range part)
{
    const Sample *arrivals = tally->counting->arrivals.items;
    size_t count = tally->counting->arrivals.count;
    for (size_t i = LOWER_BOUND(arrivals, count, address, part.start);
         i < count && arrivals[i].address < part.end; i++)
        if (body_insn_at(tally->body, arrivals[i].address))
            raise_block(tally->counts, body_block_at(tally->body, arrivals[i].address),
                        arrivals[i].count);
}

/* What ran in a block and has no record of leaving takes the block's plain way on. Where the
 * profile has fall-throughs, a branch that lacks one but was taken never fell through. */
static void complete_block(TransferTotals *tally, uint32_t index)
{
    const Body *body = tally->body;
    const Block *block = &body->blocks[index];
    BodyCounts *counts = tally->counts;
    raise_block(counts, index, MAX(tally->inflow[index], tally->leaving[index]));
    uint32_t edge = block->first_edge + block->edge_count - 1;
    if (!block->edge_count || counts->edges[edge])
        return;
    uint32_t next = body->edges[edge].to;
    bool falls = body->edges[edge].kind == EDGE_FALL_THROUGH;
    if (falls && tally->leaving[next] > tally->inflow[next]
        && only_passes_on(body, &body->blocks[next])) {
        add_to_edge(tally, edge, tally->leaving[next] - tally->inflow[next]);
        raise_block(counts, index, tally->leaving[index] + counts->edges[edge]);
    } else if ((falls || block_last_insn(body, block)->flow == FLOW_JUMP)
               && !(tally->leaving[index] && tally->has_fall_throughs)) {
        add_to_edge(tally, edge, counts->blocks[index] - tally->leaving[index]);
    }
}

/* The second pass is for what backward jumps bring. */
static void complete_flow(TransferTotals *tally)
{
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t index = 0; index < tally->body->block_count; index++)
            complete_block(tally, index);
    for (uint32_t index = 0; index < tally->body->block_count; index++)
        raise_block(tally->counts, index, tally->inflow[index]);
}

/* Whether much more enters some block than leaves it, or the reverse. BOLT's instrumentation loses
 * whole paths in functions that have cold parts. */
static bool has_losses(const TransferTotals *tally)
{
    enum { NOISE = 4 };
    const Body *body = tally->body;
    for (uint32_t i = 0; i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        uint64_t count = tally->counts->blocks[i];
        if (count <= NOISE)
            continue;
        uint64_t outflow = tally->leaving[i];
        if (block->edge_count)
            outflow += tally->counts->edges[block->first_edge + block->edge_count - 1];
        /* A landing pad is entered by the unwinder, which leaves no record. */
        if (tally->inflow[i] < count / 2 && !(block->flags & BLOCK_LANDING_PAD))
            return true;
        if (block->edge_count && outflow < count / 2)
            return true;
    }
    return false;
}

void count_transfers(const CountContext *counting, const Body *body, BodyCounts *counts,
                     Worker *worker)
{
    const Function *functions = counting->program->functions;
    Arena *scratch = &worker->scratch;
    TransferTotals tally = {.counting = counting,
                            .body = body,
                            .counts = counts,
                            .scratch = scratch,
                            .inflow = ARENA_NEW(scratch, uint64_t, body->block_count),
                            .leaving = ARENA_NEW(scratch, uint64_t, body->block_count),
                            .edge_to = ARENA_NEW(scratch, uint32_t, body->block_count)};
    for (uint32_t part = body->function; part != NO_INDEX; part = functions[part].next_part) {
        tally_part(&tally, function_range(&functions[part]));
        add_arrivals(&tally, function_range(&functions[part]));
    }
    /* A tool that does not follow stubs reports those calls as coming from outside. */
    const Traffic *traffic = &counting->traffic[body->function];
    counts->entries += traffic->direct + MAX(traffic->through_stub, traffic->unexplained);
    if (counts->entries && !tally.has_records && body->block_count > 1) {
        counts->is_guessed = true;
        return;
    }
    uint64_t looping = MIN(tally.inflow[body->entry], counts->blocks[body->entry]);
    counts->entries = MAX(counts->entries, counts->blocks[body->entry] - looping);
    tally.inflow[body->entry] += counts->entries;
    complete_flow(&tally);
    bool is_partial = has_losses(&tally);
    if (is_partial)
        body_infer_losses(counting->program, body, counts, scratch);

    /* A cold part may lie before its function. */
    sort_calls(&tally.calls, scratch);
    if (is_partial || counting->profile->is_sampled) {
        complete_calls(counting, body, &tally.calls, counts, worker);
        return;
    }
    counts->calls =
        arena_copy(&worker->arena, tally.calls.items, tally.calls.count, sizeof(CallCount));
    counts->call_count = (uint32_t)tally.calls.count;
}
