#include "plan/shortcuts.h"

#include "plan/late_calls.h"
#include "program/live_flags.h"
#include "support/parallel.h"

/* A guard that fails costs more than one that holds saves. */
static const double DOMINANT_SHARE = 0.9;

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Counts *counts;
    const Passes *passes;
    FlagPassing *flags;          /* NULL unless guards are wanted */
    const LateCalls *late_calls; /* likewise */
    uint64_t hot_count;
    ShortcutVec *chosen;
} ShortcutSearch;

/* One body's turn. */
typedef struct {
    const ShortcutSearch *work;
    const Body *body;
    BodyCounts *counts;
    Worker *worker;
    const uint8_t *live_flags; /* found on first use, as is the next */
    bool has_scratch;
    uint32_t next_call; /* in the counts */
} Chooser;

typedef VEC(const CallCount) SiteCounts;

/* Of a call or jump that does its stub's work; 0 unless that is just to go through the slot. */
static size_t size_without_stub(const Program *program, const Insn *insn)
{
    uint8_t bytes[MAX_ENCODING_SIZE];
    return program->isa->encode_through_slot(
        &(Encoding){insn, .stub = image_bytes_from(program->image, insn_target(insn))}, bytes);
}

/* Whatever the loader puts in a stub's slot, sooner or later, a call through the slot arrives where
 * the stub would have led. A stub that sets registers first is copied to hot calls only. */
static bool choose_slot(const Chooser *chooser, const Block *block, const Insn *insn,
                        Shortcut *shortcut)
{
    const Program *program = chooser->work->program;
    uint32_t stub_size;
    if (!program->isa->stub_slot(image_bytes_from(program->image, insn_target(insn)),
                                 insn_target(insn), &shortcut->target, &stub_size))
        return false;
    size_t size = size_without_stub(program, insn);
    shortcut->kind = SHORTCUT_SLOT;
    return size
           && (size <= program->isa->door_size + 1U
               || (insn->flow == FLOW_CALL
                   && chooser->counts->blocks[block - chooser->body->blocks]
                          >= chooser->work->hot_count));
}

static bool choose_inlining(const Chooser *chooser, const Insn *call, uint64_t callee,
                            SiteCounts counts, Shortcut *shortcut)
{
    const ShortcutSearch *work = chooser->work;
    if (!work->late_calls || call->flow != FLOW_CALL || !counts.count
        || program_function_starting_at(work->program, callee) == NO_INDEX)
        return false;
    shortcut->inlined = late_calls_choose(work->late_calls, chooser->body, counts.items);
    if (!shortcut->inlined)
        return false;
    uint64_t entries = work->counts->of_function[counts.items->callee]->entries;
    shortcut->share = MIN(1, (double)counts.items->count / (double)entries);
    shortcut->kind = SHORTCUT_INLINE;
    return true;
}

/* A guard needs a register. Callers can keep nothing in the one that the ABI gives to stubs if the
 * body may call unknown code, and the body keeps nothing there if it never names it. */
static bool scratch_is_free(const Chooser *chooser)
{
    const Program *program = chooser->work->program;
    const Body *body = chooser->body;
    Decoder *decoder = program->decoders[chooser->worker->index];
    bool calls_unknown_code = false;
    for (const Insn *insn = body->insns; insn < body->insns + body->insn_count; insn++) {
        McInsn mc = {.size = 0};
        const uint8_t *bytes = image_bytes_from(program->image, insn->address).data;
        for (size_t at = 0; at < insn->size; at += mc.size)
            if (!mc_decode(decoder->mc, bytes + at, insn->size - at, insn->address + at, &mc)
                || (registers_read(decoder, &mc) | registers_written(decoder, &mc))
                       & program->isa->guard_register)
                return false;
        calls_unknown_code |=
            insn->flow == FLOW_INDIRECT_CALL
            || (insn->flow == FLOW_CALL && linkage_is_stub(&program->linkage, insn_target(insn)));
    }
    return calls_unknown_code;
}

static bool can_guard(Chooser *chooser, const Block *block, const Insn *insn)
{
    const Program *program = chooser->work->program;
    uint8_t bytes[MAX_ENCODING_SIZE];
    Guard trial = {insn,          insn_bytes(program, block, insn),
                   insn->address, insn->address,
                   insn->address, insn->address};
    /* The slow way of a call comes back to the next instruction. */
    if (!program->isa->encode_guard(&trial, bytes)
        || (insn_is_call(insn)
            && insn_end(insn) == function_range(&program->functions[block->function]).end))
        return false;
    if (!chooser->live_flags) {
        chooser->live_flags =
            flags_live_in(chooser->work->flags, chooser->body, &chooser->worker->scratch);
        chooser->has_scratch = scratch_is_free(chooser);
    }
    return chooser->has_scratch && !chooser->live_flags[insn - chooser->body->insns];
}

static bool is_dominant(const Chooser *chooser, const Block *block, uint64_t count)
{
    uint64_t total = chooser->counts->blocks[block - chooser->body->blocks];
    return count >= chooser->work->hot_count && (double)count >= DOMINANT_SHARE * (double)total;
}

/* Where an indirect call or jump nearly always goes, or 0. */
static uint64_t dominant_target(const Chooser *chooser, const Block *block, const Insn *insn,
                                SiteCounts calls)
{
    const Passes *passes = chooser->work->passes;
    const Body *body = chooser->body;
    VEC_EACH (call, &calls)
        if (passes->promote_calls && call->callee != NO_INDEX
            && is_dominant(chooser, block, call->count)
            && chooser->work->program->functions[call->callee].address == call->target)
            return call->target;
    if (!passes->promote_jumps || insn->flow != FLOW_INDIRECT_JUMP)
        return 0;
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
        const Block *to = &body->blocks[body->edges[i].to];
        if (!(to->flags & BLOCK_ADDRESS_TAKEN)
            && is_dominant(chooser, block, chooser->counts->edges[i]))
            return to->address;
    }
    return 0;
}

/* Instructions must be asked for in order. */
static SiteCounts counts_of(Chooser *chooser, uint32_t insn)
{
    const BodyCounts *counts = chooser->counts;
    while (chooser->next_call < counts->call_count && counts->calls[chooser->next_call].insn < insn)
        chooser->next_call++;
    SiteCounts own = {0};
    for (uint32_t i = chooser->next_call; i < counts->call_count && counts->calls[i].insn == insn;
         i++)
        own = (SiteCounts){&counts->calls[chooser->next_call], own.count + 1, 0};
    return own;
}

static bool has_calls(Chooser *chooser, const Block *block)
{
    counts_of(chooser, block->first_insn);
    return chooser->next_call < chooser->counts->call_count
           && chooser->counts->calls[chooser->next_call].insn
                  < block->first_insn + block->insn_count;
}

static bool choose_for_direct(const Chooser *chooser, const Block *block, const Insn *insn,
                              SiteCounts counts, Shortcut *shortcut)
{
    const Program *program = chooser->work->program;
    const Passes *passes = chooser->work->passes;
    if (!linkage_is_stub(&program->linkage, insn_target(insn)))
        return choose_inlining(chooser, insn, insn_target(insn), counts, shortcut);
    uint64_t own = passes->bind_calls ? program_stub_callee(program, insn_target(insn)) : 0;
    if (!own || !size_without_stub(program, insn))
        return passes->skip_plt && choose_slot(chooser, block, insn, shortcut);
    if (!choose_inlining(chooser, insn, own, counts, shortcut))
        *shortcut = (Shortcut){insn->address, own, .kind = SHORTCUT_BIND};
    return true;
}

static bool choose_for(Chooser *chooser, const Block *block, const Insn *insn, Shortcut *shortcut)
{
    const ShortcutSearch *work = chooser->work;
    *shortcut = (Shortcut){.site = insn->address};
    SiteCounts counts = counts_of(chooser, (uint32_t)(insn - chooser->body->insns));
    if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP)
        return choose_for_direct(chooser, block, insn, counts, shortcut);
    if (!work->flags || (insn->flow != FLOW_INDIRECT_CALL && insn->flow != FLOW_INDIRECT_JUMP))
        return false;
    shortcut->kind = SHORTCUT_GUARD;
    shortcut->target = dominant_target(chooser, block, insn, counts);
    return shortcut->target && can_guard(chooser, block, insn);
}

static void choose_in_body(void *context, size_t index, Worker *worker)
{
    const ShortcutSearch *work = context;
    const Body *body = work->bodies->all.items[index];
    Chooser chooser = {work, body, &work->counts->of_body[index], .worker = worker};
    for (uint32_t i = 0; !body->pin && i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        Shortcut shortcut;
        if (!chooser.counts->blocks[i] || !(work->flags || has_calls(&chooser, block)))
            continue;
        for (const Insn *insn = &body->insns[block->first_insn];
             insn <= block_last_insn(body, block); insn++)
            if (insn->flow != FLOW_NEXT && choose_for(&chooser, block, insn, &shortcut))
                VEC_PUSH(&worker->arena, &work->chosen[body->function], shortcut);
    }
}

void plan_shortcuts(const Program *program, const Bodies *bodies, const Passes *passes, Plan *plan,
                    Job *job)
{
    bool wants_guards =
        program->isa->encode_guard && (passes->promote_calls || passes->promote_jumps);
    ShortcutSearch work = {
        program,
        bodies,
        plan->counts,
        passes,
        wants_guards ? flag_passing_find(program, bodies, job) : NULL,
        passes->late_calls ? late_calls_prepare(program, bodies, plan->counts, job) : NULL,
        plan->counts->hot_count,
        ARENA_NEW(job->arena, ShortcutVec, program->function_count)};
    parallel_for(job, bodies->all.count, choose_in_body, &work);
    plan->shortcuts = work.chosen;
    plan->binds_calls = passes->bind_calls;
    plan->own_counts =
        work.late_calls ? late_calls_deduct(program, bodies, plan, job->arena) : plan->counts;
}
