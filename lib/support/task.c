#include "support/task.h"

#include <pthread.h>

struct Task {
    TaskBody *body;
    void *context;
    Arena arena;
    pthread_t thread;
    bool is_running, has_failed;
};

static void run_body(void *argument)
{
    Task *task = argument;
    task->body(task->context, &task->arena);
}

static void *run_task(void *argument)
{
    Task *task = argument;
    task->has_failed = !run_recoverably(run_body, task);
    return NULL;
}

static void join(Task *task)
{
    if (task->is_running)
        pthread_join(task->thread, NULL);
    task->is_running = false;
}

static void destroy(void *argument)
{
    Task *task = argument;
    join(task);
    arena_destroy(&task->arena);
}

Task *task_start(Job *job, TaskBody *body, void *context)
{
    Task *task = ARENA_NEW(job->arena, Task, 1);
    task->body = body;
    task->context = context;
    job_defer(job, destroy, task);
    task->is_running =
        job->thread_count > 1 && !pthread_create(&task->thread, NULL, run_task, task);
    if (!task->is_running)
        run_task(task);
    return task;
}

void task_finish(Task *task, Job *job)
{
    join(task);
    if (task->has_failed)
        give_up();
    job_stop_if_cancelled(job);
}
