#include "commands/deploy/application_time.h"

#include "support/sort.h"

#include <math.h>

static bool was_profiled_as(const ApplicationFile *file, const char *path)
{
    const ManifestEntry *entry = &file->rewrite.entry;
    for (size_t i = 0; i < entry->profiled_paths.count; i++)
        if (strcmp(entry->profiled_paths.items[i], path) == 0)
            return true;
    return strcmp(entry->path, path) == 0;
}

static void divide_among_files(const Application *application, ApplicationTime *time, Arena *arena)
{
    size_t count = application->files.count;
    time->shares = ARENA_NEW(arena, double, count);
    VEC_EACH (entry, &application->profile.time) {
        if (entry->kind != TIME_IN_FILE)
            continue;
        size_t i = 0;
        while (i < count && !was_profiled_as(&application->files.items[i], entry->name))
            i++;
        if (i < count)
            time->shares[i] += (double)entry->count / time->ticks;
        else
            VEC_PUSH(arena, &time->others, (TimeEntry){entry->kind, entry->name, ~entry->count});
    }
    SORT_BY(arena, time->others.items, time->others.count, count);
    VEC_EACH (other, &time->others)
        other->count = ~other->count;
}

/* An optimised file whose time cannot be placed may have moved, or not. */
static void add_up_moved(const Application *application, ApplicationTime *time)
{
    const double most_in_doubt = 0.02;
    double in_doubt = 0;
    for (size_t i = 0; i < application->files.count; i++) {
        const ApplicationFile *file = &application->files.items[i];
        const MovedFigures *moved = &file->rewrite.figures.moved;
        if (!application_file_is_optimized(file))
            continue;
        if (moved->has_ticks)
            time->moved_share += MIN((double)moved->moved_ticks / time->ticks, time->shares[i]);
        else
            in_doubt += time->shares[i];
    }
    if (in_doubt > most_in_doubt)
        time->why_unknown = "the profile's time does not fit the files as they are now";
}

ApplicationTime application_time(const Application *application, Arena *arena)
{
    const TimeTable *table = &application->profile.time;
    Work work = application_profile_work(&application->profile);
    double generated = (double)time_total(table, TIME_GENERATED);
    ApplicationTime time = {.ticks = (double)time_total(table, TIME_IN_FILE) + generated};
    if (!time_covers(table, saturating_add(work.branches, work.samples)))
        return (ApplicationTime){.why_unknown = time_why_not_covered(table)};
    if (time.ticks < FEWEST_TICKS)
        return (ApplicationTime){.why_unknown = "the profile has too few samples of time"};
    time.generated_share = generated / time.ticks;
    divide_among_files(application, &time, arena);
    add_up_moved(application, &time);
    return time;
}

static void report_others(const ApplicationTime *time, double least_share, Job *job)
{
    json_begin_array(&job->json, "other_files");
    VEC_EACH (other, &time->others) {
        double share = (double)other->count / time->ticks;
        json_begin_object(&job->json, NULL);
        json_string(&job->json, "name", other->name);
        json_number(&job->json, "share", share);
        json_end_object(&job->json);
        if (share >= least_share)
            buffer_printf(&job->summary, "%5.1f%%  %s: not profiled\n", 100 * share,
                          printable(job->arena, other->name));
    }
    json_end_array(&job->json);
    json_number(&job->json, "generated_code_share", time->generated_share);
    if (time->generated_share >= least_share)
        buffer_printf(&job->summary, "%5.1f%%  generated code, which no file holds\n",
                      100 * time->generated_share);
}

/* How far chance may put the share off, 19 times in 20, since each tick is a sample. */
static double sampling_error(const ApplicationTime *time)
{
    return 2 * sqrt(MAX(0, time->moved_share * (1 - time->moved_share)) / time->ticks);
}

static void report_whole(const ApplicationTime *time, Job *job)
{
    /* A smaller error would not change what anyone makes of the share. */
    const double least_error_to_tell = 0.02;
    if (time->why_unknown) {
        buffer_printf(&job->summary, "moved: an unknown share of the whole, since %s\n",
                      time->why_unknown);
        json_string(&job->json, "time_unknown_because", time->why_unknown);
        return;
    }
    double error = sampling_error(time);
    buffer_printf(&job->summary, "moved: %.1f%% of the application's time",
                  100 * time->moved_share);
    if (error >= least_error_to_tell)
        buffer_printf(&job->summary, ", give or take %.0f points", 100 * error);
    buffer_puts(&job->summary, "\n");
    json_number(&job->json, "moved_share", time->moved_share);
    json_number(&job->json, "moved_share_error", error);
}

/* A function's share is of its file, as in the report on one binary. A file that was left before
 * it had a layout has no figures. */
static void report_left(const ApplicationFile *file, double file_share, double least_share,
                        Job *job)
{
    const MovedFigures *moved = &file->rewrite.figures.moved;
    const char *path = printable(job->arena, file->rewrite.entry.path);
    const char *whole = moved->is_of_time ? "the time in" : "the profiled instructions of";
    if (moved->undescribed_share * file_share >= least_share)
        buffer_printf(&job->summary,
                      "left in place: code that no symbol or unwind record describes (%.1f%% of "
                      "%s %s)\n",
                      100 * moved->undescribed_share, whole, path);
    for (const HotLeft *left = moved->left; left < moved->left + moved->left_count; left++) {
        if (left->share * file_share < least_share)
            return;
        buffer_printf(&job->summary, "left in place: %s (%.1f%% of %s %s): %s\n", left->name,
                      100 * left->share, whole, path, left->phrase);
        json_begin_object(&job->json, NULL);
        json_string(&job->json, "name", left->name);
        json_string(&job->json, "file", file->rewrite.entry.path);
        json_number(&job->json, "share_of_file", left->share);
        json_string(&job->json, "reason", left->reason);
        json_end_object(&job->json);
    }
}

static void report_unused_pass(const ApplicationFile *file, Job *job)
{
    const char *function = file->rewrite.figures.moved.lacks_own_table;
    if (!function[0])
        return;
    buffer_printf(&job->summary, "own-tables could not be used for %s in %s: %s\n", function,
                  printable(job->arena, file->rewrite.entry.path), WHY_NO_OWN_TABLE);
    json_begin_object(&job->json, NULL);
    json_string(&job->json, "pass", "own-tables");
    json_string(&job->json, "file", file->rewrite.entry.path);
    json_string(&job->json, "function", function);
    json_string(&job->json, "because", WHY_NO_OWN_TABLE);
    json_end_object(&job->json);
}

void application_time_report(const Application *application, const ApplicationTime *time,
                             double least_share, Job *job)
{
    if (!time->why_unknown)
        report_others(time, least_share, job);
    report_whole(time, job);
    json_begin_array(&job->json, "left_in_place");
    for (size_t i = 0; i < application->files.count; i++) {
        const ApplicationFile *file = &application->files.items[i];
        report_left(file, time->why_unknown ? file->share : time->shares[i], least_share, job);
    }
    json_end_array(&job->json);
    json_begin_array(&job->json, "unused_passes");
    VEC_EACH (file, &application->files)
        if (application_file_is_optimized(file))
            report_unused_pass(file, job);
    json_end_array(&job->json);
}
