#include "rivet/auto.h"

#include "commands/install/installed.h"
#include "commands/loaded_files.h"
#include "commands/outputs.h"
#include "commands/steps.h"
#include "commands/training.h"
#include "commands/training/subject.h"
#include "plan/passes.h"
#include "record/record.h"
#include "rivet/convert.h"
#include "rivet/instrument.h"

static bool run_step(bool (*work)(Job *job, const void *argument), const void *argument, Job *job)
{
    const char *error = step_try(work, argument, job);
    return !error || job_fail(job, "%s", error);
}

static bool try_creating(Job *job, const void *path)
{
    return output_create(path, 0, job);
}

/* Training may take hours, so what can be checked is checked before it. */
static bool check_options(const RivetAutoOptions *options, RivetOptimizeOptions *optimize, Job *job)
{
    if (!job_read_options(job, options->optimize, optimize, sizeof *optimize))
        return false;
    if (!optimize->input != options->all_files || !optimize->output || !options->command.count)
        return job_fail(job, "a binary, an output and a command are needed\n"
                             "set `optimize->input`, `optimize->output` and `command`");
    if (options->profiler > RIVET_PROFILER_SAMPLE)
        return job_fail(job, "the profiler is unknown\nset `profiler` to a RivetProfiler");
    Passes passes;
    return optimize_read_settings(optimize, &passes, job)
           && (options->all_files || run_step(try_creating, optimize->output, job))
           && (!options->save_profile || run_step(try_creating, options->save_profile, job));
}

typedef struct {
    const char *profile;       /* NULL if nothing was counted */
    const char *time_profile;  /* NULL, or the time that goes with it */
    const char *problem;       /* the command's, as from process_run */
    const char *why_not;       /* NULL, or why the binary was not counted although it was loaded */
    const char *name, *phrase; /* of the profiler */
} BinaryTraining;

static void free_result(void *result)
{
    rivet_result_free(result);
}

static WordVec profiles_of(const BinaryTraining *training, Arena *arena)
{
    WordVec profiles = {0};
    VEC_PUSH(arena, &profiles, training->profile);
    if (training->time_profile)
        VEC_PUSH(arena, &profiles, training->time_profile);
    return profiles;
}

static bool save_profile(const RivetAutoOptions *options, const BinaryTraining *training, Job *job)
{
    if (!options->save_profile || !training->profile)
        return true;
    WordVec profiles = profiles_of(training, job->arena);
    RivetSettings settings = {
        .size = sizeof settings, .threads = job->thread_count, .cancel = job->settings.cancel};
    RivetConvertOptions convert = {.size = sizeof convert,
                                   .input = options->optimize->input,
                                   .output = options->save_profile,
                                   .profiles = {profiles.items, profiles.count},
                                   .format = options->profile_format,
                                   .debug_file = options->optimize->debug_file};
    RivetResult *result = rivet_convert(&convert, &settings);
    job_defer(job, free_result, result);
    job_stop_if_cancelled(job);
    return !rivet_result_error(result) || job_fail(job, "%s", rivet_result_error(result));
}

static bool train_by_sampling(const RivetAutoOptions *options, const TrainedBinary *subject,
                              BinaryTraining *training, Job *job)
{
    Launch launch = training_launch(options, job);
    const char *profile = arena_format(job->arena, "%s/recording", subject->folder);
    RecordOutcome outcome = {0};
    job_step(job, "train");
    if (!subject_prepare_launch(subject, options->command, &launch, job)
        || !record_run(&(RecordRequest){profile, &launch, .method = RIVET_RECORD_BEST}, &outcome,
                       job))
        return false;
    *training =
        (BinaryTraining){outcome.path, .problem = outcome.command_problem,
                         .name = outcome.method == RIVET_RECORD_TIMER ? "timer" : "branches",
                         record_method_phrase(outcome.method)};
    return true;
}

static bool train_under_supervisor(const RivetAutoOptions *options, const TrainedBinary *subject,
                                   BinaryTraining *training, Job *job)
{
    Launch launch = training_launch(options, job);
    TrainedFile file;
    if (!subject_prepare_launch(subject, options->command, &launch, job)
        || !train_one_file(options, subject->folder, subject->original, &launch, &file,
                           &training->problem, job))
        return false;
    VEC_EACH (warning, &file.warnings)
        job_warn(job, "%s", *warning);
    training->profile = file.profile;
    training->time_profile = file.time_profile;
    training->why_not = file.why_left;
    return true;
}

/* An emulator reads the binary as any other program would, so the command has to name the copy. */
static bool train_in_emulator(const RivetAutoOptions *options, TrainedBinary subject,
                              BinaryTraining *training, Job *job)
{
    Launch launch = training_launch(options, job);
    training->profile = arena_format(job->arena, "%s/counts", subject.folder);
    subject_name_copy(&subject, job);
    StandInRequest request = {options, options->optimize->input, subject.trained,
                              .counter_file = training->profile};
    job_step(job, "instrument");
    if (!run_step(training_instrument, &request, job)
        || !subject_prepare_launch(&subject, options->command, &launch, job))
        return false;
    VEC_PUSH(job->arena, &launch.changes, "RIVET_PROFILE");
    job_step(job, "train");
    training->problem = process_run(&launch, job).problem;
    return true;
}

static bool train(const RivetAutoOptions *options, const TrainedBinary *subject,
                  BinaryTraining *training, Job *job)
{
    *training = (BinaryTraining){.name = "instrumentation", .phrase = "instrumentation"};
    if (options->profiler == RIVET_PROFILER_SAMPLE)
        return train_by_sampling(options, subject, training, job);
    if (subject->image->header->e_machine == HOST_MACHINE)
        return train_under_supervisor(options, subject, training, job);
    return train_in_emulator(options, *subject, training, job);
}

static bool conclude(const RivetAutoOptions *options, const BinaryTraining *training, Job *job)
{
    const char *input = options->optimize->input;
    if (!training->problem)
        buffer_printf(&job->summary, "trained with %s\n", training->phrase);
    json_string(&job->json, "profiler", training->name);
    bool has_succeeded = training_judge(options, training->problem, job);
    if (!save_profile(options, training, job) || !has_succeeded)
        return false;
    if (training->why_not)
        return job_fail(job, "%s has no profile, since %s\n%s was not written", input,
                        training->why_not, options->optimize->output);
    return training->profile
           || job_fail(job,
                       "the training command, %s, did not run %s\n"
                       "write {} where the command names the binary",
                       printable(job->arena, options->command.items[0]), input);
}

static bool optimize_with(RivetOptimizeOptions options, const BinaryTraining *training, Job *job)
{
    WordVec profiles = profiles_of(training, job->arena);
    VEC_APPEND(job->arena, &profiles, options.profiles.items, options.profiles.count);
    options.profiles = (RivetStrings){profiles.items, profiles.count};
    return optimize_binary(&options, &(OptimizeFigures){0}, job);
}

static bool train_binary(const RivetAutoOptions *given, Job *job)
{
    RivetOptimizeOptions optimize = *given->optimize;
    RivetAutoOptions adjusted = *given, *options = &adjusted;
    options->optimize = &optimize;
    Image image;
    TrainedBinary subject;
    BinaryTraining training;
    if (!image_open(options->optimize->input, &image, job) || !subject_begin(&image, &subject, job))
        return false;
    /* Where `rivet install` has put an output, its original is what gets optimised anew. */
    const char *kept = installed_original(NULL, subject.original, job);
    optimize.input = kept ? kept : optimize.input;
    if (!train(options, &subject, &training, job))
        return false;
    if (training.profile && !training_has_profile(training.profile))
        training.profile = NULL;
    return conclude(options, &training, job) && optimize_with(*options->optimize, &training, job);
}

static bool train_and_optimize(Job *job, const void *given)
{
    RivetAutoOptions options;
    RivetOptimizeOptions optimize;
    if (!job_read_options(job, given, &options, sizeof options)
        || !check_options(&options, &optimize, job))
        return false;
    options.optimize = &optimize;
    if (!outputs_check_auto(&options, job))
        return false;
    return options.all_files ? train_application(&options, job) : train_binary(&options, job);
}

RivetResult *rivet_auto(const RivetAutoOptions *options, const RivetSettings *settings)
{
    return job_run(settings, train_and_optimize, options);
}
