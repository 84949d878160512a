#include "rivet/text.h"

#include "support/text.h"

typedef struct {
    Bytes bytes;
    const char *name;
} SavedText;

static bool list_lines(Job *job, const void *argument)
{
    const SavedText *saved = argument;
    Bytes text = saved->bytes;
    if (!text_decode(&text, saved->name, job->arena, job))
        return false;
    if (text.size && memchr(text.data, 0, text.size))
        return job_fail(job, "%s is not text\nsave it as UTF-8", saved->name);
    for (Bytes line; text_next_line(&text, &line);) {
        buffer_append(&job->summary, line.data, line.size);
        buffer_puts(&job->summary, "\n");
    }
    return true;
}

RivetResult *rivet_text_lines(const void *bytes, size_t size, const char *name)
{
    return job_run(NULL, list_lines, &(SavedText){{bytes, size}, name ? name : "the input"});
}
