#include "commands/deploy/file_rewrite.h"

#include "commands/deploy/binary_kind.h"
#include "commands/deploy/root.h"
#include "commands/inner_job.h"
#include "elf/debug_symbols.h"
#include "formats/application_file.h"
#include "support/files/rights.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Where less than half of the profile fits a changed file, most of what is hot would stay in the
 * old code, and nobody would notice that the gain had gone. */
static const double DEFAULT_MIN_MATCH = 0.5;

static const char *profile_path(const FileRewrite *rewrite, Arena *arena)
{
    return arena_format(arena, "%s.profile", rewrite->output);
}

static const char *with_replaced(const char *text, const char *old, const char *new, Arena *arena)
{
    Buffer result = {.arena = arena};
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        buffer_printf(&result, "%.*s%s", (int)(found - text), text, new);
    buffer_puts(&result, text);
    return buffer_text(&result);
}

/* Only the first line is kept, because the later ones advise options that --all does not take. */
const char *file_rewrite_retell(const FileRewrite *rewrite, const char *message, Arena *arena)
{
    const char *line = arena_string(arena, message, strcspn(message, "\n"));
    if (rewrite->output) {
        line = with_replaced(line, profile_path(rewrite, arena), "its profile", arena);
        line = with_replaced(line, rewrite->output, "its output", arena);
    }
    return with_replaced(line, rewrite->input, "it", arena);
}

void file_rewrite_warn(const FileRewrite *rewrite, Job *job)
{
    VEC_EACH (warning, &rewrite->warnings)
        job_warn(job, "%s: %s", printable(job->arena, rewrite->entry.path),
                 printable(job->arena, file_rewrite_retell(rewrite, *warning, job->arena)));
}

typedef struct {
    FileRewrite *rewrite;
    const ApplicationProfile *profile;
    Arena *arena; /* of the outer job, for what `rewrite` keeps */
} RewriteStep;

/* The builds of this file alone, under the name by which it is read. The optimiser then has no
 * choice to make, and need not read the whole application's profile again for each file. */
static bool write_own_profile(Job *job, void *context)
{
    const RewriteStep *step = context;
    FileRewrite *rewrite = step->rewrite;
    const char *id = rewrite->entry.original_build_id;
    RivetStrings paths = rewrite->entry.profiled_paths;
    ApplicationProfile own = {.arena = job->arena};
    VEC_EACH (build, &step->profile->builds) {
        ProfiledBuild renamed = *build;
        renamed.path = rewrite->input;
        for (size_t i = 0; i < paths.count; i++)
            if (strcmp(build->path, paths.items[i]) == 0)
                application_profile_add(&own, &renamed);
    }
    bool is_profiled_build = false;
    VEC_EACH (build, &own.builds)
        is_profiled_build |= id[0] && strcmp(build->build_id, id) == 0;
    if (!is_profiled_build && rewrite->options.min_match <= 0)
        rewrite->options.min_match = DEFAULT_MIN_MATCH;
    return write_whole_file(rewrite->options.profiles.items[0],
                            application_profile_encode(&own, job), job);
}

/* Where tools will look for the debug file of an output: by its build-id if it has one. */
static const char *debug_path_of(const ManifestEntry *entry, const char *old_debug_file,
                                 Arena *arena)
{
    const char *id = entry->output_build_id;
    if (strlen(id) > 2)
        return arena_format(arena, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
    return arena_format(arena, DEBUG_FOLDER "%s/%s", parent_path(entry->path, arena),
                        base_name(old_debug_file));
}

static bool read_original(Job *job, void *context)
{
    const RewriteStep *step = context;
    FileRewrite *rewrite = step->rewrite;
    ManifestEntry *entry = &rewrite->entry;
    Image image;
    if (!image_open(rewrite->input, &image, job))
        return false;
    if (!fingerprint_file(AT_FDCWD, rewrite->input, &entry->original))
        return job_fail(job, "%s cannot be read", rewrite->input);
    entry->original_build_id = text_of_id(image.build_id, step->arena);
    const char *debug_file = debug_file_find(&image, rewrite->root, entry->path, job);
    rewrite->options.debug_file = arena_format(step->arena, "%s", debug_file ? debug_file : "");
    return true;
}

static bool optimize(Job *job, const void *argument)
{
    const RewriteStep *step = argument;
    FileRewrite *rewrite = step->rewrite;
    return job_in_scope(job, read_original, (void *)step)
           && job_in_scope(job, write_own_profile, (void *)step)
           && optimize_binary(&rewrite->options, &rewrite->figures, job);
}

/* `rights` may be NULL. */
static bool finish_file(const char *path, const Rights *rights, struct timespec time,
                        Fingerprint *fingerprint, Job *job)
{
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return fail_to_write(path, errno, job);
    int error = fingerprint_file(AT_FDCWD, path, fingerprint) ? 0 : errno;
    if (!error && futimens(file, (const struct timespec[]){time, time}))
        error = errno;
    if (!error && rights)
        error = rights_apply(file, rights);
    close(file);
    return !error || fail_to_write(path, error, job);
}

static bool describe_debug_file(FileRewrite *rewrite, struct timespec time, Job *job)
{
    ManifestEntry *entry = &rewrite->entry;
    const char *old = rewrite->options.debug_file + strlen(rewrite->root);
    rewrite->debug_output = rewrite->options.debug_output;
    entry->debug_path = debug_path_of(entry, old, job->arena);
    if (!strstr(old, "/.build-id/") && path_is_within(rewrite->options.debug_file, rewrite->root))
        entry->linked_debug_path = root_resolve(rewrite->root, old, job->arena);
    /* It moves to a folder that all can enter, so its own mode must keep them out. */
    Rights private = {geteuid(), getegid(), .mode = S_IRUSR | S_IWUSR};
    bool is_public = root_file_is_public(rewrite->root, old, job->arena);
    return finish_file(rewrite->debug_output, is_public ? NULL : &private, time, &entry->debug,
                       job);
}

static void choose_options(FileRewrite *rewrite, Arena *arena)
{
    const char *profile = profile_path(rewrite, arena);
    RivetOptimizeOptions *options = &rewrite->options;
    *options = rewrite->entry.options;
    options->size = sizeof *options;
    options->input = rewrite->input;
    options->output = rewrite->output;
    options->debug_output = arena_format(arena, "%s.debug", rewrite->output);
    options->profiles = (RivetStrings){arena_copy(arena, &profile, 1, sizeof profile), 1};
    options->skip_verify = rewrite->skip_verify;
}

static bool leave(FileRewrite *rewrite, const char *why)
{
    rewrite->why_left = why;
    return true;
}

bool file_rewrite(FileRewrite *rewrite, const ApplicationProfile *profile, Job *job)
{
    ManifestEntry *entry = &rewrite->entry;
    const char *real = root_outer_path(rewrite->root, entry->path, job->arena);
    Rights rights;
    struct stat status;
    Stamp stamp = stamp_take(real);
    if (lstat(real, &status) || rights_read_path(real, &rights, job->arena))
        return leave(rewrite, "it cannot be read");
    if (rights_are_privileged(&rights))
        return leave(rewrite, "it is set-uid, set-gid or has capabilities");
    choose_options(rewrite, job->arena);
    const char *error =
        step_run(optimize, &(RewriteStep){rewrite, profile, job->arena}, &rewrite->warnings, job);
    if (error && is_failure_to_write(error))
        return job_fail(job, "%s",
                        with_replaced(error, rewrite->output,
                                      arena_format(job->arena, "the output for %s",
                                                   printable(job->arena, entry->path)),
                                      job->arena));
    if (error)
        return leave(rewrite, file_rewrite_retell(rewrite, error, job->arena));
    if (!rewrite->figures.new_code_bytes)
        return leave(rewrite, "none of the code that ran can be moved with a gain");
    if (!file_has_fingerprint(AT_FDCWD, rewrite->input, entry->original))
        return leave(rewrite, "it changed while it was being optimised");

    /* Only `rivet run` uses a stamp, and only on this system's own files. Under a root, it would
     * make the folders of two equal roots differ. */
    if (!rewrite->root[0] && strcmp(real, rewrite->input) == 0)
        entry->stamp = stamp;
    entry->modify_time = nanoseconds(status.st_mtim);
    entry->output_build_id = binary_identify(rewrite->output, job).build_id;
    return finish_file(rewrite->output, &rights, status.st_mtim, &entry->output, job)
           && (access(rewrite->options.debug_output, F_OK)
               || describe_debug_file(rewrite, status.st_mtim, job));
}
