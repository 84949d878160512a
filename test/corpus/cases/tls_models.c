// All four TLS models. In an executable the linker rewrites the dynamic sequences
// and leaves relocations that describe instructions which are no longer there.
// case: cflags -fPIC
// case: cflags[mold] -mtls-dialect=gnu2
#include "case.h"

#include <pthread.h>

#define MODEL(name) __thread __attribute__((tls_model(name)))

MODEL("global-dynamic") long general = 1;
static MODEL("local-dynamic") long local_a = 2, local_b;
MODEL("initial-exec") long initial = 3;
#ifdef CASE_DSO // local-exec exists only in executables
static MODEL("initial-exec") long fixed = 4;
#else
static MODEL("local-exec") long fixed = 4;
#endif

KEEP static void bump(long i, bool cold)
{
    general += 1, local_a += 2, local_b += 3, initial += 4, fixed += 5;
    if (cold && i % 2)
        *OPAQUE(&general) += *OPAQUE(&local_a) - *OPAQUE(&fixed);
}

KEEP static void *count(void *cold)
{
    CHECK(general == 1 && local_a == 2 && local_b == 0 && initial == 3 && fixed == 4);
    for (long i = 0; i < ROUNDS; i++)
        bump(i, *(bool *)cold);
    CHECK(local_b == 3 * ROUNDS && initial == 3 + 4 * ROUNDS && fixed == 4 + 5 * ROUNDS);
    report("general", general);
    return NULL;
}

void case_run(bool cold)
{
    pthread_t thread;
    count(&cold);
    CHECK(pthread_create(&thread, NULL, count, &cold) == 0);
    pthread_join(thread, NULL);
}
