/* The program that the CMake, Make and Meson examples build. */
#include "collatz.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: collatz LIMIT\n", stderr);
        return 2;
    }
    printf("%lu\n", longest_collatz_start(strtoul(argv[1], NULL, 10)));
    return 0;
}
