#include "commands/training.h"

#include "support/text.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

/* A request to stop is noticed within 10 ms, which a person cannot tell from at once. */
enum { STOP_POLL_NANOSECONDS = 10000000, SECOND_NANOSECONDS = 1000000000 };

typedef struct {
    char text[4096]; /* outside the arena, which could give up while the result is held */
    bool has_failed;
} StepError;

static void run_step(const RivetSettings *settings, bool (*work)(Job *job, const void *argument),
                     const void *argument, StepError *error)
{
    RivetResult *result = job_run(settings, work, argument);
    error->has_failed = rivet_result_error(result);
    snprintf(error->text, sizeof error->text, "%s",
             error->has_failed ? rivet_result_error(result) : "");
    rivet_result_free(result);
}

static const char *keep_error(const StepError *error, Job *job)
{
    job_stop_if_cancelled(job);
    return error->has_failed ? arena_string(job->arena, error->text, strlen(error->text)) : NULL;
}

typedef struct {
    Job *job;
    WordVec *warnings;
    bool must_stop;
    sem_t is_done;
} WatchedStep;

/* Instrumenting a large file takes many seconds, in which process_run looks at no signal. */
static void *watch_for_stop(void *context)
{
    WatchedStep *step = context;
    struct timespec next;
    do {
        if (process_stop_is_pending() || job_is_cancelled(step->job))
            __atomic_store_n(&step->must_stop, true, __ATOMIC_RELAXED);
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += (next.tv_nsec + STOP_POLL_NANOSECONDS) / SECOND_NANOSECONDS;
        next.tv_nsec = (next.tv_nsec + STOP_POLL_NANOSECONDS) % SECOND_NANOSECONDS;
    } while (sem_timedwait(&step->is_done, &next));
    return NULL;
}

static void keep_warning(void *context, RivetEvent event, const char *text)
{
    const WatchedStep *step = context;
    if (event != RIVET_EVENT_WARNING)
        return;
    const char *warning = arena_string(step->job->arena, text, strlen(text));
    VEC_PUSH(step->job->arena, step->warnings, warning);
}

const char *training_step_during_run(bool (*work)(Job *job, const void *argument),
                                     const void *argument, WordVec *warnings, Job *job)
{
    WatchedStep step = {job, .warnings = warnings};
    pthread_t watcher;
    sem_init(&step.is_done, 0, 0);
    bool is_watched = !pthread_create(&watcher, NULL, watch_for_stop, &step);
    RivetSettings settings = {.size = sizeof settings,
                              .threads = job->thread_count,
                              .cancel = is_watched ? &step.must_stop : job->settings.cancel,
                              .listener = keep_warning,
                              .listener_data = &step};
    StepError error;
    run_step(&settings, work, argument, &error);
    sem_post(&step.is_done);
    if (is_watched)
        pthread_join(watcher, NULL);
    sem_destroy(&step.is_done);
    return keep_error(&error, job);
}

bool training_has_profile(const char *path)
{
    struct stat status;
    return !stat(path, &status) && status.st_size;
}

bool training_instrument(Job *job, const void *argument)
{
    const StandInRequest *request = argument;
    const RivetOptimizeOptions *optimize = request->options->optimize;
    return instrument_binary((RivetInstrumentOptions){.input = request->input,
                                                      .output = request->stand_in,
                                                      .profile_path = request->counter_file,
                                                      .skip_functions = optimize->skip_functions,
                                                      .only_functions = optimize->only_functions,
                                                      .literal_path = true,
                                                      .atomic = request->options->atomic,
                                                      .skip_debug_info = true,
                                                      .debug_file = optimize->debug_file},
                             request->settings, job);
}

Launch training_launch(const RivetAutoOptions *options, Job *job)
{
    (void)job;
    return (Launch){.streams =
                        options->stdout_to_stderr ? STREAMS_ALL_TO_STDERR : STREAMS_INHERITED};
}

static const char *advice_on_failure(const RivetAutoOptions *options)
{
    if (options->profiler == RIVET_PROFILER_SAMPLE)
        return "make the command succeed, or give --ignore-failure";
    if (options->all_files)
        return "make the command succeed, or give --ignore-failure. If it succeeds without rivet, "
               "counting disturbs a program: narrow --under, and report it";
    return "make the command succeed, or give --ignore-failure. If it succeeds without rivet, "
           "counting disturbs the program: use --sample, and report it";
}

bool training_judge(const RivetAutoOptions *options, const char *problem, Job *job)
{
    const char *command = printable(job->arena, options->command.items[0]);
    const char *output = options->optimize->output;
    if (!problem)
        return true;
    if (strcmp(problem, PROBLEM_STOPPED) == 0)
        return job_fail(job, "the training command, %s, %s\n%s was not written", command, problem,
                        output);
    if (starts_with(problem, PROBLEM_NOT_STARTED))
        return job_fail(job, "the training command, %s, %s\ncheck its name and its permissions",
                        command, problem);
    if (options->ignore_failure) {
        job_warn(job, "the training command, %s, %s", command, problem);
        return true;
    }
    return job_fail(job, "the training command, %s, %s\n%s was not written; %s", command, problem,
                    output, advice_on_failure(options));
}

const char *training_cause_of(const char *error, const char *path, Arena *arena)
{
    size_t named = starts_with(error, path) ? strlen(path) : 0;
    return arena_format(arena, "%s%.*s", named ? "it" : "", (int)strcspn(error + named, "\n"),
                        error + named);
}
