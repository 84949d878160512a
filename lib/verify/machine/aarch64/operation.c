/* What AArch64 instructions do with addresses. */
#include "verify/machine/aarch64/operation.h"

enum { ZERO_OR_STACK = 31 };

static uint8_t register_at(uint32_t word, unsigned shift)
{
    return word >> shift & 31;
}

/* For operands in which 31 is the zero register. */
static uint8_t general_at(uint32_t word, unsigned shift)
{
    return register_at(word, shift) == ZERO_OR_STACK ? NO_REGISTER : register_at(word, shift);
}

static LinearSum register_plus(uint8_t base, uint64_t offset)
{
    return (LinearSum){offset, base, NO_REGISTER};
}

static Operation sum_into(uint8_t result, LinearSum sum)
{
    return (Operation){.kind = OPERATION_ADD, .sum = sum, .result = result};
}

/* A load of a general register. One that also changes its base is told without that change. */
static Operation read_load(uint32_t word)
{
    unsigned size_log = word >> 30;
    unsigned operation = word >> 22 & 3;
    LinearSum sum = register_plus(register_at(word, 5), 0);
    if (!operation || (size_log == 3 && operation != 1)) /* stores, prefetches */
        return (Operation){0};
    if (word >> 24 & 1) {
        sum.offset = (uint64_t)(word >> 10 & 0xfff) << size_log;
    } else if ((word & 0x200c00) == 0x200800) {
        sum.index = general_at(word, 16);
    } else if (word >> 21 & 1) { /* atomics */
        return (Operation){0};
    } else if ((word >> 10 & 3) != 1) {
        sum.offset = (uint64_t)sign_extend(word >> 12, 9);
    }
    return (Operation){
        .kind = OPERATION_MOVE, .sum = sum, .result = general_at(word, 0), .is_in_memory = true};
}

static Operation read_arithmetic(uint32_t word)
{
    uint8_t result = register_at(word, 0);
    uint64_t immediate = (uint64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
    if ((word & 0xbf800000) == 0x91000000) /* add, sub with a constant */
        return sum_into(
            result, register_plus(register_at(word, 5), word >> 30 & 1 ? -immediate : immediate));
    if ((word & 0xbf000000) == 0x8b000000) /* with a shifted or extended register */
        return sum_into(result, (LinearSum){0, general_at(word, 5), general_at(word, 16)});
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
        return (Operation){OPERATION_MOVE, register_plus(general_at(word, 16), 0),
                           .result = result};
    if ((word & 0xfffffc00) == 0x93407c00) /* sxtw */
        return (Operation){OPERATION_MOVE, register_plus(general_at(word, 5), 0), .result = result};
    return (Operation){0};
}

Operation aarch64_operation(const Disassembler *disassembler, const Instruction *instruction)
{
    (void)disassembler;
    uint32_t word = (uint32_t)load_le(instruction->shape, 4);
    if (instruction->use == USE_ADDRESS || instruction->use == USE_PAGE)
        return sum_into(general_at(word, 0), register_plus(NO_REGISTER, instruction->target));
    if (instruction->flow == FLOW_INDIRECT_JUMP)
        return (Operation){OPERATION_TRANSFER, register_plus(general_at(word, 5), 0),
                           .result = NO_REGISTER};
    return (word & 0x3e000000) == 0x38000000 ? read_load(word) : read_arithmetic(word);
}
