#include "record/record.h"

#include "record/attach.h"
#include "record/sampler.h"
#include "record/target_memory.h"
#include "support/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Long enough for 80 ticks, and short enough for a request to end not to be kept waiting. */
    BURST_NANOSECONDS = 40000000,
    /* Where events stay open, a cgroup's new members are looked for once a second. */
    BURSTS_BETWEEN_SEARCHES = 25,
};

static const char MEMORY_ADVICE[] =
    "run as the process's own user with `sysctl kernel.yama.ptrace_scope=0`, or as root; a "
    "container needs --cap-add SYS_PTRACE; or do without branches, by --method timer";

typedef struct {
    uint32_t pid;
    int descriptor; /* tells when it has ended, after which its number may be another's */
} NamedProcess;

typedef struct {
    const RecordRequest *request;
    RecordOutcome *outcome;
    TickEvent event;
    RingSet rings;
    PerfWriter *writer;
    SamplerTeam *samplers;

    /* Of attaching. */
    VEC(NamedProcess) named;
    CgroupVec cgroups;
    sigset_t endings, callers_mask;
    uint64_t end_time;
} RecordSession;

const char *record_method_name(RivetRecordMethod method)
{
    static const char *const NAMES[] = {"best", "hardware", "emulation", "timer"};
    return NAMES[method];
}

const char *record_method_phrase(RivetRecordMethod method)
{
    static const char *const PHRASES[] = {"sampling", "branch hardware", "forward emulation",
                                          "timer sampling"};
    return PHRASES[method];
}

static void end_session(void *argument)
{
    RecordSession *session = argument;
    rings_stop(&session->rings);
    if (session->samplers)
        samplers_stop(session->samplers);
    rings_close(&session->rings);
    VEC_EACH (process, &session->named)
        close(process->descriptor);
    session->named.count = 0;
}

/* The calling thread's own events stay off. The command inherits them, and exec turns those on. */
static bool record_command(RecordSession *session, Job *job)
{
    const Launch *launch = session->request->launch;
    struct perf_event_attr attr = session->event.attr;
    attr.enable_on_exec = true;
    int error = rings_follow(&session->rings, &attr, 0, job->arena);
    if (error)
        return event_fail(error, printable(job->arena, launch->arguments.items[0]), job);
    const char *problem = process_run(launch, job).problem;
    job_stop_if_cancelled(job);
    if (problem)
        session->outcome->command_problem = arena_format(job->lasting_arena, "%s", problem);
    return true;
}

/* The signals that would end this program, and so ask to end the recording. */
static sigset_t ending_signals(void)
{
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        struct sigaction action;
        if (sigaction(ENDINGS[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaddset(&signals, ENDINGS[i]);
    }
    return signals;
}

static void restore_signals(void *session)
{
    pthread_sigmask(SIG_SETMASK, &((RecordSession *)session)->callers_mask, NULL);
}

/* They stay blocked until the file is whole. */
static void hold_signals(RecordSession *session, Job *job)
{
    session->endings = ending_signals();
    pthread_sigmask(SIG_BLOCK, &session->endings, &session->callers_mask);
    job_defer(job, restore_signals, session);
}

static void forget_ended(RecordSession *session)
{
    size_t kept = 0;
    VEC_EACH (process, &session->named) {
        if (poll(&(struct pollfd){process->descriptor, POLLIN, 0}, 1, 0) > 0)
            close(process->descriptor);
        else
            session->named.items[kept++] = *process;
    }
    session->named.count = kept;
}

/* Returns false once the recording is to end. */
static bool wait_for_bursts(RecordSession *session, unsigned count, const Job *job)
{
    while (count--) {
        if (sigtimedwait(&session->endings, NULL, &(struct timespec){.tv_nsec = BURST_NANOSECONDS})
            >= 0)
            return false;
        if (job_is_cancelled(job) || monotonic_nanoseconds() >= session->end_time)
            return false;
        if (perf_writer_has_failed(session->writer))
            return false;
        forget_ended(session);
        if (!session->named.count && !session->cgroups.count)
            return false;
    }
    return true;
}

static LiveProcessVec find_targets(const RecordSession *session, Arena *scratch)
{
    arena_reset(scratch);
    IndexVec pids = {0};
    VEC_EACH (process, &session->named)
        VEC_PUSH(scratch, &pids, process->pid);
    return processes_find(pids, session->cgroups, scratch);
}

static bool attach_in_bursts(RecordSession *session, Job *job)
{
    unsigned pause = session->event.burst - 1;
    unsigned length = pause ? 1 : session->cgroups.count ? BURSTS_BETWEEN_SEARCHES : UINT_MAX;
    Attachment attachment = {&session->event, &session->rings, .writer = session->writer};
    Arena *scratch = job_new_arena(job);
    do {
        LiveProcessVec targets = find_targets(session, scratch);
        if (!targets.count && !attachment.count)
            return job_fail(job,
                            "there is no process to record\ncheck that the service is running");
        /* With a duration, a service that is being restarted is waited for. */
        if (!targets.count && !session->request->seconds)
            break;
        if (!attach_to_processes(targets, &attachment, scratch, job))
            return false;
        if (!wait_for_bursts(session, length, job))
            break;
        rings_stop(&session->rings);
    } while (wait_for_bursts(session, pause, job));
    if (attachment.refused.count)
        job_warn(job,
                 "%zu processes are left out, for lack of permission\n"
                 "record as root to include them",
                 attachment.refused.count);
    return true;
}

static bool add_named_process(RecordSession *session, uint32_t pid, Job *job)
{
    if ((pid_t)pid == getpid())
        return job_fail(job, "process %u is the recorder itself\ngive another", pid);
    VEC_RESERVE(job->arena, &session->named, 1);
    int descriptor = (int)syscall(SYS_pidfd_open, pid, 0);
    int error = errno;
    if (descriptor < 0 && (error == ESRCH || error == EINVAL || error == ENOENT))
        return job_fail(
            job, "there is no process %u\ngive the id of one that runs, not of a thread", pid);
    if (descriptor < 0)
        return event_fail(error, arena_format(job->arena, "process %u", pid), job);
    VEC_PUSH(job->arena, &session->named, (NamedProcess){pid, descriptor});
    if (session->event.method != RIVET_RECORD_EMULATION)
        return true;
    TargetMemory memory = {0};
    error = target_memory_open(&memory, (pid_t)pid);
    target_memory_close(&memory);
    return (error != EACCES && error != EPERM)
           || job_fail(job, "cannot read the memory of process %u\n%s", pid, MEMORY_ADVICE);
}

static bool record_processes(RecordSession *session, Job *job)
{
    const RecordRequest *request = session->request;
    VEC_EACH (pid, &request->pids)
        if (!add_named_process(session, *pid, job))
            return false;
    for (size_t i = 0; i < request->cgroups.count; i++) {
        const char *folder = cgroup_find(request->cgroups.items[i], job);
        if (!folder)
            return false;
        VEC_PUSH(job->arena, &session->cgroups, folder);
    }
    session->end_time = request->seconds
                            ? monotonic_nanoseconds() + request->seconds * NANOSECONDS_PER_SECOND
                            : UINT64_MAX;
    return attach_in_bursts(session, job);
}

static void warn_of_gaps(const TickCounts *counts, Job *job)
{
    enum { TOO_FEW_TO_JUDGE = 20 };
    uint64_t ticks = counts->traces + counts->late + counts->unreadable;
    if (counts->unreadable)
        job_warn(job,
                 "%" PRIu64 " of %" PRIu64 " ticks have no branches: the thread's memory could not "
                 "be read\n%s",
                 counts->unreadable, ticks, MEMORY_ADVICE);
    if (counts->late > MAX(ticks * 4 / 5, TOO_FEW_TO_JUDGE))
        job_warn(job,
                 "%" PRIu64 " of %" PRIu64 " ticks have no branches: the recorder did not get the "
                 "thread's processor in time\nlet it run on all of the target's processors, "
                 "at no lower priority, or use --method timer",
                 counts->late, ticks);
    if (counts->lost)
        job_warn(job,
                 "%" PRIu64 " records were lost, since the recorder fell behind\n"
                 "lower --frequency, or write to a faster disk",
                 counts->lost);
}

static void warn_of_processes(const TickCounts *counts, bool has_command, Job *job)
{
    if (counts->unfollowed)
        job_warn(job,
                 "%" PRIu64 " processes gained privileges, as set-uid programs do, and the kernel "
                 "did not let them be recorded any further\nrecord those as root, with --pid",
                 counts->unfollowed);
    /* The command's own fork comes before its events are on. */
    uint64_t started = counts->forks + 1;
    if (has_command && !counts->lost && counts->samples && started > counts->exits)
        job_warn(job,
                 "%" PRIu64 " processes that the command started ran on after it, and were "
                 "recorded only until it ended\nkeep a server in the foreground, or record it "
                 "with --pid or --cgroup",
                 started - counts->exits);
}

static bool choose_event(RecordSession *session, Job *job)
{
    const RecordRequest *request = session->request;
    TickEvent *event = &session->event;
    if (!event_choose(request->method, request->frequency, !request->launch, event, job))
        return false;
    if ((!request->launch || event->method == RIVET_RECORD_EMULATION) && !proc_is_usable())
        return job_fail(job, "cannot record without a /proc for this namespace of processes\n"
                             "mount one, with `mount -t proc proc /proc`");
    if (event->method == RIVET_RECORD_TIMER && request->method == RIVET_RECORD_BEST)
        job_warn(job, "this machine has no branch hardware, so only timer samples are recorded\n"
                      "record several times as long, or use `rivet instrument` for exact counts");
    session->outcome->method = event->method;
    return true;
}

static bool run_session(Job *job, void *context)
{
    RecordSession *session = context;
    const RecordRequest *request = session->request;
    RecordOutcome *outcome = session->outcome;
    if (!choose_event(session, job))
        return false;
    if (!request->launch)
        hold_signals(session, job);
    if (!(session->writer = perf_writer_create(request->output, &session->event, job)))
        return false;
    job_defer(job, end_session, session);
    if (!rings_open(&session->rings, job))
        return false;
    session->samplers = samplers_create(&session->rings, outcome->method, session->writer, job);
    if (!samplers_start(session->samplers, job)
        || !(request->launch ? record_command(session, job) : record_processes(session, job)))
        return false;
    end_session(session);
    outcome->counts = samplers_count(session->samplers);
    warn_of_gaps(&outcome->counts, job);
    warn_of_processes(&outcome->counts, request->launch, job);
    if (!outcome->counts.samples && !perf_writer_has_failed(session->writer)) {
        job_stop_if_cancelled(job);
        return true;
    }
    outcome->path = perf_writer_finish(session->writer, !outcome->command_problem, job);
    return outcome->path;
}

bool record_run(const RecordRequest *request, RecordOutcome *outcome, Job *job)
{
    RecordSession *session = ARENA_NEW(job->arena, RecordSession, 1);
    *session = (RecordSession){.request = request, .outcome = outcome};
    *outcome = (RecordOutcome){0};
    return job_in_scope(job, run_session, session);
}
