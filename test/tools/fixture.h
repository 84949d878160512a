/* A small program to give to the tools. */
#ifndef RIVET_TEST_TOOLS_FIXTURE_H
#define RIVET_TEST_TOOLS_FIXTURE_H

#include "harness/harness.h"

#include <unistd.h>

/* Makes `app` from examples/program, and `app.fdata`, in which its three functions run. */
static inline void build_app(Job *job)
{
    run(job, "gcc -O1 -fno-inline -Wl,--emit-relocs \"$SOURCE\"/examples/program/*.c -o app");
    write_text(job, "app.fdata",
               "no_lbr\n1 main 0 100\n1 longest_collatz_start 0 100\n1 count_steps/1 0 1000\n");
}

static inline void assert_app_works(Job *job, const char *path)
{
    assert_string_equal(run(job, "%s 1000", path), "871\n");
}

/* The functions of examples/program that have a symbol in `after` that `before` lacks, in
 * alphabetical order, each followed by a space. */
static inline const char *moved_functions(Job *job, const char *before, const char *after)
{
    return run(job,
               "comm -13 <(nm %s | sort) <(nm %s | sort) | sed 's/.* //; s/[.].*//' | sort -u |"
               "awk '/^(main|longest_collatz_start|count_steps)$/ { printf \"%%s \", $0 }'",
               before, after);
}

/* The command must end with `status`, say `part` on standard error, and leave no file `out`. */
static inline void assert_fails(Job *job, int status, const char *command, const char *part)
{
    Finished finished = shell(job, "%s", command);
    assert_contains(finished.err, "rivet: error: ");
    assert_contains(finished.err, part);
    assert_int_equal(finished.status, status);
    assert_int_not_equal(access("out", F_OK), 0);
}

#endif
