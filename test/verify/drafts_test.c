/* What `optimize` does when the verifier rejects what it has written. */
#include "harness/rewriting.h"

#define OPTIMIZE "rivet optimize in -o out --without-profile"

/* The verifier does not know which parts belong together, so to it the table of `doubted` names
 * places in a function that has no jump. */
static void build_doubted_program(Job *job)
{
    build_from_assembly(
        job, "gcc",
        "function main\n push %rax; call sure; mov $1, %edi; call doubted; pop %rcx; ret\n"
        "function doubted\n mov %edi, %edi; lea 4f(%rip), %rdx; jmp *(%rdx,%rdi,8)\n"
        "function sure\n mov $7, %eax; ret\n"
        "function doubted.cold\n1: mov $1, %eax\n2: mov $2, %eax\n3: xor %eax, %eax; ret\n"
        ".pushsection .data.rel.ro; .p2align 3\n4: .quad 1b, 2b, 3b\n.popsection");
}

TEST(only_the_function_that_the_verifier_doubts_stays_in_place)
{
    build_doubted_program(job);
    run(job, OPTIMIZE " --no-verify");
    assert_contains(shell(job, "rivet verify in out").err, "is not a faithful rewrite");

    Finished rewrite = shell(job, OPTIMIZE);
    assert_int_equal(rewrite.status, 0);
    assert_contains(rewrite.err, REJECTED_DRAFT);
    assert_contains(rewrite.err, "doubted.cold");
    run(job, "rivet verify in out && ./out");
    assert_int_equal(address_of(job, "out", "doubted"), address_of(job, "in", "doubted"));
    assert_int_not_equal(address_of(job, "out", "sure"), address_of(job, "in", "sure"));
}

TEST(the_result_describes_only_the_last_draft)
{
    build_doubted_program(job);
    run(job, "rivet instrument in -o counted && ./counted");
    const char *check = "import json, sys\n"
                        "def once(pairs):\n"
                        "    assert len(pairs) == len(dict(pairs)), pairs\n"
                        "    return dict(pairs)\n"
                        "result = json.load(sys.stdin, object_pairs_hook=once)\n"
                        "print(result['ok'], result['verify']['difference_count'],\n"
                        "      len(result['warnings']),\n"
                        "      [left['reason'] for left in result['effect']['left_in_place']])";
    write_text(job, "check.py", check);
    assert_string_equal(run(job, "rivet optimize in -p counted.counts -o out --json --skip unknown "
                                 "--passes=no-weigh-copies 2>/dev/null | python3 check.py"),
                        "True 0 2 ['unverified']\n");
}

TEST(a_rejected_draft_is_neither_tested_nor_left_behind)
{
    build_doubted_program(job);
    assert_string_equal(run(job, "mkdir new; rivet optimize in -o new/out --without-profile "
                                 "--test 'rivet verify in {} && echo >>runs' &>/dev/null\n"
                                 "ls -A new; wc -l <runs"),
                        "out\n1\n");
}

TEST(the_part_whose_labels_are_given_out_is_the_one_that_stays)
{
    /* Without its name, the cold part passes for a function of its own. */
    write_assembly(job, "function main\n push %rax; xor %edi, %edi; call gives; pop %rcx; ret\n"
                        "function gives\n lea 4f(%rip), %rdx; mov %rdx, kept(%rip); and $1, %edi; "
                        "jmp *(%rdx,%rdi,8)\n"
                        "1: mov $1, %eax; ret\n"
                        "function gives.cold\n mov $2, %eax; ret\n2: mov $0, %eax; ret\n"
                        ".pushsection .data.rel.ro; .p2align 3\n4: .quad 2b, 1b\n"
                        ".data; kept: .quad 0; .popsection");
    Finished rewrite = shell(job, "gcc -s -Wl,-z,noexecstack in.s -o in && " OPTIMIZE " && ./out");
    assert_int_equal(rewrite.status, 0);
    assert_contains(rewrite.err, "gives out the table of labels");
}

RUN_CASES(CASE(only_the_function_that_the_verifier_doubts_stays_in_place),
          CASE(the_result_describes_only_the_last_draft),
          CASE(a_rejected_draft_is_neither_tested_nor_left_behind),
          CASE(the_part_whose_labels_are_given_out_is_the_one_that_stays))
