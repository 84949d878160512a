/* Few AArch64 instructions depend on their address, and fixed bits tell them apart. */
#include "verify/machine/aarch64/operation.h"

#include <dwarf.h>

#define NO_OP 0xd503201fU
#define ADR 0x10000000U
#define ADR_FIELD 0x60ffffe0U
#define ADD_FIELD 0x003ffc00U
#define PAGE_MASK (~UINT64_C(0xfff))

/* Bytes past the end read as an undefined instruction. */
static uint32_t word_at(Bytes code, size_t index)
{
    return code.size >= 4 * index + 4 ? (uint32_t)load_le(code.data + 4 * index, 4) : UINT32_MAX;
}

static bool is_adr(uint32_t word)
{
    return (word & 0x9f000000) == ADR;
}

static bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

static bool is_add(uint32_t word)
{
    return (word & 0xffc00000) == 0x91000000;
}

static bool is_bti(uint32_t word)
{
    return (word & 0xffffff3f) == 0xd503241f;
}

static bool is_trap(uint32_t word)
{
    return word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000; /* udf, brk */
}

static unsigned destination(uint32_t word)
{
    return word & 31;
}

static unsigned base(uint32_t word)
{
    return word >> 5 & 31;
}

static uint64_t low_12(uint32_t word)
{
    return (word & ADD_FIELD) >> 10;
}

/* Sets the target and what is done with it, and returns the bits that hold the target. */
static uint32_t read_target(uint32_t word, Instruction *instruction)
{
    static const struct {
        uint32_t mask, bits;
        uint8_t shift, width;
        Flow flow;
    } kinds[] = {
        {0xfc000000, 0x14000000, 0, 26, FLOW_JUMP},   /* b */
        {0xfc000000, 0x94000000, 0, 26, FLOW_CALL},   /* bl */
        {0xff00000e, 0x5400000e, 5, 19, FLOW_JUMP},   /* b.al, b.nv */
        {0xff000000, 0x54000000, 5, 19, FLOW_BRANCH}, /* b.cond, bc.cond */
        {0x7e000000, 0x34000000, 5, 19, FLOW_BRANCH}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, 5, 14, FLOW_BRANCH}, /* tbz, tbnz */
        {0x3b000000, 0x18000000, 5, 19, FLOW_NEXT},   /* literal loads */
    };
    uint64_t address = instruction->address;
    if (is_adr(word) || is_adrp(word)) {
        uint64_t distance = (uint64_t)sign_extend((word >> 3 & 0x1ffffc) | (word >> 29 & 3), 21);
        instruction->use = is_adr(word) ? USE_ADDRESS : USE_PAGE;
        instruction->target =
            is_adr(word) ? address + distance : (address & PAGE_MASK) + (distance << 12);
        return ADR_FIELD;
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if ((word & kinds[i].mask) != kinds[i].bits)
            continue;
        instruction->flow = kinds[i].flow;
        instruction->use = kinds[i].flow == FLOW_NEXT ? USE_MEMORY : USE_CONTROL;
        instruction->target =
            address + 4 * (uint64_t)sign_extend(word >> kinds[i].shift, kinds[i].width);
        return ((1U << kinds[i].width) - 1) << kinds[i].shift;
    }
    return 0;
}

static Instruction read_instruction(uint32_t word, uint64_t address)
{
    Instruction instruction = {.address = address, .size = 4};
    uint32_t shape = word & ~read_target(word, &instruction);
    store_le(instruction.shape, 4, shape);
    if ((word & 0xfe000000) == 0xd6000000) { /* to a register */
        unsigned opcode = word >> 21 & 7;
        instruction.flow = opcode == 0   ? FLOW_INDIRECT_JUMP
                           : opcode == 1 ? FLOW_INDIRECT_CALL
                                         : FLOW_RETURN;
    } else if (is_trap(word)) {
        instruction.flow = FLOW_TRAP;
    }
    if (instruction.flow == FLOW_BRANCH) {
        /* Bit 24 inverts those that test a register. */
        bool tests_flags = word >> 24 == 0x54;
        instruction.condition =
            tests_flags ? shape : (shape & 0xfef80000) | destination(word) << 1 | (word >> 24 & 1);
    }
    return instruction;
}

/* FEAT_PAuth_LR signs a return address with the address of the signing instruction, and
 * FEAT_CMPBR has branches of a form of its own. LLVM 19 and capstone 4 do not know them all. */
static bool is_tied_to_its_address(uint32_t word)
{
    return (word & 0xffff9bff) == 0xdac183fe     /* paciasppc and its kin */
           || (word & 0xffc0001f) == 0xf380001f  /* autiasppc, autibsppc */
           || word >> 24 == 0x55                 /* retaasppc, retabsppc */
           || word == 0xd50324ff                 /* pacm */
           || (word & 0x7e000000) == 0x74000000; /* cb<cc> */
}

static bool others_disagree(Disassembler *disassembler, Bytes code, const Instruction *instruction)
{
    McInsn decoded;
    bool seems_plain = instruction->flow == FLOW_NEXT && !instruction->use;
    if (seems_plain && mc_decode(disassembler->mc, code.data, 4, 0, &decoded)
        && decoded.properties & (MC_BRANCH | MC_RETURN))
        return true; /* LLVM knows a branch that this file does not */
    return second_opinion_differs(disassembler->second_opinion, code, instruction);
}

static bool aarch64_decode(Disassembler *disassembler, Bytes code, uint64_t address,
                           Instruction *instruction)
{
    if (code.size < 4 || address % 4)
        return false;
    uint32_t word = word_at(code, 0);
    *instruction = read_instruction(word, address);
    /* Others are asked once for each opcode, which is in the top bits. Below those are operands,
     * except in system instructions and branches to registers. */
    uint32_t opcode = word >> 26 == 0x35 ? word : word & 0xffe00000;
    uint32_t *verdict = int_map_slot(disassembler->arena, &disassembler->known, opcode);
    if (*verdict == NO_INDEX)
        *verdict = others_disagree(disassembler, code, instruction);
    instruction->is_doubtful = *verdict || is_tied_to_its_address(word);
    return true;
}

static bool aarch64_writes(Disassembler *disassembler, const Instruction *instruction,
                           unsigned number)
{
    uint32_t word = (uint32_t)load_le(instruction->shape, 4);
    McInsn decoded;
    bool may_write = number == FLAGS_REGISTER || destination(word) == number || base(word) == number
                     || (word >> 10 & 31) == number || (word >> 16 & 31) == number;
    return may_write
           && (!mc_decode(disassembler->mc, instruction->shape, 4, 0, &decoded)
               || written_by(disassembler, &decoded) >> number & 1);
}

/* The literal load that does what a load from a register plus an offset does. */
static bool as_literal_load(uint32_t word, uint32_t *literal, uint64_t *offset)
{
    static const struct {
        uint32_t with_offset, literal;
        uint8_t scale;
    } loads[] = {
        {0xb9400000, 0x18000000, 4}, /* ldr w */
        {0xf9400000, 0x58000000, 8}, /* ldr x */
        {0xb9800000, 0x98000000, 4}, /* ldrsw */
    };
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        if ((word & 0xffc00000) == loads[i].with_offset) {
            *literal = loads[i].literal | destination(word);
            *offset = low_12(word) * loads[i].scale;
            return true;
        }
    }
    return false;
}

/* A call by way of the link register, or a jump by way of x16, which the ABI gives to veneers. */
static bool decode_far_branch(Bytes code, uint64_t address, Instruction *instruction)
{
    const uint32_t br_x16 = 0xd61f0200, blr_x30 = 0xd63f03c0, b = 0x14000000, bl = 0x94000000;
    uint32_t first = word_at(code, 0), add = word_at(code, 1), last = word_at(code, 2);
    if (last != br_x16 && last != blr_x30)
        return false;
    if (!is_adrp(first) || destination(first) != base(last))
        return false;
    if (!is_add(add) || base(add) != base(last) || destination(add) != base(last))
        return false;
    *instruction = read_instruction(last == br_x16 ? b : bl, address);
    instruction->target = read_instruction(first, address).target + low_12(word_at(code, 1));
    instruction->size = 12;
    return true;
}

/* An expansion is a far branch, or else an adrp followed by an add, a load or both, all through the
 * one register that the result goes to. */
static bool aarch64_decode_expansion(Bytes code, uint64_t address, Instruction *instruction)
{
    uint32_t word = word_at(code, 0);
    unsigned result = destination(word);
    if (decode_far_branch(code, address, instruction))
        return true;
    if (!is_adrp(word) || result == 31 || code.size < 8)
        return false;
    uint64_t target = read_instruction(word, address).target;
    uint32_t shape = ADR | result;
    for (size_t i = 1; i < code.size / 4; i++) {
        word = word_at(code, i);
        uint64_t offset = low_12(word);
        if (!is_adr(shape))
            return false; /* nothing may follow the load */
        if (base(word) != result || destination(word) != result)
            return false;
        if (!is_add(word) && !as_literal_load(word, &shape, &offset))
            return false;
        target += offset;
    }
    *instruction = read_instruction(shape, address);
    instruction->target = target;
    instruction->size = (uint8_t)code.size;
    return code.size == 8 || code.size == 12;
}

static bool aarch64_passes_on(Bytes code, uint64_t address, uint64_t *next)
{
    Instruction instruction = read_instruction(word_at(code, 0), address);
    decode_far_branch(code, address, &instruction);
    /* `adr x16; br x16` counts as a jump, since its copy may take the far form, which reads as
     * one. */
    if (is_adr(word_at(code, 0)) && destination(word_at(code, 0)) == 16
        && word_at(code, 1) == 0xd61f0200) /* br x16 */
        instruction.flow = FLOW_JUMP;
    *next = instruction.flow == FLOW_JUMP ? instruction.target : address + 4;
    return instruction.flow == FLOW_JUMP || word_at(code, 0) == NO_OP || is_bti(word_at(code, 0));
}

static size_t aarch64_padding_size(Bytes code)
{
    return word_at(code, 0) == NO_OP ? 4 : 0;
}

static size_t aarch64_trap_size(Bytes code)
{
    return is_trap(word_at(code, 0)) ? 4 : 0;
}

static size_t aarch64_landing_size(Bytes code)
{
    uint32_t word = word_at(code, 0);
    return is_bti(word) || word == 0xd503233f || word == 0xd503237f ? 4 : 0; /* paciasp, pacibsp */
}

static size_t aarch64_skippable_prefix_size(const Instruction *instruction)
{
    (void)instruction;
    return 0;
}

static bool aarch64_is_plain_return(const Instruction *instruction)
{
    return load_le(instruction->shape, 4) == 0xd65f03c0;
}

static bool aarch64_is_system_call(const Instruction *instruction)
{
    return load_le(instruction->shape, 4) == 0xd4000001; /* svc #0 */
}

static uint64_t aarch64_stub_slot(Bytes code, uint64_t address)
{
    uint32_t page = word_at(code, 0), load = word_at(code, 1);
    bool is_stub = is_adrp(page) && destination(page) == 16
                   && (load & 0xffc003ff) == 0xf9400211 /* ldr x17, [x16, ...] */
                   && is_add(word_at(code, 2)) && destination(word_at(code, 2)) == 16
                   && word_at(code, 3) == 0xd61f0220; /* br x17 */
    return is_stub ? read_instruction(page, address).target + 8 * (uint64_t)low_12(load) : 0;
}

static bool aarch64_goes_where_stub_does(const Instruction *instruction, const Instruction *jump)
{
    return load_le(jump->shape, 4) == 0xd61f0220 && load_le(instruction->shape, 4) == 0xd63f0220;
}

static bool aarch64_reads_other_table(const Instruction *original, Bytes code, uint64_t *distance)
{
    (void)original, (void)code;
    *distance = 0;
    return false; /* a load with an index has no displacement */
}

static bool aarch64_read_field(Form form, uint32_t original, uint32_t changed, uint64_t site,
                               uint64_t *value)
{
    Instruction instruction = {.address = site};
    uint32_t field = form == FORM_PAGE_OFFSET ? ADD_FIELD : read_target(changed, &instruction);
    *value = form == FORM_PAGE_OFFSET ? low_12(changed) : instruction.target;
    return !((original ^ changed) & ~field);
}

/* Linkers relax these, so the instruction tells what the field is, and the type does not. */
static FoundReference code_reference(const Relocation *relocation)
{
    uint32_t word = (uint32_t)load_le(relocation->bytes, 4);
    uint64_t site = relocation->site;
    uint64_t wanted = relocation_value(relocation);
    Instruction instruction = read_instruction(word, site);
    switch (instruction.use) {
    case USE_CONTROL: return (FoundReference){site, instruction.target, FORM_BRANCH};
    case USE_ADDRESS:
        /* The cure for erratum 843419 turns an adrp into an adr of the page. */
        return relocation->type == R_AARCH64_ADR_PREL_PG_HI21
                   ? (FoundReference){site, wanted, FORM_FIXED}
                   : (FoundReference){site, instruction.target, FORM_PC_ADDRESS};
    case USE_PAGE:
        return (FoundReference){site, wanted,
                                instruction.target == (wanted & PAGE_MASK) ? FORM_PAGE : FORM_NONE};
    default:
        return (FoundReference){
            site, wanted,
            is_add(word) && low_12(word) == (wanted & ~PAGE_MASK) ? FORM_PAGE_OFFSET : FORM_NONE};
    }
}

static FoundReference aarch64_reference(const Relocation *relocation)
{
    uint64_t site = relocation->site;
    switch (relocation->type) {
    case R_AARCH64_ABS64: return (FoundReference){site, 0, FORM_ABSOLUTE_64};
    case R_AARCH64_ABS32: return (FoundReference){site, 0, FORM_ABSOLUTE_32};
    case R_AARCH64_PREL32: return (FoundReference){site, 0, FORM_RELATIVE_32};
    case R_AARCH64_MOVW_UABS_G0_NC:
        return (FoundReference){site, relocation_value(relocation), FORM_FIXED};
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
    case R_AARCH64_CONDBR19:
    case R_AARCH64_TSTBR14:
    case R_AARCH64_ADR_PREL_LO21:
    case R_AARCH64_ADR_PREL_PG_HI21:
    case R_AARCH64_ADR_PREL_PG_HI21_NC:
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_ADR_GOT_PAGE:
    case R_AARCH64_LD64_GOT_LO12_NC: return code_reference(relocation);
    default: return (FoundReference){0};
    }
}

/* An instruction is one word, and a relocation names its start. */
static bool aarch64_holds(const Disassembler *disassembler, const Instruction *instruction,
                          const FoundReference *reference)
{
    (void)disassembler;
    return instruction->address == reference->site;
}

static bool is_bl(uint32_t word)
{
    return word >> 26 == 0x25;
}

static bool find_word(bool (*is_wanted)(uint32_t), Bytes code, uint64_t address, size_t *offset,
                      FoundReference *found)
{
    while (*offset + 4 <= code.size) {
        uint32_t word = (uint32_t)load_le(code.data + *offset, 4);
        found->site = address + *offset;
        *offset += 4;
        if (is_wanted(word)) {
            found->target = read_instruction(word, found->site).target;
            return true;
        }
    }
    return false;
}

static bool aarch64_find_pc_address(Bytes code, uint64_t address, size_t *offset,
                                    FoundReference *found)
{
    found->form = FORM_PC_ADDRESS;
    return find_word(is_adr, code, address, offset, found);
}

static bool aarch64_find_call(Bytes code, uint64_t address, size_t *offset, FoundReference *found)
{
    found->form = FORM_BRANCH;
    return find_word(is_bl, code, address, offset, found);
}

enum { DWARF_SP = 31 };
static const uint8_t FRAME_ON_ENTRY[] = {DW_CFA_def_cfa, DWARF_SP, 0};

static const char REGISTER_NAMES[] =
    "X0 X1 X2 X3 X4 X5 X6 X7 X8 X9 X10 X11 X12 X13 X14 X15 X16 X17 X18 X19 X20 "
    "X21 X22 X23 X24 X25 X26 X27 X28 FP LR SP ";

const Machine verify_aarch64 = {
    EM_AARCH64,          /* number */
    "aarch64-linux-gnu", /* triple */
    "+all",              /* features */
    "",                  /* pc_name */
    "NZCV",              /* flags_name */
    REGISTER_NAMES,
    0x3ff80000,          /* preserved_registers: x19 to x29 */
    31,                  /* stack_register */
    30,                  /* link_register */
    NO_REGISTER,         /* split_stack_register */
    true,                /* splits_addresses */
    4,                   /* alignment */
    0,                   /* first_field */
    0,                   /* last_field */
    R_AARCH64_RELATIVE,  /* relative_relocation */
    R_AARCH64_ABS64,     /* pointer_relocation */
    R_AARCH64_IRELATIVE, /* ifunc_relocation */
    R_AARCH64_JUMP_SLOT, /* jump_slot_relocation */
    &aarch64_capstone,
    {FRAME_ON_ENTRY, sizeof FRAME_ON_ENTRY},
    aarch64_decode,
    aarch64_writes,
    aarch64_operation,
    aarch64_decode_expansion,
    aarch64_passes_on,
    aarch64_padding_size,
    aarch64_trap_size,
    aarch64_landing_size,
    aarch64_skippable_prefix_size,
    aarch64_is_plain_return,
    aarch64_is_system_call,
    aarch64_stub_slot,
    aarch64_goes_where_stub_does,
    aarch64_reads_other_table,
    aarch64_reference,
    aarch64_holds,
    aarch64_read_field,
    aarch64_find_pc_address,
    aarch64_find_call,
};
