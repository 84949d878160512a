// Drives one case, which is either linked in or loaded as a shared object.
#include "case.h"

int case_interposed(int x)
{
    return x + 1000;
}

int main(void)
{
    const char *cold = getenv("CASE_COLD");
    setvbuf(stdout, NULL, _IOLBF, 0); // so that a crash shows how far the case got
    case_run(cold && strcmp(cold, "1") == 0);
    puts("done");
    return 0;
}
