/* Prints what /proc says of the mapping that holds an address. */
#include <stdint.h>
#include <stdio.h>

static void show_mapping(uintptr_t address)
{
    char line[512];
    int is_own = 0;
    for (FILE *maps = fopen("/proc/self/smaps", "r"); maps && fgets(line, sizeof line, maps);) {
        uintptr_t start, end;
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            is_own = start <= address && address < end;
        if (is_own)
            fputs(line, stdout);
    }
}
