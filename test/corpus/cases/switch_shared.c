// One relative jump table that serves two jumps, with its base loaded only once.
// case: only x86-64
#include "case.h"

HIDDEN long run_steps(const unsigned char *steps, long x);

__asm__(R"(
function run_steps
    lea     .Ltable(%rip), %r8
    movzbl  (%rdi), %eax
    movslq  (%r8,%rax,4), %rax
    add     %r8, %rax
    jmp     *%rax
.Ladd:
    add     $3, %rsi
    jmp     .Lnext
.Lnegate:
    neg     %rsi
    jmp     .Lnext
.Ldouble:
    add     %rsi, %rsi
.Lnext:
    inc     %rdi
    movzbl  (%rdi), %ecx
    movslq  (%r8,%rcx,4), %rcx
    add     %r8, %rcx
    jmp     *%rcx
.Lstop:
    mov     %rsi, %rax
    ret
end run_steps

.pushsection .rodata
.balign 4
.Ltable:
    .long .Lstop - .Ltable, .Ladd - .Ltable, .Ldouble - .Ltable, .Lnegate - .Ltable
.popsection
)");

void case_run(bool cold)
{
    enum { STOP, ADD, DOUBLE, NEGATE };
    static const unsigned char usual[] = {ADD, DOUBLE, ADD, STOP};
    static const unsigned char unusual[] = {NEGATE, ADD, NEGATE, DOUBLE, STOP};
    for (long i = 0; i < ROUNDS; i++) {
        CHECK(run_steps(usual, i) == 2 * i + 9);
        CHECK(!cold || run_steps(unusual, i) == 2 * i - 6);
    }
    report("steps", run_steps(cold ? unusual : usual, 50));
}
