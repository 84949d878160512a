/* Asks the kernel for huge pages of the file, which processes share. Where it has none, this copies
 * the new code, itself included, to memory that may get them, and then moves that over it. The move
 * is one step, so other threads may be running there. */
#include "runtime/huge_pages/config.h"
#include "runtime/system.h"

enum {
    MADV_HUGEPAGE = 14,
    MADV_COLLAPSE = 25,
    NOT_SUPPORTED = -22,
    MREMAP_MAYMOVE = 1,
    MREMAP_FIXED = 2
};

/* The linker script puts it at the start. */
extern __attribute__((visibility("hidden"))) const HugePagesConfig rivet_config;

static uintptr_t round_up(uintptr_t address)
{
    return (address + HUGE_PAGE_SIZE - 1) & -(uintptr_t)HUGE_PAGE_SIZE;
}

/* 0 on failure. */
static uintptr_t map_aligned(uintptr_t size)
{
    long mapped = SYSTEM(SYS_MMAP, 0, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is_failure(mapped))
        return 0;
    uintptr_t start = round_up((uintptr_t)mapped);
    uintptr_t slack = start - (uintptr_t)mapped;
    if (slack)
        SYSTEM(SYS_MUNMAP, mapped, slack);
    SYSTEM(SYS_MUNMAP, start + size, HUGE_PAGE_SIZE - slack);
    return start;
}

static bool move_over(uintptr_t copy, uintptr_t start, uintptr_t size)
{
    if (SYSTEM(SYS_MADVISE, copy, size, MADV_HUGEPAGE))
        return false;
    for (uintptr_t at = 0; at < size; at += sizeof(uint64_t))
        *(volatile uint64_t *)(copy + at) = *(const uint64_t *)(start + at);
    return !SYSTEM(SYS_MPROTECT, copy, size, PROT_READ | PROT_EXEC)
           && !is_failure(
               SYSTEM(SYS_MREMAP, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start));
}

/* Any other failure passes, such as that of a file that is still being written back. Then the first
 * advice leaves the work to khugepaged. */
static bool file_can_be_huge(uintptr_t start, uintptr_t size)
{
    SYSTEM(SYS_MADVISE, start, size, MADV_HUGEPAGE);
    return SYSTEM(SYS_MADVISE, start, size, MADV_COLLAPSE) != NOT_SUPPORTED;
}

/* Returns where to go on. An older loader may not have kept the segment's alignment. */
__attribute__((used)) static uintptr_t remap(void)
{
    uintptr_t base = (uintptr_t)&rivet_config;
    uintptr_t start = round_up(base);
    uintptr_t end = (base + (uintptr_t)rivet_config.end) & -(uintptr_t)HUGE_PAGE_SIZE;
    uintptr_t copy =
        start < end && !file_can_be_huge(start, end - start) ? map_aligned(end - start) : 0;
    if (copy && !move_over(copy, start, end - start))
        SYSTEM(SYS_MUNMAP, copy, end - start);
    return base + (uintptr_t)rivet_config.next;
}

/* This is a program's entry point or a library's DT_INIT. Each gets at most three arguments. */
#ifdef __x86_64__
#define START_CODE                                                                         \
    "endbr64; push %rbp; mov %rsp, %rbp; push %rdi; push %rsi; push %rdx; and $-16, %rsp;" \
    "call remap; mov -8(%rbp), %rdi; mov -16(%rbp), %rsi; mov -24(%rbp), %rdx; leave; jmp *%rax"
#else
#define START_CODE                                                                   \
    "bti c; stp x0, x1, [sp, #-32]!; stp x2, x30, [sp, #16]; bl remap; mov x16, x0;" \
    "ldp x2, x30, [sp, #16]; ldp x0, x1, [sp], #32; br x16"
#endif

__asm__(".text; .p2align 4; .type start, %function; start:" START_CODE "; .size start, . - start");
