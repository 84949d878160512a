/* `rivet record`, on real processes. */
#include "harness/rewriting.h"

static void build_work(Job *job)
{
    if (shell(job, "rivet record -o probe -- true 2>&1 | grep -q 'cannot record'").status == 0)
        skip_test();
    build_from_c(
        job, "gcc -Wl,--build-id",
        "#include <stdio.h>\n#include <stdlib.h>\n#include <sys/epoll.h>\n"
        "#define KEPT __attribute__((noipa))\n"
        "KEPT long often(long x) { return x * 3 + 1; }\n"
        "KEPT long seldom(long x) { return x ^ 5; }\n"
        "int main(int count, char **words) { long sum = 0; int waiter = epoll_create1(0);\n"
        "  for (long round = atol(words[1]); round--;) {\n"
        "    for (long i = 0; i < 1000000; i++) sum = i % 4 ? often(sum) : seldom(sum);\n"
        "    if (epoll_wait(waiter, &(struct epoll_event){0}, 1, 1)) return 3; }\n"
        "  printf(\"%ld\\n\", sum); }\n");
}

static double calls_to(Job *job, const char *function)
{
    return json_field(run(job,
                          "rivet convert in -p data -o - -q | "
                          "awk '$5 == \"%s\" { n += $8 } END { print \"\\\"n\\\":\" n + 0 }'",
                          function),
                      "n");
}

TEST(branches_of_children_are_recorded_in_their_true_ratio)
{
    build_work(job);
    const char *expected = run(job, "./in 100");
    assert_string_equal(run(job, "rivet record -q -o data -- sh -c './in 100; true'"), expected);
    assert_true(calls_to(job, "seldom") > 100);
    assert_float_equal(calls_to(job, "often") / calls_to(job, "seldom"), 3, 0.3);
    run(job, "rivet optimize in -p data -o out --min-match 0.99");
    assert_contains(
        run(job, "perf script -i data -F brstacksym 2>/dev/null | grep -m 1 -o often; true"),
        "often");
}

TEST(killing_the_recorder_leaves_its_target_running_and_its_file_usable)
{
    build_work(job);
    run(job, "./in 100000 & target=$!; trap 'kill $target' EXIT\n"
             "rivet record -o data --pid $target -F 2000 & recorder=$!\n"
             "for try in $(seq 100); do sleep 0.1; (($(stat -c %%s data 2>/dev/null || echo 0) > "
             "500000)) && break; done\n"
             "kill -KILL $recorder; wait $recorder; sleep 0.1\n"
             "grep -q '^State:.[RS]' /proc/$target/status && grep -q '^TracerPid:.0' "
             "/proc/$target/status");
    assert_true(calls_to(job, "often") > 100);
}

TEST(the_recorder_has_no_priority_over_other_programs)
{
    build_work(job);
    assert_string_equal(
        run(job, "rivet record -q -o data -- sh -c "
                 "'./in 20 >/dev/null; cut -d\" \" -f41 /proc/$PPID/task/*/stat | uniq'"),
        "0\n"); /* SCHED_OTHER */
}

TEST(a_process_that_is_not_there_is_named)
{
    build_work(job);
    Finished finished = shell(job, "rivet record -o data --pid 4194303 --duration 1");
    assert_int_equal(finished.status, 1);
    assert_contains(finished.err, "there is no process 4194303");
}

TEST(code_that_moved_to_huge_pages_before_the_recording_is_credited)
{
    build_work(job);
    run(job, "rivet auto in -o out --huge-pages -- {} 1; ./out 100000 & target=$!; trap 'kill "
             "$target' EXIT\n"
             "sleep 0.3; rivet record -o data --pid $target --duration 1 -F 1000");
    assert_true(calls_to(job, "often") > 100);
}

TEST(auto_can_sample)
{
    build_work(job);
    assert_contains(run(job, "rivet auto in -o out --sample -- {} 50"), "trained with");
    assert_string_equal(run(job, "./out 2"), run(job, "./in 2"));
}

RUN_CASES(CASE(branches_of_children_are_recorded_in_their_true_ratio),
          CASE(killing_the_recorder_leaves_its_target_running_and_its_file_usable),
          CASE(the_recorder_has_no_priority_over_other_programs),
          CASE(a_process_that_is_not_there_is_named),
          CASE(code_that_moved_to_huge_pages_before_the_recording_is_credited),
          CASE(auto_can_sample))
