/* Holding a thread still at a tick, without doing anything to it. */
#ifndef RIVET_RECORD_PREEMPTION_H
#define RIVET_RECORD_PREEMPTION_H

#include "record/ring.h"
#include "record/x86_64/emulator.h"

/* In the kernel's numbering for x86: ax to flags, and r8 to r15. */
enum { SAMPLED_REGISTERS = 0xff03ff, SAMPLED_REGISTER_COUNT = 18 };

/* A sample of a 64-bit thread, for emulation. */
typedef struct {
    SampleStart start;
    uint64_t abi, registers[SAMPLED_REGISTER_COUNT];
    uint64_t stack_room;
    uint8_t stack[SAMPLED_STACK_SIZE];
    uint64_t stack_size;
} RegisterSample;

typedef struct {
    int policy, priority;
} Scheduling;

Scheduling scheduling_of_caller(void);

/* Makes the calling thread take the ring's processor whenever it wakes, as far as it is allowed. It
 * has a real-time policy only if the recorder's caller has. */
void preemption_prepare(const Ring *ring, Scheduling callers);

/* For one tick at a time. */
typedef struct {
    const RingSet *rings;
    const Ring *own;
    uint64_t *heads; /* of each ring, from where the thread is known not to have run */
    ThreadSnapshot snapshot;
    TargetMemory memory;
} Standstill;

typedef enum { THREAD_STANDS, THREAD_RAN_ON, THREAD_UNREADABLE } StandstillVerdict;

/* Whether the thread is still where a sample found it. The sample ends at `position` in the ring.
 */
StandstillVerdict standstill_begin(Standstill *standstill, const RegisterSample *sample,
                                   uint64_t position);

/* Whether it has stayed there since. */
bool standstill_has_lasted(const Standstill *standstill);

/* Follows each standstill_begin, whatever its verdict. */
void standstill_end(Standstill *standstill);

#endif
