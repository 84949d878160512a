/* `rivet auto --all`: trains a command, which gives the application's profile, and goes on as
 * `rivet optimize --all` does. */
#include "commands/deploy/application.h"
#include "commands/deploy/root.h"
#include "commands/inner_job.h"
#include "commands/install/installed.h"
#include "commands/loaded_files.h"
#include "commands/profiles/application.h"
#include "commands/training.h"
#include "record/record.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
    const RivetAutoOptions *options;
    Application application;
    const char *folder; /* temporary */
    Job *job;
} ApplicationTraining;

static const char *choose_input(void *context, const char *path, const char **why_left)
{
    const ApplicationTraining *training = context;
    FileChoice choice = application_choose(&training->application, path, training->job->arena);
    if (choice == CHOICE_EXCEPTED)
        *why_left = WHY_EXCEPTED;
    return choice == CHOICE_INCLUDED ? installed_input("", path, training->job) : NULL;
}

typedef struct {
    ApplicationProfile *profile;
    const TrainedFile *file;
} CounterReading;

static bool read_counters(Job *job, const void *argument)
{
    const CounterReading *reading = argument;
    const TrainedFile *file = reading->file;
    const char *const profiles[] = {file->profile, file->time_profile};
    return application_profile_load_file(reading->profile, file->path, file->input,
                                         (RivetStrings){profiles, file->time_profile ? 2 : 1}, job);
}

static void add_trained(Application *application, const TrainedFile *file, Job *job)
{
    ApplicationFile note = {
        .rewrite = {.input = file->input, .warnings = file->warnings, .why_left = file->why_left},
        .is_excepted = application_choose(application, file->path, job->arena) == CHOICE_EXCEPTED};
    note.rewrite.entry.path = file->path;
    const char *error =
        file->profile && training_has_profile(file->profile)
            ? step_run(read_counters, &(CounterReading){&application->profile, file}, NULL, job)
            : NULL;
    if (error)
        note.rewrite.why_left = arena_format(job->arena, "its counts cannot be used: %s",
                                             file_rewrite_retell(&note.rewrite, error, job->arena));
    VEC_PUSH(job->arena, &application->notes, note);
}

/* Both ways of training add to the profile what they saw, even if the command failed. */
static bool train_with_counters(ApplicationTraining *training, Job *job)
{
    TrainingRequest request = {training->options, training->folder, choose_input, training};
    TrainedFileVec files = {0};
    TimeTable time = {0};
    json_string(&job->json, "profiler", "instrumentation");
    bool has_succeeded = train_loaded_files(&request, &files, &time, job);
    if (!has_succeeded && !training->options->save_profile)
        return false;
    job_step(job, "read profiles");
    ApplicationProfile *profile = &training->application.profile;
    uint64_t earlier = application_profile_work(profile).branches;
    VEC_EACH (file, &files)
        add_trained(&training->application, file, job);
    if (time.count)
        time_add(&time, TIME_COVERAGE, (Bytes){0},
                 application_profile_work(profile).branches - earlier, job->arena);
    application_profile_append(profile, &(ApplicationProfile){.time = time});
    return has_succeeded;
}

static bool train_with_samples(ApplicationTraining *training, Job *job)
{
    const RivetAutoOptions *options = training->options;
    const char *recording = arena_format(job->arena, "%s/recording", training->folder);
    Launch launch = training_launch(options, job);
    VEC_APPEND(job->arena, &launch.arguments, options->command.items, options->command.count);
    RecordOutcome outcome;
    job_step(job, "train");
    if (!record_run(&(RecordRequest){.output = recording, .launch = &launch}, &outcome, job))
        return false;
    json_string(&job->json, "profiler",
                outcome.method == RIVET_RECORD_TIMER ? "timer" : "branches");
    job_step(job, "read profiles");
    if (outcome.path
        && !application_profile_load(&training->application.profile,
                                     (RivetStrings){&outcome.path, 1}, (FileSearch){0}, job))
        return false;
    if (!outcome.command_problem)
        buffer_printf(&job->summary, "trained with %s\n", record_method_phrase(outcome.method));
    return training_judge(options, outcome.command_problem, job);
}

static bool check_saved_profile(const ApplicationTraining *training, Job *job)
{
    const RivetAutoOptions *options = training->options;
    char folder[PATH_MAX];
    if (options->profile_format == RIVET_FORMAT_FDATA
        || options->profile_format == RIVET_FORMAT_YAML)
        return job_fail(job,
                        "--all saves the profile of a whole application, which has one format\n"
                        "leave --profile-format out");
    if (!options->save_profile)
        return true;
    const char *parent = parent_path(options->save_profile, job->arena);
    if (realpath(parent, folder) && path_is_within(folder, training->application.draft.destination))
        return job_fail(job, "%s is in the folder that --all replaces\nsave the profile elsewhere",
                        options->save_profile);
    return true;
}

static bool write_profile(Job *job, const void *argument)
{
    ApplicationTraining *training = *(ApplicationTraining *const *)argument;
    return write_whole_file(training->options->save_profile,
                            application_profile_encode(&training->application.profile, job), job);
}

/* In a job of its own, since this one may have failed already. */
static bool save_profile(ApplicationTraining *training, Job *job)
{
    if (!training->options->save_profile || !training->application.profile.builds.count)
        return true;
    const char *error = step_run(write_profile, (const void *)&training, NULL, job);
    return !error || job_fail(job, "%s", error);
}

bool train_application(const RivetAutoOptions *options, Job *job)
{
    ApplicationTraining training = {options, .job = job};
    ApplicationRequest request = {options->optimize, NULL, options->under, options->except};
    if (!application_begin(&request, &training.application, job)
        || !check_saved_profile(&training, job) || !(training.folder = folder_make_temporary(job)))
        return false;
    bool has_succeeded = options->profiler == RIVET_PROFILER_SAMPLE
                             ? train_with_samples(&training, job)
                             : train_with_counters(&training, job);
    return save_profile(&training, job) && has_succeeded
           && application_finish(
               &training.application,
               arena_format(job->arena,
                            "the training command, %s, loaded no file that can be optimised\n"
                            "give it some work%s",
                            options->command.items[0],
                            options->under.count ? ", and check --under" : ""),
               job);
}
