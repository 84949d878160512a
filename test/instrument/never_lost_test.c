/* The profile survives every way in which a process can end, and every way of sharing a file. */
#include "instrument/fixture.h"

/* Starts the command with its input held open on descriptor 7, and waits for its first line. */
#define WAITING(command) \
    "mkfifo in out; " command " <in >out & exec 7>in 8<out; read -r line <&8; rm in out; "

TEST(the_profile_survives_any_end_and_needs_no_binary)
{
    static const struct {
        const char *step;
        int status;
    } ends[] = {{"", 0},       {"_exit", 0},  {"exec /bin/true", 0},
                {"term", 143}, {"kill", 137}, {"crash", 139}};
    build_steps(job, "", "");
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        assert_int_equal(
            shell(job, "ulimit -c 0; RIVET_PROFILE=%zu ./counting 100 %s; exit $?", i, ends[i].step)
                .status,
            ends[i].status);
    run(job, "rm counting");
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *path = arena_format(job->arena, "%zu", i);
        assert_int_equal(leaf_calls(job, path), 100);
        assert_int_equal(calls(job, path, "work", "target"), 100);
        assert_int_equal(calls(job, path, "main", "work"), 1);
    }
}

TEST(every_command_takes_a_counter_file)
{
    build_steps(job, "", "");
    run(job, "./counting 100 && rivet convert original -p counts -o converted && "
             "cat counts | rivet merge - counts -o merged && "
             "rivet optimize original -p counts -o fast && ./fast 3 && "
             "llvm-bolt original -data=counts -o bolted && ./bolted 3");
    assert_int_equal(leaf_calls(job, "converted"), 100);
    assert_int_equal(leaf_calls(job, "merged"), 200);
}

TEST(a_normal_exit_leaves_only_the_code_that_ran)
{
    build_steps(job, "-static", "");
    shell(job, "RIVET_PROFILE=killed ./counting 1 kill");
    run(job, "./counting 1 && cp counts once && for i in {1..50}; do ./counting 1 _exit; done");
    assert_true(disk_bytes(job, "once") * 20 < disk_bytes(job, "killed"));
    assert_true(disk_bytes(job, "counts") <= disk_bytes(job, "once") + 4096);
    assert_int_equal(leaf_calls(job, "counts"), 51);
    assert_string_equal(run(job, "ls -A | grep -v steps.o"),
                        "counting\ncounts\nkilled\nonce\noriginal\n");
}

TEST(the_shard_of_a_killed_process_is_used_again)
{
    build_steps(job, "", "");
    shell(job, "./counting 1 kill");
    uint64_t size = disk_bytes(job, "counts");
    run(job, "for i in {1..9}; do ./counting 1 kill || (($? == 137)); done");
    assert_int_equal(disk_bytes(job, "counts"), size);
    assert_int_equal(leaf_calls(job, "counts"), 10);
    assert_int_equal(calls(job, "counts", "work", "target"), 10);
}

TEST(a_running_server_can_be_read_and_shares_its_file)
{
    build_steps(job, "", "");
    run(job, WAITING("./counting 100 close chdir wait 20") "merge-fdata counts >running && "
                                                           "./counting 3 && echo >&7 && wait $!");
    assert_int_equal(leaf_calls(job, "running"), 100);
    assert_int_equal(leaf_calls(job, "counts"), 123);
    assert_true(disk_bytes(job, "counts") <= 4096);
}

TEST(forked_workers_are_exact_without_atomic_counters)
{
    static const char *const links[] = {"", "-static"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build_steps(job, links[i], "");
        run(job, "./counting 5 workers vfork 5");
        assert_int_equal(calls(job, "counts", "run_workers", "leaf"), 12000000);
        assert_int_equal(leaf_calls(job, "counts"), 10);
    }
}

TEST(a_daemon_counts_after_its_parent_has_left)
{
    build_steps(job, "", "");
    run(job, WAITING("./counting 5 daemon wait 7") "wait $!; echo >&7; cat <&8");
    assert_int_equal(leaf_calls(job, "counts"), 12);
}

TEST(processes_that_run_at_once_add_up)
{
    build_steps(job, "", "");
    run(job, "for i in {1..8}; do for j in {1..10}; do ./counting 100000; done & done; "
             "until [[ -s counts ]]; do sleep 0.01; done; "
             "for i in {1..10}; do merge-fdata counts >/dev/null || exit; done; wait");
    assert_int_equal(leaf_calls(job, "counts"), 8000000);
}

TEST(equal_process_ids_in_two_containers_add_up)
{
    require_namespaces(job);
    build_steps(job, "", "");
    run(job,
        "export RIVET_PROFILE=of.%%p; contain='unshare --map-root-user --pid --fork'; " WAITING(
            "$contain ./counting 1 wait 10") "$contain ./counting 100 && echo >&7 && wait $!");
    assert_int_equal(leaf_calls(job, "of.1"), 111);
}

/* Leaves the script in m, with an overlayfs at o. */
#define MOUNT_OVERLAY                                               \
    "mkdir m && mount -t tmpfs none m && cd m && mkdir l u w o && " \
    "mount -t overlay none -o lowerdir=l,upperdir=u,workdir=w o || exit 77\n"

TEST(a_file_on_overlayfs_stays_locked)
{
    require_namespaces(job);
    build_steps(job, "", "");
    write_text(job, "script",
               MOUNT_OVERLAY "export RIVET_PROFILE=$PWD/o/counts; cd ..\n" WAITING(
                   "./counting 1 wait 10 exec ./original state 9>inherited") "\n"
                                                                             "./counting 100 && "
                                                                             "echo >&7 && wait $! "
                                                                             "&& cp m/o/counts .");
    int status = shell(job, "unshare --map-root-user --mount bash script").status;
    if (status == 77)
        skip_test();
    assert_int_equal(leaf_calls(job, "counts"), 111);
    assert_contains(read_text(job, "inherited"), "open: 0 1 2 ");
    assert_lacks(read_text(job, "inherited"), " 768");
}

TEST(a_file_of_another_build_spoils_nothing)
{
    build_steps(job, "", "");
    run(job, "./counting 100 && mv original old && mv counts kept");
    build_with(job, "gcc", "steps.c", "-DOTHER_BUILD -O1", "");
    run(job, "mv kept counts && ./counting 7 && rivet convert old -p counts -o old.fdata && "
             "rivet convert original -p counts -o new.fdata");
    assert_int_equal(leaf_calls(job, "old.fdata"), 100);
    assert_int_equal(leaf_calls(job, "new.fdata"), 7);
    assert_int_equal(leaf_calls(job, "counts"), 7);
    assert_contains(shell(job, "merge-fdata counts").err, "an earlier build of original");
}

TEST(text_and_half_made_files_are_replaced)
{
    build_steps(job, "", "");
    static const char *const before[] = {"echo 1 main 0 1 work 0 0 5 >counts", ": >counts",
                                         "truncate -s 600 counts"};
    for (size_t i = 0; i < COUNT_OF(before); i++) {
        assert_string_equal(shell(job, "%s && ./counting 4", before[i]).err, "");
        assert_int_equal(leaf_calls(job, "counts"), 4);
    }
}

TEST(resolvers_are_counted_before_any_constructor)
{
    static const char *const links[] = {"-Wl,-z,now", "-static", "-static-pie"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build_steps(job, links[i], "");
        run(job, "RIVET_PROFILE=early ./counting ifunc");
        assert_int_equal(calls(job, "early", "resolve/1", "in_resolver")
                             + calls(job, "early", "chosen", "in_resolver"),
                         1);
        run(job, "rm early");
    }
}

TEST(libraries_share_a_file_and_may_be_loaded_again)
{
    build_library(job, "one");
    build_library(job, "two");
    run(job,
        "RIVET_TRUST_SANDBOX=1 "
        "./host +./libone.so one - +./libtwo.so +./libone.so one two - one - +./libone.so one");
    assert_int_equal(calls(job, "counts", "one", "one_leaf/1"), 40);
    assert_int_equal(calls(job, "counts", "unload/1", "one_leaf/1"), 3);
    assert_int_equal(calls(job, "counts", "two", "two_leaf/1"), 10);
    assert_true(disk_bytes(job, "counts") <= 4096);
}

TEST(snapshots_are_numbered_and_can_be_subtracted)
{
    build_steps(job, "", "");
    run(job, "RIVET_DUMP_SIGNAL=USR2 ./counting 100 usr2 20 usr2 3 && "
             "rivet merge counts.2 --subtract counts.1 -o between");
    assert_int_equal(leaf_calls(job, "counts.1"), 100);
    assert_int_equal(leaf_calls(job, "between"), 20);
    assert_int_equal(leaf_calls(job, "counts"), 123);
}

TEST(libraries_dump_a_file_once_and_unload_in_any_order)
{
    build_library(job, "one");
    build_library(job, "two");
    run(job, "RIVET_DUMP_SIGNAL=SIGUSR2 ./host +./libone.so +./libtwo.so one two ! - two !");
    assert_string_equal(run(job, "echo counts*"), "counts counts.1 counts.2\n");
    assert_int_equal(calls(job, "counts.1", "one", "one_leaf/1"), 10);
    assert_int_equal(calls(job, "counts.2", "two", "two_leaf/1"), 20);
    assert_int_equal(
        shell(job, "RIVET_DUMP_SIGNAL=12 ./host +./libone.so +./libtwo.so - - !; exit $?").status,
        128 + 12);
}

TEST(aarch64_survives_kills_forks_and_dumps)
{
    build_with(job, AARCH64.cc, "steps.c", "", "");
    shell(job, "RIVET_DUMP_SIGNAL=USR2 %s ./counting 100 usr2 ifunc daemon 20 kill | cat",
          AARCH64.runner);
    assert_int_equal(leaf_calls(job, "counts.1"), 100);
    assert_int_equal(leaf_calls(job, "counts"), 120);
}

TEST(a_library_that_is_trained_on_overlayfs_does_not_pile_up_descriptors)
{
    require_namespaces(job);
    write_text(job, "plugin.c", "int work(int n) { return n + 1; }");
    write_text(job, "host.c",
               "#include <dlfcn.h>\n#include <fcntl.h>\n"
               "int main(int count, char **words) { for (int i = 0; i < 30; i++) {\n"
               "  void *plugin = dlopen(words[1], RTLD_NOW);\n"
               "  ((int (*)(int))dlsym(plugin, \"work\"))(i); dlclose(plugin); }\n"
               "  int kept = 0; for (int i = 768; i < 800; i++) kept += fcntl(i, F_GETFD) >= 0;\n"
               "  return kept > 1; }");
    write_text(job, "script",
               MOUNT_OVERLAY
               "export TMPDIR=$PWD/o; cd ..; rivet auto ./plugin.so -o out.so -- ./host {}");
    run(job, "gcc -O2 -shared -fPIC plugin.c -o plugin.so && gcc host.c -o host");
    Finished finished = shell(job, "unshare --map-root-user --mount bash script");
    if (finished.status == 77)
        skip_test();
    assert_contains(finished.out, "wrote out.so");
}

RUN_CASES(CASE(the_profile_survives_any_end_and_needs_no_binary),
          CASE(every_command_takes_a_counter_file),
          CASE(a_normal_exit_leaves_only_the_code_that_ran),
          CASE(the_shard_of_a_killed_process_is_used_again),
          CASE(a_running_server_can_be_read_and_shares_its_file),
          CASE(forked_workers_are_exact_without_atomic_counters),
          CASE(a_daemon_counts_after_its_parent_has_left), CASE(processes_that_run_at_once_add_up),
          CASE(equal_process_ids_in_two_containers_add_up), CASE(a_file_on_overlayfs_stays_locked),
          CASE(a_file_of_another_build_spoils_nothing), CASE(text_and_half_made_files_are_replaced),
          CASE(resolvers_are_counted_before_any_constructor),
          CASE(libraries_share_a_file_and_may_be_loaded_again),
          CASE(snapshots_are_numbered_and_can_be_subtracted),
          CASE(libraries_dump_a_file_once_and_unload_in_any_order),
          CASE(aarch64_survives_kills_forks_and_dumps),
          CASE(a_library_that_is_trained_on_overlayfs_does_not_pile_up_descriptors))
