/* The supervisor's start, its main loop, and the orders that it takes from rivet. */
#include "launch/supervisor/supervisor.h"

#include "launch/process_tree.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RIVET_SOCKET, COMMAND_SOCKET, FIRST_FREE_DESCRIPTOR };

/* A script may end just before a server that it has told to stop. */
enum { LINGER_MILLISECONDS = 300 };

/* Stops are collected before any is handled, so that a thread that stops again at once cannot keep
 * the others waiting. */
enum { STOPS_AT_ONCE = 256 };

/* Shares nothing more with rivet, so that it keeps no pipe open and no file system busy. */
static void leave_rivet(int rivet, int command)
{
    setsid();
    prctl(PR_SET_NAME, "rivet-train");
    rivet = fcntl(rivet, F_DUPFD, FIRST_FREE_DESCRIPTOR);
    command = fcntl(command, F_DUPFD, FIRST_FREE_DESCRIPTOR);
    dup2(rivet, RIVET_SOCKET);
    dup2(command, COMMAND_SOCKET);
    closefrom(FIRST_FREE_DESCRIPTOR);
    if (chdir("/"))
        _exit(1);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void *map_table(size_t size)
{
    void *table = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return table == MAP_FAILED ? NULL : table;
}

/* Returns an errno. */
static int prepare(Supervisor *supervisor)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    supervisor->child_signals = signalfd(-1, &child, SFD_NONBLOCK);
    supervisor->tracees = map_table(MAX_TRACEES * sizeof(Tracee));
    supervisor->files = map_table(MAX_KNOWN_FILES * sizeof(KnownFile));
    return supervisor->child_signals < 0 || !supervisor->tracees || !supervisor->files ? errno : 0;
}

/* Only since Linux 5.9 can a supervisor give a descriptor to a waiting call. This asks for that
 * with the id 0, which no call has, so a kernel that can do it answers ENOENT. */
static int check_kernel(int listener)
{
    ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD,
          &(struct seccomp_notif_addfd){.srcfd = (uint32_t)listener});
    return errno == ENOENT ? 0 : ENOSYS;
}

static int trace(Supervisor *supervisor, pid_t command)
{
    const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
                         | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SEIZE, command, NULL, options))
        return errno;
    tracee_add(supervisor, command);
    return 0;
}

/* The child learns who may trace it, sends its filter's listener, and waits for an errno. */
static bool take_command(Supervisor *supervisor)
{
    pid_t self = getpid();
    Greeting greeting;
    if (!packet_send(COMMAND_SOCKET, &self, sizeof self, NULL, 0)
        || !packet_receive(COMMAND_SOCKET, &greeting, sizeof greeting, &supervisor->listener, 1))
        return false;
    NoticeKind obstacle = NOTICE_NO_FILTER;
    int error = greeting.error ? greeting.error : check_kernel(supervisor->listener);
    if (!error) {
        obstacle = NOTICE_NO_TRACING;
        error = prepare(supervisor);
        error = error ? error : trace(supervisor, greeting.process);
    }
    if (error)
        notice_problem(supervisor, obstacle, greeting.process, NULL, error);
    packet_send(COMMAND_SOCKET, &error, sizeof error, NULL, 0);
    close(COMMAND_SOCKET);
    return !error;
}

static void stop_waiting(Supervisor *supervisor, Tracee *tracee)
{
    struct seccomp_notif call = tracee->call;
    tracee->awaited_file = NULL;
    if (tracee->waits_at_exec)
        stop_handle_exec(supervisor, tracee);
    else
        call_handle(supervisor, &call);
}

static void settle_file(Supervisor *supervisor, const SupervisorOrder *order,
                        const int *descriptors)
{
    KnownFile *file = &supervisor->files[order->file];
    struct stat status;
    /* The last is missing if this process can open no more. */
    bool is_replaced =
        descriptors[PASSED_COUNT - 1] >= 0 && !fstat(descriptors[PASSED_STAND_IN], &status);
    file->state = is_replaced ? KNOWN_REPLACED : KNOWN_KEPT;
    file->ticket = order->ticket;
    file->code = order->code;
    if (is_replaced) {
        file->stand_in = file_version(&status);
        memcpy(file->descriptors, descriptors, sizeof file->descriptors);
        watch_earlier_mappings(supervisor, file);
    } else if (order->kind == ORDER_REPLACE) {
        for (size_t i = 0; i < PASSED_COUNT; i++)
            close(descriptors[i]);
        notice_problem(supervisor, NOTICE_NOT_REPLACED, getpid(), file, EMFILE);
    }
    for (size_t i = 0; i < supervisor->tracee_count; i++)
        if (supervisor->tracees[i].awaited_file == file)
            stop_waiting(supervisor, &supervisor->tracees[i]);
}

static void take_answer(Supervisor *supervisor, pid_t thread)
{
    supervisor->restorations -= supervisor->restorations > 0;
    Tracee *tracee = tracee_find(supervisor, thread);
    if (!tracee || !tracee->awaited_answers)
        return;
    tracee->awaited_answers--;
    if (!tracee->awaited_answers)
        call_continue(supervisor, tracee->call.id);
}

static void finish(Supervisor *supervisor)
{
    supervisor->is_finished = true;
    supervisor->restorations = 0;
    for (size_t i = 0; i < supervisor->tracee_count; i++) {
        Tracee *tracee = &supervisor->tracees[i];
        if (tracee->awaited_file || tracee->awaited_answers) {
            tracee->awaited_answers = 0;
            stop_waiting(supervisor, tracee);
        }
    }
}

static bool is_process(pid_t thread)
{
    return thread && (!tgkill(thread, thread, 0) || errno == EPERM);
}

static void terminate_running(const Supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->tracee_count; i++)
        if (is_process(supervisor->tracees[i].id))
            kill(supervisor->tracees[i].id, SIGTERM);
}

static void list_running(Supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->tracee_count; i++)
        if (is_process(supervisor->tracees[i].id))
            notice_send(supervisor,
                        &(Notice){NOTICE_LEFT_RUNNING, .thread = supervisor->tracees[i].id}, -1);
    notice_send(supervisor, &(Notice){.kind = NOTICE_LAST}, -1);
}

/* Returns whether rivet has asked for the processes that still run. */
static bool take_order(Supervisor *supervisor)
{
    SupervisorOrder order;
    int descriptors[PASSED_COUNT];
    if (!packet_receive(supervisor->rivet, &order, sizeof order, descriptors, PASSED_COUNT)) {
        supervisor->rivet = -1;
        order.kind = ORDER_FINISH;
    }
    if (order.kind == ORDER_KEEP || order.kind == ORDER_REPLACE)
        settle_file(supervisor, &order, descriptors);
    else if (order.kind == ORDER_CONTINUE)
        take_answer(supervisor, order.thread);
    else
        finish(supervisor);
    if (order.kind == ORDER_TERMINATE)
        terminate_running(supervisor);
    return order.kind == ORDER_LIST_RUNNING;
}

/* Returns whether there were any. */
static bool take_stops(Supervisor *supervisor)
{
    struct signalfd_siginfo signal;
    while (read(supervisor->child_signals, &signal, sizeof signal) > 0)
        continue;
    if (supervisor->restorations)
        return false;
    pid_t ids[STOPS_AT_ONCE];
    int statuses[STOPS_AT_ONCE];
    size_t count = 0;
    while (count < STOPS_AT_ONCE
           && (ids[count] = waitpid(-1, &statuses[count], __WALL | WNOHANG)) > 0)
        count++;
    for (size_t i = 0; i < count; i++)
        stop_handle(supervisor, ids[i], statuses[i]);
    return count;
}

static void serve(Supervisor *supervisor)
{
    enum { LISTENER, CHILDREN, RIVET, EVENT_COUNT };
    int64_t listing_time = 0;
    bool has_users = true, may_have_stops = true;
    while (has_users || supervisor->tracee_count || supervisor->rivet >= 0) {
        struct pollfd events[EVENT_COUNT] = {
            [LISTENER] = {has_users ? supervisor->listener : -1, POLLIN, 0},
            [CHILDREN] = {supervisor->child_signals, POLLIN, 0},
            [RIVET] = {supervisor->rivet, POLLIN, 0}};
        int timeout = listing_time ? (int)MAX(listing_time - process_clock(), 0) : -1;
        poll(events, EVENT_COUNT, may_have_stops ? 0 : timeout);
        if (events[LISTENER].revents & POLLIN)
            call_take(supervisor);
        else if (events[LISTENER].revents & POLLHUP)
            has_users = false;
        if (events[RIVET].revents && take_order(supervisor))
            listing_time = process_clock() + LINGER_MILLISECONDS;
        /* A conversion, which an order or a stop may start, takes the signals of other stops. */
        if (may_have_stops || events[CHILDREN].revents || events[RIVET].revents)
            may_have_stops = take_stops(supervisor);
        /* A new child has the filter at once, but is a tracee only from its first stop. */
        bool is_any_left = has_users || supervisor->tracee_count;
        if (listing_time && (!is_any_left || process_clock() >= listing_time)) {
            list_running(supervisor);
            listing_time = 0;
        }
    }
}

void supervisor_serve(int rivet, int command)
{
    Supervisor supervisor = {.rivet = RIVET_SOCKET};
    leave_rivet(rivet, command);
    if (take_command(&supervisor))
        serve(&supervisor);
    _exit(0);
}
