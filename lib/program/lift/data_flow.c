#include "program/lift/data_flow.h"

/* Every search may take a few steps. Longer ones share a budget, so that a function with many jumps
 * costs no more than a constant times its size. */
enum { FREE_STEPS = 48, STEPS_PER_INSN = 48 };

void data_flow_add_jump(DataFlow *flow, uint32_t from, uint32_t to)
{
    uint32_t first = flow->first_source[to];
    if (first != NO_INDEX && flow->sources.items[first].from == from)
        return;
    flow->first_source[to] = (uint32_t)flow->sources.count;
    VEC_PUSH(flow->lifter->scratch, &flow->sources, (JumpSource){from, first});
}

DataFlow data_flow_create(const Lifter *lifter)
{
    size_t count = lifter->insns.count;
    DataFlow flow = {.lifter = lifter,
                     .budget = STEPS_PER_INSN * count,
                     .operation_of = ARENA_NEW(lifter->scratch, uint32_t, count),
                     .first_source = ARENA_NEW(lifter->scratch, uint32_t, count),
                     .seen_in = ARENA_NEW(lifter->scratch, uint32_t, count)};
    memset(flow.first_source, 0xff, count * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++) {
        const Insn *insn = &lifter->insns.items[i];
        uint32_t to = insn->use == USE_CONTROL && !insn_is_call(insn)
                          ? lifter_insn_at(lifter, insn_target(insn))
                          : NO_INDEX;
        if (to != NO_INDEX)
            data_flow_add_jump(&flow, i, to);
    }
    return flow;
}

Operation data_flow_operation(DataFlow *flow, uint32_t insn)
{
    if (!flow->operation_of[insn]) {
        const Lifter *lifter = flow->lifter;
        const Isa *isa = lifter->program->isa;
        const Insn *decoded = &lifter->insns.items[insn];
        const Part *part = lifter_part_of(lifter, insn);
        Operation operation =
            isa->operation(lifter->decoder, decoded,
                           part->function->code + (decoded->address - part->function->address));
        /* gcc keeps values in any register across a call to a function that it has seen. */
        if (insn_is_call(decoded))
            operation.written = ROLE_FLAGS | (isa->convention.results & -isa->convention.results);
        VEC_PUSH(lifter->scratch, &flow->operations, operation);
        flow->operation_of[insn] = (uint32_t)flow->operations.count;
    }
    return flow->operations.items[flow->operation_of[insn] - 1];
}

uint32_t data_flow_before(const DataFlow *flow, uint32_t insn)
{
    const Insn *insns = flow->lifter->insns.items;
    if (!insn || insn_end(&insns[insn - 1]) != insns[insn].address
        || !insn_falls_through(&insns[insn - 1]))
        return NO_INDEX;
    /* A call that is followed by a label may never return, so it says nothing of the registers at
     * that label. */
    bool is_label = flow->first_source[insn] != NO_INDEX
                    || *lifter_marks(flow->lifter, insns[insn].address)
                           & (BLOCK_LANDING_PAD | BLOCK_FUNCTION_START);
    uint32_t last = insn - 1;
    while (is_label && last && insns[last].traits & INSN_PADDING)
        last--;
    return is_label && insn_is_call(&insns[last]) && !flow->crosses_doubtful_calls ? NO_INDEX
                                                                                   : insn - 1;
}

static void visit(DataFlow *flow, uint32_t insn)
{
    if (insn == NO_INDEX || flow->seen_in[insn] == flow->search)
        return;
    flow->seen_in[insn] = flow->search;
    VEC_PUSH(flow->lifter->scratch, &flow->pending, insn);
}

/* False at the function's entry. */
static bool visit_predecessors(DataFlow *flow, uint32_t insn)
{
    const Lifter *lifter = flow->lifter;
    visit(flow, data_flow_before(flow, insn));
    for (uint32_t i = flow->first_source[insn]; i != NO_INDEX; i = flow->sources.items[i].next)
        visit(flow, flow->sources.items[i].from);
    return lifter->insns.items[insn].address
           != lifter->program->functions[lifter->body->function].address;
}

bool data_flow_definitions(DataFlow *flow, uint32_t insn, uint8_t number, IndexVec *found)
{
    flow->search++;
    flow->pending.count = 0;
    bool is_known = visit_predecessors(flow, insn);
    for (size_t steps = 0; is_known && flow->pending.count; steps++) {
        if (steps >= FREE_STEPS && !flow->budget)
            return false;
        flow->budget -= steps >= FREE_STEPS;
        uint32_t at = flow->pending.items[--flow->pending.count];
        if (data_flow_operation(flow, at).written & register_bit(number))
            VEC_PUSH(flow->lifter->scratch, found, at);
        else
            is_known = visit_predecessors(flow, at);
    }
    return is_known && found->count;
}
