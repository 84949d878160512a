/* The registers of an emulated x86-64 thread, and access to operands. Whatever is marked as known
 * is what the processor would have; an instruction whose inputs are not makes its results unknown.
 */
#ifndef RIVET_RECORD_X86_64_STATE_H
#define RIVET_RECORD_X86_64_STATE_H

#include "record/overlay.h"
#include "record/x86_64/operation.h"

enum { VECTOR_SIZE = 64, WHOLE_WORD = 0xff };

typedef struct {
    uint64_t bits;
    uint8_t known; /* by byte */
} ScalarValue;

typedef struct {
    uint8_t bytes[VECTOR_SIZE];
    ByteMask known;
} VectorValue;

typedef struct {
    uint64_t next; /* the address of the instruction to run; while one runs, of that after it */
    ScalarValue gprs[GPR_COUNT];
    ScalarValue thread_pointer;
    uint32_t flags, known_flags;
    Overlay *memory;
    ScalarValue address; /* of the running instruction's memory operand */
    VectorValue vectors[VECTOR_COUNT];
} ThreadState;

/* What came of an attempt to run an instruction. */
typedef enum {
    EFFECT_DONE,
    EFFECT_UNKNOWN, /* nothing has changed, and its results have to be forgotten */
    EFFECT_TAKEN,   /* it was a branch, and was taken */
    EFFECT_STUCK,   /* the trace ends before it */
} OperationEffect;

/* Runs the instruction at `state->next`. Never returns EFFECT_UNKNOWN. */
OperationEffect execute_operation(ThreadState *state, const EmulatedInsn *operation);

OperationEffect execute_arithmetic(ThreadState *state, const EmulatedInsn *operation);
OperationEffect execute_bits(ThreadState *state, const EmulatedInsn *operation);
OperationEffect execute_vector(ThreadState *state, const EmulatedInsn *operation);

static inline uint64_t low_bytes(uint64_t bits, unsigned size)
{
    return bits & UINT64_MAX >> (64 - 8 * size);
}

static inline bool top_bit(uint64_t bits, unsigned size)
{
    return bits >> (8 * size - 1) & 1;
}

static inline ScalarValue known_scalar(uint64_t bits)
{
    return (ScalarValue){bits, WHOLE_WORD};
}

static inline bool scalar_is_known(ScalarValue value)
{
    return value.known == WHOLE_WORD;
}

static inline ScalarValue zero_extended(ScalarValue value, unsigned size)
{
    return (ScalarValue){low_bytes(value.bits, size), (uint8_t)(value.known | WHOLE_WORD << size)};
}

static inline ScalarValue load_scalar(ThreadState *state, ScalarValue address, unsigned size)
{
    ScalarValue value = {0};
    if (scalar_is_known(address))
        value.known = (uint8_t)overlay_load(state->memory, address.bits, size, &value.bits);
    return zero_extended(value, size);
}

static inline ScalarValue read_place(ThreadState *state, const EmulatedInsn *operation,
                                     OperandPlace place)
{
    if (place.kind == PLACE_MEMORY)
        return load_scalar(state, state->address, place.size);
    if (place.kind == PLACE_IMMEDIATE)
        return known_scalar((uint64_t)operation->immediate);
    ScalarValue value = state->gprs[place.number];
    if (place.kind == PLACE_HIGH_BYTE)
        value = (ScalarValue){value.bits >> 8, value.known >> 1};
    return zero_extended(value, place.size);
}

static inline ScalarValue read_operand(ThreadState *state, const EmulatedInsn *operation,
                                       unsigned index)
{
    return read_place(state, operation, operation->operands[index]);
}

/* execute_operation has made sure that the address of a store is known. */
static inline void write_place(ThreadState *state, OperandPlace place, ScalarValue value)
{
    ScalarValue *gpr = &state->gprs[place.number];
    if (place.kind == PLACE_MEMORY) {
        overlay_store(state->memory, state->address.bits, place.size, &value.bits, value.known);
    } else if (place.size >= 4) {
        *gpr = zero_extended(value, place.size);
    } else {
        unsigned offset = place.kind == PLACE_HIGH_BYTE;
        uint64_t bits = low_bytes(UINT64_MAX, place.size) << 8 * offset;
        uint64_t bytes = all_bytes(place.size) << offset;
        gpr->bits = (gpr->bits & ~bits) | (value.bits << 8 * offset & bits);
        gpr->known = (uint8_t)((gpr->known & ~bytes) | ((uint64_t)value.known << offset & bytes));
    }
}

static inline OperandPlace gpr_place(unsigned number, unsigned size)
{
    return (OperandPlace){PLACE_GPR, (uint8_t)number, (uint8_t)size};
}

static inline bool is_same_register(OperandPlace a, OperandPlace b)
{
    return a.kind == b.kind && a.number == b.number && a.kind != PLACE_MEMORY;
}

/* Of the flags that the instruction writes, those in `defined` take their values from `flags`. */
static inline void write_flags(ThreadState *state, const EmulatedInsn *operation, uint32_t defined,
                               uint32_t flags)
{
    uint32_t written = operation->written_flags;
    state->flags = (state->flags & ~written) | (flags & written);
    state->known_flags = (state->known_flags & ~written) | (defined & written);
}

static inline uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static inline uint32_t result_flags(uint64_t result, unsigned size)
{
    return flag_if(!low_bytes(result, size), FLAG_ZERO) | flag_if(top_bit(result, size), FLAG_SIGN)
           | flag_if(!__builtin_parity(result & 0xff), FLAG_PARITY);
}

static inline uint32_t sum_flags(uint64_t a, uint64_t b, uint64_t sum, unsigned size)
{
    return result_flags(sum, size) | flag_if(top_bit((a & b) | ((a | b) & ~sum), size), FLAG_CARRY)
           | flag_if(top_bit((a ^ sum) & (b ^ sum), size), FLAG_OVERFLOW);
}

static inline uint32_t difference_flags(uint64_t a, uint64_t b, uint64_t rest, unsigned size)
{
    return result_flags(rest, size)
           | flag_if(top_bit((~a & b) | ((~a | b) & rest), size), FLAG_CARRY)
           | flag_if(top_bit((a ^ b) & (a ^ rest), size), FLAG_OVERFLOW);
}

#endif
