/* Whole AArch64 programs, whose copies lie beyond the reach of their instructions. */
#include "harness/rewriting.h"
#include "isa/aarch64/aarch64.h"

#define FREESTANDING " -nostdlib -static -Wl,--eh-frame-hdr"
#define START "function _start\n bl main; mov x8, 93; svc 0\n"
#define ENTER "stp x29, x30, [sp, -16]!\n"
#define LEAVE "ldp x29, x30, [sp], 16; ret\n"

/* Returns 0 if x16 and x17 live through short branches, and literals and labels are reached. */
#define REACHING                                                                                  \
    "function main\n" ENTER "mov x16, 16; mov x17, 17; mov x1, 0; mov x2, 100\n"                  \
    "1: tbnz x2, 40, 3f; cbz x16, 3f; cmp x17, 17; b.ne 3f\n"                                     \
    "ldr x3, 4f; adr x4, 4f; ldr x4, [x4]; ldrsw x5, 5f; ldr d0, 4f; fmov x6, d0\n"               \
    "add x1, x1, x3; sub x1, x1, x4; add x1, x1, x5; add x1, x1, x6; sub x2, x2, 1\n"             \
    "cbnz x2, 1b; cmp x16, 16; b.ne 3f; sub x0, x1, 600; bl same; cmp x0, 0; cset x0, ne\n" LEAVE \
    "3: mov x0, 1\n" LEAVE ".balign 8\n4: .quad 7\n5: .word -1\n"                                 \
    "function same\n ret\n"

static void assert_all_moves(Job *job)
{
    const char *json = optimize_trained(job, QEMU, "");
    assert_true(json_field(json, "moved_share") > 0.9);
    assert_int_equal(json_field(run(job, "rivet check in --json"), "unexplained"), 0);
    run(job, "rivet optimize in -o shuffled --without-profile --block-order random --split all "
             "--function-order random --verify && " QEMU " ./shuffled");
}

TEST(short_branches_and_literals_reach_back_over_a_mebibyte)
{
    build_from_assembly(job, AARCH64_GCC FREESTANDING, START REACHING ".lcomm gap, 4 << 20\n");
    assert_all_moves(job);
    assert_true(address_of(job, "out", "main") - address_of(job, "in", "main") > 4 << 20);
    assert_lacks(listing_of(job, "out", "main"), "br x16");
}

TEST(calls_cross_over_128_mebibytes_of_text)
{
    write_text(job, "gap.s", ".section .text.gap, \"ax\"\n.skip 129 << 20\n.data\n.quad 1\n");
    write_text(job, "far.c",
               "int near(int);\n"
               "int far(int n) { return n ? near(n - 1) + 2 : 0; }\n");
    run(job, AARCH64_GCC " -O2 -ffunction-sections -c gap.s far.c");
    write_assembly(job, START "function main\n" ENTER "mov w0, 50; bl far; sub w0, w0, 100\n" LEAVE
                              "function near\n" ENTER "tbnz w0, 20, 1f; bl far;\n" LEAVE
                              "1: mov w0, 1\n" LEAVE);
    run(job, AARCH64_GCC " -c in.s");
    static const char *const linkers[] = {AARCH64_GCC, AARCH64_CLANG};
    for (size_t i = 0; i < COUNT_OF(linkers); i++) {
        run(job, "%s" FREESTANDING " -Wl,--emit-relocs,-z,noexecstack in.o gap.o far.o -o in",
            linkers[i]);
        assert_true(json_field(run(job, "rivet check in --json"), "veneer") >= 2);
        optimize_trained(job, QEMU, "");
        assert_true(address_of(job, "out", "near") - address_of(job, "in", "near") > 128 << 20);
        assert_true(address_of(job, "out", "far") != address_of(job, "in", "far"));
    }
}

TEST(far_code_without_relocations_gets_a_warning)
{
    build_from_assembly(job, AARCH64_GCC FREESTANDING, START REACHING ".lcomm gap, 200 << 20\n");
    assert_lacks(shell(job, "rivet instrument in -o out").err, "never run");
    assert_contains(
        shell(job, AARCH64_GCC FREESTANDING " in.s -o plain && rivet instrument plain -o out").err,
        "never run");
}

static void link_with_one_erratum_patch(Job *job, const char *linker)
{
    run(job,
        AARCH64_GCC " -c in.s && %s" FREESTANDING
                    " -Wl,--emit-relocs,-z,noexecstack,--fix-cortex-a53-843419 in.o -o in",
        linker);
    assert_int_equal(json_field(run(job, "rivet check in --json"), "erratum"), 1);
}

TEST(the_linkers_patches_for_erratum_843419_are_explained)
{
    write_assembly(job, START
                   ".balign 4096; .skip 4096 - 12\n"
                   "function main\n nop; adrp x0, value; ldr x1, [sp]; ldr x0, [x0, :lo12:value]\n"
                   "sub x0, x0, 5; ret\n"
                   ".pushsection .data; .balign 8; .skip 2 << 20; value: .quad 5; .popsection\n");
    static const char *const linkers[] = {AARCH64_GCC, AARCH64_CLANG};
    for (size_t i = 0; i < COUNT_OF(linkers); i++) {
        link_with_one_erratum_patch(job, linkers[i]);
        optimize_trained(job, QEMU, "");
    }
}

TEST(relaxed_addresses_and_thread_variables_are_explained)
{
    write_text(job, "other.c", "int shared = 3; __thread int own = 4; int get(void) { return 5; }");
    build_from_c(job, AARCH64_CLANG " -fPIC -pie other.c",
                 "extern int shared; extern __thread int own; int get(void); static int local;\n"
                 "int (*volatile pointer)(void) = get; int *volatile place;\n"
                 "int main(void) { place = &local; return pointer != get || shared + own + "
                 "pointer() != 12; }");
    const char *json = run(job, "rivet check in --json");
    assert_true(json_field(json, "got_relaxed") > 0);
    assert_true(json_field(json, "tls_relaxed") > 0);
    assert_true(json_field(json, "address_relaxed") > 0);
    optimize_trained(job, QEMU, "");
}

#define GUARDED_SOURCE                                                                            \
    "__attribute__((noinline)) static int twice(int n) { return 2 * n; }\n"                       \
    "int (*volatile pointer)(int) = twice; volatile int sink;\n"                                  \
    "__attribute__((noinline)) int pick(int n) { switch (n) { case 0: return pointer(n) + 1;\n"   \
    "case 1: sink = 1; break; case 2: return pointer(7); case 3: sink += 3; case 4: sink ^= 9;\n" \
    "break; case 5: sink *= 5; break; case 6: sink--; break; case 7: sink |= 6; break;\n"         \
    "case 8: sink <<= 1; break; case 9: sink &= 5; break; case 10: sink /= 3; break;\n"           \
    "case 11: sink %= 7; break; case 12: sink >>= 2; break; case 13: sink = ~sink; } return n; "  \
    "}\n"                                                                                         \
    "int main(void) { int sum = 0; for (int i = 0; i < 1400; i++) sum += pick(i % 14);\n"         \
    "return sum != 100 * (91 + 1 + 12); }\n"                                                      \
    "void _start(void) { register long status __asm__(\"x0\") = main();\n"                        \
    "__asm__ volatile(\"mov x8, 93; svc 0\" : : \"r\"(status)); }\n"

TEST(guarded_pages_signed_returns_and_offset_tables_work_on_large_pages)
{
    static const char *const compilers[] = {AARCH64_GCC, AARCH64_CLANG};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        build_from_c(job,
                     arena_format(job->arena, "%s -w -mbranch-protection=standard" FREESTANDING,
                                  compilers[i]),
                     GUARDED_SOURCE);
        assert_contains(listing_of(job, "in", "pick"), "br x");
        assert_true(json_field(optimize_trained(job, QEMU " -p 65536", "--passes no-weigh-copies"),
                               "moved_share")
                    > 0.99);
        assert_contains(run(job, "readelf -n out"), "BTI");
        assert_contains(listing_of(job, "out", "main"), "paciasp");
    }
}

TEST(an_undefined_word_may_follow_any_instruction)
{
    Decoder *decoder = decoders_create(&AARCH64, job)[0];
    static const uint32_t MATRIX_WORDS[] = {0xe1000000, 0xc1201800, 0xc0cc0000, 0xc04c03e0,
                                            0xc04e03e0};
    static const uint8_t UNDEFINED[] = {0xff, 0xff, 0xff, 0xff};
    for (size_t i = 0; i < COUNT_OF(MATRIX_WORDS); i++) {
        Insn insn;
        assert_true(
            AARCH64.decode(decoder, (Bytes){(const uint8_t *)&MATRIX_WORDS[i], 4}, 0, &insn));
        assert_false(AARCH64.decode(decoder, (Bytes){UNDEFINED, 4}, 4, &insn));
    }
}

/* The linker's patch for erratum 843419 has a function's symbol, but is one instruction of `main`.
 * `rest` has an unwind record too, as a cold part would. Both need x16. */
TEST(no_far_jump_within_a_function_takes_x16)
{
    write_assembly(job, ".balign 4096; .skip 4096 - 16\n"
                        "function main\n mov x16, 5; nop; adrp x0, value; ldr x1, [sp]\n"
                        "ldr x0, [x0, :lo12:value]; sub x0, x0, x16; ret\n"
                        "function _start\n bl main; bl split; mov x8, 93; svc 0\n"
                        "function split\n mov x16, 7; b rest\n"
                        "function rest\n add x0, x0, x16; sub x0, x0, 7; ret\n"
                        ".pushsection .data; .balign 8; .skip 2 << 20; value: .quad 5\n"
                        ".popsection; .lcomm gap, 200 << 20\n");
    static const char *const linkers[] = {AARCH64_GCC, AARCH64_CLANG};
    for (size_t i = 0; i < COUNT_OF(linkers); i++) {
        link_with_one_erratum_patch(job, linkers[i]);
        run(job, "rivet optimize in -o out --without-profile --skip rest && " QEMU " ./out");
        assert_string_equal(listing_of(job, "out", "main"), listing_of(job, "in", "main"));
        assert_string_equal(listing_of(job, "out", "split"), listing_of(job, "in", "split"));
    }
}

TEST(half_an_address_counts_though_the_file_starts_within_its_page)
{
    static const uint32_t PAGE_AND_RETURN[] = {0x90000000, 0xd65f03c0};
    ScanRequest request = {.code = {(const uint8_t *)PAGE_AND_RETURN, sizeof PAGE_AND_RETURN},
                           .own = {0x1200, 0x1208},
                           .reach = {0x1100, 0x2000},
                           .lacks_relocations = true};
    CandidateVec found = {0};
    AARCH64.scan(&request, &found, job->arena);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.items->target, 0x1000);
}

#define ASKS_FOR_BTI " -Wl,-z,force-bti"

/* Nothing need name the label, since a program may count to it from another. */
TEST(no_door_covers_the_landing_mark_of_a_label)
{
    build_from_assembly(job, AARCH64_GCC FREESTANDING ASKS_FOR_BTI,
                        START "function main\n bti c; bti j; mov x0, 0; ret\n"
                              ".pushsection .data; .balign 8; .quad main; .popsection");
    run(job, "rivet optimize in -o out --without-profile && " QEMU " ./out");
    assert_contains(listing_in(job, "out", ".text", "main"), "bti c\nbti j\n");
}

TEST(no_far_call_is_made_where_landings_are_checked)
{
    build_from_assembly(job, AARCH64_GCC FREESTANDING ASKS_FOR_BTI,
                        START "function main\n bti c\n" ENTER "bl lexer\n" LEAVE
                              "function lexer\n bti j; mov x0, 0; ret\n"
                              "function again\n" ENTER "bl again\n" LEAVE
                              ".lcomm gap, 200 << 20\n");
    const char *json = run(job, "rivet check in --json");
    assert_contains(strstr(json, "\"pinned\""), "\"name\":\"main\"");
    assert_contains(strstr(json, "\"pinned\""), "\"name\":\"again\"");
    run(job, "rivet optimize in -o out --without-profile && " QEMU " ./out");
}

TEST(new_segments_claim_no_more_alignment_than_moved_headers_allow)
{
    build_from_c(job, AARCH64_GCC " -no-pie -Wl,-Ttext-segment=0x8048000,-z,max-page-size=4096",
                 "extern const char __ehdr_start[];\n"
                 "const char *volatile in_first_table = __ehdr_start + 0x240; int main(void) {}");
    assert_contains(run(job, "rivet optimize in -o out --without-profile 2>&1 && " QEMU " ./out"),
                    "no room for more program headers");
}

TEST(a_far_call_leaves_x16_as_it_was)
{
    build_from_assembly(job, AARCH64_GCC FREESTANDING,
                        START "function main\n" ENTER "mov x16, 7; bl leaf; sub x0, x16, 7\n" LEAVE
                              "function leaf\n ret\n.lcomm gap, 200 << 20\n");
    run(job, "rivet optimize in -o out --without-profile --skip leaf --move-addresses && " QEMU
             " ./out");
    assert_contains(listing_of(job, "out", "main"), "blr x30");
}

RUN_CASES(CASE(an_undefined_word_may_follow_any_instruction),
          CASE(short_branches_and_literals_reach_back_over_a_mebibyte),
          CASE(calls_cross_over_128_mebibytes_of_text),
          CASE(far_code_without_relocations_gets_a_warning),
          CASE(the_linkers_patches_for_erratum_843419_are_explained),
          CASE(relaxed_addresses_and_thread_variables_are_explained),
          CASE(guarded_pages_signed_returns_and_offset_tables_work_on_large_pages),
          CASE(no_far_jump_within_a_function_takes_x16),
          CASE(half_an_address_counts_though_the_file_starts_within_its_page),
          CASE(no_door_covers_the_landing_mark_of_a_label),
          CASE(no_far_call_is_made_where_landings_are_checked),
          CASE(new_segments_claim_no_more_alignment_than_moved_headers_allow),
          CASE(a_far_call_leaves_x16_as_it_was))
