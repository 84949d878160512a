/* Shifts, rotations and single bits. Flags that the architecture leaves undefined are unknown. */
#include "record/x86_64/state.h"

static OperationEffect shift(ThreadState *state, const EmulatedInsn *operation)
{
    EmulatedKind kind = operation->kind;
    unsigned size = operation->operands[0].size, width = 8 * size;
    unsigned last = operation->operands[2].kind ? 2 : 1;
    bool is_pair = kind == DO_SHIFT_PAIR_LEFT || kind == DO_SHIFT_PAIR_RIGHT;
    ScalarValue value = read_operand(state, operation, is_pair ? 0 : last - 1);
    ScalarValue filler = is_pair ? read_operand(state, operation, 1) : value;
    ScalarValue amount = zero_extended(read_operand(state, operation, last), 1);
    unsigned count = amount.bits & (size == 8 ? 63 : 31);
    if (!scalar_is_known(value) || !scalar_is_known(filler) || !scalar_is_known(amount)
        || count >= width)
        return EFFECT_UNKNOWN;
    if (!count) {
        write_place(state, operation->operands[0], value);
        return EFFECT_DONE;
    }

    if (kind == DO_SHIFT_LEFT || kind == DO_SHIFT_RIGHT || kind == DO_SHIFT_SIGNED)
        filler.bits = kind == DO_SHIFT_SIGNED && top_bit(value.bits, size) ? UINT64_MAX : 0;
    bool is_left = kind == DO_SHIFT_LEFT || kind == DO_ROTATE_LEFT || kind == DO_SHIFT_PAIR_LEFT;
    uint64_t result = is_left ? value.bits << count | filler.bits >> (width - count)
                              : value.bits >> count | filler.bits << (width - count);
    bool carry = value.bits >> (is_left ? width - count : count - 1) & 1;
    write_flags(state, operation, count == 1 ? STATUS_FLAGS : STATUS_FLAGS & ~FLAG_OVERFLOW,
                result_flags(result, size) | flag_if(carry, FLAG_CARRY)
                    | flag_if(top_bit(result ^ value.bits, size), FLAG_OVERFLOW));
    write_place(state, operation->operands[0], known_scalar(result));
    return EFFECT_DONE;
}

static OperationEffect change_bit(ThreadState *state, const EmulatedInsn *operation)
{
    OperandPlace place = operation->operands[0];
    unsigned width = 8 * place.size;
    ScalarValue number = read_operand(state, operation, 1);
    /* A number in a register reaches beyond a memory operand. */
    if (place.kind == PLACE_MEMORY && operation->operands[1].kind == PLACE_GPR) {
        if (!scalar_is_known(number) || operation->has_short_address)
            return EFFECT_STUCK;
        state->address.bits +=
            (uint64_t)(sign_extend(number.bits, width) >> 3) & -(uint64_t)place.size;
    }
    ScalarValue value = read_place(state, operation, place);
    if (!scalar_is_known(value) || !scalar_is_known(number))
        return EFFECT_UNKNOWN;
    uint64_t bit = UINT64_C(1) << number.bits % width;
    write_flags(state, operation, FLAG_CARRY, flag_if(value.bits & bit, FLAG_CARRY));
    switch (operation->kind) {
    case DO_BIT_SET: value.bits |= bit; break;
    case DO_BIT_RESET: value.bits &= ~bit; break;
    case DO_BIT_FLIP: value.bits ^= bit; break;
    default: return EFFECT_DONE;
    }
    write_place(state, place, value);
    return EFFECT_DONE;
}

static OperationEffect count_bits(ThreadState *state, const EmulatedInsn *operation, uint64_t bits)
{
    EmulatedKind kind = operation->kind;
    unsigned width = 8 * operation->operands[0].size, count = width;
    bool is_search = kind == DO_FIRST_BIT || kind == DO_LAST_BIT;
    if (kind == DO_COUNT_BITS)
        count = (unsigned)__builtin_popcountll(bits);
    else if (bits && (kind == DO_FIRST_BIT || kind == DO_TRAILING_ZEROS))
        count = (unsigned)__builtin_ctzll(bits);
    else if (bits && kind == DO_LAST_BIT)
        count = 63 - (unsigned)__builtin_clzll(bits);
    else if (bits)
        count = (unsigned)__builtin_clzll(bits) - (64 - width);

    if (is_search || kind == DO_COUNT_BITS)
        write_flags(state, operation, is_search ? FLAG_ZERO : STATUS_FLAGS,
                    flag_if(!bits, FLAG_ZERO));
    else
        write_flags(state, operation, FLAG_CARRY | FLAG_ZERO,
                    flag_if(!bits, FLAG_CARRY) | flag_if(!count, FLAG_ZERO));
    /* A search that finds nothing leaves its result alone, but perhaps not the upper half. */
    if (bits || !is_search)
        write_place(state, operation->operands[0], known_scalar(count));
    else if (width == 32)
        state->gprs[operation->operands[0].number].known &= all_bytes(4);
    return EFFECT_DONE;
}

static OperationEffect mask_bits(ThreadState *state, const EmulatedInsn *operation, uint64_t bits)
{
    unsigned size = operation->operands[0].size;
    ScalarValue other =
        operation->operands[2].kind ? read_operand(state, operation, 2) : known_scalar(0);
    if (!scalar_is_known(other))
        return EFFECT_UNKNOWN;
    bool carry = !bits;
    switch (operation->kind) {
    case DO_AND_NOT:
        carry = false;
        bits = ~bits & other.bits;
        break;
    case DO_KEEP_LOW_BITS:
        carry = (uint8_t)other.bits >= 8 * size;
        bits &= carry ? UINT64_MAX : (UINT64_C(1) << (uint8_t)other.bits) - 1;
        break;
    case DO_ISOLATE_LOWEST:
        carry = bits;
        bits &= -bits;
        break;
    case DO_CLEAR_LOWEST: bits &= bits - 1; break;
    default: bits ^= bits - 1;
    }
    write_flags(state, operation, STATUS_FLAGS & ~FLAG_PARITY,
                result_flags(bits, size) | flag_if(carry, FLAG_CARRY));
    write_place(state, operation->operands[0], known_scalar(bits));
    return EFFECT_DONE;
}

OperationEffect execute_bits(ThreadState *state, const EmulatedInsn *operation)
{
    if (operation->kind < DO_BIT_TEST)
        return shift(state, operation);
    if (operation->kind < DO_FIRST_BIT)
        return change_bit(state, operation);
    ScalarValue input = read_operand(state, operation, 1);
    if (!scalar_is_known(input))
        return EFFECT_UNKNOWN;
    return operation->kind < DO_AND_NOT ? count_bits(state, operation, input.bits)
                                        : mask_bits(state, operation, input.bits);
}
