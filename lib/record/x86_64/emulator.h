/* Works out the branches that a thread is about to take, from its registers and its memory. */
#ifndef RIVET_RECORD_X86_64_EMULATOR_H
#define RIVET_RECORD_X86_64_EMULATOR_H

#include "record/x86_64/state.h"

/* As many as fit in one record of perf.data. */
enum { MAX_TRACE_BRANCHES = 2700 };

/* The state of a thread at a tick. A sample does not have the vector registers. */
typedef struct {
    pid_t thread;
    uint64_t address, flags;
    uint64_t gprs[GPR_COUNT];
    TargetMemory *memory;
} ThreadSnapshot;

typedef struct {
    uint64_t from, to;
    uint32_t time; /* since the tick, in the units of TRACE_TIME */
} TakenBranch;

/* How long a whole trace is, in about the time of one simple instruction. */
enum { TRACE_TIME = 8000 };

typedef struct {
    size_t count;
    bool is_cut_short;
    uint64_t end; /* of a trace that was cut short: the instruction that it could not pass */
    TakenBranch branches[MAX_TRACE_BRANCHES];
} ForwardTrace;

/* For one thread at a time. */
typedef struct Emulator Emulator;

/* `cache` is for the emulator alone, which empties it whenever it has grown large. */
Emulator *emulator_create(Arena *arena, Arena *cache);

/* The thread must not run meanwhile. The result lasts until the next call. */
const ForwardTrace *emulator_trace(Emulator *emulator, const ThreadSnapshot *snapshot);

#endif
