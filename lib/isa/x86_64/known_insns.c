/* Programs use few forms of instruction, again and again. All that an Insn says but its target
 * follows from the bytes before the displacement and the immediate, so LLVM is asked once for each.
 */
#include "isa/x86_64/x86_64.h"

/* A key is one word, whose last byte holds the number of the others. */
enum { MAX_KEY_SIZE = 7 };

static bool surely_lacks_modrm(const uint8_t *opcode)
{
    uint8_t first = opcode[0];
    if (first == OP_ESCAPE)
        return (opcode[1] & 0xf0) == OP_JCC_NEAR;
    if ((first & 0xf0) == 0x50 || (first & 0xf0) == 0xb0)
        return true; /* push, pop, or mov of an immediate to a register */
    if ((first & 0xf0) == OP_JCC_SHORT || (first & 0xfc) == OP_CALL)
        return true; /* a direct branch, call or jump */
    return first == OP_RET || first == OP_NOP || first == OP_INT3;
}

/* The bytes before the displacement and the immediate, and their number; or 0 if they do not fit a
 * key. A byte too many does no harm. */
static uint64_t key_of(const uint8_t *bytes)
{
    size_t size = 0;
    while (size < MAX_KEY_SIZE && x86_is_prefix(bytes[size]))
        size++;
    const uint8_t *opcode = bytes + size;
    bool is_extended = (opcode[0] & 0xfe) == 0xc4 || opcode[0] == 0x62 || opcode[0] == 0x8f
                       || opcode[0] == OP_REX2;
    if (is_extended || (opcode[0] == OP_ESCAPE && opcode[1] == OP_ESCAPE))
        return 0;
    size += opcode[0] != OP_ESCAPE ? 1 : (opcode[1] & 0xfd) == 0x38 ? 3 : 2;
    if (!surely_lacks_modrm(opcode))
        size += 1 + (bytes[size] < 0xc0 && (bytes[size] & 7) == 4);
    return size > MAX_KEY_SIZE ? 0 : (load_le(bytes, 8) & ~(UINT64_MAX << 8 * size)) << 8 | size;
}

bool x86_decode(Decoder *decoder, Bytes code, uint64_t address, Insn *insn)
{
    uint8_t padded[16];
    const uint8_t *bytes = code.data;
    if (code.size < sizeof padded) {
        memset(padded, 0, sizeof padded);
        bytes = code.size ? memcpy(padded, code.data, code.size) : padded;
    }
    uint64_t key = key_of(bytes);
    KnownInsn *known = &decoder->known[cache_slot(key, KNOWN_INSN_BITS)];
    if (key && known->key == key && known->insn.size <= code.size) {
        *insn = known->insn;
        insn->address = address;
        if (insn->use != USE_NONE)
            x86_read_target(insn, bytes);
        return true;
    }
    if (!x86_decode_anew(decoder, code, address, insn))
        return false;
    if (key && !(insn->traits & INSN_UNMOVABLE))
        *known = (KnownInsn){key, *insn};
    return true;
}

/* An operation follows from all the bytes but a branch's distance, unless it names an address. */
Operation x86_operation(Decoder *decoder, const Insn *insn, const uint8_t *bytes)
{
    size_t size = insn->use == USE_CONTROL ? insn->field : insn->size;
    if (size > MAX_KEY_SIZE || insn->use > USE_CONTROL || insn->traits & INSN_UNMOVABLE)
        return x86_operation_anew(decoder, insn, bytes);
    uint64_t key = load_le(bytes, size) << 8 | size;
    KnownOperation *known = &decoder->known_operations[cache_slot(key, KNOWN_OPERATION_BITS)];
    if (known->key != key)
        *known = (KnownOperation){key, x86_operation_anew(decoder, insn, bytes)};
    return known->operation;
}
