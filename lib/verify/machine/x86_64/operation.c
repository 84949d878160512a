/* What x86-64 instructions do with addresses, from LLVM's names and operands. */
#include "support/text.h"
#include "verify/machine/x86_64/x86_64.h"

/* LLVM's operands, in order. Memory takes five: base, scale, index, displacement and segment. */
typedef enum {
    TAKES_REGISTER,      /* [result,] source */
    TAKES_MEMORY,        /* [result, [the same,]] memory [, constant] */
    TAKES_STORED,        /* memory, source */
    TAKES_ADDRESS,       /* result, memory */
    TAKES_CONSTANT,      /* result, constant */
    TAKES_AND_CONSTANT,  /* [result,] source, constant */
    TAKES_TWO_REGISTERS, /* result, source, source */
    TAKES_ACCUMULATOR,   /* [constant] */
} OperandLayout;

typedef struct {
    const char *name; /* how LLVM's name starts; the rest tells encodings apart */
    OperationKind kind;
    OperandLayout layout;
} OperationName;

static const OperationName NAMES[] = {
    {"MOV64rr", OPERATION_MOVE, TAKES_REGISTER},
    {"MOV32rr", OPERATION_MOVE, TAKES_REGISTER},
    {"MOVSX64rr32", OPERATION_MOVE, TAKES_REGISTER},
    {"CDQE", OPERATION_MOVE, TAKES_ACCUMULATOR},
    {"MOV64rm", OPERATION_MOVE, TAKES_MEMORY},
    {"MOV32rm", OPERATION_MOVE, TAKES_MEMORY},
    {"MOVSX64rm32", OPERATION_MOVE, TAKES_MEMORY},
    {"MOVZX32rm", OPERATION_MOVE, TAKES_MEMORY},
    {"LEA64", OPERATION_ADD, TAKES_ADDRESS},
    {"MOV32ri", OPERATION_ADD, TAKES_CONSTANT},
    {"MOV64ri", OPERATION_ADD, TAKES_CONSTANT},
    {"ADD64rr", OPERATION_ADD, TAKES_TWO_REGISTERS},
    {"MOV64mr", OPERATION_STORE, TAKES_STORED},
    {"INC64m", OPERATION_INCREMENT, TAKES_MEMORY},
    {"POP64r", OPERATION_POP, TAKES_REGISTER},
    {"JMP64r", OPERATION_TRANSFER, TAKES_REGISTER},
    {"JMP64m", OPERATION_TRANSFER, TAKES_MEMORY},
};

static const OperationName *operation_named(const char *name)
{
    for (const OperationName *known = NAMES; known < NAMES + COUNT_OF(NAMES); known++)
        if (known->name[0] == name[0] && starts_with(name, known->name))
            return known;
    return NULL;
}

typedef struct {
    const Disassembler *disassembler;
    const Instruction *instruction;
    McInsn decoded;
} X86Operands;

static uint8_t register_at(const X86Operands *all, int index)
{
    return index >= 0 && index < all->decoded.operand_count
                   && all->decoded.register_operands >> index & 1
               ? all->disassembler->registers[all->decoded.operands[index]]
               : NO_REGISTER;
}

/* False if a segment makes the address another. */
static bool read_memory(const X86Operands *all, int first, LinearSum *sum)
{
    enum { BASE, SCALE, INDEX, DISPLACEMENT, SEGMENT };
    if (first < 0 || first + SEGMENT >= all->decoded.operand_count)
        return false;
    const int64_t *operands = all->decoded.operands + first;
    *sum = (LinearSum){.offset = all->instruction->target + (uint64_t)operands[DISPLACEMENT],
                       .base = register_at(all, first + BASE),
                       .index = register_at(all, first + INDEX)};
    if (!operands[SEGMENT])
        return true;
    /* notrack is written as the prefix for ds. */
    const char *segment = mc_register_name(all->disassembler->mc, (uint32_t)operands[SEGMENT]);
    return strcmp(segment, "FS") != 0 && strcmp(segment, "GS") != 0;
}

static bool read_operands(const X86Operands *all, const OperationName *known, Operation *operation)
{
    enum { MEMORY_OPERANDS = 5 };
    int last = all->decoded.operand_count - 1;
    LinearSum *sum = &operation->sum;
    bool has_constant = last >= 0 && !(all->decoded.register_operands >> last & 1);
    switch (known->layout) {
    case TAKES_REGISTER: sum->base = register_at(all, last); return last < 2;
    case TAKES_MEMORY:
    case TAKES_ADDRESS:
        operation->is_in_memory = known->layout == TAKES_MEMORY;
        return read_memory(all, last + 1 - has_constant - MEMORY_OPERANDS, sum);
    case TAKES_STORED:
        operation->is_in_memory = true;
        operation->result = register_at(all, last);
        return read_memory(all, 0, sum);
    case TAKES_TWO_REGISTERS:
        *sum = (LinearSum){0, register_at(all, 1), register_at(all, 2)};
        return true;
    case TAKES_ACCUMULATOR: operation->result = sum->base = 0; break;
    case TAKES_AND_CONSTANT: sum->base = register_at(all, last - 1); break;
    case TAKES_CONSTANT: break;
    }
    if (has_constant)
        sum->offset = (uint64_t)all->decoded.operands[last];
    return true;
}

Operation x86_64_operation(const Disassembler *disassembler, const Instruction *instruction)
{
    X86Operands all = {.disassembler = disassembler, .instruction = instruction};
    /* MC returns some prefixes as instructions of their own. */
    for (size_t at = 0; at < instruction->size; at += all.decoded.size)
        if (!mc_decode(disassembler->mc, instruction->shape + at, instruction->size - at, 0,
                       &all.decoded))
            return (Operation){0};
    const OperationName *known =
        operation_named(mc_opcode_name(disassembler->mc, all.decoded.opcode));
    if (!known)
        return (Operation){0};
    Operation operation = {
        .kind = known->kind, .sum = {0, NO_REGISTER, NO_REGISTER}, .result = register_at(&all, 0)};
    return read_operands(&all, known, &operation) ? operation : (Operation){0};
}
