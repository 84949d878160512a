/* Ordinary output of other toolchains, and profiles that other tools made of it. */
#include "harness/rewriting.h"

TEST(sframe_gives_each_copy_the_rows_of_its_original)
{
    build_from_c(
        job, "gcc -Wa,--gsframe",
        "#include <stdio.h>\nint main(int count, char **words) { return puts(*words) < 0; }");
    run(job, "rivet optimize in -o out --without-profile && ./out");
    const char *rules =
        "objdump --sframe %s | awk -v pc=$(nm %s | sed -n 's/^0*\\(.*\\) T main$/0x\\1,/p') "
        "'/func idx/ { on = $6 == pc } on && /sp[+]/ { print $2 }' | xargs";
    assert_string_equal(run(job, rules, "in", "in"), "sp+8 sp+16 sp+8\n");
    assert_string_equal(run(job, rules, "out", "out"), "sp+8 sp+16 sp+8\n");
    assert_contains(run(job, "readelf -lW out | tail -n 5"), " .sframe \n");
}

/* The function spans so many pages that no shift of it would clear the ends of them all. */
TEST(no_copy_has_an_adrp_and_a_load_at_the_end_of_a_page)
{
    build_from_assembly(
        job, "aarch64-linux-gnu-gcc -mno-fix-cortex-a53-843419",
        "function main\n mov w0, #0\n .rept 2100\n adrp x1, word; ldr w2, [sp]; ldr "
        "w3, [x1, :lo12:word]\n .endr\n ret\n"
        ".pushsection .data\nword: .word 0\n.popsection");
    const char *hazards =
        "aarch64-linux-gnu-objdump -d -j .text.rivet out | grep -c 'ff[8c]:.*adrp' || true";
    for (int seed = 0; seed < 4; seed++) {
        const char *warnings = run(
            job,
            "rivet optimize in -o out -q --without-profile --function-order random --seed %d 2>&1",
            seed);
        assert_string_equal(warnings, "");
        assert_string_equal(run(job, "%s", hazards), "0\n");
        assert_contains(listing_in(job, "out", ".text.rivet", "main"), "adrp");
        run(job, QEMU " ./out");
    }
}

TEST(golds_misplaced_aarch64_relocations_do_not_fail_the_check)
{
    run(job, "aarch64-linux-gnu-g++ -O2 -fuse-ld=gold -Wl,--emit-relocs "
             "$SOURCE/test/verify/subject.cc -o in");
    /* The gold of binutils 2.40 misplaces some here, and that of 2.44 does not. */
    const char *said = run(job, "rivet check in");
    if (!strstr(said, " 0  unexplained"))
        assert_contains(said, "gold writes some relocations");
    optimize_trained(job, QEMU, "");
}

TEST(golds_split_stack_calls_pass_the_check)
{
    build_from_c(job, "gcc -fsplit-stack -fuse-ld=gold",
                 "#include <stdio.h>\nint main(void) { return puts(\"\") < 0; }");
    run(job, "rivet check in");
}

TEST(a_fall_through_past_a_no_op_matches_and_counts)
{
    build_from_assembly(
        job, "gcc",
        "function main\n mov %edi, %eax; test %edi, %edi; jns 1f; nop; xor %eax, %eax\n1: ret");
    write_text(job, "profile", "1 main 4 1 main 9 0 900\n1 main 4 1 main 7 0 100\n");
    run(job, "rivet optimize in -p profile -o out --min-match 1");
    assert_contains(run(job, "rivet report in -p profile --function main | grep -B3 xor"), " 100");
}

TEST(a_yaml_call_to_an_unlisted_stub_matches)
{
    build_from_assembly(job, "gcc", "function main\n nop; call rand@PLT; ret");
    write_text(job, "profile",
               "---\nheader: { profile-version: 1 }\nfunctions:\n"
               "  - { name: main, fid: 1, exec: 9, blocks: [ { bid: 0, calls: [ { off: 0, fid: 7, "
               "cnt: 9 } ] } ] }\n");
    run(job, "rivet optimize in -p profile -o out --min-match 1");
}

TEST(the_bolt_commands_answer_to_versioned_names_and_work_as_lone_copies)
{
    build_from_c(job, "gcc", "int main(void) { return 0; }");
    run(job,
        "$BUILD/compat/llvm-bolt-19 in -o out -cmov-conversion -call-scale=0.95 -three-way-branch "
        "-generate-function-order=order && grep -qx main order && ./out");
    assert_contains(run(job, "cp $BUILD/compat/llvm-bolt . && ./llvm-bolt in -o out -icf "
                             "-function-order=order 2>&1"),
                    "fold-copies");
}

TEST(no_copy_has_a_multiply_add_right_after_a_load)
{
    build_from_assembly(
        job, AARCH64_GCC,
        "function main\n ldr x1, [sp]; nop; madd x2, x3, x4, x5; ldr x1, [sp]; b 1f\n"
        "1: madd x2, x3, x4, x5; mov w0, #0; ret");
    const char *copy =
        run(job, "rivet optimize in -o out -q --without-profile --only main && " QEMU " ./out && "
                 "aarch64-linux-gnu-objdump -d -j .text.rivet out | cut -sf3 | xargs");
    assert_contains(copy, "ldr nop madd ldr nop madd");
}

TEST(a_far_function_with_a_trap_stays_in_place)
{
    build_from_c(job, AARCH64_GCC " -O2 -Wl,--emit-relocs",
                 "char room[200 << 20];\n"
                 "int main(int count) { if (count > 5) __builtin_trap(); return room[count]; }");
    assert_contains(run(job, "rivet instrument in -o out --json"), "\"out_of_reach\":");
    run(job, QEMU " ./out");
}

RUN_CASES(CASE(sframe_gives_each_copy_the_rows_of_its_original),
          CASE(no_copy_has_an_adrp_and_a_load_at_the_end_of_a_page),
          CASE(golds_misplaced_aarch64_relocations_do_not_fail_the_check),
          CASE(golds_split_stack_calls_pass_the_check),
          CASE(a_fall_through_past_a_no_op_matches_and_counts),
          CASE(a_yaml_call_to_an_unlisted_stub_matches),
          CASE(the_bolt_commands_answer_to_versioned_names_and_work_as_lone_copies),
          CASE(no_copy_has_a_multiply_add_right_after_a_load),
          CASE(a_far_function_with_a_trap_stays_in_place))
