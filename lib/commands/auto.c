#include "rivet/auto.h"

#include "commands/steps.h"
#include "commands/training.h"
#include "plan/passes.h"
#include "rivet/convert.h"
#include "rivet/instrument.h"

#include <unistd.h>

typedef struct {
    const char *name; /* for JSON */
    const char *phrase;
    const char *perf_options[5];
} Method;

static const Method COUNTING = {"instrumentation", "instrumentation", {NULL}};
static const Method BRANCHES = {"branches", "branch sampling", {"-e", "cycles:u", "-j", "any,u"}};
static const Method TIMER = {"timer", "timer sampling", {"-e", "cpu-clock:u", "-c", "100000"}};

static void add_perf(const Method *method, const char *recording, Launch *launch, Arena *arena)
{
    const char *const start[] = {"perf", "record", "--quiet", "--no-buildid-cache",
                                 "-o",   recording};
    VEC_APPEND(arena, &launch->arguments, start, COUNT_OF(start));
    for (const char *const *option = method->perf_options; *option; option++)
        VEC_PUSH(arena, &launch->arguments, *option);
    VEC_PUSH(arena, &launch->arguments, "--");
}

/* NULL if perf can record in this way. */
static const char *try_perf(const Method *method, Job *job)
{
    Launch launch = {.streams = STREAMS_DISCARDED};
    add_perf(method, "-", &launch, job->arena);
    VEC_PUSH(job->arena, &launch.arguments, "true");
    return process_run(&launch, job->arena);
}

static const Method *choose_method(RivetProfiler profiler, Job *job)
{
    job_step(job, "choose profiler");
    if (profiler != RIVET_PROFILER_INSTRUMENT && !try_perf(&BRANCHES, job))
        return &BRANCHES;
    if (profiler != RIVET_PROFILER_SAMPLE)
        return &COUNTING;
    const char *problem = try_perf(&TIMER, job);
    if (problem)
        job_fail(job,
                 "cannot sample: perf %s\n"
                 "install perf and lower kernel.perf_event_paranoid, or use --instrument",
                 problem);
    return problem ? NULL : &TIMER;
}

/* Takes over a failure of a step that ran as a job of its own, and so has freed its memory. Its
 * warnings are dropped, since optimising gives them again. */
static bool adopt(RivetResult *result, Job *job)
{
    const char *error = rivet_result_error(result);
    bool succeeded = !error || job_fail(job, "%s", error);
    rivet_result_free(result);
    return succeeded;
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
    if (!optimize->input || !optimize->output || !options->command.count)
        return job_fail(job, "a binary, an output and a command are needed\n"
                             "set `optimize->input`, `optimize->output` and `command`");
    if (options->profiler > RIVET_PROFILER_SAMPLE)
        return job_fail(job, "the profiler is unknown\nset `profiler` to a RivetProfiler");
    Passes passes;
    return passes_read(optimize, &passes, job)
           && adopt(job_run(NULL, try_creating, optimize->output), job)
           && (!options->save_profile
               || adopt(job_run(NULL, try_creating, options->save_profile), job));
}

static bool make_stand_in(const RivetAutoOptions *options, const Training *training,
                          const char *profile, Job *job)
{
    job_step(job, "instrument");
    RivetSettings settings = {.size = sizeof settings, .threads = job->thread_count};
    RivetInstrumentOptions instrument = {.size = sizeof instrument,
                                         .input = options->optimize->input,
                                         .output = training->trained,
                                         .profile_path = profile,
                                         .skip_functions = options->optimize->skip_functions,
                                         .only_functions = options->optimize->only_functions,
                                         .literal_path = true,
                                         .atomic = options->atomic,
                                         .skip_debug_info = true};
    return adopt(rivet_instrument(&instrument, &settings), job);
}

static bool train(const RivetAutoOptions *options, const Method *method, const Training *training,
                  const char *profile, Job *job)
{
    job_step(job, "train");
    Launch launch = {.streams =
                         options->stdout_to_stderr ? STREAMS_ALL_TO_STDERR : STREAMS_INHERITED};
    if (method != &COUNTING)
        add_perf(method, profile, &launch, job->arena);
    if (!training_prepare(training, options->command, &launch, job))
        return false;
    const char *problem = process_run(&launch, job->arena);
    if (problem)
        return job_fail(job, "the training command, %s, %s\nmake it succeed; %s was not written",
                        options->command.items[0], problem, options->optimize->output);
    if (access(profile, F_OK))
        return job_fail(job,
                        "the training command, %s, did not run %s\n"
                        "write {} where the command names the binary",
                        options->command.items[0], options->optimize->input);
    buffer_printf(&job->summary, "trained with %s\n", method->phrase);
    json_string(&job->json, "profiler", method->name);
    return true;
}

static bool save_profile(const RivetAutoOptions *options, const char *profile, Job *job)
{
    RivetSettings settings = {.size = sizeof settings, .threads = job->thread_count};
    RivetConvertOptions convert = {.size = sizeof convert,
                                   .input = options->optimize->input,
                                   .output = options->save_profile,
                                   .profiles = {&profile, 1}};
    return !options->save_profile || adopt(rivet_convert(&convert, &settings), job);
}

static bool optimize_with(RivetOptimizeOptions options, const char *profile, Job *job)
{
    WordVec profiles = {0};
    VEC_PUSH(job->arena, &profiles, profile);
    VEC_APPEND(job->arena, &profiles, options.profiles.items, options.profiles.count);
    options.profiles = (RivetStrings){profiles.items, profiles.count};
    options.verify = true;
    return optimize_binary(&options, job);
}

static bool train_and_optimize(Job *job, const void *given)
{
    RivetAutoOptions options;
    RivetOptimizeOptions optimize;
    Image image;
    Training training;
    if (!job_read_options(job, given, &options, sizeof options)
        || !check_options(&options, &optimize, job) || !image_open(optimize.input, &image, job))
        return false;
    options.optimize = &optimize;
    const Method *method = choose_method(options.profiler, job);
    if (!method || !training_begin(&image, method == &COUNTING, &training, job))
        return false;
    const char *profile = training_file(&training, "profile", job);
    return (method != &COUNTING || make_stand_in(&options, &training, profile, job))
           && train(&options, method, &training, profile, job)
           && save_profile(&options, profile, job) && optimize_with(optimize, profile, job);
}

RivetResult *rivet_auto(const RivetAutoOptions *options, const RivetSettings *settings)
{
    return job_run(settings, train_and_optimize, options);
}
