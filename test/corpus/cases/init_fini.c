// Code that only the loader and exit() call. Each hook must run once, in order.
// case: ldflags -Wl,-init=legacy_init -Wl,-fini=legacy_fini
#include "case.h"

static uint64_t state;

KEEP static void step(const char *name)
{
    for (int i = 0; i < ROUNDS; i++)
        state = mix(state, name[i % 4]);
    report(name, state);
}

void legacy_init(void)
{
    step("DT_INIT");
}
void legacy_fini(void)
{
    step("DT_FINI");
}

__attribute__((constructor(200))) static void construct_second(void)
{
    step("constructor 200");
}
__attribute__((constructor(101))) static void construct_first(void)
{
    step("constructor 101");
}
__attribute__((destructor(101))) static void destruct_last(void)
{
    step("destructor 101");
}
__attribute__((destructor)) static void destruct_first(void)
{
    step("destructor");
}

// glibc hands main's arguments to these, so an inserted hook must keep the registers.
static void with_arguments(int argc, char **argv)
{
    CHECK(argc == 1 && argv[1] == NULL);
    step("init_array");
}
__attribute__((section(".init_array"), used)) static void (*array_entry)(int,
                                                                         char **) = with_arguments;

static void at_exit_usual(void)
{
    step("atexit");
}
static void at_exit_unusual(void)
{
    step("atexit, cold");
}

void case_run(bool cold)
{
    CHECK(state != 0);
    atexit(at_exit_usual);
    step("case");
    if (!cold)
        return;
    atexit(at_exit_unusual);
    exit(0);
}
