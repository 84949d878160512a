/* Repeatable random numbers and checksums for the C drivers. */
#ifndef COMMON_H
#define COMMON_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) \
    ((condition)         \
         ? (void)0       \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE_NAME__, __LINE__, #condition), exit(1)))

static __thread uint64_t random_state = 1;

/* A number from 0 to limit - 1. */
static inline unsigned below(unsigned limit)
{
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state >> 33) % limit;
}

/* Folds bytes into a running checksum. */
static inline uint64_t fold(uint64_t sum, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const unsigned char *)data)[i]) * 0x100000001b3u;
    return sum;
}

/* Reads the last argument, "train" or "eval", and seeds the numbers from it. */
static inline int is_eval(int argc, char **argv)
{
    const char *input = argv[argc - 1];
    CHECK(!strcmp(input, "train") || !strcmp(input, "eval"));
    random_state = fold(1, input, strlen(input));
    return input[0] == 'e';
}

#endif
