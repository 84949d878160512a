/* Counts from plain samples, which measure time and not executions. */
#include "counts/census.h"
#include "counts/infer.h"
#include "support/sort.h"

#include <math.h>

/* One sample stands for this many instructions. Only ratios matter, but they need the digits. */
static const double INSNS_PER_SAMPLE = 65536;

/* Time that a block takes beyond its instructions, for getting there and for each call. */
static const double BLOCK_OVERHEAD = 2;
static const double CALL_OVERHEAD = 4;

/* A sample names the instruction after the one that took the time. At the start of a block, that
 * was in another block. */
static const double SKIDDED_WORTH = 0.8;

/* One stalled instruction says little about how often its block ran: its samples count in full only
 * up to this multiple of the block's other samples. */
static const double STALL_RATIO = 3;
static const double STALL_POWER = 0.7;

/* Limits on the counts that are guessed for code without samples, each as a number of samples. A
 * block that was worth much more than a tenth of a sample would soon have got one. Below the least,
 * a guess is too faint to be worth a copy. Unseen, in infer.h, says how they are used. */
static const double MOST_UNSEEN = 0.1;
static const double LEAST_UNSEEN = 0.0004;
static const double LEAST_CALLED = 0.0004;
static const double UNSEEN_SHARE = 0.5;
static const double MOST_UNSEEN_ENTRIES = 0.03;

typedef struct {
    double total, peak;
} BlockSamples;

static double block_time(const Body *body, const Block *block)
{
    double time = block->insn_count + BLOCK_OVERHEAD;
    for (uint32_t i = 0; i < block->insn_count; i++)
        time += insn_is_call(&body->insns[block->first_insn + i]) ? CALL_OVERHEAD : 0;
    return time;
}

static void gather_samples(const CountContext *counting, const Body *body, Range part,
                           BlockSamples *blocks, bool *observed)
{
    const Sample *samples = counting->profile->samples.items;
    size_t count = counting->profile->samples.count;
    for (size_t i = LOWER_BOUND(samples, count, address, part.start);
         i < count && samples[i].address < part.end; i++) {
        if (!samples[i].count || !body_insn_at(body, samples[i].address))
            continue;
        uint32_t block = body_block_at(body, samples[i].address);
        double worth = (double)scaled_count(counting, samples[i].count);
        worth *= samples[i].address == body->blocks[block].address ? SKIDDED_WORTH : 1;
        blocks[block].total += worth;
        blocks[block].peak = MAX(blocks[block].peak, worth);
        observed[block] = true;
    }
}

static double without_stall(BlockSamples samples)
{
    double others = samples.total - samples.peak, plausible = STALL_RATIO * (others + 1);
    if (samples.peak <= plausible)
        return samples.total;
    return others + plausible * pow(samples.peak / plausible, STALL_POWER);
}

/* The calls in call chains; their counts are samples in and below the callee. */
static void gather_chain_calls(const CountContext *counting, const Body *body, Range part,
                               CallCountVec *calls, Arena *scratch)
{
    const ChainCall *chains = counting->profile->chain_calls.items;
    size_t count = counting->profile->chain_calls.count;
    for (size_t i = LOWER_BOUND(chains, count, return_address, part.start + 1);
         i < count && chains[i].return_address <= part.end; i++) {
        uint64_t back = chains[i].return_address;
        uint32_t block = body_block_at(body, back - 1);
        size_t next = LOWER_BOUND(body->insns, body->insn_count, address, back);
        if (block == NO_INDEX || !next || !chains[i].count)
            continue;
        const Insn *call = &body->insns[next - 1];
        if (insn_is_call(call) && insn_end(call) == back)
            VEC_PUSH(scratch, calls,
                     (CallCount){block, (uint32_t)next - 1, chains[i].callee,
                                 scaled_count(counting, chains[i].count),
                                 counting_callee(counting, chains[i].callee)});
    }
}

/* Keeps the indirect calls, and shares each one's executions among its targets. A direct call
 * needs no chain, and its chain may have skipped a frame. */
static void share_indirect_calls(const Body *body, const BodyCounts *counts, CallCountVec *calls)
{
    size_t kept = 0;
    for (size_t start = 0, end; start < calls->count; start = end) {
        uint32_t insn = calls->items[start].insn;
        double total = 0;
        for (end = start; end < calls->count && calls->items[end].insn == insn; end++)
            total += (double)calls->items[end].count;
        for (size_t i = start; i < end && body->insns[insn].flow == FLOW_INDIRECT_CALL; i++) {
            CallCount call = calls->items[i];
            call.count =
                (uint64_t)ceil((double)counts->blocks[call.block] * (double)call.count / total);
            calls->items[kept++] = call;
        }
    }
    calls->count = kept;
}

static Unseen unseen_by_sampler(const CountContext *counting)
{
    /* A branch record covers about one block. */
    if (counting->profile->transfers.count)
        return (Unseen){.most = 16, .least = 0.1, .share = UNSEEN_SHARE};
    return (Unseen){MOST_UNSEEN * INSNS_PER_SAMPLE, LEAST_UNSEEN * INSNS_PER_SAMPLE, UNSEEN_SHARE};
}

uint64_t least_worthwhile_entries(const CountContext *counting)
{
    return counting->profile->transfers.count ? 1 : (uint64_t)(LEAST_CALLED * INSNS_PER_SAMPLE);
}

void count_samples(const CountContext *counting, const Body *body, BodyCounts *counts,
                   Worker *worker)
{
    const Function *functions = counting->program->functions;
    Arena *scratch = &worker->scratch;
    BlockSamples *samples = ARENA_NEW(scratch, BlockSamples, body->block_count);
    CallCountVec calls = {0};
    for (uint32_t part = body->function; part != NO_INDEX; part = functions[part].next_part) {
        gather_samples(counting, body, function_range(&functions[part]), samples, counts->observed);
        gather_chain_calls(counting, body, function_range(&functions[part]), &calls, scratch);
    }
    sort_calls(&calls, scratch);
    VEC_EACH (call, &calls)
        samples[call->block].total = MAX(samples[call->block].total, MOST_UNSEEN);

    Estimate *estimates = ARENA_NEW(scratch, Estimate, body->block_count);
    for (uint32_t i = 0; i < body->block_count; i++) {
        double time = block_time(body, &body->blocks[i]);
        estimates[i] = (Estimate){.count = without_stall(samples[i]) * INSNS_PER_SAMPLE / time,
                                  .weight = time};
    }
    Hints hints = hints_of(counting->program, body, scratch);
    body_infer(body, &hints, &(CountEvidence){.blocks = estimates}, counts, scratch);

    /* A lone sample may not be worth a long path to it, but its block did run. */
    Unseen unseen = unseen_by_sampler(counting);
    for (uint32_t i = 0; i < body->block_count; i++)
        if (!counts->blocks[i])
            counts->blocks[i] = (uint64_t)ceil(estimates[i].count * MOST_UNSEEN);
    body_spread(body, &hints, unseen, counts, scratch);
    share_indirect_calls(body, counts, &calls);
    complete_calls(counting, body, &calls, counts, worker);
}

void guess_unsampled(const CountContext *counting, const Body *body, BodyCounts *counts,
                     Worker *worker)
{
    Hints hints = hints_of(counting->program, body, &worker->scratch);
    Unseen unseen = unseen_by_sampler(counting);
    if (!counting->profile->transfers.count)
        counts->entries = MIN(counts->entries, (uint64_t)(MOST_UNSEEN_ENTRIES * INSNS_PER_SAMPLE));
    unseen.least = MIN(unseen.least, unseen.most / body->blocks[body->entry].insn_count);
    body_spread(body, &hints, unseen, counts, &worker->scratch);
    complete_calls(counting, body, &(CallCountVec){0}, counts, worker);
}
