/* The calls that wait in the filter, and among them those that are given a descriptor. */
#include "launch/supervisor/supervisor.h"

#include "launch/supervisor/inspect.h"
#include "launch/supervisor/loader.h"
#include "runtime/ticket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void call_continue(const Supervisor *supervisor, uint64_t id)
{
    ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

/* Returns the caller's new descriptor, or minus an errno. It is the lowest that is free, unless
 * `flags` ask for `number`. */
static int give(const Supervisor *supervisor, uint64_t id, int descriptor, int access,
                unsigned flags, int number)
{
    int own = descriptor_reopen(descriptor, access);
    if (own < 0)
        return -errno;
    struct seccomp_notif_addfd gift = {.id = id,
                                       .flags = flags,
                                       .srcfd = (uint32_t)own,
                                       .newfd = (uint32_t)number,
                                       .newfd_flags = O_CLOEXEC};
    int given = ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    given = given < 0 ? -errno : given;
    close(own);
    return given;
}

/* `result` may be minus an errno. */
static void call_return(const Supervisor *supervisor, uint64_t id, int result)
{
    ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){id, MAX(result, 0), MIN(result, 0), 0});
}

/* If a signal came between giving and returning, the call would be made again, and the first
 * descriptor be lost. Linux 5.14 can do both at once. */
static void call_return_descriptor(const Supervisor *supervisor, uint64_t id, int descriptor,
                                   int access)
{
    int result = give(supervisor, id, descriptor, access, SECCOMP_ADDFD_FLAG_SEND, 0);
    if (result >= 0)
        return;
    call_return(supervisor, id,
                result == -EINVAL ? give(supervisor, id, descriptor, access, 0, 0) : result);
}

int call_exchange(const Supervisor *supervisor, uint64_t id, int descriptor, int number)
{
    int given = give(supervisor, id, descriptor, O_RDONLY | MARK_OF_GIVEN, SECCOMP_ADDFD_FLAG_SETFD,
                     number);
    /* A signal has ended the wait, and the call will come again. */
    if (given == -ENOENT || given == -ESRCH)
        return 0;
    return given < 0 ? -given : 0;
}

static const KnownFile *file_of_ticket(const Supervisor *supervisor, uint64_t ticket)
{
    for (size_t i = 0; i < supervisor->file_count; i++)
        if (supervisor->files[i].state == KNOWN_REPLACED && supervisor->files[i].ticket == ticket)
            return &supervisor->files[i];
    return NULL;
}

static void redeem_ticket(Supervisor *supervisor, const struct seccomp_notif *call)
{
    const KnownFile *file = file_of_ticket(supervisor, call->data.args[4]);
    int request = (int)call->data.args[5];
    supervisor->generation++;
    if (file && request == TICKET_FOR_COUNTERS) {
        call_return_descriptor(supervisor, call->id, file->descriptors[PASSED_COUNTERS], O_RDWR);
    } else if (file && request == TICKET_FOR_STAND_IN) {
        call_return_descriptor(supervisor, call->id, file->descriptors[PASSED_STAND_IN],
                               O_RDONLY | MARK_OF_GIVEN);
    } else {
        if (file)
            notice_problem(supervisor, NOTICE_NOT_COUNTED, (pid_t)call->pid, file,
                           -MIN(request, 0));
        call_return(supervisor, call->id, -ENOENT);
    }
}

/* NULL unless this is a loader's read of a file that is, or may yet be, replaced. */
static const KnownFile *library_being_read(Supervisor *supervisor, Tracee *tracee,
                                           const struct seccomp_notif *call)
{
    struct stat status;
    int descriptor = inspect_descriptor(tracee->id, (int)call->data.args[0], &status);
    if (descriptor < 0) {
        notice_if_hidden(supervisor, tracee);
        return NULL;
    }
    const KnownFile *file = file_find(supervisor, &status);
    bool matters = S_ISREG(status.st_mode) && !(file && file->state == KNOWN_KEPT)
                   && !file_find_by_stand_in(supervisor, &status) && is_loaders_read(call);
    file = matters ? file_ask(supervisor, tracee->id, descriptor, &status) : NULL;
    close(descriptor);
    return file;
}

/* Returns whether the call may go on at once. */
static bool replace_library(Supervisor *supervisor, Tracee *tracee,
                            const struct seccomp_notif *call)
{
    const KnownFile *file = library_being_read(supervisor, tracee, call);
    if (!file)
        return true;
    if (file->state == KNOWN_ASKED) {
        tracee->awaited_file = file;
        tracee->call = *call;
        return false;
    }
    int error = call_exchange(supervisor, call->id, file->descriptors[PASSED_STAND_IN],
                              (int)call->data.args[0]);
    if (error)
        notice_problem(supervisor, NOTICE_NOT_REPLACED, tracee->id, file, error);
    return true;
}

static bool may_go_on(Supervisor *supervisor, const struct seccomp_notif *call)
{
    if (call->data.nr == SYS_ptrace)
        return debugger_asks(supervisor, call);
    if (supervisor->is_finished)
        return true;
    Tracee *tracee = tracee_find(supervisor, (pid_t)call->pid);
    if (!tracee) {
        if (call->data.nr == SYS_read && is_loaders_read(call))
            notice_problem(supervisor, NOTICE_DEBUGGED, (pid_t)call->pid, NULL, 0);
        return true;
    }
    if (call->data.nr == SYS_read)
        return replace_library(supervisor, tracee, call);
    if (call->data.nr == SYS_mmap)
        return watch_mapping(supervisor, tracee, call);
    return watch_protection(supervisor, tracee, call);
}

void call_handle(Supervisor *supervisor, const struct seccomp_notif *call)
{
    if (call->data.nr == SYS_openat)
        redeem_ticket(supervisor, call);
    else if (may_go_on(supervisor, call))
        call_continue(supervisor, call->id);
}

void call_take(Supervisor *supervisor)
{
    struct seccomp_notif call = {0};
    if (ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
        return;
    call_handle(supervisor, &call);
}
