/* What each process had mapped, at every moment. Changes may be told in any order, so that records
 * need not be sorted by time. */
#ifndef RIVET_FORMATS_PERF_SPACES_H
#define RIVET_FORMATS_PERF_SPACES_H

#include "support/map.h"
#include "support/vec.h"

typedef struct {
    uint64_t time;
    uint64_t sequence; /* the record's number, for equal times */
} Moment;

typedef struct {
    Range range;
    uint64_t bias;   /* from an address to its offset in the file */
    uint32_t module; /* NO_INDEX if nothing is mapped */
    /* Anonymous, and of whole huge pages: over a part of a file's code, it is a copy of that. */
    bool may_be_copy;
} Region;

typedef struct RecordedProcess RecordedProcess;

/* Start with `Spaces spaces = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    IntMap by_pid;
    VEC(RecordedProcess *) processes;
    uint64_t change_count;
    RecordedProcess *current;
} Spaces;

void spaces_map(Spaces *spaces, uint32_t pid, Moment when, Region region);
void spaces_fork(Spaces *spaces, uint32_t pid, Moment when, uint32_t parent);
void spaces_exec(Spaces *spaces, uint32_t pid, Moment when);

/* Chooses the process and the moment for spaces_find. */
void spaces_enter(Spaces *spaces, uint32_t pid, Moment when);

/* A region around an address, all of which is mapped alike. */
Region spaces_find(Spaces *spaces, uint64_t address);

#endif
