#include "profile/reflow.h"

#include "profile/gather.h"
#include "profile/infer.h"

/* What the records say of an old block. */
typedef struct {
    uint64_t in, out;
} OldFlow;

typedef struct {
    const Matching *matching;
    Loader *loader;
    Bodies bodies;
    BodyCounts **counts; /* by the body's function */
    OldFlow **flows;     /* by old function, if it is reflowed */
    Arena *arena;
    Job *job;
} Reflow;

static const Shape *old_shape(const Reflow *reflow, uint32_t old)
{
    return &reflow->matching->named->functions.items[old].shape;
}

static const Body *body_of(const Reflow *reflow, uint32_t old)
{
    uint32_t function = reflow->matching->of_function[old].function;
    const Body *body = function == NO_INDEX ? NULL : reflow->bodies.of_function[function];
    return body && body->entry < body->block_count ? body : NULL;
}

static uint64_t *unknown_counts(size_t count, Arena *arena)
{
    return memset(ARENA_NEW(arena, uint64_t, count), 0xff, count * sizeof(uint64_t));
}

static void lift_edited(Reflow *reflow)
{
    const Program *program = reflow->loader->program;
    bool *wanted = ARENA_NEW(reflow->arena, bool, program->function_count);
    for (size_t old = 0; old < reflow->matching->named->functions.count; old++)
        if (reflow->matching->of_function[old].became)
            wanted[reflow->matching->of_function[old].function] = true;
    program_lift(program, wanted, &reflow->bodies, reflow->job);
    reflow->counts = ARENA_NEW(reflow->arena, BodyCounts *, program->function_count);
    VEC_EACH (body, &reflow->bodies.all) {
        BodyCounts *counts = ARENA_NEW(reflow->arena, BodyCounts, 1);
        counts->blocks = unknown_counts((*body)->block_count, reflow->arena);
        counts->edges = unknown_counts((*body)->edge_count, reflow->arena);
        counts->entries = COUNT_UNKNOWN;
        reflow->counts[(*body)->function] = counts;
    }
}

static void observe(uint64_t *known, uint64_t count)
{
    *known = MIN(saturating_add(*known == COUNT_UNKNOWN ? 0 : *known, count), COUNT_UNKNOWN - 1);
}

/* Where the first or the last instruction is of what an old block became, or UNKNOWN_CODE. */
static uint64_t new_address(const Reflow *reflow, uint32_t old, uint32_t block, bool of_last)
{
    const FunctionMatch *match = &reflow->matching->of_function[old];
    uint32_t now = match->became ? match->became[block] : block;
    if (now == NO_INDEX)
        return UNKNOWN_CODE;
    const BlockShape *shape = &reflow->matching->shapes[match->function].blocks[now];
    return match->start + (of_last ? shape->last : shape->offset);
}

static void observe_edge(const Reflow *reflow, const Body *body, uint64_t from, uint64_t to,
                         uint64_t count)
{
    uint32_t index = body_block_at(body, from);
    if (index == NO_INDEX)
        return;
    const Block *block = &body->blocks[index];
    for (uint32_t e = block->first_edge; e < block->first_edge + block->edge_count; e++)
        if (body->blocks[body->edges[e].to].address == to) {
            observe(&reflow->counts[body->function]->edges[e], count);
            return;
        }
}

static void add(const Reflow *reflow, Transfer transfer)
{
    Loader *loader = reflow->loader;
    profile_add(loader->profile, reflow->job->arena, RECORD_TRANSFER, transfer, &loader->unknown);
}

/* No inference can tell where an indirect branch went, so its records are kept as they are. */
static bool keep_if_indirect(const Reflow *reflow, const Body *body, Transfer transfer)
{
    const Insn *insn = body_insn_at(body, transfer.from);
    if (!insn || transfer.to == insn_end(insn))
        return false;
    uint32_t index = body_block_at(body, transfer.from);
    bool is_table = index != NO_INDEX && body->blocks[index].edge_count;
    if (insn->flow != FLOW_INDIRECT_CALL && (insn->flow != FLOW_INDIRECT_JUMP || is_table))
        return false;
    add(reflow, transfer);
    return true;
}

static void take_departure(const Reflow *reflow, const Record *record)
{
    uint32_t old = record->from.function;
    const Body *body = body_of(reflow, old);
    const Shape *shape = old_shape(reflow, old);
    uint32_t block = shape_block_at(shape, record->from.offset);
    Transfer transfer = {match_address(reflow->matching, record->from),
                         match_address(reflow->matching, record->to), record->count,
                         record->mispredicted};
    bool is_last = record->from.offset == shape->blocks[block].last;
    if (is_last)
        transfer.from = new_address(reflow, old, block, true);
    if (is_last && record->to.function != NO_INDEX && record->to.offset)
        observe(&reflow->flows[old][block].out, record->count);
    if (transfer.from == UNKNOWN_CODE) {
        reflow->loader->unknown = saturating_add(reflow->loader->unknown, record->count);
        return;
    }
    if (is_last)
        observe_edge(reflow, body, transfer.from, transfer.to, record->count);
    if (!keep_if_indirect(reflow, body, transfer))
        reflow->loader->inferred -= (double)record->count;
}

static void take_records(const Reflow *reflow)
{
    VEC_EACH (record, &reflow->matching->named->records) {
        if (record->kind != RECORD_TRANSFER)
            continue;
        if (record->from.function != NO_INDEX && reflow->flows[record->from.function])
            take_departure(reflow, record);
        if (record->to.function == NO_INDEX || !reflow->flows[record->to.function])
            continue;
        const Shape *shape = old_shape(reflow, record->to.function);
        uint32_t block = shape_block_at(shape, record->to.offset);
        const Body *body = body_of(reflow, record->to.function);
        if (!record->to.offset && record->from.function != record->to.function
            && reflow->matching->of_function[record->to.function].function == body->function)
            observe(&reflow->counts[body->function]->entries, record->count);
        if (shape->blocks[block].offset == record->to.offset)
            observe(&reflow->flows[record->to.function][block].in, record->count);
    }
}

static void take_blocks(const Reflow *reflow, uint32_t old)
{
    const Body *body = body_of(reflow, old);
    const Shape *shape = old_shape(reflow, old);
    OldFlow *flows = reflow->flows[old];
    for (uint32_t i = 0; i < shape->block_count; i++) {
        const BlockShape *block = &shape->blocks[i];
        uint64_t count = MAX(flows[i].in, flows[i].out);
        /* A profile has no line where its maker saw no boundary. */
        if (block->taken == NO_INDEX && block->next != NO_INDEX && flows[i].out == 0)
            observe(&flows[block->next].in, count);
        uint32_t now = body_block_at(body, new_address(reflow, old, i, false));
        if (now == NO_INDEX)
            continue;
        observe(&reflow->counts[body->function]->blocks[now], count);
        if (block->taken == NO_INDEX || block->next == NO_INDEX)
            continue;
        observe_edge(reflow, body, new_address(reflow, old, i, true),
                     new_address(reflow, old, block->taken, false), 0);
        observe_edge(reflow, body, new_address(reflow, old, i, true),
                     new_address(reflow, old, block->next, false), 0);
    }
}

static void add_inferred(const Reflow *reflow, uint64_t from, uint64_t to, uint64_t count)
{
    add(reflow, (Transfer){from, to, count, 0});
    reflow->loader->inferred += (double)count;
}

static void add_block(const Reflow *reflow, const Body *body, uint32_t index,
                      const BodyCounts *counts)
{
    const Block *block = &body->blocks[index];
    const Insn *last = block_last_insn(body, block);
    uint64_t leaving = counts->blocks[index];
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= last; insn++)
        if (insn->flow == FLOW_CALL)
            add_inferred(reflow, insn->address, insn_target(insn), leaving);
    for (uint32_t e = block->first_edge; e < block->first_edge + block->edge_count; e++) {
        add_inferred(reflow, last->address, body->blocks[body->edges[e].to].address,
                     counts->edges[e]);
        leaving -= MIN(leaving, counts->edges[e]);
    }
    if (insn_ends_block(last) && last->use == USE_CONTROL
        && body_block_at(body, insn_target(last)) == NO_INDEX)
        add_inferred(reflow, last->address, insn_target(last), leaving);
}

static void infer_bodies(const Reflow *reflow)
{
    Arena *scratch = source_arena(reflow->job);
    VEC_EACH (each, &reflow->bodies.all) {
        const Body *body = *each;
        if (body->entry >= body->block_count)
            continue;
        BodyCounts *counts = reflow->counts[body->function];
        body_infer_gaps(reflow->loader->program, body, counts, scratch);
        for (uint32_t i = 0; i < body->block_count; i++)
            add_block(reflow, body, i, counts);
        arena_reset(scratch);
    }
    arena_destroy(scratch);
}

const bool *reflow_edited(const Matching *matching, Loader *loader, Job *job)
{
    const NamedProfile *named = matching->named;
    bool *is_reflowed = ARENA_NEW(named->arena, bool, named->functions.count);
    bool has_edits = false;
    for (size_t old = 0; old < named->functions.count; old++)
        has_edits |= matching->of_function[old].became != NULL;
    if (!has_edits || !named_total(named, RECORD_TRANSFER))
        return is_reflowed;

    Reflow reflow = {.matching = matching, .loader = loader, .arena = named->arena, .job = job};
    reflow.flows = ARENA_NEW(named->arena, OldFlow *, named->functions.count);
    lift_edited(&reflow);
    for (uint32_t old = 0; old < named->functions.count; old++) {
        is_reflowed[old] = body_of(&reflow, old);
        if (is_reflowed[old])
            reflow.flows[old] =
                ARENA_NEW(named->arena, OldFlow, old_shape(&reflow, old)->block_count);
    }
    take_records(&reflow);
    for (uint32_t old = 0; old < named->functions.count; old++)
        if (is_reflowed[old])
            take_blocks(&reflow, old);
    infer_bodies(&reflow);
    return is_reflowed;
}
