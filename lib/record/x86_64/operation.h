/* An x86-64 instruction in the form that the emulator runs. It holds no address of its own, so one
 * decoding serves every process that has the same bytes. */
#ifndef RIVET_RECORD_X86_64_OPERATION_H
#define RIVET_RECORD_X86_64_OPERATION_H

#include "support/basics.h"

typedef enum {
    DO_STOP,   /* its effects cannot be bounded, or it enters the kernel */
    DO_FORGET, /* all that it writes becomes unknown */
    DO_NOTHING,

    DO_JUMP,
    DO_JUMP_IF,
    DO_JUMP_IF_NO_COUNT,
    DO_CALL,
    DO_RETURN,

    DO_MOVE,
    DO_MOVE_SIGNED,
    DO_MOVE_IF,
    DO_SET_IF,
    DO_ADDRESS,
    DO_PUSH,
    DO_POP,
    DO_LEAVE,
    DO_EXCHANGE,
    DO_EXCHANGE_ADD,
    DO_COMPARE_EXCHANGE,
    DO_WIDEN,
    DO_SPREAD_SIGN,
    DO_SWAP_BYTES,
    DO_COPY_STRING,
    DO_FILL_STRING,

    DO_ADD,
    DO_ADD_CARRY,
    DO_SUBTRACT,
    DO_SUBTRACT_BORROW,
    DO_COMPARE,
    DO_AND,
    DO_TEST,
    DO_OR,
    DO_XOR,
    DO_INCREMENT,
    DO_DECREMENT,
    DO_NEGATE,
    DO_NOT,
    DO_MULTIPLY,
    DO_MULTIPLY_SIGNED,
    DO_DIVIDE,
    DO_DIVIDE_SIGNED,

    DO_SHIFT_LEFT,
    DO_SHIFT_RIGHT,
    DO_SHIFT_SIGNED,
    DO_ROTATE_LEFT,
    DO_ROTATE_RIGHT,
    DO_SHIFT_PAIR_LEFT,
    DO_SHIFT_PAIR_RIGHT,
    DO_BIT_TEST,
    DO_BIT_SET,
    DO_BIT_RESET,
    DO_BIT_FLIP,
    DO_FIRST_BIT,
    DO_LAST_BIT,
    DO_TRAILING_ZEROS,
    DO_LEADING_ZEROS,
    DO_COUNT_BITS,
    DO_AND_NOT,
    DO_KEEP_LOW_BITS,
    DO_CLEAR_LOWEST,
    DO_ISOLATE_LOWEST,
    DO_MASK_TO_LOWEST,

    /* From here on, the operands are the result and then the inputs, without the immediate. */
    DO_VECTOR_MOVE,
    DO_VECTOR_MOVE_LOW,
    DO_VECTOR_BROADCAST,
    DO_VECTOR_SIGNS,
    DO_VECTOR_EXTRACT,
    DO_VECTOR_SHUFFLE_LANES,
    DO_VECTOR_ZERO_UPPER,
    DO_VECTOR_TEST,
    DO_MASK_OR_TEST,
    DO_DOUBLE_COMPARE,
    DO_DOUBLE_TRUNCATE,
    /* These have two inputs. Without a VEX prefix, the first is also the result. */
    DO_VECTOR_MERGE_LOW,
    DO_VECTOR_INSERT,
    DO_VECTOR_HIGH_TO_LOW,
    DO_VECTOR_UNPACK_LOW,
    DO_VECTOR_UNPACK_HIGH,
    DO_VECTOR_SHUFFLE_PAIR,
    DO_VECTOR_SHUFFLE_BYTES,
    DO_MASK_COMPARE, /* these four give a bit for each lane */
    DO_MASK_COMPARE_UNSIGNED,
    DO_MASK_TEST,
    DO_MASK_TEST_NONE,
    DO_VECTOR_TERNARY,
    DO_VECTOR_AND,
    DO_VECTOR_AND_NOT,
    DO_VECTOR_OR,
    DO_VECTOR_XOR,
    DO_VECTOR_ADD,
    DO_VECTOR_SUBTRACT,
    DO_VECTOR_EQUAL,
    DO_VECTOR_GREATER,
    DO_VECTOR_MINIMUM,
    DO_DOUBLE_ADD,
    DO_DOUBLE_SUBTRACT,
    DO_DOUBLE_MULTIPLY,
    DO_DOUBLE_DIVIDE,
    DO_DOUBLE_FROM_INTEGER,
} EmulatedKind;

/* In the order of their encoding. */
enum { GPR_AX, GPR_CX, GPR_DX, GPR_BX, GPR_SP, GPR_BP, GPR_SI, GPR_DI, GPR_COUNT = 16 };
enum { ADDRESS_NO_REGISTER = GPR_COUNT, ADDRESS_FROM_NEXT };

enum {
    FLAG_CARRY = 1 << 0,
    FLAG_PARITY = 1 << 2,
    FLAG_ZERO = 1 << 6,
    FLAG_SIGN = 1 << 7,
    FLAG_DIRECTION = 1 << 10,
    FLAG_OVERFLOW = 1 << 11,
    STATUS_FLAGS = FLAG_CARRY | FLAG_PARITY | FLAG_ZERO | FLAG_SIGN | FLAG_OVERFLOW,
};

/* The mask registers count as further vectors, of 8 bytes. */
enum { FIRST_MASK = 32, VECTOR_COUNT = FIRST_MASK + 8 };

typedef enum {
    PLACE_NONE,
    PLACE_GPR,
    PLACE_HIGH_BYTE, /* ah to bh */
    PLACE_VECTOR,
    PLACE_MEMORY,
    PLACE_IMMEDIATE,
} PlaceKind;

typedef struct {
    uint8_t kind; /* PlaceKind */
    uint8_t number, size;
} OperandPlace;

typedef struct {
    int64_t immediate;
    uint64_t written_vectors;
    int32_t displacement;

    uint16_t written_gprs, written_flags;
    uint8_t kind;    /* EmulatedKind */
    uint8_t variant; /* a condition as it is encoded, or the size of a lane or of an element */
    uint8_t length;
    uint8_t written_memory_size;
    OperandPlace operands[3];
    uint8_t base, index, scale;
    uint8_t mask, mask_lane; /* the vector that says which lanes are written, or 0; their size */
    bool has_address : 1, has_short_address : 1, is_thread_local : 1;
    bool is_repeated : 1, clears_upper : 1, clears_masked : 1;
} EmulatedInsn;

/* What cannot be decoded becomes DO_STOP, with a length of 0. */
EmulatedInsn operation_decode(Bytes code);

static inline bool operation_ends_run(const EmulatedInsn *operation)
{
    return operation->kind == DO_STOP
           || (operation->kind >= DO_JUMP && operation->kind <= DO_RETURN);
}

#endif
