#include "commands/deploy/hard_links.h"

#include "commands/deploy/fingerprint.h"
#include "commands/deploy/root.h"

#include <stdlib.h>

/* A whole /usr of a server, which takes about a second to list when it is not cached. */
enum { MAX_ENTRIES = 300000 };

typedef struct {
    const char *root, *path;
    struct stat status;
    PathVec names;
    PathVec folders; /* in the order in which they are searched */
    size_t entries;
    Job *job;
} LinkSearch;

static bool is_complete(const LinkSearch *search)
{
    return search->names.count + 1 >= search->status.st_nlink;
}

static void search_folder(LinkSearch *search, const char *folder)
{
    struct stat status;
    Arena *arena = search->job->arena;
    const char *outer = root_outer_path(search->root, folder, arena);
    if (lstat(outer, &status) || !S_ISDIR(status.st_mode))
        return;
    /* What lies in a folder such as /tmp is anybody's, and no part of an application. */
    if (status.st_mode & S_ISVTX && search->entries)
        return;
    FolderEntryVec entries;
    if (folder_read(outer, &entries, search->job->arena))
        return;
    search->entries += entries.count;
    VEC_EACH (entry, &entries) {
        if (entry->name[0] == '.' || (!entry->is_folder && entry->inode != search->status.st_ino))
            continue;
        const char *path = arena_format(arena, "%s/%s", folder, entry->name);
        if (entry->is_folder)
            VEC_PUSH(arena, &search->folders, path);
        else if (strcmp(path, search->path) != 0
                 && lstat(root_outer_path(search->root, path, arena), &status) == 0
                 && is_same_inode(&status, &search->status))
            VEC_PUSH(arena, &search->names, path);
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* First the file's own folder, and then the tree above it, such as /usr for /usr/bin/git, which is
 * also /usr/lib/git-core/git. */
PathVec hard_links_find(const char *root, const char *path, size_t *missing, Job *job)
{
    LinkSearch *search = &(LinkSearch){root, path, .job = job};
    *missing = 0;
    if (lstat(root_outer_path(root, path, job->arena), &search->status) || is_complete(search))
        return search->names;
    const char *own = parent_path(path, job->arena), *above = parent_path(own, job->arena);
    search_folder(search, own);
    if (!own[0])
        search->folders.count = 0;
    if (above[0])
        VEC_PUSH(job->arena, &search->folders, above);
    for (size_t i = 0;
         i < search->folders.count && !is_complete(search) && search->entries < MAX_ENTRIES; i++) {
        job_stop_if_cancelled(job);
        if (strcmp(search->folders.items[i], own) != 0)
            search_folder(search, search->folders.items[i]);
    }
    if (search->names.count)
        qsort((void *)search->names.items, search->names.count, sizeof *search->names.items,
              compare_paths);
    *missing = is_complete(search) ? 0 : search->status.st_nlink - 1 - search->names.count;
    return search->names;
}
