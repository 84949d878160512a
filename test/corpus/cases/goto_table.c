// An interpreter that dispatches through a table of label addresses.
#include "case.h"

enum { PUSH, ADD, MUL, DUP, SWAP, LOOP, HALT };

KEEP static uint64_t interpret(const int *code, long turns)
{
    static const void *const handlers[] = {&&push, &&add, &&mul, &&dup, &&swap, &&loop, &&halt};
    uint64_t stack[8] = {0}, *top = stack;
    const int *pc = code;
#define NEXT goto *handlers[*pc++]
    NEXT;
push:
    *++top = *pc++;
    NEXT;
add:
    top--, top[0] += top[1];
    NEXT;
mul:
    top--, top[0] *= top[1];
    NEXT;
dup:
    top++, top[0] = top[-1];
    NEXT;
swap:
    top[1] = top[0], top[0] = top[-1], top[-1] = top[1];
    NEXT;
loop:
    pc = --turns ? code : pc;
    NEXT;
halt:
    return *top;
}

// Label addresses that are taken in code and kept in memory between calls.
KEEP static int resume(void **state)
{
    if (*state)
        goto **state;
    *state = &&second;
    return 1;
second:
    *state = &&third;
    return 20;
third:
    *state = NULL;
    return 300;
}

void case_run(bool cold)
{
    static const int count[] = {PUSH, 3, ADD, LOOP, HALT};
    static const int churn[] = {DUP, MUL, PUSH, 7, SWAP, ADD, LOOP, HALT};
    CHECK(interpret(count, ROUNDS) == 3 * ROUNDS);
    report("program", interpret(cold ? churn : count, 1000));

    void *state = NULL;
    long sum = 0;
    for (int i = 0; i < 3 * ROUNDS; i++)
        sum += resume(&state);
    CHECK(sum == 321L * ROUNDS);
}
