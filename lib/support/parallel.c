#include "support/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const Job *job;
    ParallelBody *body;
    void *context;
    size_t count, batch;
    atomic_size_t next;
    atomic_bool has_given_up;
} Loop;

typedef struct {
    Loop *loop;
    Worker *worker;
    pthread_t thread;
} Lane;

static void take_items(void *argument)
{
    const Lane *lane = argument;
    Loop *loop = lane->loop;
    Worker *worker = lane->worker;
    while (!loop->has_given_up) {
        job_stop_if_cancelled(loop->job);
        size_t first = atomic_fetch_add(&loop->next, loop->batch);
        if (first >= loop->count)
            return;
        for (size_t index = first; index < MIN(first + loop->batch, loop->count); index++) {
            loop->body(loop->context, index, worker);
            arena_reset(&worker->scratch);
        }
    }
}

static void *run_lane(void *argument)
{
    Lane *lane = argument;
    if (!run_recoverably(take_items, lane))
        lane->loop->has_given_up = true;
    return NULL;
}

void parallel_for(Job *job, size_t count, ParallelBody *body, void *context)
{
    /* Items differ greatly in cost, so small batches keep all threads busy until the end. */
    enum { BATCHES_PER_THREAD = 512 };
    Loop loop = {.job = job, .body = body, .context = context, .count = count};
    loop.batch = 1 + count / ((size_t)job->thread_count * BATCHES_PER_THREAD);

    /* If a thread cannot be made, the others do its share. */
    Lane lanes[MAX_THREADS];
    size_t started = 1;
    for (; started < MIN(job->thread_count, count); started++) {
        lanes[started] = (Lane){.loop = &loop, .worker = &job->workers[started]};
        if (pthread_create(&lanes[started].thread, NULL, run_lane, &lanes[started]))
            break;
    }
    run_lane(&(Lane){.loop = &loop, .worker = &job->workers[0]});
    for (size_t i = 1; i < started; i++)
        pthread_join(lanes[i].thread, NULL);
    if (loop.has_given_up)
        give_up();
}
