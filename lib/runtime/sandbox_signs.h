/* Whether code could install a seccomp filter by itself, judged by its bytes. */
#ifndef RIVET_RUNTIME_SANDBOX_SIGNS_H
#define RIVET_RUNTIME_SANDBOX_SIGNS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SIGN_SYSTEM_CALL = 1, SIGN_NUMBER = 2, SIGNS_OF_SANDBOX = SIGN_SYSTEM_CALL | SIGN_NUMBER };

enum { X86_64_PRCTL = 157, X86_64_SECCOMP = 317, X86_64_EXIT_GROUP = 231, X86_64_MMAP = 9 };
enum { AARCH64_PRCTL = 167, AARCH64_SECCOMP = 277, AARCH64_EXIT_GROUP = 94, AARCH64_MMAP = 222 };

/* An x86-64 system call is so short that other instructions hold its bytes by chance, so the number
 * of prctl or seccomp must be there too. */
static inline unsigned x86_64_sandbox_signs(const uint8_t *code, size_t size)
{
    enum { SYSCALL = 0x0f05 };
    unsigned signs = 0;
    uint32_t word = 0; /* the last four bytes */
    for (size_t i = 0; i < size && signs != SIGNS_OF_SANDBOX; i++) {
        word = word >> 8 | (uint32_t)code[i] << 24;
        if (word >> 16 == __builtin_bswap16(SYSCALL))
            signs |= SIGN_SYSTEM_CALL;
        else if (word == X86_64_PRCTL || word == X86_64_SECCOMP)
            signs |= SIGN_NUMBER;
    }
    return signs;
}

static inline unsigned aarch64_sandbox_signs(const uint8_t *code, size_t size)
{
    const uint32_t svc = 0xd4000001;
    unsigned signs = 0;
    uint32_t word = 0; /* the last four bytes */
    for (size_t i = 0; i < size && signs != SIGNS_OF_SANDBOX; i++) {
        word = word >> 8 | (uint32_t)code[i] << 24;
        signs |= i % 4 == 3 && word == svc ? SIGNS_OF_SANDBOX : 0;
    }
    return signs;
}

#endif
