#include "launch/supervisor/filter.h"

#include "launch/supervisor/registers.h"
#include "runtime/ticket.h"
#include "support/basics.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
#define NOTIFY BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF)

/* The call waits if the low half of an argument, under a mask, has a value. */
#define WATCH(call, argument, mask, value)                                                       \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 4), LOAD(args[argument]),                     \
        BPF_STMT(BPF_ALU | BPF_AND, mask), BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)(value), 0, 1), \
        NOTIFY

static int install(void)
{
    struct sock_filter steps[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ, HOST_AUDIT_ARCH, 1, 0),
        ALLOW,
        WATCH(SYS_read, 2, UINT32_MAX, GLIBC_HEADER_READ),
        WATCH(SYS_read, 2, UINT32_MAX, MUSL_HEADER_READ),
        WATCH(SYS_openat, 0, UINT32_MAX, TICKET_FOLDER),
        WATCH(SYS_mprotect, 2, PROT_WRITE, PROT_WRITE),
        WATCH(SYS_mprotect, 2, PROT_EXEC, PROT_EXEC),
        WATCH(SYS_pkey_mprotect, 2, PROT_WRITE, PROT_WRITE),
        WATCH(SYS_pkey_mprotect, 2, PROT_EXEC, PROT_EXEC),
        WATCH(SYS_mremap, 3, 0, 0),
        WATCH(SYS_ptrace, 0, UINT32_MAX, PTRACE_TRACEME),
        WATCH(SYS_ptrace, 0, UINT32_MAX, PTRACE_ATTACH),
        WATCH(SYS_ptrace, 0, UINT32_MAX, PTRACE_SEIZE),
        WATCH(SYS_mmap, 3, MAP_ANONYMOUS, 0),
        ALLOW,
    };
    /* Without SPEC_ALLOW, some kernels turn speculation off for every filtered process. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &(struct sock_fprog){COUNT_OF(steps), steps});
}

int filter_install(void)
{
    int listener = install();
    /* Without CAP_SYS_ADMIN, a process gets a filter only if it gives up gaining privileges. */
    if (listener < 0 && errno == EACCES && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        listener = install();
    return listener < 0 ? -errno : listener;
}
