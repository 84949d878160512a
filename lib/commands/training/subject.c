#include "commands/training/subject.h"

#include "emit/runtime_image.h"
#include "profile/application.h"
#include "support/folder.h"
#include "support/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool subject_begin(const Image *image, TrainedBinary *subject, Job *job)
{
    char resolved[PATH_MAX];
    if (!realpath(image->path, resolved))
        return job_fail(job, "%s has no path of its own\nname a regular file", image->path);
    const char *original = arena_string(job->arena, resolved, strlen(resolved));
    *subject = (TrainedBinary){image, folder_make_temporary(job), original, original};
    return subject->folder;
}

/* With its last slash. */
static const char *folder_of(const char *path, Arena *arena)
{
    return arena_string(arena, path, (size_t)(base_name(path) - path));
}

static void remove_copy(void *path)
{
    unlink(path);
}

void subject_name_copy(TrainedBinary *subject, Job *job)
{
    char *path =
        arena_format(job->arena, "%s.rivet-train-%d-%s", folder_of(subject->original, job->arena),
                     gettid(), base_name(subject->original));
    job_defer(job, remove_copy, path);
    subject->trained = path;
}

static bool is_original(const TrainedBinary *subject, const char *path)
{
    char resolved[PATH_MAX];
    return strchr(path, '/') && realpath(path, resolved) && !strcmp(resolved, subject->original);
}

static const char *fill_in(const TrainedBinary *subject, const char *word, Arena *arena)
{
    Buffer result = {.arena = arena};
    for (const char *mark; (mark = strstr(word, "{}")); word = mark + 2) {
        buffer_append(&result, word, (size_t)(mark - word));
        buffer_puts(&result, subject->trained);
    }
    buffer_puts(&result, word);
    return buffer_text(&result);
}

static void put_first(Launch *launch, const char *variable, const char *item, Arena *arena)
{
    const char *rest = getenv(variable);
    bool has_rest = rest && *rest;
    const char *change =
        arena_format(arena, "%s=%s%s%s", variable, item, has_rest ? ":" : "", has_rest ? rest : "");
    VEC_PUSH(arena, &launch->changes, change);
}

/* A folder that has the trained binary under each of its names, and nothing else. */
static bool put_links_first(const TrainedBinary *subject, const char *variable, Launch *launch,
                            Job *job)
{
    const char *folder = arena_format(job->arena, "%s/links", subject->folder);
    const char *const names[] = {base_name(subject->image->path), base_name(subject->original),
                                 profiled_soname(subject->image, job->arena)};
    bool is_made = !mkdir(folder, S_IRWXU | S_IXGRP | S_IXOTH);
    for (size_t i = 0; i < COUNT_OF(names) && is_made; i++)
        is_made = !symlink(subject->trained, arena_format(job->arena, "%s/%s", folder, names[i]))
                  || errno == EEXIST;
    char text[128];
    if (!is_made)
        return job_fail(job, "cannot make %s: %s\nset TMPDIR to a writable folder", folder,
                        strerror_r(errno, text, sizeof text));
    put_first(launch, variable, folder, job->arena);
    return true;
}

static bool is_found_in_path(const TrainedBinary *subject, Arena *arena)
{
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        int length = (int)strcspn(rest, ":");
        const char *path = arena_format(arena, "%.*s/%s", MAX(length, 1), length ? rest : ".",
                                        base_name(subject->image->path));
        if (!access(path, X_OK))
            return is_original(subject, path);
        rest += length + (rest[length] == ':');
    }
    return false;
}

static bool has_other_libraries(const TrainedBinary *subject, const char *path, Arena *arena)
{
    FolderEntryVec entries;
    if (folder_read(path, &entries, arena))
        return true;
    VEC_EACH (entry, &entries)
        if (strstr(entry->name, ".so")
            && !is_original(subject, arena_format(arena, "%s/%s", path, entry->name)))
            return true;
    return false;
}

/* A link to the library would give it another $ORIGIN, so the loader is shown its real folder. That
 * comes before every RUNPATH, and so must not be able to change which other libraries are loaded.
 */
static void show_library(const TrainedBinary *subject, Launch *launch, Arena *arena)
{
    char folder[PATH_MAX];
    if (realpath(arena_format(arena, "%s.", folder_of(subject->image->path, arena)), folder)
        && !strpbrk(folder, ":;$") && !has_other_libraries(subject, folder, arena))
        put_first(launch, "LD_LIBRARY_PATH", folder, arena);
}

bool subject_prepare_launch(const TrainedBinary *subject, RivetStrings command, Launch *launch,
                            Job *job)
{
    bool is_program = image_is_program(subject->image);
    for (size_t i = 0; i < command.count; i++) {
        const char *word = fill_in(subject, command.items[i], job->arena);
        VEC_PUSH(job->arena, &launch->arguments, word);
    }
    const char **first = launch->arguments.items;
    bool is_copy = subject->trained != subject->original;
    bool is_found = is_program && !is_copy && is_found_in_path(subject, job->arena);
    if (is_copy && is_original(subject, *first))
        *first = subject->trained;
    /* The first word is looked up in rivet's own PATH. */
    else if (is_program && !is_found && strcmp(*first, base_name(subject->image->path)) == 0)
        *first = arena_format(job->arena, "%s/links/%s", subject->folder, *first);

    if (is_program)
        return is_found || put_links_first(subject, "PATH", launch, job);
    if (is_copy)
        return put_links_first(subject, "LD_LIBRARY_PATH", launch, job);
    show_library(subject, launch, job->arena);
    return true;
}
