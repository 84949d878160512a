/* Many callees return at once on their usual path, before they have touched the stack. Those blocks
 * are copied to the call, and the call is made late, on the way to any other block:
 *
 *         call get                  get:  mov (%rdi), %rax         mov  (%rdi), %rax
 *     back:                               test %rax, %rax   =>     test %rax, %rax
 *                                         jz   .Lfill              jz   late
 *                                         ret                back: ...
 *                                 .Lfill: push %rbx          late: call .Lfill
 *                                         ...                      jmp  back
 *
 * Nothing before .Lfill can tell whether a return address has been pushed, and from there on the
 * frame, the return predictor and a shadow stack are as the original had them. Until then the
 * code runs in the caller's frame, and is described so: see unwind/inlined.h. */
#include "plan/late_calls.h"

#include "program/addresses.h"
#include "program/references.h"
#include "support/parallel.h"
#include "unwind/rows.h"

/* As shares of the callee's entries. A rarer block is not worth its bytes in each caller. With
 * fewer returns, the jumps around the late calls cost what the others save. More runs than
 * MOST_RUNS are a loop, which dwarfs the call. */
static const double LEAST_RUNS = 0.15, MOST_RUNS = 2, LEAST_RETURNS = 0.6;

/* Each copy needs its own cache lines and branch history, so each of its bytes must save this share
 * of all the program's calls. */
static const double LEAST_SAVING_PER_BYTE = 2.5e-7;

/* Beside more code than this, a call and a return cost little. */
enum { MAX_BLOCKS = 16, MAX_SIZE = 160 };

enum { LATE_CALL_SIZE = 8 }; /* about that of a call and the jump back */

typedef struct {
    const Program *program;
    const Body *body;
    const BodyCounts *counts;
    RowTable rows;
    uint32_t blocks[MAX_BLOCKS];
    uint32_t count;
} Callee;

static bool can_be_inlined(const Callee *callee, const Block *block)
{
    const unsigned ties = INSN_USES_STACK | INSN_SYSTEM_CALL | INSN_LANDING | INSN_NO_INVERSE
                          | INSN_EXCLUSIVE_LOAD | INSN_EXCLUSIVE_STORE | INSN_SKIPPABLE_PREFIX;
    const Insn *last = block_last_insn(callee->body, block);
    Range range = {block->address, last->flow == FLOW_RETURN ? last->address : insn_end(last)};
    Range own = function_range(&callee->program->functions[callee->body->function]);
    if (block->flags & BLOCK_STAYS)
        return false;
    if (block->function != callee->body->function)
        return false; /* a cold part has unwind rules of its own */
    if (insn_falls_through(last) && insn_end(last) == own.end)
        return false; /* it runs off the function's end */
    if (!rows_are_frameless(&callee->rows, range))
        return false;
    if (program_names_code(callee->program, range))
        return false; /* a pointer in it may have to be moved */
    for (const Insn *insn = block_first_working_insn(callee->body, block); insn <= last; insn++) {
        bool is_plain =
            insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP;
        if (!(insn->traits & INSN_PLAIN_RETURN) && (!is_plain || insn->traits & ties))
            return false;
    }
    return true;
}

static bool is_chosen(const Callee *callee, uint32_t block)
{
    for (uint32_t i = 0; i < callee->count; i++)
        if (callee->blocks[i] == block)
            return true;
    return false;
}

static bool is_wanted(const Callee *callee, uint32_t index)
{
    const Block *block = &callee->body->blocks[index];
    double runs = (double)callee->counts->blocks[index] / (double)callee->counts->entries;
    return runs >= LEAST_RUNS && runs <= MOST_RUNS && !is_chosen(callee, index)
           && !block_only_returns(callee->body, block) && can_be_inlined(callee, block);
}

/* The hottest way on from the last block, or else from the latest that has one; or NO_INDEX. */
static uint32_t next_block(const Callee *callee)
{
    const Body *body = callee->body;
    const uint64_t *counts = callee->counts->edges;
    uint32_t best = NO_INDEX;
    for (uint32_t i = callee->count; i-- && best == NO_INDEX;) {
        const Block *block = &body->blocks[callee->blocks[i]];
        for (uint32_t edge = block->first_edge; edge < block->first_edge + block->edge_count;
             edge++)
            if (counts[edge] > (best == NO_INDEX ? 0 : counts[best])
                && is_wanted(callee, body->edges[edge].to))
                best = edge;
    }
    return best == NO_INDEX ? NO_INDEX : body->edges[best].to;
}

static void measure(const Callee *callee, InlinedBlocks *inlined)
{
    const Body *body = callee->body;
    const BodyCounts *counts = callee->counts;
    uint64_t returns = 0;
    for (uint32_t i = 0; i < callee->count; i++) {
        const Block *block = &body->blocks[callee->blocks[i]];
        inlined->size += block->size;
        if (block_last_insn(body, block)->flow == FLOW_RETURN)
            returns += counts->blocks[callee->blocks[i]];
        for (uint32_t edge = block->first_edge; edge < block->first_edge + block->edge_count;
             edge++) {
            uint32_t to = body->edges[edge].to;
            if (block_only_returns(body, &body->blocks[to]))
                returns += counts->edges[edge];
            else if (!is_chosen(callee, to))
                inlined->late_call_count++;
        }
    }
    inlined->returning_share = MIN(1, (double)returns / (double)counts->entries);
}

/* The copy's first instruction stands for the call, so it must be one that does something. */
static bool starts_with_work(const Body *body, const Block *block)
{
    const Insn *first = block_first_working_insn(body, block);
    return first <= block_last_insn(body, block)
           && (first->flow == FLOW_NEXT || first->flow == FLOW_BRANCH);
}

static const InlinedBlocks *find_blocks(Callee *callee, Worker *worker)
{
    const Body *body = callee->body;
    const Frames *frames = &callee->program->frames;
    const Block *entry = &body->blocks[body->entry];
    const Fde *fde = frames_find(frames, entry->address);
    if (!starts_with_work(body, entry))
        return NULL;
    if (!fde || fde->end < function_range(&callee->program->functions[body->function]).end)
        return NULL; /* nothing shows that it has no frame */
    if (fde->lsda || fde->cie->personality.address)
        return NULL; /* its handlers would be lost in the caller's frame */
    if (block_first_working_insn(body, entry)->traits & INSN_USES_STACK)
        return NULL; /* true of most functions, and quicker to see than their rules */
    if (!rows_read(frames, fde, &worker->scratch, &callee->rows) || !is_wanted(callee, body->entry))
        return NULL;
    for (uint32_t block = body->entry; block != NO_INDEX && callee->count < MAX_BLOCKS;
         block = next_block(callee))
        callee->blocks[callee->count++] = block;

    InlinedBlocks inlined = {body, .block_count = callee->count};
    measure(callee, &inlined);
    if (inlined.size > MAX_SIZE || inlined.returning_share < LEAST_RETURNS)
        return NULL;
    inlined.blocks = arena_copy(&worker->arena, callee->blocks, callee->count, sizeof(uint32_t));
    return arena_copy(&worker->arena, &inlined, 1, sizeof inlined);
}

typedef struct {
    const LateCalls *late_calls;
    const Bodies *bodies;
    const Counts *counts;
} CalleeSearch;

#define ANY_BLOCK (NO_INDEX - 1)

/* A function's copy must start with its own code, so where a start does no work, only that block
 * may have callees inlined into it. A function with landing pads gets none: each inlined copy cuts
 * it into two more fragments, and each of those would need an exception table of its own. */
static uint32_t find_host_block(const Body *body)
{
    uint32_t host = ANY_BLOCK;
    for (uint32_t i = 0; i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        if (block->flags & BLOCK_LANDING_PAD)
            return NO_INDEX;
        if (block->flags & BLOCK_FUNCTION_START && !starts_with_work(body, block))
            host = host == ANY_BLOCK ? i : NO_INDEX;
    }
    return host;
}

static void examine_callee(void *context, size_t index, Worker *worker)
{
    const CalleeSearch *search = context;
    const LateCalls *late_calls = search->late_calls;
    Callee callee = {late_calls->program, search->bodies->all.items[index],
                     .counts = &search->counts->of_body[index]};
    const Body *body = callee.body;
    late_calls->host_blocks[body->function] = find_host_block(body);
    if (body->pin || body->is_far)
        return; /* a late call could not lead into its copy */
    if (function_needs_its_entry(callee.program, body))
        return;
    if (body->has_data || body->computes_jumps)
        return; /* its graph may be incomplete */
    if (callee.counts->is_guessed || callee.counts->entries < MAX(late_calls->least_calls, 1U))
        return; /* it is not known to be hot */
    late_calls->of_function[body->function] = find_blocks(&callee, worker);
}

const LateCalls *late_calls_prepare(const Program *program, const Bodies *bodies,
                                    const Counts *counts, Job *job)
{
    LateCalls *late_calls = ARENA_NEW(job->arena, LateCalls, 1);
    double calls = 0;
    for (size_t i = 0; i < bodies->all.count; i++)
        calls += (double)counts->of_body[i].entries;
    *late_calls =
        (LateCalls){program, ARENA_NEW(job->arena, const InlinedBlocks *, program->function_count),
                    counts->hot_count, calls * LEAST_SAVING_PER_BYTE,
                    ARENA_NEW(job->arena, uint32_t, program->function_count)};
    parallel_for(job, bodies->all.count, examine_callee,
                 &(CalleeSearch){late_calls, bodies, counts});
    return late_calls;
}

static bool can_take_copy(const LateCalls *late_calls, const Body *body, const CallCount *call)
{
    const Block *block = &body->blocks[call->block];
    uint32_t host = late_calls->host_blocks[body->function];
    return (host == ANY_BLOCK || host == call->block)
           && !(block->flags & BLOCK_FUNCTION_START
                && block_first_working_insn(body, block) == &body->insns[call->insn]);
}

const InlinedBlocks *late_calls_choose(const LateCalls *late_calls, const Body *body,
                                       const CallCount *call)
{
    const InlinedBlocks *inlined =
        call->callee == NO_INDEX ? NULL : late_calls->of_function[call->callee];
    if (!inlined || inlined->callee == body || body->is_far)
        return NULL;
    const Block *block = &body->blocks[call->block];
    const Insn *insn = &body->insns[call->insn];
    double size = inlined->size + LATE_CALL_SIZE * inlined->late_call_count;
    bool is_worthwhile = call->count >= late_calls->least_calls
                         && (double)call->count * inlined->returning_share
                                >= size * late_calls->least_calls_per_byte;
    if (!is_worthwhile)
        return NULL;
    if (insn_end(insn) >= function_range(&late_calls->program->functions[block->function]).end)
        return NULL; /* a call that ends its function has nowhere to return to */
    return can_take_copy(late_calls, body, call) ? inlined : NULL;
}

/* What ran still has a count, so that the callee keeps a whole copy of its own. */
static void deduct(uint64_t *count, uint64_t whole, double share)
{
    if (*count)
        *count -= MIN(*count - 1, (uint64_t)((double)whole * share));
}

static void deduct_copy(const Shortcut *shortcut, const BodyCounts *whole, BodyCounts *left)
{
    const InlinedBlocks *inlined = shortcut->inlined;
    deduct(&left->entries, whole->entries, shortcut->share);
    for (uint32_t i = 0; i < inlined->block_count; i++) {
        uint32_t index = inlined->blocks[i];
        const Block *block = &inlined->callee->blocks[index];
        deduct(&left->blocks[index], whole->blocks[index], shortcut->share);
        for (uint32_t edge = block->first_edge; edge < block->first_edge + block->edge_count;
             edge++) {
            uint32_t to = inlined->callee->edges[edge].to;
            deduct(&left->edges[edge], whole->edges[edge], shortcut->share);
            if (block_only_returns(inlined->callee, &inlined->callee->blocks[to]))
                deduct(&left->blocks[to], whole->edges[edge], shortcut->share);
        }
    }
}

const Counts *late_calls_deduct(const Program *program, const Bodies *bodies, const Plan *plan,
                                Arena *arena)
{
    Counts *counts = counts_copy(program, bodies, plan->counts, arena);
    VEC_EACH (body, &bodies->all) {
        VEC_EACH (shortcut, &plan->shortcuts[(*body)->function]) {
            if (shortcut->kind != SHORTCUT_INLINE)
                continue;
            const Body *callee = shortcut->inlined->callee;
            const BodyCounts *whole = plan->counts->of_function[callee->function];
            BodyCounts *left = counts->of_function[callee->function];
            if (left->blocks == whole->blocks)
                body_counts_unshare(callee, left, arena);
            deduct_copy(shortcut, whole, left);
        }
    }
    return counts;
}
