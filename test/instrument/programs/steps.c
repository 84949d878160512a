/* Each argument is a step; a number calls `leaf` from `work` so many times. */
#define _GNU_SOURCE
#include "known.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OTHER_BUILD
LEAF(only_in_other_build)
#endif
LEAF(leaf)
LEAF(target)
LEAF(resolved)
LEAF(in_resolver)

static void (*volatile pointer)(void) = target;
static volatile int unwound, cut_short;
static int own_depth;

static void (*resolve(void))(void)
{
    in_resolver();
    return resolved;
}
void chosen(void) __attribute__((ifunc("resolve")));

KEPT void *work(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        leaf();
        pointer();
    }
    return NULL;
}

/* The children count in a function that only their parent entered. */
KEPT void run_workers(void)
{
    for (int worker = 0; worker < 4; worker++) {
        if (fork() == 0) {
            for (int i = 0; i < 3000000; i++)
                if (sink % 2 < 2)
                    leaf();
            worker % 2 ? exit(0) : _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

KEPT void run_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, (void *)500000);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void on_timer(int signal)
{
    void *frames[32];
    *(backtrace(frames, 32) > own_depth + 1 ? &unwound : &cut_short) += signal == SIGALRM;
}

KEPT void unwind_from_signals(void)
{
    void *frames[32];
    own_depth = backtrace(frames, 32);
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (unwound + cut_short < 300)
        work((void *)10);
    signal(SIGALRM, SIG_IGN);
    printf("%d cut short\n", cut_short);
}

KEPT void show_state(int first_errno)
{
    struct sigaction action;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    dprintf(9, "errno %d; open:", first_errno);
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            dprintf(9, " %d", descriptor);
    for (int signal = 1; signal < 32; signal++)
        if (sigismember(&blocked, signal)
            || (!sigaction(signal, NULL, &action) && action.sa_handler))
            dprintf(9, "; signal %d", signal);
    dprintf(9, "\n");
}

int main(int argc, char **argv)
{
    int first_errno = errno;
#define IS(name) (strcmp(*step, name) == 0)
    for (char **step = argv + 1; step < argv + argc; step++) {
        if (IS("_exit"))
            _exit(0);
        else if (IS("exec"))
            execv(step[1], step + 1);
        else if (IS("term") || IS("kill") || IS("usr2"))
            raise(IS("term") ? SIGTERM : IS("kill") ? SIGKILL : SIGUSR2);
        else if (IS("crash"))
            *(volatile int *)(long)first_errno = 0;
        else if (IS("wait"))
            sink = puts("waiting") + fflush(stdout) + getchar();
        else if (IS("workers"))
            run_workers();
        else if (IS("daemon") && fork())
            return 0;
        else if (IS("vfork") && !vfork())
            _exit(0);
        else if (IS("threads"))
            run_threads();
        else if (IS("ifunc"))
            chosen();
        else if (IS("unwind"))
            unwind_from_signals();
        else if (IS("state"))
            show_state(first_errno);
        else if (IS("chdir"))
            sink = chdir("/");
        else if (IS("close"))
            closefrom(3);
        else if (IS("fail"))
            return puts("failing") ? 3 : 4;
        else
            work((void *)atol(*step));
    }
}
