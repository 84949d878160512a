// A call that never returns ends its function, so its return address is the first byte
// past the function. Unwinding must still work from there.
// case: cflags -fexceptions -fno-align-functions
#include "case.h"

#include <execinfo.h>
#include <setjmp.h>

static jmp_buf recover;
static int frame_count;

KEEP static _Noreturn void leave(int code)
{
    void *frames[32];
    if (code > 1)
        frame_count = backtrace(frames, COUNT(frames));
    longjmp(recover, code);
}

KEEP static _Noreturn void always_leaves(int code)
{
    leave(code + 1);
}

KEEP static int sometimes_leaves(int x)
{
    if (x % 8 == 0)
        always_leaves(0);
    if (x < 0)
        always_leaves(-x);
    return x;
}

KEEP static int attempt(int x)
{
    if (setjmp(recover))
        return -1;
    return OPAQUE(sometimes_leaves(x));
}

void case_run(bool cold)
{
    for (int i = 0; i < ROUNDS; i++)
        CHECK(attempt(i) == (i % 8 ? i : -1));
    if (cold) {
        void *frames[32];
        CHECK(attempt(OPAQUE(-3)) == -1);
        CHECK(frame_count == backtrace(frames, COUNT(frames)) + 4);
    }
    report("frames", frame_count);
}
