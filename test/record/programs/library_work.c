/* Spends its time in malloc, printf, qsort and the string functions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_COUNT = 200, ROUNDS = 2000 };

static int compare(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

int main(void)
{
    size_t total = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        char *words[WORD_COUNT], text[64];
        for (unsigned i = 0; i < WORD_COUNT; i++) {
            snprintf(text, sizeof text, "%u-%x", (round + i) * 2654435761U, i);
            words[i] = strdup(text);
        }
        qsort((void *)words, WORD_COUNT, sizeof *words, compare);
        for (unsigned i = 0; i < WORD_COUNT; i++) {
            total += strlen(strchr(words[i], '-'));
            free(words[i]);
        }
    }
    return !total;
}
