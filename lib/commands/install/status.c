#include "rivet/install.h"

#include "commands/deploy/root.h"
#include "commands/install/installed.h"
#include "commands/install/transaction.h"

static const struct {
    const char *word, *phrase;
} STATES[] = {
    [INSTALLED_CURRENT] = {"current", "current"},
    [INSTALLED_UPDATED] = {"updated", "updated since"},
    [INSTALLED_ALTERED] = {"altered", "altered"},
    [INSTALLED_UNREADABLE] = {"unreadable", "unreadable"},
};

static void add_origin(const Store *store, const ManifestEntry *entry, Job *job)
{
    Json *json = &job->json;
    json_begin_object(json, "origin");
    json_string(json, "folder", entry->source ? entry->source : "");
    json_string(json, "build_id", entry->original_build_id ? entry->original_build_id : "");
    json_string(json, "original",
                store_kept_path(store, KEPT_ORIGINAL, entry->original, job->arena));
    if (entry->profile.size)
        json_string(json, "profile",
                    store_kept_path(store, KEPT_APPLICATION_PROFILE, entry->profile, job->arena));
    json_end_object(json);
}

static void report_entry(const Store *store, const ManifestEntry *entry, InstalledState state,
                         Job *job)
{
    Json *json = &job->json;
    bool exists = root_find_successor(store->root, entry->path, job->arena);
    json_begin_object(json, NULL);
    json_string(json, "path", entry->path);
    json_string(json, "state", STATES[state].word);
    json_bool(json, "exists", exists);
    json_string(json, "build_id", entry->output_build_id ? entry->output_build_id : "");
    if (entry->debug_path)
        json_string(json, "debug_file", entry->debug_path);
    add_origin(store, entry, job);
    json_end_object(json);

    const char *id = entry->original_build_id;
    buffer_printf(&job->summary, "%-13s  %s%s\n%-13s  from %s, for %s%s\n", STATES[state].phrase,
                  printable(job->arena, entry->path), exists ? "" : " (removed)", "",
                  printable(job->arena, entry->source ? entry->source : "?"),
                  id && id[0] ? "the original with build-id " : "an original with no build-id",
                  printable(job->arena, id ? id : ""));
}

/* Whether an entry describes the file that is in place now. A caller who may not take the lock can
 * meet a change that is under way, or was cut short. */
static bool counts(const Store *store, const ManifestEntry *entry, Arena *arena)
{
    if (entry->phase != PHASE_SETTLED)
        return installed_file_has(store->root, entry->path, entry->output, arena);
    VEC_EACH (other, &store->state.entries)
        if (other->phase == PHASE_INSTALLING && strcmp(other->path, entry->path) == 0
            && installed_file_has(store->root, other->path, other->output, arena))
            return false;
    return true;
}

static bool report_status(Job *job, const void *given)
{
    RivetStatusOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    const char *root = root_read_option(options.root, job);
    Store *store = root ? transaction_open(root, STORE_REPAIR, job) : NULL;
    if (!store)
        return false;
    /* On a full disk the repairs cannot be noted, but they can be made again. */
    if (!store_finish(store, job)) {
        job_warn(job, "%s", job->error);
        job->error = NULL;
    }
    size_t listed = 0, updated = 0;
    json_begin_array(&job->json, "files");
    VEC_EACH (entry, &store->state.entries) {
        if (!counts(store, entry, job->arena))
            continue;
        InstalledState state = installed_state(root, entry, job);
        report_entry(store, entry, state, job);
        listed++;
        updated += state == INSTALLED_UPDATED;
    }
    json_end_array(&job->json);
    if (!listed)
        buffer_puts(&job->summary, "nothing is installed\n");
    if (updated)
        buffer_puts(&job->summary, "`rivet install --refresh` optimises the updates\n");
    return true;
}

RivetResult *rivet_status(const RivetStatusOptions *options, const RivetSettings *settings)
{
    return job_run(settings, report_status, options);
}
