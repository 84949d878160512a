#include "subject.h"

static void check_accepted(Job *job, const char *options)
{
    rewrite_subject(job, options);
    const char *json = run(job, "rivet verify in out --json -j1");
    assert_string_equal(json, run(job, "rivet verify in out --json -j5"));
    assert_int_equal(json_field(json, "difference_count"), 0);
    assert_true(json_field(json, "new_instructions") > 100);
    assert_true(json_field(json, "jumps_to_copies") > 0);
    assert_true(json_field(json, "new_unwind_records") > 0);
}

TEST(outputs_from_each_linker_are_accepted)
{
    static const char *const links[] = {
        "-pie -Wl,-z,pack-relative-relocs",
        "-shared -fuse-ld=lld",
        "-no-pie -fuse-ld=gold",
        "-pie -fuse-ld=mold",
        "-static",
    };
    run(job, "g++ -O2 -fPIC -fcf-protection -c \"$SOURCE/test/verify/subject.cc\"");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job, "g++ -Wl,--emit-relocs %s subject.o -o in", links[i]);
        check_accepted(job, SHUFFLED);
        check_accepted(job, WHOLE);
    }
}

TEST(absolute_pointers_in_exception_tables_are_accepted)
{
    build_subject(job, "g++ -O2 -fno-pie -no-pie -mcmodel=large");
    check_accepted(job, SHUFFLED);
}

TEST(optimize_verifies_unless_told_not_to)
{
    run(job, "echo 'int main(void) { return 0; }' | gcc -O2 -Wl,--emit-relocs -xc - -o in");
    assert_lacks(run(job, "rivet optimize in -o out --no-verify " WHOLE), "verified");
    assert_contains(run(job, "rivet optimize in -o in " WHOLE), "verified in: ");
    run(job, "./in");
}

RUN_CASES(CASE(outputs_from_each_linker_are_accepted),
          CASE(absolute_pointers_in_exception_tables_are_accepted),
          CASE(optimize_verifies_unless_told_not_to))
