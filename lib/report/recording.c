#include "report/recording.h"

#include "support/text.h"

#include <inttypes.h>

enum { JIT_FUNCTIONS_SHOWN = 5, JIT_FUNCTIONS_IN_JSON = 100 };

static void put_row(const RecordingAccount *recording, uint64_t samples, uint64_t branches,
                    const char *label, Buffer *text)
{
    buffer_printf(text, "  %10" PRIu64 " %5.1f%%", samples,
                  100.0 * (double)samples / (double)MAX(recording->samples, 1));
    if (recording->branches)
        buffer_printf(text, " %12" PRIu64, branches);
    buffer_printf(text, "  %s\n", label);
}

static void put_module(const RecordingAccount *recording, const ModuleAccount *account,
                       Buffer *text)
{
    const Module *module = &account->module;
    const JitFunctionVec *functions = &account->functions;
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

static void put_module_json(const ModuleAccount *account, Json *json)
{
    const Module *module = &account->module;
    const JitFunctionVec *functions = &account->functions;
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

void report_recording_json(const RecordingAccount *recording, Json *json)
{
    json_string(json, "path", recording->path);
    json_count(json, "samples", recording->samples);
    json_count(json, "branches", recording->branches);
    json_count(json, "invalid_samples", recording->invalid_samples);
    json_count(json, "other_process_samples", recording->other_process_samples);
    json_count(json, "lost", recording->lost_samples);
    json_count(json, "bytes_left_over", recording->bytes_left_over);
    json_begin_array(json, "events");
    VEC_EACH (name, &recording->event_names)
        json_string(json, NULL, *name);
    json_end_array(json);
    json_begin_array(json, "files");
    VEC_EACH (account, &recording->modules)
        put_module_json(account, json);
    json_end_array(json);
}

static void put_heading(const RecordingAccount *recording, Buffer *text)
{
    buffer_printf(text, "%s: %" PRIu64 " samples", recording->path, recording->samples);
    for (size_t i = 0; i < recording->event_names.count; i++)
        buffer_printf(text, "%s%s", i ? ", " : " of ", recording->event_names.items[i]);
    if (recording->branches)
        buffer_printf(text, " with %" PRIu64 " branches", recording->branches);
    if (recording->lost_samples)
        buffer_printf(text, "; %" PRIu64 " more were lost", recording->lost_samples);
    buffer_puts(text, "\n");
}

void report_recording(const RecordingAccount *recording, size_t most_files, Buffer *text)
{
    put_heading(recording, text);
    size_t count = recording->modules.count;
    Module rest = {0};
    for (size_t i = 0; i < count; i++) {
        const ModuleAccount *account = &recording->modules.items[i];
        if (i < most_files) {
            put_module(recording, account, text);
        } else {
            rest.samples += account->module.samples;
            rest.branches += account->module.branches;
        }
    }
    if (count > most_files)
        put_row(recording, rest.samples, rest.branches,
                arena_format(text->arena, "[%zu more]", count - most_files), text);
    if (recording->other_process_samples)
        put_row(recording, recording->other_process_samples, 0, "[other processes]", text);
    if (recording->invalid_samples)
        put_row(recording, recording->invalid_samples, 0, "[invalid]", text);
}
