/* Running one instruction: branches and moves here, and the other kinds in the files beside. */
#include "record/x86_64/state.h"

/* A longer string would take more time than a whole trace stands for. */
enum { MAX_STRING_SIZE = 8192, WORD = 8 };

static ScalarValue address_of(const ThreadState *state, const EmulatedInsn *operation)
{
    unsigned size = operation->has_short_address ? 4 : WORD;
    ScalarValue address = known_scalar((uint64_t)(int64_t)operation->displacement);
    if (operation->base == ADDRESS_FROM_NEXT) {
        address.bits += state->next;
    } else if (operation->base != ADDRESS_NO_REGISTER) {
        address.bits += state->gprs[operation->base].bits;
        address.known &= state->gprs[operation->base].known;
    }
    if (operation->index != ADDRESS_NO_REGISTER) {
        address.bits += state->gprs[operation->index].bits * operation->scale;
        address.known &= state->gprs[operation->index].known;
    }
    /* A carry spoils every byte above an unknown one. */
    address.known &= (uint8_t)~(address.known + 1);
    address = zero_extended(address, size);
    if (operation->is_thread_local) {
        address.bits += state->thread_pointer.bits;
        address.known &= state->thread_pointer.known;
    }
    return address;
}

/* False if it cannot be told. Odd conditions are the opposites of the even ones. */
static bool test_condition(const ThreadState *state, unsigned condition, bool *holds)
{
    static const uint32_t TESTED[] = {FLAG_OVERFLOW,
                                      FLAG_CARRY,
                                      FLAG_ZERO,
                                      FLAG_CARRY | FLAG_ZERO,
                                      FLAG_SIGN,
                                      FLAG_PARITY,
                                      FLAG_SIGN | FLAG_OVERFLOW,
                                      FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO};
    enum { FIRST_SIGNED = 12 };
    uint32_t tested = TESTED[condition / 2], set = state->flags & tested;
    bool is_less = !(set & FLAG_SIGN) != !(set & FLAG_OVERFLOW);
    bool is_met = condition >= FIRST_SIGNED ? is_less || set & FLAG_ZERO : set != 0;
    *holds = is_met != (condition & 1);
    return (state->known_flags & tested) == tested;
}

static bool push(ThreadState *state, ScalarValue value)
{
    ScalarValue *top = &state->gprs[GPR_SP];
    if (!scalar_is_known(*top))
        return false;
    top->bits -= WORD;
    overlay_store(state->memory, top->bits, WORD, &value.bits, value.known);
    return true;
}

static ScalarValue pop(ThreadState *state)
{
    ScalarValue *top = &state->gprs[GPR_SP];
    ScalarValue value = load_scalar(state, *top, WORD);
    *top = scalar_is_known(*top) ? known_scalar(top->bits + WORD) : (ScalarValue){0};
    return value;
}

static OperationEffect execute_branch(ThreadState *state, const EmulatedInsn *operation)
{
    bool is_taken = true;
    ScalarValue target = known_scalar(state->next + (uint64_t)operation->immediate);
    if (operation->kind == DO_RETURN) {
        target = pop(state);
        state->gprs[GPR_SP].bits += (uint64_t)operation->immediate;
    } else if (operation->kind == DO_JUMP_IF) {
        if (!test_condition(state, operation->variant, &is_taken))
            return EFFECT_STUCK;
    } else if (operation->kind == DO_JUMP_IF_NO_COUNT) {
        if (!scalar_is_known(state->gprs[GPR_CX]))
            return EFFECT_STUCK;
        is_taken = !state->gprs[GPR_CX].bits;
    } else if (operation->operands[0].kind != PLACE_IMMEDIATE) {
        target = read_operand(state, operation, 0);
    }
    if (!is_taken)
        return EFFECT_DONE;
    if (!scalar_is_known(target)
        || (operation->kind == DO_CALL && !push(state, known_scalar(state->next))))
        return EFFECT_STUCK;
    state->next = target.bits;
    return EFFECT_TAKEN;
}

static OperationEffect execute_string(ThreadState *state, const EmulatedInsn *operation)
{
    ScalarValue *from = &state->gprs[GPR_SI], *to = &state->gprs[GPR_DI];
    ScalarValue count = operation->is_repeated ? state->gprs[GPR_CX] : known_scalar(1);
    bool copies = operation->kind == DO_COPY_STRING;
    unsigned size = operation->variant;
    if (!scalar_is_known(count) || !scalar_is_known(*to))
        return EFFECT_STUCK; /* it might write anywhere */
    if (copies && !scalar_is_known(*from))
        return EFFECT_STUCK;
    if (count.bits > MAX_STRING_SIZE / size)
        return EFFECT_STUCK;
    if (state->flags & FLAG_DIRECTION)
        return EFFECT_STUCK; /* going backwards is not modelled */
    for (; count.bits; count.bits--) {
        ScalarValue value = copies ? load_scalar(state, *from, size) : state->gprs[GPR_AX];
        overlay_store(state->memory, to->bits, size, &value.bits, value.known);
        to->bits += size;
        from->bits += copies ? size : 0;
    }
    if (operation->is_repeated)
        state->gprs[GPR_CX] = count;
    return EFFECT_DONE;
}

static OperationEffect write_signed(ThreadState *state, OperandPlace place, ScalarValue value,
                                    unsigned size, unsigned shift)
{
    if (!scalar_is_known(value))
        return EFFECT_UNKNOWN;
    write_place(state, place, known_scalar((uint64_t)(sign_extend(value.bits, 8 * size) >> shift)));
    return EFFECT_DONE;
}

static OperationEffect swap_bytes(ThreadState *state, const EmulatedInsn *operation)
{
    OperandPlace result = operation->operands[0];
    bool is_in_place = operation->operands[1].kind == PLACE_NONE;
    ScalarValue value = read_operand(state, operation, is_in_place ? 0 : 1);
    if (!scalar_is_known(value) || (is_in_place && result.size == 2))
        return EFFECT_UNKNOWN;
    write_place(state, result,
                known_scalar(__builtin_bswap64(value.bits) >> (64 - 8 * result.size)));
    return EFFECT_DONE;
}

static OperationEffect execute_move(ThreadState *state, const EmulatedInsn *operation)
{
    OperandPlace first = operation->operands[0], second = operation->operands[1];
    unsigned size = operation->variant;
    ScalarValue value;
    bool holds;
    switch (operation->kind) {
    case DO_MOVE: value = read_operand(state, operation, 1); break;
    case DO_ADDRESS: value = state->address; break;
    case DO_MOVE_SIGNED:
        return write_signed(state, first, read_operand(state, operation, 1), second.size, 0);
    case DO_WIDEN:
        value = zero_extended(state->gprs[GPR_AX], size / 2);
        return write_signed(state, gpr_place(GPR_AX, size), value, size / 2, 0);
    case DO_SPREAD_SIGN:
        value = zero_extended(state->gprs[GPR_AX], size);
        return write_signed(state, gpr_place(GPR_DX, size), value, size, 63);
    case DO_MOVE_IF:
        if (!test_condition(state, operation->variant, &holds))
            return EFFECT_UNKNOWN;
        value = read_operand(state, operation, holds);
        break;
    case DO_SET_IF:
        value.known = test_condition(state, operation->variant, &holds);
        value.bits = holds;
        break;
    case DO_PUSH:
        return push(state, read_operand(state, operation, 0)) ? EFFECT_DONE : EFFECT_STUCK;
    case DO_POP:
        if (first.kind == PLACE_MEMORY && operation->base == GPR_SP)
            return EFFECT_STUCK;
        value = pop(state);
        break;
    case DO_LEAVE:
        state->gprs[GPR_SP] = state->gprs[GPR_BP];
        first = gpr_place(GPR_BP, WORD);
        value = pop(state);
        break;
    case DO_EXCHANGE:
        value = read_operand(state, operation, 1);
        write_place(state, second, read_operand(state, operation, 0));
        break;
    case DO_SWAP_BYTES: return swap_bytes(state, operation);
    case DO_COPY_STRING:
    case DO_FILL_STRING: return execute_string(state, operation);
    default: return execute_arithmetic(state, operation);
    }
    write_place(state, first, value);
    return EFFECT_DONE;
}

static void forget_results(ThreadState *state, const EmulatedInsn *operation)
{
    static const uint8_t ANYTHING[OVERLAY_MAX_ACCESS];
    for (uint32_t rest = operation->written_gprs; rest; rest &= rest - 1)
        state->gprs[__builtin_ctz(rest)].known = 0;
    for (uint64_t rest = operation->written_vectors; rest; rest &= rest - 1)
        state->vectors[__builtin_ctzll(rest)].known = 0;
    state->known_flags &= ~(uint32_t)operation->written_flags;
    overlay_store(state->memory, state->address.bits, operation->written_memory_size, ANYTHING, 0);
}

static OperationEffect dispatch(ThreadState *state, const EmulatedInsn *operation)
{
    if (operation->kind >= DO_VECTOR_MOVE)
        return execute_vector(state, operation);
    if (operation->kind >= DO_SHIFT_LEFT)
        return execute_bits(state, operation);
    if (operation->kind >= DO_ADD)
        return execute_arithmetic(state, operation);
    if (operation->kind >= DO_MOVE)
        return execute_move(state, operation);
    if (operation->kind >= DO_JUMP)
        return execute_branch(state, operation);
    return operation->kind == DO_NOTHING ? EFFECT_DONE : EFFECT_UNKNOWN;
}

OperationEffect execute_operation(ThreadState *state, const EmulatedInsn *operation)
{
    state->next += operation->length;
    if (operation->has_address)
        state->address = address_of(state, operation);
    /* A store to an unknown address might change anything. */
    if (operation->kind == DO_STOP
        || (operation->written_memory_size && !scalar_is_known(state->address)))
        return EFFECT_STUCK;
    OperationEffect effect = dispatch(state, operation);
    if (effect != EFFECT_UNKNOWN)
        return effect;
    forget_results(state, operation);
    return EFFECT_DONE;
}
