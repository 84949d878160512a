/* The time by which durations are measured. */
#ifndef RIVET_SUPPORT_CLOCK_H
#define RIVET_SUPPORT_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t monotonic_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline double monotonic_seconds(void)
{
    return (double)monotonic_nanoseconds() / NANOSECONDS_PER_SECOND;
}

#endif
