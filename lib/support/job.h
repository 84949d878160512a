/* One call of the public API: its memory, threads, messages and result. A function that takes a
 * Job and returns false has already said why, through job_fail. */
#ifndef RIVET_SUPPORT_JOB_H
#define RIVET_SUPPORT_JOB_H

#include "rivet/job.h"
#include "support/json.h"
#include "support/map.h"
#include "support/vec.h"

/* Bounds the arrays that have an entry for each thread. */
enum { MAX_THREADS = 256 };

/* What one thread of a parallel loop may allocate from. */
typedef struct {
    unsigned index; /* below Job.thread_count */
    Arena arena;    /* lasts as long as Job.arena */
    Arena stage;    /* lasts until job_end_stage */
    Arena scratch;  /* emptied after each item */
} Worker;

typedef struct {
    const char *name;
    double seconds;
    uint64_t peak_bytes;
} StepTime;

typedef struct {
    void (*run)(void *argument);
    void *argument;
    bool outlasts_scope;
} Cleanup;

/* Only the thread that runs the job may use it; parallel loops use their Worker. */
typedef struct {
    Arena *arena;
    Arena *lasting_arena; /* the same, but in job_in_scope */
    unsigned thread_count;
    Buffer summary; /* the result for people, in whole lines */
    Json json;      /* the result for programs; its outer object is open */

    RivetSettings settings;
    Worker *workers;
    const char *error;
    VEC(const char *) warnings;
    StringMap warning_indices;
    VEC(StepTime) steps;
    VEC(Cleanup) cleanups;
    double step_start;
} Job;

/* Runs `work` in a new job, and frees all that the job holds. `settings` may be NULL. */
RivetResult *job_run(const RivetSettings *settings, bool (*work)(Job *job, const void *argument),
                     const void *argument);

/* Records the job's error, unless it has one, and returns false. The first line names the file and
 * the cause; a further line, after "\n", says what to do. */
bool job_fail(Job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* A warning that the job has already given is not repeated. */
void job_warn(Job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* How far a job's result has been written. */
typedef struct {
    size_t summary_size, json_size;
    bool needs_comma;
} JobMark;

JobMark job_mark(const Job *job);

/* Takes back the error, and what the result has gained since the mark, so that work can be tried
 * again. Warnings have been shown, and stay. */
void job_rewind(Job *job, JobMark mark);

/* Starts a step, for progress and timing. `name` is a literal such as "read profile". */
void job_step(Job *job, const char *name);

/* Tells the listener how far a long step has come. */
void job_progress(const Job *job, const char *text);

/* For a loop that has more to do before it stops, such as ending a child process. */
static inline bool job_is_cancelled(const Job *job)
{
    return job->settings.cancel && __atomic_load_n(job->settings.cancel, __ATOMIC_RELAXED);
}

/* Gives up if the caller has cancelled the job. It costs two loads, and any of the job's threads
 * may call it. Steps, parallel loops and output_commit do; so should any other loop that runs long.
 */
static inline void job_stop_if_cancelled(const Job *job)
{
    if (job_is_cancelled(job))
        give_up();
}

/* Frees what is in each Worker.stage. */
void job_end_stage(Job *job);

/* An arena that may be destroyed early. The job's end destroys it too. */
Arena *job_new_arena(Job *job);

/* Has `run` called when the job ends in any way, latest first. */
void job_defer(Job *job, void (*run)(void *argument), void *argument);

/* The same, but not at the end of a scope. */
void job_defer_past_scope(Job *job, void (*run)(void *argument), void *argument);

/* Calls `work`, and then frees what it allocated and runs what it deferred. Messages, the result
 * and output files last. */
bool job_in_scope(Job *job, bool (*work)(Job *job, void *context), void *context);

/* Copies a public options struct, which starts with its size, into the struct that this build
 * knows. Members that the caller's lacks are zero. */
bool job_read_options(Job *job, const void *given, void *known, size_t known_size);

/* A name from a file, with control characters escaped so that it cannot drive a terminal. */
const char *printable(Arena *arena, const char *name);

#endif
