#include "isa/aarch64/aarch64.h"
#include "support/reader.h"

typedef struct {
    const Encoding *encoding;
    uint8_t *out;
    size_t size;
    bool reaches;
} Sequence;

static void put(Sequence *sequence, uint32_t word)
{
    store_le(sequence->out + sequence->size, A64_WORD, word);
    sequence->size += A64_WORD;
}

/* Puts the word only if it reaches, and if that makes the sequence long enough. */
static bool try_last(Sequence *sequence, uint32_t word)
{
    const Encoding *encoding = sequence->encoding;
    if (sequence->size + A64_WORD < encoding->min_size
        || !a64_set_target(&word, encoding->address + sequence->size, encoding->target))
        return false;
    put(sequence, word);
    return true;
}

static void put_address(Sequence *sequence, uint32_t reg)
{
    const Encoding *encoding = sequence->encoding;
    uint32_t page = A64_ADRP | reg;
    sequence->reaches &=
        a64_set_target(&page, encoding->address + sequence->size, encoding->target);
    put(sequence, page);
    put(sequence, A64_ADD_IMMEDIATE | (uint32_t)(encoding->target & 0xfff) << 10 | reg << 5 | reg);
}

/* Beyond 128 MiB a call goes through the link register, which it overwrites anyway. A jump has only
 * x16, which the ABI gives to veneers. */
static void put_jump(Sequence *sequence, uint32_t near_form, uint32_t far_form)
{
    enum { LINK = 30 };
    if (try_last(sequence, near_form))
        return;
    uint32_t through = far_form == A64_BLR ? LINK : A64_IP0;
    sequence->reaches &= sequence->encoding->may_be_indirect;
    put_address(sequence, through);
    put(sequence, far_form | through << 5);
}

static uint32_t inverse_of(uint32_t word)
{
    return word ^ (a64_shape(word) == SHAPE_CONDITION ? 1 : UINT32_C(1) << 24);
}

/* Out of reach, the opposite condition skips a jump. */
static void put_conditional(Sequence *sequence, uint32_t word)
{
    if (try_last(sequence, word))
        return;
    uint32_t skip = inverse_of(word);
    sequence->size = A64_WORD;
    put_jump(sequence, A64_B, A64_BR);
    a64_set_target(&skip, 0, sequence->size);
    store_le(sequence->out, A64_WORD, skip);
}

/* The register that is being loaded holds the address meanwhile. */
static void put_literal_load(Sequence *sequence, uint32_t word)
{
    static const uint32_t loads[] = {0xb9400000, 0xf9400000, 0xb9800000,
                                     0}; /* w, x, sign-extending */
    uint32_t reg = bits_of(word, 0, 5);
    put_address(sequence, reg);
    put(sequence, loads[word >> 30] | reg << 5 | reg);
}

bool a64_adjust(const Encoding *encoding, uint8_t *out)
{
    uint32_t word = (uint32_t)load_le(encoding->bytes, A64_WORD);
    bool reaches = a64_set_target(&word, encoding->address, encoding->target);
    store_le(out, A64_WORD, word);
    return reaches;
}

size_t a64_encode(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE])
{
    Sequence sequence = {.encoding = encoding, .reaches = true};
    sequence.out = out;
    bool is_plain_jump = !encoding->insn || encoding->insn->traits & INSN_NO_INVERSE;
    uint32_t word = is_plain_jump ? A64_B : (uint32_t)load_le(encoding->bytes, A64_WORD);
    A64Shape shape = a64_shape(word);
    if (shape == SHAPE_JUMP || shape == SHAPE_CALL)
        put_jump(&sequence, word, shape == SHAPE_CALL ? A64_BLR : A64_BR);
    else if (shape_is_branch(shape))
        put_conditional(&sequence, encoding->inverted ? inverse_of(word) : word);
    else if (try_last(&sequence, word))
        return sequence.size;
    else if (shape == SHAPE_ADR)
        put_address(&sequence, bits_of(word, 0, 5));
    else if (shape == SHAPE_LITERAL)
        put_literal_load(&sequence, word);
    return sequence.reaches ? sequence.size : 0;
}

size_t a64_encode_through_slot(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE])
{
    const uint32_t load_x17 = 0xf9400000 | A64_IP0 << 5 | 17, offset_bits = 0xfff << 10;
    const uint32_t add_x16 = A64_ADD_IMMEDIATE | A64_IP0 << 5 | A64_IP0;
    Reader stub = reader_of(encoding->stub);
    if (a64_is_bti((uint32_t)read_le(&stub, A64_WORD)))
        read_le(&stub, A64_WORD);
    uint32_t load = (uint32_t)read_le(&stub, A64_WORD), add = (uint32_t)read_le(&stub, A64_WORD);
    uint32_t page = A64_ADRP | A64_IP0;
    if ((load & ~offset_bits) != load_x17 || (add & ~offset_bits) != add_x16
        || read_le(&stub, A64_WORD) != (A64_BR | 17 << 5)
        || !a64_set_target(&page, encoding->address, encoding->target))
        return 0;
    Sequence sequence = {.encoding = encoding};
    sequence.out = out;
    put(&sequence, page);
    put(&sequence, load);
    put(&sequence, add);
    put(&sequence, (encoding->insn->flow == FLOW_CALL ? A64_BLR : A64_BR) | 17 << 5);
    return sequence.size;
}

static void fill(uint8_t *out, size_t size, uint32_t word)
{
    for (size_t at = 0; at < size; at++)
        out[at] = (uint8_t)(word >> at % A64_WORD * 8);
}

void a64_encode_link(uint32_t distance, uint8_t *out)
{
    const uint32_t adr_x30 = 0x1000001e;
    store_le(out, A64_WORD, adr_x30 | distance / A64_WORD << 5);
}

/* A load with an index has no displacement that could lead to another table. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is that of Isa's member */
size_t a64_encode_table_load(const TableRedirection *redirection, uint8_t out[MAX_ENCODING_SIZE])
{
    (void)redirection, (void)out;
    return 0;
}

void a64_fill_padding(uint8_t *out, size_t size)
{
    fill(out, size, A64_NOP);
}

void a64_fill_traps(uint8_t *out, size_t size)
{
    fill(out, size, A64_BRK);
}
