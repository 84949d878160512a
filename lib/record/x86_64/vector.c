/* The vector instructions that integer code depends on, and arithmetic on single doubles. */
#include "record/x86_64/state.h"

#include <math.h>

/* Wider shuffles repeat the work of one on this many bytes. */
enum { XMM_SIZE = 16 };

static VectorValue read_vector(ThreadState *state, const EmulatedInsn *operation, unsigned index)
{
    OperandPlace place = operation->operands[index];
    VectorValue value = {0};
    if (place.kind == PLACE_VECTOR)
        return state->vectors[place.number];
    if (place.kind == PLACE_GPR) {
        store_le(value.bytes, sizeof(uint64_t), state->gprs[place.number].bits);
        value.known = state->gprs[place.number].known;
    } else if (place.kind == PLACE_MEMORY && scalar_is_known(state->address)) {
        value.known = overlay_load(state->memory, state->address.bits, place.size, value.bytes);
    }
    return value;
}

static void write_vector(ThreadState *state, const EmulatedInsn *operation,
                         const VectorValue *value)
{
    OperandPlace place = operation->operands[0];
    if (place.kind == PLACE_MEMORY) {
        overlay_store(state->memory, state->address.bits, place.size, value->bytes, value->known);
    } else if (place.kind == PLACE_GPR) {
        write_place(state, place, (ScalarValue){load_le(value->bytes, 8), (uint8_t)value->known});
    } else {
        VectorValue *vector = &state->vectors[place.number];
        ByteMask written = all_bytes(place.size);
        if (operation->clears_upper)
            *vector = (VectorValue){.known = UINT64_MAX};
        memcpy(vector->bytes, value->bytes, place.size);
        vector->known = (vector->known & ~written) | (value->known & written);
    }
}

static ScalarValue get_lane(const VectorValue *vector, unsigned offset, unsigned size)
{
    return zero_extended(
        (ScalarValue){load_le(vector->bytes + offset, size), (uint8_t)(vector->known >> offset)},
        size);
}

static void set_known(VectorValue *vector, unsigned offset, unsigned size, ByteMask known)
{
    vector->known =
        (vector->known & ~(all_bytes(size) << offset)) | (known & all_bytes(size)) << offset;
}

static void set_lane(VectorValue *vector, unsigned offset, unsigned size, uint64_t bits,
                     bool is_known)
{
    store_le(vector->bytes + offset, size, bits);
    set_known(vector, offset, size, is_known ? UINT64_MAX : 0);
}

static void copy_lane(VectorValue *to, unsigned to_offset, const VectorValue *from,
                      unsigned from_offset, unsigned size)
{
    memcpy(to->bytes + to_offset, from->bytes + from_offset, size);
    set_known(to, to_offset, size, from->known >> from_offset);
}

static uint64_t combine_lane(EmulatedKind kind, uint64_t a, uint64_t b, unsigned size)
{
    switch (kind) {
    case DO_VECTOR_AND: return a & b;
    case DO_VECTOR_AND_NOT: return ~a & b;
    case DO_VECTOR_OR: return a | b;
    case DO_VECTOR_XOR: return a ^ b;
    case DO_VECTOR_ADD: return a + b;
    case DO_VECTOR_SUBTRACT: return a - b;
    case DO_VECTOR_EQUAL: return a == b ? UINT64_MAX : 0;
    case DO_VECTOR_GREATER:
        return sign_extend(a, 8 * size) > sign_extend(b, 8 * size) ? UINT64_MAX : 0;
    default: return MIN(a, b);
    }
}

static void combine_lanes(const EmulatedInsn *operation, const VectorValue *a, const VectorValue *b,
                          VectorValue *result)
{
    EmulatedKind kind = operation->kind;
    unsigned lane = operation->variant;
    bool is_constant = is_same_register(operation->operands[1], operation->operands[2])
                       && (kind == DO_VECTOR_XOR || kind == DO_VECTOR_EQUAL);
    for (unsigned at = 0; at < operation->operands[0].size; at += lane) {
        ScalarValue x = get_lane(a, at, lane), y = get_lane(b, at, lane);
        set_lane(result, at, lane, combine_lane(kind, x.bits, y.bits, lane),
                 is_constant || (scalar_is_known(x) && scalar_is_known(y)));
    }
}

/* Fills the lane at offset `at` of the result. */
static void shuffle_lane(const EmulatedInsn *operation, const VectorValue *a, const VectorValue *b,
                         unsigned at, VectorValue *result)
{
    unsigned lane = operation->variant, start = at - at % XMM_SIZE, index = (at - start) / lane;
    unsigned control = (uint8_t)operation->immediate, half = XMM_SIZE / lane / 2, chosen;
    const VectorValue *from = a;
    switch (operation->kind) {
    case DO_VECTOR_SHUFFLE_LANES: chosen = index < 4 ? control >> 2 * index & 3 : index; break;
    case DO_VECTOR_SHUFFLE_PAIR:
        from = index < half ? a : b;
        chosen = lane == 4 ? control >> 2 * index & 3 : control >> at / lane & 1;
        break;
    case DO_VECTOR_SHUFFLE_BYTES:
        if (!(b->known >> at & 1) || b->bytes[at] & 0x80) {
            set_lane(result, at, 1, 0, b->known >> at & 1);
            return;
        }
        chosen = b->bytes[at] % XMM_SIZE;
        break;
    case DO_VECTOR_HIGH_TO_LOW:
        from = index ? a : b;
        chosen = 1;
        break;
    default:
        from = index % 2 ? b : a;
        chosen = index / 2 + (operation->kind == DO_VECTOR_UNPACK_HIGH ? half : 0);
    }
    copy_lane(result, at, from, start + chosen * lane, lane);
}

static void gather_signs(const EmulatedInsn *operation, const VectorValue *input,
                         VectorValue *result)
{
    unsigned lane = operation->variant, size = operation->operands[1].size;
    uint64_t signs = 0;
    for (unsigned i = 0; i < size / lane; i++)
        signs |= (uint64_t)(input->bytes[(i + 1) * lane - 1] >> 7) << i;
    set_lane(result, 0, 4, signs, !(~input->known & all_bytes(size)));
}

static OperationEffect test_vectors(ThreadState *state, const EmulatedInsn *operation)
{
    VectorValue a = read_vector(state, operation, 0), b = read_vector(state, operation, 1);
    unsigned size = operation->operands[0].size, common = 0, only_second = 0;
    if (~(a.known & b.known) & all_bytes(size))
        return EFFECT_UNKNOWN;
    for (unsigned i = 0; i < size; i++) {
        common |= a.bytes[i] & b.bytes[i];
        only_second |= (uint8_t)~a.bytes[i] & b.bytes[i];
    }
    write_flags(state, operation, STATUS_FLAGS,
                flag_if(!common, FLAG_ZERO) | flag_if(!only_second, FLAG_CARRY));
    return EFFECT_DONE;
}

/* False if it is unknown, or subnormal: the thread's mode may take those for zero. */
static bool get_double(const VectorValue *vector, double *number)
{
    memcpy(number, vector->bytes, sizeof *number);
    return (uint8_t)vector->known == WHOLE_WORD && fpclassify(*number) != FP_SUBNORMAL;
}

static OperationEffect compare_doubles(ThreadState *state, const EmulatedInsn *operation)
{
    VectorValue a = read_vector(state, operation, 0), b = read_vector(state, operation, 1);
    double x, y;
    if (!get_double(&a, &x) || !get_double(&b, &y))
        return EFFECT_UNKNOWN;
    write_flags(state, operation, STATUS_FLAGS,
                isunordered(x, y) ? FLAG_ZERO | FLAG_PARITY | FLAG_CARRY
                                  : flag_if(x == y, FLAG_ZERO) | flag_if(x < y, FLAG_CARRY));
    return EFFECT_DONE;
}

static void truncate_double(const EmulatedInsn *operation, const VectorValue *input,
                            VectorValue *result)
{
    double number, limit = operation->operands[0].size == 8 ? 0x1p63 : 0x1p31;
    bool fits = get_double(input, &number) && fabs(number) < limit;
    set_lane(result, 0, 8, fits ? (uint64_t)(int64_t)number : 0, fits);
}

/* Rounding is taken to be to the nearest. */
static void compute_double(const EmulatedInsn *operation, const VectorValue *a,
                           const VectorValue *b, VectorValue *result)
{
    double x = 0, y = 0;
    unsigned size = operation->operands[2].size;
    bool is_known = operation->kind == DO_DOUBLE_FROM_INTEGER
                        ? scalar_is_known(get_lane(b, 0, size))
                        : get_double(a, &x) && get_double(b, &y);
    switch (operation->kind) {
    case DO_DOUBLE_ADD: x += y; break;
    case DO_DOUBLE_SUBTRACT: x -= y; break;
    case DO_DOUBLE_MULTIPLY: x *= y; break;
    case DO_DOUBLE_DIVIDE: x /= y; break;
    default: x = (double)sign_extend(load_le(b->bytes, size), 8 * size);
    }
    *result = *a;
    set_lane(result, 0, sizeof x, load_le(&x, sizeof x),
             is_known && !isnan(x) && fpclassify(x) != FP_SUBNORMAL);
}

static bool lane_gives_bit(const EmulatedInsn *operation, uint64_t x, uint64_t y)
{
    enum { EQUAL = 1, LESS = 2, NEGATED = 4 };
    static const uint8_t RELATIONS[] = {EQUAL, LESS, LESS | EQUAL, 0};
    unsigned bits = 8U * operation->variant;
    if (operation->kind >= DO_MASK_TEST)
        return !(x & y) == (operation->kind == DO_MASK_TEST_NONE);
    bool is_less =
        operation->kind == DO_MASK_COMPARE ? sign_extend(x, bits) < sign_extend(y, bits) : x < y;
    unsigned relation = x == y ? EQUAL : is_less ? LESS : 0;
    return !(RELATIONS[operation->immediate & 3] & relation) == !!(operation->immediate & NEGATED);
}

/* A lane that the write mask leaves out gives 0, whatever is in it. */
static VectorValue compare_lanes(const ThreadState *state, const EmulatedInsn *operation,
                                 const VectorValue *a, const VectorValue *b)
{
    unsigned lane = operation->variant;
    ScalarValue mask = operation->mask ? get_lane(&state->vectors[operation->mask], 0, 8)
                                       : known_scalar(UINT64_MAX);
    VectorValue result = {.known = UINT64_MAX};
    for (unsigned i = 0; i < operation->operands[1].size / lane; i++) {
        ScalarValue x = get_lane(a, i * lane, lane), y = get_lane(b, i * lane, lane);
        bool is_wanted = mask.bits >> i & 1;
        if (!(mask.known >> i / 8 & 1)
            || (is_wanted && !(scalar_is_known(x) && scalar_is_known(y))))
            set_known(&result, i / 8, 1, 0);
        result.bytes[i / 8] |=
            (uint8_t)((is_wanted && lane_gives_bit(operation, x.bits, y.bits)) << i % 8);
    }
    return result;
}

static OperationEffect test_masks(ThreadState *state, const EmulatedInsn *operation)
{
    unsigned size = operation->variant;
    ScalarValue x = get_lane(&state->vectors[operation->operands[0].number], 0, size);
    ScalarValue y = get_lane(&state->vectors[operation->operands[1].number], 0, size);
    if (!scalar_is_known(x) || !scalar_is_known(y))
        return EFFECT_UNKNOWN;
    write_flags(state, operation, STATUS_FLAGS,
                flag_if(!(x.bits | y.bits), FLAG_ZERO)
                    | flag_if(!low_bytes(~(x.bits | y.bits), size), FLAG_CARRY));
    return EFFECT_DONE;
}

/* The immediate is the truth table of the result and the two inputs. */
static VectorValue combine_three(const EmulatedInsn *operation, const VectorValue *old,
                                 const VectorValue *a, const VectorValue *b)
{
    VectorValue result = {.known = old->known & a->known & b->known};
    for (unsigned row = 0; row < 8; row++)
        for (unsigned at = 0; operation->immediate >> row & 1 && at < operation->operands[0].size;
             at++)
            result.bytes[at] |= (row & 4 ? old->bytes[at] : ~old->bytes[at])
                                & (row & 2 ? a->bytes[at] : ~a->bytes[at])
                                & (row & 1 ? b->bytes[at] : ~b->bytes[at]);
    return result;
}

static void apply_mask(const VectorValue *mask, const EmulatedInsn *operation,
                       const VectorValue *old, VectorValue *result)
{
    const VectorValue zero = {.known = UINT64_MAX};
    unsigned lane = operation->mask_lane;
    for (unsigned i = 0; i < operation->operands[0].size / lane; i++) {
        if (!(mask->known >> i / 8 & 1))
            set_known(result, i * lane, lane, 0);
        else if (!(mask->bytes[i / 8] >> i % 8 & 1))
            copy_lane(result, i * lane, operation->clears_masked ? &zero : old, i * lane, lane);
    }
}

static void zero_upper_parts(ThreadState *state)
{
    enum { AFFECTED = 16 };
    for (unsigned i = 0; i < AFFECTED; i++) {
        memset(state->vectors[i].bytes + XMM_SIZE, 0, VECTOR_SIZE - XMM_SIZE);
        state->vectors[i].known |= ~all_bytes(XMM_SIZE);
    }
}

static VectorValue compute_vector(const EmulatedInsn *operation, const VectorValue *a,
                                  const VectorValue *b)
{
    VectorValue result = {.known = UINT64_MAX};
    unsigned lane = operation->variant, size = operation->operands[0].size;
    unsigned chosen = (uint8_t)operation->immediate * lane;
    switch (operation->kind) {
    case DO_VECTOR_MOVE: return *a;
    case DO_VECTOR_MOVE_LOW: copy_lane(&result, 0, a, 0, lane); break;
    case DO_VECTOR_SIGNS: gather_signs(operation, a, &result); break;
    case DO_DOUBLE_TRUNCATE: truncate_double(operation, a, &result); break;
    case DO_VECTOR_EXTRACT:
        copy_lane(&result, 0, a, chosen % operation->operands[1].size, lane);
        break;
    case DO_VECTOR_MERGE_LOW:
    case DO_VECTOR_INSERT:
        result = *a;
        copy_lane(&result, chosen % size, b, 0, lane);
        break;
    case DO_VECTOR_BROADCAST:
        for (unsigned at = 0; at < size; at += lane)
            copy_lane(&result, at, a, 0, lane);
        break;
    default:
        if (operation->kind >= DO_DOUBLE_ADD)
            compute_double(operation, a, b, &result);
        else if (operation->kind >= DO_VECTOR_AND)
            combine_lanes(operation, a, b, &result);
        else
            for (unsigned at = 0; at < size; at += lane)
                shuffle_lane(operation, a, b, at, &result);
    }
    return result;
}

OperationEffect execute_vector(ThreadState *state, const EmulatedInsn *operation)
{
    switch (operation->kind) {
    case DO_VECTOR_TEST: return test_vectors(state, operation);
    case DO_MASK_OR_TEST: return test_masks(state, operation);
    case DO_DOUBLE_COMPARE: return compare_doubles(state, operation);
    case DO_VECTOR_ZERO_UPPER: zero_upper_parts(state); return EFFECT_DONE;
    default: break;
    }
    VectorValue a = read_vector(state, operation, 1), b = read_vector(state, operation, 2);
    VectorValue result;
    if (operation->kind >= DO_MASK_COMPARE && operation->kind <= DO_MASK_TEST_NONE) {
        result = compare_lanes(state, operation, &a, &b);
    } else if (operation->mask || operation->kind == DO_VECTOR_TERNARY) {
        VectorValue old = read_vector(state, operation, 0);
        result = operation->kind == DO_VECTOR_TERNARY ? combine_three(operation, &old, &a, &b)
                                                      : compute_vector(operation, &a, &b);
        if (operation->mask)
            apply_mask(&state->vectors[operation->mask], operation, &old, &result);
    } else {
        result = compute_vector(operation, &a, &b);
    }
    write_vector(state, operation, &result);
    return EFFECT_DONE;
}
