// A branch over a lock prefix lands in the middle of an instruction.
// The threads of the cold run lose updates if the prefix comes adrift.
// case: only x86-64
#include "case.h"

#include <pthread.h>

static long counter;
static int threaded;

KEEP static void increment(void)
{
    __asm__ volatile("cmpl $0, %[threaded]\n\t"
                     "je 1f\n\t"
                     "lock\n"
                     "1: incq %[counter]"
                     : [counter] "+m"(counter)
                     : [threaded] "m"(threaded)
                     : "cc");
}

static void *count(void *unused)
{
    for (int i = 0; i < 10 * ROUNDS; i++)
        increment();
    return unused;
}

void case_run(bool cold)
{
    count(NULL);
    if (cold) {
        pthread_t thread;
        threaded = 1;
        CHECK(pthread_create(&thread, NULL, count, NULL) == 0);
        count(NULL);
        pthread_join(thread, NULL);
    }
    CHECK(counter == (cold ? 30 : 10) * ROUNDS);
    report("counter", counter);
}
