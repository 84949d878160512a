/* Control flow of every kind, with nothing left to chance. */
#include "known.h"

#include <setjmp.h>
#include <stdio.h>

LEAF(first)
LEAF(second)
LEAF(third)

static void (*volatile const pointers[])(void) = {first, second, third};
static jmp_buf escape;

KEPT void tail_call(int i)
{
    pointers[i % 3]();
}

KEPT int choose(int i)
{
    switch (i % 16) {
    case 0: first(); return 3;
    case 1: second(); return 5;
    case 2: third(); return 7;
    case 3: sink ^= 4; return 9;
    case 4: sink *= 3; return 1;
    case 5: sink -= i; return 12;
    case 6: sink |= i; return 13;
    case 7: sink &= i; return 14;
    case 8: sink >>= 1; return 15;
    case 9: tail_call(i); return 16;
    case 11: sink /= 3; return 17;
    default: return 0;
    }
}

KEPT long interpret(const unsigned char *code)
{
    static const void *const labels[] = {&&stop, &&add, &&twice};
    long value = 0;
    goto *labels[*code++];
add:
    value += 3;
    goto *labels[*code++];
twice:
    value *= 2;
    goto *labels[*code++];
stop:
    return value;
}

KEPT long interpret_differences(const unsigned char *code)
{
    static const int distances[] = {0, &&add - &&stop, &&twice - &&stop};
    long value = 0;
    goto *(&&stop + distances[*code++]);
add:
    value += 5;
    goto *(&&stop + distances[*code++]);
twice:
    if (value & 1)
        second();
    value *= 2;
    goto *(&&stop + distances[*code++]);
stop:
    return value;
}

KEPT void descend(int depth)
{
    if (!depth)
        longjmp(escape, 1);
    descend(depth - 1);
    third();
}

KEPT void leave_by_longjmp(int i)
{
    if (!setjmp(escape)) {
        if (i % 4 == 0)
            descend(i % 3);
        first();
    }
}

KEPT int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KEPT int compare(long a, long b)
{
    if (a == b)
        sink++;
    else if (a < b)
        sink--;
    return a > b;
}

int main(void)
{
    static const unsigned char code[] = {1, 1, 2, 1, 2, 2, 1, 0};
    long sum = fibonacci(8);
    for (int i = 0; i < 60; i++) {
        pointers[i % 5 == 0]();
        sum += choose(i) + compare(i % 3, 1) + interpret(code + i % 8);
        sum += interpret_differences(code + i % 5);
        leave_by_longjmp(i);
    }
    printf("%ld %ld\n", sum, sink);
}
