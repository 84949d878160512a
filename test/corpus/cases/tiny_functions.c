// Functions shorter than a 5-byte jump, with no padding between them:
// redirecting the old entry of one would overwrite the next.
// case: only x86-64
#include "case.h"

typedef int Unary(int);
HIDDEN Unary tiny_same, tiny_next, tiny_zero, tiny_hop, tiny_double;
HIDDEN void tiny_nothing(void);

__asm__(R"(
function tiny_nothing
    ret
end tiny_nothing
function tiny_same
    xchg    %edi, %eax
    ret
end tiny_same
function tiny_next
    lea     1(%rdi), %eax
    ret
end tiny_next
function tiny_zero
    xor     %eax, %eax
    ret
end tiny_zero
function tiny_hop               # a short jump, which has no relocation
    jmp     .Ldouble
end tiny_hop
function tiny_double
.Ldouble:
    lea     (%rdi,%rdi), %eax
    ret
end tiny_double
)");

static Unary *volatile table[] = {tiny_same, tiny_next, tiny_double, tiny_zero, tiny_hop};

void case_run(bool cold)
{
    uint64_t hash = 0;
    for (int i = 0; i < ROUNDS; i++) {
        tiny_nothing();
        CHECK(tiny_same(i) == i && tiny_next(i) == i + 1 && tiny_double(i) == 2 * i);
        CHECK(!cold || (tiny_zero(i) == 0 && tiny_hop(i) == 2 * i));
        hash = mix(hash, table[i % (cold ? 5 : 3)](i));
    }
    report("hash", hash);
}
