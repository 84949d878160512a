// Direct, indirect, conditional and PLT tail calls. The chains are long enough
// to overflow the stack if a jump becomes a call.
#include "case.h"

typedef long Step(long left, long sum);

static Step ping, pong, done;
static Step *volatile next[] = {ping, pong};

KEEP static long done(long left, long sum)
{
    return sum + left;
}
KEEP static long ping(long left, long sum)
{
    return left ? pong(left - 1, sum + 1) : done(0, sum);
}
KEEP static long pong(long left, long sum)
{
    return left ? next[0](left - 1, sum + 3) : sum;
}
KEEP static long parse(const char *text)
{
    return strtol(text, NULL, 16);
}

#ifdef __x86_64__
HIDDEN long by_sign(long x);
HIDDEN KEEP long on_negative(long x)
{
    return -2 * x;
}
HIDDEN KEEP long on_zero(long x)
{
    return x + 77;
}
HIDDEN KEEP long on_positive(long x)
{
    return x + 1;
}

// The second conditional tail call reads flags that were set before the first.
__asm__(R"(
function by_sign
    test    %rdi, %rdi
    js      on_negative
    jnz     on_positive
    jmp     on_zero
end by_sign
)");
#else
KEEP static long by_sign(long x)
{
    return x < 0 ? -2 * x : x ? x + 1 : 77;
}
#endif

void case_run(bool cold)
{
    CHECK(ping(1200000, 0) == 2400000);
    for (long i = 1; i < ROUNDS; i++)
        CHECK(by_sign(i) == i + 1 && parse("2a") == 42);
    CHECK(!cold || (by_sign(-4) == 8 && by_sign(0) == 77));
    report("chain", ping(cold ? 101 : 100, 0));
}
