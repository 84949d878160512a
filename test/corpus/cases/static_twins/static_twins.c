// Three local functions named `step`. The other two even share their file's name
// and their instructions, and differ only in the table that they read.
#include "case.h"

HIDDEN uint64_t left_step(uint64_t x), right_step(uint64_t x);

KEEP static uint64_t step(uint64_t x)
{
    return x & 1 ? 3 * x + 1 : x / 2;
}

void case_run(bool cold)
{
    uint64_t hash = 0;
    for (uint64_t i = 0; i < ROUNDS; i++) {
        CHECK(left_step(i) == i + 1 + i % 2 && right_step(i) == i + 10 + i % 2 * 10);
        hash = mix(hash, step(cold ? i : 2 * i));
    }
    report("hash", hash);
}
