/* Cutting the data of a recording into records, and unpacking those that are compressed. */
#ifndef RIVET_FORMATS_PERF_RECORDS_H
#define RIVET_FORMATS_PERF_RECORDS_H

#include "support/job.h"

/* Records that the perf tool adds to the kernel's. */
enum {
    TOOL_RECORD_ATTR = 64,
    TOOL_RECORD_TRACING_DATA = 66,
    TOOL_RECORD_BUILD_ID = 67,
    TOOL_RECORD_FINISHED_ROUND = 68,
    TOOL_RECORD_AUXTRACE_INFO = 70,
    TOOL_RECORD_AUXTRACE = 71,
    TOOL_RECORD_FEATURE = 80,
    TOOL_RECORD_COMPRESSED = 81,
    TOOL_RECORD_COMPRESSED2 = 83,
};

enum { RECORD_HEADER_SIZE = 8 };

typedef struct {
    uint32_t type;
    uint16_t misc;
    Bytes body; /* valid only during the visit */
} PerfRecord;

typedef void RecordVisitor(void *context, const PerfRecord *record);

typedef struct {
    void *decoder;
    Buffer unpacked; /* starts with the part of a record that is still to be completed */
    uint64_t skip, unpacked_skip; /* what is left of a payload that follows its record */
    const char *damage;           /* why nothing more can be read, or NULL */
    RecordVisitor *visit;
    void *context;
} RecordStream;

/* Its buffers are in `arena`. */
RecordStream *records_create(Arena *arena, Job *job);

/* Starts on a new series of records. */
void records_start(RecordStream *stream, RecordVisitor *visit, void *context);

/* Visits the whole records at the start of `data`, and returns how many bytes they take. */
size_t records_feed(RecordStream *stream, Bytes data);

#endif
