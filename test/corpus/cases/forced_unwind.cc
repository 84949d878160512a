// pthread_exit and pthread_cancel unwind a thread through its destructors and handlers.
#include "case.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

namespace
{

uint64_t order, hash;
sem_t waiting;

struct Step {
    int digit;
    ~Step()
    {
        order = order * 16 + digit;
    }
};

KEEP void finish(bool by_cancel)
{
    Step step{1};
    for (int i = 0; i < ROUNDS; i++)
        hash = mix(hash, i);
    if (!by_cancel)
        pthread_exit(&order);
    sem_post(&waiting);
    for (;;)
        pause();
}

KEEP void work(bool by_cancel)
{
    Step step{2};
    pthread_cleanup_push([](void *) { Step handler{3}; }, nullptr);
    finish(by_cancel);
    pthread_cleanup_pop(0);
}

void *thread_main(void *by_cancel)
{
    Step step{4};
    try {
        work(by_cancel != nullptr);
    } catch (...) {
        Step handler{5};
        throw; // a forced unwind may be watched, never stopped
    }
    return nullptr;
}

} // namespace

void case_run(bool cold)
{
    sem_init(&waiting, 0, 0);
    for (int i = 0; i < 8; i++) {
        bool by_cancel = cold && i % 2;
        pthread_t thread;
        void *result;
        order = 0;
        CHECK(pthread_create(&thread, nullptr, thread_main, by_cancel ? &thread : nullptr) == 0);
        if (by_cancel) {
            sem_wait(&waiting);
            pthread_cancel(thread);
        }
        pthread_join(thread, &result);
        CHECK(result == (by_cancel ? PTHREAD_CANCELED : &order));
        CHECK(order == 0x13254);
    }
    report("hash", hash);
}
