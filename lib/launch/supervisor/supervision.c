#include "launch/supervisor/supervision.h"

#include "launch/process_tree.h"
#include "launch/supervisor/filter.h"
#include "launch/supervisor/inspect.h"
#include "launch/supervisor/supervisor.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITHOUT_SUPERVISOR \
    "or count with `rivet instrument`, run the result yourself, and use `rivet optimize`"

typedef struct {
    const SupervisionClient *client;
    Job *job;
    int socket;         /* to the supervisor */
    int command_socket; /* the child's, to the supervisor */
    int memory;         /* that came with the notice in hand */
    bool was_abandoned, is_over;
} Supervision;

static void close_once(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void send_order(const Supervision *supervision, SupervisorOrder order)
{
    packet_send(supervision->socket, &order, sizeof order, NULL, 0);
}

/* A child of another thread may hold copies of the sockets, so closing them is not enough. */
static void end_supervision(void *context)
{
    Supervision *supervision = context;
    if (supervision->was_abandoned)
        send_order(supervision, (SupervisorOrder){.kind = ORDER_TERMINATE});
    shutdown(supervision->socket, SHUT_RDWR);
    shutdown(supervision->command_socket, SHUT_RDWR);
    close_once(&supervision->socket);
    close_once(&supervision->command_socket);
    close_once(&supervision->memory);
}

/* It is a grandchild, so that nobody has to wait for it. It never unblocks a signal. */
static int fork_supervisor(int rivet, int command)
{
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t between = fork();
    if (!between) {
        pid_t supervisor = fork();
        if (!supervisor)
            supervisor_serve(rivet, command);
        _exit(supervisor < 0 ? errno : 0);
    }
    int error = between < 0 ? errno : 0, status = 0;
    if (!error)
        waitpid(between, &status, 0);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error ? error : WEXITSTATUS(status);
}

/* Returns an errno. */
static int start_supervisor(Supervision *supervision)
{
    int own[2] = {-1, -1}, commands[2] = {-1, -1};
    bool are_made = !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, own)
                    && !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, commands);
    int error = are_made ? fork_supervisor(own[1], commands[1]) : errno;
    supervision->socket = own[0];
    supervision->command_socket = commands[0];
    close_once(&own[1]);
    close_once(&commands[1]);
    return error;
}

static int join_supervisor(void *context)
{
    int socket = ((const Supervision *)context)->command_socket, error;
    pid_t supervisor;
    if (!packet_receive(socket, &supervisor, sizeof supervisor, NULL, 0))
        return EPIPE;
    /* The Yama security module lets only ancestors trace a process, unless it names another. */
    prctl(PR_SET_PTRACER, supervisor, 0, 0, 0);
    int listener = filter_install();
    Greeting greeting = {getpid(), -MIN(listener, 0)};
    if (!packet_send(socket, &greeting, sizeof greeting, &listener, listener >= 0))
        return errno;
    close_once(&listener);
    return packet_receive(socket, &error, sizeof error, NULL, 0) ? error : EPIPE;
}

static void answer_loading(Supervision *supervision, const Notice *notice)
{
    const SupervisionClient *client = supervision->client;
    const Replacement *replacement = client->replace(client->context, notice);
    SupervisorOrder order = {ORDER_REPLACE, notice->file,
                             .ticket = replacement ? replacement->ticket : 0,
                             .code = replacement ? replacement->code : (Range){0}};
    int descriptors[PASSED_COUNT], error = 0;
    for (size_t i = 0; replacement && i < PASSED_COUNT; i++) {
        descriptors[i] =
            openat(replacement->folders[i], replacement->paths[i], O_RDONLY | O_CLOEXEC);
        error = descriptors[i] < 0 ? errno : error;
    }
    if (replacement && !error
        && !packet_send(supervision->socket, &order, sizeof order, descriptors, PASSED_COUNT))
        error = errno;
    for (size_t i = 0; replacement && i < PASSED_COUNT; i++)
        close_once(&descriptors[i]);
    if (!replacement || error)
        send_order(supervision, (SupervisorOrder){ORDER_KEEP, .file = notice->file});
    if (!error)
        return;
    Notice failure = *notice;
    failure.kind = NOTICE_NOT_REPLACED;
    failure.ticket = order.ticket;
    failure.error = error;
    client->hear(client->context, &failure, -1);
}

static unsigned own_status(const char *label, int base)
{
    char digits[32];
    inspect_field(getpid(), "status", label, digits, sizeof digits);
    return (unsigned)strtoull(digits, NULL, base);
}

static void fail_tracing(int error, Job *job)
{
    char text[128];
    if (own_status("TracerPid:", 10))
        job_fail(job, "training follows the command with ptrace, but a debugger or tracer already "
                      "does\nrun rivet without it, " WITHOUT_SUPERVISOR);
    else
        job_fail(job,
                 "training follows the command with ptrace, which failed: %s\n"
                 "allow it in kernel.yama.ptrace_scope or the container's seccomp "
                 "profile, " WITHOUT_SUPERVISOR,
                 strerror_r(error, text, sizeof text));
}

static void fail_filtering(int error, Job *job)
{
    char text[128];
    if (error == EBUSY)
        job_fail(job, "training needs a seccomp listener, and rivet already runs under one\n"
                      "run it outside that container or training, " WITHOUT_SUPERVISOR);
    else
        job_fail(job,
                 "training needs a seccomp filter with a listener, which failed: %s\n"
                 "use Linux 5.9 or later and allow the seccomp call, " WITHOUT_SUPERVISOR,
                 strerror_r(error, text, sizeof text));
}

static void take_notice(Supervision *supervision, bool is_running)
{
    const SupervisionClient *client = supervision->client;
    Notice notice;
    if (!packet_receive(supervision->socket, &notice, sizeof notice, &supervision->memory, 1)) {
        supervision->is_over = true;
        job_fail(supervision->job, "the process that follows the training command has been killed\n"
                                   "leave rivet-train running, and train again");
    } else if (notice.kind == NOTICE_LAST) {
        supervision->is_over = true;
    } else if (notice.kind == NOTICE_NO_TRACING) {
        fail_tracing(notice.error, supervision->job);
    } else if (notice.kind == NOTICE_NO_FILTER) {
        fail_filtering(notice.error, supervision->job);
    } else if (notice.kind != NOTICE_LOADING) {
        client->hear(client->context, &notice, supervision->memory);
        if (notice.kind == NOTICE_MADE_WRITABLE)
            send_order(supervision, (SupervisorOrder){ORDER_CONTINUE, .thread = notice.thread});
    } else if (is_running) {
        answer_loading(supervision, &notice);
    }
    close_once(&supervision->memory);
}

static void attend(void *context)
{
    take_notice(context, true);
}

/* Nobody reads notices while the command is being ended, so the supervisor must not wait to send
 * one. */
static void abandon(void *context)
{
    Supervision *supervision = context;
    supervision->was_abandoned = true;
    shutdown(supervision->socket, SHUT_RD);
    send_order(supervision, (SupervisorOrder){.kind = ORDER_FINISH});
}

bool supervision_run(const Launch *launch, const SupervisionClient *client, ProcessEnd *end,
                     Job *job)
{
    if (!process_numbers_match_proc())
        return job_fail(job, "training needs /proc, which is not mounted here, or is that of "
                             "another container\nin a chroot or container, run "
                             "`mount -t proc proc /proc`, " WITHOUT_SUPERVISOR);
    Supervision *supervision = ARENA_NEW(job->arena, Supervision, 1);
    *supervision = (Supervision){client, job, .socket = -1, .command_socket = -1, .memory = -1};
    job_defer(job, end_supervision, supervision);
    char text[128];
    int error = start_supervisor(supervision);
    if (error)
        return job_fail(job,
                        "cannot start a process to follow the training command: %s\n"
                        "raise the limits on processes and open files",
                        strerror_r(error, text, sizeof text));

    Launch attended = *launch;
    attended.attendant =
        (Attendant){join_supervisor, attend, abandon, supervision, supervision->socket};
    *end = process_run(&attended, job);
    if (!supervision->was_abandoned) {
        /* If the child never came, the supervisor still waits for it. */
        shutdown(supervision->command_socket, SHUT_RDWR);
        send_order(supervision, (SupervisorOrder){.kind = ORDER_LIST_RUNNING});
        while (!supervision->is_over && !job->error)
            take_notice(supervision, false);
    }
    end_supervision(supervision);
    return !job->error;
}

unsigned supervision_filter_count(void)
{
    return own_status("Seccomp_filters:", 10) + 1;
}

/* Without CAP_SYS_ADMIN, the filter can only be installed by giving up privileges. And a traced
 * program gains none unless its tracer has CAP_SYS_PTRACE. */
bool supervision_allows_privileges(void)
{
    const unsigned needed = 1U << CAP_SYS_ADMIN | 1U << CAP_SYS_PTRACE;
    return (own_status("CapEff:", 16) & needed) == needed;
}
