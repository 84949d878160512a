#include "program/live_flags.h"

#include "support/parallel.h"

#include <stdatomic.h>

/* Past these, every flag is taken to be live. */
enum { MAX_ROUNDS = 16, MAX_SWEEPS = 32 };

/* Bits are only ever added, so the result does not depend on the order of the threads. */
struct FlagPassing {
    const Program *program;
    const Bodies *bodies;
    const CountingIsa *isa;
    atomic_uchar *takes, *gives;               /* by Body.function */
    atomic_uchar pointers_take, pointers_give; /* for all functions that may be called indirectly */
    atomic_bool has_changed;
};

typedef struct {
    FlagPassing *passing;
    const Body *body;
    uint8_t *live;
    uint8_t gives;
    uint8_t at_unknown_targets;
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

uint8_t flags_live_at(const FlagPassing *passing, uint64_t address)
{
    const Body *body = body_at(passing, address);
    if (!body || !passing->isa->flag_use)
        return 0;
    bool is_entry = passing->program->functions[body->function].address == address;
    return is_entry ? passing->takes[body->function] : ALL_FLAGS;
}

/* Before control goes to other code, whose return must leave `wanted` flags. */
static uint8_t live_leaving(const FlagSweep *sweep, uint64_t target, uint8_t wanted)
{
    const Body *callee = wanted ? body_at(sweep->passing, target) : NULL;
    if (callee)
        add_flags(sweep->passing, &sweep->passing->gives[callee->function], wanted);
    return flags_live_at(sweep->passing, target);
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
    return sweep->passing->pointers_take;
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
    if (block->flags & BLOCK_UNKNOWN_JUMP)
        live |= sweep->gives | sweep->at_unknown_targets | sweep->passing->pointers_take;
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
        FlagUse use = passing->isa->flag_use(insn, insn_bytes(passing->program, block, insn));
        if (insn->flow == FLOW_CALL)
            live = live_leaving(sweep, insn_target(insn), live);
        else if (insn->flow == FLOW_INDIRECT_CALL)
            live = live_calling_pointer(sweep, block, insn, live);
        live = (uint8_t)((live & ~use.kills) | use.reads);
        if (live == sweep->live[i] && !is_first_time)
            return false;
        sweep->live[i] = live;
    }
    if (index != sweep->body->entry
        && (block->flags & BLOCK_ENTERED || !(block->flags & BLOCK_PROVED)))
        sweep->at_unknown_targets |= live;
    return live != before;
}

const uint8_t *flags_live_in(FlagPassing *passing, const Body *body, Arena *scratch)
{
    FlagSweep sweep = {passing, body, ARENA_NEW(scratch, uint8_t, body->insn_count),
                       passing->gives[body->function], 0};
    bool has_changed = passing->isa->flag_use;
    for (unsigned round = 0; has_changed && round < MAX_SWEEPS; round++) {
        has_changed = false;
        for (uint32_t i = body->block_count; i--;)
            has_changed |= sweep_block(&sweep, i, !round);
    }
    if (has_changed)
        memset(sweep.live, ALL_FLAGS, body->insn_count);
    return sweep.live;
}

static void update_body(void *context, size_t index, Worker *worker)
{
    FlagPassing *passing = context;
    const Body *body = passing->bodies->all.items[index];
    if (body->entry == NO_INDEX)
        return;
    const uint8_t *live = flags_live_in(passing, body, &worker->scratch);
    const Block *entry = &body->blocks[body->entry];
    uint8_t taken = live[entry->first_insn];
    add_flags(passing, &passing->takes[body->function], taken);
    if (passing->program->functions[body->function].is_pointed_at) {
        add_flags(passing, &passing->pointers_take,
                  if_read_at_once(body, entry, &body->insns[entry->first_insn], taken));
        add_flags(passing, &passing->gives[body->function], passing->pointers_give);
    }
}

FlagPassing *flag_passing_find(const Program *program, const Bodies *bodies, Job *job)
{
    FlagPassing *passing = ARENA_NEW(job->arena, FlagPassing, 1);
    passing->program = program;
    passing->bodies = bodies;
    passing->isa = counting_isa_of(program->isa);
    passing->takes = ARENA_NEW(job->arena, atomic_uchar, program->function_count);
    passing->gives = ARENA_NEW(job->arena, atomic_uchar, program->function_count);
    passing->has_changed = passing->isa->flag_use;
    for (unsigned round = 0; passing->has_changed && round < MAX_ROUNDS; round++) {
        passing->has_changed = false;
        parallel_for(job, bodies->all.count, update_body, passing);
    }
    for (size_t i = 0; passing->has_changed && i < program->function_count; i++)
        passing->takes[i] = passing->gives[i] = passing->pointers_take = ALL_FLAGS;
    return passing;
}
