/* Quicker forms of calls and indirect jumps. */
#include "isa/x86_64/x86_64.h"
#include "support/reader.h"

enum {
    NOTRACK = 0x3e,
    REX = 0x40,
    REX_WIDE_HIGH_REGISTER = 0x4c,
    OP_CMP = 0x39,
    R11_FIELD = 3 << 3
};
enum { EQUAL = 4, UNEQUAL = 5 };

/* Appends opcode bytes and a distance to `target`. Returns the new size. */
static size_t put_relative(uint8_t *out, size_t size, uint64_t address, Bytes opcode,
                           uint64_t target)
{
    memcpy(out + size, opcode.data, opcode.size);
    size += opcode.size + FIELD_SIZE;
    store_le(out + size - FIELD_SIZE, FIELD_SIZE, target - (address + size));
    return size;
}

#define OPCODE(...)                                                      \
    (Bytes)                                                              \
    {                                                                    \
        (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}) \
    }

size_t x86_encode_through_slot(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE])
{
    enum { MOV_SIZE = 6 };
    uint8_t modrm = encoding->insn->flow == FLOW_CALL ? MODRM_CALL_RIP : MODRM_JMP_RIP;
    Reader stub = reader_of(encoding->stub);
    if (reader_left(&stub) >= 4 && load_le(encoding->stub.data, 4) == ENDBR64)
        read_bytes(&stub, 4);
    size_t size = 0;
    if (reader_left(&stub) >= MOV_SIZE
        && load_le(encoding->stub.data + stub.position, 2) == MOV_R11D) {
        size = MOV_SIZE;
        memcpy(out, read_bytes(&stub, size).data, size);
    }
    uint64_t opcode = read_le(&stub, 1);
    if ((opcode == BND ? read_le(&stub, 1) : opcode) != OP_INDIRECT)
        return 0;
    return put_relative(out, size, encoding->address, OPCODE(OP_INDIRECT, modrm), encoding->target);
}

/* `cmp %r11, OPERAND`. 0 for an operand with a segment or another size, and for a far jump. */
static size_t put_comparison(const Guard *guard, uint8_t *out, size_t size)
{
    const uint8_t *at = guard->bytes + (guard->bytes[0] == NOTRACK);
    uint8_t extensions = (*at & 0xf0) == REX ? *at++ & 3 : 0;
    if (at[0] != OP_INDIRECT || at[1] & 1 << 3)
        return 0;
    at++;
    size_t operand_size = (size_t)(guard->bytes + guard->insn->size - at);
    const uint8_t start[] = {REX_WIDE_HIGH_REGISTER | extensions, OP_CMP, (*at & 0xc7) | R11_FIELD};
    if (guard->insn->use == USE_MEMORY)
        return put_relative(out, size, guard->address, (Bytes){start, sizeof start},
                            insn_target(guard->insn));
    memcpy(out + size, start, sizeof start);
    memcpy(out + size + sizeof start, at + 1, operand_size - 1);
    return size + sizeof start + operand_size - 1;
}

size_t x86_encode_guard(const Guard *guard, uint8_t out[MAX_ENCODING_SIZE])
{
    uint64_t address = guard->address;
    size_t size = put_relative(
        out, 0, address, OPCODE(REX_WIDE_HIGH_REGISTER, OP_LEA, R11_FIELD | 5), guard->expected);
    size = put_comparison(guard, out, size);
    if (!size)
        return 0;
    if (!insn_is_call(guard->insn))
        return put_relative(out, size, address, OPCODE(OP_ESCAPE, OP_JCC_NEAR | EQUAL),
                            guard->direct);
    size = put_relative(out, size, address, OPCODE(OP_ESCAPE, OP_JCC_NEAR | UNEQUAL),
                        guard->otherwise);
    return put_relative(out, size, address, OPCODE(OP_CALL), guard->direct);
}
