#include "support/folder.h"
#include "support/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "rivet-"
/* It is made once the folder is locked, so an unlocked folder that has it is litter. */
#define OWNER_MARK ".made-by-rivet"

enum { OPEN_FOLDERS = 16, MODE_PASSAGE = 0711 };

typedef struct {
    const char *path;
    int lock;
} OwnedFolder;

static bool fail_with_errno(const char *verb, const char *path, const char *advice, Job *job)
{
    char text[128];
    return job_fail(job, "cannot %s %s: %s\n%s", verb, path, strerror_r(errno, text, sizeof text),
                    advice);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void release(void *context)
{
    const OwnedFolder *folder = context;
    remove_tree(folder->path);
    close(folder->lock);
}

/* -1 if a running job has it, or it is another user's. */
static int lock_folder(const char *path)
{
    struct stat status;
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (!fstat(lock, &status) && status.st_uid == geteuid() && !flock(lock, LOCK_EX | LOCK_NB))
        return lock;
    close(lock);
    return -1;
}

static void remove_litter(const char *parent, const char *prefix)
{
    DIR *folder = opendir(parent);
    char path[PATH_MAX];
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        int length = snprintf(path, sizeof path, "%s/%s/" OWNER_MARK, parent, entry->d_name);
        if (length >= PATH_MAX || access(path, F_OK))
            continue;
        *strrchr(path, '/') = 0;
        int lock = lock_folder(path);
        if (lock >= 0)
            release(&(OwnedFolder){path, lock});
    }
    if (folder)
        closedir(folder);
}

/* NULL, with errno set, on failure. */
static const char *make_owned(const char *parent, const char *prefix, Job *job)
{
    OwnedFolder *folder = ARENA_NEW(job->arena, OwnedFolder, 1);
    char *path = arena_format(job->arena, "%s/%sXXXXXX", parent, prefix);
    remove_litter(parent, prefix);
    if (!mkdtemp(path))
        return NULL;
    *folder = (OwnedFolder){path, lock_folder(path)};
    job_defer(job, release, folder);
    if (folder->lock >= 0)
        mkdirat(folder->lock, OWNER_MARK, S_IRWXU);
    return path;
}

const char *folder_make_temporary(Job *job)
{
    char resolved[PATH_MAX];
    const char *parent = secure_getenv("TMPDIR");
    parent = parent && realpath(parent, resolved) ? resolved : P_tmpdir;
    const char *outer = make_owned(parent, PREFIX, job);
    char *inner = outer ? arena_format(job->arena, "%s/XXXXXX", outer) : NULL;
    if (inner && mkdtemp(inner) && !chmod(inner, MODE_PASSAGE) && !chmod(outer, MODE_PASSAGE))
        return inner;
    fail_with_errno("make a folder in", parent, "set TMPDIR to a writable folder", job);
    return NULL;
}

const char *folder_begin(const char *path, Job *job)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    while (length && path[length - 1] != '/')
        length--;
    const char *outer =
        make_owned(length ? arena_string(job->arena, path, length) : ".", "." PREFIX, job);
    const char *inner = outer ? arena_format(job->arena, "%s/new", outer) : NULL;
    if (inner && !mkdir(inner, ACCESSPERMS))
        return inner;
    fail_with_errno("write", path, "check the path and its permissions", job);
    return NULL;
}

bool folder_commit(const char *begun, const char *path, Job *job)
{
    job_stop_if_cancelled(job);
    return !rename(begun, path)
           || ((errno == ENOTEMPTY || errno == EEXIST)
               && !renameat2(AT_FDCWD, begun, AT_FDCWD, path, RENAME_EXCHANGE))
           || fail_with_errno("write", path, "name a folder that does not exist yet", job);
}

bool folder_make_parents(const char *path, Job *job)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *parent = arena_string(job->arena, path, (size_t)(slash - path));
        if (mkdir(parent, ACCESSPERMS) && errno != EEXIST)
            return fail_with_errno("make", parent, "check the path and the free space", job);
    }
    return true;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_tree(void *tree)
{
    fts_close(tree);
}

bool folder_list_files(const char *path, PathVec *files, Job *job)
{
    char *root = arena_format(job->arena, "%s/.", path);
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_names);
    if (!tree)
        give_up();
    job_defer(job, close_tree, tree);
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        errno = entry->fts_errno;
        if (errno)
            return fail_with_errno("read", entry->fts_level ? entry->fts_path : path,
                                   "check the path and its permissions", job);
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            VEC_PUSH(job->arena, files,
                     arena_format(job->arena, "%s", entry->fts_path + strlen(root)));
    }
    return true;
}
