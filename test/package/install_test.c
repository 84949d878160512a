#include "tools/fixture.h"

#ifdef RIVET_SANITIZED
#define HOST_FLAGS "-fsanitize=address,undefined"
#else
#define HOST_FLAGS ""
#endif

/* Starts a command that finds nothing of rivet but what is installed. */
#define INSTALLED \
    "PATH=$PWD/usr/bin:${PATH#*/compat:}; export PKG_CONFIG_PATH=$PWD/usr/lib/pkgconfig;"

/* Moved after installing, as an unpacked tarball is. */
static void install(Job *job)
{
    run(job, "cmake --install \"$BUILD\" --prefix \"$PWD/first\" && mv first usr &&"
             "cp -r usr/share/doc/rivet/examples/* .");
}

static void assert_optimised(Job *job, const char *original, const char *optimised)
{
    run(job, "rivet verify %s %s", original, optimised);
    assert_contains(moved_functions(job, original, optimised), "longest_collatz_start");
}

TEST(library_exports_the_public_functions_and_nothing_else)
{
    install(job);
    const char *declared = run(job, "cat usr/include/rivet/*.h | grep '^RIVET_API' |"
                                    "grep -o 'rivet_[a-z_]*(' | tr -d '(' | sort");
    assert_contains(declared, "rivet_optimize\n");
    assert_string_equal(run(job, "nm -Dj --defined-only usr/lib/librivet.so.0 | sort"), declared);
}

TEST(headers_stand_alone_and_rivet_h_has_them_all)
{
    run(job, "cd \"$SOURCE/include\"; for header in rivet/*.h; do"
             "  gcc -std=c99 -pedantic -Werror -fsyntax-only -I. -xc $header || exit;"
             "  g++ -pedantic -Werror -fsyntax-only -I. -xc++ $header || exit;"
             "  gcc -MM -I. rivet/rivet.h | grep -F $header || exit; done");
}

TEST(c_example_optimises_through_the_installed_library)
{
    install(job);
    build_app(job);
    run(job, INSTALLED "cc " HOST_FLAGS " library/optimize.c $(pkg-config --cflags --libs rivet) &&"
                       "LD_LIBRARY_PATH=usr/lib ./a.out app app.fdata out");
    assert_optimised(job, "app", "out");
    assert_app_works(job, "./out");
    assert_string_equal(
        run(job,
            INSTALLED "ls $(pkg-config --variable=compatdir rivet) | grep -v -e -2 -e '-1[5-8]'"),
        "llvm-bolt\nllvm-bolt-19\nmerge-fdata\nmerge-fdata-19\nperf2bolt\nperf2bolt-19\n");
}

TEST(make_example_builds_an_optimised_program)
{
    install(job);
    run(job, INSTALLED "make -C make && make -C make --question");
    assert_optimised(job, "make/collatz.original", "make/collatz");
    assert_app_works(job, "make/collatz");
}

TEST(meson_example_builds_an_optimised_program)
{
    install(job);
    run(job, INSTALLED "meson setup built meson && ninja -C built");
    run(job, "rivet verify built/collatz-original built/collatz");
    assert_app_works(job, "built/collatz");
}

TEST(cargo_example_builds_an_optimised_program)
{
    install(job);
    run(job, INSTALLED "cd cargo && env -u RUSTFLAGS -u CARGO_TARGET_DIR ./release.sh");
    assert_contains(run(job, "readelf -SW cargo/target/release/collatz"), ".rela.text");
    run(job, "rivet verify cargo/target/release/collatz cargo/target/collatz");
    assert_app_works(job, "cargo/target/collatz");
}

/* The files in `built` that a build rewrites. */
static const char *rebuilt(Job *job)
{
    return run(job, "list() { stat -c '%%n %%z' built/{collatz,host,libsteps.so} || true; };"
                    "list >before; cmake --build built >&2 || exit;"
                    "list | comm -13 before - | sed 's/built.//; s/ .*//' | xargs");
}

static void check_cmake_example(Job *job, const char *options)
{
    install(job);
    run(job, "cmake -S cmake -B built -DCMAKE_PREFIX_PATH=$PWD/usr %s", options);
    assert_string_equal(rebuilt(job), "collatz host libsteps.so\n");
    assert_string_equal(rebuilt(job), "\n");
    run(job, "touch program/main.c");
    assert_string_equal(rebuilt(job), "collatz host libsteps.so\n");
    assert_string_equal(rebuilt(job), "\n");
    assert_optimised(job, "built/collatz.original", "built/collatz");
    assert_optimised(job, "built/libsteps.so.original", "built/libsteps.so");

    run(job, "cmake --install built --prefix product --strip");
    assert_app_works(job, "product/bin/collatz");
    assert_app_works(job, "LD_LIBRARY_PATH=product/lib product/bin/host");
}

TEST(cmake_example_trains_and_rebuilds_with_make)
{
    check_cmake_example(job, "-G 'Unix Makefiles'");
}

TEST(cmake_example_trains_and_rebuilds_with_ninja)
{
    /* The older kind of rpath comes before LD_LIBRARY_PATH. */
    check_cmake_example(job, "-G Ninja -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags");
}

TEST(cmake_target_follows_its_profile)
{
    install(job);
    write_text(job, "program/CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.20)\n"
               "project(Profiled C)\n"
               "find_package(Rivet 0.1 REQUIRED)\n"
               "add_executable(collatz main.c collatz.c)\n"
               "rivet_optimize(collatz PROFILE \"a b.fdata\" OPTIONS --verify)\n");
    write_text(job, "program/a b.fdata", "no_lbr\n1 count_steps/1 0 100\n");
    run(job, "cmake -S program -B built -G Ninja -DCMAKE_PREFIX_PATH=$PWD/usr");
    assert_string_equal(rebuilt(job), "collatz\n");
    assert_string_equal(rebuilt(job), "\n");
    assert_lacks(moved_functions(job, "built/collatz.original", "built/collatz"), "main");

    write_text(job, "program/a b.fdata", "not a profile\n");
    assert_int_not_equal(shell(job, "cmake --build built").status, 0);
    assert_int_not_equal(shell(job, "cmake --build built").status, 0);

    write_text(job, "program/a b.fdata", "no_lbr\n1 main 0 100\n");
    assert_string_equal(rebuilt(job), "collatz\n");
    assert_contains(moved_functions(job, "built/collatz.original", "built/collatz"), "main");
}

TEST(cmake_trains_several_targets_in_one_run)
{
    install(job);
    write_text(job, "program/CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.20)\n"
               "project(Several C)\n"
               "find_package(Rivet REQUIRED)\n"
               "add_executable(collatz main.c collatz.c)\n"
               "add_library(steps SHARED collatz.c)\n"
               "add_executable(host main.c)\n"
               "target_link_libraries(host PRIVATE steps)\n"
               "rivet_optimize(collatz steps host\n"
               "    TRAIN sh -c \"./collatz 9999; ./host 9999; echo trained >>../runs\")\n");
    run(job, "cmake -S program -B built -DCMAKE_PREFIX_PATH=$PWD/usr");
    assert_string_equal(rebuilt(job), "collatz host libsteps.so\n");
    assert_string_equal(rebuilt(job), "\n");
    assert_string_equal(run(job, "cat runs"), "trained\n");
    run(job, "touch program/main.c");
    assert_string_equal(rebuilt(job), "collatz host libsteps.so\n");
    assert_optimised(job, "built/collatz.original", "built/collatz");
    assert_optimised(job, "built/libsteps.so.original", "built/libsteps.so");
    assert_app_works(job, "built/host");
}

RUN_CASES(CASE(library_exports_the_public_functions_and_nothing_else),
          CASE(headers_stand_alone_and_rivet_h_has_them_all),
          CASE(c_example_optimises_through_the_installed_library),
          CASE(make_example_builds_an_optimised_program),
          CASE(meson_example_builds_an_optimised_program),
          CASE(cargo_example_builds_an_optimised_program),
          CASE(cmake_example_trains_and_rebuilds_with_make),
          CASE(cmake_example_trains_and_rebuilds_with_ninja),
          CASE(cmake_target_follows_its_profile), CASE(cmake_trains_several_targets_in_one_run))
