/* A copy of a whole program that counts what it does. The steps come in this order. */
#ifndef RIVET_INSTRUMENT_INSTRUMENTATION_H
#define RIVET_INSTRUMENT_INSTRUMENTATION_H

#include "emit/code.h"
#include "emit/runtime_image.h"
#include "instrument/counter_code.h"

#define RECORDS_SECTION ".rodata.rivet"

/* What one function adds. */
typedef struct {
    FunctionRecord *record;
    AddressVec redirected; /* old addresses of blocks */
    bool is_counted, has_entry_door;
} CountedFunction;

typedef struct {
    Assembly assembly;
    Probes probes;
    CountedFunction *functions; /* by function index */
    uint64_t counter_count, site_count, record_bytes;
    uint64_t possible_pairs;  /* of a site and a target */
    uint32_t trusted_filters; /* as in RuntimeConfig; the caller may set it after planning */
    uint64_t ticket;          /* as in RuntimeConfig; the caller may set it after planning */
    Runtime runtime;
} Instrumentation;

/* Copies every lifted body that can be copied, with counters. */
void instrumentation_plan(const Program *program, const Bodies *bodies, bool is_atomic,
                          Instrumentation *instrumentation, Job *job);

/* Adds the counters' memory and the runtime. Then the assembly can be assembled. */
bool instrumentation_add_runtime(Program *program, Instrumentation *instrumentation, Output *output,
                                 Job *job);

/* After code_redirect: adds the records, and tells the runtime where everything is. `path` is the
 * pattern for the counter file's. */
bool instrumentation_finish(const Program *program, Instrumentation *instrumentation,
                            const Code *code, const char *path, Output *output, Job *job);

#endif
