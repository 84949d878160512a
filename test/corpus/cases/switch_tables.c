// Dense and sparse switches, and a jump table with targets in a gcc .cold part.
#include "case.h"

static unsigned rare_calls;
COLD static uint64_t rare(uint64_t x)
{
    return x + ++rare_calls;
}

KEEP static uint64_t dense(unsigned op, uint64_t x)
{
    switch (op) {
    case 0: return x + 11;
    case 1: return x * 7;
    case 2: return x ^ (x >> 3);
    case 3: x += 5; // fall through
    case 4: return x << 2;
    case 5: return ~x;
    case 6: return rare(x) * 3;
    case 7: return rare(x ^ 9) - x;
    default: return x;
    }
}

// Two clusters become two adjacent tables under a tree of comparisons.
KEEP static uint64_t sparse(int key, uint64_t x)
{
    switch (key) {
    case -9000: return x / 3;
    case 100: return x + 1;
    case 101: return x * 5;
    case 103: return x >> 1;
    case 104: return x ^ 0x55;
    case 106: return x % 1021;
    case 5000: return x - 17;
    case 5001: return x * x;
    case 5002: return x | 0x100;
    case 5004: return -x;
    case 5005: return x << 7;
    default: return 1;
    }
}

// No bounds check tells how long this table is, and its hole points past the code.
KEEP static uint64_t unchecked(unsigned op, uint64_t x)
{
    switch (op) {
    case 0: return x + 3;
    case 1: return x * 9;
    case 2: return x >> 2;
    case 4: return x ^ 77;
    case 5: return x * x + 1;
    case 6: return x / 5;
    default: __builtin_unreachable();
    }
}

void case_run(bool cold)
{
    static const int keys[] = {100, 101, 5000, 5001, 103, 104, 106, 5002, 5004, 5005, -9000, 102};
    static const unsigned ops[] = {0, 1, 2, 4, 5, 6};
    uint64_t hash = 1;
    for (unsigned i = 0; i < ROUNDS; i++) {
        hash = mix(hash, dense(i % (cold ? 10 : 5), hash));
        hash = mix(hash, sparse(keys[i % (cold ? COUNT(keys) : 4)], hash));
        hash = mix(hash, unchecked(ops[i % (cold ? COUNT(ops) : 3)], hash));
    }
    CHECK(rare_calls == (cold ? ROUNDS / 5 : 0));
    report("switches", hash);
}
