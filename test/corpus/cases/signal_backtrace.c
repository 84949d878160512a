// backtrace() and dladdr() from a signal handler. The unwinder starts at a faulting
// store rather than at a call, so the frame tables must be right at every instruction.
// case: ldflags -rdynamic
#include "case.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recover;
static int frame_count, named_count;

static void on_fault(int signal)
{
    void *frames[64];
    frame_count = backtrace(frames, COUNT(frames));
    named_count = 0;
    for (int i = 0; i < frame_count; i++) {
        Dl_info info;
        if (dladdr(frames[i], &info) && info.dli_sname)
            named_count += strcmp(info.dli_sname, "landmark") == 0;
    }
    siglongjmp(recover, 1);
}

KEEP static long descend(int depth, volatile long *slot)
{
    if (depth == 0)
        return *slot = 1;
    if (depth > 5)
        return OPAQUE(descend(depth - 1, slot)) * depth;
    return OPAQUE(descend(depth - 1, slot)) + depth;
}

// A single basic block, so that no split can move its call out of its symbol.
KEEP long landmark(int depth, long *slot)
{
    return OPAQUE(descend(depth, slot)) + 1;
}

KEEP static int frames_at_fault(int depth)
{
    if (sigsetjmp(recover, 1) == 0)
        OPAQUE(landmark(depth, OPAQUE((long *)NULL)));
#ifndef CASE_STATIC
    CHECK(named_count == 1);
#endif
    return frame_count;
}

void case_run(bool cold)
{
    long slot;
    for (int i = 0; i < ROUNDS; i++)
        CHECK(landmark(3, &slot) == 8);

    signal(SIGSEGV, on_fault);
    int base = frames_at_fault(0);
    for (int depth = 1; depth < (cold ? 10 : 4); depth++)
        CHECK(frames_at_fault(depth) == base + depth);
    signal(SIGSEGV, SIG_DFL);
    report("frames", base);
}
