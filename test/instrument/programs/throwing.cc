#include <cstdio>

#include "known.h"

extern "C" {
LEAF(before)
LEAF(after)
LEAF(cleaned)
LEAF(caught)

KEPT void may_throw(int i)
{
    if (i % 4 == 0)
        throw i;
}

KEPT void middle(int i)
{
    struct Guard {
        ~Guard()
        {
            cleaned();
        }
    } guard;
    before();
    may_throw(i);
    after();
}
}

int main()
{
    for (int i = 0; i < 100; i++) {
        try {
            middle(i);
        } catch (int) {
            caught();
        }
    }
}
