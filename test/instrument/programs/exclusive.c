/* Built without LSE, so that these are loops of exclusive loads and stores with a branch between.
 */
#include "known.h"

long shared;

KEPT int swap_if(long expected)
{
    return __atomic_compare_exchange_n(&shared, &expected, expected + 1, 0, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

int main(void)
{
    for (long i = 0; i < 100; i++)
        swap_if(i / 2);
    return shared != 50;
}
