// What every case shares. DEVELOPERS.md explains the "// case:" build directives.
#ifndef CASE_H
#define CASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// The one entry point of a case. `cold` asks for paths that training never takes.
void case_run(bool cold);

// Defined by main.c, so that a case can define it too and be interposed.
int case_interposed(int x);

#ifdef __cplusplus
}
#endif

enum { ROUNDS = 20000 };

// Keeps a function whole, and its callers ignorant of its body.
#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa, used))
#endif
#define COLD KEEP __attribute__((cold))
#define HIDDEN __attribute__((visibility("hidden")))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Yields `value` while hiding it from the optimizer.
#define OPAQUE(value)                         \
    __extension__({                           \
        __typeof__((value) + 0) v_ = (value); \
        __asm__ volatile("" : "+r"(v_));      \
        v_;                                   \
    })

#define CHECK(condition)                                                 \
    do {                                                                 \
        if (!(condition)) {                                              \
            printf("check failed, line %d: %s\n", __LINE__, #condition); \
            exit(1);                                                     \
        }                                                                \
    } while (0)

// Folds `value` into a running hash in which order matters.
static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * 0x100000001b3 + (hash >> 29);
}

static inline void report(const char *what, uint64_t value)
{
    printf("%s %llx\n", what, (unsigned long long)value);
}

// `function NAME` and `end NAME` bracket a hand-written function in top-level asm.
__asm__(".macro function name\n"
        ".pushsection .text\n"
        ".globl \\name\n"
        ".hidden \\name\n"
        ".type \\name, %function\n"
        "\\name:\n"
        ".cfi_startproc\n"
        ".endm\n"
        ".macro end name\n"
        ".cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".popsection\n"
        ".endm\n");

#endif
