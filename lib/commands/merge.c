#include "rivet/merge.h"

#include "commands/profiles/output.h"
#include "formats/application_file.h"

#include <math.h>

/* Weights are kept in millionths, so that every host rounds alike. */
enum { WEIGHT_UNIT = 1000000 };
/* Far above any useful weight, and small enough for its millionths to fit 64 bits. */
static const double MAX_WEIGHT = 1e9;

typedef struct {
    NamedProfile total;
    ApplicationProfile application;
    uint64_t weight;
    bool keeps_shapes;
    size_t files, yaml_files, rivet_files;
    const char *with_branches, *with_samples; /* a file of each kind */
    const char *of_binary, *of_application;   /* a file of each scope */
} ProfileSum;

/* What ran stays above zero, however small its weight. */
static uint64_t weigh(uint64_t count, uint64_t weight)
{
    __uint128_t scaled = ((__uint128_t)count * weight + WEIGHT_UNIT / 2) / WEIGHT_UNIT;
    return (uint64_t)MIN(MAX(scaled, count != 0), UINT64_MAX);
}

static bool note_kind(ProfileSum *sum, const NamedProfile *profile, const Source *source, Job *job)
{
    sum->yaml_files += strcmp(source->format->name, "YAML") == 0;
    sum->rivet_files += strcmp(source->format->name, "rivet") == 0;
    if (named_branches(profile))
        sum->with_branches = source->path;
    if (named_total(profile, RECORD_SAMPLE))
        sum->with_samples = source->path;
    return !sum->with_branches || !sum->with_samples
           || job_fail(job,
                       "%s has branches and %s has plain samples, which do not add up\n"
                       "merge each kind on its own",
                       sum->with_branches, sum->with_samples);
}

static void weigh_time(TimeTable *table, uint64_t weight)
{
    VEC_EACH (entry, table)
        entry->count = weigh(entry->count, weight);
}

static void weigh_records(NamedProfile *profile, uint64_t weight)
{
    weigh_time(&profile->time, weight);
    VEC_EACH (record, &profile->records) {
        record->count = weigh(record->count, weight);
        record->mispredicted = weigh(record->mispredicted, weight);
    }
}

static bool add_named(const Source *source, Arena *arena, ProfileSum *sum, Job *job)
{
    NamedProfile profile = {.arena = arena};
    if (!source_read(source, &profile, job) || !note_kind(sum, &profile, source, job))
        return false;
    weigh_records(&profile, sum->weight);
    named_append(&sum->total, &profile, sum->keeps_shapes);
    named_tidy_if_grown(&sum->total);
    return true;
}

/* One host may have only plain samples of a file of which another has branches, so both stay. */
static bool add_application(const Source *source, Arena *arena, ProfileSum *sum, Job *job)
{
    ApplicationProfile application = {.arena = arena};
    if (!application_file_read(source, &application, job))
        return false;
    VEC_EACH (build, &application.builds) {
        build->work = (Work){weigh(build->work.branches, sum->weight),
                             weigh(build->work.samples, sum->weight)};
        weigh_records(&build->profile, sum->weight);
    }
    application.other_samples = weigh(application.other_samples, sum->weight);
    weigh_time(&application.time, sum->weight);
    application_profile_append(&sum->application, &application);
    return true;
}

static bool add_source(const Source *source, Arena *arena, void *context, Job *job)
{
    ProfileSum *sum = context;
    bool is_application = application_file_recognize(source->bytes);
    sum->files++;
    if (is_application ? !add_application(source, arena, sum, job)
                       : !add_named(source, arena, sum, job))
        return false;
    *(is_application ? &sum->of_application : &sum->of_binary) = source->path;
    return !sum->of_application || !sum->of_binary
           || job_fail(job,
                       "%s is the profile of an application, and %s is that of one binary\n"
                       "use `rivet convert BINARY -p %s --format application -o OUTPUT` first",
                       sum->of_application, sum->of_binary, sum->of_binary);
}

static bool add_up(RivetStrings paths, const double *weights, ProfileSum *sum, Job *job)
{
    sum->weight = WEIGHT_UNIT;
    if (!weights || !paths.count)
        return sources_visit(paths, add_source, sum, job);
    for (size_t i = 0; i < paths.count; i++) {
        if (!(weights[i] * WEIGHT_UNIT >= 0.5 && weights[i] <= MAX_WEIGHT))
            return job_fail(job, "the weight of %s is %g\ngive one from 0.000001 to %.0f",
                            paths.items[i], weights[i], MAX_WEIGHT);
        sum->weight = (uint64_t)llround(weights[i] * WEIGHT_UNIT);
        if (!sources_visit((RivetStrings){&paths.items[i], 1}, add_source, sum, job))
            return false;
    }
    return true;
}

static bool take_away(RivetStrings paths, ProfileSum *sum, Job *job)
{
    ProfileSum other = {.total.arena = job->arena,
                        .application.arena = job->arena,
                        .of_binary = sum->of_binary,
                        .of_application = sum->of_application,
                        .keeps_shapes = sum->keeps_shapes,
                        .with_branches = sum->with_branches,
                        .with_samples = sum->with_samples};
    if (!add_up(paths, NULL, &other, job))
        return false;
    named_subtract(&sum->total, &other.total);
    application_profile_subtract(&sum->application, &other.application);
    return true;
}

static bool is_saturated(const NamedProfile *profile)
{
    VEC_EACH (record, &profile->records)
        if (record->count == UINT64_MAX)
            return true;
    return false;
}

static bool summarize(const ProfileSum *sum, bool has_counts, bool has_saturated, Work work,
                      Job *job)
{
    if (!has_counts)
        return job_fail(job, "the result has no counts\ngive profiles of a program at work");
    if (has_saturated)
        job_warn(job, "some counts stopped at 2^64 - 1\ngive smaller weights");
    json_count(&job->json, "files", sum->files);
    json_count(&job->json, "branches", work.branches);
    json_count(&job->json, "samples", work.samples);
    buffer_printf(&job->summary, "added up %zu file%s\n", sum->files, sum->files == 1 ? "" : "s");
    return true;
}

static bool spares_inputs(const RivetMergeOptions *options, RivetProfileFormat format, Job *job)
{
    return profile_spares_inputs(options->output, format, options->profiles, job)
           && profile_spares_inputs(options->output, format, options->subtract, job);
}

static bool write_named(ProfileSum *sum, const RivetMergeOptions *options, Job *job)
{
    NamedProfile *total = &sum->total;
    RivetProfileFormat format = options->format;
    named_tidy(total);
    if (format == RIVET_FORMAT_APPLICATION)
        return job_fail(job,
                        "%s is a profile of one binary, and does not say where that is\n"
                        "use `rivet convert BINARY -p PROFILE... --format application -o OUTPUT`",
                        sum->of_binary);
    if (format == RIVET_FORMAT_FDATA && named_total(total, RECORD_BLOCK_EDGE))
        return job_fail(job, "a YAML profile cannot become fdata without its binary\n"
                             "use `rivet convert BINARY -p PROFILE... -o OUTPUT`");
    if (format == RIVET_FORMAT_DEFAULT && (sum->rivet_files || sum->yaml_files))
        format = sum->rivet_files ? RIVET_FORMAT_RIVET : RIVET_FORMAT_YAML;
    Work work = {named_branches(total), named_total(total, RECORD_SAMPLE)};
    return summarize(sum, total->records.count, is_saturated(total), work, job)
           && spares_inputs(options, format, job)
           && profile_write(total, format, "", options->output, "output", job);
}

static bool write_application(ProfileSum *sum, const RivetMergeOptions *options, Job *job)
{
    ApplicationProfile *application = &sum->application;
    RivetProfileFormat format = options->format;
    if (format != RIVET_FORMAT_DEFAULT && format != RIVET_FORMAT_APPLICATION)
        return job_fail(job,
                        "%s is the profile of an application, and that format holds one binary's\n"
                        "use `rivet convert BINARY -p PROFILE... -o OUTPUT`",
                        sum->of_application);
    bool has_saturated = false;
    VEC_EACH (build, &application->builds) {
        named_tidy(&build->profile);
        has_saturated |= is_saturated(&build->profile);
    }
    return summarize(sum, application->builds.count, has_saturated,
                     application_profile_work(application), job)
           && spares_inputs(options, RIVET_FORMAT_APPLICATION, job)
           && profile_write_application(application, options->output, job);
}

static bool merge(Job *job, const void *given)
{
    RivetMergeOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    if (!options.output)
        return job_fail(job, "an output is needed\nset `output`");
    ProfileSum sum = {.total.arena = job->arena,
                      .application.arena = job->arena,
                      .keeps_shapes = options.format == RIVET_FORMAT_DEFAULT
                                      || options.format == RIVET_FORMAT_RIVET};

    job_step(job, "read profiles");
    return add_up(options.profiles, options.weights, &sum, job)
           && (!options.subtract.count || take_away(options.subtract, &sum, job))
           && (sum.of_application ? write_application(&sum, &options, job)
                                  : write_named(&sum, &options, job));
}

RivetResult *rivet_merge(const RivetMergeOptions *options, const RivetSettings *settings)
{
    return job_run(settings, merge, options);
}
