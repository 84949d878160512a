/* Running a command under the supervisor, as rivet sees it. supervisor.h explains how it works. */
#ifndef RIVET_LAUNCH_SUPERVISOR_SUPERVISION_H
#define RIVET_LAUNCH_SUPERVISOR_SUPERVISION_H

#include "launch/process.h"
#include "launch/supervisor/protocol.h"

/* What to load in place of a file. The arrays are by PASSED_*, and are as for openat. */
typedef struct {
    uint64_t ticket;
    int folders[PASSED_COUNT];
    const char *paths[PASSED_COUNT];
    Range code; /* the offsets in the file between which its old code lies */
} Replacement;

typedef struct {
    /* For NOTICE_LOADING. NULL leaves the file as it is. */
    const Replacement *(*replace)(void *context, const Notice *notice);
    /* For the other notices about the command. `memory` is the thread's, or -1. */
    void (*hear)(void *context, const Notice *notice, int memory);
    void *context;
} SupervisionClient;

/* process_run, with the launch's attendant replaced. False if the system does not allow it; the
 * command has then not been started. */
bool supervision_run(const Launch *launch, const SupervisionClient *client, ProcessEnd *end,
                     Job *job);

/* How many seccomp filters the command will have. */
unsigned supervision_filter_count(void);

/* Whether a set-uid program that the command starts gains its privileges. */
bool supervision_allows_privileges(void);

#endif
