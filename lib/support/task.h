/* Work that runs beside the job's own thread, where that would leave the other cores idle. */
#ifndef RIVET_SUPPORT_TASK_H
#define RIVET_SUPPORT_TASK_H

#include "support/job.h"

typedef struct Task Task;

/* `arena` is the task's own, and lasts as long as the job. */
typedef void TaskBody(void *context, Arena *arena);

/* What `body` uses must be in an arena, and stay as it is until task_finish or the job's end.
 * With one thread, it has run when this returns. */
Task *task_start(Job *job, TaskBody *body, void *context);
void task_finish(Task *task, Job *job);

#endif
