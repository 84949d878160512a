/* Inputs that must not be rewritten blindly, and outputs that must not be harmed. */
#include "fixture.h"

#define PEER "/usr/lib/llvm-22/bin/llvm-bolt"

static void assert_refused(Job *job, const char *path, const char *cause)
{
    static const char *const COMMANDS[] = {"rivet optimize --without-profile -o out",
                                           "rivet instrument -o out", "rivet check"};
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        assert_fails(job, 1, arena_format(job->arena, "%s %s", COMMANDS[i], path), cause);
}

TEST(a_go_program_is_refused_even_when_stripped)
{
    write_text(job, "hello.go", "package main\nfunc main() { println(1) }\n");
    run(job, "export GOCACHE=$PWD/cache GOPATH=$PWD/path; go build -o hello hello.go &&"
             "strip hello -o stripped");
    assert_refused(job, "hello", "Go ");
    assert_refused(job, "stripped", "Go ");
}

TEST(a_graalvm_image_is_refused)
{
    build_app(job);
    run(job, "objcopy --add-section .svm_heap=app.fdata app image");
    assert_refused(job, "image", "GraalVM");
}

TEST(objects_and_kernel_modules_are_refused)
{
    write_text(job, "m.c", "char info[] __attribute__((section(\".modinfo\"))) = \"license=GPL\";");
    run(job, "gcc -c m.c && ld -r m.o -o m.ko");
    assert_refused(job, "m.ko", "relocatable object");
}

TEST(other_architectures_are_refused)
{
    write_text(job, "s.c", "void _start(void) { for (;;); }");
    run(job, "gcc -m32 -nostdlib -static s.c -o i386 &&"
             "clang-19 --target=riscv64-linux-gnu -fuse-ld=lld -nostdlib -static s.c -o other");
    assert_refused(job, "i386", "32-bit");
    assert_refused(job, "other", "x86-64 and AArch64");
}

TEST(a_debug_only_file_is_refused)
{
    build_app(job);
    run(job, "objcopy --only-keep-debug app app.debug");
    assert_refused(job, "app.debug", "only debug information");
}

TEST(a_file_with_bolts_note_is_refused)
{
    build_app(job);
    run(job, "printf '\\4\\0\\0\\0\\4\\0\\0\\0\\4\\0\\0\\0GNU\\0BOLT' >note;"
             "objcopy --add-section .note.bolt_info=note app marked");
    assert_refused(job, "marked", "BOLT");
}

TEST(bolts_real_output_is_refused)
{
    if (access(PEER, X_OK))
        skip_test();
    build_app(job);
    run(job, PEER " app -o bolted -data app.fdata && " PEER " app -o unnoted -bolt-info=0");
    assert_refused(job, "bolted", "BOLT");
    assert_refused(job, "unnoted", "BOLT");
}

TEST(the_input_can_be_overwritten_and_keeps_its_mode)
{
    build_app(job);
    run(job, "chmod 2751 app; ln app original; umask 077; rivet optimize app -p app.fdata -o app");
    assert_string_equal(run(job, "stat -c %%a app"), "2751\n");
    assert_contains(moved_functions(job, "original", "app"), "count_steps");
    assert_app_works(job, "./app");
}

static void assert_only_the_old_files_remain(Job *job)
{
    assert_string_equal(run(job, "cat kept/out; ls -A kept"), "old\nout\n");
}

TEST(a_full_disk_leaves_the_old_file_whole)
{
    build_app(job);
    run(job, "mkdir kept; echo old >kept/out");
    assert_fails(job, 1, "ulimit -f 8; rivet optimize app -p app.fdata -o kept/out",
                 "free some space");
    assert_only_the_old_files_remain(job);
    assert_fails(job, 1, "rivet optimize app -p app.fdata -o /dev/full", "No space left");
}

TEST(a_kill_leaves_the_old_file_whole)
{
    build_app(job);
    write_text(job, "kill.c",
               "#include <signal.h>\n"
               "long pwrite(void) { return raise(SIGKILL); }\n");
    run(job, "gcc -w -shared -fPIC kill.c -o kill.so; mkdir kept; echo old >kept/out");
    Finished killed = shell(job, "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./kill.so "
                                 "rivet optimize app -p app.fdata -o kept/out");
    assert_int_equal(killed.status, 128 + 9);
    assert_only_the_old_files_remain(job);
}

RUN_CASES(CASE(a_go_program_is_refused_even_when_stripped), CASE(a_graalvm_image_is_refused),
          CASE(objects_and_kernel_modules_are_refused), CASE(other_architectures_are_refused),
          CASE(a_debug_only_file_is_refused), CASE(a_file_with_bolts_note_is_refused),
          CASE(bolts_real_output_is_refused), CASE(the_input_can_be_overwritten_and_keeps_its_mode),
          CASE(a_full_disk_leaves_the_old_file_whole), CASE(a_kill_leaves_the_old_file_whole))
