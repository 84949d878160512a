/* Built with -DNAME=something. */
#include "known.h"

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

static LEAF(NAMED(NAME, _leaf))

    static void (*volatile pointer)(void) = NAMED(NAME, _leaf);

void NAME(int count)
{
    while (count--)
        pointer();
}

__attribute__((destructor)) static void unload(void)
{
    NAMED(NAME, _leaf)();
    sink++;
}
