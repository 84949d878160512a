/* A job's error and warnings. */
#include "support/job/internal.h"

void job_notify(const Job *job, RivetEvent event, const char *text)
{
    if (job->settings.listener)
        job->settings.listener(job->settings.listener_data, event, text);
}

void job_progress(const Job *job, const char *text)
{
    job_notify(job, RIVET_EVENT_PROGRESS, text);
}

static const char *format_message(Job *job, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);
static const char *format_message(Job *job, const char *format, va_list arguments)
{
    Buffer message = {.arena = job->lasting_arena};
    buffer_vprintf(&message, format, arguments);
    return buffer_text(&message);
}

bool job_fail(Job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!job->error)
        job->error = format_message(job, format, arguments);
    va_end(arguments);
    return false;
}

void job_warn(Job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_message(job, format, arguments);
    va_end(arguments);
    uint32_t *index =
        string_map_slot(job->lasting_arena, &job->warning_indices, message, strlen(message));
    if (*index != NO_INDEX)
        return;
    *index = (uint32_t)job->warnings.count;
    VEC_PUSH(job->lasting_arena, &job->warnings, message);
    job_notify(job, RIVET_EVENT_WARNING, message);
}

const char *printable(Arena *arena, const char *name)
{
    Buffer text = {.arena = arena};
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        if (*at < 0x20 || *at == 0x7f)
            buffer_printf(&text, "\\x%02x", *at);
        else
            buffer_append(&text, at, 1);
    }
    return buffer_text(&text);
}
