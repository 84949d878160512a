/* Names for code that a program made as it ran, from its perf map or jitdump file. */
#ifndef RIVET_FORMATS_PERF_JIT_H
#define RIVET_FORMATS_PERF_JIT_H

#include "formats/perf/recording.h"

typedef struct {
    const char *name;
    uint64_t samples;
} JitFunction;

typedef VEC(JitFunction) JitFunctionVec;

/* The functions of an anonymous module that have samples, hottest first. Where an address was used
 * again, the later name counts. */
JitFunctionVec jit_functions(const Recording *recording, uint32_t module, Job *job);

#endif
