/* Builds subject.cc as `in`, and rewrites it as `out`. */
#ifndef RIVET_TEST_VERIFY_SUBJECT_H
#define RIVET_TEST_VERIFY_SUBJECT_H

#include "elf/address_map.h"
#include "harness/harness.h"

#define GCC_PIE "g++ -O2 -fPIE -pie"
#define CLANG_FIXED "clang++-19 -O2 -fno-pie -no-pie -fuse-ld=lld"
#define GCC_AARCH64 "aarch64-linux-gnu-g++ -O2 -fPIE -pie"
#define WHOLE "--without-profile --split none --block-order original"
#define SHUFFLED "--without-profile --block-order random --function-order random --split random"

typedef struct {
    Image input, output;
    AddressMap map;
} Subject;

static inline void build_subject(Job *job, const char *compiler)
{
    run(job, "%s -Wl,--emit-relocs,--build-id \"$SOURCE/test/verify/subject.cc\" -o in", compiler);
}

static inline Subject open_subject(Job *job)
{
    Subject subject;
    RewriteNote note;
    assert_true(image_open("in", &subject.input, job));
    assert_true(image_open("out", &subject.output, job));
    assert_true(rewrite_note_read(&subject.output, &note, job));
    subject.map = note.map;
    return subject;
}

static inline Subject rewrite_subject(Job *job, const char *options)
{
    run(job, "rivet optimize in -o out %s", options);
    return open_subject(job);
}

#endif
