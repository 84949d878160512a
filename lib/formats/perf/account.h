/* Where every sample of a recording went. */
#ifndef RIVET_FORMATS_PERF_ACCOUNT_H
#define RIVET_FORMATS_PERF_ACCOUNT_H

#include "formats/perf/jit.h"

typedef struct {
    Module module;
    JitFunctionVec functions; /* of anonymous code */
} ModuleAccount;

typedef struct {
    const char *path;
    NameVec event_names;
    uint64_t samples, branches, invalid_samples, other_process_samples, lost_samples;
    uint64_t bytes_left_over;
    /* Those with samples or branches: the wanted ones first, then the hottest. */
    VEC(ModuleAccount) modules;
    /* What to do with a hardware trace that has not been turned into branch stacks, or NULL. */
    const char *trace_advice;
} RecordingAccount;

/* It lasts as long as the job, which the recording need not. */
const RecordingAccount *recording_account(const Recording *recording, Job *job);

#endif
