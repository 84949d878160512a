// Ways into the middle of a function: a symbol, a pointer in data,
// and a jump from a neighbour to a label that has no symbol.
// case: only x86-64
#include "case.h"

typedef long Sum(long count, long start);
HIDDEN Sum sum_from_zero, sum_from, sum_from_hundred;
HIDDEN extern Sum *const sum_pointer;

__asm__(R"(
function sum_from_zero
    xor     %esi, %esi
.globl sum_from
.hidden sum_from
sum_from:
    and     $0xffff, %esi
.Lpointed_at:
    and     $0xff, %edi
.Lloop:
    add     %rdi, %rsi
    dec     %rdi
    jg      .Lloop
    mov     %rsi, %rax
    ret
end sum_from_zero

function sum_from_hundred
    mov     $100, %esi
    jmp     .Lloop
end sum_from_hundred

.pushsection .data.rel.ro, "aw"
.balign 8
.globl sum_pointer
sum_pointer:
    .quad   .Lpointed_at
.popsection
)");

void case_run(bool cold)
{
    for (long i = 0; i < ROUNDS; i++) {
        long n = i % 8, sum = n * (n + 1) / 2;
        CHECK(sum_from_zero(n, 9) == sum && sum_from(n, 9) == sum + 9);
        CHECK(!cold || (sum_from_hundred(n, 9) == sum + 100 && sum_pointer(n, -9) == sum - 9));
    }
    report("sum", sum_pointer(cold ? 20 : 10, 0));
}
