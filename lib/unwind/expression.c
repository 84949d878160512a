#include "unwind/expression.h"

#include "support/reader.h"

/* DW_OP_* */
enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_PICK = 0x15,
    OP_PLUS_UCONST = 0x23,
    OP_BRA = 0x28,
    OP_SKIP = 0x2f,
    OP_REG0 = 0x50,
    OP_BREG0 = 0x70,
    OP_REGX = 0x90,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

FrameAbi frame_abi_of(const Image *image)
{
    return image->header->e_machine == EM_AARCH64 ? (FrameAbi){31, 32, 34, 4}
                                                  : (FrameAbi){7, 16, 0, 1};
}

typedef struct {
    bool branches, reads_register;
    uint64_t reg, offset;
} CfiOperation;

static CfiOperation read_register_operation(Reader *reader, uint8_t opcode)
{
    CfiOperation operation = {.reads_register = true};
    operation.reg = opcode >= OP_REGX ? read_uleb(reader) : (uint64_t)(opcode - OP_REG0) % 32;
    if (opcode >= OP_BREG0 && opcode != OP_REGX)
        operation.offset = read_leb(reader, true);
    return operation;
}

/* Fails the reader on what unwinders do not evaluate, and on operations that hold an address. */
static CfiOperation read_operation(Reader *reader)
{
    uint8_t opcode = (uint8_t)read_le(reader, 1);
    if ((opcode >= OP_REG0 && opcode <= OP_REGX) || opcode == OP_BREGX)
        return read_register_operation(reader, opcode);
    bool branches = opcode == OP_BRA || opcode == OP_SKIP;
    if (branches)
        read_bytes(reader, 2);
    else if (opcode >= OP_CONST1U && opcode <= OP_CONST8S)
        read_bytes(reader, 1U << (opcode - OP_CONST1U) / 2);
    else if (opcode == OP_CONSTU || opcode == OP_CONSTS || opcode == OP_PLUS_UCONST)
        read_uleb(reader);
    else if (opcode == OP_PICK || opcode == OP_DEREF_SIZE)
        read_bytes(reader, 1);
    else if (opcode != OP_DEREF && opcode != OP_NOP && (opcode < OP_DUP || opcode >= OP_REG0))
        reader_fail(reader);
    return (CfiOperation){.branches = branches};
}

bool expression_can_move(Bytes expression, FrameAbi abi)
{
    bool branches = false, reads_stack_pointer = false;
    Reader reader = reader_of(expression);
    while (reader_left(&reader)) {
        CfiOperation operation = read_operation(&reader);
        if (operation.reads_register && operation.reg == abi.program_counter)
            return false;
        branches |= operation.branches;
        reads_stack_pointer |= operation.reads_register && operation.reg == abi.stack_pointer;
    }
    /* Shifting may lengthen an operation that a branch jumps over. */
    return expression.size && !reader.failed && !(branches && reads_stack_pointer);
}

Bytes expression_shifted(Bytes expression, FrameAbi abi, uint32_t depth, Arena *arena)
{
    Buffer out = {.arena = arena};
    Reader reader = reader_of(expression);
    while (reader_left(&reader)) {
        size_t start = reader.position;
        CfiOperation operation = read_operation(&reader);
        if (operation.reads_register && operation.reg == abi.stack_pointer) {
            buffer_le(&out, 1, OP_BREG0 + abi.stack_pointer);
            buffer_sleb(&out, (int64_t)(operation.offset + depth));
        } else {
            buffer_append(&out, expression.data + start, reader.position - start);
        }
    }
    return buffer_bytes(&out);
}
