#include "subject.h"

static void write_inputs(Job *job)
{
    write_text(job, "a", "1 g 2 1 f 0 1 10\n0 [unknown] 0 1 g 0 0 1\n");
    write_text(job, "b", "1 f 1 1 f 9 0 9007199254740993\n1 g 2 1 f 0 2 5\n");
    write_text(job, "c", "0 /lib/libc.so 4a0 1 g 0 0 2\n1 f 1 1 f 9 0 2\n");
}

TEST(the_sum_is_exact_in_any_order_and_grouping)
{
    static const char SUM[] =
        "1 f 1 1 f 9 0 9007199254740995\n1 g 2 1 f 0 3 15\n0 [unknown] 0 1 g 0 0 3\n";
    write_inputs(job);
    assert_string_equal(run(job, "rivet merge a b c -o -"), SUM);
    assert_string_equal(run(job, "rivet merge c a b -o -"), SUM);
    assert_string_equal(run(job, "rivet merge b c -o - | rivet merge a - -o -"), SUM);
}

TEST(a_folder_stands_for_the_files_under_it)
{
    write_inputs(job);
    run(job, "mkdir -p all/deep; cp a all; cp b c all/deep; touch all/empty; echo x >all/.partial; "
             "ln -s .. all/deep/loop");
    Finished merged = shell(job, "rivet merge all -o -");
    assert_string_equal(merged.out, run(job, "rivet merge a b c -o -"));
    assert_contains(merged.err, "all/empty is empty");
}

TEST(weights_multiply_and_nothing_that_ran_vanishes)
{
    write_inputs(job);
    assert_string_equal(
        run(job, "rivet merge a b --weights 0.25,3 -o -"),
        "1 f 1 1 f 9 0 27021597764222979\n1 g 2 1 f 0 7 18\n0 [unknown] 0 1 g 0 0 1\n");
    assert_int_equal(shell(job, "rivet merge a b --weights 1 -o -").status, 2);
    assert_int_equal(shell(job, "rivet merge a --weights nan -o -").status, 2);
    assert_refused(shell(job, "rivet merge a --weights 1e30 -o -"), "the weight of a");
}

TEST(counts_stop_at_the_largest_with_a_warning)
{
    write_text(job, "a", "no_lbr\n1 f 0 18446744073709551000\n");
    Finished merged = shell(job, "rivet merge a a -o -");
    assert_string_equal(merged.out, "no_lbr\n1 f 0 18446744073709551615\n");
    assert_contains(merged.err, "stopped at 2^64 - 1");
}

TEST(subtracting_stops_at_zero)
{
    write_inputs(job);
    assert_string_equal(run(job, "rivet merge a --subtract b --subtract c -o -"),
                        "1 g 2 1 f 0 0 5\n");
    assert_refused(shell(job, "rivet merge a --subtract a -o -"), "no counts");
}

TEST(what_does_not_add_up_is_refused)
{
    write_inputs(job);
    write_text(job, "samples", "no_lbr\n1 f 0 1\n");
    write_text(job, "addresses", "B 10 20 1 0\n");
    assert_refused(shell(job, "rivet merge a samples -o out"), "samples has plain samples");
    assert_refused(shell(job, "rivet merge a addresses -o out"),
                   "rivet convert BINARY -p addresses");
    assert_int_not_equal(shell(job, "test -e out").status, 0);
}

RUN_CASES(CASE(the_sum_is_exact_in_any_order_and_grouping),
          CASE(a_folder_stands_for_the_files_under_it),
          CASE(weights_multiply_and_nothing_that_ran_vanishes),
          CASE(counts_stop_at_the_largest_with_a_warning), CASE(subtracting_stops_at_zero),
          CASE(what_does_not_add_up_is_refused))
