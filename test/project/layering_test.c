#include "harness/harness.h"

#include <stdlib.h>

/* Each may use itself and those before it. The runtime comes first because it uses nothing, while
 * others read its file format. */
static const char *const FOLDERS[] = {
    "runtime", "support",    "launch", "llvm",   "elf",     "isa",    "unwind",
    "program", "profile",    "counts", "match",  "formats", "layout", "plan",
    "emit",    "instrument", "debug",  "verify", "report",  "record", "commands"};

/* The lines under `path` that include a header from any of the folders from `first` on. */
static const char *includes_from(Job *job, const char *path, size_t first)
{
    Buffer names = {.arena = job->arena};
    for (size_t i = first; i < COUNT_OF(FOLDERS); i++)
        buffer_printf(&names, "%s|", FOLDERS[i]);
    return run(job, "grep -rnE '^# *include *[\"<](%slib|[.][.])/' \"%s\" || (($? == 1))",
               buffer_text(&names), path);
}

TEST(an_include_from_a_later_folder_is_found)
{
    run(job, "mkdir elf; echo '#include \"emit/code.h\"' > elf/a.c;"
             "echo '#include \"support/job.h\"' > elf/b.c");
    assert_string_equal(includes_from(job, "elf", 4), "elf/a.c:1:#include \"emit/code.h\"\n");
}

TEST(folders_use_only_those_before_them)
{
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++) {
        const char *path = arena_format(job->arena, "$SOURCE/lib/%s", FOLDERS[i]);
        assert_string_equal(includes_from(job, path, i + 1), "");
    }
}

TEST(every_folder_has_its_place_in_the_order)
{
    assert_int_equal(strtoul(run(job, "ls -d \"$SOURCE\"/lib/*/ | wc -l"), NULL, 10),
                     COUNT_OF(FOLDERS));
}

TEST(tools_and_public_headers_use_nothing_internal)
{
    assert_string_equal(includes_from(job, "$SOURCE/tools", 0), "");
    assert_string_equal(includes_from(job, "$SOURCE/include", 0), "");
}

TEST(only_the_llvm_shim_is_cxx)
{
    assert_string_equal(
        run(job, "cd \"$SOURCE\"; find lib tools -name '*.cpp' ! -path 'lib/llvm/*'"), "");
}

TEST(formats_write_no_summary_or_json)
{
    assert_string_equal(
        run(job, "cd \"$SOURCE\"/lib; grep -rnE 'job->(summary|json)|json_' profile counts match "
                 "formats || (($? == 1))"),
        "");
}

static const char *type_names_used_twice(Job *job, const char *where)
{
    return run(job,
               "cd \"$SOURCE\"/lib; grep -rhE --include='*.[ch]' "
               "'^(} |typedef (enum|struct) [{].*} |typedef VEC.* )[A-Z][A-Za-z0-9]*;' %s |"
               "grep -oE '[A-Za-z0-9]+;$' | sort | uniq -d",
               where);
}

/* The runtime is a program of its own. The verifier has its own types for the rewriter's ideas, by
 * the same names. */
TEST(no_type_name_is_used_twice)
{
    assert_string_equal(type_names_used_twice(job, "--exclude-dir=runtime --exclude-dir=verify"),
                        "");
    assert_string_equal(type_names_used_twice(job, "verify"), "");
}

/* The compiler reports a missing member only in an initialiser that names none. */
TEST(the_tables_of_architectures_are_filled_in_by_position)
{
    run(job, "find \"$SOURCE\"/lib -name '*.c' -exec "
             "awk '/^const (Isa|CountingIsa|Machine) .* = [{]/,/[}];$/' {} + > tables");
    assert_contains(run(job, "cat tables"), "EM_AARCH64");
    assert_string_equal(run(job, "grep -E '[.][a-z_]+ =' tables || (($? == 1))"), "");
}

TEST(no_folder_has_over_40_files)
{
    assert_string_equal(run(job, "cd \"$SOURCE\"; find docs include lib test tools utils -type f "
                                 "-printf '%%h\\n' | sort | uniq -c | awk '$1 > 40'"),
                        "");
}

RUN_CASES(CASE(an_include_from_a_later_folder_is_found), CASE(folders_use_only_those_before_them),
          CASE(every_folder_has_its_place_in_the_order),
          CASE(tools_and_public_headers_use_nothing_internal), CASE(only_the_llvm_shim_is_cxx),
          CASE(formats_write_no_summary_or_json), CASE(no_type_name_is_used_twice),
          CASE(the_tables_of_architectures_are_filled_in_by_position),
          CASE(no_folder_has_over_40_files))
