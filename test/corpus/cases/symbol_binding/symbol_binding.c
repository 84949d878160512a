// Which definition a call reaches: symbol versions, interposition, aliases, an undefined
// weak symbol, and -Bsymbolic for every name but the one that main.c interposes.
// (lld's full -Bsymbolic sets DF_SYMBOLIC, which allows no such exception.)
// case: ldflags[dso] -Wl,--version-script=versions.map -Wl,--export-dynamic-symbol=case_interposed
// case: ldflags[dso,bfd] -Wl,-Bsymbolic
// case: ldflags[dso,lld] -Wl,-Bsymbolic-functions
#include "case.h"

#include <dlfcn.h>

typedef int Unary(int);

// The call's relocation names this definition, but its bytes lead to main.c's.
__attribute__((weak)) int case_interposed(int x)
{
    return x - 1;
}

KEEP int bound_locally(int x)
{
    return x * 3;
}
extern Unary other_name __attribute__((alias("bound_locally")));
extern Unary absent __attribute__((weak));

KEEP int convert_old(int x)
{
    return x + 1;
}
KEEP int convert_new(int x)
{
    return x + 2;
}

#ifdef CASE_DSO
__asm__(".symver convert_old, convert@CASE_1\n"
        ".symver convert_new, convert@@CASE_2");
#define CONVERT(version, direct) ((Unary *)dlvsym(RTLD_DEFAULT, "convert", version))
#else
#define CONVERT(version, direct) OPAQUE(&direct)
#endif

void case_run(bool cold)
{
    Unary *older = CONVERT("CASE_1", convert_old), *newer = CONVERT("CASE_2", convert_new);
    CHECK(older == convert_old && newer == convert_new);
    uint64_t hash = 0;
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(case_interposed(i) == i + 1000 && bound_locally(i) == other_name(i));
        hash = mix(hash, absent ? absent(i) : cold ? older(i) : newer(i));
    }
    report("hash", hash);
}
