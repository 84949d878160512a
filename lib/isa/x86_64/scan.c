/* Recognising code by its bytes, without decoding it. */
#include "isa/x86_64/x86_64.h"

static uint64_t target_of_field(const uint8_t *field, uint64_t address)
{
    return address + FIELD_SIZE + (uint64_t)sign_extend(load_le(field, FIELD_SIZE), 32);
}

bool x86_stub_slot(Bytes code, uint64_t address, uint64_t *slot, uint32_t *size)
{
    enum { JUMP_SIZE = 6, LOAD_R11 = 0x1d8b4c, RETPOLINE_SIZE = 12 };
    if (code.size >= RETPOLINE_SIZE && load_le(code.data, 3) == LOAD_R11) {
        *slot = target_of_field(code.data + 3, address + 3);
        *size = RETPOLINE_SIZE;
        return true;
    }
    size_t at = 0;
    if (code.size >= 4 && load_le(code.data, 4) == ENDBR64)
        at += 4;
    if (code.size >= at + 6 && load_le(code.data + at, 2) == MOV_R11D) /* mold's index */
        at += 6;
    if (code.size > at && code.data[at] == BND)
        at++;
    if (code.size < at + JUMP_SIZE || code.data[at] != OP_INDIRECT
        || code.data[at + 1] != MODRM_JMP_RIP)
        return false;
    *slot = target_of_field(code.data + at + 2, address + at + 2);
    *size = (uint32_t)at + JUMP_SIZE;
    return true;
}

typedef uint8_t Lanes __attribute__((vector_size(16)));

static Lanes load_lanes(const uint8_t *bytes)
{
    Lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

/* For each of 16 places, whether a call, jump, long branch or pc-relative operand may have its
 * field there, or with `wide_numbers` an instruction that puts 64 bits in a register. */
static Lanes find_fields(const uint8_t *first, bool wide_numbers)
{
    Lanes before = load_lanes(first - 1);
    Lanes two_before = load_lanes(first - 2);
    Lanes hits = (Lanes)(((before & 0xfe) == OP_CALL) | ((before & 0xc7) == 0x05)
                         | ((two_before == OP_ESCAPE) & ((before & 0xf0) == OP_JCC_NEAR)));
    return wide_numbers ? hits | (Lanes)(((before & 0xf8) == 0xb8) & ((two_before & 0xfe) == 0x48))
                        : hits;
}

/* The usual ways to read or write an integer or a vector. Others are too easily seen by chance, and
 * count only once they have been decoded. */
static bool accesses_memory(uint8_t before_opcode, uint8_t opcode)
{
    if (before_opcode == OP_ESCAPE)
        return (opcode & 0xf6) == 0xb6 || opcode == 0x10 || opcode == 0x28 || opcode == 0x6f;
    return (opcode & 0xfc) == 0x88 || opcode == 0x63 || (opcode & 0xfc) == 0x38
           || (opcode & 0xfc) == 0x80 || (opcode & 0xfe) == 0xc6;
}

/* At a fixed address, any four bytes may be an address. */
static void find_numbers(const ScanRequest *request, CandidateVec *found, Arena *arena)
{
    for (size_t at = 0; at + FIELD_SIZE <= request->code.size; at++) {
        uint64_t number = load_le(request->code.data + at, FIELD_SIZE);
        if (range_contains(request->reach, number))
            VEC_PUSH(arena, found, (Candidate){request->own.start + at, number, FORM_ABSOLUTE_32});
    }
}

/* In the large code model, an address is a 64-bit distance from the GOT. */
static void consider_wide_number(const ScanRequest *request, uint64_t site, uint64_t number,
                                 CandidateVec *found, Arena *arena)
{
    uint64_t target = without_tag(request->got + number);
    if (request->got && range_contains(request->reach, target))
        VEC_PUSH(arena, found, (Candidate){site, target, FORM_ABSOLUTE_64});
}

static void consider(const ScanRequest *request, size_t field, CandidateVec *found, Arena *arena)
{
    const uint8_t *bytes = request->code.data + field;
    uint8_t two_before = field >= 2 ? bytes[-2] : 0;
    Candidate candidate = {.site = request->own.start + field};
    if (request->lacks_relocations && (two_before & 0xfe) == 0x48 && (bytes[-1] & 0xf8) == 0xb8
        && field + 8 <= request->code.size)
        consider_wide_number(request, candidate.site, load_le(bytes, 8), found, arena);
    candidate.target = target_of_field(bytes, candidate.site);
    if (!range_contains(request->reach, candidate.target))
        return;
    if (two_before == OP_LEA && modrm_is_rip_relative(bytes[-1]))
        candidate.form = FORM_PC_ADDRESS;
    else if (range_contains(request->own, candidate.target))
        return;
    else if ((bytes[-1] & 0xfe) == OP_CALL
             || (two_before == OP_ESCAPE && (bytes[-1] & 0xf0) == OP_JCC_NEAR))
        candidate.form = FORM_BRANCH;
    else if (modrm_is_rip_relative(bytes[-1])
             && accesses_memory(field >= 3 ? bytes[-3] : 0, two_before))
        candidate.form = FORM_MEMORY;
    else if (modrm_is_rip_relative(bytes[-1]) && request->lacks_relocations)
        candidate.form = FORM_RELATIVE_32;
    if (candidate.form)
        VEC_PUSH(arena, found, candidate);
}

void x86_scan(const ScanRequest *request, CandidateVec *found, Arena *arena)
{
    Bytes code = request->code;
    if (code.size <= FIELD_SIZE)
        return;
    if (request->lacks_relocations && request->is_at_fixed_address)
        find_numbers(request, found, arena);
    consider(request, 1, found, arena);
    size_t field = 2;
    for (; field + sizeof(Lanes) + FIELD_SIZE <= code.size; field += sizeof(Lanes)) {
        Lanes hits = find_fields(code.data + field, request->lacks_relocations) & 1;
        for (size_t half = 0; half < sizeof hits; half += 8)
            for (uint64_t bits = load_le((uint8_t *)&hits + half, 8); bits; bits &= bits - 1)
                consider(request, field + half + (size_t)__builtin_ctzll(bits) / 8, found, arena);
    }
    for (; field + FIELD_SIZE <= code.size; field++)
        consider(request, field, found, arena);
}

bool x86_may_branch_short(Bytes code, uint64_t address, Range targets)
{
    for (size_t at = 0; at + 2 <= code.size; at++)
        if (is_short_branch_opcode(code.data[at])
            && range_contains(targets, address + at + 2 + (uint64_t)(int8_t)code.data[at + 1]))
            return true;
    return false;
}
