/* A traced thread is woken even by a signal that it ignores, such as SIGCHLD. The kernel resumes
 * most calls by itself, but epoll_wait and a few others would give EINTR. They are revived here.
 *
 * A revived call starts its timeout anew, so under a stream of such signals it would never pass.
 * The supervisor therefore times the wait itself, from its first revival. Blocking the signals
 * would be simpler, but the program may give one a handler meanwhile, or wait with a mask of its
 * own. */
#include "launch/supervisor/supervisor.h"

#include "launch/supervisor/inspect.h"
#include "support/clock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A wait whose timeout is not known, such as a socket's, gets its EINTR in the end. */
enum { MOST_REVIVALS = 64 };

typedef enum { TIMEOUT_NONE, TIMEOUT_MILLISECONDS, TIMEOUT_TIMESPEC } TimeoutForm;

typedef struct {
    long number;
    TimeoutForm form;
    int argument;
    int result; /* when the time is up */
} KnownWait;

static const KnownWait KNOWN_WAITS[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0},
#endif
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3, 0},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN},
    {SYS_semop, TIMEOUT_NONE, 0, 0},
};

static const KnownWait *known_wait(long number)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN_WAITS); i++)
        if (KNOWN_WAITS[i].number == number)
            return &KNOWN_WAITS[i];
    return NULL;
}

static bool read_timespec(pid_t thread, uint64_t address, struct timespec *time)
{
    int memory = inspect_open(thread, "mem", O_RDONLY);
    if (memory < 0)
        return false;
    bool is_read = pread(memory, time, sizeof *time, (off_t)address) == sizeof *time;
    close(memory);
    return is_read;
}

static bool time_is_up(const Tracee *tracee, const KnownWait *wait, const SystemCall *call)
{
    double seconds = monotonic_seconds() - tracee->first_revival;
    uint64_t timeout = call->arguments[wait->argument];
    if (wait->form == TIMEOUT_MILLISECONDS)
        return (int)timeout >= 0 && seconds * 1000 >= (int)timeout;
    struct timespec time;
    return wait->form == TIMEOUT_TIMESPEC && timeout && read_timespec(tracee->id, timeout, &time)
           && seconds >= (double)time.tv_sec + (double)time.tv_nsec / NANOSECONDS_PER_SECOND;
}

/* Returns whether the wait goes on. */
static bool revive(Tracee *tracee, ThreadRegisters *registers, const SystemCall *call)
{
    /* These have done part of their work, or return the result of an earlier call. */
    if (call->number == SYS_close || call->number == SYS_connect
        || call->number == SYS_rt_sigreturn)
        return false;
    if (!tracee->stops_to_follow) {
        tracee->revivals = 0;
        tracee->first_revival = monotonic_seconds();
    }
    const KnownWait *wait = known_wait(call->number);
    if (!wait && tracee->revivals++ == MOST_REVIVALS)
        return false;
    bool is_over = wait && time_is_up(tracee, wait, call);
    return registers_set_result(registers, is_over ? wait->result : RESTART_IF_NO_HANDLER)
           && registers_store(tracee->id, registers) && !is_over;
}

void wait_revive(Tracee *tracee, ThreadRegisters *registers, int signal)
{
    SystemCall call;
    bool has_failed = registers_failed_call(registers, &call);
    if (!has_failed && !tracee->stops_to_follow)
        return;
    if (signal && inspect_has_signal(tracee->id, "SigCgt:", signal))
        tracee->stops_to_follow = 0;
    else if (has_failed) /* the wait is the same one until the thread enters another call */
        tracee->stops_to_follow = revive(tracee, registers, &call) ? STOPS_OF_A_CALL + 1 : 0;
}
