#include "record/ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Three recorders fit in what a user may lock by default. */
enum { RING_SIZE = 128 << 10 };

static size_t mapped_size(void)
{
    return RING_SIZE + (size_t)sysconf(_SC_PAGESIZE);
}

/* A ring belongs to an idle event of the recorder's own, so that it outlasts any thread of the
 * target. */
bool rings_open(RingSet *rings, Job *job)
{
    const struct perf_event_attr idle = {.type = PERF_TYPE_SOFTWARE,
                                         .size = PERF_ATTR_SIZE_VER5,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .exclude_hv = true,
                                         .use_clockid = true,
                                         .clockid = CLOCK_MONOTONIC};
    int count = (int)sysconf(_SC_NPROCESSORS_CONF);
    VEC_RESERVE(job->arena, &rings->all, (size_t)count);
    for (int processor = 0; processor < count; processor++) {
        int descriptor = event_open(&idle, 0, processor);
        if (descriptor < 0 && errno == ENODEV)
            continue;
        if (descriptor < 0)
            return event_fail(errno, "any process", job);
        uint8_t *memory =
            mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (memory == MAP_FAILED) {
            close(descriptor);
            return job_fail(job,
                            "cannot lock %zu KiB for each processor to record into\n"
                            "raise `sysctl kernel.perf_event_mlock_kb` or `ulimit -l`",
                            mapped_size() >> 10);
        }
        VEC_PUSH(job->arena, &rings->all,
                 (Ring){processor, descriptor, (void *)memory, memory + mapped_size() - RING_SIZE});
    }
    return true;
}

int rings_follow(RingSet *rings, const struct perf_event_attr *attr, pid_t thread, Arena *arena)
{
    VEC_RESERVE(arena, &rings->events, rings->all.count);
    VEC_EACH (ring, &rings->all) {
        int descriptor = event_open(attr, thread, ring->processor);
        if (descriptor < 0 && errno == ENODEV)
            continue;
        if (descriptor < 0)
            return errno;
        VEC_PUSH(arena, &rings->events, descriptor);
        if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor)
            || (!attr->enable_on_exec && ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0)))
            return errno;
    }
    return 0;
}

void rings_stop(RingSet *rings)
{
    VEC_EACH (descriptor, &rings->events)
        close(*descriptor);
    rings->events.count = 0;
}

void rings_close(RingSet *rings)
{
    rings_stop(rings);
    VEC_EACH (ring, &rings->all) {
        munmap(ring->control, mapped_size());
        close(ring->descriptor);
    }
    rings->all.count = 0;
}

void ring_read(const Ring *ring, uint64_t position, size_t size, void *out)
{
    size_t offset = position % RING_SIZE, first = MIN(size, RING_SIZE - offset);
    memcpy(out, ring->data + offset, first);
    memcpy((uint8_t *)out + first, ring->data, size - first);
}
