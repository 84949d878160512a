/* Recording the branches of unchanged programs, as perf.data. */
#ifndef RIVET_RECORD_H
#define RIVET_RECORD_H

#include "rivet/job.h"

typedef enum {
    RIVET_RECORD_BEST,      /* the first of the following that the machine allows */
    RIVET_RECORD_HARDWARE,  /* the processor's branch records */
    RIVET_RECORD_EMULATION, /* at each tick, the branches that are about to run; x86-64 only */
    RIVET_RECORD_TIMER,     /* addresses alone */
} RivetRecordMethod;

typedef struct {
    size_t size;
    /* A regular file. It appears with the first record, and is valid at any moment after that. */
    const char *output;

    /* Set one of these two. A command inherits the caller's environment and standard streams; if it
     * fails, so does the call, but the recording is kept. A process is recorded with its
     * descendants until it ends, `seconds` have passed, the call is cancelled, or the calling
     * thread gets a SIGINT, SIGTERM or SIGHUP that would have ended the program. */
    RivetStrings command;
    unsigned pid;
    unsigned seconds;

    unsigned frequency; /* ticks for each second that a thread runs */
    RivetRecordMethod method;
    bool stdout_to_stderr; /* for a caller whose own standard output is data */
} RivetRecordOptions;

RIVET_API RivetResult *rivet_record(const RivetRecordOptions *options,
                                    const RivetSettings *settings);

#endif
