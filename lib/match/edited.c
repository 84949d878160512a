#include "match/edited.h"

#include "counts/infer.h"
#include "profile/gather.h"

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
} EditedFunctions;

static const Shape *old_shape(const EditedFunctions *edited, uint32_t old)
{
    return &edited->matching->named->functions.items[old].shape;
}

static const Body *body_of(const EditedFunctions *edited, uint32_t old)
{
    uint32_t function = edited->matching->of_function[old].function;
    const Body *body = function == NO_INDEX ? NULL : edited->bodies.of_function[function];
    return body && body->entry < body->block_count ? body : NULL;
}

static uint64_t *unknown_counts(size_t count, Arena *arena)
{
    return memset(ARENA_NEW(arena, uint64_t, count), 0xff, count * sizeof(uint64_t));
}

static void lift_edited(EditedFunctions *edited)
{
    const Program *program = edited->loader->program;
    bool *wanted = ARENA_NEW(edited->arena, bool, program->function_count);
    for (size_t old = 0; old < edited->matching->named->functions.count; old++)
        if (edited->matching->of_function[old].became)
            wanted[edited->matching->of_function[old].function] = true;
    program_lift(program, wanted, &edited->bodies, edited->job);
    edited->counts = ARENA_NEW(edited->arena, BodyCounts *, program->function_count);
    VEC_EACH (body, &edited->bodies.all) {
        BodyCounts *counts = ARENA_NEW(edited->arena, BodyCounts, 1);
        counts->blocks = unknown_counts((*body)->block_count, edited->arena);
        counts->edges = unknown_counts((*body)->edge_count, edited->arena);
        counts->entries = COUNT_UNKNOWN;
        edited->counts[(*body)->function] = counts;
    }
}

static void observe(uint64_t *known, uint64_t count)
{
    *known = MIN(saturating_add(*known == COUNT_UNKNOWN ? 0 : *known, count), COUNT_UNKNOWN - 1);
}

/* Where the first or the last instruction is of what an old block became, or UNKNOWN_CODE. */
static uint64_t new_address(const EditedFunctions *edited, uint32_t old, uint32_t block,
                            bool of_last)
{
    const FunctionMatch *match = &edited->matching->of_function[old];
    uint32_t now = match->became ? match->became[block] : block;
    if (now == NO_INDEX)
        return UNKNOWN_CODE;
    const BlockShape *shape = &edited->matching->shapes[match->function].blocks[now];
    return match->start + (of_last ? shape->last : shape->offset);
}

static void observe_edge(const EditedFunctions *edited, const Body *body, uint64_t from,
                         uint64_t to, uint64_t count)
{
    uint32_t index = body_block_at(body, from);
    if (index == NO_INDEX)
        return;
    const Block *block = &body->blocks[index];
    for (uint32_t e = block->first_edge; e < block->first_edge + block->edge_count; e++)
        if (body->blocks[body->edges[e].to].address == to) {
            observe(&edited->counts[body->function]->edges[e], count);
            return;
        }
}

static void add(const EditedFunctions *edited, Transfer transfer)
{
    Loader *loader = edited->loader;
    profile_add(loader->profile, edited->job->arena, RECORD_TRANSFER, transfer, &loader->unknown);
}

/* No inference can tell where an indirect branch went, so its records are kept as they are. */
static bool keep_if_indirect(const EditedFunctions *edited, const Body *body, Transfer transfer)
{
    const Insn *insn = body_insn_at(body, transfer.from);
    if (!insn || transfer.to == insn_end(insn))
        return false;
    uint32_t index = body_block_at(body, transfer.from);
    bool is_table = index != NO_INDEX && body->blocks[index].edge_count;
    if (insn->flow != FLOW_INDIRECT_CALL && (insn->flow != FLOW_INDIRECT_JUMP || is_table))
        return false;
    add(edited, transfer);
    return true;
}

static void take_departure(const EditedFunctions *edited, const Record *record)
{
    uint32_t old = record->from.function;
    const Body *body = body_of(edited, old);
    const Shape *shape = old_shape(edited, old);
    uint32_t block = shape_block_at(shape, record->from.offset);
    Transfer transfer = {match_address(edited->matching, record->from),
                         match_address(edited->matching, record->to), record->count,
                         record->mispredicted};
    bool is_last = record->from.offset == shape->blocks[block].last;
    if (is_last)
        transfer.from = new_address(edited, old, block, true);
    if (is_last && record->to.function != NO_INDEX && record->to.offset)
        observe(&edited->flows[old][block].out, record->count);
    if (transfer.from == UNKNOWN_CODE) {
        edited->loader->unknown = saturating_add(edited->loader->unknown, record->count);
        return;
    }
    if (is_last)
        observe_edge(edited, body, transfer.from, transfer.to, record->count);
    if (!keep_if_indirect(edited, body, transfer))
        edited->loader->inferred -= (double)record->count;
}

static void take_records(const EditedFunctions *edited)
{
    VEC_EACH (record, &edited->matching->named->records) {
        if (record->kind != RECORD_TRANSFER)
            continue;
        if (record->from.function != NO_INDEX && edited->flows[record->from.function])
            take_departure(edited, record);
        if (record->to.function == NO_INDEX || !edited->flows[record->to.function])
            continue;
        const Shape *shape = old_shape(edited, record->to.function);
        uint32_t block = shape_block_at(shape, record->to.offset);
        const Body *body = body_of(edited, record->to.function);
        if (!record->to.offset && record->from.function != record->to.function
            && edited->matching->of_function[record->to.function].function == body->function)
            observe(&edited->counts[body->function]->entries, record->count);
        if (shape->blocks[block].offset == record->to.offset)
            observe(&edited->flows[record->to.function][block].in, record->count);
    }
}

static void take_blocks(const EditedFunctions *edited, uint32_t old)
{
    const Body *body = body_of(edited, old);
    const Shape *shape = old_shape(edited, old);
    OldFlow *flows = edited->flows[old];
    for (uint32_t i = 0; i < shape->block_count; i++) {
        const BlockShape *block = &shape->blocks[i];
        uint64_t count = MAX(flows[i].in, flows[i].out);
        /* A profile has no record of a fall-through where the tool that made it saw one block. */
        if (block->taken == NO_INDEX && block->next != NO_INDEX && flows[i].out == 0)
            observe(&flows[block->next].in, count);
        uint32_t now = body_block_at(body, new_address(edited, old, i, false));
        if (now == NO_INDEX)
            continue;
        observe(&edited->counts[body->function]->blocks[now], count);
        if (block->taken == NO_INDEX || block->next == NO_INDEX)
            continue;
        observe_edge(edited, body, new_address(edited, old, i, true),
                     new_address(edited, old, block->taken, false), 0);
        observe_edge(edited, body, new_address(edited, old, i, true),
                     new_address(edited, old, block->next, false), 0);
    }
}

static void add_inferred(const EditedFunctions *edited, uint64_t from, uint64_t to, uint64_t count)
{
    add(edited, (Transfer){from, to, count, 0});
    edited->loader->inferred += (double)count;
}

static void add_block(const EditedFunctions *edited, const Body *body, uint32_t index,
                      const BodyCounts *counts)
{
    const Block *block = &body->blocks[index];
    const Insn *last = block_last_insn(body, block);
    uint64_t leaving = counts->blocks[index];
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= last; insn++)
        if (insn->flow == FLOW_CALL)
            add_inferred(edited, insn->address, insn_target(insn), leaving);
    for (uint32_t e = block->first_edge; e < block->first_edge + block->edge_count; e++) {
        add_inferred(edited, last->address, body->blocks[body->edges[e].to].address,
                     counts->edges[e]);
        leaving -= MIN(leaving, counts->edges[e]);
    }
    if (insn_ends_block(last) && last->use == USE_CONTROL
        && body_block_at(body, insn_target(last)) == NO_INDEX)
        add_inferred(edited, last->address, insn_target(last), leaving);
}

static void infer_bodies(const EditedFunctions *edited)
{
    Arena *scratch = job_new_arena(edited->job);
    VEC_EACH (each, &edited->bodies.all) {
        const Body *body = *each;
        if (body->entry >= body->block_count)
            continue;
        BodyCounts *counts = edited->counts[body->function];
        body_infer_gaps(edited->loader->program, body, counts, scratch);
        for (uint32_t i = 0; i < body->block_count; i++)
            add_block(edited, body, i, counts);
        arena_reset(scratch);
    }
    arena_destroy(scratch);
}

const bool *infer_edited_functions(const Matching *matching, Loader *loader, Job *job)
{
    const NamedProfile *named = matching->named;
    bool *is_inferred = ARENA_NEW(named->arena, bool, named->functions.count);
    bool has_edits = false;
    for (size_t old = 0; old < named->functions.count; old++)
        has_edits |= matching->of_function[old].became != NULL;
    if (!has_edits || !named_total(named, RECORD_TRANSFER))
        return is_inferred;

    EditedFunctions edited = {
        .matching = matching, .loader = loader, .arena = named->arena, .job = job};
    edited.flows = ARENA_NEW(named->arena, OldFlow *, named->functions.count);
    lift_edited(&edited);
    for (uint32_t old = 0; old < named->functions.count; old++) {
        is_inferred[old] = body_of(&edited, old);
        if (is_inferred[old])
            edited.flows[old] =
                ARENA_NEW(named->arena, OldFlow, old_shape(&edited, old)->block_count);
    }
    take_records(&edited);
    for (uint32_t old = 0; old < named->functions.count; old++)
        if (is_inferred[old])
            take_blocks(&edited, old);
    infer_bodies(&edited);
    return is_inferred;
}
