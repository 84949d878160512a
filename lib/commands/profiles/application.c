#include "commands/profiles/application.h"

#include "commands/profile_input.h"
#include "commands/profiles/recorded_file.h"
#include "formats/findings.h"
#include "formats/original.h"
#include "formats/perf/load.h"
#include "match/bind.h"
#include "profile/gather.h"
#include "support/text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A recording of a busy machine touches many files that do not matter. One that cannot be used is
 * reported only if it has this share of the samples. */
static const double LEAST_SHARE_TO_MISS = 0.005;

static bool add_build(ApplicationProfile *application, const char *path, const Loader *loader,
                      Work work, Job *job)
{
    const Image *image = loader->program->image;
    ProfiledBuild build = {path, "", profiled_soname(image, job->arena), work, {0}};
    /* Doors have changed an output's old code, so its functions get no shapes, and the profile fits
     * only that one build. */
    if (!profile_name(loader->program, loader->names, loader->profile, !image_is_rewritten(image),
                      &build.profile, job))
        return false;
    if (build.profile.build_ids.count)
        build.build_id = build.profile.build_ids.items[0];
    application_profile_add(application, &build);
    return true;
}

static bool start_loader(const char *binary, Loader *loader, Job *job)
{
    const Program *program = program_open_original(binary, NULL, job);
    if (program)
        *loader = (Loader){.program = program,
                           .request = ARENA_NEW(job->arena, ProfileRequest, 1),
                           .names = names_create(program, job),
                           .profile = ARENA_NEW(job->arena, Profile, 1),
                           .findings = ARENA_NEW(job->arena, Findings, 1)};
    return program;
}

typedef struct {
    ApplicationProfile *application;
    const char *path, *binary;
    RivetStrings profiles;
} FileLoading;

static bool load_for_file(const Source *source, Arena *arena, void *loader, Job *job)
{
    return profile_load_source(source, arena, loader, job);
}

static bool load_file(Job *job, void *context)
{
    const FileLoading *loading = context;
    Loader loader;
    if (!start_loader(loading->binary, &loader, job)
        || !sources_visit(loading->profiles, load_for_file, &loader, job))
        return false;
    Work work = {0};
    VEC_EACH (transfer, &loader.profile->transfers)
        work.branches = saturating_add(work.branches, transfer->count);
    VEC_EACH (sample, &loader.profile->samples)
        work.samples = saturating_add(work.samples, sample->count);
    return (!work.branches && !work.samples)
           || add_build(loading->application, loading->path, &loader, work, job);
}

bool application_profile_load_file(ApplicationProfile *application, const char *path,
                                   const char *binary, RivetStrings profiles, Job *job)
{
    return job_in_scope(job, load_file, &(FileLoading){application, path, binary, profiles});
}

typedef struct {
    uint32_t module;
    RecordedFile file;
    const char *problem; /* as from recorded_file_find */
} SeenFile;

typedef struct {
    ApplicationProfile *application;
    FileSearch search;
    Job *job;
    const Source *source;
    Recording recording;
    VEC(SeenFile) files;
    const SeenFile *current;
} RecordingConversion;

static bool wants_file(void *context, const Module *module, uint32_t index)
{
    RecordingConversion *conversion = context;
    SeenFile seen = {.module = index};
    /* A name in brackets, such as "[vdso]", is not a file. */
    if (module->path[0] == '[')
        return false;
    seen.problem = recorded_file_find(module, conversion->search, &seen.file, conversion->job);
    VEC_PUSH(conversion->job->arena, &conversion->files, seen);
    return !seen.problem;
}

static bool finds_copy(void *context, uint32_t module, uint64_t *offset)
{
    const RecordingConversion *conversion = context;
    VEC_EACH (seen, &conversion->files)
        if (seen->module == module)
            return running_finds_copy(&seen->file.running, offset);
    return false;
}

/* Fails without an error if nothing was sampled in the file's code. */
static bool convert_file(Job *job, void *context)
{
    const RecordingConversion *conversion = context;
    const SeenFile *seen = conversion->current;
    const Module *module = &conversion->recording.modules.items[seen->module];
    Loader loader;
    if (!start_loader(seen->file.source, &loader, job))
        return false;
    Match match = {.module = seen->module, .running = seen->file.running};
    TraceCounts counts = recording_add_matches(&conversion->recording, &match, 1, &loader, job);
    if (traces_invalid_share(&counts) > MOST_INVALID_SHARE)
        return job_fail(job, "most of the recorded branches are impossible in %s",
                        seen->file.source);
    profile_tidy(loader.profile, job->arena);
    return (loader.profile->transfers.count || loader.profile->samples.count)
           && add_build(conversion->application, seen->file.path, &loader,
                        (Work){.samples = module->samples}, job);
}

static void warn_of_file(const RecordingConversion *conversion, const Module *module,
                         const char *problem, const char *advice, Job *job)
{
    double share = (double)module->samples / (double)MAX(conversion->recording.samples, 1);
    if (share >= LEAST_SHARE_TO_MISS)
        job_warn(job, "%.1f%% of %s is in %s, which %s\n%s", 100 * share, conversion->source->path,
                 printable(job->arena, module->path), problem, advice);
}

/* Returns how many of the file's samples the application has gained. */
static uint64_t add_seen_file(RecordingConversion *conversion, const SeenFile *seen, Job *job)
{
    const Module *module = &conversion->recording.modules.items[seen->module];
    if (seen->problem) {
        warn_of_file(conversion, module, seen->problem,
                     "it is left out; if it ran in a container, name the container's / with --root",
                     job);
        return 0;
    }
    conversion->current = seen;
    if (!job_in_scope(job, convert_file, conversion)) {
        const char *error = job->error;
        job->error = NULL;
        if (error)
            warn_of_file(conversion, module, "is left out", error, job);
        return 0;
    }
    const Image *running = seen->file.running.image;
    if (image_is_rewritten(running) && strcmp(seen->file.source, running->path) == 0)
        warn_of_file(conversion, module, "rivet made from a file that was not found",
                     "its profile fits that build alone; put the original beside it for more", job);
    return module->samples;
}

static void add_time_of_files(const RecordingConversion *conversion)
{
    ApplicationProfile *application = conversion->application;
    const Recording *recording = &conversion->recording;
    for (uint32_t i = 0; i < recording->modules.count; i++) {
        const Module *module = &recording->modules.items[i];
        const char *path = module_is_generated(module) ? "" : module->path;
        for (size_t j = 0; j < conversion->files.count && path[0] && module->samples; j++)
            if (conversion->files.items[j].module == i && !conversion->files.items[j].problem)
                path = conversion->files.items[j].file.path;
        time_add(&application->time, path[0] ? TIME_IN_FILE : TIME_GENERATED, text_bytes(path),
                 module->samples, application->arena);
    }
    time_add(&application->time, TIME_COVERAGE, (Bytes){0}, recording->samples, application->arena);
    time_tidy(&application->time);
}

static bool convert_recording(Job *job, void *context)
{
    RecordingConversion *conversion = context;
    const Source *source = conversion->source;
    Selection selection = {.wants = wants_file, .context = conversion, .finds_copy = finds_copy};
    if (!source->format->read_recording(source, &selection, &conversion->recording, job))
        return false;
    uint64_t others = conversion->recording.samples;
    VEC_EACH (seen, &conversion->files)
        others -= add_seen_file(conversion, seen, job);
    ApplicationProfile *application = conversion->application;
    application->other_samples = saturating_add(application->other_samples, others);
    add_time_of_files(conversion);
    return true;
}

static bool load_source(const Source *source, Arena *arena, void *context, Job *job)
{
    RecordingConversion conversion = *(const RecordingConversion *)context;
    conversion.source = source;
    if (source->format->read_recording)
        return job_in_scope(job, convert_recording, &conversion);
    if (!application_file_recognize(source->bytes))
        return job_fail(job,
                        "%s is a profile of one binary, and does not say where that is\n"
                        "use `rivet convert BINARY -p %s --format application -o OUTPUT` first",
                        source->path, source->path);
    ApplicationProfile stored = {.arena = arena};
    if (!application_file_read(source, &stored, job))
        return false;
    application_profile_append(conversion.application, &stored);
    return true;
}

static bool resolve_root(FileSearch *search, Job *job)
{
    const char *root = search->root ? search->root : "/";
    struct stat status, real_status;
    char real[PATH_MAX];
    if (stat(root, &status) || !S_ISDIR(status.st_mode) || !realpath(root, real))
        return job_fail(job, "%s is no folder that can be read\ngive --root the application's /",
                        root);
    /* The link /proc/PID/root reads as "/", but leads into the process's own mounts. */
    bool is_same = stat(real, &real_status) == 0 && real_status.st_dev == status.st_dev
                   && real_status.st_ino == status.st_ino
                   && !text_starts(text_bytes(root), "/proc/");
    search->root = arena_format(job->arena, "%s", !is_same ? root : real[1] ? real : "");
    return true;
}

bool application_profile_load(ApplicationProfile *application, RivetStrings paths,
                              FileSearch search, Job *job)
{
    if (!resolve_root(&search, job)
        || !sources_visit(paths, load_source,
                          &(RecordingConversion){application, search, .job = job}, job))
        return false;
    return application->builds.count
           || job_fail(job,
                       "%s has no samples in any file that is here as it was recorded\n"
                       "`rivet report -p %s` lists its files; convert it where they are",
                       paths.items[0], paths.items[0]);
}
