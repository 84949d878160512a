#include "support/folder.h"

#include "support/file.h"
#include "support/files/destination.h"
#include "support/recovery.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "rivet-"
/* It is made once the folder is locked, so an unlocked folder that has it is litter. */
#define OWNER_MARK ".made-by-rivet"

enum {
    MAX_DEPTH = 256, /* of folders in folders; each level holds a descriptor */
    MODE_PASSAGE = 0711,
    MODE_PUBLIC = 0755,
};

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

static bool is_dot_or_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* By descriptors, since a folder inside may be another user's, who could put a link in its place
 * between two steps. It stays on one file system, and works when memory has run out. */
static void remove_tree(int parent, const char *name, dev_t device, unsigned depth)
{
    struct stat status;
    int descriptor = depth < MAX_DEPTH
                         ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                         : -1;
    bool is_inside =
        descriptor >= 0 && !fstat(descriptor, &status) && (!depth || status.st_dev == device);
    _Alignas(struct dirent64) char block[2 * sizeof(struct dirent64)];
    for (ssize_t size; is_inside && (size = getdents64(descriptor, block, sizeof block)) > 0;) {
        for (const char *at = block; at < block + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            /* The mark goes last, so that a removal that is cut short is taken up again. */
            bool is_mark = !depth && strcmp(entry->d_name, OWNER_MARK) == 0;
            if (!is_mark && !is_dot_or_dots(entry->d_name)
                && unlinkat(descriptor, entry->d_name, 0))
                remove_tree(descriptor, entry->d_name, status.st_dev, depth + 1);
            at += entry->d_reclen;
        }
    }
    if (is_inside && !depth)
        unlinkat(descriptor, OWNER_MARK, AT_REMOVEDIR);
    if (descriptor >= 0)
        close(descriptor);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void release(void *context)
{
    const OwnedFolder *folder = context;
    remove_tree(AT_FDCWD, folder->path, 0, 0);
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
        if (!starts_with(entry->d_name, prefix))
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

/* Why a folder that exists cannot be renamed away, or NULL. `path` is its real path. */
static const char *why_irreplaceable(const char *path, Job *job)
{
    struct statx own, parent;
    char here[PATH_MAX];
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &own)
        || statx(AT_FDCWD, arena_format(job->arena, "%s/..", path), 0, STATX_BASIC_STATS, &parent))
        return "is not a folder that can be read";
    if (own.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return "is a mount point";
    if (getcwd(here, sizeof here)
        && text_starts(text_bytes(arena_format(job->arena, "%s/", here)),
                       arena_format(job->arena, "%s/", path)))
        return "holds the current folder";
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
        return "is not writable";
    uid_t user = geteuid();
    if (parent.stx_mode & S_ISVTX && user && user != own.stx_uid && user != parent.stx_uid)
        return "is another user's";
    return NULL;
}

bool folder_begin(const char *path, FolderDraft *draft, Job *job)
{
    struct stat status;
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    const char *destination = destination_resolve(arena_string(job->arena, path, length), job);
    if (!destination)
        return false;
    bool exists = lstat(destination, &status) == 0;
    const char *obstacle = exists ? why_irreplaceable(destination, job) : NULL;
    if (obstacle)
        return job_fail(job,
                        "%s %s, so a new folder cannot take its place\n"
                        "name a folder that does not exist yet",
                        path, obstacle);
    if (!exists && (errno != ENOENT || !length))
        return fail_to_write(path, errno, job);
    const char *name = base_name(destination);
    const char *outer = make_owned(
        arena_format(job->arena, "%.*s.", (int)(name - destination), destination), "." PREFIX, job);
    char real[PATH_MAX];
    if (!outer || !realpath(outer, real))
        return fail_to_write(path, errno, job);
    *draft = (FolderDraft){.destination = arena_format(job->arena, "%.*s%s",
                                                       (int)(base_name(real) - real), real, name),
                           .folder = arena_format(job->arena, "%s/new", real),
                           .scratch = arena_format(job->arena, "%s/scratch", real)};
    /* A folder that the user made private stays so. */
    mode_t mode = exists ? (status.st_mode & MODE_PUBLIC) | S_IRWXU : MODE_PUBLIC;
    if (mkdir(draft->folder, mode) || mkdir(draft->scratch, S_IRWXU))
        return fail_to_write(path, errno, job);
    bool loses_group = exists && chown(draft->folder, (uid_t)-1, status.st_gid);
    return !loses_group || mode == MODE_PUBLIC || !chmod(draft->folder, S_IRWXU)
           || fail_to_write(path, errno, job);
}

bool folder_commit(const FolderDraft *draft, Job *job)
{
    job_stop_if_cancelled(job);
    if (!rename(draft->folder, draft->destination))
        return true;
    /* The earlier folder goes to the draft's place, from which the job's end removes it. */
    if ((errno == ENOTEMPTY || errno == EEXIST)
        && !renameat2(AT_FDCWD, draft->folder, AT_FDCWD, draft->destination, RENAME_EXCHANGE))
        return true;
    return fail_with_errno("replace", draft->destination, "name a folder that does not exist yet",
                           job);
}

const char *folder_commit_aside(const FolderDraft *draft, Job *job)
{
    char *path = arena_format(job->arena, "%s.new-XXXXXX", draft->destination);
    if (!mkdtemp(path))
        return NULL;
    if (!rename(draft->folder, path))
        return path;
    rmdir(path);
    return NULL;
}

typedef struct {
    DIR *folder;
    FolderEntryVec *entries;
    Arena *arena;
    int error;
} FolderReading;

static void read_entries(void *context)
{
    FolderReading *reading = context;
    for (const struct dirent *entry; errno = 0, (entry = readdir(reading->folder));) {
        if (is_dot_or_dots(entry->d_name))
            continue;
        struct stat status;
        bool is_folder = entry->d_type == DT_DIR;
        if (entry->d_type == DT_UNKNOWN
            && !fstatat(dirfd(reading->folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            is_folder = S_ISDIR(status.st_mode);
        const char *name = arena_string(reading->arena, entry->d_name, strlen(entry->d_name));
        VEC_PUSH(reading->arena, reading->entries, (FolderEntry){name, entry->d_ino, is_folder});
    }
    reading->error = errno;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const FolderEntry *)a)->name, ((const FolderEntry *)b)->name);
}

int folder_read(const char *path, FolderEntryVec *entries, Arena *arena)
{
    *entries = (FolderEntryVec){0};
    FolderReading reading = {opendir(path), entries, arena, 0};
    if (!reading.folder && errno == ENOMEM)
        give_up();
    if (!reading.folder)
        return errno;
    bool is_read = run_recoverably(read_entries, &reading);
    closedir(reading.folder);
    if (!is_read)
        give_up();
    if (entries->count)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_names);
    return reading.error;
}

/* The limit on a path's length ends the recursion. Returns an errno. */
static int list_tree(const char *top, const char *inner, FolderListing *listing, Job *job)
{
    FolderEntryVec entries;
    int error = folder_read(arena_format(job->arena, "%s%s", top, inner), &entries, job->arena);
    if (error)
        return error;
    if (!entries.count && inner[0])
        VEC_PUSH(job->arena, &listing->empty_folders, inner);
    VEC_EACH (entry, &entries) {
        const char *path = arena_format(job->arena, "%s/%s", inner, entry->name);
        if (!entry->is_folder)
            VEC_PUSH(job->arena, &listing->files, path);
        else if (list_tree(top, path, listing, job))
            VEC_PUSH(job->arena, &listing->unreadable, path);
    }
    return 0;
}

bool folder_list(const char *path, FolderListing *listing, Job *job)
{
    *listing = (FolderListing){0};
    errno = list_tree(path, "", listing, job);
    return !errno || fail_with_errno("read", path, "check the path and its permissions", job);
}
