/* Building, instrumenting and reading back the programs in test/instrument/programs. */
#ifndef RIVET_TEST_INSTRUMENT_FIXTURE_H
#define RIVET_TEST_INSTRUMENT_FIXTURE_H

#include "harness/harness.h"

#include <stdlib.h>

#define PROGRAMS "$SOURCE/test/instrument/programs"

typedef struct {
    const char *cc, *cxx, *runner;
} Machine;

static const Machine X86_64 = {"gcc", "g++", ""};
static const Machine AARCH64 = {"aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++",
                                "qemu-aarch64 -L /usr/aarch64-linux-gnu"};

/* Makes `original`, and `counting`, which keeps its profile in `counts`. */
static inline void build_with(Job *job, const char *compiler, const char *source, const char *flags,
                              const char *options)
{
    run(job,
        "%s -O2 -Wl,--emit-relocs " PROGRAMS "/%s %s -o original && rm -f counts && "
        "rivet instrument original -o counting --profile-path counts %s",
        compiler, source, flags, options);
}

/* The same for steps.c, which is compiled only once for each build of rivet. */
static inline void build_steps(Job *job, const char *link_flags, const char *options)
{
    run(job,
        "o=$BUILD/test/instrument-steps.o; [[ $o -nt " PROGRAMS "/steps.c ]] || "
        "{ gcc -O2 -c " PROGRAMS "/steps.c -o steps.o && cp steps.o $o.$$ && mv $o.$$ $o; } && "
        "gcc -Wl,--emit-relocs $o %s -o original && rm -f counts && "
        "rivet instrument original -o counting --profile-path counts %s",
        link_flags, options);
}

/* Makes libNAME.so, instrumented, from original/libNAME.so. */
static inline void build_library(Job *job, const char *name)
{
    run(job,
        "n=%s; mkdir -p original && gcc -O2 -shared -fPIC -Wl,--emit-relocs -DNAME=$n " PROGRAMS
        "/library.c -o original/lib$n.so && "
        "rivet instrument original/lib$n.so -o lib$n.so --profile-path counts && "
        "{ [[ -e host ]] || gcc " PROGRAMS "/host.c -o host; }",
        name);
}

/* How often a function was called from another, by the sum of `profiles`. */
static inline uint64_t calls(Job *job, const char *profiles, const char *from, const char *to)
{
    return strtoull(run(job,
                        "merge-fdata %s | awk '$2 == \"%s\" && $5 == \"%s\" && $6 == \"0\" "
                        "{ sum += $8 } END { print sum + 0 }'",
                        profiles, from, to),
                    NULL, 10);
}

static inline uint64_t leaf_calls(Job *job, const char *profiles)
{
    return calls(job, profiles, "work", "leaf");
}

static inline void require_namespaces(Job *job)
{
    if (shell(job, "unshare --map-root-user --mount --pid --fork true").status)
        skip_test();
}

static inline uint64_t disk_bytes(Job *job, const char *path)
{
    return strtoull(run(job, "du -B1 %s", path), NULL, 10);
}

#endif
