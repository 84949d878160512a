#include "commands/deploy/draft.h"

#include "commands/deploy/output_folder.h"
#include "commands/deploy/root.h"
#include "formats/application_file.h"
#include "support/files/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MODE_PUBLIC_FOLDER = 0755, MODE_PUBLIC_FILE = 0644, MODE_PRIVATE_FILE = 0600 };

static const char *in_draft(const Application *application, const char *inner, Arena *arena)
{
    return arena_format(arena, "%s%s", application->draft.folder, inner);
}

/* A folder of the draft lets in just those whom the real one does, and lets only its owner write.
 */
static int mirror_rights(const char *made, const char *real, Arena *arena)
{
    Rights rights;
    if (rights_read_path(real, &rights, arena))
        return chmod(made, MODE_PUBLIC_FOLDER) ? errno : 0;
    const FileAttribute *list = rights_attribute(&rights, ACCESS_LIST_ATTRIBUTE);
    Rights mirrored = {rights.owner,
                       rights.group,
                       (rights.mode & MODE_PUBLIC_FOLDER) | S_IRWXU,
                       {(FileAttribute *)list, list != NULL, 0}};
    int folder = open(made, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int error = folder < 0 ? errno : rights_apply(folder, &mirrored);
    close(folder);
    return error;
}

static int make_parents(const Application *application, const char *inner, Arena *arena)
{
    for (const char *slash = inner; (slash = strchr(slash + 1, '/'));) {
        const char *parent = arena_string(arena, inner, (size_t)(slash - inner));
        const char *made = in_draft(application, parent, arena);
        const char *real = root_resolve(application->root, parent, arena);
        int error = mkdir(made, S_IRWXU) ? errno : 0;
        if (!error && real)
            error = mirror_rights(made, root_outer_path(application->root, real, arena), arena);
        if (error && error != EEXIST)
            return error;
    }
    return 0;
}

/* Removes the folders above a file for as long as they are empty. */
static void remove_parents(const Application *application, const char *inner, Arena *arena)
{
    while ((inner = parent_path(inner, arena))[0] && !rmdir(in_draft(application, inner, arena)))
        continue;
}

static bool fail_in_draft(const Application *application, const char *inner, int error, Job *job)
{
    return fail_to_write(arena_format(job->arena, "%s%s", application->options->output,
                                      printable(job->arena, inner)),
                         error, job);
}

/* `how` is the function that puts the file in its place: rename or link. */
static bool put(const Application *application, const char *source, const char *inner,
                int (*how)(const char *, const char *), Job *job)
{
    int error = make_parents(application, inner, job->arena);
    if (!error && how(source, in_draft(application, inner, job->arena)))
        error = errno;
    return !error || fail_in_draft(application, inner, error, job);
}

bool draft_place(const Application *application, ApplicationFile *file, bool is_wanted, Job *job)
{
    const char *path = file->rewrite.entry.path;
    const char *placed = in_draft(application, path, job->arena);
    if (file->is_placed == is_wanted)
        return true;
    file->is_placed = is_wanted;
    if (is_wanted) {
        bool is_put = put(application, file->rewrite.output, path, rename, job);
        VEC_EACH (name, &file->other_names)
            is_put = is_put && put(application, placed, *name, link, job);
        return is_put;
    }
    if (rename(placed, file->rewrite.output))
        return fail_in_draft(application, path, errno, job);
    remove_parents(application, path, job->arena);
    VEC_EACH (name, &file->other_names) {
        unlink(in_draft(application, *name, job->arena));
        remove_parents(application, *name, job->arena);
    }
    return true;
}

static bool write_own_file(const Application *application, const char *inner, Bytes contents,
                           mode_t mode, Job *job)
{
    const char *path = in_draft(application, inner, job->arena);
    int error = make_parents(application, inner, job->arena);
    if (error)
        return fail_in_draft(application, inner, error, job);
    OutputFile *file = output_create(path, mode, job);
    if (file)
        output_write(file, 0, contents);
    return file && output_commit(file, job);
}

/* A profile names functions, which those who may not read a program are not to learn. */
static bool is_profile_public(const Application *application, Arena *arena)
{
    VEC_EACH (build, &application->profile.builds) {
        const char *path =
            application_find_file(application->root, build->path, build->soname, arena);
        if (!path || !root_file_is_public(application->root, path, arena))
            return false;
    }
    return true;
}

bool draft_keep_profile(Application *application, Job *job)
{
    /* The table of time differs from run to run, and the folder's bytes must not. */
    ApplicationProfile kept = application_profile_without_time(&application->profile, job->arena);
    Bytes contents = application_profile_encode(&kept, job);
    application->kept_profile = fingerprint_of_bytes(contents);
    bool is_public = is_profile_public(application, job->arena);
    return write_own_file(application, FOLDER_PROFILE, contents,
                          is_public ? MODE_PUBLIC_FILE : MODE_PRIVATE_FILE, job);
}

bool draft_write_manifest(const Application *application, Job *job)
{
    Manifest manifest = {0};
    VEC_EACH (file, &application->files) {
        if (!file->is_placed)
            continue;
        ManifestEntry entry = file->rewrite.entry;
        entry.profile = application->kept_profile;
        entry.first_name = file->other_names.count ? entry.path : NULL;
        /* Debug files are placed last, once it is known which outputs stay. */
        if (entry.debug_path && access(in_draft(application, entry.debug_path, job->arena), F_OK))
            entry.debug_path = NULL;
        VEC_PUSH(job->arena, &manifest.entries, entry);
        VEC_EACH (name, &file->other_names) {
            entry.path = *name;
            VEC_PUSH(job->arena, &manifest.entries, entry);
        }
    }
    return write_own_file(application, FOLDER_MANIFEST,
                          manifest_encode(&manifest, FOLDER_MANIFEST_TITLE, job->arena),
                          MODE_PUBLIC_FILE, job);
}

static bool place_debug_file(const Application *application, FileRewrite *rewrite, Job *job)
{
    ManifestEntry *entry = &rewrite->entry;
    const char *placed = in_draft(application, entry->debug_path, job->arena);
    if (access(placed, F_OK))
        return put(application, rewrite->debug_output, entry->debug_path, rename, job);
    /* Two copies of one program have the same build-id, and so share a debug file. */
    if (!file_has_fingerprint(AT_FDCWD, placed, entry->debug))
        entry->debug_path = NULL;
    return true;
}

bool draft_commit(Application *application, Job *job)
{
    VEC_EACH (file, &application->files) {
        if (!draft_place(application, file, application_file_is_optimized(file), job))
            return false;
        if (file->is_placed && file->rewrite.debug_output
            && !place_debug_file(application, &file->rewrite, job))
            return false;
    }
    if (!draft_write_manifest(application, job))
        return false;
    const FolderDraft *draft = &application->draft;
    if (output_folder_check_replaceable(draft->destination, application->options->output, job)
        && folder_commit(draft, job))
        return true;
    const char *error = job->error, *aside = folder_commit_aside(draft, job);
    if (!aside)
        return false;
    job->error = NULL;
    return job_fail(job, "%.*s\nit is as it was, and the new folder is kept as %s",
                    (int)strcspn(error, "\n"), error, printable(job->arena, aside));
}
