#include "formats/perf/load.h"

#include "formats/perf/account.h"
#include "formats/perf/identity.h"
#include "profile/gather.h"
#include "support/text.h"

#include <inttypes.h>

enum { FILES_SHOWN = 8, FEWEST_SAMPLES = 1000, FEWEST_BRANCHES = 5000 };

static const char RECORD_LINES[] =
    "record it at work with `perf record -e cycles:u -j any,u -- COMMAND`, or without branch "
    "hardware `perf record -e cpu-clock:u -F 10000 -- COMMAND`";

static uint64_t address_in(const Match *match, uint64_t location)
{
    uint64_t address;
    return location != OUTSIDE && location_module(location) == match->module
                   && image_code_address(match->running.image, location_offset(location), &address)
               ? address
               : OUTSIDE;
}

static Trace trace_in(const Match *match, const Trace *trace)
{
    return (Trace){address_in(match, trace->from), address_in(match, trace->to),
                   address_in(match, trace->end), trace->count, trace->mispredicted};
}

static void add_branches(const Recording *recording, const Match *match, Loader *loader,
                         TraceCounts *counts, Job *job)
{
    TraceVec traces = {0};
    VEC_EACH (trace, &recording->traces.traces) {
        Trace own = trace_in(match, trace);
        if (own.from != OUTSIDE || own.to != OUTSIDE)
            VEC_PUSH(job->arena, &traces, own);
    }
    traces_add(loader, &match->running, &traces, counts, job);
    VEC_RELEASE(job->arena, &traces);
}

static void add_samples(const Recording *recording, const Match *match, Loader *loader, Job *job)
{
    const Program *program = loader->program;
    const Running *running = &match->running;
    Profile *profile = loader->profile;
    VEC_EACH (hit, &recording->hits.traces) {
        uint64_t address = running_origin(running, address_in(match, hit->from));
        if (address != OUTSIDE)
            VEC_PUSH(job->arena, &profile->samples, (Sample){address, hit->count});
    }
    VEC_EACH (call, &recording->chain_calls.traces)
        traces_add_chain_call(program, running, trace_in(match, call), profile, job->arena);
    VEC_EACH (call, &recording->stack_calls.traces) {
        Trace own = trace_in(match, call);
        Insn insn;
        if (!running_decode(running, program->decoders[0], own.from, &insn) || !insn_is_call(&insn))
            continue;
        own.from = insn_end(&insn);
        traces_add_chain_call(program, running, own, profile, job->arena);
    }
}

static bool fail_without_samples(const Recording *recording, const Identity *identity, Job *job)
{
    const Image *image = identity->program->image;
    const char *advice = recording_trace_advice(recording, job->arena);
    if (advice)
        return job_fail(job, "%s", advice);
    Buffer text = {.arena = job->arena};
    buffer_printf(&text, "%s has no samples in %s", recording->path, image->path);
    if (image->build_id.size)
        buffer_printf(&text, " (build-id %s)", text_of_id(image->build_id, job->arena));
    buffer_puts(&text, "\n");
    if (identity->near_miss)
        buffer_printf(&text, "%s\n", identity->near_miss);
    recording_account(recording, FILES_SHOWN, &text, NULL, job);
    return job_fail(job, "%s%s", buffer_text(&text), RECORD_LINES);
}

static bool judge(const Recording *recording, const Identity *identity, const TraceCounts *counts,
                  Job *job)
{
    const char *binary = identity->program->image->path;
    uint64_t samples = 0;
    VEC_EACH (match, &identity->matches)
        samples += recording->modules.items[match->module].samples;
    if (!samples && !counts->branches)
        return fail_without_samples(recording, identity, job);
    if (!traces_judge(counts, recording->path, binary, job))
        return false;
    const char *advice = recording_trace_advice(recording, job->arena);
    if (advice)
        job_warn(job, "%s", advice);
    if (counts->branches ? counts->branches < FEWEST_BRANCHES : samples < FEWEST_SAMPLES)
        job_warn(job,
                 "%s is a thin profile: only %" PRIu64 " %s are in %s\n"
                 "record for longer or at a higher frequency (-F), or give several recordings",
                 recording->path, counts->branches ? counts->branches : samples,
                 counts->branches ? "branches" : "samples", binary);
    return true;
}

bool recording_load(const Source *source, Loader *loader, Job *job)
{
    const ProfileRequest *request = loader->request;
    Identity *identity = identity_start(loader, job);
    Selection selection = {identity_wants, identity, request->pid, request->ignore_branches};
    Recording recording;
    if (!identity || !recording_read(source, &selection, &recording, job))
        return false;
    identity_settle(identity, &recording);

    TraceCounts counts = {0};
    VEC_EACH (match, &identity->matches)
        add_branches(&recording, match, loader, &counts, job);
    VEC_EACH (match, &identity->matches)
        if (!counts.branches)
            add_samples(&recording, match, loader, job);
    loader->profile->is_sampled = true;
    if (recording.event_names.count)
        loader->profile->event = arena_format(job->arena, "%s", recording.event_names.items[0]);

    bool is_good = judge(&recording, identity, &counts, job);
    Buffer unseen = {.arena = job->arena};
    json_begin_object(&job->json, NULL);
    recording_account(&recording, FILES_SHOWN, is_good ? &job->summary : &unseen, &job->json, job);
    if (counts.branches)
        traces_report(&counts, is_good ? &job->summary : &unseen, &job->json);
    json_end_object(&job->json);
    arena_destroy(recording.arena);
    return is_good;
}
