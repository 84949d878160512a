/* Has what debug information must describe: inlined calls, blocks, variables that move between
 * registers, an array of variable length, and a path that training does not take. Tests find lines
 * by the words in capitals. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

struct account {
    long balance;
    int number;
};

long other_file_total(long amount);

static int rate = 7;
volatile long sink;

static inline long scale(long amount, int factor)
{
    long scaled = amount * factor;
    sink = scaled; /* SCALE */
    return scaled % 1009;
}

static inline long interest(const struct account *account, int years)
{
    long sum = 0;
    for (int year = 0; year < years; year++) {
        long gain = scale(account->balance + year, rate);
        sum += gain;
    }
    return sum;
}

APART long audit(long amount, int depth)
{
    if (amount == -2)
        abort();
    sink = amount + depth; /* AUDIT */
    return sink;
}

APART long history(int count, double weight)
{
    long entries[count];
    for (int i = 0; i < count; i++)
        entries[i] = (long)(i * weight);
    long last = audit(entries[count - 1], count);
    return last + entries[sink % 2]; /* HISTORY */
}

APART long settle(struct account *account, int years, int mode)
{
    static int calls;
    long total = interest(account, years);
    calls++;
    if (mode) {
        long penalty = audit(-mode, calls); /* RARE */
        total -= penalty;
    }
    account->balance += audit(total, 1); /* SETTLE */
    sink = account->number;              /* AFTER */
    return total + years;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? atol(argv[1]) : 1;
    int mode = argc > 2 ? atoi(argv[2]) : 0;
    struct account account = {100, 42};
    long total = 0;
    rate += argc > 9;
    for (long round = 0; round < rounds; round++) {
        total += settle(&account, 3 + (int)(round & 7), mode); /* MAIN */
        total += history(3, 1.5) + other_file_total(round);
    }
    printf("%ld\n", total);
    return 0;
}
