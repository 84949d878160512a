/* Decodes x86-64. LLVM gives an instruction's length and operands, and its opcode says what it does
 * with the address in it. The bytes before the first displacement or immediate settle all of that.
 * They are called its head, and LLVM and capstone are asked once for each head. */
#include "verify/machine/x86_64/x86_64.h"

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

static void read_direct_flow(const uint8_t *bytes, X86Opcode opcode, InstructionPattern *pattern)
{
    size_t field = opcode.end;
    bool is_xbegin = opcode.value == 0xc7 && bytes[field] == 0xf8;
    Flow flow = FLOW_BRANCH;
    if (opcode.value == CALL) {
        flow = FLOW_CALL;
    } else if (opcode.value == JUMP || opcode.value == SHORT_JUMP) {
        flow = FLOW_JUMP;
    } else if (opcode.value >> 4 == 0x7 || opcode.value >> 4 == 0xf8) {
        pattern->condition = 0x70 | (opcode.value & 0xf);
    } else if (opcode.value >> 2 == 0xe0 >> 2 || is_xbegin) {
        /* jrcxz, the loops and xbegin have no opposite, so they get numbers with no partner. */
        bool counts_in_ecx = memchr(bytes, 0x67, opcode.end);
        pattern->condition = opcode.value << 8 | (uint32_t)counts_in_ecx << 1;
        field += is_xbegin;
    } else {
        return;
    }
    pattern->flow = (uint8_t)flow;
    pattern->use = USE_CONTROL;
    pattern->target_offset = (uint8_t)field;
    pattern->target_size = (uint8_t)(pattern->size - field);
}

/* As far as the opcode tells without a distance; read_direct_flow knows the rest. */
static Flow flow_of(const uint8_t *bytes, X86Opcode opcode, const McInsn *decoded)
{
    switch (opcode.value) {
    case 0xc2: /* the returns */
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf: return FLOW_RETURN;
    case 0xf4:   /* hlt */
    case 0x0f0b: /* ud2, ud1, ud0 */
    case 0x0fb9:
    case 0x0fff: return FLOW_TRAP;
    default: break;
    }
    if (opcode.value == 0xff && (bytes[opcode.end] >> 4 & 3) == 2)
        return FLOW_INDIRECT_JUMP;
    if (opcode.value == ABSOLUTE_JUMP && opcode.has_rex2)
        return FLOW_INDIRECT_JUMP; /* its target does not count from its own address */
    return decoded->properties & MC_CALL ? FLOW_INDIRECT_CALL : FLOW_NEXT;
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

static void apply_pattern(const InstructionPattern *pattern, size_t skipped, Bytes code,
                          uint64_t address, Instruction *instruction)
{
    *instruction = (Instruction){.address = address,
                                 .condition = pattern->condition,
                                 .flow = pattern->flow,
                                 .use = pattern->use,
                                 .size = (uint8_t)(skipped + pattern->size),
                                 .is_doubtful = pattern->is_doubtful};
    copy_shape(instruction, code);
    if (pattern->use == USE_NONE)
        return;
    uint8_t *field = instruction->shape + skipped + pattern->target_offset;
    int64_t distance = sign_extend(load_le(field, pattern->target_size), pattern->target_size * 8U);
    instruction->target = address + instruction->size + (uint64_t)distance;
    memset(field, 0, pattern->target_size);
}

/* capstone 4 gets the length of these wrong, so it is not asked. */
static bool is_misread_by_capstone(const uint8_t *bytes, size_t prefixes, X86Opcode opcode,
                                   const InstructionPattern *pattern)
{
    const uint8_t *evex = bytes + prefixes;
    if (opcode.value == 0x0fb9)
        return true; /* ud1, which it reads without operands */
    if (prefixes > 1 && memchr(bytes, OPERAND_SIZE, prefixes) && pattern->use != USE_CONTROL)
        return true; /* an operand size among other prefixes */
    return opcode.value == 0x62 && evex[3] & 0x10 && evex[5] >= 0xc0; /* AVX-512's own rounding */
}

/* Returns the size of the head, or 0 if there is no instruction. */
static size_t read_pattern(Disassembler *disassembler, Bytes code, InstructionPattern *pattern)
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
    *pattern = (InstructionPattern){.written = written_by(disassembler, &decoded),
                                    .size = (uint8_t)size,
                                    .flow = (uint8_t)flow_of(bytes, opcode, &decoded)};
    size_t head = decoded.displacement_size ? start + decoded.displacement_offset : size;
    if (uses_pc(disassembler, &decoded)) {
        if (!head || head + 4 > size || !is_rip_relative(bytes[head - 1]))
            return 0;
        pattern->use = opcode.value == LEA ? USE_ADDRESS : USE_MEMORY;
        pattern->target_offset = (uint8_t)head;
        pattern->target_size = 4;
    } else {
        read_direct_flow(bytes, opcode, pattern);
    }
    Instruction instruction;
    apply_pattern(pattern, 0, code, 0, &instruction);
    /* Processors differ on whether an operand size shortens a branch's distance. */
    pattern->is_doubtful = pattern->target_size == 2;
    /* LLVM may know a branch that this file does not. */
    pattern->is_doubtful |=
        decoded.properties & MC_BRANCH && falls_through(&instruction) && !pattern->use;
    if (!pattern->is_doubtful && !is_misread_by_capstone(bytes, prefixes, opcode, pattern))
        pattern->is_doubtful =
            second_opinion_differs(disassembler->second_opinion, code, &instruction);
    return head;
}

/* A head is kept in one word, with its size in the last byte. */
enum { LONGEST_HEAD = 7 };

static uint64_t head_key(uint64_t bytes, size_t size)
{
    return (bytes & ~(UINT64_MAX << 8 * size)) | (uint64_t)size << 56;
}

static const InstructionPattern *look_up_pattern(Disassembler *disassembler, Bytes code,
                                                 uint64_t bytes, size_t likeliest_head,
                                                 InstructionPattern *unkept)
{
    for (size_t i = 0; i < LONGEST_HEAD; i++) {
        size_t head = (likeliest_head - 1 + i) % LONGEST_HEAD + 1;
        uint32_t index = int_map_get(&disassembler->known, head_key(bytes, head));
        if (index != NO_INDEX)
            return &disassembler->patterns.items[index];
    }
    size_t head = read_pattern(disassembler, code, unkept);
    if (head && head <= LONGEST_HEAD) {
        unkept->head_mask = ~(UINT64_MAX << 8 * head);
        unkept->head = bytes & unkept->head_mask;
        *int_map_slot(disassembler->arena, &disassembler->known, head_key(bytes, head)) =
            (uint32_t)disassembler->patterns.count;
        VEC_PUSH(disassembler->arena, &disassembler->patterns, *unkept);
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
static const InstructionPattern *find_pattern(Disassembler *disassembler, Bytes code,
                                              size_t *skipped, InstructionPattern *unkept)
{
    for (*skipped = 0; *skipped < LONGEST_INSTRUCTION && code.size > 1
                       && load_le(code.data, 2) == (OPERAND_SIZE << 8 | OPERAND_SIZE);
         ++*skipped)
        code = (Bytes){code.data + 1, code.size - 1};
    if (!code.size)
        return NULL;
    uint64_t bytes = code.size >= 8 ? load_le(code.data, 8) : load_le(code.data, code.size);
    size_t head = guess_head(bytes);
    InstructionPattern *recent =
        &disassembler->recent[cache_slot(head_key(bytes, head), RECENT_PATTERN_BITS)];
    const InstructionPattern *pattern = recent;
    if (!recent->head_mask || (bytes & recent->head_mask) != recent->head) {
        pattern = look_up_pattern(disassembler, code, bytes, head, unkept);
        if (pattern)
            *recent = *pattern;
    }
    return pattern && pattern->size <= code.size ? pattern : NULL;
}

bool x86_64_decode(Disassembler *disassembler, Bytes code, uint64_t address,
                   Instruction *instruction)
{
    size_t skipped;
    InstructionPattern unkept;
    const InstructionPattern *pattern = find_pattern(disassembler, code, &skipped, &unkept);
    if (!pattern || skipped + pattern->size >= LONGEST_INSTRUCTION)
        return false;
    apply_pattern(pattern, skipped, code, address, instruction);
    return true;
}

bool x86_64_writes(Disassembler *disassembler, const Instruction *instruction, unsigned number)
{
    size_t skipped;
    InstructionPattern unkept;
    const InstructionPattern *pattern = find_pattern(
        disassembler, (Bytes){instruction->shape, instruction->size}, &skipped, &unkept);
    return !pattern || pattern->written >> number & 1;
}
