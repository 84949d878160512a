/* Profiling a command, optimising and verifying, in one step. */
#ifndef RIVET_AUTO_H
#define RIVET_AUTO_H

#include "rivet/optimize.h"

typedef enum {
    RIVET_PROFILER_BEST, /* branch sampling where the machine has it, else instrumentation */
    RIVET_PROFILER_INSTRUMENT,
    RIVET_PROFILER_SAMPLE, /* perf: with branches if possible, else with a timer */
} RivetProfiler;

typedef struct {
    size_t size;
    /* The input, the output and how to optimise. Its `profiles` are added to the new one, and the
     * output is always verified. */
    const RivetOptimizeOptions *optimize;

    /* The program to run, and its arguments. "{}" in any of them stands for the binary that is
     * being trained. It inherits the caller's environment and standard streams. */
    RivetStrings command;

    const char *save_profile; /* also keep the profile here, as fdata */
    RivetProfiler profiler;
    bool atomic;           /* as in RivetInstrumentOptions */
    bool stdout_to_stderr; /* for a caller whose own standard output is data */
    char padding[2];
} RivetAutoOptions;

RIVET_API RivetResult *rivet_auto(const RivetAutoOptions *options, const RivetSettings *settings);

#endif
