#include "case.h"

static const uint64_t increments[] = {1, 2};

KEEP static uint64_t step(uint64_t x)
{
    return x + increments[x % 2];
}

HIDDEN uint64_t left_step(uint64_t x)
{
    return step(x);
}
