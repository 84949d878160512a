/* Debug information in a file of its own, split off before or after the rewrite. */
#include "harness/debugging.h"

#define SPLIT_OFF                                                                                  \
    "objcopy --only-keep-debug $f $f.debug && objcopy --strip-debug --add-gnu-debuglink=$f.debug " \
    "$f"

static void assert_debuggable(Job *job)
{
    assert_lacks(run(job, "readelf -SW new"), ".debug_info");
    const char *said = gdb(job, "-ex 'break audit' -ex run -ex 'info symbol $pc' -ex bt new");
    assert_contains(said, "in section .text.rivet");
    assert_contains(said, "audit (amount=");
    assert_contains(said,
                    arena_format(job->arena, "ledger.c:%d\n", line_of(job, "ledger.c", "SETTLE")));
    assert_lacks(said, "CRC");
}

TEST(the_outputs_debug_information_can_be_split_off)
{
    build_old(job, "gcc -g " LEDGER);
    rewrite_old(job, SHUFFLED);
    run(job, "f=new; " SPLIT_OFF " && ./new");
    assert_debuggable(job);
}

TEST(a_separate_file_is_extended_and_linked_anew)
{
    build_old(job, "gcc -g " LEDGER);
    run(job, "f=old; " SPLIT_OFF);
    rewrite_old(job, SHUFFLED " --debug-file old.debug --verify");
    run(job, "rm old.debug");
    assert_debuggable(job);
    assert_string_equal(run(job, "readelf -n new | grep 'Build ID'"),
                        run(job, "readelf -n new.debug 2>/dev/null | grep 'Build ID'"));
}

TEST(the_debug_file_of_another_build_is_refused)
{
    build_old(job, "gcc -g " LEDGER);
    run(job,
        "gcc -g -Wl,--build-id " LEDGER " -o other && objcopy --only-keep-debug other other.debug");
    Finished finished =
        shell(job, "rivet optimize old -o new --without-profile --debug-file other.debug");
    assert_int_equal(finished.status, 1);
    assert_contains(finished.err, "is not the debug file of old");
}

TEST(every_pass_keeps_lines_and_breakpoints)
{
    build_old(job, "gcc -g " LEDGER);
    run(job, "rivet instrument old -o counting && ./counting 1000");
    rewrite_old(job, "-p counting.counts --passes fold-copies --huge-pages");
    assert_same_frames(job, "llvm binutils");
    assert_contains(gdb(job, "-ex 'break settle' -ex run -ex bt new"), "ledger.c:");
}

RUN_CASES(CASE(the_outputs_debug_information_can_be_split_off),
          CASE(a_separate_file_is_extended_and_linked_anew),
          CASE(the_debug_file_of_another_build_is_refused),
          CASE(every_pass_keeps_lines_and_breakpoints))
