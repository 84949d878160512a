#include "formats/perf/account.h"

#include "formats/perf/jit.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { JIT_FUNCTIONS_SHOWN = 5, JIT_FUNCTIONS_IN_JSON = 100 };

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

/* Newer versions of perf count the same losses in both ways. */
static uint64_t lost_count(const Recording *recording)
{
    return MAX(recording->lost_records, recording->lost_samples);
}

static void put_row(const Recording *recording, uint64_t samples, uint64_t branches,
                    const char *label, Buffer *text)
{
    buffer_printf(text, "  %10" PRIu64 " %5.1f%%", samples,
                  100.0 * (double)samples / (double)MAX(recording->samples, 1));
    if (recording->branches)
        buffer_printf(text, " %12" PRIu64, branches);
    buffer_printf(text, "  %s\n", label);
}

static void put_module(const Recording *recording, const Module *module,
                       const JitFunctionVec *functions, Buffer *text)
{
    Buffer label = {.arena = text->arena};
    buffer_puts(&label, printable(text->arena, module->path));
    if (module->is_deleted)
        buffer_puts(&label, " (deleted)");
    if (module->is_wanted)
        buffer_puts(&label, " (this binary)");
    else if (module->build_id.size)
        buffer_printf(&label, " (build-id %s)", text_of_id(module->build_id, text->arena));
    put_row(recording, module->samples, module->branches, buffer_text(&label), text);
    for (size_t i = 0; i < MIN(functions->count, JIT_FUNCTIONS_SHOWN); i++)
        buffer_printf(text, "%*s%" PRIu64 " in %s\n", recording->branches ? 36 : 23, "",
                      functions->items[i].samples,
                      printable(text->arena, functions->items[i].name));
}

static void put_module_json(const Module *module, const JitFunctionVec *functions, Json *json)
{
    static const char *const KINDS[] = {"kernel", "unmapped", "anonymous", "file"};
    json_begin_object(json, NULL);
    json_string(json, "path", module->path);
    json_string(json, "kind", module->is_wanted ? "input" : KINDS[module->kind]);
    if (module->build_id.size)
        json_string(json, "build_id", text_of_id(module->build_id, json->text.arena));
    json_count(json, "samples", module->samples);
    json_count(json, "branches", module->branches);
    if (functions->count) {
        json_begin_array(json, "functions");
        for (size_t i = 0; i < MIN(functions->count, JIT_FUNCTIONS_IN_JSON); i++) {
            json_begin_object(json, NULL);
            json_string(json, "name", functions->items[i].name);
            json_count(json, "samples", functions->items[i].samples);
            json_end_object(json);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void put_totals_json(const Recording *recording, Json *json)
{
    json_string(json, "path", recording->path);
    json_count(json, "samples", recording->samples);
    json_count(json, "branches", recording->branches);
    json_count(json, "invalid_samples", recording->invalid_samples);
    json_count(json, "other_process_samples", recording->other_process_samples);
    json_count(json, "lost", lost_count(recording));
    json_count(json, "bytes_left_over", recording->bytes_left_over);
    json_begin_array(json, "events");
    VEC_EACH (name, &recording->event_names)
        json_string(json, NULL, *name);
    json_end_array(json);
}

static void put_heading(const Recording *recording, Buffer *text)
{
    buffer_printf(text, "%s: %" PRIu64 " samples", recording->path, recording->samples);
    for (size_t i = 0; i < recording->event_names.count; i++)
        buffer_printf(text, "%s%s", i ? ", " : " of ", recording->event_names.items[i]);
    if (recording->branches)
        buffer_printf(text, " with %" PRIu64 " branches", recording->branches);
    if (lost_count(recording))
        buffer_printf(text, "; %" PRIu64 " more were lost", lost_count(recording));
    buffer_puts(text, "\n");
}

void recording_account(const Recording *recording, size_t most_files, Buffer *text, Json *json,
                       Job *job)
{
    VEC(const Module *) modules = {0};
    VEC_EACH (module, &recording->modules)
        if (module->samples || module->branches)
            VEC_PUSH(job->arena, &modules, module);
    if (modules.count)
        qsort((void *)modules.items, modules.count, sizeof(const Module *), compare_modules);
    put_heading(recording, text);
    if (json) {
        put_totals_json(recording, json);
        json_begin_array(json, "files");
    }
    Module rest = {0};
    for (size_t i = 0; i < modules.count; i++) {
        const Module *module = modules.items[i];
        JitFunctionVec functions = {0};
        if (module->kind == MODULE_ANONYMOUS)
            functions =
                jit_functions(recording, (uint32_t)(module - recording->modules.items), job);
        if (json)
            put_module_json(module, &functions, json);
        if (i < most_files) {
            put_module(recording, module, &functions, text);
        } else {
            rest.samples += module->samples;
            rest.branches += module->branches;
        }
    }
    if (json)
        json_end_array(json);
    if (modules.count > most_files)
        put_row(recording, rest.samples, rest.branches,
                arena_format(job->arena, "[%zu more]", modules.count - most_files), text);
    if (recording->other_process_samples)
        put_row(recording, recording->other_process_samples, 0, "[other processes]", text);
    if (recording->invalid_samples)
        put_row(recording, recording->invalid_samples, 0, "[invalid]", text);
}

const char *recording_trace_advice(const Recording *recording, Arena *arena)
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
