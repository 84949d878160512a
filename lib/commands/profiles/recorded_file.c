/* Each place where a recorded file may be is only a guess. The file there is accepted if it has the
 * right build-id. */
#include "commands/profiles/recorded_file.h"

#include "commands/deploy/root.h"
#include "commands/install/installed.h"
#include "record/mapped_file.h"
#include "support/folder.h"
#include "support/text.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A recorder outside a chroot sees the paths in it with the root's own in front. */
static const char *without_root(const char *path, const char *root)
{
    return text_starts(text_bytes(path), root) && path[strlen(root)] == '/' ? path + strlen(root)
                                                                            : path;
}

static const char *joined(const char *folder, const char *path, Job *job)
{
    return folder ? arena_format(job->arena, "%s%s", folder, path) : NULL;
}

/* NULL if its links form a loop. */
static const char *in_root(const char *root, const char *path, Job *job)
{
    const char *resolved = root_resolve(root, path, job->arena);
    return resolved ? joined(root, resolved, job) : NULL;
}

static bool try_recorded(const Module *module, const char *place, Running *running,
                         RewriteNote *note, Job *job)
{
    const Image *image = place ? running_try_open(place, running, note, job) : NULL;
    if (!image)
        return false;
    InputFile *file = (InputFile *)image->file;
    /* With no build-id, the path is all that there is to go by. */
    if (module->build_id.size ? recorded_id_is(module->build_id, image->build_id)
                              : !module->is_deleted) {
        /* The mapping is enough, and a recording may name more files than may be open. */
        close(file->descriptor);
        file->descriptor = -1;
        return true;
    }
    input_close(file);
    return false;
}

static bool is_original(const char *place, const Image *output, const RewriteNote *note, Job *job)
{
    BuildId id;
    if (!place || !file_build_id(place, &id))
        return false;
    if (note->original_build_id.size
        && !recorded_id_is((Bytes){id.bytes, id.size}, note->original_build_id))
        return false;
    const Image *image = running_try_open(place, &(Running){0}, &(RewriteNote){0}, job);
    if (!image)
        return false;
    const Section *text = image_section_named(image, ".text");
    bool is_it = text && section_is_code(text) && !image_is_rewritten(image)
                 && text_equal(image->build_id, note->original_build_id)
                 && (image->build_id.size || images_have_same_text(image, output));
    input_close((InputFile *)image->file);
    return is_it;
}

/* Finds the original in the folder of its output, as when "server" became "server.fast". Of several
 * copies, it takes the first by name. */
static const char *original_beside(const char *place, const Image *output, const RewriteNote *note,
                                   Job *job)
{
    const char *prefix = arena_string(job->arena, place, (size_t)(base_name(place) - place));
    FolderEntryVec entries;
    if (folder_read(prefix, &entries, job->arena))
        return NULL;
    VEC_EACH (entry, &entries) {
        const char *sibling = joined(prefix, entry->name, job);
        struct stat status;
        if (lstat(sibling, &status) || !S_ISREG(status.st_mode))
            continue;
        if (is_original(sibling, output, note, job))
            return sibling;
    }
    return NULL;
}

static void find_original(FileSearch search, const RewriteNote *note, RecordedFile *file, Job *job)
{
    const Image *output = file->running.image;
    /* A folder from --all has each output at its original's path. */
    for (const char *path = file->path; path; path = strchr(path + 1, '/')) {
        const char *const places[] = {in_root(search.root, path, job),
                                      installed_original(search.root, path, job)};
        for (size_t i = 0; i < COUNT_OF(places); i++)
            if (is_original(places[i], output, note, job)) {
                file->path = path;
                file->source = places[i];
                return;
            }
    }
    const char *sibling = original_beside(joined(search.root, file->path, job), output, note, job);
    if (sibling) {
        file->path = without_root(sibling, search.root);
        file->source = sibling;
    }
}

const char *recorded_file_find(const Module *module, FileSearch search, RecordedFile *file,
                               Job *job)
{
    const char *path = without_root(module->path, search.root);
    if (!profiled_path_is_plain(path))
        return "has no absolute path";
    const char *output = joined(search.outputs, path, job);
    struct stat status;
    bool may_be_output = module->build_id.size
                         || (output && !stat(output, &status) && status.st_ino == module->inode);
    const char *const places[] = {
        /* `rivet run` puts this over the original, so it goes first. */
        may_be_output ? output : NULL,
        in_root(search.root, path, job),
        /* A server may still run the file that `rivet install` has replaced. */
        installed_original(search.root, path, job),
        /* The folder that `rivet run` used need not be under the root. */
        module->build_id.size ? module->path : NULL,
        module->build_id.size ? perf_cache_path(module->build_id, job) : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        RewriteNote note;
        *file = (RecordedFile){.path = path, .source = places[i]};
        if (!try_recorded(module, places[i], &file->running, &note, job))
            continue;
        if (note.is_instrumented)
            return "is instrumented";
        if (image_is_rewritten(file->running.image))
            find_original(search, &note, file, job);
        return NULL;
    }
    return "is not there, or is no longer the build that ran";
}
