/* Giving up from any depth, when memory runs out or the job is cancelled.
 *
 * No caller checks an allocation: a failure jumps to the recovery point of the thread that meets
 * it. The job's thread has one in job_run. A parallel loop or a task has one in each thread, and
 * passes the failure on to the job's thread once it has joined them:
 *
 *     job_run > parallel_for > run_recoverably > body > arena_alloc > give_up
 *
 * The point belongs to the thread and not to the arena, so it is live wherever an arena is used.
 * The jump skips the code between, so whatever is not in an arena must be given to job_defer
 * before the next allocation, and no lock may be held across one. */
#ifndef RIVET_SUPPORT_RECOVERY_H
#define RIVET_SUPPORT_RECOVERY_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* False if `body` gave up. Calls may nest. */
bool run_recoverably(void (*body)(void *context), void *context);

/* Whether this thread is inside run_recoverably. */
bool can_give_up(void);

/* The job then fails as out of memory, unless it was cancelled. */
__attribute__((noreturn)) void give_up(void);

#ifdef __cplusplus
}
#endif

#endif
