/* Unwinds from a signal handler and from a cancelled thread, through C cleanups. */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile int is_waiting;
static volatile int *volatile nowhere;

static void say(int *depth)
{
    printf("cleanup %d\n", *depth);
}

static void on_fault(int number)
{
    void *frames[64];
    printf("signal %d under %d frames\n", number, backtrace(frames, 64));
    pthread_exit(NULL);
}

APART static int descend(int depth, int faults)
{
    __attribute__((cleanup(say))) int noted = depth;
    if (depth)
        return descend(depth - 1, faults) + 1;
    if (faults)
        return *nowhere;
    is_waiting = 1;
    return pause();
}

static void *start(void *faults)
{
    descend(3, faults != NULL);
    return &start;
}

int main(void)
{
    pthread_t thread;
    void *result;
    signal(SIGSEGV, on_fault);
    pthread_create(&thread, NULL, start, &thread);
    pthread_join(thread, &result);

    pthread_create(&thread, NULL, start, NULL);
    while (!is_waiting)
        usleep(100);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    puts(result == PTHREAD_CANCELED ? "cancelled" : "not cancelled");
    return 0;
}
