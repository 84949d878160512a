/* Calls and jumps that do their stub's work. */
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
