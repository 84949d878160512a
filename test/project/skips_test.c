#include "harness/harness.h"

#include <stdlib.h>

TEST(only_expected_skips_pass)
{
    run(job, "mkdir build build-sanitize; : >build/skipped.txt;"
             "echo package_cpack_test any >build-sanitize/skipped.txt");
    assert_string_equal(run(job, "\"$SOURCE\"/utils/check_skips.sh build"), "");
    assert_string_equal(run(job, "\"$SOURCE\"/utils/check_skips.sh build-sanitize"),
                        "skipped: package_cpack_test any\n");
    Finished finished =
        shell(job, "cp build-sanitize/* build; \"$SOURCE\"/utils/check_skips.sh build");
    assert_int_equal(finished.status, 1);
    assert_contains(finished.out, "not in test/expected-skips.txt: package_cpack_test any\n");
}

TEST(a_skipped_test_is_listed)
{
    if (getenv("IS_INNER"))
        skip_test();
    run(job, "IS_INNER=1 RIVET_SKIPPED=$PWD/list \"$BUILD\"/test/project_skips_test 'a_skip*'");
    assert_string_equal(read_text(job, "list"), "project_skips_test a_skipped_test_is_listed\n");
}

RUN_CASES(CASE(only_expected_skips_pass), CASE(a_skipped_test_is_listed))
