/* Each argument is a step. Built with -DLIBRARY, it is only `confine`, for a host that is built
 * with -DHOST. With -DRAW it makes its own system calls, and with -DBY_NUMBER it uses syscall. */
#define _GNU_SOURCE
#include "known.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void confine(int mode);

#ifndef HOST
KEPT long control(long option, long first, long second)
{
#if defined RAW
    long result = SYS_prctl;
    __asm__ volatile("xor %%r10d, %%r10d; xor %%r8d, %%r8d; syscall"
                     : "+a"(result)
                     : "D"(option), "S"(first), "d"(second)
                     : "rcx", "r8", "r10", "r11", "memory");
    return result;
#elif defined BY_NUMBER
    return syscall(SYS_prctl, option, first, second, 0, 0);
#else
    return prctl((int)option, first, second, 0, 0);
#endif
}

#define KILL(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

/* The filter kills for the calls that the runtime would like to make. */
void confine(int mode)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), KILL(getpid), KILL(fcntl),
                                   KILL(fallocate), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (control(PR_SET_NO_NEW_PRIVS, 1, 0)
        || control(PR_SET_SECCOMP, mode, mode == SECCOMP_MODE_FILTER ? (long)&program : 0))
        abort();
}
#endif

#ifndef LIBRARY
LEAF(leaf)

KEPT void *work(void *count)
{
    for (long i = 0; i < (long)count; i++)
        leaf();
    return NULL;
}

int main(int argc, char **argv)
{
    int status = 0;
    pthread_t thread;
    void *library __attribute__((unused)) = NULL;
#define IS(name) (strcmp(*step, name) == 0)
    for (char **step = argv + 1; step < argv + argc; step++) {
        if (IS("filter") || IS("strict"))
            confine(IS("strict") ? SECCOMP_MODE_STRICT : SECCOMP_MODE_FILTER);
        else if (IS("leave"))
            __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
        else if (IS("stackless"))
            __asm__ volatile("xor %%esp, %%esp; mov %0, %%eax; syscall" : : "i"(SYS_exit), "D"(0));
        else if (IS("_exit"))
            _exit(0);
        else if (IS("fork") && fork())
            return wait(&status) < 0 || status;
        else if (IS("thread") && !pthread_create(&thread, NULL, work, (void *)5))
            pthread_join(thread, NULL);
        else if (IS("exec"))
            execv(step[1], step + 1);
#ifdef LOADS
        else if (IS("load"))
            library = dlopen("./libone.so", RTLD_NOW);
        else if (IS("call"))
            ((void (*)(int))dlsym(library, "one"))(10);
        else if (IS("unload"))
            dlclose(library);
#endif
        else
            work((void *)atol(*step));
    }
}
#endif
