/* Instructions that are written anew to reach their goal sooner: past a stub, or past a door. */
#include "isa/x86_64/x86_64.h"
#include "support/reader.h"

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
    out[size++] = OP_INDIRECT;
    out[size++] = modrm;
    store_le(out + size, FIELD_SIZE, encoding->target - (encoding->address + size + FIELD_SIZE));
    return size + FIELD_SIZE;
}

size_t x86_encode_table_load(const TableRedirection *redirection, uint8_t out[MAX_ENCODING_SIZE])
{
    enum { NOTRACK = 0x3e, EXTENSION_JMP = 4, MOD_AND_RM = 0xc7, HAS_SIB = 0x04 };
    enum { SCALE_AND_BASE = 0xc7, TIMES_8_WITH_NO_BASE = 0xc5 };
    size_t size = redirection->insn->size;
    Opcode opcode = x86_opcode(redirection->bytes, size);
    bool is_load = opcode.first == OP_MOV_LOAD && opcode.rex & REX_W;
    bool is_jump = opcode.first == OP_INDIRECT && (opcode.second >> 3 & 7) == EXTENSION_JMP;
    if (!is_load && !is_jump)
        return 0;
    /* Some prefixes change the address. Of the others, a compiler writes only these two. */
    bool is_untracked = redirection->bytes[0] == NOTRACK;
    if (opcode.has_rex2 || opcode.prefix_count > (size_t)is_untracked + opcode.has_rex)
        return 0;
    if ((opcode.second & MOD_AND_RM) != HAS_SIB
        || (opcode.modrm[1] & SCALE_AND_BASE) != TIMES_8_WITH_NO_BASE)
        return 0; /* its operand is not table(,%index,8) */
    int64_t table = redirection->distance + sign_extend(load_le(opcode.modrm + 2, FIELD_SIZE), 32);
    if (!fits_signed(table, 32))
        return 0;
    memcpy(out, redirection->bytes, size);
    store_le(out + size - FIELD_SIZE, FIELD_SIZE, (uint64_t)table);
    return size;
}
