// Hand-written functions that run off their end into the next one,
// once directly and once through alignment padding.
// case: only x86-64
#include "case.h"

HIDDEN long clamp_add_triple(long x), add_triple(long x), triple(long x);

__asm__(R"(
function clamp_add_triple
    test    %rdi, %rdi
    jns     1f
    xor     %edi, %edi
1:  and     $0xffff, %edi
end clamp_add_triple
function add_triple
    add     $10, %rdi
end add_triple
.pushsection .text
.p2align 5
.popsection
function triple
    lea     (%rdi,%rdi,2), %rax
    ret
end triple
)");

void case_run(bool cold)
{
    for (long i = 0; i < ROUNDS; i++) {
        CHECK(triple(i) == 3 * i);
        CHECK(clamp_add_triple(i) == 3 * (i + 10));
        CHECK(!cold || (add_triple(-i) == 3 * (10 - i) && clamp_add_triple(-i) == 30));
    }
    report("result", clamp_add_triple(cold ? -1 : 1));
}
