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
} OperandLayout;

typedef struct {
    const char *name; /* how LLVM's name starts; the rest tells encodings apart */
    EffectKind kind;
    OperandLayout layout;
} EffectPattern;

static const EffectPattern PATTERNS[] = {
    {"MOV64rr", EFFECT_MOVE, TAKES_REGISTER},     {"MOV32rr", EFFECT_MOVE, TAKES_REGISTER},
    {"MOVSX64rr32", EFFECT_MOVE, TAKES_REGISTER}, {"CDQE", EFFECT_MOVE, TAKES_ACCUMULATOR},
    {"MOV64rm", EFFECT_MOVE, TAKES_MEMORY},       {"MOV32rm", EFFECT_MOVE, TAKES_MEMORY},
    {"MOVSX64rm32", EFFECT_MOVE, TAKES_MEMORY},   {"MOVZX32rm", EFFECT_MOVE, TAKES_MEMORY},
    {"LEA64", EFFECT_SUM, TAKES_ADDRESS},         {"MOV32ri", EFFECT_SUM, TAKES_CONSTANT},
    {"MOV64ri", EFFECT_SUM, TAKES_CONSTANT},      {"ADD64rr", EFFECT_SUM, TAKES_TWO_REGISTERS},
    {"INC64m", EFFECT_BUMP, TAKES_MEMORY},        {"POP64r", EFFECT_POP, TAKES_REGISTER},
    {"JMP64r", EFFECT_JUMP, TAKES_REGISTER},      {"JMP64m", EFFECT_JUMP, TAKES_MEMORY},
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
    switch (pattern->layout) {
    case TAKES_REGISTER: sum->base = register_at(all, last); return last < 2;
    case TAKES_MEMORY:
    case TAKES_ADDRESS:
        effect->is_in_memory = pattern->layout == TAKES_MEMORY;
        return read_memory(all, last + 1 - has_constant - MEMORY_OPERANDS, sum);
    case TAKES_TWO_REGISTERS:
        *sum = (LinearSum){0, register_at(all, 1), register_at(all, 2)};
        return true;
    case TAKES_ACCUMULATOR: effect->result = sum->base = 0; break;
    case TAKES_AND_CONSTANT: sum->base = register_at(all, last - 1); break;
    case TAKES_CONSTANT: break;
    }
    if (has_constant)
        sum->offset = (uint64_t)all->decoded.operands[last];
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
                     .sum = {0, ABSENT_REGISTER, ABSENT_REGISTER},
                     .result = register_at(&all, 0)};
    return read_operands(&all, pattern, &effect) ? effect : (Effect){0};
}
