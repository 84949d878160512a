#include "counts/census.h"
#include "support/sort.h"

uint32_t counting_callee(const CountContext *counting, uint64_t target)
{
    const Program *program = counting->program;
    uint32_t function = program_function_at(program, target);
    if (function == NO_INDEX || program->functions[function].address != target)
        return NO_INDEX;
    uint32_t behind_stub = counting->traffic[function].stub_callee;
    return behind_stub == NO_INDEX ? function : behind_stub;
}

static const Edge *taken_edge(const Body *body, const Block *block)
{
    const Edge *edge = block->edge_count ? &body->edges[block->first_edge] : NULL;
    return edge && edge->kind == EDGE_TAKEN ? edge : NULL;
}

bool leaves_directly(const Body *body, const Block *block, const Insn *insn)
{
    if (insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP)
        return !taken_edge(body, block);
    return insn->flow == FLOW_CALL;
}

/* How often a call or a jump out of the body ran. */
static uint64_t departures(const Block *block, uint64_t count, const Insn *insn,
                           const BodyCounts *counts)
{
    if (insn->flow != FLOW_BRANCH || !block->edge_count)
        return count;
    return count - MIN(count, counts->edges[block->first_edge]);
}

void complete_calls(const CountContext *counting, const Body *body, const CallCountVec *calls,
                    BodyCounts *counts, Worker *worker)
{
    CallCountVec all = {0};
    size_t known = 0;
    for (uint32_t index = 0; index < body->block_count; index++) {
        const Block *block = &body->blocks[index];
        uint32_t end = counts->blocks[index] ? block->first_insn + block->insn_count : 0;
        for (uint32_t i = block->first_insn; i < end; i++) {
            const Insn *insn = &body->insns[i];
            while (known < calls->count && calls->items[known].insn <= i)
                VEC_PUSH(&worker->scratch, &all, calls->items[known++]);
            if (!leaves_directly(body, block, insn) || (all.count && VEC_LAST(&all)->insn == i))
                continue;
            uint64_t count = departures(block, counts->blocks[index], insn, counts);
            uint64_t target = insn_target(insn);
            if (count)
                VEC_PUSH(&worker->scratch, &all,
                         (CallCount){index, i, target, count, counting_callee(counting, target)});
        }
    }
    counts->calls = arena_copy(&worker->arena, all.items, all.count, sizeof *all.items);
    counts->call_count = (uint32_t)all.count;
}

void sort_calls(CallCountVec *calls, Arena *scratch)
{
    /* Blocks and instructions are in the same order, so together they serve as one key. */
    _Static_assert(offsetof(CallCount, insn) == offsetof(CallCount, block) + sizeof(uint32_t),
                   "the instruction is the high half of the key");
    SORT_BY(scratch, calls->items, calls->count, block);
}
