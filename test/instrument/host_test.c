/* Where the profile goes, and that the program is not harmed when it can go nowhere. */
#include "instrument/fixture.h"

#include <unistd.h>

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups"

static void require_root(Job *job)
{
    if (geteuid() || shell(job, "chmod 755 . && " AS_NOBODY " test -r \"$PWD\"").status)
        skip_test();
}

/* `prefix` comes before the program's name. */
static void assert_runs_on(Job *job, const char *prefix, const char *cause)
{
    Finished finished = shell(job, "%s ./counting 5 daemon 5 fail | cat", prefix);
    assert_string_equal(finished.out, "failing\n");
    assert_contains(finished.err, cause);
    assert_string_equal(strchr(finished.err, '\n'), "\n");
    assert_int_equal(shell(job, "%s ./counting 5 fail", prefix).status, 3);
}

TEST(the_path_is_chosen_at_run_time)
{
    build_steps(job, "", "");
    run(job,
        "before=$(date +%%s); RIVET_PROFILE='%%b.%%p.%%h.100%%%%.%%x.%%t' ./counting 3 & wait; "
        "name=$(echo original.$!.$(uname -n).100%%.%%x.*) && [[ -s $name && ! -e counts ]] && "
        "((${name##*.} >= before && ${name##*.} <= $(date +%%s)))");
    run(job, "RIVET_PROFILE= ./counting 2");
    assert_int_equal(leaf_calls(job, "counts"), 2);
}

TEST(the_default_path_is_beside_the_output)
{
    build_steps(job, "", "");
    run(job,
        "mkdir 50%%p && rivet instrument original -o 50%%p/app && cd / && $OLDPWD/50%%p/app 2");
    assert_int_equal(leaf_calls(job, "50%p/app.counts"), 2);
    run(job, "llvm-bolt original -instrument -o bolted -instrumentation-file=%%h "
             "-instrumentation-file-append-pid; ./bolted 1 & wait; [[ -s %%h.$!.fdata ]]");
    assert_contains(shell(job, "rivet instrument original -o x --profile-path folder/").err,
                    "name a file");
}

TEST(a_program_reads_its_environment_without_proc)
{
    require_namespaces(job);
    build_steps(job, "-static", "");
    run(job, "RIVET_PROFILE=/chosen unshare --map-root-user --root=. /counting 6");
    assert_int_equal(leaf_calls(job, "chosen"), 6);
}

TEST(a_file_that_cannot_be_made_costs_one_line)
{
    build_steps(job, "", "");
    assert_runs_on(job, "RIVET_PROFILE=missing/counts",
                   "missing/counts: its folder does not exist");
    assert_runs_on(job, "RIVET_PROFILE=$'a\\nb/counts'", "a?b/counts");
    assert_runs_on(job, "mkdir -p folder; RIVET_PROFILE=folder", "it is a folder");
    assert_runs_on(job, "rm -f pipe; mkfifo pipe; RIVET_PROFILE=pipe", "not a regular file");
    assert_runs_on(job, "RIVET_PROFILE=$(printf %05000d 0)", "too long");
    assert_runs_on(job, "ulimit -f 2;", "limit on file size");
    assert_runs_on(job, "printf 'RIVETCNT\\2%015d' 0 >later; RIVET_PROFILE=later", "a later rivet");
    assert_int_not_equal(access("counts", F_OK), 0);
    assert_string_equal(shell(job, "RIVET_PROFILE=/dev/null ./counting 5").err, "");
}

TEST(a_closed_pipe_as_standard_error_does_not_kill)
{
    build_steps(job, "", "");
    Finished finished = shell(job, "mkfifo pipe; exec 8<>pipe 7>pipe 8<&-; "
                                   "RIVET_PROFILE=missing/counts ./counting fail 2>&7");
    assert_int_equal(finished.status, 3);
}

TEST(a_full_or_read_only_disk_does_no_harm)
{
    require_namespaces(job);
    build_steps(job, "-static", "");
    write_text(job, "mounted",
               "mkdir -p disk && mount -t tmpfs -o $1 none disk && shift && "
               "RIVET_PROFILE=disk/counts exec \"$@\"");
    assert_runs_on(job, "unshare -rm sh mounted size=64k", "the disk is full");
    assert_runs_on(job, "unshare -rm sh mounted ro", "read-only");

    /* The disk fills while the program waits; then it runs code that it has not run before. */
    write_text(job, "script",
               "./counting 1 wait threads fail < <(until [[ -s said ]]; do sleep 0.01; done; "
               "cat /dev/zero >disk/filler 2>/dev/null) >said; echo $?; cp disk/counts .");
    assert_string_equal(run(job, "unshare -rm sh mounted size=8m bash script"), "3\n");
    assert_int_equal(calls(job, "counts", "main", "run_threads"), 1);
}

TEST(a_folder_without_permission_does_no_harm)
{
    build_steps(job, "", "");
    if (!geteuid())
        require_root(job);
    run(job, "mkdir -m 555 closed");
    assert_runs_on(
        job, geteuid() ? "RIVET_PROFILE=closed/counts" : "RIVET_PROFILE=closed/counts " AS_NOBODY,
        "permission denied");
}

TEST(descriptors_errno_and_signals_are_as_they_were)
{
    static const char *const uses[] = {"state", "state <&- >&- 2>&-", "exec ./original state",
                                       "daemon state <&- >&-"};
    build_steps(job, "", "");
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        const char *expected = run(job, "{ ./original 9>&1 %s; } | cat", uses[i]);
        assert_contains(expected, "errno 0; open:");
        assert_string_equal(run(job, "{ ./counting 9>&1 1 %s; } | cat", uses[i]), expected);
        assert_string_equal(
            run(job, "{ RIVET_PROFILE=no/file ./counting 9>&1 %s; } | cat", uses[i]), expected);
    }
    assert_int_equal(leaf_calls(job, "counts"), COUNT_OF(uses));
    assert_contains(run(job, "RIVET_DUMP_SIGNAL=USR1 ./counting state 9>&1"), "; signal 10");
    assert_contains(shell(job, "RIVET_DUMP_SIGNAL=KILL ./counting").err,
                    "RIVET_DUMP_SIGNAL is ignored");
}

TEST(links_at_the_path_are_not_written_through)
{
    build_steps(job, "", "");
    assert_runs_on(job, "echo precious >victim; ln -sf victim counts;", "symbolic link");
    assert_string_equal(read_text(job, "victim"), "precious\n");
    run(job, "rm counts; : >victim; ln victim counts && ./counting 1 && [[ ! -s victim ]]");
    run(job,
        "mkdir real && ln -s \"$PWD/real\" own && RIVET_PROFILE=own/../own/counts ./counting 2");
    assert_int_equal(leaf_calls(job, "real/counts"), 2);
}

TEST(names_that_others_own_in_a_shared_folder_are_refused)
{
    require_root(job);
    build_steps(job, "", "");
    run(job, "mkdir -m 1777 shared && mkdir private && " AS_NOBODY
             " sh -c 'ln -s ../private shared/link && : >shared/file'");
    assert_runs_on(job, "RIVET_PROFILE=shared/link/counts", "another user");
    assert_runs_on(job, "RIVET_PROFILE=shared/file", "another user");
    run(job, "rmdir private && [[ ! -s shared/file ]]");
}

TEST(a_set_uid_program_ignores_the_environment)
{
    static const char *const links[] = {"", "-static"};
    require_root(job);
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build_steps(job, links[i], "");
        const char *state =
            run(job, "chmod 777 . && chown 65534 counting && chmod u+s counting && "
                     "RIVET_PROFILE=chosen RIVET_DUMP_SIGNAL=USR1 ./counting 4 state 9>&1");
        if (shell(job, "[[ $(stat -c %%u counts chosen 2>/dev/null) != 0 ]]").status)
            skip_test(); /* mounted nosuid */
        assert_lacks(state, "signal 10");
        assert_int_equal(leaf_calls(job, "counts"), 4);
        assert_int_not_equal(access("chosen", F_OK), 0);
    }
}

RUN_CASES(CASE(the_path_is_chosen_at_run_time), CASE(the_default_path_is_beside_the_output),
          CASE(a_program_reads_its_environment_without_proc),
          CASE(a_file_that_cannot_be_made_costs_one_line),
          CASE(a_closed_pipe_as_standard_error_does_not_kill),
          CASE(a_full_or_read_only_disk_does_no_harm),
          CASE(a_folder_without_permission_does_no_harm),
          CASE(descriptors_errno_and_signals_are_as_they_were),
          CASE(links_at_the_path_are_not_written_through),
          CASE(names_that_others_own_in_a_shared_folder_are_refused),
          CASE(a_set_uid_program_ignores_the_environment))
