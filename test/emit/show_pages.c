/* Prints what /proc says of the mapping that holds its own code. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) static uintptr_t where(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

int show_pages(void)
{
    char line[512];
    int is_own = 0;
    for (FILE *maps = fopen("/proc/self/smaps", "r"); fgets(line, sizeof line, maps);) {
        uintptr_t start, end, here = where();
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            is_own = start <= here && here < end;
        if (is_own)
            fputs(line, stdout);
    }
    return 0;
}
