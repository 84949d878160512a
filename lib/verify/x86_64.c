#include "support/reader.h"
#include "verify/machine.h"

enum {
    LOCK = 0xf0,
    ESCAPE = 0x0f,
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    LEA = 0x8d,
    TRAP = 0xcc,
};

static bool is_legacy_prefix(uint8_t byte)
{
    switch (byte) {
    case 0x26:
    case 0x2e:
    case 0x36:
    case 0x3e:
    case 0x64:
    case 0x65:
    case 0x66:
    case 0x67:
    case LOCK:
    case 0xf2:
    case 0xf3: return true;
    default: return false;
    }
}

static size_t count_prefixes(Bytes code)
{
    size_t count = 0;
    while (count < MIN(code.size, LONGEST_INSTRUCTION)
           && (is_legacy_prefix(code.data[count]) || (code.data[count] & 0xf0) == 0x40))
        count++;
    return count;
}

static bool is_rip_relative(uint8_t modrm)
{
    return (modrm & 0xc7) == 0x05;
}

static void take_target(Instruction *instruction, Aim aim, size_t offset, size_t size)
{
    int64_t distance = sign_extend(load_le(instruction->shape + offset, size), (unsigned)size * 8);
    instruction->aim = aim;
    instruction->target = instruction->address + instruction->size + (uint64_t)distance;
    memset(instruction->shape + offset, 0, size);
}

/* jrcxz, the loops and xbegin have no opposite, so they get numbers whose partners are unused. */
static uint32_t lone_condition(const Instruction *instruction, size_t prefixes)
{
    bool counts_in_ecx = memchr(instruction->shape, 0x67, prefixes);
    return (uint32_t)instruction->shape[prefixes] << 8 | (uint32_t)counts_in_ecx << 1;
}

static void read_direct_flow(Instruction *instruction, size_t prefixes)
{
    uint8_t first = instruction->shape[prefixes];
    uint8_t second = instruction->shape[prefixes + 1];
    size_t field = prefixes + 1;
    Aim aim = AIM_BRANCH;
    if (first == CALL) {
        aim = AIM_CALL;
    } else if (first == JUMP || first == SHORT_JUMP) {
        aim = AIM_JUMP;
    } else if ((first & 0xf0) == 0x70) {
        instruction->condition = first;
    } else if (first == ESCAPE && (second & 0xf0) == 0x80) {
        instruction->condition = second - 0x10U;
        field++;
    } else if ((first & 0xfc) == 0xe0 || (first == 0xc7 && second == 0xf8)) {
        instruction->condition = lone_condition(instruction, prefixes);
        field += first == 0xc7;
    } else {
        return;
    }
    take_target(instruction, aim, field, instruction->size - field);
}

static bool stops(const uint8_t *opcode)
{
    unsigned extension = opcode[1] >> 3 & 7;
    switch (opcode[0]) {
    case JUMP:
    case SHORT_JUMP:
    case 0xc2: /* the returns */
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xf4: return true; /* hlt */
    case 0xff: return extension == 4 || extension == 5;
    case ESCAPE: return opcode[1] == 0x0b || opcode[1] == 0xb9 || opcode[1] == 0xff; /* ud2, 1, 0 */
    default: return false;
    }
}

static bool uses_pc(const Disassembler *disassembler, const McInsn *decoded)
{
    for (unsigned i = 0; i < decoded->operand_count; i++)
        if (decoded->register_operands >> i & 1
            && decoded->operands[i] == disassembler->pc_register)
            return true;
    return false;
}

static bool decode(const Disassembler *disassembler, Bytes code, uint64_t address,
                   Instruction *instruction)
{
    size_t prefixes = count_prefixes(code);
    size_t start = 0;
    McInsn decoded;
    /* MC returns some prefixes as instructions of their own. */
    for (;; start += decoded.size) {
        if (!mc_decode(disassembler->mc, code.data + start, code.size - start, address, &decoded))
            return false;
        if (start + decoded.size > prefixes)
            break;
    }
    size_t size = start + decoded.size;
    if (size >= LONGEST_INSTRUCTION)
        return false;
    *instruction = (Instruction){.address = address, .size = (uint8_t)size};
    memcpy(instruction->shape, code.data, size);
    instruction->falls_through = !stops(instruction->shape + prefixes);
    instruction->is_call = decoded.properties & MC_CALL;
    if (!uses_pc(disassembler, &decoded)) {
        read_direct_flow(instruction, prefixes);
        return true;
    }
    size_t field = start + decoded.displacement_offset;
    if (!field || field + 4 > size || !is_rip_relative(code.data[field - 1]))
        return false;
    take_target(instruction, code.data[prefixes] == LEA ? AIM_ADDRESS : AIM_MEMORY, field, 4);
    return true;
}

static bool decode_expansion(Bytes code, uint64_t address, Instruction *instruction)
{
    (void)code, (void)address, (void)instruction;
    return false; /* every address field has its full reach */
}

static size_t count_padding_prefixes(Bytes code)
{
    size_t count = 0;
    while (count < MIN(code.size, LONGEST_INSTRUCTION - 2)
           && (code.data[count] == 0x66 || code.data[count] == 0x2e))
        count++;
    return count;
}

static size_t no_op_size(Bytes code)
{
    size_t at = count_padding_prefixes(code);
    if (at < code.size && code.data[at] == 0x90)
        return at + 1;
    if (at + 3 > code.size || code.data[at] != ESCAPE || code.data[at + 1] != 0x1f)
        return 0;
    unsigned mode = code.data[at + 2] >> 6;
    unsigned base = code.data[at + 2] & 7;
    at += 3;
    if (mode != 3 && base == 4 && at++ < code.size)
        base = code.data[at - 1] & 7;
    at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return at <= code.size ? at : 0;
}

static size_t padding_size(Bytes code)
{
    size_t size = no_op_size(code);
    size_t operand = count_padding_prefixes(code) + 2;
    if (operand < size && code.data[operand] & 0x3b)
        return 0;
    for (size_t at = operand + 1; at < size; at++)
        if (code.data[at])
            return 0;
    return size;
}

static size_t landing_size(Bytes code)
{
    return code.size >= 4 && load_le(code.data, 4) == 0xfa1e0ff3 ? 4 : 0; /* endbr64 */
}

static bool passes_on(Bytes code, uint64_t address, uint64_t *next)
{
    size_t at = code.size && code.data[0] == 0xf2; /* bnd */
    size_t field = at >= code.size ? 0 : code.data[at] == JUMP ? 4 : code.data[at] == SHORT_JUMP;
    if (field && at + 1 + field <= code.size) {
        int64_t distance = sign_extend(load_le(code.data + at + 1, field), (unsigned)field * 8);
        *next = address + at + 1 + field + (uint64_t)distance;
        return true;
    }
    *next = address + no_op_size(code) + landing_size(code);
    return *next != address;
}

static size_t trap_size(Bytes code)
{
    return code.size && code.data[0] == TRAP;
}

static bool read_field(Holding holding, uint32_t original, uint32_t changed, uint64_t site,
                       uint64_t *value)
{
    (void)holding, (void)original;
    *value = site + 4 + (uint64_t)sign_extend(changed, 32);
    return true;
}

static bool is_plain_return(const Instruction *instruction)
{
    return instruction->shape[instruction->size - 1] == 0xc3
           && (instruction->size == 1
               || (instruction->size == 2 && (instruction->shape[0] & 0xfe) == 0xf2));
}

static bool goes_through_slot(const Instruction *instruction)
{
    const uint8_t *opcode = instruction->shape + (instruction->shape[0] == 0xf2); /* bnd */
    return opcode[0] == 0xff && (opcode[1] == 0x15 || opcode[1] == 0x25);
}

/* Steps over some bytes and the 32-bit distance after them, and gives where that leads. */
static uint64_t expect_relative(Reader *reader, uint64_t address, size_t size, uint64_t opcode)
{
    if (read_le(reader, size) != opcode)
        reader_fail(reader);
    int64_t distance = sign_extend(read_le(reader, 4), 32);
    return address + reader->position + (uint64_t)distance;
}

/* `cmp %r11, OPERAND`, with the operand of a near indirect call or jump, which is not r11. */
static bool compares_target(Reader *reader, uint64_t address, const Instruction *guarded)
{
    size_t at = guarded->shape[0] == 0x3e; /* notrack */
    unsigned rex = (guarded->shape[at] & 0xf0) == 0x40 ? guarded->shape[at++] & 3 : 0;
    unsigned modrm = guarded->shape[at + 1];
    if (guarded->shape[at] != 0xff || ((modrm & 0x38) != 0x10 && (modrm & 0x38) != 0x20)
        || (rex & 1 && (modrm & 7) == 3))
        return false;
    uint64_t start = (0x4c | rex) | 0x39 << 8 | ((modrm & 0xc7) | 0x18) << 16;
    if (guarded->aim == AIM_MEMORY)
        return expect_relative(reader, address, 3, start) == guarded->target;
    bool starts_alike = read_le(reader, 3) == start;
    Bytes rest = read_bytes(reader, guarded->size - at - 2);
    return starts_alike && !reader->failed
           && (!rest.size || memcmp(rest.data, guarded->shape + at + 2, rest.size) == 0);
}

static bool decode_guard(Bytes code, uint64_t address, const Instruction *guarded,
                         GuardFields *guard)
{
    enum { LEA_R11 = 0x1d8d4c, JE = 0x840f, JNE = 0x850f };
    Reader reader = reader_of(code);
    guard->expected = expect_relative(&reader, address, 3, LEA_R11);
    if (!compares_target(&reader, address, guarded))
        return false;
    guard->otherwise =
        guarded->is_call ? expect_relative(&reader, address, 2, JNE) : address + code.size;
    guard->direct = guarded->is_call ? expect_relative(&reader, address, 1, CALL)
                                     : expect_relative(&reader, address, 2, JE);
    return !reader.failed && !reader_left(&reader);
}

static FoundReference pc_reference(Holding holding, uint64_t site, const uint8_t *field)
{
    FoundReference reference = {.site = site, .holding = holding};
    read_field(holding, 0, (uint32_t)load_le(field, 4), site, &reference.target);
    return reference;
}

/* Linkers relax these, so the opcode tells what the field is, and the type does not. */
static FoundReference code_reference(const Relocation *relocation)
{
    const uint8_t *field = relocation->bytes;
    uint64_t site = relocation->site;
    uint8_t last = relocation->bytes_before >= 1 ? field[-1] : 0;
    uint8_t before = relocation->bytes_before >= 2 ? field[-2] : 0;
    if (relocation->type == R_X86_64_GOTPCRELX && before == JUMP)
        return pc_reference(HOLDS_BRANCH, site - 1, field - 1);
    if (relocation->type == R_X86_64_REX_GOTPCRELX && last >= 0xc0)
        return (FoundReference){site, 0, HOLDS_WORD_32};
    if (last == CALL || last == JUMP || (before == ESCAPE && (last & 0xf0) == 0x80))
        return pc_reference(HOLDS_BRANCH, site, field);
    if (before == LEA && is_rip_relative(last))
        return pc_reference(HOLDS_PC_ADDRESS, site, field);
    return (FoundReference){0};
}

static FoundReference reference(const Relocation *relocation)
{
    uint64_t site = relocation->site;
    switch (relocation->type) {
    case R_X86_64_64: return (FoundReference){site, 0, HOLDS_WORD_64};
    case R_X86_64_32:
    case R_X86_64_32S: return (FoundReference){site, 0, HOLDS_WORD_32};
    case R_X86_64_GOTOFF64:
        return (FoundReference){site, relocation_value(relocation), HOLDS_FIXED};
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
        return relocation->is_in_code ? code_reference(relocation)
                                      : (FoundReference){site, 0, HOLDS_DISTANCE};
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
        return relocation->is_in_code ? code_reference(relocation) : (FoundReference){0};
    default: return (FoundReference){0};
    }
}

static bool find_pc_address(Bytes code, uint64_t address, size_t *offset, FoundReference *found)
{
    while (*offset + 6 <= code.size) {
        const uint8_t *opcode = memchr(code.data + *offset, LEA, code.size - *offset - 5);
        if (!opcode)
            break;
        *offset = (size_t)(opcode - code.data) + 1;
        if (is_rip_relative(opcode[1])) {
            *found = pc_reference(HOLDS_PC_ADDRESS, address + *offset + 1, opcode + 2);
            return true;
        }
    }
    return false;
}

const Machine verify_x86_64 = {
    .number = EM_X86_64,
    .triple = "x86_64-linux-gnu",
    .features = "",
    .pc_name = "RIP",
    .stack_names = {"RSP"},
    .alignment = 1,
    .relative_type = R_X86_64_RELATIVE,
    .ifunc_type = R_X86_64_IRELATIVE,
    .decode = decode,
    .decode_expansion = decode_expansion,
    .passes_on = passes_on,
    .padding_size = padding_size,
    .trap_size = trap_size,
    .landing_size = landing_size,
    .is_plain_return = is_plain_return,
    .goes_through_slot = goes_through_slot,
    .decode_guard = decode_guard,
    .reference = reference,
    .read_field = read_field,
    .find_pc_address = find_pc_address,
};
