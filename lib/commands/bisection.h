/* Finding which of many changes make a test fail. */
#ifndef RIVET_COMMANDS_BISECTION_H
#define RIVET_COMMANDS_BISECTION_H

#include "support/job.h"

/* Each culprit costs a bisection of its own. With more than this, the test most likely fails for
 * some other reason. */
enum { MAX_CULPRITS = 32 };

/* Whether the test passes with every change but those in `left_out`. To end the search, it fails
 * the job; its result then counts for nothing. */
typedef bool BisectionTrial(void *context, IndexVec left_out, Job *job);

typedef enum {
    BISECTION_FOUND, /* the last trial passed, and left out just the culprits */
    BISECTION_FAILS_WITH_NONE,
    BISECTION_UNCLEAR, /* there are too many culprits, or the test's result varies */
    BISECTION_STOPPED, /* the job has failed */
} BisectionEnd;

/* The test has been seen to fail with all the suspects. */
BisectionEnd bisect(IndexVec suspects, BisectionTrial *trial, void *context, IndexVec *culprits,
                    Job *job);

#endif
