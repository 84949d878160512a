#include "plan/shortcuts.h"

#include "plan/late_calls.h"
#include "program/addresses.h"
#include "program/references.h"
#include "support/parallel.h"

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Counts *counts;
    const Passes *passes;
    const LateCalls *late_calls; /* NULL unless they are wanted */
    uint64_t hot_count;
    ShortcutVec *chosen;
} ShortcutSearch;

/* The state while one body's shortcuts are chosen. */
typedef struct {
    const ShortcutSearch *work;
    const Body *body;
    BodyCounts *counts;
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

/* The linker may make a stub the address of its function, and the program may then hook it. */
static bool may_be_an_address(const Program *program, uint64_t stub, uint64_t slot)
{
    if (bitmap_has(&program->references->named, stub))
        return true;
    const Elf64_Sym *symbol = linkage_slot_symbol(&program->linkage, slot);
    bool is_import = symbol && symbol->st_shndx == SHN_UNDEF;
    if (is_import && symbol->st_value)
        return true; /* the loader hands this address to every file */
    if (!program->isa->splits_addresses)
        return false;
    /* Neither half of an address shows which stub it is. Only an ifunc's stub can be an address in
     * position-independent code. */
    bool is_ifunc = !symbol || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    return is_ifunc || program_is_fixed(program);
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
    if (may_be_an_address(program, insn_target(insn), shortcut->target))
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
    uint32_t called = program_function_starting_at(work->program, callee);
    if (!work->late_calls || call->flow != FLOW_CALL || !counts.count || called == NO_INDEX)
        return false;
    /* The counts name the twin of a folded function, and that says nothing of a hook on this one.
     */
    if (called != counts.items->callee && function_is_hookable(&work->program->functions[called]))
        return false;
    shortcut->inlined = late_calls_choose(work->late_calls, chooser->body, counts.items);
    if (!shortcut->inlined)
        return false;
    uint64_t entries = work->counts->of_function[counts.items->callee]->entries;
    shortcut->share = MIN(1, (double)counts.items->count / (double)entries);
    shortcut->kind = SHORTCUT_INLINE;
    return true;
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

static bool choose_for_call(Chooser *chooser, const Block *block, const Insn *insn,
                            Shortcut *shortcut)
{
    SiteCounts counts = counts_of(chooser, (uint32_t)(insn - chooser->body->insns));
    const Program *program = chooser->work->program;
    const Passes *passes = chooser->work->passes;
    if (!linkage_is_stub(&program->linkage, insn_target(insn)))
        return choose_inlining(chooser, insn, insn_target(insn), counts, shortcut);
    if (program->has_watched_code)
        return false; /* the stub may be among it, and not every stub has a name to be watched by */
    uint64_t own = passes->bind_calls ? program_stub_callee(program, insn_target(insn)) : 0;
    if (!own || !size_without_stub(program, insn))
        return passes->skip_plt && choose_slot(chooser, block, insn, shortcut);
    if (!choose_inlining(chooser, insn, own, counts, shortcut))
        *shortcut = (Shortcut){insn->address, own, .kind = SHORTCUT_BIND};
    return true;
}

static bool choose_for(Chooser *chooser, const Block *block, const Insn *insn, Shortcut *shortcut)
{
    *shortcut = (Shortcut){.site = insn->address};
    if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP)
        return choose_for_call(chooser, block, insn, shortcut);
    shortcut->kind = SHORTCUT_OWN_TABLE;
    return chooser->work->passes->own_tables && body_table_load_at(chooser->body, insn->address);
}

static void choose_in_body(void *context, size_t index, Worker *worker)
{
    const ShortcutSearch *work = context;
    const Body *body = work->bodies->all.items[index];
    Chooser chooser = {work, body, .counts = &work->counts->of_body[index]};
    for (uint32_t i = 0; !body->pin && i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        Shortcut shortcut;
        if (!chooser.counts->blocks[i] || (!has_calls(&chooser, block) && !body->table_load_count))
            continue;
        for (const Insn *insn = &body->insns[block->first_insn];
             insn <= block_last_insn(body, block); insn++)
            if (choose_for(&chooser, block, insn, &shortcut))
                VEC_PUSH(&worker->arena, &work->chosen[body->function], shortcut);
    }
}

void plan_shortcuts(const Program *program, const Bodies *bodies, const Passes *passes, Plan *plan,
                    Job *job)
{
    ShortcutSearch work = {
        program,
        bodies,
        plan->counts,
        passes,
        passes->late_calls ? late_calls_prepare(program, bodies, plan->counts, job) : NULL,
        plan->counts->hot_count,
        ARENA_NEW(job->arena, ShortcutVec, program->function_count)};
    parallel_for(job, bodies->all.count, choose_in_body, &work);
    plan->shortcuts = work.chosen;
    plan->binds_calls = passes->bind_calls;
    plan->own_counts =
        work.late_calls ? late_calls_deduct(program, bodies, plan, job->arena) : plan->counts;
}
