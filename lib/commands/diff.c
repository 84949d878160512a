/* Both kinds of comparison give each name an amount on either side: its share of a profile, or its
 * size in a build. */
#include "rivet/diff.h"

#include "commands/profile_input.h"
#include "elf/address_map.h"
#include "formats/application_file.h"
#include "formats/original.h"
#include "match/shape.h"
#include "report/names.h"
#include "support/sort.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BEFORE, AFTER, SIDES, USUAL_TOP = 20 };

typedef struct {
    const char *file; /* "" unless the profiles are of applications */
    const char *name;
    double amounts[SIDES];
    Shape shapes[SIDES]; /* of a build */
    uint64_t rank;       /* lower for a greater change */
} ComparedFunction;

typedef struct {
    Job *job;
    unsigned side;
    const char *file; /* whose functions are being added, in an application */
    Buffer key;
    StringMap by_name;
    VEC(ComparedFunction) functions;
    double totals[SIDES];
} FunctionComparison;

static ComparedFunction *add_amount(FunctionComparison *comparison, const char *name, double amount)
{
    Arena *arena = comparison->job->arena;
    /* The key is the file, a terminator, and the name. */
    const char *file = comparison->file ? comparison->file : "";
    Buffer *key = &comparison->key;
    key->size = 0;
    buffer_append(key, file, strlen(file) + 1);
    buffer_append(key, name, strlen(name) + 1);
    uint32_t index = string_map_get(&comparison->by_name, (const char *)key->data, key->size);
    if (index == NO_INDEX) {
        const char *kept = arena_copy(arena, key->data, key->size, 1);
        index = *string_map_slot(arena, &comparison->by_name, kept, key->size) =
            (uint32_t)comparison->functions.count;
        VEC_PUSH(arena, &comparison->functions,
                 (ComparedFunction){.file = kept, .name = kept + strlen(file) + 1});
    }
    comparison->functions.items[index].amounts[comparison->side] += amount;
    comparison->totals[comparison->side] += amount;
    return &comparison->functions.items[index];
}

static void add_records(FunctionComparison *comparison, const NamedProfile *profile, double scale)
{
    bool has_branches = named_branches(profile);
    VEC_EACH (record, &profile->records)
        if (record->from.function != NO_INDEX && record->kind != RECORD_CHAIN_CALL
            && record->kind != RECORD_WATCHED && (record->kind != RECORD_SAMPLE) == has_branches)
            add_amount(comparison, profile->functions.items[record->from.function].name,
                       scale * (double)record->count);
}

/* Each file's records are scaled to its share, since files need not have records of one kind. */
static bool add_application(const Source *source, Arena *arena, FunctionComparison *comparison,
                            Job *job)
{
    ApplicationProfile application = {.arena = arena};
    if (!application_file_read(source, &application, job))
        return false;
    Work total = application_profile_work(&application);
    VEC_EACH (build, &application.builds) {
        uint64_t branches = named_branches(&build->profile);
        uint64_t weight = branches ? branches : named_total(&build->profile, RECORD_SAMPLE);
        comparison->file = build->path;
        add_records(comparison, &build->profile,
                    work_share(build->work, total) / (double)MAX(weight, 1));
    }
    comparison->file = NULL;
    return true;
}

static bool add_named(const Source *source, Arena *arena, void *context, Job *job)
{
    FunctionComparison *comparison = context;
    bool is_application = application_file_recognize(source->bytes);
    if (comparison->functions.count && is_application != !!comparison->functions.items->file[0])
        return job_fail(job,
                        "%s cannot be compared with the other profile: only one is of a whole "
                        "application\nname the file to compare with --binary",
                        source->path);
    if (is_application)
        return add_application(source, arena, comparison, job);
    NamedProfile profile = {.arena = arena};
    if (!source_read(source, &profile, job))
        return false;
    add_records(comparison, &profile, 1);
    return true;
}

static void add_at(FunctionComparison *comparison, const Program *program, const Names *names,
                   Sample sample)
{
    uint32_t function = program_function_at(program, sample.address);
    if (sample.address != OUTSIDE)
        add_amount(comparison,
                   function == NO_INDEX
                       ? "[no function]"
                       : names_of_function(names, function, comparison->job->arena),
                   (double)sample.count);
}

static bool add_profile(FunctionComparison *comparison, const char *path, const Program *program,
                        Job *job)
{
    if (!program)
        return sources_visit((RivetStrings){&path, 1}, add_named, comparison, job);
    const Names *names = names_create(program, job);
    Profile profile;
    json_begin_object(&job->json, comparison->side == BEFORE ? "before" : "after");
    bool is_loaded = profile_load(program, &(ProfileRequest){.paths = {&path, 1}, .names = names},
                                  &profile, job);
    json_end_object(&job->json);
    for (size_t i = 0; is_loaded && i < profile.transfers.count; i++)
        add_at(comparison, program, names,
               (Sample){profile.transfers.items[i].from, profile.transfers.items[i].count});
    for (size_t i = 0; is_loaded && !profile.transfers.count && i < profile.samples.count; i++)
        add_at(comparison, program, names, profile.samples.items[i]);
    return is_loaded;
}

static bool add_build(FunctionComparison *comparison, const char *path, Job *job)
{
    const Program *program = program_open_original(path, NULL, job);
    if (!program)
        return false;
    if (image_is_rewritten(program->image))
        return job_fail(
            job, "%s was written by rivet\ncompare the originals, or use `rivet verify`", path);
    const Names *names = names_create(program, job);
    Shape *shapes = ARENA_NEW(job->arena, Shape, program->function_count);
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count);
    for (size_t i = 0; i < program->function_count; i++)
        wanted[i] = program->functions[i].pin != PIN_STUB;
    shapes_compute(program, wanted, shapes, job);
    for (uint32_t i = 0; i < program->function_count; i++)
        if (wanted[i])
            add_amount(comparison, names_of_function(names, i, job->arena),
                       (double)program->functions[i].size)
                ->shapes[comparison->side] = shapes[i];
    return true;
}

/* NULL if there is none. */
static const char *change_of(const ComparedFunction *function, bool are_builds)
{
    const double *amounts = function->amounts;
    if (!amounts[BEFORE] != !amounts[AFTER])
        return amounts[AFTER] ? "added" : "removed";
    if (are_builds)
        return shape_equal(&function->shapes[BEFORE], &function->shapes[AFTER]) ? NULL : "edited";
    return amounts[AFTER] > amounts[BEFORE]   ? "hotter"
           : amounts[AFTER] < amounts[BEFORE] ? "colder"
                                              : NULL;
}

/* Keeps the functions that have changed, the greatest change first. Returns the overlap. */
static double rank_changes(FunctionComparison *comparison, bool are_builds)
{
    const double shares_in_rank = 0x1p50;
    double overlap = 0;
    size_t kept = 0;
    VEC_EACH (function, &comparison->functions) {
        double *amounts = function->amounts;
        for (unsigned side = 0; side < SIDES && !are_builds; side++)
            amounts[side] /= comparison->totals[side];
        function->rank =
            ~(uint64_t)(fabs(amounts[AFTER] - amounts[BEFORE]) * (are_builds ? 1 : shares_in_rank));
        bool has_changed = change_of(function, are_builds);
        overlap += !are_builds   ? MIN(amounts[BEFORE], amounts[AFTER])
                   : has_changed ? 0
                                 : amounts[AFTER] / comparison->totals[AFTER];
        if (has_changed)
            comparison->functions.items[kept++] = *function;
    }
    comparison->functions.count = kept;
    SORT_BY(comparison->job->arena, comparison->functions.items, kept, rank);
    return overlap;
}

static void report_changes(FunctionComparison *comparison, bool are_builds, unsigned top, Job *job)
{
    double overlap = rank_changes(comparison, are_builds);
    size_t count = comparison->functions.count;
    buffer_printf(&job->summary,
                  are_builds ? "%.1f%% of the new build's code is unchanged; %zu functions differ\n"
                             : "the profiles overlap by %.1f%%; %zu functions differ\n",
                  100 * overlap, count);
    json_string(&job->json, "kind", are_builds ? "builds" : "profiles");
    json_number(&job->json, "overlap", overlap);
    json_begin_array(&job->json, "functions");
    for (size_t i = 0; i < (top ? MIN(top, count) : count); i++) {
        const ComparedFunction *function = &comparison->functions.items[i];
        double unit = are_builds ? 1 : 100;
        if (top || i < USUAL_TOP)
            buffer_printf(&job->summary,
                          are_builds ? "%8.0f -> %8.0f bytes  %-8s %s%s\n"
                                     : "%6.2f%% -> %6.2f%%  %-8s %s%s\n",
                          unit * function->amounts[BEFORE], unit * function->amounts[AFTER],
                          change_of(function, are_builds),
                          readable_name(job->arena, function->name),
                          function->file[0] ? arena_format(job->arena, " in %s",
                                                           printable(job->arena, function->file))
                                            : "");
        json_begin_object(&job->json, NULL);
        json_string(&job->json, "name", function->name);
        if (function->file[0])
            json_string(&job->json, "file", function->file);
        json_string(&job->json, "change", change_of(function, are_builds));
        json_number(&job->json, "before", function->amounts[BEFORE]);
        json_number(&job->json, "after", function->amounts[AFTER]);
        json_end_object(&job->json);
    }
    json_end_array(&job->json);
}

/* Only a regular file is looked at. A pipe can be read just once, so it counts as a profile. */
static bool is_elf(const char *path)
{
    char magic[SELFMAG];
    struct stat status;
    int file =
        !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_read = pread(file, magic, SELFMAG, 0) == SELFMAG;
    close(file);
    return is_read && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool diff(Job *job, const void *given)
{
    RivetDiffOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    if (!options.before || !options.after)
        return job_fail(job, "comparing takes two files\nset both `before` and `after`");
    const char *paths[SIDES] = {options.before, options.after};
    bool are_builds = is_elf(options.before) || is_elf(options.after);
    const Program *program =
        options.binary ? program_open_original(options.binary, NULL, job) : NULL;
    FunctionComparison comparison = {.job = job, .key.arena = job->arena};
    for (; !job->error && comparison.side < SIDES; comparison.side++) {
        const char *path = paths[comparison.side];
        if ((are_builds ? add_build(&comparison, path, job)
                        : add_profile(&comparison, path, program, job))
            && !comparison.totals[comparison.side])
            job_fail(job, "%s has nothing for any function\ngive another file", path);
    }
    if (!job->error)
        report_changes(&comparison, are_builds, options.top, job);
    return !job->error;
}

RivetResult *rivet_diff(const RivetDiffOptions *options, const RivetSettings *settings)
{
    return job_run(settings, diff, options);
}
