// Indirect functions: resolvers run while the loader is still relocating, and are
// named only by IRELATIVE addends and by STT_GNU_IFUNC symbols.
#include "case.h"

typedef long Unary(long);

KEEP static long scale_by_shift(long x)
{
    return x > 1L << 40 ? -1 : x << 3;
}
KEEP static long scale_by_product(long x)
{
    return x > 1L << 40 ? -1 : x * OPAQUE(8L);
}

KEEP static Unary *resolve_scale(void)
{
    return OPAQUE(1) ? scale_by_shift : scale_by_product;
}

HIDDEN long scale_hidden(long) __attribute__((ifunc("resolve_scale")));
long scale_exported(long) __attribute__((ifunc("resolve_scale")));

static Unary *volatile stored = scale_exported;

#ifdef __x86_64__
__attribute__((target_clones("avx2", "sse4.2", "default")))
#endif
long sum_squares(const int *values, int count)
{
    long sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

void case_run(bool cold)
{
    static const int values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    uint64_t hash = 0;
    for (long i = 0; i < ROUNDS; i++) {
        CHECK(scale_hidden(i) == 8 * i && scale_exported(i) == 8 * i && stored(i) == 8 * i);
        hash = mix(hash, sum_squares(values, OPAQUE(cold ? i % 11 : 10)));
    }
    CHECK(!cold || stored(1L << 41) == -1);
    report("squares", hash);
}
