/* The supervisor: a process that follows all of a command's threads, and lets only loading see an
 * instrumented copy, or stand-in. No file and no mount changes, so whatever else the command reads,
 * writes, renames or removes is the real thing.
 *
 * It uses two means of the kernel, each for what the other cannot do:
 *
 *   - ptrace stops a thread after each exec, and the program is then converted in memory
 *     (conversion.h).
 *   - A seccomp filter makes a thread wait at a loader's first read of a library. The descriptor,
 *     which the thread has opened with its own rights, is then exchanged for the stand-in's. The
 *     filter also shows code being made writable or mapped again (watch.c).
 *
 * A signal ends a wait in the filter, which would give the program an EINTR; under ptrace the call
 * is made again instead (signals.c). A thread can have only one tracer, so when a debugger or a
 * sanitizer asks for one, the filter shows that too, and the supervisor lets go of it first.
 *
 * A filter cannot be removed, and its calls fail once nobody listens. So the supervisor is a
 * process of its own, which lasts as long as any thread has the filter, even if rivet is killed. It
 * is forked from a caller that may have threads, and therefore does not use the heap.
 *
 * This header is for the supervisor's own files. rivet's side is in supervision.h. */
#ifndef RIVET_LAUNCH_SUPERVISOR_SUPERVISOR_H
#define RIVET_LAUNCH_SUPERVISOR_SUPERVISOR_H

#include "launch/supervisor/protocol.h"
#include "launch/supervisor/registers.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>

/* Both tables take memory only as they fill. Further threads and files run as they are. */
enum { MAX_TRACEES = 1 << 16, MAX_KNOWN_FILES = 1 << 16 };

/* A thread's stack, its heap and a compiler's buffers are seldom in more places. */
enum { REMEMBERED_GAPS = 4 };

/* What waitpid gives for a stop at a system call, with PTRACE_O_TRACESYSGOOD. */
enum { STOP_AT_CALL = SIGTRAP | 0x80 };

/* One as it enters the call, and one as it leaves. */
enum { STOPS_OF_A_CALL = 2 };

/* A flag that changes nothing for a descriptor that is only read, so nobody else gives it. */
#define MARK_OF_GIVEN O_APPEND

typedef enum {
    KNOWN_MAPPED, /* its code was mapped, but no loader has asked for it */
    KNOWN_ASKED,
    KNOWN_KEPT,
    KNOWN_REPLACED,
} KnownFileState;

typedef struct {
    FileVersion version;
    KnownFileState state;
    uint64_t name_hash;
    Range mapped_unloaded;    /* the offsets of the code that was mapped by no loader */
    bool was_mapped_anywhere; /* some of that, without regard to the rest of the file */
    /* If it is replaced: */
    uint64_t ticket;
    FileVersion stand_in;
    Range code; /* as offsets */
    int descriptors[PASSED_COUNT];
} KnownFile;

typedef struct {
    pid_t id; /* 0 for a free entry */
    bool was_reported_hidden;

    /* It waits for rivet, either in `call` or at its exec. */
    const KnownFile *awaited_file;
    unsigned awaited_answers;
    bool waits_at_exec;
    struct seccomp_notif call;

    /* It is let go at its next stop, and the debugger's call then goes on. */
    bool is_wanted;
    uint64_t debuggers_call;

    unsigned stops_to_follow; /* at system calls, before it runs freely again */

    /* Further signals are blocked until the call that it is about to make has returned. */
    bool holds_signals;
    uint64_t own_mask;
    bool expects_notification; /* its next PTRACE_EVENT_STOP is the supervisor's own doing */

    /* Of the wait that is being followed. */
    unsigned revivals;
    double first_revival;

    /* Addresses that had no replaced file when Supervisor.generation had this value. */
    Range gaps[REMEMBERED_GAPS];
    unsigned next_gap;
    uint64_t generation;
} Tracee;

typedef struct {
    int rivet;             /* the socket; -1 once rivet has gone */
    int listener;          /* of the filter */
    int child_signals;     /* readable after SIGCHLD */
    bool is_finished;      /* nothing more is asked or replaced */
    unsigned restorations; /* that rivet is making; no stopped thread is resumed meanwhile */
    uint64_t generation;   /* grows whenever a replaced file may have been mapped */
    Tracee *tracees;
    size_t tracee_count;
    KnownFile *files;
    size_t file_count;
} Supervisor;

/* serve.c: the whole life of the process. `command` is the socket of the child that waits. */
_Noreturn void supervisor_serve(int rivet, int command);

/* tables.c */
Tracee *tracee_find(const Supervisor *supervisor, pid_t id);
Tracee *tracee_add(Supervisor *supervisor, pid_t id); /* or finds it; NULL if there is no room */
void tracee_forget(Supervisor *supervisor, Tracee *tracee);
KnownFile *file_find(const Supervisor *supervisor, const struct stat *status);
KnownFile *file_find_by_stand_in(const Supervisor *supervisor, const struct stat *status);
/* NULL if there is no room. */
KnownFile *file_add(Supervisor *supervisor, const struct stat *status);
/* Asks rivet about the file that `descriptor` leads to, unless that was done before. */
KnownFile *file_ask(Supervisor *supervisor, pid_t thread, int descriptor,
                    const struct stat *status);
uint64_t file_name_hash(const char *name);

/* notices.c. `descriptor` may be -1. */
void notice_send(Supervisor *supervisor, Notice *notice, int descriptor);
void notice_problem(Supervisor *supervisor, NoticeKind kind, pid_t thread, const KnownFile *file,
                    int error);
/* After a failure to look at the thread, which set errno. */
void notice_if_hidden(Supervisor *supervisor, Tracee *tracee);

/* stops.c: what waitpid says of a thread. */
void stop_handle(Supervisor *supervisor, pid_t id, int status);
void stop_handle_exec(Supervisor *supervisor, Tracee *tracee);

/* signals.c */
void signals_hold(Tracee *tracee);
void signals_release(Tracee *tracee);
void signals_at_call(Tracee *tracee);
void signals_at_notification(Tracee *tracee);
void signals_at_delivery(Tracee *tracee, int signal);
bool signal_is_fatal_fault(pid_t thread, int signal);

/* waits.c, for a thread that `signal` has woken, or 0 if none has. */
void wait_revive(Tracee *tracee, ThreadRegisters *registers, int signal);

/* calls.c: a call that waits in the filter. */
void call_take(Supervisor *supervisor);
void call_handle(Supervisor *supervisor, const struct seccomp_notif *call);
void call_continue(const Supervisor *supervisor, uint64_t id);
/* Puts one of the file's descriptors in the place of the caller's `number`. Returns an errno. */
int call_exchange(const Supervisor *supervisor, uint64_t id, int descriptor, int number);

/* debuggers.c and watch.c. Each returns whether the call may go on at once. */
bool debugger_asks(Supervisor *supervisor, const struct seccomp_notif *call);
bool watch_protection(Supervisor *supervisor, Tracee *tracee, const struct seccomp_notif *call);
bool watch_mapping(Supervisor *supervisor, Tracee *tracee, const struct seccomp_notif *call);
void watch_earlier_mappings(Supervisor *supervisor,
                            const KnownFile *file); /* once it is replaced */

/* conversion.c, for a thread that is stopped at its exec. Returns an errno: ESRCH if the thread is
 * gone and forgotten. */
int convert_program(Supervisor *supervisor, Tracee *tracee, const KnownFile *file);

#endif
