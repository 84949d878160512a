#include "rivet/instrument.h"

#include "commands/outputs.h"
#include "commands/steps.h"
#include "debug/append.h"
#include "instrument/instrumentation.h"
#include "program/addresses.h"

#include <inttypes.h>
#include <unistd.h>

static void add_literally(Buffer *pattern, const char *text)
{
    for (; *text; text++) {
        buffer_append(pattern, text, 1);
        if (*text == '%')
            buffer_puts(pattern, "%");
    }
}

/* The pattern that the runtime expands, or NULL on failure. */
static const char *profile_pattern(const RivetInstrumentOptions *options, Job *job)
{
    Buffer pattern = {.arena = job->arena};
    char folder[MAX_PROFILE_PATH];
    if (!options->profile_path) {
        if (options->output[0] != '/' && getcwd(folder, sizeof folder))
            add_literally(&pattern, arena_format(job->arena, "%s/", folder));
        add_literally(&pattern, arena_format(job->arena, "%s.counts", options->output));
    } else if (options->literal_path) {
        add_literally(&pattern, options->profile_path);
    } else {
        buffer_puts(&pattern, options->profile_path);
    }
    if (options->append_pid)
        buffer_puts(&pattern, ".%p.fdata");
    if (pattern.size && pattern.size < MAX_PROFILE_PATH && pattern.data[pattern.size - 1] != '/')
        return buffer_text(&pattern);
    job_fail(job,
             "the profile's path is empty, too long or a folder's\n"
             "name a file, in fewer than %d bytes",
             MAX_PROFILE_PATH);
    return NULL;
}

static bool lift_all(const Program *program, Bodies *bodies, Job *job)
{
    job_step(job, "decode functions");
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count);
    memset(wanted, true, program->function_count);
    program_lift(program, wanted, bodies, job);
    VEC_EACH (body, &bodies->all)
        if (body_is_counted(*body))
            return true;
    return job_fail(job,
                    "%s has no function that can be counted\n"
                    "see why with `rivet check`, and look at --only and --skip",
                    program->image->path);
}

static void summarize_left(const Bodies *bodies, Job *job)
{
    size_t left[PIN_COUNT] = {0};
    VEC_EACH (body, &bodies->all)
        if (!body_is_counted(*body))
            left[(*body)->pin ? (*body)->pin : PIN_SIDE_TABLE]++;
    json_begin_object(&job->json, "uncounted");
    for (Pin pin = 0; pin < PIN_COUNT; pin++) {
        if (!left[pin] || pin == PIN_STUB)
            continue;
        buffer_printf(&job->summary, "  %zu not counted: %s\n", left[pin], pin_reason(pin));
        json_count(&job->json, pin_name(pin), left[pin]);
    }
    json_end_object(&job->json);
}

static bool summarize(const Bodies *bodies, const Instrumentation *instrumentation,
                      const char *output, const char *pattern, Job *job)
{
    buffer_printf(&job->summary,
                  "%s counts %zu functions, with %" PRIu64 " counters and %" PRIu64
                  " indirect calls and jumps\n",
                  output, instrumentation->assembly.cluster_count, instrumentation->counter_count,
                  instrumentation->site_count);
    json_string(&job->json, "output", output);
    json_string(&job->json, "profile_path", pattern);
    json_count(&job->json, "functions", instrumentation->assembly.cluster_count);
    json_count(&job->json, "counters", instrumentation->counter_count);
    json_count(&job->json, "indirect_sites", instrumentation->site_count);
    summarize_left(bodies, job);
    buffer_printf(&job->summary, "running it adds to %s, unless RIVET_PROFILE names another file\n",
                  pattern);
    return true;
}

bool instrument_binary(RivetInstrumentOptions options, StandInSettings settings, Job *job)
{
    if (!options.input || !options.output)
        return job_fail(job, "a binary and an output are needed\nset `input` and `output`");

    const char *pattern = profile_pattern(&options, job);
    Program *program = pattern ? rewrite_open(options.input, options.debug_file, job) : NULL;
    Bodies bodies = {0};
    Instrumentation instrumentation;
    Output output;
    Code code;
    /* No address may move: a training run may save addresses in a file, which the original must be
     * able to use as well. */
    if (program)
        addresses_set_policy(program, ADDRESSES_KEEP, false);
    if (!program || !rewrite_select(program, options.skip_functions, options.only_functions, job)
        || !lift_all(program, &bodies, job))
        return false;
    instrumentation_plan(program, &bodies, options.atomic, &instrumentation, job);
    instrumentation.trusted_filters = settings.trusted_filters;
    instrumentation.ticket = settings.ticket;
    job_step(job, "copy code");
    rewrite_begin_output(program, (OutputRequest){.adds_zeroed_data = true}, &output, job);
    if (!output_open(&output, options.output, job)
        || !instrumentation_add_runtime(program, &instrumentation, &output, job)
        || !code_assemble(program, &bodies, &instrumentation.assembly, &code, &output, job))
        return false;
    if (settings.see_code)
        settings.see_code(settings.context, program, &bodies, &code);
    job_step(job, "redirect old code");
    code_redirect(program, &bodies, &code, &output, job);
    if (!instrumentation_finish(program, &instrumentation, &code, pattern, &output, job)
        || !rewrite_add_tables(program, &code, true, &output, job)
        || (!options.skip_debug_info && !debug_describe(program, &code, NULL, &output, job)))
        return false;
    return rewrite_write(&output, options.bolt_marker, job) && output_commit(output.file, job)
           && summarize(&bodies, &instrumentation, options.output, pattern, job);
}

static bool instrument(Job *job, const void *given)
{
    RivetInstrumentOptions options;
    return job_read_options(job, given, &options, sizeof options)
           && outputs_check_instrument(&options, job)
           && instrument_binary(options, (StandInSettings){0}, job);
}

RivetResult *rivet_instrument(const RivetInstrumentOptions *options, const RivetSettings *settings)
{
    return job_run(settings, instrument, options);
}
