#include "record/record.h"

#include <inttypes.h>

static void report(const RecordRequest *request, const RecordOutcome *outcome, Job *job)
{
    const TickCounts *counts = &outcome->counts;
    buffer_printf(&job->summary, "%s: %" PRIu64 " samples", request->output, counts->samples);
    if (outcome->method != RIVET_RECORD_TIMER)
        buffer_printf(&job->summary, " with %" PRIu64 " branches", counts->branches);
    buffer_printf(&job->summary, ", by %s\n", record_method_phrase(outcome->method));
    json_string(&job->json, "output", request->output);
    json_string(&job->json, "method", record_method_name(outcome->method));
    json_count(&job->json, "samples", counts->samples);
    json_count(&job->json, "branches", counts->branches);
    json_count(&job->json, "lost", counts->lost);
    if (outcome->method != RIVET_RECORD_EMULATION)
        return;
    buffer_printf(&job->summary,
                  "  %" PRIu64 " ticks gave a trace, of which %" PRIu64 " ended early; at %" PRIu64
                  " the thread had run on\n",
                  counts->traces, counts->cut_short, counts->late);
    json_count(&job->json, "traces", counts->traces);
    json_count(&job->json, "traces_cut_short", counts->cut_short);
    json_count(&job->json, "late_ticks", counts->late);
    json_count(&job->json, "unreadable_ticks", counts->unreadable);
}

static bool record(Job *job, const void *given)
{
    RivetRecordOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    if (!options.output || !options.pid == !options.command.count
        || (options.seconds && !options.pid))
        return job_fail(job, "recording takes an output, and a command or a process\n"
                             "set `output`, and either `command`, or `pid` and perhaps `seconds`");
    Launch launch = {.streams =
                         options.stdout_to_stderr ? STREAMS_ALL_TO_STDERR : STREAMS_INHERITED};
    VEC_APPEND(job->arena, &launch.arguments, options.command.items, options.command.count);
    RecordRequest request = {.output = options.output,
                             .launch = options.pid ? NULL : &launch,
                             .pid = options.pid,
                             .seconds = options.seconds,
                             .frequency = options.frequency,
                             .method = options.method};
    RecordOutcome outcome;
    job_step(job, "record");
    if (!record_run(&request, &outcome, job))
        return false;
    if (outcome.is_written)
        report(&request, &outcome, job);
    if (outcome.command_problem)
        return job_fail(job, "%s %s\n%s", printable(job->arena, options.command.items[0]),
                        outcome.command_problem,
                        outcome.is_written ? "the recording is kept, with all that ran until then"
                                           : "check the command's name and permissions");
    return outcome.counts.samples
           || job_fail(job,
                       "%s has no samples: no thread ran for as long as one tick\n"
                       "record for longer, under load, or with a higher --frequency",
                       options.output);
}

RivetResult *rivet_record(const RivetRecordOptions *options, const RivetSettings *settings)
{
    return job_run(settings, record, options);
}
