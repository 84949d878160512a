/* The command prints into files, so that nothing of rivet's runs beside it. */
#include "commands/compare/trial.h"

#include "support/clock.h"
#include "support/hash.h"
#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { INPUT_AND_TIMER = 2 };

typedef struct {
    const Contestant *contestant;
    unsigned most_seconds;
    Trial *trial;
    Job *job;
    uint64_t *start_time; /* shared with the child */
    int descriptors[PRINTED_COUNT + INPUT_AND_TIMER];
    size_t descriptor_count;
    Bytes printed[PRINTED_COUNT];
} TrialRun;

static void release(void *context)
{
    TrialRun *run = context;
    while (run->descriptor_count)
        close(run->descriptors[--run->descriptor_count]);
    if (run->start_time)
        munmap(run->start_time, sizeof *run->start_time);
    for (size_t i = 0; i < PRINTED_COUNT; i++)
        if (run->printed[i].size)
            munmap((void *)run->printed[i].data, run->printed[i].size);
}

static int own(TrialRun *run, int descriptor)
{
    if (descriptor >= 0)
        run->descriptors[run->descriptor_count++] = descriptor;
    return descriptor;
}

static bool fail_with_errno(const char *action, const char *advice, Job *job)
{
    char text[128];
    return job_fail(job, "cannot %s: %s\n%s", action, strerror_r(errno, text, sizeof text), advice);
}

static bool open_streams(TrialRun *run, Launch *launch, Job *job)
{
    const char *folder = secure_getenv("TMPDIR");
    launch->streams = STREAMS_GIVEN;
    for (size_t i = 0; i < PRINTED_COUNT; i++) {
        char *path = arena_format(job->arena, "%s/rivet-printed.XXXXXX",
                                  folder && folder[0] ? folder : P_tmpdir);
        int file = launch->descriptors[STDOUT_FILENO + i] = own(run, mkostemp(path, O_CLOEXEC));
        if (file < 0)
            return fail_with_errno("make a file for what the command prints",
                                   "set TMPDIR to a writable folder", job);
        unlink(path);
    }
    off_t offset = run->contestant->input_offset;
    int input = launch->descriptors[STDIN_FILENO] =
        offset < 0 ? own(run, open("/dev/null", O_RDONLY | O_CLOEXEC)) : STDIN_FILENO;
    return (input >= 0 && lseek(input, MAX(offset, 0), SEEK_SET) >= 0)
           || fail_with_errno("give the command its input", "check that /dev/null is there", job);
}

/* Making the namespace and its mounts is no part of the command's time. */
static int start_clock(void *context)
{
    const TrialRun *run = context;
    const Attendant *inner = &run->contestant->launch.attendant;
    int error = inner->prepare ? inner->prepare(inner->context) : 0;
    *run->start_time = monotonic_nanoseconds();
    return error;
}

static void end_overrun(void *context)
{
    const TrialRun *run = context;
    job_fail(run->job,
             "the command was ended after %u s %s, far longer than the original takes\n"
             "it may hang: do not deploy it",
             run->most_seconds, run->contestant->name);
}

static bool attend(TrialRun *run, Launch *launch, Job *job)
{
    void *shared = mmap(NULL, sizeof *run->start_time, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        give_up();
    run->start_time = shared;
    int timer = own(run, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    launch->attendant = (Attendant){start_clock, end_overrun, .context = run, .descriptor = timer};
    return (timer >= 0
            && !timerfd_settime(timer, 0,
                                &(struct itimerspec){.it_value.tv_sec = run->most_seconds}, NULL))
           || fail_with_errno("set a timer", "raise `ulimit -n`", job);
}

static Bytes map_printed(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) || !status.st_size)
        return (Bytes){0};
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        give_up();
    return (Bytes){data, (size_t)status.st_size};
}

/* False if the line does not match. The figure is 0 if it has no plain number there. */
static bool find_figure(const regex_t *pattern, Bytes line, Buffer *copy, double *figure)
{
    regmatch_t matches[2];
    copy->size = 0;
    buffer_append(copy, line.data, line.size);
    char *text = (char *)buffer_text(copy), *end;
    if (regexec(pattern, text, COUNT_OF(matches), matches, 0))
        return false;
    bool has_group = matches[1].rm_so >= 0;
    if (has_group)
        text[matches[1].rm_eo] = 0;
    double number = strtod(text + (has_group ? matches[1].rm_so : matches[0].rm_eo), &end);
    /* A figure with a thousands separator, such as "1,234", must not be read as 1. */
    bool is_whole = end[0] != ',' || !isdigit((unsigned char)end[1]);
    *figure = is_whole && isfinite(number) && number > 0 ? number : 0;
    return true;
}

static void add_to_digest(PrintedDigest *digest, Bytes text, const char *path)
{
    digest->exact = hash_bytes(text.data, text.size, digest->exact);
    for (const uint8_t *found;
         path && (found = memmem(text.data, text.size, path, strlen(path)));) {
        size_t before = (size_t)(found - text.data);
        digest->without_path = hash_bytes(text.data, before, digest->without_path);
        text = text_after(text, before + strlen(path));
    }
    digest->without_path = hash_bytes(text.data, text.size, digest->without_path);
}

static void read_printed(const TrialRun *run, size_t stream, Arena *arena)
{
    const Contestant *contestant = run->contestant;
    Trial *trial = run->trial;
    Buffer copy = {.arena = arena};
    for (Bytes rest = run->printed[stream]; rest.size;) {
        Bytes piece = rest;
        Bytes line = contestant->figure ? text_take_line(&rest) : (rest = (Bytes){0});
        piece.size -= rest.size;
        if (!contestant->figure || !find_figure(contestant->figure, line, &copy, &trial->figure))
            add_to_digest(&trial->printed[stream], piece, contestant->path);
    }
}

static void keep_last_error(Bytes errors, Trial *trial)
{
    Bytes rest = text_after(errors, errors.size - MIN(errors.size, sizeof trial->last_error - 1));
    for (Bytes line; text_next_line(&rest, &line);)
        snprintf(trial->last_error, sizeof trial->last_error, "%.*s", (int)line.size,
                 (const char *)line.data);
}

static bool run_once(Job *job, void *context)
{
    TrialRun *run = ARENA_NEW(job->arena, TrialRun, 1);
    *run = *(const TrialRun *)context;
    job_defer(job, release, run);
    Launch launch = run->contestant->launch;
    if (!open_streams(run, &launch, job) || !attend(run, &launch, job))
        return false;
    ProcessEnd end = process_run(&launch, job);
    uint64_t nanoseconds = monotonic_nanoseconds() - *run->start_time;
    *run->trial = (Trial){.seconds = (double)nanoseconds / 1e9,
                          .peak_bytes = (uint64_t)end.usage.ru_maxrss << 10,
                          .status = end.status,
                          .was_interrupted = end.was_stopped || end.saw_interrupt};
    if (job->error || run->trial->was_interrupted)
        return !job->error;
    if (!end.has_started)
        return job_fail(job, "%s, %s, %s\ncheck its name and its permissions",
                        printable(job->arena, launch.arguments.items[0]), run->contestant->name,
                        end.problem);
    /* A figure in standard output is read last, and so wins. */
    for (size_t i = PRINTED_COUNT; i-- > 0;) {
        run->printed[i] = map_printed(launch.descriptors[STDOUT_FILENO + i]);
        read_printed(run, i, job->arena);
    }
    keep_last_error(run->printed[PRINTED_ERRORS], run->trial);
    return true;
}

bool trial_run(const Contestant *contestant, unsigned most_seconds, Trial *trial, Job *job)
{
    return job_in_scope(job, run_once, &(TrialRun){contestant, most_seconds, trial, .job = job});
}
