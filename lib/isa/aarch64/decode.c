/* LLVM says whether a word is an instruction and lists its registers; its bits say the rest. */
#include "isa/aarch64/aarch64.h"

#include <stdlib.h>

uint64_t a64_register_role(const char *llvm_name)
{
    static const struct {
        const char *name;
        uint64_t role;
    } special[] = {{"FP", UINT64_C(1) << 29},
                   {"LR", UINT64_C(1) << 30 | ROLE_STACK},
                   {"SP", UINT64_C(1) << 31 | ROLE_STACK},
                   {"NZCV", ROLE_FLAGS}};
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (strcmp(llvm_name, special[i].name) == 0)
            return special[i].role;
    if (llvm_name[0] != 'X')
        return 0;
    char *end;
    unsigned long number = strtoul(llvm_name + 1, &end, 10);
    return end > llvm_name + 1 && !*end && number < A64_ZERO_REGISTER ? UINT64_C(1) << number : 0;
}

static Flow flow_of(uint32_t word, A64Shape shape)
{
    if (shape_is_branch(shape))
        return shape == SHAPE_CALL ? FLOW_CALL : shape == SHAPE_JUMP ? FLOW_JUMP : FLOW_BRANCH;
    if ((word & 0xfe000000) == 0xd6000000) { /* br, blr and ret, with or without authentication */
        unsigned operation = bits_of(word, 21, 3);
        return operation == 0   ? FLOW_INDIRECT_JUMP
               : operation == 1 ? FLOW_INDIRECT_CALL
                                : FLOW_RETURN;
    }
    bool is_trap =
        word >> 16 == 0 || (word & 0xffe0001f) == A64_BRK || (word & 0xffe0001f) == 0xd4400000;
    return is_trap ? FLOW_TRAP : FLOW_NEXT;
}

static unsigned exclusive_traits(uint32_t word)
{
    bool is_pair_swap = !(word >> 31) && bits_of(word, 21, 1);
    if ((word & 0x3f800000) != 0x08000000 || is_pair_swap)
        return 0;
    return bits_of(word, 22, 1) ? INSN_EXCLUSIVE_LOAD : INSN_EXCLUSIVE_STORE;
}

/* FEAT_PAuth_LR signs a return address with the address of the signing instruction. */
static bool signs_with_own_address(uint32_t word)
{
    const uint32_t pacm = 0xd50324ff, pacnbiasppc = 0xdac183fe, paciasppc = 0xdac1a3fe,
                   b_key = 1 << 10;
    return word == pacm || (word & ~b_key) == pacnbiasppc || (word & ~b_key) == paciasppc;
}

/* Erratum 835769 of the Cortex-A53 concerns a 64-bit multiplication that adds or subtracts. */
static bool multiplies_and_adds(uint32_t word)
{
    bool has_high_result = bits_of(word, 22, 1);
    return word >> 24 == 0x9b && !has_high_result && bits_of(word, 10, 5) != A64_ZERO_REGISTER;
}

static unsigned traits_of(uint32_t word, A64Shape shape, const McInsn *mc, uint64_t read,
                          uint64_t written)
{
    enum { ALWAYS = 14 };
    bool signs_return_address = (word & 0xffffffbf) == 0xd503233f; /* paciasp, pacibsp */
    bool is_system = (word & 0xffc00000) == 0xd5000000;
    unsigned traits = exclusive_traits(word);
    if (word == A64_NOP)
        return INSN_PADDING;
    if (a64_is_bti(word))
        return INSN_LANDING;
    if (signs_return_address)
        traits |= INSN_LANDING;
    if (read & ROLE_FLAGS || is_system)
        traits |= INSN_READS_FLAGS;
    else if (written & ROLE_FLAGS)
        traits |= INSN_KILLS_FLAGS;
    if ((read | written) & ROLE_STACK || signs_return_address)
        traits |= INSN_USES_STACK;
    if (mc->properties & (MC_LOADS | MC_STORES | MC_SIDE_EFFECTS))
        traits |= INSN_MAY_FAULT;
    if ((word & 0xffe0001f) == 0xd4000001)
        traits |= INSN_SYSTEM_CALL;
    if (multiplies_and_adds(word))
        traits |= INSN_SHUNS_ACCESS;
    if (word == 0xd65f03c0) /* ret x30 */
        traits |= INSN_PLAIN_RETURN;
    if (shape == SHAPE_CONDITION && bits_of(word, 0, 4) >= ALWAYS)
        traits |= INSN_NO_INVERSE;
    /* A literal for a vector register, or a prefetch, leaves no register to reach it with. */
    if (shape == SHAPE_LITERAL
        && (bits_of(word, 26, 1) || word >> 30 == 3 || bits_of(word, 0, 5) == A64_ZERO_REGISTER))
        traits |= INSN_STAYS;
    if (shape == SHAPE_ADR && bits_of(word, 0, 5) == A64_ZERO_REGISTER)
        traits |= INSN_STAYS;
    return traits;
}

bool a64_decode(Decoder *decoder, Bytes code, uint64_t address, Insn *insn)
{
    McInsn mc;
    if (code.size < A64_WORD || address % A64_WORD
        || !mc_decode(decoder->mc, code.data, A64_WORD, address, &mc))
        return false;
    uint32_t word = (uint32_t)load_le(code.data, A64_WORD);
    A64Shape shape = a64_shape(word);
    *insn = (Insn){.address = address, .size = A64_WORD, .flow = flow_of(word, shape)};
    insn->traits =
        traits_of(word, shape, &mc, registers_read(decoder, &mc), registers_written(decoder, &mc))
        & 0xffff;
    bool passes_control_in_known_way = (word & 0xfe000000) == 0xd6000000 || insn->flow == FLOW_TRAP;
    if (signs_with_own_address(word)
        || (shape == SHAPE_OTHER && !passes_control_in_known_way && depends_on_address(&mc)))
        insn->traits |= INSN_UNMOVABLE;
    if (shape == SHAPE_OTHER)
        return true;
    int64_t displacement = (int64_t)(a64_target(word, address) - address);
    insn->displacement = (int32_t)displacement;
    insn->use = shape_is_branch(shape) ? USE_CONTROL
                : shape == SHAPE_ADR   ? USE_ADDRESS
                : shape == SHAPE_ADRP  ? USE_PAGE
                                       : USE_MEMORY;
    if (!fits_signed(displacement, 32))
        insn->traits |= INSN_STAYS;
    return true;
}
