/* Traps after every instruction of some functions, and unwinds from there. For x86-64. */
#include <signal.h>
#include <stdio.h>
#include <unwind.h>

#define APART __attribute__((noipa))

static volatile long steps, lost;
static void *caller_of_main;

static _Unwind_Reason_Code look_for_caller(struct _Unwind_Context *context, void *found)
{
    *(int *)found |= (void *)_Unwind_GetIP(context) == caller_of_main;
    return _URC_NO_REASON;
}

static void on_trap(int number)
{
    int found = 0;
    _Unwind_Backtrace(look_for_caller, &found);
    steps += number == SIGTRAP;
    lost += !found;
}

APART static int leaf(int a, int b)
{
    return a < b ? b / (a + 1) : a == b ? 7 : a - b;
}

/* gcc describes a frame that is both realigned and of variable size with expressions. */
APART static int realigned(int size, int a, int b, int c, int d, int e, int f)
{
    _Alignas(64) volatile char fixed[64];
    volatile char variable[size];
    fixed[0] = variable[0] = (char)(a + b + c + d + e + f);
    return leaf(fixed[0], variable[0]) + f;
}

APART static int branching(int depth, int value)
{
    if (!depth)
        return value;
    switch (value % 5) {
    case 0: return leaf(depth, value);
    case 1: return branching(depth - 1, value + 1) + branching(depth - 1, value + 2);
    case 2: return realigned(depth, 1, 2, 3, 4, 5, value) + depth;
    case 3: return branching(depth - 1, leaf(value, depth)) * 3;
    default: return -value;
    }
}

#define CHANGE_FLAGS(change) \
    __asm__ volatile("pushfq; " change ", (%%rsp); popfq" ::: "memory", "cc")

int main(void)
{
    /* With a frame pointer, pushing the flags does not disturb unwinding. */
    caller_of_main = ((void **)__builtin_frame_address(0))[1];
    signal(SIGTRAP, on_trap);
    int sum = 0;
    CHANGE_FLAGS("orq $0x100");
    for (int i = 0; i < 20; i++)
        sum += branching(3, i);
    CHANGE_FLAGS("andq $~0x100");
    printf("sum %d; %s steps, %ld lost\n", sum, steps > 500 ? "many" : "few", lost);
    return 0;
}
