/* The common integer instructions are told from their bits, and LLVM says what the rest write. */
#include "isa/aarch64/aarch64.h"

/* Register 31 is the stack pointer in some fields, and zero in others. */
static uint8_t or_zero(uint32_t word, unsigned low)
{
    return (uint8_t)(bits_of(word, low, 5) == A64_ZERO_REGISTER ? NO_REGISTER
                                                                : bits_of(word, low, 5));
}

static uint8_t or_stack(uint32_t word, unsigned low)
{
    return (uint8_t)bits_of(word, low, 5);
}

static Operation make(uint32_t word, OperationKind kind, uint8_t result, Term left, Term right)
{
    Operation operation = operation_unknown();
    operation.kind = kind == OPERATION_SUBTRACT && result == NO_REGISTER ? OPERATION_COMPARE : kind;
    operation.left = left;
    operation.right = right;
    operation.result = result;
    operation.width = word >> 31 ? 8 : 4;
    operation.written = register_bit(result);
    return operation;
}

static Operation move(uint32_t word, uint8_t result, Term value)
{
    return make(word, OPERATION_MOVE, result, term_constant(0), value);
}

/* `option` is the three bits that say how a register is extended. */
static Term scaled_index(Term term, uint8_t index, unsigned option, unsigned shift)
{
    term.index = index;
    term.index_width = (uint8_t)(1 << (option & 3));
    term.index_is_signed = option & 4;
    term.shift = (uint8_t)shift;
    return term;
}

static Operation add_or_subtract(uint32_t word, Term right, bool allows_stack)
{
    bool sets_flags = bits_of(word, 29, 1);
    uint8_t result = allows_stack && !sets_flags ? or_stack(word, 0) : or_zero(word, 0);
    uint8_t left = allows_stack ? or_stack(word, 5) : or_zero(word, 5);
    Operation operation;
    if (bits_of(word, 30, 1)) {
        if (right.index != NO_REGISTER && !right.shift)
            right = term_register(right.index);
        operation = make(word, OPERATION_SUBTRACT, result, term_register(left), right);
    } else {
        right.base = left;
        operation = move(word, result, right);
    }
    operation.written |= sets_flags ? ROLE_FLAGS : 0;
    return operation;
}

/* ubfm and sbfm: extensions, shifts to the left, and fields. */
static Operation bit_field(uint32_t word)
{
    unsigned bits = word >> 31 ? 64 : 32, rotation = bits_of(word, 16, 6),
             top = bits_of(word, 10, 6);
    bool is_signed = !bits_of(word, 30, 1);
    Term source = term_register(or_zero(word, 5));
    if (!rotation && (top == 7 || top == 15 || top == 31)) {
        Operation operation = move(word, or_zero(word, 0), source);
        operation.width = (uint8_t)((top + 1) / 8);
        operation.is_signed = is_signed;
        return operation;
    }
    if (top < rotation && bits - rotation <= 3 && top >= 28)
        return move(word, or_zero(word, 0),
                    scaled_index(term_constant(0), source.base, 3, bits - rotation));
    if (!is_signed && top >= rotation)
        return make(word, OPERATION_AND, or_zero(word, 0), source,
                    term_constant(UINT64_MAX >> (63 - (top - rotation))));
    return make(word, OPERATION_MIX, or_zero(word, 0), source, term_constant(0));
}

/* Only a mask of the lowest bits is worked out. */
static Operation logical_immediate(uint32_t word)
{
    unsigned top = bits_of(word, 10, 6);
    bool fills_register = word >> 31 ? bits_of(word, 22, 1) : top < 32;
    bool is_low_mask = !bits_of(word, 29, 2) && !bits_of(word, 16, 6) && fills_register;
    if (bits_of(word, 29, 2) == 3 || or_zero(word, 5) == NO_REGISTER)
        return operation_unknown();
    return make(word, is_low_mask ? OPERATION_AND : OPERATION_MIX, or_stack(word, 0),
                term_register(or_zero(word, 5)), term_constant(UINT64_MAX >> (63 - top)));
}

static Operation access(uint32_t word, Term place, bool loads, unsigned width, int32_t base_step)
{
    Operation operation = operation_unknown();
    if (bits_of(word, 26, 1)) /* of a vector */
        operation.right = place;
    else if (loads)
        operation = move(word, or_zero(word, 0), place);
    else
        operation =
            make(word, OPERATION_STORE, NO_REGISTER, place, term_register(or_zero(word, 0)));
    operation.width = (uint8_t)width;
    operation.base_step = base_step;
    operation.written |= base_step ? register_bit(place.base) : 0;
    return operation;
}

static Operation access_one(uint32_t word)
{
    enum { UNSCALED, POST_INDEXED, BY_REGISTER, PRE_INDEXED };
    unsigned size_log2 = word >> 30, opcode = bits_of(word, 22, 2), mode = bits_of(word, 10, 2);
    int32_t offset = (int32_t)sign_extend(bits_of(word, 12, 9), 9), step = 0;
    Term place = term_memory(or_stack(word, 5), 0);
    bool is_prefetch = size_log2 == 3 && opcode >= 2;
    if (is_prefetch || (!a64_is_offset_access(word) && bits_of(word, 21, 1) && mode != BY_REGISTER))
        return operation_unknown();
    if (a64_is_offset_access(word)) {
        place.offset = bits_of(word, 10, 12) << size_log2;
    } else if (bits_of(word, 21, 1)) {
        place = scaled_index(place, or_zero(word, 16), bits_of(word, 13, 3),
                             bits_of(word, 12, 1) ? size_log2 : 0);
    } else {
        place.offset = (uint64_t)(mode == POST_INDEXED ? 0 : offset);
        step = mode & 1 ? offset : 0;
    }
    Operation operation = access(word, place, opcode, 1U << size_log2, step);
    operation.is_signed = opcode >= 2;
    return operation;
}

static Operation access_pair(uint32_t word)
{
    enum { POST_INDEXED = 1 };
    bool is_vector = bits_of(word, 26, 1), loads = bits_of(word, 22, 1);
    unsigned width = is_vector ? 4U << (word >> 30) : 4U << (word >> 31),
             mode = bits_of(word, 23, 2);
    int32_t offset = (int32_t)sign_extend(bits_of(word, 15, 7), 7) * (int32_t)width;
    Operation operation =
        access(word, term_memory(or_stack(word, 5), mode == POST_INDEXED ? 0 : offset), loads,
               width, mode & 1 ? offset : 0);
    operation.second = is_vector ? NO_REGISTER : or_zero(word, 10);
    operation.written |= loads ? register_bit(operation.second) : 0;
    return operation;
}

static Condition condition_of(unsigned code)
{
    static const Condition by_code[] = {
        [0] = CONDITION_EQUALITY, [1] = CONDITION_EQUALITY, [2] = CONDITION_ABOVE_OR_EQUAL,
        [3] = CONDITION_BELOW,    [8] = CONDITION_ABOVE,    [9] = CONDITION_BELOW_OR_EQUAL,
        [15] = CONDITION_NONE};
    return by_code[code] ? by_code[code] : CONDITION_OTHER_ORDER;
}

/* csel and its relatives, and ccmp. */
static Operation conditional(uint32_t word)
{
    Term left = term_register(or_zero(word, 5)), right = term_register(or_zero(word, 16));
    Operation operation = make(word, OPERATION_SELECT, or_zero(word, 0), left, right);
    if (!bits_of(word, 23, 1)) {
        operation = make(word, OPERATION_COMPARE, NO_REGISTER, left,
                         bits_of(word, 11, 1) ? term_constant(bits_of(word, 16, 5)) : right);
        operation.written = ROLE_FLAGS;
    }
    operation.condition = (uint8_t)condition_of(bits_of(word, 12, 4));
    return operation;
}

static Operation by_bits(const Insn *insn, uint32_t word)
{
    Term none = term_constant(0);
    if (insn->use == USE_ADDRESS || insn->use == USE_PAGE)
        return move(UINT32_MAX, or_zero(word, 0), term_constant(insn_target(insn)));
    if (insn->use == USE_NONE && insn->flow != FLOW_NEXT && insn->flow != FLOW_TRAP)
        return make(word, OPERATION_TRANSFER, NO_REGISTER, none, term_register(or_zero(word, 5)));
    if ((word & 0x1f800000) == 0x11000000)
        return add_or_subtract(
            word, term_constant((uint64_t)bits_of(word, 10, 12) << 12 * bits_of(word, 22, 1)),
            true);
    if ((word & 0x1fe00000) == 0x0b000000)
        return add_or_subtract(word, scaled_index(none, or_zero(word, 16), 3, bits_of(word, 10, 6)),
                               false);
    if ((word & 0x1fe00000) == 0x0b200000)
        return add_or_subtract(
            word, scaled_index(none, or_zero(word, 16), bits_of(word, 13, 3), bits_of(word, 10, 3)),
            true);
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
        return move(word, or_zero(word, 0), term_register(or_zero(word, 16)));
    if ((word & 0x7f800000) == 0x52800000) /* movz */
        return move(word, or_zero(word, 0),
                    term_constant((uint64_t)bits_of(word, 5, 16) << 16 * bits_of(word, 21, 2)));
    if ((word & 0x3f800000) == 0x13000000)
        return bit_field(word);
    if ((word & 0x1f800000) == 0x12000000)
        return logical_immediate(word);
    if ((word & 0x3a000000) == 0x38000000)
        return access_one(word);
    if ((word & 0x3a000000) == 0x28000000)
        return access_pair(word);
    if ((word & 0x3fe00800) == 0x1a800000 || (word & 0x7fe00410) == 0x7a400000)
        return conditional(word);
    return operation_unknown();
}

Operation a64_operation(Decoder *decoder, const Insn *insn, const uint8_t *bytes)
{
    uint32_t word = (uint32_t)load_le(bytes, A64_WORD);
    Operation operation = by_bits(insn, word);
    if (a64_shape(word) == SHAPE_CONDITION)
        operation.condition = (uint8_t)condition_of(bits_of(word, 0, 4));
    /* A hint may sign the link register or strip it, and leaves it the same address. */
    bool is_hint = (word & 0xfffff01f) == 0xd503201f;
    if (operation.kind == OPERATION_OTHER && !is_hint && insn->use != USE_CONTROL) {
        McInsn mc;
        decode_with_llvm(decoder, insn, bytes, &mc);
        operation.written |= registers_written(decoder, &mc);
    }
    return operation;
}
