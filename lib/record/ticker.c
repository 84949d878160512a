#include "record/ticker.h"

#include "formats/perf/spaces.h"
#include "record/ring.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    /* A prime, so as not to keep step with the command's timers. It gives FEWEST_TICKS in 10 ms. */
    FREQUENCY = 9973,
    /* A ring also wakes the thread when it is half full. */
    DRAIN_MILLISECONDS = 200,
    /* A ring and an event for each processor, and as many again are left for training. */
    DESCRIPTORS_PER_PROCESSOR = 4,
    HUGE_PAGE_SIZE = 2 << 20,
    INODE_DIGITS = 16,  /* a file's key is its inode, then its path */
    GENERATED_CODE = 0, /* its index among the files */
};

/* Lost records may be mappings, without which later ticks land in no file. */
static const double MOST_LOST_SHARE = 0.02;

struct Ticker {
    RingSet rings;
    const char *problem;
    pthread_t thread;
    bool is_running, has_failed;
    int stop_signal;

    /* The thread's. */
    Arena arena;
    Spaces spaces;
    TickedFileVec files;
    StringMap file_index;
    uint64_t *sample_ends, *change_ends; /* by ring: how far it has been read for each */
    uint64_t sequence, ticks, lost;
};

static uint32_t file_of(Ticker *ticker, const MappingStart *mapping, const char *path)
{
    static const char DELETED[] = " (deleted)";
    size_t length = strlen(path);
    bool is_deleted = length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED);
    /* Shared memory, such as a memfd, shows as a deleted file. */
    bool is_memory = is_deleted
                     && (starts_with(path, "/memfd:") || starts_with(path, "/dev/zero")
                         || starts_with(path, "/SYSV"));
    if (is_memory || (!mapping->inode && strcmp(path, "[vdso]") != 0))
        return GENERATED_CODE;
    char key[INODE_DIGITS + PATH_MAX + 1];
    length = (size_t)snprintf(key, sizeof key, "%0*" PRIx64 "%.*s", INODE_DIGITS, mapping->inode,
                              (int)(length - (is_deleted ? strlen(DELETED) : 0)), path);
    uint32_t index = string_map_get(&ticker->file_index, key, length);
    if (index != NO_INDEX)
        return index;
    const char *kept = arena_string(&ticker->arena, key, length);
    index = (uint32_t)ticker->files.count;
    *string_map_slot(&ticker->arena, &ticker->file_index, kept, length) = index;
    VEC_PUSH(&ticker->arena, &ticker->files,
             (TickedFile){kept + INODE_DIGITS, makedev(mapping->major, mapping->minor),
                          .inode = mapping->inode});
    return index;
}

static void take_mapping(Ticker *ticker, const Ring *ring, uint64_t position, size_t size,
                         Moment when)
{
    MappingStart mapping;
    char path[PATH_MAX + 1] = "";
    ring_read(ring, position, sizeof mapping, &mapping);
    ring_read(ring, position + sizeof mapping,
              MIN(size - sizeof mapping - sizeof(RecordTrailer), PATH_MAX), path);
    Range range = {mapping.start, mapping.start + mapping.size};
    uint32_t file = file_of(ticker, &mapping, path);
    spaces_map(&ticker->spaces, mapping.pid, when,
               (Region){range, mapping.offset - mapping.start, file,
                        file == GENERATED_CODE && (range.start | range.end) % HUGE_PAGE_SIZE == 0});
}

static void take_change(Ticker *ticker, const Ring *ring, uint64_t position,
                        struct perf_event_header header)
{
    union {
        struct {
            uint32_t pid, parent;
        } task;
        struct {
            uint64_t event, count;
        } loss;
    } body;
    RecordTrailer trailer;
    ring_read(ring, position + sizeof header, sizeof body, &body);
    ring_read(ring, position + header.size - sizeof trailer, sizeof trailer, &trailer);
    Moment when = {trailer.time, ticker->sequence++};
    if (header.type == PERF_RECORD_MMAP2)
        take_mapping(ticker, ring, position, header.size, when);
    else if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC)
        spaces_exec(&ticker->spaces, body.task.pid, when);
    else if (header.type == PERF_RECORD_FORK && body.task.pid != body.task.parent)
        spaces_fork(&ticker->spaces, body.task.pid, when, body.task.parent);
    else if (header.type == PERF_RECORD_LOST)
        ticker->lost += body.loss.count;
}

static void take_tick(Ticker *ticker, const Ring *ring, uint64_t position)
{
    SampleStart sample;
    ring_read(ring, position, sizeof sample, &sample);
    spaces_enter(&ticker->spaces, sample.pid, (Moment){sample.time, ticker->sequence});
    Region region = spaces_find(&ticker->spaces, sample.address);
    uint32_t index = region.module == NO_INDEX ? GENERATED_CODE : region.module;
    TickedFile *file = &ticker->files.items[index];
    ticker->ticks++;
    file->ticks++;
    if (index == GENERATED_CODE)
        return;
    uint64_t offset = sample.address + region.bias;
    uint32_t *slot = int_map_slot(&ticker->arena, &file->sample_index, offset);
    if (*slot == NO_INDEX) {
        *slot = (uint32_t)file->samples.count;
        VEC_PUSH(&ticker->arena, &file->samples, (Sample){offset, 0});
    }
    file->samples.items[*slot].count++;
}

/* A tick's mapping may be in another processor's ring, but it got there first. So the ends of the
 * ticks are fixed, then all changes are read, and only then those ticks. */
static void drain(Ticker *ticker)
{
    const Ring *rings = ticker->rings.all.items;
    size_t count = ticker->rings.all.count;
    struct perf_event_header header;
    for (size_t i = 0; i < count; i++)
        ticker->sample_ends[i] = ring_head(&rings[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t *at = &ticker->change_ends[i];
        for (uint64_t end = ring_head(&rings[i]); *at < end; *at += header.size) {
            ring_read(&rings[i], *at, sizeof header, &header);
            if (header.type != PERF_RECORD_SAMPLE)
                take_change(ticker, &rings[i], *at, header);
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (uint64_t at = ring_tail(&rings[i]); at < ticker->sample_ends[i]; at += header.size) {
            ring_read(&rings[i], at, sizeof header, &header);
            if (header.type == PERF_RECORD_SAMPLE)
                take_tick(ticker, &rings[i], at);
        }
        ring_release(&rings[i], ticker->sample_ends[i]);
    }
}

static void drain_until_stopped(void *argument)
{
    Ticker *ticker = argument;
    size_t count = ticker->rings.all.count;
    struct pollfd *sources = ARENA_NEW(&ticker->arena, struct pollfd, count + 1);
    for (size_t i = 0; i < count; i++)
        sources[i] = (struct pollfd){ticker->rings.all.items[i].descriptor, POLLIN, 0};
    sources[count] = (struct pollfd){ticker->stop_signal, POLLIN, 0};
    ticker->sample_ends = ARENA_NEW(&ticker->arena, uint64_t, count);
    ticker->change_ends = ARENA_NEW(&ticker->arena, uint64_t, count);
    VEC_PUSH(&ticker->arena, &ticker->files, (TickedFile){.path = ""});
    while (!sources[count].revents) {
        poll(sources, count + 1, DRAIN_MILLISECONDS);
        drain(ticker);
    }
}

static void *run_ticker(void *argument)
{
    Ticker *ticker = argument;
    ticker->has_failed = !run_recoverably(drain_until_stopped, ticker);
    return NULL;
}

static void stop_sampling(Ticker *ticker)
{
    rings_stop(&ticker->rings);
    if (ticker->is_running) {
        eventfd_write(ticker->stop_signal, 1);
        pthread_join(ticker->thread, NULL);
    }
    if (ticker->stop_signal >= 0)
        close(ticker->stop_signal);
    ticker->is_running = false;
    ticker->stop_signal = -1;
    rings_close(&ticker->rings);
}

static void end_ticker(void *ticker)
{
    stop_sampling(ticker);
    arena_destroy(&((Ticker *)ticker)->arena);
}

/* It inherits the mask, and so leaves signals to the caller's threads. */
static bool start_thread(Ticker *ticker)
{
    sigset_t all, mask;
    sigfillset(&all);
    ticker->stop_signal = eventfd(0, EFD_CLOEXEC);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    ticker->is_running =
        ticker->stop_signal >= 0 && !pthread_create(&ticker->thread, NULL, run_ticker, ticker);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return ticker->is_running;
}

/* The calling thread's own events stay off. A command inherits them, and exec turns those on. */
static bool start_sampling(Ticker *ticker, Job *job)
{
    struct rlimit limit;
    TickEvent event;
    if (!getrlimit(RLIMIT_NOFILE, &limit)
        && limit.rlim_cur < DESCRIPTORS_PER_PROCESSOR * (rlim_t)sysconf(_SC_NPROCESSORS_CONF))
        return event_fail(EMFILE, "the command", job);
    if (!event_choose(RIVET_RECORD_TIMER, FREQUENCY, false, &event, job)
        || !rings_open(&ticker->rings, job))
        return false;
    if (!start_thread(ticker))
        return job_fail(job, "cannot start a thread to sample with\nraise `ulimit -u`");
    event.attr.enable_on_exec = true;
    int error = rings_follow(&ticker->rings, &event.attr, 0, job->arena);
    return !error || event_fail(error, "the command", job);
}

Ticker *ticker_start(Job *job)
{
    Ticker *ticker = ARENA_NEW(job->arena, Ticker, 1);
    *ticker = (Ticker){.stop_signal = -1, .spaces.arena = &ticker->arena};
    job_defer(job, end_ticker, ticker);
    if (start_sampling(ticker, job))
        return ticker;
    const char *error = job->error;
    job->error = NULL;
    stop_sampling(ticker);
    size_t cause = strcspn(error, "\n");
    ticker->problem = arena_format(job->arena, "rivet %.*s; %s", (int)cause, error,
                                   error + cause + (error[cause] != 0));
    return ticker;
}

const char *ticker_stop(Ticker *ticker, TickedFileVec *files)
{
    stop_sampling(ticker);
    if (ticker->has_failed)
        give_up();
    *files = ticker->files;
    if (ticker->problem)
        return ticker->problem;
    if ((double)ticker->lost > MOST_LOST_SHARE * (double)ticker->ticks)
        return "rivet fell behind the samples, and the kernel dropped some";
    return NULL;
}
