/* A folder's files run with the rights of whoever uses it, often root. So a file counts only if
 * root, the caller, or someone who could change its original anyway, are all who could have
 * changed it, or any folder between the top and it. The folders above the top need no check: by
 * renaming them, another user could offer only files that pass the same checks. */
#include "commands/deploy/output_folder.h"

#include "commands/deploy/binary_kind.h"
#include "commands/deploy/first_release.h"
#include "commands/deploy/root.h"
#include "support/files/rights.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A wrong folder, such as a home, should not fill the screen. */
enum { MAX_STRAY_WARNINGS = 5 };

const char *output_folder_path(const OutputFolder *folder, const char *inner, Arena *arena)
{
    return arena_format(arena, "%s%s", folder->path, inner);
}

static bool is_trusted_user(uid_t user)
{
    return user == 0 || user == geteuid();
}

/* Systems that give each user a group of their own set a umask that lets it write. */
static bool is_own_group(gid_t group)
{
    return group != 0 && group == getegid() && group == geteuid();
}

static bool have_same_access_list(const char *path, const char *other, Arena *arena)
{
    Rights rights, other_rights;
    if (rights_read_path(path, &rights, arena) || rights_read_path(other, &other_rights, arena))
        return false;
    const FileAttribute *list = rights_attribute(&rights, ACCESS_LIST_ATTRIBUTE);
    const FileAttribute *other_list = rights_attribute(&other_rights, ACCESS_LIST_ATTRIBUTE);
    return !list || (other_list && text_equal(list->value, other_list->value));
}

static bool is_protected(const char *path, const struct stat *status, const char *counterpart,
                         Arena *arena)
{
    bool has_other_writers =
        status->st_mode & S_IWOTH || (status->st_mode & S_IWGRP && !is_own_group(status->st_gid));
    if (is_trusted_user(status->st_uid) && !has_other_writers)
        return true;
    struct stat other;
    if (!counterpart || stat(counterpart, &other))
        return false;
    if (!is_trusted_user(status->st_uid) && status->st_uid != other.st_uid)
        return false;
    if (!has_other_writers)
        return true;
    if (S_ISDIR(status->st_mode))
        return false; /* rivet makes no such folder, whatever its counterpart allows */
    mode_t further_bits = status->st_mode & ~other.st_mode & (S_IWGRP | S_IWOTH);
    return !further_bits && status->st_gid == other.st_gid
           && have_same_access_list(path, counterpart, arena);
}

static const char *fault_of(const char *path, const char *what, Arena *arena)
{
    return arena_format(arena, "%s %s", printable(arena, path), what);
}

static const char *check_protection(const OutputFolder *folder, const char *inner,
                                    const char *counterpart, struct stat *status, Arena *arena)
{
    const char *const unprotected = "could have been changed by another user";
    const char *path = output_folder_path(folder, inner, arena);
    if (lstat(path, status))
        return fault_of(path, errno == EACCES ? "cannot be read" : "is missing", arena);
    if (!S_ISREG(status->st_mode))
        return fault_of(path, "is not a regular file", arena);
    if (!is_protected(path, status, counterpart, arena))
        return fault_of(path, unprotected, arena);
    do {
        struct stat above;
        inner = parent_path(inner, arena);
        path = output_folder_path(folder, inner, arena);
        /* Only the top may be reached by a link. */
        if ((inner[0] ? lstat(path, &above) : stat(path, &above)) || !S_ISDIR(above.st_mode))
            return fault_of(path, "is not a folder", arena);
        if (!is_protected(path, &above,
                          inner[0] ? root_outer_path(folder->root, inner, arena) : NULL, arena))
            return fault_of(path, unprotected, arena);
    } while (inner[0]);
    return NULL;
}

/* Spares the reading of a file that has not been touched since the manifest was written. A folder
 * that was copied with its times has a manifest that is older than its files' changes; one that was
 * copied without them has files that are no older than the manifest. */
static bool is_untouched(const OutputFolder *folder, const char *inner, const struct stat *status)
{
    VEC_EACH (entry, &folder->manifest.entries) {
        bool is_its = strcmp(entry->path, inner) == 0
                      || (entry->debug_path && strcmp(entry->debug_path, inner) == 0);
        if (is_its)
            return nanoseconds(status->st_mtim) == entry->modify_time
                   && nanoseconds(status->st_ctim) <= folder->manifest_time;
    }
    return false;
}

const char *output_folder_check_file(const OutputFolder *folder, const char *inner,
                                     Fingerprint expected, const char *counterpart,
                                     struct stat *status, Job *job)
{
    const char *problem = check_protection(folder, inner, counterpart, status, job->arena);
    if (problem || !folder->has_manifest)
        return problem;
    const char *path = output_folder_path(folder, inner, job->arena);
    if ((uint64_t)status->st_size == expected.size && is_untouched(folder, inner, status))
        return NULL;
    if (file_has_fingerprint(AT_FDCWD, path, expected))
        return NULL;
    return fault_of(path, access(path, R_OK) ? "cannot be read" : "is damaged", job->arena);
}

bool output_folder_was_made_from(const OutputFolder *folder, const ManifestEntry *entry,
                                 const char *output, const char *original, Job *job)
{
    struct stat status;
    if (!folder->has_manifest)
        return first_release_was_made_from(output, original, job);
    return (lstat(original, &status) == 0 && stamp_matches(entry->stamp, &status)
            && (uint64_t)status.st_size == entry->original.size)
           || file_has_fingerprint(AT_FDCWD, original, entry->original);
}

static void read_manifest(OutputFolder *folder, Job *job)
{
    const char *path = output_folder_path(folder, FOLDER_MANIFEST, job->arena);
    int *file = descriptor_slot(job);
    *file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    folder->has_manifest = *file >= 0 || (errno != ENOENT && errno != ENOTDIR);
    if (!folder->has_manifest)
        return;
    const char *damage =
        *file < 0 ? "cannot be read"
                  : manifest_read(*file, FOLDER_MANIFEST_TITLE, &folder->manifest, job->arena);
    struct stat checked, opened;
    folder->problem = damage
                          ? fault_of(path, damage, job->arena)
                          : check_protection(folder, FOLDER_MANIFEST, NULL, &checked, job->arena);
    if (folder->problem)
        return;
    if (fstat(*file, &opened) || !is_same_inode(&checked, &opened))
        folder->problem = fault_of(path, "was replaced while it was read", job->arena);
    folder->manifest_time = nanoseconds(checked.st_mtim);
}

/* What the manifest says of a file; false if it does not list it. */
static bool find_listed(const OutputFolder *folder, const char *inner, Fingerprint *expected)
{
    VEC_EACH (entry, &folder->manifest.entries) {
        if (strcmp(inner, entry->path) == 0)
            *expected = entry->output;
        else if (entry->debug_path && strcmp(inner, entry->debug_path) == 0)
            *expected = entry->debug;
        else if (strcmp(inner, FOLDER_PROFILE) == 0)
            *expected = entry->profile;
        else
            continue;
        return true;
    }
    return false;
}

static void sort_unlisted(OutputFolder *folder, const char *inner, Job *job)
{
    BinaryIdentity identity = {.kind = BINARY_NONE};
    if (!folder->has_manifest)
        identity = binary_identify(output_folder_path(folder, inner, job->arena), job);
    if (identity.kind == BINARY_OPTIMIZED)
        VEC_PUSH(job->arena, &folder->manifest.entries,
                 (ManifestEntry){.path = inner,
                                 .original_build_id = identity.original_build_id,
                                 .output_build_id = identity.build_id});
    else
        VEC_PUSH(job->arena, &folder->strays, inner);
}

bool output_folder_read(const char *path, const char *root, OutputFolder *folder, Job *job)
{
    *folder = (OutputFolder){.path = path, .root = root};
    if (!folder_list(path, &folder->listing, job))
        return false;
    read_manifest(folder, job);
    VEC_EACH (inner, &folder->listing.files) {
        Fingerprint expected;
        bool is_listed =
            folder->has_manifest
            && (strcmp(*inner, FOLDER_MANIFEST) == 0 || find_listed(folder, *inner, &expected));
        if (!is_listed)
            sort_unlisted(folder, *inner, job);
    }
    return true;
}

void output_folder_warn_of_strays(const OutputFolder *folder, Job *job)
{
    size_t count = folder->strays.count;
    for (size_t i = 0; i < MIN(count, MAX_STRAY_WARNINGS); i++)
        job_warn(
            job, "%s is damaged, or is no part of what rivet wrote there, and is not used",
            printable(job->arena, output_folder_path(folder, folder->strays.items[i], job->arena)));
    if (count > MAX_STRAY_WARNINGS)
        job_warn(job, "%s has %zu more such files\nsee whether it is the folder that --all wrote",
                 folder->path, count - MAX_STRAY_WARNINGS);
}

/* A file under a name of rivet's is rivet's, even if it is damaged, unless it has become something
 * else that the user may want. */
static bool is_still_rivets(const OutputFolder *folder, const char *inner, Job *job)
{
    Fingerprint expected;
    const char *path = output_folder_path(folder, inner, job->arena);
    if (!find_listed(folder, inner, &expected) || file_has_fingerprint(AT_FDCWD, path, expected))
        return true;
    BinaryKind kind = binary_identify(path, job).kind;
    return kind == BINARY_OPTIMIZED || kind == BINARY_DAMAGED;
}

/* A build may move outputs out of the folder, and rivet 0.1.0 left empty folders for the files that
 * it refused. Either way, the empty folder has the path of a real one. */
static bool is_emptied_folder(const OutputFolder *folder, const char *inner, Arena *arena)
{
    if (!folder->has_manifest)
        return access(inner, F_OK) == 0
               && (folder->manifest.entries.count || parent_path(inner, arena)[0]);
    VEC_EACH (entry, &folder->manifest.entries)
        if (path_is_within(entry->path, inner)
            || (entry->debug_path && path_is_within(entry->debug_path, inner)))
            return true;
    return false;
}

static const char *find_foreign(const OutputFolder *folder, Job *job)
{
    const FolderListing *listing = &folder->listing;
    if (folder->strays.count)
        return folder->strays.items[0];
    if (listing->unreadable.count)
        return listing->unreadable.items[0];
    VEC_EACH (inner, &listing->empty_folders)
        if (!is_emptied_folder(folder, *inner, job->arena))
            return *inner;
    /* With no manifest, an output whose path is no original's is one that the user put there. */
    VEC_EACH (inner, &listing->files)
        if (folder->has_manifest ? !is_still_rivets(folder, *inner, job)
                                 : access(*inner, F_OK) != 0)
            return *inner;
    return NULL;
}

bool output_folder_check_replaceable(const char *path, const char *name, Job *job)
{
    OutputFolder folder;
    if (access(path, F_OK))
        return true;
    if (!output_folder_read(path, "", &folder, job))
        return false;
    if (folder.problem && !folder.manifest.entries.count)
        return job_fail(job,
                        "%s, so rivet cannot tell what is its own there\n"
                        "name a new folder, or remove this one",
                        folder.problem);
    const char *foreign = find_foreign(&folder, job);
    return !foreign
           || job_fail(job, "%s holds %s, which rivet did not write\nname a new folder", name,
                       printable(job->arena, foreign + 1));
}
