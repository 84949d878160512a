/* Programs to profile, and converting with the result on standard output. */
#ifndef RIVET_TEST_PROFILE_SUBJECT_H
#define RIVET_TEST_PROFILE_SUBJECT_H

#include "harness/harness.h"

#include <stdlib.h>

#define INPUTS "$SOURCE/test/profile/inputs"
#define LINK_X86 "clang-19 --target=x86_64-linux-gnu -fuse-ld=lld -nostdlib -Wl,--build-id=sha1"

/* A PIE whose code is not at the address of its file offset. */
static inline void build_subject(Job *job, const char *path)
{
    run(job, LINK_X86 " -static-pie " INPUTS "/subject.s -o '%s'", path);
}

static inline uint64_t symbol_address(Job *job, const char *path, const char *name)
{
    return strtoull(run(job, "nm '%s' | grep ' %s$'", path, name), NULL, 16);
}

static inline Finished convert(Job *job, const char *arguments)
{
    return shell(job, "rivet convert -o - %s", arguments);
}

static inline const char *converted(Job *job, const char *arguments)
{
    return run(job, "rivet convert -o - %s", arguments);
}

#define assert_refused(finished, part)        \
    do {                                      \
        Finished refusal = (finished);        \
        assert_int_equal(refusal.status, 1);  \
        assert_string_equal(refusal.out, ""); \
        assert_contains(refusal.err, part);   \
    } while (0)

#endif
