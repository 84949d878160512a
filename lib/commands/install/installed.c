#include "commands/install/installed.h"

#include "commands/deploy/binary_kind.h"
#include "commands/deploy/root.h"
#include "commands/inner_job.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The path by which this process reaches an installed file. Links among its folders are resolved,
 * but a link that has replaced the file itself is not. */
static const char *outer_path_of(const char *root, const char *path, Arena *arena)
{
    const char *parent = root_resolve(root, parent_path(path, arena), arena);
    return parent ? arena_format(arena, "%s%s/%s", root, parent[1] ? parent : "", base_name(path))
                  : "";
}

bool installed_file_has(const char *root, const char *path, Fingerprint contents, Arena *arena)
{
    return file_has_fingerprint(AT_FDCWD, outer_path_of(root, path, arena), contents);
}

InstalledState installed_state(const char *root, const ManifestEntry *entry, Job *job)
{
    const char *path = outer_path_of(root, entry->path, job->arena);
    Fingerprint contents;
    if (!fingerprint_file(AT_FDCWD, path, &contents))
        return errno == ENOENT || errno == ENOTDIR || errno == EINVAL ? INSTALLED_UPDATED
                                                                      : INSTALLED_UNREADABLE;
    if (fingerprint_equal(contents, entry->output))
        return INSTALLED_CURRENT;
    BinaryKind kind = binary_identify(path, job).kind;
    return kind == BINARY_OPTIMIZED || kind == BINARY_DAMAGED ? INSTALLED_ALTERED
                                                              : INSTALLED_UPDATED;
}

typedef struct {
    const char *root, *path;
    const char **original;
    Arena *arena; /* of the outer job */
} OriginalSearch;

static bool find_original(Job *job, const void *argument)
{
    const OriginalSearch *search = argument;
    const Store *store = store_open(search->root, STORE_READ, job);
    const char *path = root_resolve(search->root, search->path, job->arena);
    if (!store || !path)
        return true;
    /* By contents, so that a hard link or a copy of an installed output is known too. */
    VEC_EACH (entry, &store->state.entries) {
        if (!installed_file_has(search->root, path, entry->output, job->arena))
            continue;
        const char *kept = store_kept_path(store, KEPT_ORIGINAL, entry->original, search->arena);
        if (file_has_fingerprint(AT_FDCWD, kept, entry->original))
            *search->original = kept;
        break;
    }
    return true;
}

const char *installed_original(const char *root, const char *path, Job *job)
{
    const char *original = NULL;
    step_run(find_original, &(OriginalSearch){root ? root : "", path, &original, job->arena}, NULL,
             job);
    return original;
}

const char *installed_input(const char *root, const char *path, Job *job)
{
    const char *original = installed_original(root, path, job);
    return original ? original : root_outer_path(root, path, job->arena);
}
