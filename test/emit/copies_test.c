/* What is copied, and the ways between old and new code. */
#include "harness/rewriting.h"

#include <stdlib.h>

TEST(a_cold_path_stays_old_and_leads_back_to_the_copy)
{
    build_from_assembly(job, "gcc",
                        "function main\n xor %eax, %eax; mov $1000, %ecx\n"
                        "1: cmp $2, %edi; jne 2f; sub $0x7777, %eax; add $0x7777, %eax\n"
                        "2: add $0x1000, %eax; dec %ecx; jnz 1b; sub $0x1000 * 1000, %eax; ret\n");
    optimize_trained(job, "", "");
    assert_lacks(listing_of(job, "out", "main"), "0x7777");
    assert_contains(listing_in(job, "out", ".text", "main"), "imm = 0x7777\njmp 0x");
    run(job, "./out cold");
}

TEST(a_door_is_not_placed_over_a_block_that_has_no_copy)
{
    build_from_assembly(
        job, "gcc",
        "function main\n push %rax; dec %edi; call tiny; pop %rcx; sub %edi, %eax; ret\n"
        "function tiny\n test %edi, %edi; jz 1f; mov %edi, %eax; ret\n"
        "1: xor %eax, %eax; ret\n");
    optimize_trained(job, "", "");
    run(job, "./out cold");
}

TEST(a_jump_to_a_missing_weak_function_is_kept)
{
    build_from_assembly(job, "gcc -static", ".weak missing\nfunction main\n jmp missing\n");
    assert_int_equal(
        shell(job,
              "rivet optimize in -o out --without-profile --only main --verify && ./out; exit $?")
            .status,
        128 + 11);
}

TEST(padding_and_jumps_to_jumps_are_dropped_and_a_tail_call_becomes_conditional)
{
    build_from_assembly(
        job, "gcc",
        "function main\n mov $0, %eax; jmp 1f\n 2: jmp 3f\n 1: nopl (%rax); jmp 2b\n"
        "3: cmp $1, %edi; jne 4f; ret\n 4: jmp other\n"
        "function other\n mov $0, %eax; ret\n");
    optimize_trained(job, "", "");
    const char *code = listing_of(job, "out", "main");
    assert_lacks(code, "jmp");
    assert_lacks(code, "nop");
    assert_contains(code, "<other>\nretq");
    run(job, "./out cold");
}

TEST(a_loop_of_jumps_does_not_hang_the_rewrite)
{
    build_from_assembly(
        job, "gcc",
        "function main\n xor %eax, %eax; test %edi, %edi; js 1f; ret\n 1: jmp 2f\n 2: jmp 1b\n");
    run(job, "rivet optimize in -o out --without-profile --verify && ./out");
}

TEST(a_door_does_not_cover_the_place_where_a_trap_resumes)
{
    build_from_assembly(job, "gcc",
                        ".type trap, @function; .size trap, 2; trap: ud2\n.balign 16, 0xcc\n"
                        "function main\n xor %eax, %eax; ret\n");
    run(job, "rivet optimize in -o out --without-profile --verify && ./out");
    assert_contains(listing_in(job, "out", ".text", "trap"), "ud2");
}

TEST(a_long_chain_of_jumps_does_not_lead_back_to_the_old_code)
{
    build_from_assembly(job, "gcc",
                        "function main\n mov $0, %eax\n.rept 12\n jmp 1f; int3\n1:\n.endr\n ret\n");
    optimize_trained(job, "", "--passes no-weigh-copies");
    uint64_t copy = address_of(job, "out", "main");
    for (const char *at = listing_of(job, "out", "main"); (at = strstr(at, "jmp 0x")); at++)
        assert_true(strtoull(at + strlen("jmp "), NULL, 16) > copy);
    assert_contains(listing_of(job, "out", "main"), "retq");
}

RUN_CASES(CASE(a_door_does_not_cover_the_place_where_a_trap_resumes),
          CASE(a_cold_path_stays_old_and_leads_back_to_the_copy),
          CASE(a_door_is_not_placed_over_a_block_that_has_no_copy),
          CASE(a_jump_to_a_missing_weak_function_is_kept),
          CASE(padding_and_jumps_to_jumps_are_dropped_and_a_tail_call_becomes_conditional),
          CASE(a_loop_of_jumps_does_not_hang_the_rewrite),
          CASE(a_long_chain_of_jumps_does_not_lead_back_to_the_old_code))
