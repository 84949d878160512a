// Calls that return twice, the second time from deep in the stack.
#include "case.h"

#include <setjmp.h>

static jmp_buf inner, outer;

KEEP static int descend(int depth, int code)
{
    if (depth > 0)
        return OPAQUE(descend(depth - 1, code)) + 1;
    if (code == 3)
        longjmp(outer, 1);
    if (code != 0)
        longjmp(inner, code);
    return 0;
}

KEEP static int attempt(int code)
{
    volatile int stage = 1;
    switch (setjmp(inner)) {
    case 0: stage = 2; return descend(4, code);
    case 1: return 10 + stage;
    default: return 20 + stage;
    }
}

KEEP static int guarded(int code)
{
    if (setjmp(outer))
        return 30;
    return OPAQUE(attempt(code));
}

void case_run(bool cold)
{
    static const int expected[] = {4, 12, 22, 30};
    uint64_t sum = 0;
    for (int i = 0; i < ROUNDS; i++) {
        int code = i % (cold ? 4 : 2), result = guarded(code);
        CHECK(result == expected[code]);
        sum += result;
    }
    report("sum", sum);
}
