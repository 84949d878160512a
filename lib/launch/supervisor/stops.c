/* A traced thread stops when it starts, forks, executes a program or gets a signal. */
#include "launch/supervisor/supervisor.h"

#include "launch/supervisor/inspect.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static void let_go(Supervisor *supervisor, Tracee *tracee, int signal)
{
    signals_release(tracee);
    ptrace(PTRACE_DETACH, tracee->id, NULL, (long)signal);
    tracee_forget(supervisor, tracee);
}

static void resume(Supervisor *supervisor, Tracee *tracee, int signal)
{
    if (tracee->is_wanted)
        let_go(supervisor, tracee, signal);
    else
        ptrace(tracee->stops_to_follow ? PTRACE_SYSCALL : PTRACE_CONT, tracee->id, NULL,
               (long)signal);
}

static const KnownFile *program_of(Supervisor *supervisor, Tracee *tracee)
{
    struct stat status;
    int program = inspect_descriptor(tracee->id, DESCRIPTOR_OF_PROGRAM, &status);
    if (program < 0) {
        notice_if_hidden(supervisor, tracee);
        return NULL;
    }
    const KnownFile *file = file_ask(supervisor, tracee->id, program, &status);
    close(program);
    return file;
}

void stop_handle_exec(Supervisor *supervisor, Tracee *tracee)
{
    const KnownFile *file = supervisor->is_finished ? NULL : program_of(supervisor, tracee);
    tracee->waits_at_exec = file && file->state == KNOWN_ASKED;
    if (tracee->waits_at_exec) {
        tracee->awaited_file = file;
        return;
    }
    /* A debugger would set its breakpoints in code that the stand-in does not run. */
    bool is_converted = file && file->state == KNOWN_REPLACED && !tracee->is_wanted;
    int error = is_converted ? convert_program(supervisor, tracee, file) : 0;
    if (error == ESRCH)
        return;
    if (error)
        notice_problem(supervisor, NOTICE_NOT_REPLACED, tracee->id, file, error);
    resume(supervisor, tracee, 0);
}

/* Whichever thread executes a program takes the number of the process's first. */
static void begin_program(Supervisor *supervisor, Tracee *tracee)
{
    unsigned long former = 0;
    ptrace(PTRACE_GETEVENTMSG, tracee->id, NULL, &former);
    Tracee *same =
        former && (pid_t)former != tracee->id ? tracee_find(supervisor, (pid_t)former) : NULL;
    if (same)
        tracee_forget(supervisor, same);
    *tracee = (Tracee){tracee->id, .is_wanted = tracee->is_wanted,
                       .debuggers_call = tracee->debuggers_call};
    stop_handle_exec(supervisor, tracee);
}

void stop_handle(Supervisor *supervisor, pid_t id, int status)
{
    Tracee *tracee = WIFSTOPPED(status) ? tracee_add(supervisor, id) : tracee_find(supervisor, id);
    int event = status >> 16, signal = WSTOPSIG(status);
    if (!tracee) {
        ptrace(PTRACE_DETACH, id, NULL, NULL);
    } else if (!WIFSTOPPED(status)) {
        tracee_forget(supervisor, tracee);
    } else if (event == PTRACE_EVENT_EXEC) {
        begin_program(supervisor, tracee);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !tracee->is_wanted) {
        /* Job control has stopped the process, and it stays so until SIGCONT. */
        ptrace(PTRACE_LISTEN, id, NULL, NULL);
    } else if (event == PTRACE_EVENT_STOP) {
        signals_at_notification(tracee);
        resume(supervisor, tracee, 0);
    } else if (event) {
        resume(supervisor, tracee, 0);
    } else if (signal == STOP_AT_CALL) {
        signals_at_call(tracee);
        resume(supervisor, tracee, 0);
    } else if (signal_is_fatal_fault(id, signal)) {
        /* Under a tracer, a namespace's first process would survive, and fault for ever. */
        let_go(supervisor, tracee, signal);
    } else {
        signals_at_delivery(tracee, signal);
        resume(supervisor, tracee, signal);
    }
}
