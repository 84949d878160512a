#include "commands/install/store.h"

#include "commands/deploy/root.h"
#include "support/file.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define STORE_PATH "/var/lib/rivet"
#define STATE_NAME "state"
#define LOCK_NAME "lock"

static const char *const KEPT_PREFIXES[] = {
    [KEPT_ORIGINAL] = "original-", [KEPT_APPLICATION_PROFILE] = "profile-"};

enum { MODE_FOLDER = 0755, MODE_STATE = 0644 };

static const char *inner_path(const Store *store, const char *name, Arena *arena)
{
    return arena_format(arena, "%s/%s", store->path, name);
}

static const char *outer_path(const Store *store, const char *name, Arena *arena)
{
    return root_outer_path(store->root, inner_path(store, name, arena), arena);
}

static const char *kept_name(KeptKind kind, Fingerprint fingerprint, Arena *arena)
{
    return arena_format(arena, "%s%s", KEPT_PREFIXES[kind], fingerprint_text(fingerprint, arena));
}

const char *store_kept_path(const Store *store, KeptKind kind, Fingerprint fingerprint,
                            Arena *arena)
{
    return outer_path(store, kept_name(kind, fingerprint, arena), arena);
}

int store_keep(const Store *store, KeptKind kind, const NewFile *file, Arena *arena)
{
    const char *name = kept_name(kind, file->fingerprint, arena);
    return file_has_fingerprint(store->folder, name, file->fingerprint)
               ? 0
               : durable_write(store->folder, name, file, arena);
}

static bool is_listed(const PathVec *paths, const char *path)
{
    VEC_EACH (listed, paths)
        if (strcmp(*listed, path) == 0)
            return true;
    return false;
}

void store_note_missing_folders(Store *store, const char *path, Job *job)
{
    PathVec *made = &store->state.made_folders;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *folder = arena_string(job->arena, path, (size_t)(slash - path));
        if (access(root_outer_path(store->root, folder, job->arena), F_OK)
            && !is_listed(made, folder))
            VEC_PUSH(job->arena, made, folder);
    }
}

int store_make_folders(const Store *store, const char *path, Arena *arena)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *folder = arena_string(arena, path, (size_t)(slash - path));
        int parent = root_open_parent(store->root, folder, arena);
        if (parent < 0)
            return errno;
        /* Whatever the umask: all users are to find what is installed. */
        mode_t mode = MODE_FOLDER;
        int error = mkdirat(parent, base_name(folder), mode) ? errno : 0;
        int made = error ? -1
                         : openat(parent, base_name(folder),
                                  O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (made >= 0 && (fchmod(made, mode) || close(made)))
            error = errno;
        close(parent);
        if (error && error != EEXIST)
            return error;
    }
    return 0;
}

static void close_store(void *context)
{
    Store *store = context;
    if (store->lock >= 0)
        close(store->lock);
    if (store->folder >= 0)
        close(store->folder);
    store->lock = store->folder = -1;
}

/* Only the owner may open the lock, so that no other user can hold up an upgrade. EAGAIN if another
 * command has it, or has removed the store while this one waited. */
static int try_locking(Store *store)
{
    struct stat held, named;
    store->lock = openat(store->folder, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                         S_IRUSR | S_IWUSR);
    if (store->lock < 0)
        return errno == ENOENT ? EAGAIN : errno;
    if (flock(store->lock, LOCK_EX | LOCK_NB) || fstat(store->lock, &held))
        return errno;
    return fstatat(store->folder, LOCK_NAME, &named, AT_SYMLINK_NOFOLLOW) == 0
                   && is_same_inode(&held, &named)
               ? 0
               : EAGAIN;
}

static int try_opening(Store *store, const char *lock_path, StoreAccess access, Job *job)
{
    Arena *scratch = &job->workers[0].scratch;
    arena_reset(scratch);
    int error = access == STORE_CREATE ? store_make_folders(store, lock_path, scratch) : 0;
    store->folder = error ? -1 : root_open_parent(store->root, lock_path, scratch);
    error = store->folder < 0 && !error ? errno : error;
    if (error == ENOENT)
        return access == STORE_CREATE ? EAGAIN : 0;
    if (error || access == STORE_READ)
        return error;
    error = try_locking(store);
    bool may_only_read = store->lock < 0 && (error == EACCES || error == EROFS || error == EPERM);
    return access == STORE_REPAIR && may_only_read ? 0 : error;
}

static bool read_state(Store *store, Job *job)
{
    const char *path = outer_path(store, STATE_NAME, job->arena);
    int *file = descriptor_slot(job);
    *file = openat(store->folder, STATE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (*file < 0 && errno == ENOENT)
        return true;
    const char *problem =
        *file < 0 ? "cannot be read"
                  : manifest_read(*file, INSTALL_STATE_TITLE, &store->state, job->arena);
    if (problem)
        return job_fail(job,
                        "%s %s\nuse the rivet that wrote it; failing that, reinstall the packages "
                        "and remove its folder",
                        path, problem);
    store->saved = manifest_encode(&store->state, INSTALL_STATE_TITLE, job->arena);
    return true;
}

Store *store_open(const char *root, StoreAccess access, Job *job)
{
    const struct timespec pause = {.tv_nsec = 20000000};
    Store *store = ARENA_NEW(job->arena, Store, 1);
    *store = (Store){root, root_resolve(root, STORE_PATH, job->arena), .folder = -1, .lock = -1};
    int error = store->path ? EAGAIN : ELOOP;
    const char *lock_path = store->path ? inner_path(store, LOCK_NAME, job->arena) : NULL;
    job_defer(job, close_store, store);
    if (lock_path && access == STORE_CREATE)
        store_note_missing_folders(store, store->path, job);
    while (error == EAGAIN && (error = try_opening(store, lock_path, access, job)) == EAGAIN) {
        close_store(store);
        nanosleep(&pause, NULL);
        job_stop_if_cancelled(job);
    }
    char text[128];
    if (error)
        job_fail(job, "cannot use %s" STORE_PATH ": %s\n%s", root,
                 strerror_r(error, text, sizeof text),
                 error == ENOSPC || error == EDQUOT ? "free some space"
                                                    : "run this as root, or as the tree's owner");
    return !error && (store->folder < 0 || read_state(store, job)) ? store : NULL;
}

bool store_save(Store *store, Job *job)
{
    Rights rights = {geteuid(), getegid(), .mode = MODE_STATE};
    NewFile file = {.bytes = manifest_encode(&store->state, INSTALL_STATE_TITLE, job->arena),
                    .rights = &rights};
    if (text_equal(file.bytes, store->saved))
        return true;
    int error = durable_write(store->folder, STATE_NAME, &file, job->arena);
    if (error)
        return fail_to_write(outer_path(store, STATE_NAME, job->arena), error, job);
    store->saved = file.bytes;
    return true;
}

static void remove_unneeded(const Store *store, Job *job)
{
    PathVec needed = {0};
    VEC_EACH (entry, &store->state.entries) {
        const char *names[] = {kept_name(KEPT_ORIGINAL, entry->original, job->arena),
                               kept_name(KEPT_APPLICATION_PROFILE, entry->profile, job->arena)};
        VEC_APPEND(job->arena, &needed, names, COUNT_OF(names));
    }
    FolderEntryVec entries;
    if (folder_read(outer_path(store, "", job->arena), &entries, job->arena))
        return;
    VEC_EACH (entry, &entries) {
        Bytes name = text_bytes(entry->name);
        bool is_rivets = text_starts(name, KEPT_PREFIXES[KEPT_ORIGINAL])
                         || text_starts(name, KEPT_PREFIXES[KEPT_APPLICATION_PROFILE])
                         || text_starts(name, ".rivet-");
        if (is_rivets && !is_listed(&needed, entry->name))
            unlinkat(store->folder, entry->name, 0);
    }
}

/* True if it is gone. Only an empty folder can be removed. */
static bool remove_folder(const Store *store, const char *path, Arena *arena)
{
    int parent = root_open_parent(store->root, path, arena);
    bool is_gone =
        (parent >= 0 && !unlinkat(parent, base_name(path), AT_REMOVEDIR)) || errno == ENOENT;
    if (parent >= 0)
        close(parent);
    return is_gone;
}

/* The folders were noted from the top down, so going backwards removes the inner ones first. */
static void remove_empty_folders(Store *store, Arena *arena)
{
    PathVec *made = &store->state.made_folders;
    for (size_t i = made->count; i-- > 0;)
        if (remove_folder(store, made->items[i], arena))
            memmove((void *)(made->items + i), (void *)(made->items + i + 1),
                    (--made->count - i) * sizeof *made->items);
}

bool store_finish(Store *store, Job *job)
{
    if (store->lock < 0)
        return true;
    remove_empty_folders(store, job->arena);
    if (store->state.entries.count) {
        if (!store_save(store, job))
            return false;
        remove_unneeded(store, job);
        return true;
    }
    /* This needs no room, so that it works on a full disk. */
    if (unlinkat(store->folder, STATE_NAME, 0) && errno != ENOENT)
        return fail_to_write(outer_path(store, STATE_NAME, job->arena), errno, job);
    durable_sync_folder(store->folder);
    remove_unneeded(store, job);
    unlinkat(store->folder, LOCK_NAME, 0);
    /* If a link leads to the store, its folder is the user's. */
    if (strcmp(base_name(store->path), base_name(STORE_PATH)) == 0)
        remove_folder(store, store->path, job->arena);
    remove_empty_folders(store, job->arena);
    close_store(store);
    return true;
}
