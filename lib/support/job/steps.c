/* The steps of a job, with the time and memory that each takes. */
#include "support/job/internal.h"

#include "support/clock.h"

#include <sys/resource.h>

void job_end_step(Job *job)
{
    double start = job->step_start;
    job->step_start = monotonic_seconds();
    if (!job->steps.count)
        return;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    VEC_LAST(&job->steps)->seconds = job->step_start - start;
    VEC_LAST(&job->steps)->peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
}

void job_step(Job *job, const char *name)
{
    job_end_step(job);
    VEC_PUSH(job->lasting_arena, &job->steps, (StepTime){.name = name});
    job_notify(job, RIVET_EVENT_STEP, name);
    job_stop_if_cancelled(job);
}

const char *job_describe_times(Job *job)
{
    Buffer text = {.arena = job->arena};
    StepTime total = {.name = "total"};
    VEC_EACH (step, &job->steps) {
        total.seconds += step->seconds;
        total.peak_bytes = step->peak_bytes;
    }
    VEC_PUSH(job->arena, &job->steps, total);
    json_begin_array(&job->json, "steps");
    VEC_EACH (step, &job->steps) {
        buffer_printf(&text, "%-24s %8.3f s %8.1f MiB\n", step->name, step->seconds,
                      (double)step->peak_bytes / (1 << 20));
        json_begin_object(&job->json, NULL);
        json_string(&job->json, "name", step->name);
        json_number(&job->json, "seconds", step->seconds);
        json_count(&job->json, "peak_bytes", step->peak_bytes);
        json_end_object(&job->json);
    }
    json_end_array(&job->json);
    return buffer_text(&text);
}
