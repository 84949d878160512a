// jrcxz, jecxz, loop and loopne reach only 127 bytes, have no inverse, and keep the flags.
// case: only x86-64
#include "case.h"

HIDDEN uint64_t add_words(uint64_t *sum, const uint64_t *addend, long unused, long count);
HIDDEN long left_after(const char *text, int byte, long unused, long length);

__asm__(R"(
function add_words              # the carry flag is live around the whole loop
    xor     %eax, %eax
    jrcxz   2f
1:  mov     (%rsi), %rdx
    adc     %rdx, (%rdi)
    lea     8(%rsi), %rsi
    lea     8(%rdi), %rdi
    loop    1b
    setc    %al
    ret
2:  mov     $-1, %rax
    ret
end add_words

function left_after
    jecxz   2f
1:  inc     %rdi
    cmp     %sil, -1(%rdi)
    loopne  1b
    jne     2f
    mov     %rcx, %rax
    ret
2:  mov     $-1, %rax
    ret
end left_after
)");

void case_run(bool cold)
{
    static const uint64_t addend[] = {UINT64_MAX, UINT64_MAX, 0};
    uint64_t sum[3] = {0};
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(add_words(sum, addend, 0, 3) == 0);
        CHECK(left_after("rivet", 'v', 0, 5) == 2);
    }
    CHECK(sum[2] == ROUNDS - 1);
    if (cold) {
        CHECK(add_words(sum, addend, 0, 0) == UINT64_MAX && add_words(sum, addend, 0, 2) == 1);
        CHECK(left_after("rivet", 'z', 0, 5) == -1 && left_after("", 'z', 0, 0) == -1);
    }
    report("low word", sum[0]);
}
