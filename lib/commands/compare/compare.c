#include "rivet/compare.h"

#include "commands/compare/contestants.h"
#include "commands/compare/interval.h"
#include "support/clock.h"

#include <math.h>
#include <sys/wait.h>

enum {
    /* How long a comparison goes on by default, if it has come to no verdict sooner. */
    USUAL_SECONDS = 60,
    /* The fewest rounds in which a program may lose one by chance, and still be found faster. */
    USUAL_LEAST_ROUNDS = 12,
    /* When a run behaves unlike the original, the original is run again, to see whether it varies
     * in the same way. LEAST_CHECKS such runs are always made, and more for up to CHECK_SECONDS. */
    LEAST_CHECKS = 2,
    MOST_CHECKS = 100,
    CHECK_SECONDS = 3,
    /* A run is taken to hang if it is both this much longer and this many times as long. */
    HANG_SECONDS = 60,
    HANG_FACTOR = 20,
    /* More updates of the progress line would only flicker. */
    PROGRESS_A_SECOND = 5,
};

static const char *const STREAM_NAMES[PRINTED_COUNT] = {"standard output", "standard error"};

typedef struct {
    SortedFigures seconds, figures;
    uint64_t peak_bytes;
} SideCosts;

/* What the original has been seen to do. */
typedef struct {
    Trial first;
    bool varies[PRINTED_COUNT];
    VEC(int) statuses;
    double longest;
} Habits;

typedef struct {
    const RivetCompareOptions *options;
    Contestant contestants[SIDE_COUNT];
    Habits habits;
    SideCosts costs[SIDE_COUNT];
    SortedFigures ratios;
    bool was_interrupted;
} Contest;

static bool has_status(const Habits *habits, int status)
{
    VEC_EACH (seen, &habits->statuses)
        if (*seen == status)
            return true;
    return false;
}

static void learn(Habits *habits, const Trial *trial, Arena *arena)
{
    if (!habits->statuses.count)
        habits->first = *trial;
    if (!has_status(habits, trial->status))
        VEC_PUSH(arena, &habits->statuses, trial->status);
    for (size_t i = 0; i < PRINTED_COUNT; i++)
        habits->varies[i] |= !printed_alike(trial->printed[i], habits->first.printed[i]);
    habits->longest = MAX(habits->longest, trial->seconds);
}

/* What a run did that the original has not been seen to do, or NULL. */
static const char *difference_of(const Habits *habits, const Trial *trial)
{
    if (!has_status(habits, trial->status))
        return "exit status";
    for (size_t i = 0; i < PRINTED_COUNT; i++)
        if (!habits->varies[i] && !printed_alike(trial->printed[i], habits->first.printed[i]))
            return STREAM_NAMES[i];
    return NULL;
}

static const char *describe_end(const Trial *trial, Arena *arena)
{
    bool was_killed = WIFSIGNALED(trial->status);
    return arena_format(
        arena, "%s %d%s%s", was_killed ? "was killed by signal" : "exited with status",
        was_killed ? WTERMSIG(trial->status) : WEXITSTATUS(trial->status),
        trial->last_error[0] ? ", after it said: " : "", printable(arena, trial->last_error));
}

/* False also if it was interrupted. */
static bool run_side(Contest *contest, size_t side, Trial *trial, Job *job)
{
    unsigned most_seconds = side == SIDE_ORIGINAL
                                ? 0
                                : HANG_SECONDS + (unsigned)(HANG_FACTOR * contest->habits.longest);
    if (!trial_run(&contest->contestants[side], most_seconds, trial, job))
        return false;
    contest->was_interrupted |= trial->was_interrupted;
    if (side == SIDE_ORIGINAL && !trial->was_interrupted)
        learn(&contest->habits, trial, job->arena);
    return !trial->was_interrupted;
}

static bool check_behaviour(Contest *contest, const Trial *trial, Job *job)
{
    const Habits *habits = &contest->habits;
    double end = monotonic_seconds() + CHECK_SECONDS;
    for (unsigned checks = 0; difference_of(habits, trial); checks++) {
        if (checks == MOST_CHECKS || (checks >= LEAST_CHECKS && monotonic_seconds() > end))
            return job_fail(job,
                            "the command's %s differs %s, and is the same each time %s\n"
                            "%s it %s\nrun it both ways to see the difference",
                            difference_of(habits, trial), contest->contestants[SIDE_OPTIMIZED].name,
                            contest->contestants[SIDE_ORIGINAL].name,
                            contest->contestants[SIDE_OPTIMIZED].name,
                            describe_end(trial, job->arena));
        if (!run_side(contest, SIDE_ORIGINAL, &(Trial){0}, job))
            return false;
    }
    return true;
}

static bool check_figure(const Contest *contest, size_t side, const Trial *trial, Job *job)
{
    return !contest->options->figure || trial->figure
           || job_fail(job,
                       "the command, %s, printed no number above 0 for the pattern '%s'\nit %s\n"
                       "put a group around a plain number, as in 'tps = ([0-9.]+)'",
                       contest->contestants[side].name,
                       printable(job->arena, contest->options->figure),
                       describe_end(trial, job->arena));
}

/* These runs fill the caches, and are not counted. */
static bool warm_up(Contest *contest, Job *job)
{
    enum { CANNOT_EXECUTE = 126 }; /* from here up, a shell could not run it, or saw it killed */
    const char *name = contest->contestants[SIDE_ORIGINAL].name;
    Trial trial;
    job_step(job, "warm up");
    if (!run_side(contest, SIDE_ORIGINAL, &trial, job))
        return false;
    if (WIFSIGNALED(trial.status) || WEXITSTATUS(trial.status) >= CANNOT_EXECUTE)
        return job_fail(job, "the command, %s, %s\ngive one that works", name,
                        describe_end(&trial, job->arena));
    if (trial.status)
        job_warn(job, "the command, %s, %s\ncheck that it does the work that is to be measured",
                 name, describe_end(&trial, job->arena));
    return check_figure(contest, SIDE_ORIGINAL, &trial, job)
           && run_side(contest, SIDE_OPTIMIZED, &trial, job)
           && check_behaviour(contest, &trial, job);
}

static bool run_round(Contest *contest, size_t first, Job *job)
{
    Trial trials[SIDE_COUNT];
    const Trial *old = &trials[SIDE_ORIGINAL], *new = &trials[SIDE_OPTIMIZED];
    if (!run_side(contest, first, &trials[first], job)
        || !run_side(contest, !first, &trials[!first], job) || !check_behaviour(contest, new, job)
        || !check_figure(contest, SIDE_ORIGINAL, old, job)
        || !check_figure(contest, SIDE_OPTIMIZED, new, job))
        return false;
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        SideCosts *costs = &contest->costs[side];
        figures_insert(&costs->seconds, trials[side].seconds, job->arena);
        figures_insert(&costs->figures, trials[side].figure, job->arena);
        costs->peak_bytes = MAX(costs->peak_bytes, trials[side].peak_bytes);
    }
    const RivetCompareOptions *options = contest->options;
    double ratio = !options->figure           ? old->seconds / new->seconds
                   : options->lower_is_better ? old->figure / new->figure
                                              : new->figure / old->figure;
    figures_insert(&contest->ratios, ratio, job->arena);
    return true;
}

static RatioInterval interval_so_far(const Contest *contest)
{
    bool is_as_planned = contest->ratios.count == contest->options->rounds;
    return interval_of_median(&contest->ratios, is_as_planned ? LOOKS_ONCE : LOOKS_EVERY_ROUND);
}

static bool is_over(const Contest *contest, double elapsed)
{
    const RivetCompareOptions *options = contest->options;
    if (options->rounds)
        return contest->ratios.count == options->rounds;
    if (interval_verdict(interval_so_far(contest)) != GAIN_UNDECIDED)
        return true;
    if (options->seconds)
        return elapsed >= options->seconds;
    return elapsed >= USUAL_SECONDS && contest->ratios.count >= USUAL_LEAST_ROUNDS;
}

static const char *describe_ratio(const Contest *contest, Arena *arena)
{
    RatioInterval interval = interval_so_far(contest);
    return arena_format(arena, "%.3f times as fast%s", figures_median(&contest->ratios),
                        interval.low ? arena_format(arena, ", 95%% interval %.3f to %.3f",
                                                    interval.low, interval.high)
                                     : "");
}

static void run_rounds(Contest *contest, double start, Job *job)
{
    uint64_t coin = monotonic_nanoseconds();
    job_step(job, "compare");
    for (double shown = 0; run_round(contest, random_next(&coin) & 1, job);) {
        double now = monotonic_seconds();
        if (is_over(contest, now - start))
            return;
        if (now - shown < 1.0 / PROGRESS_A_SECOND)
            continue;
        shown = now;
        job_progress(job, arena_format(job->arena, "round %zu, %.0f s: %s", contest->ratios.count,
                                       now - start, describe_ratio(contest, job->arena)));
    }
}

static void report_side(const Contest *contest, size_t side, Job *job)
{
    static const char *const KEYS[SIDE_COUNT] = {"original", "optimized"};
    const SideCosts *costs = &contest->costs[side];
    json_begin_object(&job->json, KEYS[side]);
    buffer_printf(&job->summary, "  %s: ", contest->contestants[side].name);
    if (contest->options->figure) {
        buffer_printf(&job->summary, "figure %g, ", figures_median(&costs->figures));
        json_number(&job->json, "figure", figures_median(&costs->figures));
    }
    buffer_printf(&job->summary, "%.4g s, peak memory %.1f MiB\n", figures_median(&costs->seconds),
                  (double)costs->peak_bytes / (1 << 20));
    json_number(&job->json, "seconds", figures_median(&costs->seconds));
    json_count(&job->json, "peak_bytes", costs->peak_bytes);
    json_end_object(&job->json);
}

static void report_output(const Habits *habits, Job *job)
{
    json_bool(&job->json, "output_compared", !habits->varies[PRINTED_OUTPUT]);
    for (size_t i = 0; i < PRINTED_COUNT; i++)
        if (habits->varies[i])
            buffer_printf(&job->summary, "  the original's own %s varies, so it was not compared\n",
                          STREAM_NAMES[i]);
    if (!habits->varies[PRINTED_OUTPUT] && !habits->varies[PRINTED_ERRORS])
        buffer_puts(&job->summary, "  the output and the exit status are the same\n");
}

static void report(const Contest *contest, Job *job)
{
    static const struct {
        const char *word, *phrase;
    } VERDICTS[] = {[GAIN_UNDECIDED] = {"no_difference", "no difference was shown"},
                    [GAIN_NONE] = {"no_difference", "no difference of 1% or more"},
                    [GAIN_FASTER] = {"faster", "faster"},
                    [GAIN_SLOWER] = {"slower", "slower"}};
    RatioInterval interval = interval_so_far(contest);
    GainVerdict verdict = interval_verdict(interval);
    size_t rounds = contest->ratios.count;
    buffer_printf(&job->summary, "%s: %s, in %zu round%s\n", VERDICTS[verdict].phrase,
                  describe_ratio(contest, job->arena), rounds, rounds == 1 ? "" : "s");
    json_string(&job->json, "verdict", VERDICTS[verdict].word);
    json_bool(&job->json, "decided", verdict != GAIN_UNDECIDED);
    json_number(&job->json, "ratio", figures_median(&contest->ratios));
    if (interval.low) {
        json_begin_array(&job->json, "interval");
        json_number(&job->json, NULL, interval.low);
        json_number(&job->json, NULL, interval.high);
        json_end_array(&job->json);
    } else {
        job_warn(job, "there were too few rounds for an interval\ngive --rounds 6 or more, or "
                      "allow time for 7");
    }
    json_count(&job->json, "rounds", rounds);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        report_side(contest, side, job);
    report_output(&contest->habits, job);
}

static bool check_options(const RivetCompareOptions *options, Job *job)
{
    bool has_files = options->original && options->optimized;
    if (!options->command.count
        || (options->folder ? options->original || options->optimized : !has_files))
        return job_fail(job, "comparing takes a command, and a folder or two files\n"
                             "set `command`, and either `folder`, or `original` and `optimized`");
    if (options->seconds && options->rounds)
        return job_fail(job, "both a time and a number of rounds are given\ngive one of them");
    return options->figure || !options->lower_is_better
           || job_fail(job, "there is no figure for which lower is better\nset `figure`");
}

static bool compare(Job *job, const void *given)
{
    RivetCompareOptions options;
    Contest contest = {.options = &options};
    double start = monotonic_seconds();
    if (!job_read_options(job, given, &options, sizeof options) || !check_options(&options, job)
        || !contestants_prepare(&options, contest.contestants, job))
        return false;
    if (warm_up(&contest, job))
        run_rounds(&contest, start, job);
    if (!job->error && contest.ratios.count)
        report(&contest, job);
    if (contest.was_interrupted)
        job_fail(job, "the comparison was interrupted\nrun it again for a full result");
    return !job->error;
}

RivetResult *rivet_compare(const RivetCompareOptions *options, const RivetSettings *settings)
{
    return job_run(settings, compare, options);
}
