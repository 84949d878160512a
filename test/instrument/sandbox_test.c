/* The runtime makes no system call that a program's own seccomp filter could kill it for. */
#include "instrument/fixture.h"

static void assert_counts(Job *job, const char *steps, uint64_t expected)
{
    run(job, "rm -f counts; ulimit -c 0; ./counting %s", steps);
    assert_int_equal(leaf_calls(job, "counts"), expected);
}

static void assert_survives(Job *job)
{
    assert_counts(job, "1 filter 2 fork 3 thread", 11);
    assert_counts(job, "fork filter 4 _exit", 4);
    if (shell(job, "./original strict leave").status == 0) /* not under another filter */
        assert_counts(job, "strict 7 leave", 7);
}

TEST(a_program_may_confine_itself_by_any_means)
{
    static const char *const ways[] = {"", "-DBY_NUMBER", "-DRAW", "-static"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        build_with(job, "gcc", "sandboxed.c", ways[i], "");
        assert_survives(job);
    }
}

TEST(a_thread_may_end_without_a_stack)
{
    build_with(job, "gcc", "sandboxed.c", "", "");
    assert_counts(job, "3 stackless", 3);
}

TEST(code_that_is_not_counted_may_confine_the_program)
{
    build_with(job, "gcc", "sandboxed.c", "-DRAW", "--skip 'control|confine'");
    assert_survives(job);
    static const char *const ways[] = {"", "-DRAW"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        run(job, "gcc -O2 -shared -fPIC -DLIBRARY %s " PROGRAMS "/sandboxed.c -o libconfine.so",
            ways[i]);
        build_with(job, "gcc", "sandboxed.c", "-DHOST $PWD/libconfine.so", "");
        assert_survives(job);
    }
}

TEST(a_library_may_be_loaded_before_or_after_its_host_is_confined)
{
    build_library(job, "one");
    run(job, "gcc -O2 -DLOADS " PROGRAMS "/sandboxed.c -o host");
    run(job, "RIVET_DUMP_SIGNAL=USR2 ./host load filter call fork call unload");
    assert_int_equal(calls(job, "counts", "one", "one_leaf/1"), 20);
    assert_string_equal(run(job, "./host filter load call unload fork load call 2>&1"), "");
}

TEST(a_program_that_starts_under_a_filter_says_how_to_count)
{
    build_with(job, "gcc", "sandboxed.c", "", "");
    assert_contains(run(job, "./original filter exec ./counting 3 2>&1"), "RIVET_TRUST_SANDBOX=1");
    assert_int_equal(
        shell(job, "ulimit -c 0; RIVET_TRUST_SANDBOX=1 ./counting filter; exit $?").status,
        128 + 31);
}

TEST(the_next_process_packs_a_file_that_had_to_be_left)
{
    build_with(job, "gcc", "sandboxed.c", "", "");
    run(job, "for i in {1..6}; do RIVET_PROFILE=of.%%p ./counting filter 2; done");
    assert_string_equal(run(job, "find . -name 'of.*' -size +8k | wc -l"), "1\n");
    assert_int_equal(leaf_calls(job, "of.*"), 12);
}

TEST(a_program_may_be_loaded_far_from_the_addresses_that_it_was_linked_for)
{
    static const char *const links[] = {"0x600000000000", "0x500000000000,-z,rodynamic"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build_with(job, "gcc -fuse-ld=lld -pie", "steps.c",
                   arena_format(job->arena, "-Wl,--image-base=%s", links[i]), "");
        assert_counts(job, "3", 3);
    }
}

TEST(a_static_program_may_load_what_confines_it)
{
    write_text(job, "host.c",
               "#include <dlfcn.h>\nint load(void) { return !dlopen(\"./box.so\", RTLD_NOW); }\n"
               "int main(void) { return load(); }");
    write_text(
        job, "box.c",
        "#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>\n"
        "#include <sys/syscall.h>\n__attribute__((constructor)) static void confine(void) {\n"
        "  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),\n"
        "    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 1),\n"
        "    BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};\n"
        "  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);\n"
        "  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}); }");
    run(job, "gcc -shared -fPIC box.c -o box.so; gcc -static host.c -o original; ./original\n"
             "rivet instrument original -o counting --profile-path counts; ./counting");
    assert_int_equal(calls(job, "counts", "main", "load"), 1);
}

TEST(a_library_may_take_away_code_that_it_no_longer_needs)
{
    write_text(job, "library.c",
               "#include <sys/mman.h>\n"
               "__attribute__((aligned(4096))) static void once(void) {}\n"
               "__attribute__((aligned(4096), constructor)) static void start(void)\n"
               "{ once(); mprotect(once, 4096, PROT_NONE); }");
    run(job, "gcc -shared -fPIC library.c -o library.so");
    build_steps(job, "-Wl,--no-as-needed $PWD/library.so", "");
    assert_counts(job, "3", 3);
}

RUN_CASES(CASE(a_program_may_confine_itself_by_any_means), CASE(a_thread_may_end_without_a_stack),
          CASE(code_that_is_not_counted_may_confine_the_program),
          CASE(a_library_may_be_loaded_before_or_after_its_host_is_confined),
          CASE(a_program_that_starts_under_a_filter_says_how_to_count),
          CASE(the_next_process_packs_a_file_that_had_to_be_left),
          CASE(a_program_may_be_loaded_far_from_the_addresses_that_it_was_linked_for),
          CASE(a_static_program_may_load_what_confines_it),
          CASE(a_library_may_take_away_code_that_it_no_longer_needs))
