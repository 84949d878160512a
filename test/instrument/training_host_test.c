/* Training opens nothing to other users, stops when told, and says what it could not see. */
#include "instrument/training.h"

#include <rivet/rivet.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

/* What a container has by default. */
#define IN_CONTAINER                                                                          \
    "setpriv --bounding-set -all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid," \
    "+setpcap,+sys_chroot "

TEST(temporary_files_are_out_of_other_users_reach)
{
    build_trainee(job, "gcc");
    run_as_each_user(job, "umask 0; for how in app '--all --under .'; do rm -rf out\n"
                          "  rivet auto $how -q -o out -- sh -c './app plugin\n"
                          "    find tmp -mindepth 1 -type d -perm /066 > open\n"
                          "    find tmp -type d ! -perm /011 -prune -o -type f -print >> open\n"
                          "    find tmp -type f > all'\n"
                          "  test -s all; diff /dev/null open; [[ -z $(ls -A tmp) ]]\n"
                          "done");
}

TEST(another_user_counts_without_reaching_tmpdir_or_gaining_a_file)
{
    build_trainee(job, "gcc");
    run_as_root(job, "chmod 700 tmp; chmod 600 plugin.so; sleep 0.02\n"
                     "rivet auto app -q -o out --save-profile saved -- " AS_NOBODY "./app 2> log\n"
                     "[[ $(leaves saved) == 100 ]]; diff /dev/null log\n"
                     "rivet auto plugin.so -q -o out -- sh -c './app plugin && ! " AS_NOBODY
                     "./app plugin'");
}

TEST(a_container_with_default_capabilities_will_do)
{
    build_trainee(job, "gcc");
    run_as_root(job, IN_CONTAINER
                "rivet auto --all --under . -q -o out -- " AS_NOBODY "./app plugin\n"
                "test -f out$PWD/app; test -f out$PWD/plugin.so\n" IN_CONTAINER
                "rivet auto app -o one -- ./app hide plugin 2> log\n"
                "has 'could not see what these processes loaded: app'; has CAP_SYS_PTRACE");
}

TEST(a_chroot_will_do_if_it_has_proc)
{
    build_trainee(job, "gcc");
    run_as_root(
        job,
        "mkdir root; inside() { unshare -m sh -c 'mount --rbind / root; '\"$1\"'\n"
        "  exec chroot root env -C $PWD rivet auto --all --under . -o out -- ./app plugin'; }\n"
        "fails inside 'mount -t tmpfs none root/proc'; has 'needs /proc'; has chroot\n"
        "inside true; test -f out$PWD/plugin.so");
}

TEST(obstacles_are_named_before_training)
{
    build_trainee(job, "gcc");
    run_as_each_user(job, "ASAN_OPTIONS+=:detect_leaks=0 fails strace -f -o /dev/null rivet auto "
                          "app -o out -- touch ran\n"
                          "has 'a debugger or tracer already does'\n"
                          "fails rivet auto app -o out -- rivet auto app -o inner -- touch ran\n"
                          "has 'already runs under one'\n"
                          "fails unshare -Urm sh -c 'mount -t tmpfs -o noexec none tmp; rivet auto "
                          "app -o out -- touch ran'\n"
                          "has noexec; has TMPDIR; test ! -e ran\n"
                          "fails unshare -Urm sh -c 'mount -t tmpfs -o size=16k none tmp\n"
                          "  rivet auto --all --under . -o out -- ./app'\n"
                          "has 'No space left'; has TMPDIR");
}

TEST(a_program_that_loses_its_privileges_is_reported)
{
    build_trainee(job, "gcc");
    run_as_root(job,
                "cp app privileged; chmod 4755 privileged; chmod 777 . tmp\n"
                "rivet auto app -o out -- sh -c './privileged; ./app' 2> log; diff /dev/null "
                "log\n" AS_NOBODY "rivet auto app -o other -- sh -c './privileged; ./app' 2> log\n"
                "has \"without their set-id bits and capabilities: $PWD/privileged\"");
}

TEST(a_daemon_is_reported_and_goes_on_working)
{
    build_trainee(job, "gcc");
    run_as_each_user(
        job, "mkfifo go; rivet auto app -o out -- sh -c './app\n"
             "  (read line < go; ./app plugin ticks && touch done) & echo $! > pid' > log 2>&1\n"
             "echo > go; has \"still run: sh ($(< pid))\"; await test -e done");
}

TEST(a_signal_ends_the_command_and_all_that_it_started)
{
    build_trainee(job, "gcc");
    run_as_each_user(
        job, "gone() { ! grep -qs '^State:.[^Z]' /proc/$(< $1)/status; }\n"
             "fails rivet auto app -o out --ignore-failure -- sh -c './app\n"
             "  (sleep 90 & echo $! > orphan); sleep 90 & echo $! > child; kill $PPID; wait'\n"
             "has 'was interrupted'; test ! -e out; await gone child; await gone orphan\n"
             "[[ -z $(ls -A tmp) ]]");
}

static void *cancel_once_started(void *cancel)
{
    while (access("started", F_OK))
        usleep(1000);
    __atomic_store_n((bool *)cancel, true, __ATOMIC_RELAXED);
    return NULL;
}

static RivetResult *train_with(const char *script, const char *output, bool all_files,
                               const RivetSettings *settings)
{
    const char *command[] = {"sh", "-c", script}, *under[] = {"files"};
    RivetOptimizeOptions optimize = {sizeof optimize, .input = all_files ? NULL : "files/app",
                                     .output = output};
    RivetAutoOptions options = {sizeof options,
                                &optimize,
                                {command, COUNT_OF(command)},
                                .under = {under, all_files},
                                .all_files = all_files};
    return rivet_auto(&options, settings);
}

TEST(cancelling_leaves_no_child_descriptor_or_blocked_signal)
{
    static const char *const scripts[] = {"trap '' TERM; touch started; while :; do sleep 1; done",
                                          "touch started; while :; do files/app; done"};
    build_trainee(job, "gcc");
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        size_t descriptors = count_descriptors();
        bool cancel = false;
        pthread_t thread;
        pthread_create(&thread, NULL, cancel_once_started, &cancel);
        RivetResult *result = train_with(
            scripts[i], "out", i, &(RivetSettings){sizeof(RivetSettings), .cancel = &cancel});
        pthread_join(thread, NULL);
        assert_string_equal(rivet_result_error(result), "cancelled");
        rivet_result_free(result);

        sigset_t mask;
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        assert_false(sigismember(&mask, SIGTERM));
        assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
        assert_int_equal(count_descriptors(), descriptors);
        assert_int_equal(unlink("started"), 0);
    }
}

static void *train_repeatedly(void *output)
{
    bool has_failed = false;
    for (int i = 0; i < 3; i++) {
        RivetResult *result = train_with("files/app", output, false, NULL);
        has_failed |= rivet_result_error(result) != NULL;
        rivet_result_free(result);
    }
    return has_failed ? NULL : output;
}

TEST(calls_from_several_threads_do_not_disturb_each_other)
{
    static char outputs[][2] = {"a", "b", "c", "d"};
    pthread_t threads[COUNT_OF(outputs)];
    build_trainee(job, "gcc");
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        pthread_create(&threads[i], NULL, train_repeatedly, outputs[i]);
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        void *output;
        pthread_join(threads[i], &output);
        assert_non_null(output);
    }
    run(job, "cmp a b && cmp a c && cmp a d");
}

RUN_CASES(CASE(temporary_files_are_out_of_other_users_reach),
          CASE(another_user_counts_without_reaching_tmpdir_or_gaining_a_file),
          CASE(a_container_with_default_capabilities_will_do),
          CASE(a_chroot_will_do_if_it_has_proc), CASE(obstacles_are_named_before_training),
          CASE(a_program_that_loses_its_privileges_is_reported),
          CASE(a_daemon_is_reported_and_goes_on_working),
          CASE(a_signal_ends_the_command_and_all_that_it_started),
          CASE(cancelling_leaves_no_child_descriptor_or_blocked_signal),
          CASE(calls_from_several_threads_do_not_disturb_each_other))
