/* Emulation needs registers and memory of the same moment. A sample has the registers, but within
 * microseconds the thread changes the memory that they point to. ptrace would stop it, but then
 * epoll_wait and others fail with EINTR, writes come up short, and ignored signals wake it.
 *
 * So the recorder keeps a sleeping thread on each processor. The tick's interrupt wakes that one,
 * and the scheduler runs it before the target's next instruction:
 *
 *     target    ======|                    |======
 *     recorder        | read and emulate   |
 *                    tick
 *
 * The target is merely preempted, as it is all the time, and the recorder's death leaves nothing to
 * undo. The scheduler does not promise this order, and may move the target to an idle processor.
 * A trace is therefore kept only if the kernel's records of context switches show that the thread
 * left at the tick, and has run nowhere since. */
#include "record/preemption.h"

#include "support/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In nanoseconds from the tick. A thread that is not preempted at once runs for far longer. */
enum { LATEST_SWITCH = 50000, LATEST_START = 150000 };

/* Linux grants no slice shorter than 100 microseconds. */
enum { SHORTEST_SLICE = 100000, ABI_64_BIT = 2 };

typedef struct {
    struct perf_event_header header;
    RecordTrailer trailer;
} SwitchRecord;

/* The kernel's struct sched_attr, which only recent C libraries declare. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
} SchedulingRequest;

Scheduling scheduling_of_caller(void)
{
    struct sched_param parameters = {0};
    sched_getparam(0, &parameters);
    return (Scheduling){sched_getscheduler(0) & ~SCHED_RESET_ON_FORK, parameters.sched_priority};
}

void preemption_prepare(const Ring *ring, Scheduling callers)
{
    /* The most that Linux can be built for. */
    enum { MAX_PROCESSORS = 8192 };
    cpu_set_t processors[MAX_PROCESSORS / CPU_SETSIZE] = {0};
    CPU_SET_S((size_t)ring->processor, sizeof processors, processors);
    if (sched_setaffinity(0, sizeof processors, processors))
        return;
    /* The thread has inherited this, unless `chrt -R` keeps it from the recorded command. */
    if (callers.policy == SCHED_FIFO || callers.policy == SCHED_RR) {
        sched_setscheduler(0, callers.policy, &(struct sched_param){callers.priority});
        return;
    }
    /* From Linux 6.12, the thread that asks for the shorter slice goes first; before, one that has
     * slept does. It has no higher priority, so it can starve nothing. */
    SchedulingRequest request =
        (SchedulingRequest){.size = sizeof request, .nice = nice(0), .runtime = SHORTEST_SLICE};
    syscall(SYS_sched_setattr, 0, &request, 0);
}

static ThreadSnapshot snapshot_of(const RegisterSample *sample)
{
    enum { AX, BX, CX, DX, SI, DI, BP, SP, IP, FLAGS, R8 };
    const uint64_t *from = sample->registers;
    ThreadSnapshot snapshot = {
        (pid_t)sample->start.thread, from[IP], from[FLAGS],
        .gprs = {from[AX], from[CX], from[DX], from[BX], from[SP], from[BP], from[SI], from[DI]}};
    memcpy(snapshot.gprs + 8, from + R8, 8 * sizeof *from);
    return snapshot;
}

static bool was_preempted_at(const Ring *ring, const SampleStart *sample, uint64_t position)
{
    SwitchRecord next;
    if (ring_head(ring) - position < sizeof next)
        return false;
    ring_read(ring, position, sizeof next, &next);
    return next.header.type == PERF_RECORD_SWITCH && next.trailer.thread == sample->thread
           && next.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
           && next.trailer.time - sample->time < LATEST_SWITCH;
}

StandstillVerdict standstill_begin(Standstill *standstill, const RegisterSample *sample,
                                   uint64_t position)
{
    if (sample->start.header.size != sizeof *sample || sample->abi != ABI_64_BIT)
        return THREAD_RAN_ON; /* the sample lacks the registers of a 64-bit thread */
    if (!was_preempted_at(standstill->own, &sample->start, position))
        return THREAD_RAN_ON;
    if (monotonic_nanoseconds() - sample->start.time > LATEST_START)
        return THREAD_RAN_ON;
    ThreadSnapshot *snapshot = &standstill->snapshot;
    standstill->snapshot = snapshot_of(sample);
    snapshot->memory = &standstill->memory;
    const Ring *rings = standstill->rings->all.items;
    for (size_t i = 0; i < standstill->rings->all.count; i++)
        standstill->heads[i] =
            &rings[i] == standstill->own ? position + sizeof(SwitchRecord) : ring_head(&rings[i]);
    if (!standstill_has_lasted(standstill))
        return THREAD_RAN_ON;

    int error = target_memory_open(snapshot->memory, snapshot->thread);
    if (error)
        return error == EACCES || error == EPERM ? THREAD_UNREADABLE : THREAD_RAN_ON;

    /* The stack shows most of what the records cannot: a few microseconds' run before now. */
    uint8_t stack[SAMPLED_STACK_SIZE];
    size_t size = MIN(sample->stack_size, sizeof stack);
    return target_memory_read(snapshot->memory, snapshot->gprs[GPR_SP], size, stack)
                   && memcmp(stack, sample->stack, size) == 0
               ? THREAD_STANDS
               : THREAD_RAN_ON;
}

void standstill_end(Standstill *standstill)
{
    target_memory_close(&standstill->memory);
}

/* Another thread may have released these records, so they are not trusted to be whole. */
static bool has_switch_of(const Ring *ring, uint64_t position, pid_t thread)
{
    SwitchRecord record;
    for (uint64_t head = ring_head(ring); position < head; position += record.header.size) {
        ring_read(ring, position, sizeof record, &record);
        if (!record.header.size
            || (record.header.type == PERF_RECORD_SWITCH && (pid_t)record.trailer.thread == thread))
            return true;
    }
    return false;
}

bool standstill_has_lasted(const Standstill *standstill)
{
    for (size_t i = 0; i < standstill->rings->all.count; i++)
        if (has_switch_of(&standstill->rings->all.items[i], standstill->heads[i],
                          standstill->snapshot.thread))
            return false;
    return true;
}
