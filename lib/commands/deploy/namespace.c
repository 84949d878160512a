/* The functions that come before `explain` make only system calls, and so may run between fork and
 * exec. */
#include "commands/deploy/namespace.h"

#include "commands/deploy/fingerprint.h"
#include "elf/debug_symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_CAPABILITIES,
    OBSTACLE_PRIVILEGED_COMMAND,
    OBSTACLE_NO_NAMESPACE,
    OBSTACLE_CHROOT,
    OBSTACLE_MOUNT,
} ObstacleKind;

typedef struct {
    ObstacleKind kind;
    int error;
    size_t mount_index;
} Obstacle;

static int write_setting(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    int error = file < 0 || write(file, text, strlen(text)) < 0 ? errno : 0;
    close(file);
    return error;
}

static int map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "%u %u 1", id, id);
    return write_setting(path, line);
}

static int enter_as_user(void)
{
    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS))
        return errno;
    int error = write_setting("/proc/self/setgroups", "deny");
    error = error ? error : map_to_itself("/proc/self/uid_map", user);
    return error ? error : map_to_itself("/proc/self/gid_map", group);
}

static bool holds_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) || sets[0].permitted || sets[1].permitted;
}

static Obstacle enter_namespace(const MountPlan *plan)
{
    int error = unshare(CLONE_NEWNS) ? errno : 0;
    if (error == EPERM) {
        /* In a user namespace, capabilities and set-id bits count for nothing outside it. */
        if (holds_capabilities())
            return (Obstacle){.kind = OBSTACLE_CAPABILITIES};
        if (plan->privileged_command)
            return (Obstacle){.kind = OBSTACLE_PRIVILEGED_COMMAND};
        error = enter_as_user();
    }
    if (error)
        return (Obstacle){OBSTACLE_NO_NAMESPACE, .error = error};
    /* Mounts from outside still arrive, and ours do not leave. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
        return (Obstacle){errno == EINVAL ? OBSTACLE_CHROOT : OBSTACLE_NO_NAMESPACE,
                          .error = errno};
    return (Obstacle){.kind = OBSTACLE_NONE};
}

static int mount_file(const FileMount *file)
{
    struct stat mounted;
    struct statvfs system;
    if (mount(file->source, file->target, NULL, MS_BIND, NULL) || statvfs(file->target, &system))
        return errno;
    /* A user namespace may not clear these flags. statvfs and mount give them the same values. */
    unsigned long kept = system.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    int error = 0;
    if (mount(NULL, file->target, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL)
        || stat(file->target, &mounted))
        error = errno;
    else if (!is_same_inode(&mounted, &file->checked))
        error = ESTALE;
    if (error)
        umount2(file->target, MNT_DETACH);
    return error;
}

static Obstacle mount_programs(const MountPlan *plan)
{
    Obstacle obstacle = enter_namespace(plan);
    for (size_t i = 0; !obstacle.kind && i < plan->programs.count; i++) {
        int error = mount_file(&plan->programs.items[i]);
        if (error)
            obstacle = (Obstacle){OBSTACLE_MOUNT, error, i};
    }
    return obstacle;
}

static int mount_debug_files(const MountPlan *plan)
{
    int error = 0;
    if (plan->debug_overlay
        && mount("overlay", DEBUG_FOLDER, "overlay", MS_RDONLY, plan->debug_overlay))
        error = errno;
    VEC_EACH (file, &plan->debug_files) {
        int own_error = mount_file(file);
        error = error ? error : own_error;
    }
    return error;
}

static int prepare_child(void *plan)
{
    Obstacle obstacle = mount_programs(plan);
    if (obstacle.kind)
        return obstacle.error ? obstacle.error : EPERM;
    mount_debug_files(plan);
    return 0;
}

#define WITHOUT_MOUNTS "`rivet install` needs no mounts"

static bool explain(Obstacle obstacle, const MountPlan *plan, Job *job)
{
    char text[128];
    const char *cause = strerror_r(obstacle.error, text, sizeof text);
    switch (obstacle.kind) {
    case OBSTACLE_NONE: return true;
    case OBSTACLE_CAPABILITIES:
        return job_fail(job, "cannot mount the folder's files: this process lacks CAP_SYS_ADMIN, "
                             "and a user namespace would cost the command its other capabilities\n"
                             "give it CAP_SYS_ADMIN; " WITHOUT_MOUNTS);
    case OBSTACLE_PRIVILEGED_COMMAND:
        return job_fail(job,
                        "%s is set-uid, set-gid or has capabilities, which it would lose in the "
                        "user namespace that mounting without root needs\n"
                        "start rivet as root; " WITHOUT_MOUNTS,
                        printable(job->arena, plan->privileged_command));
    case OBSTACLE_NO_NAMESPACE:
        return job_fail(job,
                        "cannot make a mount namespace: %s\n"
                        "allow user namespaces (sysctl user.max_user_namespaces, "
                        "user.max_mnt_namespaces, kernel.unprivileged_userns_clone and "
                        "kernel.apparmor_restrict_unprivileged_userns; a chroot has none), or give "
                        "a container CAP_SYS_ADMIN; " WITHOUT_MOUNTS,
                        cause);
    case OBSTACLE_CHROOT:
        return job_fail(job,
                        "cannot keep mounts private, since this is a chroot whose top is not a "
                        "mount point\n"
                        "before entering it, run `mount --bind TOP TOP`; " WITHOUT_MOUNTS);
    case OBSTACLE_MOUNT: break;
    }
    const FileMount *file = &plan->programs.items[obstacle.mount_index];
    return job_fail(job, "cannot mount %s in place of %s: %s\ntry again; " WITHOUT_MOUNTS,
                    printable(job->arena, file->source), printable(job->arena, file->target),
                    obstacle.error == ESTALE ? "it was replaced meanwhile" : cause);
}

bool mount_plan_enter(const MountPlan *plan, Job *job)
{
    char text[128];
    if (!explain(mount_programs(plan), plan, job))
        return false;
    int error = mount_debug_files(plan);
    if (error)
        job_warn(job,
                 "debuggers may not find the folder's debug files, which cannot be mounted: %s",
                 strerror_r(error, text, sizeof text));
    return true;
}

bool mount_plan_try(const MountPlan *plan, Job *job)
{
    int channel[2];
    if (pipe2(channel, O_CLOEXEC | O_NONBLOCK))
        return explain((Obstacle){OBSTACLE_NO_NAMESPACE, .error = errno}, plan, job);
    pid_t child = fork();
    if (!child) {
        Obstacle found = mount_programs(plan);
        _exit(write(channel[1], &found, sizeof found) != sizeof found);
    }
    Obstacle obstacle = {OBSTACLE_NO_NAMESPACE, .error = child < 0 ? errno : EINTR};
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    Obstacle found;
    if (read(channel[0], &found, sizeof found) == sizeof found)
        obstacle = found;
    close(channel[0]);
    close(channel[1]);
    return explain(obstacle, plan, job);
}

void mount_plan_attend(MountPlan *plan, Launch *launch)
{
    launch->attendant = (Attendant){.prepare = prepare_child, .context = plan};
}
