#include "support/errand.h"

#include <pthread.h>

struct Errand {
    ErrandBody *body;
    void *context;
    Arena arena;
    jmp_buf out_of_memory;
    pthread_t thread;
    bool is_running, has_failed;
};

static void *run_errand(void *argument)
{
    Errand *errand = argument;
    if (setjmp(errand->out_of_memory))
        errand->has_failed = true;
    else
        errand->body(errand->context, &errand->arena);
    return NULL;
}

static void join(Errand *errand)
{
    if (errand->is_running)
        pthread_join(errand->thread, NULL);
    errand->is_running = false;
}

static void destroy(void *argument)
{
    Errand *errand = argument;
    join(errand);
    arena_destroy(&errand->arena);
}

Errand *errand_start(Job *job, ErrandBody *body, void *context)
{
    Errand *errand = ARENA_NEW(job->arena, Errand, 1);
    errand->body = body;
    errand->context = context;
    errand->arena.out_of_memory = &errand->out_of_memory;
    job_defer(job, destroy, errand);
    errand->is_running =
        job->thread_count > 1 && !pthread_create(&errand->thread, NULL, run_errand, errand);
    if (!errand->is_running)
        run_errand(errand);
    return errand;
}

void errand_finish(Errand *errand, Job *job)
{
    join(errand);
    if (errand->has_failed)
        longjmp(*job->arena->out_of_memory, 1);
}
