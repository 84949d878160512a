#include "collatz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned count_steps(unsigned long value)
{
    unsigned steps = 0;
    for (; value != 1; steps++) {
        if (value > (ULONG_MAX - 1) / 3) {
            fputs("overflow\n", stderr);
            exit(1);
        }
        value = value % 2 ? 3 * value + 1 : value / 2;
    }
    return steps;
}

unsigned long longest_collatz_start(unsigned long limit)
{
    unsigned long best = 1;
    unsigned most_steps = 0;
    for (unsigned long start = 1; start < limit; start++) {
        unsigned steps = count_steps(start);
        if (steps > most_steps) {
            most_steps = steps;
            best = start;
        }
    }
    return best;
}
