#include "formats/perf/account.h"

#include <stdlib.h>

static int compare_modules(const void *first, const void *second)
{
    const Module *a = *(const Module *const *)first;
    const Module *b = *(const Module *const *)second;
    if (a->is_wanted != b->is_wanted)
        return b->is_wanted - a->is_wanted;
    if (a->samples != b->samples)
        return a->samples < b->samples ? 1 : -1;
    if (a->branches != b->branches)
        return a->branches < b->branches ? 1 : -1;
    return (a > b) - (a < b);
}

static const char *trace_advice(const Recording *recording, Arena *arena)
{
    /* By perf's number for each. */
    static const struct {
        const char *name, *itrace;
    } TRACES[] = {[1] = {"an Intel PT", "i100usl64"},
                  [3] = {"an Arm ETM", "i1000il64"},
                  [4] = {"an Arm SPE", "bl"}};
    uint32_t kind = recording->trace_kind;
    if (recording->branches || kind >= COUNT_OF(TRACES) || !TRACES[kind].name)
        return NULL;
    return arena_format(arena,
                        "%s holds %s trace, which only perf can decode\nturn it into branch "
                        "stacks: perf inject -i %s -o branches.data --itrace=%s --strip",
                        recording->path, TRACES[kind].name, recording->path, TRACES[kind].itrace);
}

static const char *copy_string(const char *text, Job *job)
{
    return arena_string(job->arena, text, strlen(text));
}

static ModuleAccount account_for(const Recording *recording, const Module *module, Job *job)
{
    ModuleAccount account = {.module = *module};
    account.module.path = copy_string(module->path, job);
    account.module.build_id.data =
        arena_copy(job->arena, module->build_id.data, module->build_id.size, 1);
    if (module->kind == MODULE_ANONYMOUS)
        account.functions =
            jit_functions(recording, (uint32_t)(module - recording->modules.items), job);
    return account;
}

const RecordingAccount *recording_account(const Recording *recording, Job *job)
{
    RecordingAccount *account = ARENA_NEW(job->arena, RecordingAccount, 1);
    *account =
        (RecordingAccount){.path = recording->path,
                           .samples = recording->samples,
                           .branches = recording->branches,
                           .invalid_samples = recording->invalid_samples,
                           .other_process_samples = recording->other_process_samples,
                           /* Newer versions of perf count the same losses in both ways. */
                           .lost_samples = MAX(recording->lost_records, recording->lost_samples),
                           .bytes_left_over = recording->bytes_left_over,
                           .trace_advice = trace_advice(recording, job->arena)};
    VEC_EACH (name, &recording->event_names)
        VEC_PUSH(job->arena, &account->event_names, copy_string(*name, job));

    VEC(const Module *) modules = {0};
    VEC_EACH (module, &recording->modules)
        if (module->samples || module->branches)
            VEC_PUSH(recording->arena, &modules, module);
    if (modules.count)
        qsort((void *)modules.items, modules.count, sizeof(const Module *), compare_modules);
    VEC_EACH (module, &modules)
        VEC_PUSH(job->arena, &account->modules, account_for(recording, *module, job));
    return account;
}
