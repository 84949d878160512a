#include "isa/x86_64/x86_64.h"

enum { SHORT_SIZE = 2, JUMP_SIZE = 5 };

/* Ends an instruction of `size` bytes with the distance to the target. */
static size_t end_with_distance(const Encoding *encoding, size_t size, size_t field_size,
                                uint8_t *out)
{
    int64_t distance = (int64_t)(encoding->target - encoding->address - size);
    store_le(out + size - field_size, field_size, (uint64_t)distance);
    return fits_signed(distance, (unsigned)field_size * 8) && size >= encoding->min_size ? size : 0;
}

bool x86_adjust(const Encoding *encoding, uint8_t *out)
{
    const Insn *insn = encoding->insn;
    int64_t distance = (int64_t)(encoding->target - encoding->address - insn->size);
    size_t field_size = MIN(FIELD_SIZE, (size_t)insn->size - insn->field);
    memcpy(out, encoding->bytes, insn->size);
    store_le(out + insn->field, field_size, (uint64_t)distance);
    return fits_signed(distance, (unsigned)field_size * 8);
}

static size_t encode_jump(const Encoding *encoding, uint8_t *out)
{
    out[0] = OP_JMP_SHORT;
    if (end_with_distance(encoding, SHORT_SIZE, 1, out))
        return SHORT_SIZE;
    out[0] = OP_JMP;
    return end_with_distance(encoding, JUMP_SIZE, FIELD_SIZE, out);
}

/* Prefixes are hints that today's processors ignore, and are dropped. */
static size_t encode_conditional(const Encoding *encoding, uint8_t *out)
{
    unsigned condition = (encoding->bytes[encoding->insn->field - 1] & 15U) ^ encoding->inverted;
    out[0] = (uint8_t)(OP_JCC_SHORT | condition);
    if (end_with_distance(encoding, SHORT_SIZE, 1, out))
        return SHORT_SIZE;
    out[0] = OP_ESCAPE;
    out[1] = (uint8_t)(OP_JCC_NEAR | condition);
    return end_with_distance(encoding, 2 + FIELD_SIZE, FIELD_SIZE, out);
}

/* loop and jrcxz have only a short form: they branch to a long jump, which is otherwise skipped. */
static size_t encode_through_jump(const Encoding *encoding, uint8_t *out)
{
    size_t size = encoding->insn->size;
    memcpy(out, encoding->bytes, size);
    out[size - 1] = SHORT_SIZE;
    memcpy(out + size, (const uint8_t[]){OP_JMP_SHORT, JUMP_SIZE, OP_JMP}, 3);
    return end_with_distance(encoding, size + SHORT_SIZE + JUMP_SIZE, FIELD_SIZE, out);
}

size_t x86_encode(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE])
{
    const Insn *insn = encoding->insn;
    if (!insn || insn->flow == FLOW_JUMP)
        return encode_jump(encoding, out);
    if (insn->flow == FLOW_BRANCH && !(insn->traits & INSN_NO_INVERSE))
        return encode_conditional(encoding, out);
    if (insn->size >= encoding->min_size && x86_adjust(encoding, out))
        return insn->size;
    return insn->size - insn->field == 1 ? encode_through_jump(encoding, out) : 0;
}

void x86_fill_padding(uint8_t *out, size_t size)
{
    /* The forms that the Intel and AMD manuals recommend, by length. */
    static const char *const forms[] = {
        "",
        "\x90",
        "\x66\x90",
        "\x0f\x1f\x00",
        "\x0f\x1f\x40\x00",
        "\x0f\x1f\x44\x00\x00",
        "\x66\x0f\x1f\x44\x00\x00",
        "\x0f\x1f\x80\x00\x00\x00\x00",
        "\x0f\x1f\x84\x00\x00\x00\x00\x00",
        "\x66\x0f\x1f\x84\x00\x00\x00\x00\x00",
        "\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00",
    };
    for (size_t length; size; out += length, size -= length) {
        length = MIN(size, COUNT_OF(forms) - 1);
        memcpy(out, forms[length], length);
    }
}

void x86_fill_traps(uint8_t *out, size_t size)
{
    memset(out, OP_INT3, size);
}

bool x86_retarget(Form form, uint64_t site, uint64_t from, uint64_t to, uint32_t *field)
{
    (void)site;
    int64_t value = (int32_t)*field + (int64_t)(to - from);
    *field = (uint32_t)value;
    return (form == FORM_BRANCH || form == FORM_PC_ADDRESS || form == FORM_ABSOLUTE_32)
           && fits_signed(value, 32);
}
