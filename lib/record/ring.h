/* The buffers into which the kernel writes records: one for each processor. */
#ifndef RIVET_RECORD_RING_H
#define RIVET_RECORD_RING_H

#include "record/event.h"

typedef struct {
    int processor, descriptor;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
} Ring;

/* Start with a zeroed one. */
typedef struct {
    VEC(Ring) all;
    VEC(int) events;
} RingSet;

bool rings_open(RingSet *rings, Job *job);

/* Sends the records of a thread, and of all that it starts, to the rings. Returns an errno or 0. */
int rings_follow(RingSet *rings, const struct perf_event_attr *attr, pid_t thread, Arena *arena);

/* No more records come after this. */
void rings_stop(RingSet *rings);
void rings_close(RingSet *rings);

/* Positions count the bytes that have ever been written. */
static inline uint64_t ring_head(const Ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_tail(const Ring *ring)
{
    return ring->control->data_tail;
}

static inline void ring_release(const Ring *ring, uint64_t position)
{
    __atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

void ring_read(const Ring *ring, uint64_t position, size_t size, void *out);

#endif
