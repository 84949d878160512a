#include "commands/profiles/findings.h"

#include "report/recording.h"
#include "support/text.h"

#include <inttypes.h>

/* The summary has room for a few files. A recording with fewer samples or branches than these
 * misses most blocks that ran, and gets a warning. */
enum { FILES_SHOWN = 8, FEWEST_SAMPLES = 1000, FEWEST_BRANCHES = 5000 };

static const char RECORD_LINES[] =
    "record it at work with `rivet record`, or `perf record -e cycles:u -j any,u -- COMMAND`; on "
    "AMD Zen 3 with "
    "`-e cpu/event=0xc4/u -c 100003 -j any,u`; without branch hardware with "
    "`-e cpu-clock:u -F 10000`";

static bool fail_without_samples(const Findings *findings, const Image *binary, Job *job)
{
    const RecordingAccount *recording = findings->recording;
    if (recording->trace_advice)
        return job_fail(job, "%s", recording->trace_advice);
    Buffer text = {.arena = job->arena};
    buffer_printf(&text, "%s has no samples in %s", recording->path, binary->path);
    if (binary->build_id.size)
        buffer_printf(&text, " (build-id %s)", text_of_id(binary->build_id, job->arena));
    buffer_puts(&text, "\n");
    if (findings->near_miss)
        buffer_printf(&text, "%s\n", findings->near_miss);
    report_recording(recording, FILES_SHOWN, &text);
    return job_fail(job, "%s%s", buffer_text(&text), RECORD_LINES);
}

static bool judge_traces(const TraceCounts *counts, const char *path, const char *binary, Job *job)
{
    double share = traces_invalid_share(counts);
    if (share > MOST_INVALID_SHARE)
        return job_fail(job,
                        "%s is of another program or build: %.0f%% of its branches and runs are "
                        "impossible in %s\ngive the binary that was recorded, or record this one",
                        path, 100 * share, binary);
    if (share > 0.1)
        job_warn(job,
                 "%.0f%% of the branches and runs in %s are impossible in %s, and are left out\n"
                 "check that this build was recorded, with -j any,u",
                 100 * share, path, binary);
    return true;
}

static bool judge_recording(const Findings *findings, const Image *binary, Job *job)
{
    const RecordingAccount *recording = findings->recording;
    uint64_t branches = findings->traces.branches;
    if (!findings->samples && !branches)
        return fail_without_samples(findings, binary, job);
    if (recording->trace_advice)
        job_warn(job, "%s", recording->trace_advice);
    if (branches ? branches < FEWEST_BRANCHES : findings->samples < FEWEST_SAMPLES)
        job_warn(job,
                 "%s is a thin profile: only %" PRIu64 " %s are in %s\n"
                 "record for longer or at a higher frequency (-F), or give several recordings",
                 recording->path, branches ? branches : findings->samples,
                 branches ? "branches" : "samples", binary->path);
    return true;
}

static void summarize(const Findings *findings, const char *path, Buffer *text)
{
    const TraceCounts *counts = &findings->traces;
    if (findings->recording)
        report_recording(findings->recording, FILES_SHOWN, text);
    else
        buffer_printf(text, "%s: pre-aggregated\n", path);
    if (counts->branches || counts->runs)
        buffer_printf(text,
                      "  in this binary: %" PRIu64 " branches (%" PRIu64 " invalid) and %" PRIu64
                      " straight runs (%" PRIu64 " invalid)\n",
                      counts->branches, counts->invalid_branches, counts->runs,
                      counts->invalid_runs);
}

static void write_json(const Findings *findings, const char *path, Json *json)
{
    const TraceCounts *counts = &findings->traces;
    json_begin_object(json, NULL);
    if (findings->recording)
        report_recording_json(findings->recording, json);
    else
        json_string(json, "path", path);
    if (counts->branches || counts->runs) {
        json_count(json, "input_branches", counts->branches);
        json_count(json, "invalid_branches", counts->invalid_branches);
        json_count(json, "runs", counts->runs);
        json_count(json, "invalid_runs", counts->invalid_runs);
    }
    json_end_object(json);
}

bool findings_review(const Findings *findings, const char *path, const Image *binary, Job *job)
{
    if (!findings->recording && !findings->traces.branches && !findings->traces.runs)
        return true;
    write_json(findings, path, &job->json);
    if (!judge_traces(&findings->traces, path, binary->path, job)
        || (findings->recording && !judge_recording(findings, binary, job)))
        return false;
    summarize(findings, path, &job->summary);
    return true;
}
