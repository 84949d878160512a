#include "record/event.h"

#include "record/preemption.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    /* A higher rate would slow the target enough to change what is measured. */
    MAX_FREQUENCY = 20000,
    BURST_FREQUENCY = 2000,
    /* Events stay open for at least a twentieth of the time, so that short phases are seen. */
    LONGEST_PAUSE = 20,
    NANOSECONDS = 1000000000,
    /* Rough rates, which turn a frequency into a period. */
    BRANCHES_A_SECOND = 400000000,
    CYCLES_A_SECOND = 2000000000,
    AMD_TAKEN_BRANCHES = 0xc4,
};

typedef struct {
    RivetRecordMethod method;
    const char *name;
    uint32_t type;
    uint64_t config, rate;
    /* Primes, so as not to keep step with the target's own timers. */
    unsigned command_frequency, attach_frequency;
} EventChoice;

/* Zen 3's branch sampling takes only its event for taken branches, with a fixed period and no
 * filter (arch/x86/events/amd/brs.c). Later AMD cores, Intel's and Arm's take any event, and one
 * that counts branches is not biased by time. */
static const EventChoice CHOICES[] = {
    {RIVET_RECORD_HARDWARE, "rc4:u", PERF_TYPE_RAW, AMD_TAKEN_BRANCHES, BRANCHES_A_SECOND / 2, 9973,
     1999},
    {RIVET_RECORD_HARDWARE, "branches:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
     BRANCHES_A_SECOND, 9973, 1999},
    {RIVET_RECORD_HARDWARE, "cycles:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
     CYCLES_A_SECOND, 9973, 1999},
#ifdef __x86_64__
    {RIVET_RECORD_EMULATION, "cpu-clock:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
     NANOSECONDS, 997, 97},
#endif
    {RIVET_RECORD_TIMER, "cpu-clock:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, NANOSECONDS,
     9973, 1999},
};

static bool processor_is_amd(void)
{
#ifdef __x86_64__
    unsigned highest, vendor, more, rest;
    return __get_cpuid(0, &highest, &vendor, &more, &rest) && vendor == signature_AMD_ebx;
#else
    return false;
#endif
}

static struct perf_event_attr attr_of(const EventChoice *choice, unsigned frequency)
{
    struct perf_event_attr attr = {
        .type = choice->type,
        .size = PERF_ATTR_SIZE_VER5,
        .config = choice->config,
        .sample_period = choice->rate / frequency | 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
        .disabled = true,
        .inherit = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    if (choice->method == RIVET_RECORD_HARDWARE) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
    } else if (choice->method == RIVET_RECORD_EMULATION) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = SAMPLED_REGISTERS;
        attr.sample_stack_user = SAMPLED_STACK_SIZE;
        attr.context_switch = true;
        attr.wakeup_events = 1;
    }
    return attr;
}

struct perf_event_attr event_as_recorded(const TickEvent *event)
{
    struct perf_event_attr attr = event->attr;
    if (event->method == RIVET_RECORD_EMULATION) {
        attr.sample_type ^=
            PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
        attr.sample_regs_user = attr.sample_stack_user = attr.wakeup_events = 0;
        attr.context_switch = false;
    }
    return attr;
}

int event_open(const struct perf_event_attr *attr, pid_t thread, int processor)
{
    return (int)syscall(SYS_perf_event_open, attr, thread, processor, -1, PERF_FLAG_FD_CLOEXEC);
}

bool event_fail(int error, const char *subject, Job *job)
{
    const char *advice = "this needs Linux 5.3 or later, with CONFIG_PERF_EVENTS";
    if (error == EACCES || error == EPERM)
        advice = "run as the process's own user with `sysctl kernel.perf_event_paranoid=2` or "
                 "less, or as root; a container needs --cap-add PERFMON";
    else if (error == EMFILE || error == ENFILE)
        advice = "it takes a descriptor for each thread on each processor: raise `ulimit -n`";
    char text[128];
    return job_fail(job, "cannot record %s: %s\n%s", subject, strerror_r(error, text, sizeof text),
                    advice);
}

bool event_choose(RivetRecordMethod method, unsigned frequency, bool is_attaching, TickEvent *event,
                  Job *job)
{
    if ((unsigned)method > RIVET_RECORD_TIMER)
        return job_fail(job, "the method is unknown\nset `method` to a RivetRecordMethod");
    if (frequency > MAX_FREQUENCY)
        return job_fail(job, "a frequency of %u is too high\ngive at most %d", frequency,
                        MAX_FREQUENCY);
    int error = 0;
    for (const EventChoice *choice = CHOICES; choice < CHOICES + COUNT_OF(CHOICES); choice++) {
        if (method && choice->method != method)
            continue;
        if (choice->type == PERF_TYPE_RAW && !processor_is_amd())
            continue; /* the event's number means something else there */
        unsigned usual = is_attaching ? choice->attach_frequency : choice->command_frequency;
        unsigned rate = frequency ? frequency : usual;
        /* An event costs time at every context switch, at any rate and even while it is off. In a
         * virtual machine, that alone slows a busy server by a quarter. */
        unsigned burst = is_attaching && choice->type == PERF_TYPE_SOFTWARE
                             ? MIN(MAX(BURST_FREQUENCY / rate, 1), LONGEST_PAUSE)
                             : 1;
        *event = (TickEvent){choice->method, choice->name, attr_of(choice, rate * burst), burst};
        int descriptor = event_open(&event->attr, 0, -1);
        if (descriptor >= 0) {
            close(descriptor);
            return true;
        }
        error = errno;
    }
    if (!error)
        return job_fail(job, "branches can be emulated only on x86-64\nleave the method out");
    if (method == RIVET_RECORD_HARDWARE && error != EACCES && error != EPERM)
        return job_fail(job, "this machine has no branch hardware that the kernel offers\n"
                             "leave the method out");
    return event_fail(error, "any process", job);
}

void event_put_record(Buffer *out, Bytes start, const char *name, RecordTrailer trailer)
{
    size_t at = out->size;
    buffer_append(out, start.data, start.size);
    buffer_append(out, name, strlen(name) + 1);
    buffer_align(out, sizeof(uint64_t), 0);
    buffer_append(out, &trailer, sizeof trailer);
    store_le(out->data + at + offsetof(struct perf_event_header, size), 2, out->size - at);
}
