#include "instrument/fixture.h"

#define AUTO "mkdir -p tmp && TMPDIR=$PWD/tmp rivet auto "

static void assert_nothing_is_left(Job *job)
{
    assert_string_equal(run(job, "ls -A tmp; ls -A | grep '^fast\\|^\\.' || true"), "");
}

TEST(one_command_trains_optimises_and_verifies)
{
    build_steps(job, "", "");
    const char *out = run(job, "RIVET_PROFILE=elsewhere; export RIVET_PROFILE; " AUTO
                               "original -o fast --instrument --save-profile saved -- "
                               "sh -c '{} 100; echo trained; {} 20'");
    assert_contains(out, "trained\n");
    assert_contains(out, "taken branches");
    assert_int_equal(leaf_calls(job, "saved"), 120);
    run(job, "./fast 5 && rivet verify original fast && rm fast");
    assert_nothing_is_left(job);
}

TEST(json_is_not_mixed_with_the_commands_output)
{
    build_steps(job, "", "");
    Finished finished =
        shell(job, AUTO "original -o fast --instrument --json -- sh -c 'echo noise; {} 9' | "
                        "python3 -m json.tool");
    assert_contains(finished.out, "\"profiler\": \"instrumentation\"");
    assert_contains(finished.out, "\"verif");
    assert_string_equal(finished.err, "noise\n");
}

TEST(the_binary_is_found_by_its_path_and_its_name)
{
    build_steps(job, "", "");
    run(job, AUTO "original -o fast --instrument --save-profile by_path -- ./original 5");
    run(job, AUTO "original -o fast --instrument --save-profile by_name -- sh -c 'original 6'");
    assert_int_equal(leaf_calls(job, "by_path"), 5);
    assert_int_equal(leaf_calls(job, "by_name"), 6);
}

TEST(a_program_still_finds_what_lies_beside_it)
{
    build_library(job, "one");
    write_text(job, "main.c", "void one(int); int main(void) { one(3); }");
    run(job,
        "mkdir bin && gcc -Wl,--emit-relocs main.c -Loriginal -lone "
        "'-Wl,-rpath,$ORIGIN/../original' -o bin/app && " AUTO "bin/app -o bin/fast -- {} && "
        "bin/fast && [[ $(ls -A bin original | xargs) == 'bin: app fast original: libone.so' ]]");
}

TEST(a_shared_object_is_put_in_its_hosts_way)
{
    static const char *const commands[] = {"./with_rpath", "./with_nothing",
                                           "./host +$PWD/original/libone.so one", "./host +{} one"};
    build_library(job, "one");
    write_text(job, "main.c", "void one(int); int main(void) { one(10); }");
    const char *before = run(
        job,
        "gcc main.c -Loriginal -lone -o with_nothing && gcc main.c -Loriginal -lone "
        "-Wl,--disable-new-dtags,-rpath,$PWD/original -o with_rpath && stat -c %%i%%z original/*");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        run(job, AUTO "original/libone.so -o fast.so --instrument --save-profile saved -- %s",
            commands[i]);
        assert_int_equal(calls(job, "saved", "one", "one_leaf/1"), 10);
    }
    assert_string_equal(run(job, "./host +./fast.so one && stat -c %%i%%z original/*"), before);
}

TEST(a_failing_command_leaves_no_output)
{
    static const char *const failures[][2] = {
        {"{} 5 fail", "exited with status 3"},
        {"{} 5 kill", "killed by signal 9"},
        {"./no-such-program", "could not be run"},
        {"true", "write {} where"},
        {"sh -c '{} 5; kill $PPID; exec sleep 60'", "was interrupted"},
    };
    build_steps(job, "", "");
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        Finished finished = shell(job, AUTO "original -o fast --instrument -- %s", failures[i][0]);
        assert_int_equal(finished.status, 1);
        assert_contains(finished.err, failures[i][1]);
        assert_nothing_is_left(job);
    }
}

TEST(mistakes_are_reported_before_training)
{
    build_steps(job, "", "");
    assert_contains(shell(job, AUTO "original -o no/fast -- touch fast").err,
                    "cannot write no/fast");
    assert_contains(shell(job, AUTO "original -o fast --passes nonsense -- touch fast").err,
                    "nonsense");
    assert_int_equal(shell(job, AUTO "original -o fast --sample --instrument -- {}").status, 2);
    assert_int_equal(shell(job, AUTO "original -o fast").status, 2);
    assert_nothing_is_left(job);
}

RUN_CASES(CASE(one_command_trains_optimises_and_verifies),
          CASE(json_is_not_mixed_with_the_commands_output),
          CASE(the_binary_is_found_by_its_path_and_its_name),
          CASE(a_program_still_finds_what_lies_beside_it),
          CASE(a_shared_object_is_put_in_its_hosts_way), CASE(a_failing_command_leaves_no_output),
          CASE(mistakes_are_reported_before_training))
