/* Work that runs beside the job's own thread, where that would leave the other cores idle. */
#ifndef RIVET_SUPPORT_ERRAND_H
#define RIVET_SUPPORT_ERRAND_H

#include "support/job.h"

typedef struct Errand Errand;

/* `arena` is the errand's own, and lasts as long as the job. */
typedef void ErrandBody(void *context, Arena *arena);

/* What `body` uses must be in an arena, and stay as it is until errand_finish or the job's end.
 * With one thread, it has run when this returns. */
Errand *errand_start(Job *job, ErrandBody *body, void *context);
void errand_finish(Errand *errand, Job *job);

#endif
