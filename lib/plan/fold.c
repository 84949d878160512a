#include "plan/fold.h"

#include "program/addresses.h"
#include "support/map.h"
#include "support/parallel.h"

/* Each round finds the twins whose callees the one before found to be twins. */
enum { MAX_ROUNDS = 3 };

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Counts *counts;
    uint32_t *twins; /* by function: the one whose copy it shares, or itself */
    Buffer *texts;   /* by body: equal for twins, and empty if it can have none */
} Folder;

/* Nothing but its instructions may tell what it does. */
static bool is_self_contained(const Program *program, const Body *body)
{
    const Function *function = &program->functions[body->function];
    if (body->pin || body->is_far)
        return false; /* it gets no copy, or needs a whole one of its own */
    if (body->has_data || body->computes_jumps || body->table_count)
        return false; /* data decides where it goes */
    if (function->next_part != NO_INDEX || insn_falls_through(&body->insns[body->insn_count - 1]))
        return false; /* some of its instructions lie outside its range */
    if (!function->fde || function->fde->lsda)
        return false; /* it may unwind otherwise than its twin */
    for (uint32_t i = 0; i < body->block_count; i++)
        if (body->blocks[i].flags & (BLOCK_STAYS | BLOCK_ADDRESS_TAKEN))
            return false;
    return true;
}

static uint64_t shared_address(const Folder *folder, uint64_t address)
{
    const Function *functions = folder->program->functions;
    uint32_t index = program_function_starting_at(folder->program, address);
    if (index == NO_INDEX)
        return address;
    /* A hook on either would make the two differ. */
    const Function *twin = &functions[folder->twins[index]];
    return function_is_hookable(&functions[index]) || function_is_hookable(twin) ? address
                                                                                 : twin->address;
}

/* The bytes as they would be if each instruction were its own target, and then the targets. */
static bool write_instruction(const Folder *folder, const Function *function, const Insn *insn,
                              Buffer *text)
{
    const uint8_t *bytes = function->code + (insn->address - function->address);
    uint64_t target = insn_target(insn);
    bool is_inside = range_contains(function_range(function), target);
    /* A hook on it would catch its twin's recursion too. */
    if (insn->use == USE_CONTROL && target == function->address && function_is_hookable(function))
        return false;
    if (insn->use == USE_NONE || (insn->use == USE_CONTROL && is_inside)) {
        buffer_append(text, bytes, insn->size);
        return true;
    }
    Encoding neutral = {.insn = insn, .bytes = bytes};
    folder->program->isa->adjust(&neutral, buffer_extend(text, insn->size));
    buffer_le(text, sizeof target,
              insn->use == USE_CONTROL ? shared_address(folder, target) : target);
    return !is_inside || insn->use == USE_PAGE;
}

static void write_text(void *context, size_t index, Worker *worker)
{
    const Folder *folder = context;
    const Body *body = folder->bodies->all.items[index];
    const Function *function = &folder->program->functions[body->function];
    Buffer *text = &folder->texts[index];
    /* A text is as long in each round, so only the worker that first wrote it allocates. */
    text->arena = text->arena ? text->arena : &worker->arena;
    text->size = 0;
    if (!folder->counts->of_body[index].instructions || !is_self_contained(folder->program, body))
        return;
    buffer_le(text, sizeof body->block_count, body->block_count);
    buffer_le(text, sizeof body->edge_count, body->edge_count);
    for (uint32_t i = 0; i < body->insn_count; i++) {
        if (!write_instruction(folder, function, &body->insns[i], text)) {
            text->size = 0;
            return;
        }
    }
}

static void add_calls(BodyCounts *total, const BodyCounts *part)
{
    uint32_t at = 0;
    for (const CallCount *call = part->calls; call < part->calls + part->call_count; call++) {
        while (at < total->call_count && total->calls[at].insn < call->insn)
            at++;
        if (at < total->call_count && total->calls[at].insn == call->insn)
            total->calls[at].count += call->count;
    }
}

static void move_counts(const Body *body, BodyCounts *from, BodyCounts *to)
{
    for (uint32_t i = 0; i < body->block_count; i++) {
        to->blocks[i] += from->blocks[i];
        from->blocks[i] = 0;
    }
    for (uint32_t i = 0; i < body->edge_count; i++) {
        to->edges[i] += from->edges[i];
        from->edges[i] = 0;
    }
    add_calls(to, from);
    to->entries += from->entries;
    to->instructions += from->instructions;
    from->entries = from->instructions = from->call_count = 0;
}

static bool fold_once(Folder *folder, Counts *counts, Job *job)
{
    const Bodies *bodies = folder->bodies;
    StringMap first_with = {0};
    bool has_folded = false;
    parallel_for(job, bodies->all.count, write_text, folder);
    for (uint32_t i = 0; i < bodies->all.count; i++) {
        const Buffer *text = &folder->texts[i];
        if (!text->size)
            continue;
        uint32_t *first =
            string_map_slot(job->arena, &first_with, (const char *)text->data, text->size);
        *first = MIN(*first, i);
        if (*first == i)
            continue;
        folder->twins[bodies->all.items[i]->function] = bodies->all.items[*first]->function;
        move_counts(bodies->all.items[i], &counts->of_body[i], &counts->of_body[*first]);
        has_folded = true;
    }
    for (size_t i = 0; i < folder->program->function_count; i++)
        folder->twins[i] = folder->twins[folder->twins[i]];
    return has_folded;
}

void plan_folds(const Program *program, const Bodies *bodies, Plan *plan, Job *job)
{
    Counts *counts = counts_copy(program, bodies, plan->counts, job->arena);
    for (size_t i = 0; i < bodies->all.count; i++)
        body_counts_unshare(bodies->all.items[i], &counts->of_body[i], job->arena);
    plan->counts = counts;
    Folder folder = {program, bodies, counts,
                     ARENA_NEW(job->arena, uint32_t, program->function_count),
                     ARENA_NEW(job->arena, Buffer, bodies->all.count)};
    for (uint32_t i = 0; i < program->function_count; i++)
        folder.twins[i] = i;
    for (int round = 0; round < MAX_ROUNDS && fold_once(&folder, counts, job);)
        round++;

    for (BodyCounts *own = counts->of_body; own < counts->of_body + bodies->all.count; own++)
        for (CallCount *call = own->calls; call < own->calls + own->call_count; call++)
            call->callee = call->callee == NO_INDEX ? NO_INDEX : folder.twins[call->callee];

    for (uint32_t i = 0; i < program->function_count; i++)
        if (folder.twins[i] != i)
            VEC_PUSH(job->arena, &plan->folds,
                     (Fold){program->functions[i].address,
                            program->functions[folder.twins[i]].address,
                            program->functions[i].size});
}
