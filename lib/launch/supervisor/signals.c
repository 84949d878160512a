/* A signal ends a wait in the filter, also in calls such as mprotect that never fail so. This keeps
 * the program from getting that EINTR, in one of two ways.
 *
 * Usually the signal is blocked, which puts it back in the queue. The kernel makes the call again,
 * and the signal is delivered after it, so the call gets through however fast signals come.
 *
 * That is wrong for a signal whose place in the queue matters, and for a call that might then
 * block. There the handler runs first, as if the signal had come a moment earlier. */
#include "launch/supervisor/supervisor.h"

#include "launch/supervisor/filter.h"
#include "launch/supervisor/inspect.h"
#include "runtime/ticket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's. The C library keeps a few for itself, so its SIGRTMIN is higher. */
enum { FIRST_REAL_TIME_SIGNAL = 32 };

void signals_hold(Tracee *tracee)
{
    if (!tracee->holds_signals
        && ptrace(PTRACE_GETSIGMASK, tracee->id, sizeof tracee->own_mask, &tracee->own_mask))
        return;
    const uint64_t all = UINT64_MAX;
    ptrace(PTRACE_SETSIGMASK, tracee->id, sizeof all, &all);
    tracee->holds_signals = true;
    tracee->stops_to_follow = STOPS_OF_A_CALL;
}

void signals_release(Tracee *tracee)
{
    if (!tracee->holds_signals)
        return;
    ptrace(PTRACE_SETSIGMASK, tracee->id, sizeof tracee->own_mask, &tracee->own_mask);
    /* The kernel does not notice by itself that a pending signal has been unblocked this way. */
    ptrace(PTRACE_INTERRUPT, tracee->id, NULL, NULL);
    tracee->holds_signals = false;
    tracee->stops_to_follow = 0;
    tracee->expects_notification = true;
}

void signals_at_call(Tracee *tracee)
{
    tracee->stops_to_follow -= tracee->stops_to_follow > 0;
    if (!tracee->stops_to_follow)
        signals_release(tracee);
}

static bool passes_filter(const SystemCall *call)
{
    switch (call->number) {
    case SYS_read:
        return call->arguments[2] == GLIBC_HEADER_READ || call->arguments[2] == MUSL_HEADER_READ;
    case SYS_openat: return (int)call->arguments[0] == TICKET_FOLDER;
    case SYS_mmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_ptrace: return true;
    default: return false;
    }
}

static bool can_block(pid_t thread, int descriptor)
{
    struct stat status;
    int file = inspect_descriptor(thread, descriptor, &status);
    if (file < 0)
        return errno != ENOENT;
    close(file);
    return !S_ISREG(status.st_mode) && !(inspect_descriptor_flags(thread, descriptor) & O_NONBLOCK);
}

static bool may_lose_its_place(pid_t thread, int signal)
{
    /* A signal that stops and one that continues cancel each other as they are queued. */
    if (signal == SIGCONT || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        return true;
    if (signal < FIRST_REAL_TIME_SIGNAL)
        return false;
    /* A fast timer could keep the call from ever getting through, and sends no bursts. */
    siginfo_t information;
    return ptrace(PTRACE_GETSIGINFO, thread, NULL, &information) || information.si_code != SI_TIMER
           || inspect_has_signal(thread, "SigPnd:", signal)
           || inspect_has_signal(thread, "ShdPnd:", signal);
}

static bool repeat_after_handler(pid_t thread, ThreadRegisters *registers)
{
    return registers_set_result(registers, RESTART_ALWAYS) && registers_store(thread, registers);
}

static void repeat_call(Tracee *tracee, ThreadRegisters *registers, const SystemCall *call,
                        int signal)
{
    int descriptor = (int)call->arguments[0];
    if (call->number == SYS_read && can_block(tracee->id, descriptor)) {
        /* With nothing to read, it gets its EINTR without rivet too. */
        if (inspect_is_readable(tracee->id, descriptor))
            repeat_after_handler(tracee->id, registers);
        return;
    }
    if (!may_lose_its_place(tracee->id, signal) || !repeat_after_handler(tracee->id, registers))
        signals_hold(tracee);
}

void signals_at_notification(Tracee *tracee)
{
    ThreadRegisters registers;
    /* SIGCONT wakes every traced thread of a process, so that its tracer is notified. */
    if (!tracee->expects_notification && registers_fetch(tracee->id, &registers))
        wait_revive(tracee, &registers, 0);
    tracee->expects_notification = false;
}

void signals_at_delivery(Tracee *tracee, int signal)
{
    /* It cannot be blocked, and runs no handler. */
    if (signal == SIGSTOP)
        return;
    /* A handler must not run with more signals blocked than its program asked for. */
    signals_release(tracee);
    ThreadRegisters registers;
    SystemCall call;
    if (!registers_fetch(tracee->id, &registers))
        return;
    if (registers_interrupted_call(tracee->id, &registers, &call) && passes_filter(&call))
        repeat_call(tracee, &registers, &call, signal);
    else
        wait_revive(tracee, &registers, signal);
}

bool signal_is_fatal_fault(pid_t thread, int signal)
{
    siginfo_t information;
    bool is_of_fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE
                       || signal == SIGTRAP;
    return is_of_fault && !ptrace(PTRACE_GETSIGINFO, thread, NULL, &information)
           && information.si_code > 0 && !inspect_has_signal(thread, "SigCgt:", signal);
}
