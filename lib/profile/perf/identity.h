/* Which of a recording's files are the binary, or rivet's output for it. */
#ifndef RIVET_PROFILE_PERF_IDENTITY_H
#define RIVET_PROFILE_PERF_IDENTITY_H

#include "profile/perf/recording.h"
#include "profile/traces.h"

typedef struct {
    uint32_t module;
    Running running;
    bool by_name; /* and nothing surer */
} Match;

typedef struct {
    const Program *program;
    Running own;   /* the binary itself */
    Running named; /* the request's recorded binary; its image may be NULL */
    Bytes original_id;
    const char *real_path;
    bool ignore_build_id;
    VEC(Match) matches;
    const char *near_miss; /* what to say of a file that is almost the binary, or NULL */
    Job *job;
} Identity;

bool identity_start(Identity *identity, const Program *program, const ProfileRequest *request,
                    Job *job);

/* For Selection.wants. */
bool identity_wants(void *identity, const Module *module, uint32_t index);

/* Drops the matches by name of files that are in place, if there is a surer match. */
void identity_settle(Identity *identity, Recording *recording);

#endif
