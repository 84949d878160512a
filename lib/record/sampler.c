#include "record/sampler.h"

#include "record/mapped_file.h"
#include "record/preemption.h"
#include "record/processes.h"
#include "support/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Samples wait for no more than this before they are in the file. */
enum { FLUSH_SIZE = 64 << 10, FLUSH_MILLISECONDS = 200 };

typedef struct {
    SamplerTeam *team;
    const Ring *ring;
    pthread_t thread;
    bool is_running, has_failed;
    Arena arena, cache;
    Emulator *emulator; /* made at the first tick, which most processors may never have */
    Standstill standstill;
    LastFolder last_folder;
    Buffer pending;
    uint64_t flush_time;
    TickCounts counts;
} Sampler;

struct SamplerTeam {
    const RingSet *rings;
    RivetRecordMethod method;
    PerfWriter *writer;
    Scheduling scheduling;
    int stop_signal;
    sem_t ready;
    VEC(Sampler) all;
};

/* The latest branch comes first. With none, the stack has one entry of zeros, as hardware writes
 * for a slot that it has not used. llvm-profgen takes a sample with no entries for a call stack. */
static void put_trace(Sampler *sampler, SampleStart start, const TakenBranch *branches,
                      size_t count)
{
    size_t entry_count = MAX(count, 1);
    start.header.size = (uint16_t)(sizeof start + sizeof(uint64_t)
                                   + entry_count * sizeof(struct perf_branch_entry));
    buffer_append(&sampler->pending, &start, sizeof start);
    buffer_le(&sampler->pending, sizeof(uint64_t), entry_count);
    struct perf_branch_entry *entries =
        (void *)buffer_extend(&sampler->pending, entry_count * sizeof *entries);
    memset(entries, 0, entry_count * sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[count - 1 - i] =
            (struct perf_branch_entry){.from = branches[i].from, .to = branches[i].to};
    sampler->counts.samples++;
    sampler->counts.branches += count;
}

/* A tick that gives no trace is still a sample of where the time went. */
static void trace_tick(Sampler *sampler, uint64_t position, size_t size)
{
    RegisterSample sample = {0};
    ring_read(sampler->ring, position, MIN(size, sizeof sample), &sample);
    if (!sampler->emulator)
        sampler->emulator = emulator_create(&sampler->arena, &sampler->cache);
    TickCounts *counts = &sampler->counts;
    StandstillVerdict verdict = standstill_begin(&sampler->standstill, &sample, position + size);
    const ForwardTrace *trace =
        verdict == THREAD_STANDS ? emulator_trace(sampler->emulator, &sampler->standstill.snapshot)
                                 : NULL;
    standstill_end(&sampler->standstill);
    if (trace && standstill_has_lasted(&sampler->standstill)) {
        counts->traces++;
        counts->cut_short += trace->is_cut_short;
        put_trace(sampler, sample.start, trace->branches, trace->count);
        return;
    }
    counts->unreadable += verdict == THREAD_UNREADABLE;
    counts->late += verdict != THREAD_UNREADABLE;
    put_trace(sampler, sample.start, NULL, 0);
}

static void copy_mapping(Sampler *sampler, uint64_t position, size_t size)
{
    MappingStart mapping;
    char path[PATH_MAX + 1] = "";
    RecordTrailer trailer;
    ring_read(sampler->ring, position, sizeof mapping, &mapping);
    ring_read(sampler->ring, position + sizeof mapping,
              MIN(size - sizeof mapping - sizeof trailer, PATH_MAX), path);
    ring_read(sampler->ring, position + size - sizeof trailer, sizeof trailer, &trailer);
    mapping_put(mapping, path, trailer, &sampler->last_folder, &sampler->pending);
}

/* A record of a fork or an exit. */
static void count_task(const uint8_t *record, TickCounts *counts)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, thread;
    } task;
    memcpy(&task, record, sizeof task);
    if (task.pid != task.thread)
        return;
    counts->forks += task.header.type == PERF_RECORD_FORK;
    counts->exits += task.header.type == PERF_RECORD_EXIT;
    /* The kernel ends the events of a process that gains privileges, as if it had exited. */
    counts->unfollowed += task.header.type == PERF_RECORD_EXIT && thread_lives_on(task.thread);
}

static void copy_record(Sampler *sampler, uint64_t position, struct perf_event_header header)
{
    uint8_t *record = buffer_extend(&sampler->pending, header.size);
    ring_read(sampler->ring, position, header.size, record);
    if (header.type == PERF_RECORD_LOST)
        sampler->counts.lost += load_le(record + sizeof header + sizeof(uint64_t), 8);
    else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
        count_task(record, &sampler->counts);
}

static void take_sample(Sampler *sampler, uint64_t position, struct perf_event_header header)
{
    RivetRecordMethod method = sampler->team->method;
    if (method == RIVET_RECORD_EMULATION) {
        trace_tick(sampler, position, header.size);
        return;
    }
    struct {
        SampleStart start;
        uint64_t branch_count;
    } sample = {0};
    ring_read(sampler->ring, position, MIN(header.size, sizeof sample), &sample);
    if (method == RIVET_RECORD_HARDWARE && !sample.branch_count) {
        put_trace(sampler, sample.start, NULL, 0);
        return;
    }
    copy_record(sampler, position, header);
    sampler->counts.samples++;
    sampler->counts.branches += sample.branch_count;
}

static void drain_ring(Sampler *sampler)
{
    const Ring *ring = sampler->ring;
    struct perf_event_header header;
    uint64_t position = ring_tail(ring);
    for (uint64_t head = ring_head(ring); position < head; position += header.size) {
        ring_read(ring, position, sizeof header, &header);
        if (header.type == PERF_RECORD_SAMPLE)
            take_sample(sampler, position, header);
        else if (header.type == PERF_RECORD_MMAP2)
            copy_mapping(sampler, position, header.size);
        else if (header.type != PERF_RECORD_SWITCH)
            copy_record(sampler, position, header);
    }
    ring_release(ring, position);
}

static void sample_until_stopped(void *argument)
{
    Sampler *sampler = argument;
    struct pollfd sources[] = {{sampler->ring->descriptor, POLLIN, 0},
                               {sampler->team->stop_signal, POLLIN, 0}};
    for (bool is_last = false; !is_last;) {
        poll(sources, COUNT_OF(sources), FLUSH_MILLISECONDS);
        is_last = sources[1].revents;
        drain_ring(sampler);
        uint64_t now = monotonic_nanoseconds();
        if (is_last || sampler->pending.size >= FLUSH_SIZE || now >= sampler->flush_time) {
            perf_writer_append(sampler->team->writer, buffer_bytes(&sampler->pending));
            sampler->pending.size = 0;
            sampler->flush_time = now + FLUSH_MILLISECONDS * UINT64_C(1000000);
        }
    }
}

static void *run_sampler(void *argument)
{
    Sampler *sampler = argument;
    if (sampler->team->method == RIVET_RECORD_EMULATION)
        preemption_prepare(sampler->ring, sampler->team->scheduling);
    sem_post(&sampler->team->ready);
    sampler->has_failed = !run_recoverably(sample_until_stopped, sampler);
    return NULL;
}

SamplerTeam *samplers_create(const RingSet *rings, RivetRecordMethod method, PerfWriter *writer,
                             Job *job)
{
    SamplerTeam *team = ARENA_NEW(job->arena, SamplerTeam, 1);
    *team = (SamplerTeam){.rings = rings,
                          .method = method,
                          .writer = writer,
                          .scheduling = scheduling_of_caller(),
                          .stop_signal = -1};
    VEC_EACH (ring, &rings->all) {
        Standstill standstill = {.rings = rings,
                                 .own = ring,
                                 .heads = ARENA_NEW(job->arena, uint64_t, rings->all.count)};
        VEC_PUSH(job->arena, &team->all,
                 (Sampler){.team = team, .ring = ring, .standstill = standstill});
    }
    VEC_EACH (sampler, &team->all)
        sampler->pending.arena = &sampler->arena;
    return team;
}

bool samplers_start(SamplerTeam *team, Job *job)
{
    sem_init(&team->ready, 0, 0);
    team->stop_signal = eventfd(0, EFD_CLOEXEC);
    int error = team->stop_signal < 0 ? errno : 0;
    /* The threads inherit this, and so leave signals to the caller's. */
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    VEC_EACH (sampler, &team->all) {
        error = error ? error : pthread_create(&sampler->thread, NULL, run_sampler, sampler);
        sampler->is_running = !error;
    }
    VEC_EACH (sampler, &team->all)
        if (sampler->is_running)
            while (sem_wait(&team->ready) && errno == EINTR) {
            }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    char text[128];
    return !error
           || job_fail(job,
                       "cannot start a thread on each processor to record with: %s\n"
                       "raise `ulimit -u`, `ulimit -v` or `ulimit -n`",
                       strerror_r(error, text, sizeof text));
}

void samplers_stop(SamplerTeam *team)
{
    if (team->stop_signal < 0)
        return;
    eventfd_write(team->stop_signal, 1);
    VEC_EACH (sampler, &team->all) {
        if (sampler->is_running)
            pthread_join(sampler->thread, NULL);
        standstill_end(&sampler->standstill);
        arena_destroy(&sampler->arena);
        arena_destroy(&sampler->cache);
    }
    close(team->stop_signal);
    team->stop_signal = -1;
}

TickCounts samplers_count(const SamplerTeam *team)
{
    TickCounts sum = {0};
    VEC_EACH (sampler, &team->all) {
        if (sampler->has_failed)
            give_up();
        sum.samples += sampler->counts.samples;
        sum.branches += sampler->counts.branches;
        sum.lost += sampler->counts.lost;
        sum.unfollowed += sampler->counts.unfollowed;
        sum.forks += sampler->counts.forks;
        sum.exits += sampler->counts.exits;
        sum.traces += sampler->counts.traces;
        sum.late += sampler->counts.late;
        sum.unreadable += sampler->counts.unreadable;
        sum.cut_short += sampler->counts.cut_short;
    }
    return sum;
}
