/* Real unwinders and personality routines, in programs whose blocks have been scattered. */
#include "harness/harness.h"

#define INPUTS " $SOURCE/test/unwind/inputs/"
#define CXX_FLAGS " -std=c++14 -O2 -w -Wl,--emit-relocs" INPUTS "exceptions.cc"
#define C_FLAGS \
    " -O2 -pthread -fexceptions -fnon-call-exceptions -Wl,--emit-relocs" INPUTS "signals.c"
#define QEMU "qemu-aarch64 -cpu max,pauth-impdef=on -L /usr/aarch64-linux-gnu "

static const char EXCEPTIONS[] = "~1 ~1 ~1 ~2 sum 1\n"
                                 "~1 ~1 ~1 ~2 sum 50\n"
                                 "~1 range ~1 range ~2 other\n"
                                 "~1 ~2 char u\n"
                                 "~1 ~2 ~4 char u\n"
                                 "~1 terminated\n";

static const char CLEANUPS[] = " frames\ncleanup 0\ncleanup 1\ncleanup 2\ncleanup 3\n"
                               "cleanup 0\ncleanup 1\ncleanup 2\ncleanup 3\ncancelled\n";

/* `command` runs the file named "program", or loads it. The second layout leaves about half of the
 * landing pads in the old code. */
static void check_layouts_with(Job *job, const char *command, const char *expected,
                               const char *section)
{
    static const char *const splits[] = {"none", "random", "all"};
    const char *before = run(job, "cp program original; %s", command);
    assert_contains(before, expected);
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        run(job,
            "rivet optimize original -o program --without-profile --split %s --block-order random "
            "--function-order random --seed %zu",
            splits[i], i + 1);
        assert_contains(run(job, "readelf -SW program"), section);
        assert_string_equal(run(job, "%s", command), before);
    }
}

static void check_layouts(Job *job, const char *command, const char *expected)
{
    check_layouts_with(job, command, expected, ".gcc_except_table.rivet");
}

TEST(libstdcxx_catches_in_executables_of_each_kind)
{
    static const char *const kinds[] = {"-fno-pie -no-pie", "-fuse-ld=gold", "-static",
                                        "-mcmodel=large -fuse-ld=mold"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        run(job, "g++" CXX_FLAGS " %s -o program", kinds[i]);
        check_layouts(job, "./program", EXCEPTIONS);
    }
}

TEST(libcxx_catches_with_llvms_unwinder)
{
    static const char *const kinds[] = {"", "-fbasic-block-sections=all"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        run(job, "clang++-19" CXX_FLAGS " -stdlib=libc++ -lunwind -fuse-ld=lld %s -o program",
            kinds[i]);
        check_layouts(job, "./program", EXCEPTIONS);
    }
}

TEST(shared_object_catches_without_new_dynamic_relocations)
{
    write_text(job, "main.cc", "int run(int); int main() { return run(1); }");
    run(job,
        "g++" CXX_FLAGS " -DLIBRARY -shared -fPIC -o program && g++ main.cc ./program -o host");
    check_layouts(job, "./host", EXCEPTIONS);
    assert_string_equal(run(job, "readelf -DrW program | wc -l"),
                        run(job, "readelf -DrW original | wc -l"));
}

TEST(signals_and_cancellation_unwind_through_c_cleanups)
{
    static const char *const kinds[] = {"", "-static"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        run(job, "gcc" C_FLAGS " %s -o program", kinds[i]);
        check_layouts(job, "./program", CLEANUPS);
    }
}

TEST(compiler_rts_personality_finds_the_landing_pads)
{
    run(job, "clang-19 -O2 -pthread -fexceptions -Wl,--emit-relocs --rtlib=compiler-rt "
             "--unwindlib=libgcc" INPUTS "signals.c -o program");
    assert_contains(run(job, "nm program"), " __gcc_personality_v0");
    check_layouts(job, "./program", "cleanup 2\ncleanup 3\ncancelled\n");
}

TEST(rust_panics_run_destructors_and_are_caught)
{
    run(job, "rustc -O -C link-arg=-Wl,--emit-relocs" INPUTS "panics.rs -o program");
    check_layouts(job, "./program",
                  "drop 0\ndrop 1\ndrop 2\ncaught true\ndrop 0\ndrop 1\ndrop 2\njoined true\n");
}

TEST(stack_unwinds_from_every_instruction_even_inside_counters)
{
    run(job, "gcc -O2 -Wl,--emit-relocs" INPUTS "stepping.c -o program");
    check_layouts_with(job, "./program", "many steps, 0 lost\n", ".text.rivet");
    assert_string_equal(run(job, "rivet instrument original -o counted --quiet --profile-path "
                                 "$PWD/profile && ./counted"),
                        run(job, "./original"));
}

TEST(aarch64_unwinds_with_return_addresses_signed_by_either_key)
{
    static const char *const compilers[] = {
        "aarch64-linux-gnu-g++ -mbranch-protection=pac-ret+leaf",
        "clang++-19 --target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=pac-ret+b-key"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        run(job, "%s" CXX_FLAGS " -o program", compilers[i]);
        check_layouts(job, QEMU "./program", EXCEPTIONS);
    }
    run(job, "aarch64-linux-gnu-gcc" C_FLAGS " -static -o program");
    check_layouts(job, QEMU "./program", CLEANUPS);
}

RUN_CASES(CASE(stack_unwinds_from_every_instruction_even_inside_counters),
          CASE(aarch64_unwinds_with_return_addresses_signed_by_either_key),
          CASE(libstdcxx_catches_in_executables_of_each_kind),
          CASE(libcxx_catches_with_llvms_unwinder),
          CASE(shared_object_catches_without_new_dynamic_relocations),
          CASE(signals_and_cancellation_unwind_through_c_cleanups),
          CASE(compiler_rts_personality_finds_the_landing_pads),
          CASE(rust_panics_run_destructors_and_are_caught))
