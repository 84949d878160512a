/* LLVM measures an instruction and lists its registers; the opcode bytes say what kind it is. */
#include "isa/x86_64/x86_64.h"

enum { MAX_INSN_SIZE = 15 };

Opcode x86_opcode(const uint8_t *bytes, size_t size)
{
    Opcode opcode = {.prefixes = bytes};
    size_t at = 0;
    for (; at < size && x86_is_prefix(bytes[at]); at++)
        opcode.has_rex = (bytes[at] & 0xf0) == 0x40;
    opcode.rex = opcode.has_rex ? bytes[at - 1] & 15 : 0;
    if (at + 2 < size && bytes[at] == OP_REX2) {
        opcode.has_rex = opcode.has_rex2 = true;
        opcode.rex = bytes[at + 1];
        at += 2;
    }
    opcode.prefix_count = at;
    opcode.first = opcode.rex & REX2_MAP_1 ? OP_ESCAPE : at < size ? bytes[at++] : 0;
    opcode.second = at < size ? bytes[at] : 0;
    opcode.modrm = bytes + at + (opcode.first == OP_ESCAPE);
    return opcode;
}

uint64_t x86_register_role(const char *llvm_name)
{
    static const char *const general[] = {"RAX", "RCX", "RDX", "RBX", "RSP", "RBP", "RSI", "RDI",
                                          "R8",  "R9",  "R10", "R11", "R12", "R13", "R14", "R15",
                                          "R16", "R17", "R18", "R19", "R20", "R21", "R22", "R23",
                                          "R24", "R25", "R26", "R27", "R28", "R29", "R30", "R31"};
    for (size_t i = 0; i < COUNT_OF(general); i++)
        if (strcmp(llvm_name, general[i]) == 0)
            return UINT64_C(1) << i | (strcmp(llvm_name, "RSP") == 0 ? ROLE_STACK : 0);
    return strcmp(llvm_name, "EFLAGS") == 0 ? ROLE_FLAGS
           : strcmp(llvm_name, "RIP") == 0  ? ROLE_PC
                                            : 0;
}

static unsigned extension(const Opcode *opcode)
{
    return opcode->second >> 3 & 7;
}

static bool is_xbegin(const Opcode *opcode)
{
    return opcode->first == OP_MOV_IMMEDIATE && opcode->second == 0xf8;
}

static Flow flow_of(const Opcode *opcode)
{
    uint8_t second = opcode->second;
    switch (opcode->first) {
    case OP_CALL: return FLOW_CALL;
    case OP_JMP:
    case OP_JMP_SHORT: return FLOW_JUMP;
    case 0xc2: /* near, far and interrupt returns */
    case OP_RET:
    case 0xca:
    case 0xcb:
    case 0xcf: return FLOW_RETURN;
    case 0xf4: return FLOW_TRAP;                                         /* hlt */
    case 0xa1: return opcode->has_rex2 ? FLOW_INDIRECT_JUMP : FLOW_NEXT; /* jmpabs */
    case OP_INDIRECT:
        return extension(opcode) / 2 == 1   ? FLOW_INDIRECT_CALL
               : extension(opcode) / 2 == 2 ? FLOW_INDIRECT_JUMP
                                            : FLOW_NEXT;
    case OP_ESCAPE:
        if (second == 0x0b || second == 0xb9 || second == 0xff) /* ud2, ud1, ud0 */
            return FLOW_TRAP;
        return (second & 0xf0) == OP_JCC_NEAR ? FLOW_BRANCH : FLOW_NEXT;
    default:
        return is_short_branch_opcode(opcode->first) || is_xbegin(opcode) ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* add, or, and, sub, xor, cmp, test and neg. Shifts, inc and bt leave some flags as they were. */
static bool kills_flags(const Opcode *opcode)
{
    uint8_t first = opcode->first;
    unsigned operation = first < 0x40 ? first >> 3 : extension(opcode);
    if ((first < 0x40 && (first & 7) < 6) || (first & 0xfc) == 0x80)
        return operation != 2 && operation != 3;
    if ((first & 0xfe) == 0xf6)
        return operation == 0 || operation == 3;             /* test, neg */
    return (first & 0xfe) == 0x84 || (first & 0xfe) == 0xa8; /* test */
}

static bool is_padding(const Opcode *opcode)
{
    for (size_t i = 0; i < opcode->prefix_count; i++)
        if (opcode->prefixes[i] != 0x66 && opcode->prefixes[i] != 0x2e)
            return false;
    return opcode->first == OP_NOP || (opcode->first == OP_ESCAPE && opcode->second == 0x1f);
}

/* LLVM does not list the flags among the registers that these read. */
static bool reads_unlisted_flags(const Opcode *opcode)
{
    enum { OP_PUSHF = 0x9c, OP_FCMOV = 0xda, FCMOV_FORMS = 0xc0 };
    if ((opcode->first & 0xfe) == OP_FCMOV && (opcode->second & 0xe0) == FCMOV_FORMS)
        return true;
    return (opcode->first & 0xfe) == OP_LOOPNE || opcode->first == OP_PUSHF;
}

static unsigned traits_of(const Opcode *opcode, const Insn *insn, const McInsn *mc, uint64_t read,
                          uint64_t written)
{
    bool divides = (opcode->first & 0xfe) == 0xf6 && extension(opcode) >= 6;
    bool is_system_call = opcode->first == OP_ESCAPE && opcode->second == 0x05;
    unsigned traits = 0;
    if (is_padding(opcode))
        return INSN_PADDING;
    if (insn->size == 4 && load_le(opcode->prefixes, 4) == ENDBR64)
        return INSN_LANDING;
    if (read & ROLE_FLAGS || reads_unlisted_flags(opcode))
        traits |= INSN_READS_FLAGS;
    if (kills_flags(opcode))
        traits |= INSN_KILLS_FLAGS;
    if (opcode->prefixes[0] == OP_LOCK)
        traits |= INSN_SKIPPABLE_PREFIX;
    if ((opcode->first & 0xfc) == OP_LOOPNE || is_xbegin(opcode))
        traits |= INSN_NO_INVERSE;
    if ((read | written) & ROLE_STACK)
        traits |= INSN_USES_STACK;
    if (mc->properties & (MC_LOADS | MC_STORES | MC_SIDE_EFFECTS) || divides)
        traits |= INSN_MAY_FAULT;
    if (is_system_call)
        traits |= INSN_SYSTEM_CALL;
    if (opcode->first == OP_RET && !x86_has_prefix(opcode, 0x66))
        traits |= INSN_PLAIN_RETURN;
    if (insn->flow == FLOW_NEXT && depends_on_address(mc) && !is_system_call)
        traits |= INSN_UNMOVABLE;
    return traits;
}

static void set_target(Insn *insn, const uint8_t *bytes, size_t field, TargetUse use)
{
    insn->use = use;
    insn->field = field & 15;
    x86_read_target(insn, bytes);
}

static void find_target(const Opcode *opcode, const McInsn *mc, size_t skipped, uint64_t read,
                        Insn *insn)
{
    if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH) {
        size_t field =
            opcode->prefix_count + (opcode->first == OP_ESCAPE || is_xbegin(opcode) ? 2 : 1);
        set_target(insn, opcode->prefixes, field, USE_CONTROL);
    } else if (read & ROLE_PC && !(insn->traits & INSN_PADDING)) {
        size_t field = skipped + mc->displacement_offset;
        bool is_understood = field && field + FIELD_SIZE <= insn->size
                             && !x86_has_prefix(opcode, 0x67)
                             && modrm_is_rip_relative(opcode->prefixes[field - 1]);
        if (is_understood)
            set_target(insn, opcode->prefixes, field,
                       opcode->first == OP_LEA ? USE_ADDRESS : USE_MEMORY);
        else
            insn->traits |= INSN_UNMOVABLE;
    }
}

bool x86_decode_anew(Decoder *decoder, Bytes code, uint64_t address, Insn *insn)
{
    size_t limit = MIN(code.size, MAX_INSN_SIZE);
    size_t prefix_count = x86_opcode(code.data, limit).prefix_count;

    /* LLVM returns `lock`, and prefixes that mean nothing, as instructions of their own. */
    McInsn mc = {.size = 0};
    size_t skipped = 0;
    do {
        skipped += mc.size;
        if (skipped >= limit
            || !mc_decode(decoder->mc, code.data + skipped, limit - skipped, address + skipped,
                          &mc))
            return false;
    } while (skipped + mc.size <= prefix_count);

    size_t size = skipped + mc.size;
    Opcode opcode = x86_opcode(code.data, size);
    uint64_t read = registers_read(decoder, &mc);
    *insn = (Insn){.address = address, .size = size & 15, .flow = flow_of(&opcode)};
    insn->traits = traits_of(&opcode, insn, &mc, read, registers_written(decoder, &mc)) & 0xffff;
    find_target(&opcode, &mc, skipped, read, insn);
    return true;
}
