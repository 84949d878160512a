/* The events of a recording, which say how its records are laid out. */
#ifndef RIVET_FORMATS_PERF_EVENTS_H
#define RIVET_FORMATS_PERF_EVENTS_H

#include "formats/perf/records.h"
#include "support/map.h"

typedef struct {
    uint64_t sample_type, read_format, branch_type;
    bool has_trailer; /* sample_id_all */
} Event;

typedef struct {
    VEC(Event) all;
    IntMap by_id;
    bool differ;     /* so each record's own must be found */
    bool is_untimed; /* some records have no time, so that only their order counts */
} Events;

enum { BRANCH_ENTRY_SIZE = 24, BRANCH_MISPREDICTED = 1 << 0, BRANCH_ABORTED = 1 << 3 };
/* perf_branch_entry.spec, which AMD's processors fill in. */
enum { BRANCH_SPECULATION = 3 << 24, BRANCH_WRONG_PATH = 1 << 24 };

/* From Linux 6.19, the user part of a call chain may follow in a record of its own. The sample then
 * has this marker, and a cookie. */
enum { RECORD_DEFERRED_CHAIN = 22 };
#define CHAIN_IS_DEFERRED ((uint64_t)-640)

typedef struct {
    uint64_t ip, time;
    uint32_t pid;
    bool has_ip;
    bool has_every_branch; /* not a call stack, nor branches of some kinds only */
    Bytes chain;           /* addresses, innermost first, between context markers */
    Bytes branches;        /* from, to and flags, newest first */
} PerfSample;

/* `attr` is a perf_event_attr of any size; `ids` are 64 bits each. */
void events_add(Events *events, Bytes attr, Bytes ids, Arena *arena);

/* False if it is cut short, or of no known event. */
bool events_parse_sample(const Events *events, Bytes body, PerfSample *sample);

/* The time in the trailer of another of the kernel's records, or 0. */
uint64_t events_record_time(const Events *events, Bytes body);

/* The process in that trailer, or 0. */
uint32_t events_record_pid(const Events *events, Bytes body);

#endif
