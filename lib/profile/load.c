#include "profile/fit.h"
#include "profile/gather.h"
#include "profile/source.h"
#include "profile/text.h"

#include <inttypes.h>

static uint64_t address_of(Place place, const uint64_t *starts)
{
    return place.function == NO_INDEX ? OUTSIDE
                                      : offset_address(starts[place.function], place.offset);
}

static void bind(const NamedProfile *named, Loader *loader, Job *job)
{
    uint64_t *starts = ARENA_NEW(named->arena, uint64_t, named->functions.count);
    for (size_t i = 0; i < named->functions.count; i++)
        if (!names_find(loader->names, text_bytes(named->functions.items[i].name), &starts[i],
                        named->arena))
            starts[i] = UNKNOWN_CODE;
    VEC_EACH (record, &named->records) {
        Transfer found = {address_of(record->from, starts), address_of(record->to, starts),
                          record->count, record->mispredicted};
        profile_add(loader->profile, job->arena, record->kind, found, &loader->unknown);
    }
    loader->profile->is_sampled |= named->is_sampled;
    loader->has_named = true;
}

static bool load_source(const Source *source, Loader *loader, Arena *arena, Job *job)
{
    if (source->format->load)
        return source->format->load(source, loader, job);
    NamedProfile named = {.arena = arena};
    if (!source->format->read(source, &named, job))
        return false;
    bind(&named, loader, job);
    return true;
}

static bool load_files(const NameVec *files, Loader *loader, Job *job)
{
    Arena *arena = source_arena(job);
    VEC_EACH (path, files) {
        Source source;
        if (!source_open(*path, &source, arena, job))
            return false;
        if (!source.format && files->count == 1)
            job_fail(job, "%s is empty\nprofile the program again", source.path);
        else if (!source.format)
            job_warn(job, "%s is empty", source.path);
        else
            load_source(&source, loader, arena, job);
        source_close(&source);
        arena_destroy(arena);
        if (job->error)
            return false;
        profile_tidy(loader->profile, job->arena);
    }
    return true;
}

static void summarize(const Profile *profile, const Fit *fit, double share, Job *job)
{
    uint64_t total = 0;
    VEC_EACH (transfer, &profile->transfers)
        total = saturating_add(total, transfer->count);
    for (size_t i = 0; i < profile->samples.count && !profile->transfers.count; i++)
        total = saturating_add(total, profile->samples.items[i].count);
    const char *kind = profile->transfers.count ? "branches" : "samples";
    buffer_printf(&job->summary, "profile: %" PRIu64 " %s in %zu functions; %.1f%% of it matches\n",
                  total, kind, fit->functions, 100 * share);
    json_string(&job->json, "kind", kind);
    json_count(&job->json, "weight", total);
    json_count(&job->json, "functions", fit->functions);
    json_count(&job->json, "changed_functions", fit->misfitting_functions);
    json_number(&job->json, "match", share);
}

static bool judge(const Loader *loader, const char *subject, Job *job)
{
    const Profile *profile = loader->profile;
    const char *binary = loader->program->image->path;
    Fit fit = profile_fit(loader->program, profile, job);
    double total = fit.fitting + fit.misfitting + (double)loader->unknown;
    double share = total > 0 ? fit.fitting / total : 1;
    if (loader->has_named && fit_is_foreign(&fit, loader->unknown))
        return job_fail(job,
                        "%s is a profile of another program: %.1f%% of it matches %s\n"
                        "profile this binary, or give the one that was profiled",
                        subject, 100 * share, binary);
    if (!profile->transfers.count && !profile->samples.count)
        return job_fail(job, "%s has no counts for %s\nprofile this binary while it does its work",
                        subject, binary);
    if (share < loader->request->min_match)
        return job_fail(job,
                        "only %.1f%% of %s matches %s, and %.1f%% is required\n"
                        "profile this build, or lower --min-match",
                        100 * share, subject, binary, 100 * loader->request->min_match);
    if (fit.misfitting > (fit.fitting + fit.misfitting) / 10)
        job_warn(job,
                 "%s does not fit the code of %zu of its %zu functions in %s\n"
                 "if it is of another build, convert it there with `rivet convert --format rivet`",
                 subject, fit.misfitting_functions, fit.functions, binary);
    if (profile->transfers.count && profile->samples.count)
        job_warn(job, "%s has both branches and plain samples; only the branches are used",
                 subject);
    summarize(profile, &fit, share, job);
    return true;
}

bool profile_load(const Program *program, const ProfileRequest *request, Profile *profile, Job *job)
{
    job_step(job, "read profile");
    *profile = (Profile){0};
    NameVec files = {0};
    if (!source_expand(request->paths, &files, job))
        return false;
    Loader loader = {.program = program,
                     .request = request,
                     .names = names_create(program, job),
                     .profile = profile};
    const char *subject = files.count == 1 ? files.items[0]
                                           : arena_format(job->arena, "the sum of %s and %zu more",
                                                          files.items[0], files.count - 1);
    json_begin_object(&job->json, "profile");
    bool loaded = load_files(&files, &loader, job) && judge(&loader, subject, job);
    json_end_object(&job->json);
    profile->is_sampled |= !profile->transfers.count;
    return loaded;
}
