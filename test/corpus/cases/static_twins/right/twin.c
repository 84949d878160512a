#include "case.h"

static const uint64_t increments[] = {10, 20};

KEEP static uint64_t step(uint64_t x)
{
    return x + increments[x % 2];
}

HIDDEN uint64_t right_step(uint64_t x)
{
    return step(x);
}
