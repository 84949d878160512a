// Constants kept in .text, inside a function's extent and between functions.
// Their bytes happen to decode as branches and nops.
// case: only x86-64
#include "case.h"

HIDDEN unsigned inside(unsigned long index), between(unsigned long index);

__asm__(R"(
function inside
    cmp     $4, %rdi
    jae     1f
    lea     .Linside(%rip), %rax
    mov     (%rax,%rdi,4), %eax
    ret
.Linside:
    .long   0x90909090, 0x00eb00eb, 0x00401f0f, 0xc3c3c3c3
1:  mov     $-1, %eax
    ret
end inside

.pushsection .text
.Lbetween:
    .long   0x000000e8, 0xcccccc00, 0x06060606, 0x12345678
.popsection

function between
    lea     .Lbetween(%rip), %rax
    mov     (%rax,%rdi,4), %eax
    ret
end between
)");

void case_run(bool cold)
{
    static const unsigned first[] = {0x90909090, 0x00eb00eb, 0x00401f0f, 0xc3c3c3c3, -1u};
    static const unsigned second[] = {0x000000e8, 0xcccccc00, 0x06060606, 0x12345678};
    uint64_t hash = 0;
    for (unsigned i = 0; i < ROUNDS; i++) {
        unsigned index = i % (cold ? 5 : 4);
        CHECK(between(i % 4) == second[i % 4]);
        CHECK(inside(index) == first[index]);
        hash = mix(hash, inside(index));
    }
    report("hash", hash);
}
