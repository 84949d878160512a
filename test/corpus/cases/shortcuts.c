// Twins, leaves, and indirect calls and jumps that nearly always go one way, but not when cold.
#include "case.h"

#define TWIN(name, factor)                \
    static KEEP uint64_t name(uint64_t x) \
    {                                     \
        if (x == UINT64_MAX)              \
            report("rare", x);            \
        return x * (factor) + 1;          \
    }

TWIN(first, 3)
TWIN(second, 3)
TWIN(cousin, 5)

static uint64_t total;

static KEEP uint64_t get_total(void)
{
    return total;
}

static KEEP uint64_t choose(unsigned kind, uint64_t (*step)(uint64_t), uint64_t x)
{
    switch (kind) {
    case 0: return step(x) + 1;
    case 1: return step(x + 1) * 3;
    case 2: return first(x) - 2;
    case 3: return second(x) ^ 3;
    case 4: return cousin(x) + get_total();
    case 5: return step(x >> 1);
    default: return 0;
    }
}

void case_run(bool cold)
{
    uint64_t (*const steps[])(uint64_t) = {first, second, cousin};
    CHECK(OPAQUE(steps[0]) != OPAQUE(steps[1]));
    CHECK(OPAQUE(steps[1]) == second);
    for (unsigned i = 0; i < ROUNDS; i++) {
        bool strays = cold || i % 32 == 0;
        total = mix(get_total(), choose(strays ? i % 7 : 0, steps[strays ? i % 3 : 0], i));
    }
    report("total", total + second(cold ? UINT64_MAX : 1));
}
