/* What a call of the public API returns. */
#include "support/job/internal.h"

#include <stdlib.h>

static const char OUT_OF_MEMORY[] = "out of memory\nraise the memory limit, or use fewer threads";

void job_fill_result(Job *job, RivetResult *result)
{
    job_end_step(job);
    json_bool(&job->json, "ok", !job->error);
    if (job->error)
        json_string(&job->json, "error", job->error);
    json_begin_array(&job->json, "warnings");
    VEC_EACH (warning, &job->warnings)
        json_string(&job->json, NULL, *warning);
    json_end_array(&job->json);
    const char *times = job->settings.measure_steps ? job_describe_times(job) : "";
    json_end_object(&job->json);
    const char *summary = buffer_text(&job->summary);
    const char *json = buffer_text(&job->json.text);

    result->error = strdup(job->error ? job->error : "");
    result->summary = strdup(summary);
    result->json = strdup(json);
    result->times = strdup(times);
}

const char *rivet_result_error(const RivetResult *result)
{
    if (!result)
        return OUT_OF_MEMORY;
    return result->error[0] ? result->error : NULL;
}

const char *rivet_result_summary(const RivetResult *result)
{
    return result ? result->summary : "";
}

const char *rivet_result_json(const RivetResult *result)
{
    return result ? result->json : "{\"ok\":false,\"error\":\"out of memory\",\"warnings\":[]}";
}

const char *rivet_result_times(const RivetResult *result)
{
    return result ? result->times : "";
}

void rivet_result_free(RivetResult *result)
{
    if (!result)
        return;
    free(result->error);
    free(result->summary);
    free(result->json);
    free(result->times);
    free(result);
}

const char *rivet_version(void)
{
    return RIVET_VERSION;
}

JobMark job_mark(const Job *job)
{
    return (JobMark){job->summary.size, job->json.text.size, job->json.needs_comma};
}

void job_rewind(Job *job, JobMark mark)
{
    job->error = NULL;
    job->summary.size = mark.summary_size;
    job->json.text.size = mark.json_size;
    job->json.needs_comma = mark.needs_comma;
}
