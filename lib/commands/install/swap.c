/* The new file is written beside the old one and renamed, so that the path always leads to a whole
 * program, and processes that run the old one keep it.
 *
 * A package manager takes none of rivet's locks, and may rename an update into place at any moment.
 * Checking first and renaming then would lose an update that came in between. So the two files are
 * exchanged, the one that was displaced is checked, and if it is an update it is put back. */
#include "commands/install/swap.h"

#include "commands/deploy/root.h"
#include "support/file.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    const Store *store;
    const ManifestEntry *entry;
    Fingerprint wanted;
    const char *source;
    int folder;
    const char *name, *staged;
    int error;
} Swap;

bool swap_knows_version(const Store *store, const ManifestEntry *entry, Fingerprint contents)
{
    VEC_EACH (other, &store->state.entries)
        if (fingerprint_equal(other->original, entry->original)
            && fingerprint_equal(other->output, contents))
            return true;
    return fingerprint_equal(contents, entry->original);
}

static bool holds_known_version(const Swap *swap, const char *name)
{
    Fingerprint contents;
    return fingerprint_file(swap->folder, name, &contents)
           && swap_knows_version(swap->store, swap->entry, contents);
}

static bool open_folder(Swap *swap, Job *job)
{
    int *folder = descriptor_slot(job);
    swap->name = base_name(swap->entry->path);
    swap->staged = staged_name(swap->name, job->arena);
    swap->folder = *folder = root_open_parent(swap->store->root, swap->entry->path, job->arena);
    return *folder >= 0;
}

static int read_rights(int folder, const char *name, Rights *rights, Job *job)
{
    int *file = descriptor_slot(job);
    *file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return *file < 0 ? errno : rights_read(*file, rights, job->arena);
}

static bool is_staged_with(const Swap *swap, const Rights *rights, Job *job)
{
    Rights staged;
    return !read_rights(swap->folder, swap->staged, &staged, job) && rights_equal(&staged, rights);
}

static bool stage_link(const Swap *swap, const Rights *rights, Job *job)
{
    VEC_EACH (other, &swap->store->state.entries) {
        if (!manifest_entries_are_linked(other, swap->entry))
            continue;
        int *folder = descriptor_slot(job);
        *folder = root_open_parent(swap->store->root, other->path, job->arena);
        if (*folder < 0 || !file_has_fingerprint(*folder, base_name(other->path), swap->wanted)
            || linkat(*folder, base_name(other->path), swap->folder, swap->staged, 0))
            continue;
        if (is_staged_with(swap, rights, job))
            return true;
        unlinkat(swap->folder, swap->staged, 0);
    }
    return false;
}

static int stage(const Swap *swap, Job *job)
{
    Rights rights;
    int error = read_rights(swap->folder, swap->name, &rights, job);
    if (error || stage_link(swap, &rights, job))
        return error;
    if (!swap->source)
        return EBADMSG;
    NewFile file = {swap->source, .fingerprint = swap->wanted, .rights = &rights,
                    .modify_time = &swap->entry->modify_time};
    error = durable_stage(swap->folder, swap->staged, &file);
    return error || is_staged_with(swap, &rights, job) ? error : EPERM;
}

static int exchange(const Swap *swap)
{
    int folder = swap->folder;
    if (!renameat2(folder, swap->staged, folder, swap->name, RENAME_EXCHANGE)) {
        if (holds_known_version(swap, swap->staged))
            return 0;
        /* The displaced file is an update, so it is put back, unless a second update has come
         * meanwhile. */
        if (file_has_fingerprint(folder, swap->name, swap->wanted))
            renameat(folder, swap->staged, folder, swap->name);
        return ESTALE;
    }
    if (errno != EINVAL && errno != ENOSYS)
        return errno == ENOENT ? ESTALE : errno;
    /* NFS and some others cannot exchange. */
    if (!holds_known_version(swap, swap->name))
        return ESTALE;
    return renameat(folder, swap->staged, folder, swap->name) ? errno : 0;
}

static int make_swap(Swap *swap, Job *job)
{
    Fingerprint contents;
    if (!open_folder(swap, job) || !fingerprint_file(swap->folder, swap->name, &contents))
        return errno == ENOENT || errno == ENOTDIR || errno == EINVAL ? ESTALE : errno;
    if (fingerprint_equal(contents, swap->wanted))
        return 0;
    if (!swap_knows_version(swap->store, swap->entry, contents))
        return ESTALE;
    int error = stage(swap, job);
    error = error ? error : exchange(swap);
    unlinkat(swap->folder, swap->staged, 0);
    return error ? error : durable_sync_folder(swap->folder);
}

static bool swap_in_scope(Job *job, void *context)
{
    Swap *swap = context;
    swap->error = make_swap(swap, job);
    return true;
}

int swap_file(const Store *store, const ManifestEntry *entry, Fingerprint wanted,
              const char *source, Job *job)
{
    Swap swap = {store, entry, wanted, .source = source};
    job_in_scope(job, swap_in_scope, &swap);
    return swap.error;
}

static bool recover_in_scope(Job *job, void *context)
{
    Swap *swap = context;
    struct stat status;
    if (!open_folder(swap, job)
        || fstatat(swap->folder, swap->staged, &status, AT_SYMLINK_NOFOLLOW))
        return true;
    /* If the path has its new contents, the staged name is of what was displaced. The exception is
     * a copy that was cut short, where a reinstalled package has since brought those contents. Such
     * a copy still has the mode with which it was created. */
    bool is_cut_short = (status.st_mode & ALLPERMS) == (S_IRUSR | S_IWUSR);
    bool is_update = file_has_fingerprint(swap->folder, swap->name, swap->wanted)
                     && !holds_known_version(swap, swap->staged) && !is_cut_short;
    if (is_update)
        renameat(swap->folder, swap->staged, swap->folder, swap->name);
    else
        unlinkat(swap->folder, swap->staged, 0);
    return true;
}

void swap_recover(const Store *store, const ManifestEntry *entry, Fingerprint wanted, Job *job)
{
    job_in_scope(job, recover_in_scope, &(Swap){store, entry, .wanted = wanted});
}

const char *swap_describe_error(int error, Arena *arena)
{
    char text[128];
    if (error == EBADMSG)
        return "the file to put in its place is missing or damaged";
    if (error == EBUSY)
        return "it is a mount point, as under `rivet run`";
    if (error == EPERM)
        return "it cannot be replaced by a file with the same owner and attributes";
    return arena_format(arena, "it cannot be replaced: %s", strerror_r(error, text, sizeof text));
}
