/* x86-64. LLVM gives an instruction's length and operands, and its opcode says what it does with
 * the address in it. The bytes before the first displacement or immediate settle all of that, so
 * LLVM and capstone are asked once for each such head. */
#include "support/reader.h"
#include "verify/machine/machine.h"

enum {
    LOCK = 0xf0,
    OPERAND_SIZE = 0x66,
    REX2 = 0xd5,
    ABSOLUTE_JUMP = 0xa1, /* after REX2 */
    ESCAPE = 0x0f,
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    LEA = 0x8d,
    TRAP = 0xcc,
};

/* Relocations that older <elf.h> lack: GOTPCRELX for instructions with APX prefixes. */
enum { CODE_4_GOTPCRELX = 43, CODE_5_GOTPCRELX = 46, CODE_6_GOTPCRELX = 49 };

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

typedef struct {
    unsigned value; /* with ESCAPE in its high byte, if it is in that map */
    size_t end;     /* the offset of what follows it */
    bool has_rex2;
} X86Opcode;

/* `bytes` has zeros past the instruction. */
static X86Opcode read_opcode(const uint8_t *bytes, size_t prefixes)
{
    const uint8_t *at = bytes + prefixes;
    if (at[0] == REX2)
        return (X86Opcode){(at[1] & 0x80 ? ESCAPE << 8 : 0) | at[2], prefixes + 3, true};
    return at[0] == ESCAPE ? (X86Opcode){ESCAPE << 8 | at[1], prefixes + 2, false}
                           : (X86Opcode){at[0], prefixes + 1, false};
}

static void read_direct_flow(const uint8_t *bytes, X86Opcode opcode, InstructionForm *form)
{
    size_t field = opcode.end;
    bool is_xbegin = opcode.value == 0xc7 && bytes[field] == 0xf8;
    Aim aim = AIM_BRANCH;
    if (opcode.value == CALL) {
        aim = AIM_CALL;
    } else if (opcode.value == JUMP || opcode.value == SHORT_JUMP) {
        aim = AIM_JUMP;
    } else if (opcode.value >> 4 == 0x7 || opcode.value >> 4 == 0xf8) {
        form->condition = 0x70 | (opcode.value & 0xf);
    } else if (opcode.value >> 2 == 0xe0 >> 2 || is_xbegin) {
        /* jrcxz, the loops and xbegin have no opposite, so they get numbers with no partner. */
        bool counts_in_ecx = memchr(bytes, 0x67, opcode.end);
        form->condition = opcode.value << 8 | (uint32_t)counts_in_ecx << 1;
        field += is_xbegin;
    } else {
        return;
    }
    form->aim = (uint8_t)aim;
    form->target_offset = (uint8_t)field;
    form->target_size = (uint8_t)(form->size - field);
}

static bool stops(X86Opcode opcode)
{
    switch (opcode.value) {
    case JUMP:
    case SHORT_JUMP:
    case 0xc2: /* the returns */
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xf4:   /* hlt */
    case 0x0f0b: /* ud2, ud1, ud0 */
    case 0x0fb9:
    case 0x0fff: return true;
    default: return opcode.value == ABSOLUTE_JUMP && opcode.has_rex2;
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

/* In two words, since a copy of varying size is slow. */
static void copy_shape(Instruction *instruction, Bytes code)
{
    unsigned size = instruction->size;
    if (code.size < LONGEST_INSTRUCTION) {
        memcpy(instruction->shape, code.data, size);
        return;
    }
    store_le(instruction->shape, 8, load_le(code.data, 8) & UINT64_MAX >> (64 - 8 * MIN(size, 8U)));
    store_le(instruction->shape + 8, 8,
             load_le(code.data + 8, 8) & ~(UINT64_MAX << 8 * (MAX(size, 8U) - 8)));
}

static void apply_form(const InstructionForm *form, size_t skipped, Bytes code, uint64_t address,
                       Instruction *instruction)
{
    *instruction = (Instruction){.address = address,
                                 .condition = form->condition,
                                 .aim = form->aim,
                                 .size = (uint8_t)(skipped + form->size),
                                 .falls_through = form->falls_through,
                                 .is_call = form->is_call,
                                 .is_indirect_jump = form->is_indirect_jump,
                                 .is_doubtful = form->is_doubtful};
    copy_shape(instruction, code);
    if (form->aim == AIM_NONE)
        return;
    uint8_t *field = instruction->shape + skipped + form->target_offset;
    int64_t distance = sign_extend(load_le(field, form->target_size), form->target_size * 8U);
    instruction->target = address + instruction->size + (uint64_t)distance;
    memset(field, 0, form->target_size);
}

/* capstone 4 gets the length of these wrong, so it is not asked: ud1, which it reads without
 * operands; an operand size among other prefixes; and AVX-512's embedded rounding. */
static bool is_misread_by_capstone(const uint8_t *bytes, size_t prefixes, X86Opcode opcode,
                                   const InstructionForm *form)
{
    bool is_branch = form->aim == AIM_JUMP || form->aim == AIM_BRANCH || form->aim == AIM_CALL;
    const uint8_t *evex = bytes + prefixes;
    return opcode.value == 0x0fb9
           || (prefixes > 1 && memchr(bytes, OPERAND_SIZE, prefixes) && !is_branch)
           || (opcode.value == 0x62 && evex[3] & 0x10 && evex[5] >= 0xc0);
}

/* Returns the size of the head, or 0 if there is no instruction. */
static size_t read_form(Disassembler *disassembler, Bytes code, InstructionForm *form)
{
    size_t prefixes = count_prefixes(code);
    size_t start = 0;
    McInsn decoded;
    /* MC returns some prefixes as instructions of their own. */
    for (;; start += decoded.size) {
        if (!mc_decode(disassembler->mc, code.data + start, code.size - start, 0, &decoded))
            return 0;
        if (start + decoded.size > prefixes)
            break;
    }
    size_t size = start + decoded.size;
    if (size >= LONGEST_INSTRUCTION)
        return 0;
    uint8_t bytes[LONGEST_INSTRUCTION + 4] = {0};
    memcpy(bytes, code.data, size);
    X86Opcode opcode = read_opcode(bytes, prefixes);
    bool is_indirect_jump = opcode.value == 0xff && (bytes[opcode.end] >> 4 & 3) == 2;
    *form = (InstructionForm){.written = written_by(disassembler, &decoded),
                              .size = (uint8_t)size,
                              .falls_through = !is_indirect_jump && !stops(opcode),
                              .is_call = decoded.properties & MC_CALL,
                              .is_indirect_jump = is_indirect_jump};
    size_t head = decoded.displacement_size ? start + decoded.displacement_offset : size;
    if (uses_pc(disassembler, &decoded)) {
        if (!head || head + 4 > size || !is_rip_relative(bytes[head - 1]))
            return 0;
        form->aim = opcode.value == LEA ? AIM_ADDRESS : AIM_MEMORY;
        form->target_offset = (uint8_t)head;
        form->target_size = 4;
    } else {
        read_direct_flow(bytes, opcode, form);
    }
    Instruction instruction;
    apply_form(form, 0, code, 0, &instruction);
    /* Processors differ on whether an operand size shortens a branch's distance. */
    form->is_doubtful =
        form->target_size == 2
        || (decoded.properties & MC_BRANCH && form->falls_through && !form->aim)
        || (!is_misread_by_capstone(bytes, prefixes, opcode, form)
            && second_opinion_differs(disassembler->second_opinion, code, &instruction));
    return head;
}

/* A head is kept in one word, with its size in the last byte. */
enum { LONGEST_HEAD = 7 };

static uint64_t head_key(uint64_t bytes, size_t size)
{
    return (bytes & ~(UINT64_MAX << 8 * size)) | (uint64_t)size << 56;
}

static const InstructionForm *look_up_form(Disassembler *disassembler, Bytes code, uint64_t bytes,
                                           size_t likeliest_head, InstructionForm *unkept)
{
    for (size_t i = 0; i < LONGEST_HEAD; i++) {
        size_t head = (likeliest_head - 1 + i) % LONGEST_HEAD + 1;
        uint32_t index = int_map_get(&disassembler->known, head_key(bytes, head));
        if (index != NO_INDEX)
            return &disassembler->forms.items[index];
    }
    size_t head = read_form(disassembler, code, unkept);
    if (head && head <= LONGEST_HEAD) {
        unkept->head_mask = ~(UINT64_MAX << 8 * head);
        unkept->head = bytes & unkept->head_mask;
        *int_map_slot(disassembler->arena, &disassembler->known, head_key(bytes, head)) =
            (uint32_t)disassembler->forms.count;
        VEC_PUSH(disassembler->arena, &disassembler->forms, *unkept);
    }
    return head ? unkept : NULL;
}

/* A guess, which costs only time if it is wrong. A table spares the mispredicted branches. */
static size_t guess_head(uint64_t bytes)
{
    /* A bit for each opcode below 0x100 that has a ModRM byte. */
    static const uint64_t has_modrm[] = {0x0f0f0f0f0f0f0f0f, 0x00000a0800000000, 0x000000000000ffff,
                                         0xc0c00000ff0f00c3};
    size_t size = (bytes & 0xff) == OPERAND_SIZE;
    size += (bytes >> 8 * size & 0xf0) == 0x40;
    unsigned opcode = bytes >> 8 * size++ & 0xff;
    bool is_escaped = opcode == ESCAPE;
    bool is_near_branch = (bytes >> 8 * size & 0xf0) == 0x80;
    size += is_escaped;
    unsigned modrm = bytes >> 8 * size & 0xff;
    size_t operands = 1 + ((modrm < 0xc0) & ((modrm & 7) == 4));
    return size
           + operands
                 * ((has_modrm[opcode / 64] >> opcode % 64 & 1) | (is_escaped & !is_near_branch));
}

/* `*skipped` gets the number of repeated prefixes, which only lengthen padding. */
static const InstructionForm *find_form(Disassembler *disassembler, Bytes code, size_t *skipped,
                                        InstructionForm *unkept)
{
    for (*skipped = 0; *skipped < LONGEST_INSTRUCTION && code.size > 1
                       && load_le(code.data, 2) == (OPERAND_SIZE << 8 | OPERAND_SIZE);
         ++*skipped)
        code = (Bytes){code.data + 1, code.size - 1};
    if (!code.size)
        return NULL;
    uint64_t bytes = code.size >= 8 ? load_le(code.data, 8) : load_le(code.data, code.size);
    size_t head = guess_head(bytes);
    InstructionForm *recent =
        &disassembler->recent[cache_slot(head_key(bytes, head), RECENT_FORM_BITS)];
    const InstructionForm *form = recent;
    if (!recent->head_mask || (bytes & recent->head_mask) != recent->head) {
        form = look_up_form(disassembler, code, bytes, head, unkept);
        if (form)
            *recent = *form;
    }
    return form && form->size <= code.size ? form : NULL;
}

static bool decode(Disassembler *disassembler, Bytes code, uint64_t address,
                   Instruction *instruction)
{
    size_t skipped;
    InstructionForm unkept;
    const InstructionForm *form = find_form(disassembler, code, &skipped, &unkept);
    if (!form || skipped + form->size >= LONGEST_INSTRUCTION)
        return false;
    apply_form(form, skipped, code, address, instruction);
    return true;
}

static bool writes(Disassembler *disassembler, const Instruction *instruction, unsigned number)
{
    size_t skipped;
    InstructionForm unkept;
    const InstructionForm *form =
        find_form(disassembler, (Bytes){instruction->shape, instruction->size}, &skipped, &unkept);
    return !form || form->written >> number & 1;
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

static bool goes_where_stub_does(const Instruction *instruction, const Instruction *jump)
{
    return goes_through_slot(instruction) && goes_through_slot(jump)
           && instruction->target == jump->target;
}

static uint64_t stub_slot(Bytes code, uint64_t address)
{
    Reader reader = reader_of(code);
    if (code.size > 2 && load_le(code.data, 2) == 0xbb41) /* mov $index, %r11d */
        read_bytes(&reader, 6);
    uint64_t opcode = read_le(&reader, 1);
    opcode = opcode == 0xf2 ? read_le(&reader, 2) : opcode | read_le(&reader, 1) << 8; /* bnd */
    int64_t distance = sign_extend(read_le(&reader, 4), 32);
    return opcode == 0x25ff && !reader.failed ? address + reader.position + (uint64_t)distance : 0;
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
static FoundReference code_reference(const Relocation *relocation, uint32_t type)
{
    const uint8_t *field = relocation->bytes;
    uint64_t site = relocation->site;
    uint8_t last = relocation->bytes_before >= 1 ? field[-1] : 0;
    uint8_t before = relocation->bytes_before >= 2 ? field[-2] : 0;
    if (type == R_X86_64_GOTPCRELX && before == JUMP)
        return pc_reference(HOLDS_BRANCH, site - 1, field - 1);
    if (type >= R_X86_64_REX_GOTPCRELX && last >= 0xc0)
        return (FoundReference){site, 0, HOLDS_WORD_32};
    if (last == CALL || last == JUMP || (before == ESCAPE && (last & 0xf0) == 0x80))
        return pc_reference(HOLDS_BRANCH, site, field);
    if (before == LEA && is_rip_relative(last))
        return pc_reference(HOLDS_PC_ADDRESS, site, field);
    /* mov and movzx, which have no immediate to hide where the instruction ends. */
    if ((before == 0x8b || (before & 0xfe) == 0xb6) && is_rip_relative(last))
        return pc_reference(HOLDS_LOAD, site, field);
    return (FoundReference){0};
}

static FoundReference reference(const Relocation *relocation)
{
    uint64_t site = relocation->site;
    /* The GNU ld of RHEL 8 leaves this bit set in the types of those that it has relaxed. */
    uint32_t type = relocation->type & ~0x80U;
    switch (type) {
    case R_X86_64_64: return (FoundReference){site, 0, HOLDS_WORD_64};
    case R_X86_64_32:
    case R_X86_64_32S: return (FoundReference){site, 0, HOLDS_WORD_32};
    case R_X86_64_GOTOFF64:
        return (FoundReference){site, relocation_value(relocation), HOLDS_FIXED};
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
        return relocation->is_in_code ? code_reference(relocation, type)
                                      : (FoundReference){site, 0, HOLDS_DISTANCE};
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
    case CODE_4_GOTPCRELX:
    case CODE_5_GOTPCRELX:
    case CODE_6_GOTPCRELX:
        return relocation->is_in_code ? code_reference(relocation, type) : (FoundReference){0};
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
    .flags_name = "EFLAGS",
    .register_names = "RAX RCX RDX RBX RSP RBP RSI RDI R8 R9 R10 R11 R12 R13 R14 R15 R16 R17 R18 "
                      "R19 R20 R21 R22 R23 R24 R25 R26 R27 R28 R29 R30 R31 ",
    .preserved_registers = 0xf028, /* rbx, rbp, r12 to r15 */
    .stack_register = 4,
    .link_register = ABSENT_REGISTER,
    .split_stack_register = 11,
    .alignment = 1,
    .relative_type = R_X86_64_RELATIVE,
    .pointer_type = R_X86_64_64,
    .ifunc_type = R_X86_64_IRELATIVE,
    .decode = decode,
    .writes = writes,
    .effect = x86_64_effect,
    .decode_expansion = decode_expansion,
    .passes_on = passes_on,
    .padding_size = padding_size,
    .trap_size = trap_size,
    .landing_size = landing_size,
    .is_plain_return = is_plain_return,
    .stub_slot = stub_slot,
    .goes_where_stub_does = goes_where_stub_does,
    .decode_guard = decode_guard,
    .reference = reference,
    .read_field = read_field,
    .find_pc_address = find_pc_address,
};
