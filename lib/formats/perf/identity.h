/* Which of a recording's files are the binary, or rivet's output for it. */
#ifndef RIVET_FORMATS_PERF_IDENTITY_H
#define RIVET_FORMATS_PERF_IDENTITY_H

#include "formats/perf/recording.h"
#include "formats/traces.h"

typedef struct {
    uint32_t module;
    Running running;
    bool by_name; /* and nothing surer */
} Match;

/* The binary, or a file that was made from the same original. */
typedef struct {
    uint64_t device, inode;
    Running running;
} Relative;

typedef struct Identity {
    const Program *program;
    Running own;   /* the binary itself */
    Running named; /* the request's recorded binary; its image may be NULL */
    VEC(Relative) relatives;
    Bytes original_id;
    const char *real_path;
    bool ignore_build_id;
    Job *job;

    /* Of the current recording. */
    VEC(Match) matches;
    const char *near_miss; /* what to say of a file that is almost the binary, or NULL */
} Identity;

/* The loader's identity, ready for another recording. NULL on failure. */
Identity *identity_start(Loader *loader, Job *job);

/* For Selection.wants. */
bool identity_wants(void *identity, const Module *module, uint32_t index);

/* For Selection.finds_copy. */
bool identity_finds_copy(void *identity, uint32_t module, uint64_t *offset);

/* Drops the matches by name of files that are in place, if there is a surer match. */
void identity_settle(Identity *identity, Recording *recording);

#endif
