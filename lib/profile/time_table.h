/* Where a profiled run spent its time, in ticks of a sampling timer.
 *
 * Counters see only the code that can be copied, so their shares say nothing of the rest. The table
 * is for figures alone. It is kept apart from a profile's records, and no pass reads it, so that
 * chance never changes the bytes of an output. All of its counts add up when profiles are merged.
 */
#ifndef RIVET_PROFILE_TIME_TABLE_H
#define RIVET_PROFILE_TIME_TABLE_H

#include "support/vec.h"

/* With at least this many ticks, the standard error of a share is at most 5 percentage points. */
enum { FEWEST_TICKS = 100 };

/* These numbers are stored in an application's profile. */
typedef enum {
    TIME_MOVABLE,     /* in the named function, and would be in its copy if it got one */
    TIME_FIXED,       /* in the named function's old code, although it was offered a copy */
    TIME_UNDESCRIBED, /* in the binary's code, but in no function */
    TIME_IN_FILE,     /* of an application, in the named file; of one binary, in all others */
    TIME_GENERATED,   /* in code that no file holds */
    /* No ticks, but the branches or samples that the profile has of the runs that were timed. */
    TIME_COVERAGE,
    TIME_KIND_COUNT,
} TimeKind;

typedef struct {
    TimeKind kind;
    const char *name; /* "" if it needs none */
    uint64_t count;
} TimeEntry;

typedef VEC(TimeEntry) TimeTable;

/* A word for text formats, and back; TIME_KIND_COUNT if there is no such word. */
const char *time_kind_word(TimeKind kind);
TimeKind time_kind_of(Bytes word);

/* These copy the names. */
void time_add(TimeTable *table, TimeKind kind, Bytes name, uint64_t count, Arena *arena);
void time_append(TimeTable *table, const TimeTable *from, Arena *arena);

/* Sorts by kind and name, adds up repeats, and drops what has no count. */
void time_tidy(TimeTable *table);

/* Takes the counts of `other` away, down to zero. */
void time_subtract(TimeTable *table, const TimeTable *other);

uint64_t time_total(const TimeTable *table, TimeKind kind);

/* Whether nearly all of a profile with so many branches or samples is of runs that were timed. */
bool time_covers(const TimeTable *table, uint64_t weight);
const char *time_why_not_covered(const TimeTable *table);

#endif
