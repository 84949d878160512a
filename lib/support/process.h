/* Running another program to its end. */
#ifndef RIVET_SUPPORT_PROCESS_H
#define RIVET_SUPPORT_PROCESS_H

#include "support/job.h"

typedef VEC(const char *) WordVec;

typedef enum { STREAMS_INHERITED, STREAMS_ALL_TO_STDERR, STREAMS_DISCARDED } Streams;

typedef struct {
    WordVec arguments;
    WordVec changes; /* to the caller's environment: "NAME=value", or "NAME" to remove it */
    Streams streams;
} Launch;

/* NULL if the program succeeded; otherwise what went wrong, such as "exited with status 3". A
 * request to end that reaches the calling thread meanwhile is passed on, and is a failure. */
const char *process_run(const Launch *launch, Arena *arena);

#endif
