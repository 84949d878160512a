#include "harness/harness.h"
#include "isa/counting.h"
#include "isa/x86_64/x86_64.h"
#include "support/hash.h"

#include <Zydis/Zydis.h>

#define CODE(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

static Insn decoded(Decoder *decoder, Bytes code)
{
    Insn insn;
    assert_true(X86_64.decode(decoder, code, 0x1000, &insn));
    assert_int_equal(insn.size, code.size);
    return insn;
}

TEST(targets_count_from_the_end_of_the_instruction)
{
    Decoder *decoder = decoders_create(&X86_64, job)[0];
    Insn store = decoded(decoder, CODE("\x66\xc7\x05\x10\x00\x00\x00\x34\x12")); /* movw $0x1234 */
    assert_int_equal(store.use, USE_MEMORY);
    assert_int_equal(insn_target(&store), 0x1000 + 9 + 0x10);
    Insn branch = decoded(decoder, CODE("\x75\xfe"));
    assert_int_equal(branch.flow, FLOW_BRANCH);
    assert_int_equal(insn_target(&branch), 0x1000);
    assert_true(decoded(decoder, CODE("\xf0\x0f\xb1\x0a")).traits & INSN_SKIPPABLE_PREFIX);
    assert_false(decoded(decoder, CODE("\xf3\x90")).traits & INSN_PADDING); /* pause */
}

/* Few different bytes at the start, so that forms come again with other tails. */
static void make_instruction(uint64_t *seed, uint8_t bytes[16])
{
    static const uint8_t starts[] = {0x0f, 0x0f, 0x48, 0x41, 0x66, 0x67,
                                     0x64, 0xf0, 0xf2, 0xf3, 0x38, 0x3a};
    uint64_t form = random_next(seed) % 4000;
    store_le(bytes, 8, random_next(seed));
    store_le(bytes + 8, 8, random_next(seed));
    size_t start_size = random_next(&form) % 4;
    for (size_t i = 0; i < start_size; i++)
        bytes[i] = starts[random_next(&form) % COUNT_OF(starts)];
    store_le(bytes + start_size, 1 + random_next(&form) % 3, random_next(&form));
}

TEST(a_remembered_form_decodes_as_llvm_would)
{
    Decoder *decoder = decoders_create(&X86_64, job)[0];
    uint64_t seed = 1;
    size_t valid = 0;
    for (int i = 0; i < 200000; i++) {
        uint8_t bytes[16];
        make_instruction(&seed, bytes);
        Bytes code = {bytes, i % 8 ? sizeof bytes : random_next(&seed) % sizeof bytes};
        Insn quick = {0};
        Insn slow = {0};
        bool is_valid = x86_decode_anew(decoder, code, (uint64_t)i, &slow);
        if (x86_decode(decoder, code, (uint64_t)i, &quick) != is_valid
            || (is_valid && memcmp(&quick, &slow, sizeof quick) != 0))
            fail_msg("%016lx of %zu bytes", load_le(bytes, 8), code.size);
        valid += is_valid;
    }
    assert_true(valid > 100000);
}

static void assert_encodes(Decoder *decoder, Bytes old, uint64_t target, bool inverted,
                           Bytes expected)
{
    Insn insn = decoded(decoder, old);
    uint8_t bytes[MAX_ENCODING_SIZE];
    Encoding encoding = {&insn, old.data, 0x2000, target, .inverted = inverted};
    assert_int_equal(X86_64.encode(&encoding, bytes), expected.size);
    assert_memory_equal(bytes, expected.data, expected.size);
}

TEST(branches_take_the_shortest_form_that_reaches)
{
    Decoder *decoder = decoders_create(&X86_64, job)[0];
    assert_encodes(decoder, CODE("\x0f\x84\0\0\0\0"), 0x2081, false, CODE("\x74\x7f"));
    assert_encodes(decoder, CODE("\x74\0"), 0x2082, true, CODE("\x0f\x85\x7c\0\0\0"));
    assert_encodes(decoder, CODE("\xe3\0"), 0x2109, false,
                   CODE("\xe3\x02\xeb\x05\xe9\0\x01\0\0")); /* jrcxz */
}

/* A counter destroys the flags that are not known to be live. Zydis is a second opinion on them. */
TEST(no_instruction_reads_a_flag_unseen_or_keeps_one_that_is_taken_for_dead)
{
    const ZydisAccessedFlagsMask arithmetic = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF
                                              | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    Decoder *decoder = decoders_create(&X86_64, job)[0];
    ZydisDecoder peer;
    ZydisDecoderInit(&peer, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    static const Bytes starts[] = {{0},
                                   {(const uint8_t *)"\x0f", 1},
                                   {(const uint8_t *)"\x66\x0f", 2},
                                   {(const uint8_t *)"\xf3\x0f", 2},
                                   {(const uint8_t *)"\x66\x0f\x38", 3},
                                   {(const uint8_t *)"\xf3\x0f\x38", 3}};
    size_t readers = 0;
    for (size_t form = 0; form < COUNT_OF(starts) << 16; form++) {
        Bytes start = starts[form >> 16];
        uint8_t bytes[16];
        memset(bytes, 1, sizeof bytes);
        for (size_t i = 0; i < start.size; i++)
            bytes[i] = start.data[i];
        store_le(bytes + start.size, 2, form);
        Insn insn;
        ZydisDecodedInstruction opinion;
        if (!x86_decode(decoder, (Bytes){bytes, sizeof bytes}, 0, &insn)
            || ZYAN_FAILED(
                ZydisDecoderDecodeInstruction(&peer, NULL, bytes, sizeof bytes, &opinion))
            || opinion.length != insn.size)
            continue;
        const ZydisAccessedFlags *flags = opinion.cpu_flags;
        FlagUse use = X86_64.counting->flag_use(&insn, bytes);
        bool writes_all =
            !(arithmetic & ~(flags->modified | flags->set_0 | flags->set_1 | flags->undefined));
        /* A repeated comparison of strings tests only the flag that it has just set. */
        bool repeats = opinion.attributes & (ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
        bool reads = flags->tested & arithmetic && !repeats;
        readers += reads;
        if ((reads && !use.reads) || (use.kills == ALL_FLAGS && !writes_all))
            fail_msg("%s: %016lx", ZydisMnemonicGetString(opinion.mnemonic), load_le(bytes, 8));
    }
    assert_true(readers > 10000);
}

RUN_CASES(CASE(targets_count_from_the_end_of_the_instruction),
          CASE(a_remembered_form_decodes_as_llvm_would),
          CASE(branches_take_the_shortest_form_that_reaches),
          CASE(no_instruction_reads_a_flag_unseen_or_keeps_one_that_is_taken_for_dead))
