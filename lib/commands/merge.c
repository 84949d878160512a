#include "rivet/merge.h"

#include "commands/profile_output.h"
#include "formats/source.h"

#include <math.h>

/* Weights are kept in millionths, so that every host rounds alike. */
enum { WEIGHT_UNIT = 1000000 };
static const double MAX_WEIGHT = 1e9;

typedef struct {
    NamedProfile total;
    size_t tidy_count;
    uint64_t weight;
    bool keeps_shapes;
    size_t files, yaml_files, rivet_files;
    const char *with_branches, *with_samples; /* a file of each kind */
} ProfileSum;

/* What ran stays above zero, however small its weight. */
static uint64_t weigh(uint64_t count, uint64_t weight)
{
    __uint128_t scaled = ((__uint128_t)count * weight + WEIGHT_UNIT / 2) / WEIGHT_UNIT;
    return (uint64_t)MIN(MAX(scaled, count != 0), UINT64_MAX);
}

static bool note_kind(ProfileSum *sum, const NamedProfile *profile, const Source *source, Job *job)
{
    sum->files++;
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

static bool add_source(const Source *source, Arena *arena, void *context, Job *job)
{
    ProfileSum *sum = context;
    NamedProfile profile = {.arena = arena};
    if (!source_read(source, &profile, job) || !note_kind(sum, &profile, source, job))
        return false;
    VEC_EACH (record, &profile.records) {
        record->count = weigh(record->count, sum->weight);
        record->mispredicted = weigh(record->mispredicted, sum->weight);
    }
    named_append(&sum->total, &profile, sum->keeps_shapes);
    /* So that memory follows the size of the sum, and not the number of files. */
    if (sum->total.records.count > 2 * sum->tidy_count) {
        named_tidy(&sum->total);
        sum->tidy_count = sum->total.records.count;
    }
    return true;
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
                        .keeps_shapes = sum->keeps_shapes,
                        .with_branches = sum->with_branches,
                        .with_samples = sum->with_samples};
    if (!add_up(paths, NULL, &other, job))
        return false;
    named_subtract(&sum->total, &other.total);
    return true;
}

static bool finish(ProfileSum *sum, RivetProfileFormat *format, Job *job)
{
    named_tidy(&sum->total);
    if (!sum->total.records.count)
        return job_fail(job, "the result has no counts\ngive profiles of a program at work");
    if (*format == RIVET_FORMAT_FDATA && named_total(&sum->total, RECORD_BLOCK_EDGE))
        return job_fail(job, "a YAML profile cannot become fdata without its binary\n"
                             "use `rivet convert BINARY -p PROFILE... -o OUTPUT`");
    if (*format == RIVET_FORMAT_DEFAULT && (sum->rivet_files || sum->yaml_files))
        *format = sum->rivet_files ? RIVET_FORMAT_RIVET : RIVET_FORMAT_YAML;
    bool is_saturated = false;
    VEC_EACH (record, &sum->total.records)
        is_saturated |= record->count == UINT64_MAX;
    if (is_saturated)
        job_warn(job, "some counts stopped at 2^64 - 1\ngive smaller weights");
    json_count(&job->json, "files", sum->files);
    json_count(&job->json, "branches", named_branches(&sum->total));
    json_count(&job->json, "samples", named_total(&sum->total, RECORD_SAMPLE));
    buffer_printf(&job->summary, "added up %zu file%s\n", sum->files, sum->files == 1 ? "" : "s");
    return true;
}

static bool merge(Job *job, const void *given)
{
    RivetMergeOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    if (!options.output)
        return job_fail(job, "an output is needed\nset `output`");
    ProfileSum sum = {.total.arena = job->arena,
                      .keeps_shapes = options.format == RIVET_FORMAT_DEFAULT
                                      || options.format == RIVET_FORMAT_RIVET};

    job_step(job, "read profiles");
    return add_up(options.profiles, options.weights, &sum, job)
           && (!options.subtract.count || take_away(options.subtract, &sum, job))
           && finish(&sum, &options.format, job)
           && profile_write(&sum.total, options.format, "", options.output, "output", job);
}

RivetResult *rivet_merge(const RivetMergeOptions *options, const RivetSettings *settings)
{
    return job_run(settings, merge, options);
}
