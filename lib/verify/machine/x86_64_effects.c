/* What x86-64 instructions do with addresses, from LLVM's names and operands. */
#include "verify/machine/machine.h"

/* LLVM's operands, in order. Memory takes five: base, scale, index, displacement and segment. */
typedef enum {
    TAKES_REGISTER,      /* [result,] source */
    TAKES_MEMORY,        /* [result, [the same,]] memory [, constant] */
    TAKES_ADDRESS,       /* result, memory */
    TAKES_CONSTANT,      /* result, constant */
    TAKES_AND_CONSTANT,  /* [result,] source, constant */
    TAKES_TWO_REGISTERS, /* result, source, source */
    TAKES_ACCUMULATOR,   /* [constant] */
    TAKES_SHIFT,         /* result, source, count */
} OperandLayout;

typedef struct {
    const char *name; /* how LLVM's name starts; the rest tells encodings apart */
    EffectKind kind;
    OperandLayout layout;
    uint8_t size;
    bool is_signed; /* for a sum: the last operand is subtracted */
} EffectPattern;

static const EffectPattern PATTERNS[] = {
    {"MOV64rr", EFFECT_MOVE, TAKES_REGISTER, 8, false},
    {"MOV32rr", EFFECT_MOVE, TAKES_REGISTER, 4, false},
    {"MOVSX64rr32", EFFECT_MOVE, TAKES_REGISTER, 4, true},
    {"MOVZX32rr8", EFFECT_MOVE, TAKES_REGISTER, 1, false},
    {"MOVZX64rr8", EFFECT_MOVE, TAKES_REGISTER, 1, false},
    {"MOVZX32rr16", EFFECT_MOVE, TAKES_REGISTER, 2, false},
    {"MOVZX64rr16", EFFECT_MOVE, TAKES_REGISTER, 2, false},
    {"CDQE", EFFECT_MOVE, TAKES_ACCUMULATOR, 4, true},
    {"MOV64rm", EFFECT_MOVE, TAKES_MEMORY, 8, false},
    {"MOV32rm", EFFECT_MOVE, TAKES_MEMORY, 4, false},
    {"MOVSX64rm32", EFFECT_MOVE, TAKES_MEMORY, 4, true},
    {"MOVZX32rm8", EFFECT_MOVE, TAKES_MEMORY, 1, false},
    {"MOVZX64rm8", EFFECT_MOVE, TAKES_MEMORY, 1, false},
    {"MOVZX32rm16", EFFECT_MOVE, TAKES_MEMORY, 2, false},
    {"MOVZX64rm16", EFFECT_MOVE, TAKES_MEMORY, 2, false},
    {"LEA64", EFFECT_SUM, TAKES_ADDRESS, 8, false},
    {"MOV32ri", EFFECT_SUM, TAKES_CONSTANT, 4, false},
    {"MOV64ri", EFFECT_SUM, TAKES_CONSTANT, 8, false},
    {"ADD64rr", EFFECT_SUM, TAKES_TWO_REGISTERS, 8, false},
    {"SUB64rr", EFFECT_SUM, TAKES_TWO_REGISTERS, 8, true},
    {"ADD64ri", EFFECT_SUM, TAKES_AND_CONSTANT, 8, false},
    {"SUB64ri", EFFECT_SUM, TAKES_AND_CONSTANT, 8, true},
    {"ADD64i32", EFFECT_SUM, TAKES_ACCUMULATOR, 8, false},
    {"SHL64ri", EFFECT_SUM, TAKES_SHIFT, 8, false},
    {"ADD64rm", EFFECT_ADD, TAKES_MEMORY, 8, false},
    {"AND32ri", EFFECT_MASK, TAKES_AND_CONSTANT, 4, false},
    {"AND64ri", EFFECT_MASK, TAKES_AND_CONSTANT, 8, false},
    {"AND8ri", EFFECT_MASK, TAKES_AND_CONSTANT, 1, false},
    {"AND32i32", EFFECT_MASK, TAKES_ACCUMULATOR, 4, false},
    {"AND8i8", EFFECT_MASK, TAKES_ACCUMULATOR, 1, false},
    {"CMP8ri", EFFECT_COMPARE, TAKES_AND_CONSTANT, 1, false},
    {"CMP16ri", EFFECT_COMPARE, TAKES_AND_CONSTANT, 2, false},
    {"CMP32ri", EFFECT_COMPARE, TAKES_AND_CONSTANT, 4, false},
    {"CMP64ri", EFFECT_COMPARE, TAKES_AND_CONSTANT, 8, false},
    {"CMP8i8", EFFECT_COMPARE, TAKES_ACCUMULATOR, 1, false},
    {"CMP16i16", EFFECT_COMPARE, TAKES_ACCUMULATOR, 2, false},
    {"CMP32i32", EFFECT_COMPARE, TAKES_ACCUMULATOR, 4, false},
    {"CMP64i32", EFFECT_COMPARE, TAKES_ACCUMULATOR, 8, false},
    {"CMP8mi", EFFECT_COMPARE, TAKES_MEMORY, 1, false},
    {"CMP16mi", EFFECT_COMPARE, TAKES_MEMORY, 2, false},
    {"CMP32mi", EFFECT_COMPARE, TAKES_MEMORY, 4, false},
    {"CMP64mi", EFFECT_COMPARE, TAKES_MEMORY, 8, false},
    {"ADD64mi", EFFECT_BUMP, TAKES_MEMORY, 8, false},
    {"INC64m", EFFECT_BUMP, TAKES_MEMORY, 8, false},
    {"PUSH64r", EFFECT_PUSH, TAKES_REGISTER, 8, false},
    {"POP64r", EFFECT_POP, TAKES_REGISTER, 8, false},
    {"JMP64r", EFFECT_JUMP, TAKES_REGISTER, 8, false},
    {"JMP64m", EFFECT_JUMP, TAKES_MEMORY, 8, false},
};

static const EffectPattern *pattern_named(const char *name)
{
    for (const EffectPattern *pattern = PATTERNS; pattern < PATTERNS + COUNT_OF(PATTERNS);
         pattern++)
        if (pattern->name[0] == name[0] && strncmp(name, pattern->name, strlen(pattern->name)) == 0)
            return pattern;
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
               : ABSENT_REGISTER;
}

/* False if a segment makes the address another. */
static bool read_memory(const X86Operands *all, int first, LinearSum *sum)
{
    enum { BASE, SCALE, INDEX, DISPLACEMENT, SEGMENT };
    if (first < 0 || first + SEGMENT >= all->decoded.operand_count)
        return false;
    const int64_t *operands = all->decoded.operands + first;
    *sum = (LinearSum){.offset = all->instruction->target + (uint64_t)operands[DISPLACEMENT],
                       .scale = (int32_t)operands[SCALE],
                       .base = register_at(all, first + BASE),
                       .index = register_at(all, first + INDEX)};
    if (!operands[SEGMENT])
        return true;
    /* notrack is written as the prefix for ds. */
    const char *segment = mc_register_name(all->disassembler->mc, (uint32_t)operands[SEGMENT]);
    return strcmp(segment, "FS") != 0 && strcmp(segment, "GS") != 0;
}

static bool read_operands(const X86Operands *all, const EffectPattern *pattern, Effect *effect)
{
    enum { MEMORY_OPERANDS = 5 };
    int last = all->decoded.operand_count - 1;
    LinearSum *sum = &effect->sum;
    bool has_constant = last >= 0 && !(all->decoded.register_operands >> last & 1);
    if (has_constant)
        effect->constant = (uint64_t)all->decoded.operands[last];
    switch (pattern->layout) {
    case TAKES_REGISTER: sum->base = register_at(all, last); return last < 2;
    case TAKES_MEMORY:
    case TAKES_ADDRESS:
        effect->is_in_memory = pattern->layout == TAKES_MEMORY;
        return read_memory(all, last + 1 - has_constant - MEMORY_OPERANDS, sum);
    case TAKES_TWO_REGISTERS:
        *sum =
            (LinearSum){0, pattern->is_signed ? -1 : 1, register_at(all, 1), register_at(all, 2)};
        return true;
    case TAKES_SHIFT:
        *sum = (LinearSum){0, 1 << (effect->constant & 15), ABSENT_REGISTER, register_at(all, 1)};
        return effect->constant < 16;
    case TAKES_ACCUMULATOR: effect->result = sum->base = 0; break;
    case TAKES_AND_CONSTANT: sum->base = register_at(all, last - 1); break;
    case TAKES_CONSTANT: break;
    }
    if (pattern->kind == EFFECT_SUM)
        sum->offset = pattern->is_signed ? -effect->constant : effect->constant;
    return true;
}

Effect x86_64_effect(const Disassembler *disassembler, const Instruction *instruction)
{
    X86Operands all = {.disassembler = disassembler, .instruction = instruction};
    /* MC returns some prefixes as instructions of their own. */
    for (size_t at = 0; at < instruction->size; at += all.decoded.size)
        if (!mc_decode(disassembler->mc, instruction->shape + at, instruction->size - at, 0,
                       &all.decoded))
            return (Effect){0};
    const EffectPattern *pattern =
        pattern_named(mc_opcode_name(disassembler->mc, all.decoded.opcode));
    if (!pattern)
        return (Effect){0};
    Effect effect = {.kind = pattern->kind,
                     .sum = {0, 1, ABSENT_REGISTER, ABSENT_REGISTER},
                     .result = register_at(&all, 0),
                     .size = pattern->size,
                     .is_signed = pattern->is_signed};
    if (!read_operands(&all, pattern, &effect))
        return (Effect){0};
    effect.constant &= UINT64_MAX >> (64 - 8 * effect.size);
    return effect;
}
