/* `rivet diff`, and reports that compare a deployed output with its training. */
#include "harness/rewriting.h"

static void build_version(Job *job, const char *name, const char *more)
{
    build_from_c(job, "gcc",
                 arena_format(job->arena,
                              "#define KEPT __attribute__((noipa))\n%s\n"
                              "KEPT int same(int x) { return x ? edited(x) + 1 : 2; }\n"
                              "int main(void) { return !same(1); }\n",
                              more));
    run(job, "mv in %s", name);
}

TEST(builds_differ_by_what_was_edited_and_not_by_what_moved)
{
    build_version(job, "old",
                  "KEPT int gone(void) { return 1; } KEPT int edited(int x) { return x + 1; }");
    build_version(
        job, "new",
        "KEPT int edited(int x) { return x * 77; } KEPT int fresh(int x) { return x / 7; }");
    assert_string_equal(run(job, "rivet diff old new | awk 'NR > 1 { print $5, $6 }' | sort"),
                        "added fresh\nedited edited\nremoved gone\n");
    assert_int_equal(json_field(run(job, "rivet diff old old --json"), "overlap") * 100 + 0.5, 100);
}

TEST(profiles_differ_by_their_shares)
{
    write_text(job, "before", "1 f 0 1 f 4 0 75\n1 g 0 1 g 4 0 25\n");
    write_text(job, "after", "1 f 0 1 f 4 0 500\n1 g 0 1 g 4 0 100\n1 h 0 1 h 4 0 400\n");
    assert_string_equal(run(job, "rivet diff before after --top 2"),
                        "the profiles overlap by 60.0%; 3 functions differ\n"
                        "  0.00% ->  40.00%  added    h\n"
                        " 75.00% ->  50.00%  colder   f\n");
    build_version(job, "program", "int edited(int x) { return x; }");
    assert_int_equal(shell(job, "rivet diff before program").status, 1);
}

TEST(a_deployed_output_shows_what_still_runs_in_old_code)
{
    if (shell(job, "rivet record -o probe -- true 2>&1 | grep -q 'cannot record'").status == 0)
        skip_test();
    build_from_c(job, "gcc -Wl,--build-id",
                 "#define SPIN { for (volatile long i = 0; i < n; i++) ; }\n"
                 "__attribute__((noipa)) void trained(long n) SPIN\n"
                 "__attribute__((noipa)) void untrained(long n) SPIN\n"
                 "int main(int count, char **words) { if (count > 1) untrained(100000000); "
                 "trained(count * 50000000L); }\n");
    run(job, "rivet auto in -o out -- {} && rivet record --method timer -o data -- ./out more");
    const char *json = run(job, "rivet report out -p data --json");
    assert_float_equal(json_field(json, "old_code_share"), 0.5, 0.45);
    assert_contains(json, "\"old_functions\":[{\"name\":\"untrained\"");
}

TEST(the_binaries_in_a_counter_file_are_listed)
{
    build_version(job, "first", "int edited(int x) { return x; }");
    build_version(job, "second", "int edited(int x) { return x + 9; }");
    const char *list =
        run(job, "for name in first second; do rivet instrument $name -q -o counting "
                 "--profile-path counts && ./counting; done; rivet report -p counts");
    assert_contains(list, "  first (build-id ");
    assert_contains(list, "  second (build-id ");
}

RUN_CASES(CASE(builds_differ_by_what_was_edited_and_not_by_what_moved),
          CASE(profiles_differ_by_their_shares),
          CASE(a_deployed_output_shows_what_still_runs_in_old_code),
          CASE(the_binaries_in_a_counter_file_are_listed))
