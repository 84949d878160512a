/* BOLT's instrumentation leaves out the functions that it cannot rewrite, such as interpreter loops
 * with computed gotos. They are often the hottest. All that shows of them is how often they were
 * entered, and how often the functions that they call were entered from nowhere. */
#include "counts/census.h"
#include "counts/infer.h"

#include <math.h>

static const double SHARED_CALLEE_WEIGHT = 10;
/* The number of entries was counted, so it outweighs every estimate. */
static const double ENTRIES_WEIGHT = 1000;
static const double UNCALLED_CHANCE = 0.001;
static const double CALLED_CHANCE = 0.3;
/* Nothing shows which blocks ran, so an edge that the flow passed by keeps half its chance. */
static const double UNPROFILED_SHARE = 0.5;

/* A block ran no more often than the rarest of its calls. */
static Estimate estimate_from_calls(const CountContext *counting, const Body *body,
                                    const Block *block)
{
    Estimate estimate = {0};
    for (uint32_t i = 0; i < block->insn_count; i++) {
        const Insn *insn = &body->insns[block->first_insn + i];
        uint32_t callee =
            insn->flow == FLOW_CALL ? counting_callee(counting, insn_target(insn)) : NO_INDEX;
        if (callee == NO_INDEX || counting->program->functions[callee].pin == PIN_STUB)
            continue;
        const Traffic *traffic = &counting->traffic[callee];
        double sites = MAX(traffic->unprofiled_sites, 1);
        double count =
            (double)(traffic->unexplained - MIN(traffic->unexplained, traffic->through_stub))
            / sites;
        if (estimate.weight == 0 || count < estimate.count)
            estimate = (Estimate){.count = count, .weight = 1 + SHARED_CALLEE_WEIGHT / sites};
    }
    return estimate;
}

void guess_unprofiled(const CountContext *counting, const Body *body, BodyCounts *counts,
                      Worker *worker)
{
    Arena *scratch = &worker->scratch;
    Estimate *estimates = ARENA_NEW(scratch, Estimate, body->block_count);
    for (uint32_t i = 0; i < body->block_count; i++)
        estimates[i] = estimate_from_calls(counting, body, &body->blocks[i]);
    Hints hints = hints_of(counting->program, body, scratch);
    for (uint32_t i = 0; i < body->edge_count; i++)
        if (estimates[body->edges[i].to].weight > 0)
            hints.chances[i] *=
                estimates[body->edges[i].to].count > 0 ? CALLED_CHANCE : UNCALLED_CHANCE;
    CountEvidence evidence = {
        .blocks = estimates,
        .entries = {.count = (double)counts->entries, .weight = ENTRIES_WEIGHT}};
    body_infer(body, &hints, &evidence, counts, scratch);
    body_spread(body, &hints, (Unseen){.most = HUGE_VAL, .least = 0, .share = UNPROFILED_SHARE},
                counts, scratch);
    complete_calls(counting, body, &(CallCountVec){0}, counts, worker);
}
