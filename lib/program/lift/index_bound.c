/* dispatch.c guesses at bounds in order to find tables, and a wrong guess there is harmless. Here a
 * wrong bound would be a wrong jump, so only three plain forms count:
 *
 *     movzbl (%rbx), %eax          and $0x7f, %eax          cmp $9, %eax
 *                                                           ja  .Ldefault
 *
 * The way from there to the use must be the only one, and must have no call in it. The index may be
 * copied between whole registers on the way, but never through memory.
 *
 * A computed goto may still arrive in the middle of that way, at a label that nothing names. It
 * then runs the old code and reads the old table, because the way gets no door. */
#include "program/lift/index_bound.h"

static bool is_way_in(const Lifter *lifter, uint32_t insn)
{
    return *lifter_marks(lifter, lifter->insns.items[insn].address)
           & (BLOCK_ENTERED | BLOCK_TABLE_TARGET | BLOCK_LANDING_PAD);
}

/* Whether this and the instructions that run into it are only padding that nothing leads to. */
static bool is_dead_padding(const DataFlow *flow, uint32_t insn)
{
    const Lifter *lifter = flow->lifter;
    for (; insn != NO_INDEX; insn = data_flow_before(flow, insn))
        if (!(lifter->insns.items[insn].traits & INSN_PADDING) || is_way_in(lifter, insn)
            || flow->first_source[insn] != NO_INDEX)
            return false;
    return true;
}

/* The one instruction that can run before this one; NO_INDEX if there may be others. */
static uint32_t only_predecessor(const DataFlow *flow, uint32_t insn, bool *is_taken)
{
    uint32_t source = flow->first_source[insn], before = data_flow_before(flow, insn);
    if (is_way_in(flow->lifter, insn))
        return NO_INDEX;
    *is_taken = source != NO_INDEX;
    if (!*is_taken)
        return before;
    return !is_dead_padding(flow, before) || flow->sources.items[source].next != NO_INDEX
               ? NO_INDEX
               : flow->sources.items[source].from;
}

/* What must be added to a compared constant to bound the other side on this way out of a branch;
 * -1 if the branch sets no bound. */
static int slack_of(Condition condition, bool is_taken)
{
    if (condition == (is_taken ? CONDITION_BELOW : CONDITION_ABOVE_OR_EQUAL))
        return 0;
    return condition == (is_taken ? CONDITION_BELOW_OR_EQUAL : CONDITION_ABOVE) ? 1 : -1;
}

/* The bound that the instruction itself puts on its result, or 0. */
static uint64_t bound_of_result(const Operation *operation)
{
    if (operation->kind == OPERATION_AND && term_is_constant(&operation->right))
        return operation->right.offset + 1;
    if (operation->kind == OPERATION_MOVE && operation->width == 1 && !operation->is_signed)
        return UINT8_MAX + 1;
    return 0;
}

static bool compares_with_constant(const Operation *operation, uint8_t index)
{
    /* No table is so large that the upper half of a register could matter. */
    if (operation->kind != OPERATION_COMPARE || operation->width < 4)
        return false;
    return term_is_register(&operation->left) && operation->left.base == index
           && term_is_constant(&operation->right);
}

uint64_t prove_index_bound(DataFlow *flow, uint32_t insn, uint8_t index, IndexVec *way)
{
    /* Compilers put the check next to the jump, and schedule only a little between them. */
    enum { MAX_STEPS = 32 };
    int slack = -1;
    flow->crosses_doubtful_calls = true;
    for (int step = 0; step < MAX_STEPS; step++) {
        bool is_taken;
        VEC_PUSH(flow->lifter->scratch, way, insn);
        insn = only_predecessor(flow, insn, &is_taken);
        if (insn == NO_INDEX)
            return 0;
        const Insn *decoded = &flow->lifter->insns.items[insn];
        Operation operation = data_flow_operation(flow, insn);
        if (insn_is_call(decoded) || decoded->traits & INSN_SYSTEM_CALL)
            return 0;
        if (decoded->flow == FLOW_BRANCH)
            slack = slack_of(operation.condition, is_taken);
        if (slack >= 0 && compares_with_constant(&operation, index))
            return operation.right.offset + (uint64_t)slack;
        if (operation.written & ROLE_FLAGS)
            slack = -1;
        if (!(operation.written & register_bit(index)))
            continue;
        if (operation.result != index || operation.keeps_upper_bytes)
            return 0;
        bool is_copy = operation.kind == OPERATION_MOVE && operation.width >= 4
                       && term_is_register(&operation.right);
        if (!is_copy)
            return bound_of_result(&operation);
        index = operation.right.base;
    }
    return 0;
}
