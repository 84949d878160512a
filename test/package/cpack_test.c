#include "harness/harness.h"

TEST(packages_hold_a_rivet_that_optimises_a_real_program)
{
#ifdef RIVET_SANITIZED
    skip_test();
#endif
    run(job, "cpack --config \"$BUILD/CPackConfig.cmake\" -B . &&"
             "dpkg-deb --extract rivet_*.deb deb && mkdir tar && tar -xf rivet-*.tar.gz -C tar");
    const char *depends = run(job, "dpkg-deb --field rivet_*.deb Depends");
    assert_contains(depends, "libzstd1");
    assert_lacks(depends, "llvm");

    const char *files = run(job, "cd deb/usr; find . ! -type d | sort");
    assert_string_equal(run(job, "cd tar/*; find . ! -type d | sort"), files);
    assert_contains(files, "./libexec/rivet/compat/llvm-bolt\n");
    assert_contains(files, "./share/man/man1/rivet.1");
    assert_contains(files, "./share/bash-completion/completions/rivet\n");

    run(job, "bash \"$SOURCE/test/tools/pipelines/auto.sh\" deb/usr/bin/rivet");
}

RUN_CASES(CASE(packages_hold_a_rivet_that_optimises_a_real_program))
