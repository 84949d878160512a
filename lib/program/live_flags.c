#include "program/live_flags.h"

#include "support/parallel.h"

#include <stdatomic.h>

/* Rounds over all functions, and sweeps over one body. Compiled code settles in a few. Past these
 * limits every flag counts as live, which is safe. */
enum { MAX_ROUNDS = 16, MAX_SWEEPS = 32 };

/* What a body's last sweep depended on. */
typedef struct {
    IndexVec callees;
    uint64_t sum; /* of those sets, which grows whenever one of them does */
    bool is_swept, uses_pointers;
} FlagInputs;

/* Bits are only ever added, so the result does not depend on the order of the threads. */
struct FlagPassing {
    const Program *program;
    const Bodies *bodies;
    const CountingIsa *isa;
    atomic_uchar *takes, *gives;               /* by Body.function */
    atomic_uchar pointers_take, pointers_give; /* for all functions that may be called indirectly */
    atomic_bool has_changed;
    FlagInputs *inputs; /* by body */
};

typedef struct {
    FlagPassing *passing;
    const Body *body;
    uint8_t *live;
    uint8_t gives;
    uint8_t at_unknown_targets;
    FlagInputs *inputs; /* to be filled in, or NULL */
    Arena *scratch;
} FlagSweep;

static const Body *body_at(const FlagPassing *passing, uint64_t address)
{
    uint32_t function = program_function_at(passing->program, address);
    return function == NO_INDEX ? NULL : passing->bodies->of_function[function];
}

static void add_flags(FlagPassing *passing, atomic_uchar *set, uint8_t flags)
{
    if (flags & ~*set) {
        *set |= flags;
        passing->has_changed = true;
    }
}

static uint8_t live_in_body(const FlagPassing *passing, const Body *body, uint64_t address)
{
    const Program *program = passing->program;
    if (!passing->isa->flag_use)
        return 0;
    if (!range_contains(program->code, address) || linkage_is_stub(&program->linkage, address))
        return 0;
    /* Code that nothing describes may be a cold part, which goes on with its function's flags. */
    bool is_entry = body && program->functions[body->function].address == address;
    return is_entry ? passing->takes[body->function] : ALL_FLAGS;
}

uint8_t flags_live_at(const FlagPassing *passing, uint64_t address)
{
    return live_in_body(passing, body_at(passing, address), address);
}

static uint8_t taken_by_pointers(const FlagSweep *sweep)
{
    if (sweep->inputs)
        sweep->inputs->uses_pointers = true;
    return sweep->passing->pointers_take;
}

/* Before control goes to other code, whose return must leave `wanted` flags. */
static uint8_t live_leaving(const FlagSweep *sweep, uint64_t target, uint8_t wanted)
{
    const Body *callee = body_at(sweep->passing, target);
    if (callee && sweep->inputs)
        VEC_PUSH(sweep->scratch, &sweep->inputs->callees, callee->function);
    if (callee && wanted)
        add_flags(sweep->passing, &sweep->passing->gives[callee->function], wanted);
    return live_in_body(sweep->passing, callee, target);
}

/* Flags often seem live when they are not, as before a shift by a register. Across pointers, one
 * such case would spread to the whole program, so they count only if they are read at once. */
static uint8_t if_read_at_once(const Body *body, const Block *block, const Insn *insn, uint8_t live)
{
    const Insn *last = block_last_insn(body, block);
    while (insn < last && insn->traits & (INSN_LANDING | INSN_PADDING))
        insn++;
    return insn <= last && insn->traits & INSN_READS_FLAGS ? live : 0;
}

static uint8_t live_calling_pointer(const FlagSweep *sweep, const Block *block, const Insn *call,
                                    uint8_t wanted)
{
    add_flags(sweep->passing, &sweep->passing->pointers_give,
              if_read_at_once(sweep->body, block, call + 1, wanted));
    return taken_by_pointers(sweep);
}

static uint8_t live_after_block(const FlagSweep *sweep, const Block *block)
{
    const Body *body = sweep->body;
    const Insn *last = block_last_insn(body, block);
    bool jumps_out = last->flow == FLOW_BRANCH || last->flow == FLOW_JUMP;
    bool falls_out = insn_falls_through(last) && !insn_is_call(last);
    uint8_t live = last->flow == FLOW_RETURN ? sweep->gives : 0;
    for (uint32_t i = 0; i < block->edge_count; i++) {
        const Edge *edge = &body->edges[block->first_edge + i];
        live |= sweep->live[body->blocks[edge->to].first_insn];
        jumps_out &= edge->kind != EDGE_TAKEN;
        falls_out &= edge->kind != EDGE_FALL_THROUGH;
    }
    if (jumps_out)
        live |= live_leaving(sweep, insn_target(last), sweep->gives);
    if (falls_out)
        live |= live_leaving(sweep, insn_end(last), sweep->gives);
    /* A table may have more entries than were found. */
    if (last->flow == FLOW_INDIRECT_JUMP)
        live |= sweep->at_unknown_targets;
    if (block->flags & BLOCK_UNKNOWN_JUMP)
        live |= sweep->gives | taken_by_pointers(sweep);
    return live;
}

/* Returns whether more is live at the block's start than before. */
static bool sweep_block(FlagSweep *sweep, uint32_t index, bool is_first_time)
{
    const Block *block = &sweep->body->blocks[index];
    const FlagPassing *passing = sweep->passing;
    uint8_t live = live_after_block(sweep, block), before = sweep->live[block->first_insn];
    for (uint32_t i = block->first_insn + block->insn_count; i-- > block->first_insn;) {
        const Insn *insn = &sweep->body->insns[i];
        if (insn->flow == FLOW_CALL)
            live = live_leaving(sweep, insn_target(insn), live);
        else if (insn->flow == FLOW_INDIRECT_CALL)
            live = live_calling_pointer(sweep, block, insn, live);
        if (live || insn->traits & INSN_READS_FLAGS) {
            FlagUse use = passing->isa->flag_use(insn, insn_bytes(passing->program, block, insn));
            live = (uint8_t)((live & ~use.kills) | use.reads);
        }
        if (live == sweep->live[i] && !is_first_time)
            return false;
        sweep->live[i] = live;
    }
    if (index != sweep->body->entry
        && (block->flags & BLOCK_ENTERED || !(block->flags & BLOCK_PROVED)))
        sweep->at_unknown_targets |= live;
    return live != before;
}

static const uint8_t *sweep_body(FlagPassing *passing, const Body *body, FlagInputs *inputs,
                                 Arena *scratch)
{
    FlagSweep sweep = {passing,
                       body,
                       ARENA_NEW(scratch, uint8_t, body->insn_count),
                       passing->gives[body->function],
                       0,
                       inputs,
                       scratch};
    bool has_changed = passing->isa->flag_use;
    for (unsigned round = 0; has_changed && round < MAX_SWEEPS; round++) {
        has_changed = false;
        for (uint32_t i = body->block_count; i--;)
            has_changed |= sweep_block(&sweep, i, !round);
        sweep.inputs = NULL;
    }
    if (has_changed)
        memset(sweep.live, ALL_FLAGS, body->insn_count);
    return sweep.live;
}

const uint8_t *flags_live_in(FlagPassing *passing, const Body *body, Arena *scratch)
{
    return sweep_body(passing, body, NULL, scratch);
}

static bool inputs_have_grown(const FlagPassing *passing, const Body *body, FlagInputs *inputs)
{
    uint64_t before = inputs->sum;
    inputs->sum = passing->gives[body->function];
    inputs->sum += inputs->uses_pointers ? passing->pointers_take : 0;
    VEC_EACH (callee, &inputs->callees)
        inputs->sum += passing->takes[*callee];
    return inputs->sum != before;
}

static void update_body(void *context, size_t index, Worker *worker)
{
    FlagPassing *passing = context;
    const Body *body = passing->bodies->all.items[index];
    if (body->entry == NO_INDEX)
        return;
    bool is_pointed_at = passing->program->functions[body->function].is_pointed_at;
    if (is_pointed_at)
        add_flags(passing, &passing->gives[body->function], passing->pointers_give);
    FlagInputs *inputs = &passing->inputs[index];
    if (inputs->is_swept && !inputs_have_grown(passing, body, inputs))
        return;
    const uint8_t *live =
        sweep_body(passing, body, inputs->is_swept ? NULL : inputs, &worker->scratch);
    if (!inputs->is_swept)
        inputs->callees.items = arena_copy(&worker->arena, inputs->callees.items,
                                           inputs->callees.count, sizeof(uint32_t));
    inputs->is_swept = true;
    const Block *entry = &body->blocks[body->entry];
    uint8_t taken = live[entry->first_insn];
    add_flags(passing, &passing->takes[body->function], taken);
    if (is_pointed_at)
        add_flags(passing, &passing->pointers_take,
                  if_read_at_once(body, entry, &body->insns[entry->first_insn], taken));
}

FlagPassing *flag_passing_find(const Program *program, const Bodies *bodies, Job *job)
{
    FlagPassing *passing = ARENA_NEW(job->arena, FlagPassing, 1);
    passing->program = program;
    passing->bodies = bodies;
    passing->isa = program->isa->counting;
    passing->takes = ARENA_NEW(job->arena, atomic_uchar, program->function_count);
    passing->gives = ARENA_NEW(job->arena, atomic_uchar, program->function_count);
    passing->inputs = ARENA_NEW(job->arena, FlagInputs, bodies->all.count);
    passing->has_changed = passing->isa->flag_use;
    for (unsigned round = 0; passing->has_changed && round < MAX_ROUNDS; round++) {
        passing->has_changed = false;
        parallel_for(job, bodies->all.count, update_body, passing);
    }
    for (size_t i = 0; passing->has_changed && i < program->function_count; i++)
        passing->takes[i] = passing->gives[i] = passing->pointers_take = ALL_FLAGS;
    return passing;
}
