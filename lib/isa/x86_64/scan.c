/* Recognising code by its bytes, without decoding it. */
#include "isa/x86_64/x86_64.h"

static uint64_t target_of_field(const uint8_t *field, uint64_t address)
{
    return address + FIELD_SIZE + (uint64_t)sign_extend(load_le(field, FIELD_SIZE), 32);
}

bool x86_stub_slot(Bytes code, uint64_t address, uint64_t *slot, uint32_t *size)
{
    enum { JUMP_SIZE = 6, MOV_R11D = 0xbb41, LOAD_R11 = 0x1d8b4c, RETPOLINE_SIZE = 12, BND = 0xf2 };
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

/* For each of 16 places, whether a call, jump, long branch or lea may have its field there. */
static Lanes find_fields(const uint8_t *first)
{
    Lanes before = load_lanes(first - 1);
    Lanes two_before = load_lanes(first - 2);
    return (Lanes)(((before & 0xfe) == OP_CALL)
                   | ((two_before == OP_ESCAPE) & ((before & 0xf0) == OP_JCC_NEAR))
                   | ((two_before == OP_LEA) & ((before & 0xc7) == 0x05)));
}

typedef struct {
    Bytes code;
    Range own, reach;
    CandidateVec *found;
    Arena *arena;
} ByteScan;

static void consider(const ByteScan *scan, size_t field)
{
    const uint8_t *bytes = scan->code.data + field;
    uint64_t site = scan->own.start + field;
    uint64_t target = target_of_field(bytes, site);
    if (!range_contains(scan->reach, target))
        return;
    uint8_t two_before = field >= 2 ? bytes[-2] : 0;
    if (two_before == OP_LEA && modrm_is_rip_relative(bytes[-1]))
        VEC_PUSH(scan->arena, scan->found, (Candidate){site, target, FORM_PC_ADDRESS});
    else if (!range_contains(scan->own, target)
             && ((bytes[-1] & 0xfe) == OP_CALL
                 || (two_before == OP_ESCAPE && (bytes[-1] & 0xf0) == OP_JCC_NEAR)))
        VEC_PUSH(scan->arena, scan->found, (Candidate){site, target, FORM_BRANCH});
}

void x86_scan(Bytes code, Range own, Range reach, CandidateVec *found, Arena *arena)
{
    ByteScan scan = {code, own, reach, found, arena};
    if (code.size <= FIELD_SIZE)
        return;
    consider(&scan, 1);
    size_t field = 2;
    for (; field + sizeof(Lanes) + FIELD_SIZE <= code.size; field += sizeof(Lanes)) {
        Lanes hits = find_fields(code.data + field) & 1;
        for (size_t half = 0; half < sizeof hits; half += 8)
            for (uint64_t bits = load_le((uint8_t *)&hits + half, 8); bits; bits &= bits - 1)
                consider(&scan, field + half + (size_t)__builtin_ctzll(bits) / 8);
    }
    for (; field + FIELD_SIZE <= code.size; field++)
        consider(&scan, field);
}

bool x86_may_branch_short(Bytes code, uint64_t address, Range targets)
{
    for (size_t at = 0; at + 2 <= code.size; at++)
        if (is_short_branch_opcode(code.data[at])
            && range_contains(targets, address + at + 2 + (uint64_t)(int8_t)code.data[at + 1]))
            return true;
    return false;
}
