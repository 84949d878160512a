#include "commands/profile_input.h"

#include "commands/profiles/findings.h"
#include "elf/address_map.h"
#include "match/agreement.h"
#include "match/bind.h"
#include "match/time.h"
#include "profile/gather.h"

#include <inttypes.h>

bool profile_load_source(const Source *source, Arena *arena, Loader *loader, Job *job)
{
    NamedProfile named = {.arena = arena};
    *loader->findings = (Findings){0};
    if (source->format->load ? !source->format->load(source, loader, job)
                             : !source_read(source, &named, job))
        return false;
    if (!source->format->load)
        profile_bind(&named, loader, job);
    profile_tidy(loader->profile, job->arena);
    return true;
}

static bool load_source(const Source *source, Arena *arena, void *context, Job *job)
{
    Loader *loader = context;
    return profile_load_source(source, arena, loader, job)
           && findings_review(loader->findings, source->path, loader->program->image, job);
}

static void summarize_builds(const Loader *loader, Job *job)
{
    if (!loader->functions.same && !loader->functions.edited && !loader->functions.renamed)
        return;
    buffer_printf(&job->summary,
                  "  functions of another build: %zu unchanged, %zu edited, %zu renamed, %zu not "
                  "found\n",
                  loader->functions.same, loader->functions.edited, loader->functions.renamed,
                  loader->functions.missing);
    json_begin_object(&job->json, "other_build");
    json_count(&job->json, "unchanged", loader->functions.same);
    json_count(&job->json, "edited", loader->functions.edited);
    json_count(&job->json, "renamed", loader->functions.renamed);
    json_count(&job->json, "not_found", loader->functions.missing);
    json_end_object(&job->json);
}

static void summarize(const Profile *profile, const Agreement *agreement, double share, Job *job)
{
    uint64_t total = 0;
    VEC_EACH (transfer, &profile->transfers)
        total = saturating_add(total, transfer->count);
    for (size_t i = 0; i < profile->samples.count && !profile->transfers.count; i++)
        total = saturating_add(total, profile->samples.items[i].count);
    const char *kind = profile->transfers.count ? "branches" : "samples";
    buffer_printf(&job->summary, "profile: %" PRIu64 " %s", total, kind);
    if (agreement->functions)
        buffer_printf(&job->summary, " in %zu functions; %.1f%% of it matches",
                      agreement->functions, 100 * share);
    buffer_puts(&job->summary, "\n");
    json_string(&job->json, "kind", kind);
    json_count(&job->json, "weight", total);
    json_count(&job->json, "functions", agreement->functions);
    json_count(&job->json, "misfitting_functions", agreement->disagreeing_functions);
    json_number(&job->json, "match", share);
}

static void warn_of_gaps(const Loader *loader, const Agreement *agreement, const char *subject,
                         Job *job)
{
    const char *binary = loader->program->image->path;
    double total = agreement->agreeing + agreement->disagreeing + agreement->unnamed;
    if (agreement->disagreeing > total / 10)
        job_warn(job,
                 "%.0f%% of %s does not match the code of %s\n"
                 "if it is of another build, convert it there with `rivet convert --format rivet`",
                 100 * agreement->disagreeing / total, subject, binary);
    if (agreement->unnamed > total / 10)
        job_warn(job,
                 "%.0f%% of %s is in code that has no function symbol or unwind record in %s, and "
                 "stays in place\n"
                 "give the binary as it was before strip; in assembly, use .type and .size",
                 100 * agreement->unnamed / total, subject, binary);
    if (loader->profile->transfers.count && loader->profile->samples.count
        && !loader->request->keeps_new_addresses)
        job_warn(job, "%s has both branches and plain samples; only the branches are used",
                 subject);
}

static bool judge(const Loader *loader, const char *subject, Job *job)
{
    Profile *profile = loader->profile;
    const char *binary = loader->program->image->path;
    /* An output cannot be checked against a profile, since doors have replaced some of its old
     * instructions. */
    Agreement agreement = image_is_rewritten(loader->program->image)
                              ? (Agreement){0}
                              : profile_agreement(loader->program, profile, job);
    agreement.agreeing = MAX(agreement.agreeing - loader->inferred, 0);
    double total =
        agreement.agreeing + agreement.disagreeing + agreement.unnamed + (double)loader->unknown;
    double share = total > 0 ? agreement.agreeing / total : 1;
    if (loader->has_named && agreement_is_foreign(&agreement, loader->unknown))
        return job_fail(job,
                        "%s is a profile of another program: %.1f%% of it matches %s\n"
                        "profile this binary, or give the one that was profiled",
                        subject, 100 * share, binary);
    if (!profile->transfers.count && !profile->samples.count)
        return job_fail(job,
                        "%s has no counts for %s\nprofile this binary while it does its work; "
                        "`rivet check` lists the functions that cannot be counted",
                        subject, binary);
    if (share < loader->request->min_match)
        return job_fail(job,
                        "only %.1f%% of %s matches %s, and %.1f%% is required\n"
                        "profile this build, or lower --min-match",
                        100 * share, subject, binary, 100 * loader->request->min_match);
    if (!loader->has_named && agreement.disagreeing > agreement.agreeing)
        return job_fail(job,
                        "%s is of another build: most of it does not match the code of %s\n"
                        "give the binary that was recorded, or record this one",
                        subject, binary);
    profile->match = share;
    warn_of_gaps(loader, &agreement, subject, job);
    summarize(profile, &agreement, share, job);
    summarize_builds(loader, job);
    return true;
}

static const char *subject_of(RivetStrings paths, Job *job)
{
    if (paths.count > 1)
        return arena_format(job->arena, "the sum of %s and %zu more", paths.items[0],
                            paths.count - 1);
    return strcmp(paths.items[0], "-") ? paths.items[0] : "standard input";
}

bool profile_load(const Program *program, const ProfileRequest *request, Profile *profile, Job *job)
{
    job_step(job, "read profile");
    *profile = (Profile){0};
    Loader loader = {.program = program,
                     .request = request,
                     .names = request->names ? request->names : names_create(program, job),
                     .profile = profile,
                     .findings = &(Findings){0}};
    json_begin_object(&job->json, "profile");
    json_begin_array(&job->json, "recordings");
    bool loaded = sources_visit(request->paths, load_source, &loader, job);
    json_end_array(&job->json);
    loaded = loaded && judge(&loader, subject_of(request->paths, job), job);
    json_end_object(&job->json);
    time_bind(&loader, job);
    if (!request->names)
        names_release(loader.names, job);
    profile->is_sampled |= !profile->transfers.count;
    return loaded;
}
