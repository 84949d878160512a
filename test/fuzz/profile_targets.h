/* What the fuzzers of profiles do with an input. Tests replay findings through the same code. */
#ifndef RIVET_TEST_PROFILE_TARGETS_H
#define RIVET_TEST_PROFILE_TARGETS_H

#include "commands/profile_input.h"
#include "counts/counts.h"
#include "formats/fdata.h"
#include "formats/stored.h"
#include "formats/yaml.h"
#include "match/bind.h"
#include "report/recording.h"
#include "support/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    Bytes contents;
    const char *binary; /* that text profiles are loaded for */
} ProfileInput;

static inline void close_descriptor(void *descriptor)
{
    close(*(int *)descriptor);
}

/* A file in memory, open at its start, that lasts as long as the job. */
static inline int memory_file(Bytes contents, Job *job)
{
    int *descriptor = ARENA_NEW(job->arena, int, 1);
    *descriptor = memfd_create("profile", MFD_CLOEXEC);
    job_defer(job, close_descriptor, descriptor);
    if (pwrite(*descriptor, contents.data, contents.size, 0) != (ssize_t)contents.size)
        abort();
    return *descriptor;
}

static inline bool wants_every_file(void *context, const Module *module, uint32_t index)
{
    (void)context, (void)module, (void)index;
    return true;
}

static inline bool account_for_samples(const Source *source, Job *job)
{
    Recording recording;
    if (!recording_read(source, &(Selection){.wants = wants_every_file}, &recording, job))
        return false;
    uint64_t samples = recording.invalid_samples;
    VEC_EACH (module, &recording.modules) {
        samples += module->samples;
        /* So that no file which the input names is opened. */
        module->kind = MODULE_FILE;
    }
    if (samples != recording.samples)
        abort();
    const RecordingAccount *account = recording_account(&recording, job);
    report_recording(account, 2, &job->summary);
    report_recording_json(account, &job->json);
    return true;
}

static inline bool exercise_recording(Job *job, const void *argument)
{
    enum { MAGIC_SIZE = 8, PIPE_HEADER_SIZE = 16 };
    Bytes contents = ((const ProfileInput *)argument)->contents;
    Source source = {.path = "input", .bytes = contents, .stream = -1};
    if (!account_for_samples(&source, job))
        return false;
    if (load_le(contents.data + MAGIC_SIZE, 8) != PIPE_HEADER_SIZE)
        return true;
    source.bytes.size = MAGIC_SIZE;
    source.stream = memory_file(text_after(contents, MAGIC_SIZE), job);
    return account_for_samples(&source, job);
}

/* What is written must read back as the same. */
static inline void write_every_format(NamedProfile *profile, Job *job)
{
    Buffer first = {.arena = job->arena};
    Buffer second = {.arena = job->arena};
    named_tidy(profile);
    stored_write(profile, &first);
    NamedProfile again = {.arena = job->arena};
    if (!stored_read(&(Source){.path = "output", .bytes = buffer_bytes(&first)}, &again, job))
        abort();
    named_tidy(&again);
    stored_write(&again, &second);
    if (!text_equal(buffer_bytes(&first), buffer_bytes(&second)))
        abort();
    yaml_write(profile, "", &first);
    fdata_write(profile, &first);
}

static inline bool rewrite_source(const Source *source, Arena *arena, void *context, Job *job)
{
    (void)context;
    NamedProfile profile = {.arena = arena};
    if (!source->format->read)
        return true;
    if (!source_read(source, &profile, job))
        return false;
    write_every_format(&profile, job);
    return true;
}

static inline bool exercise_text(Job *job, const void *argument)
{
    const ProfileInput *input = argument;
    if (recording_recognize(input->contents))
        return true;
    const char *path =
        arena_format(job->arena, "/proc/self/fd/%d", memory_file(input->contents, job));
    ProfileRequest request = {.paths = {&path, 1}};
    Image image;
    Program program;
    Profile profile;
    NamedProfile named;
    if (!sources_visit(request.paths, rewrite_source, NULL, job)
        || !image_open(input->binary, &image, job) || !program_discover(&image, &program, job))
        return false;
    request.names = names_create(&program, job);
    if (!profile_load(&program, &request, &profile, job)
        || !profile_name(&program, request.names, &profile, true, &named, job))
        return false;
    write_every_format(&named, job);
    Bodies bodies = {0};
    Counts counts;
    profile_count(&program, &profile, &bodies, &counts, job);
    return true;
}

static inline RivetResult *run_target(bool (*target)(Job *job, const void *argument),
                                      ProfileInput input)
{
    return job_run(&(RivetSettings){.size = sizeof(RivetSettings), .threads = 1}, target, &input);
}

#endif
