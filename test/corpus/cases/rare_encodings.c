// Encodings that a decoder may mismeasure. Most hold a %rip-relative operand that is
// followed by an immediate, so a wrong length also means a wrong address.
// case: only x86-64
#include "case.h"

HIDDEN const uint32_t lanes[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
HIDDEN unsigned with_legacy(unsigned x), with_vex(unsigned x), with_evex(unsigned x);

__asm__(R"(
function with_legacy            # x + 12
    imul    $3, lanes+12(%rip), %eax
    testw   $0x100, lanes(%rip)
    .byte   0x3e                # a branch hint
    jnz     1f
    .byte   0x66, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0
    enter   $16, $0
    add     %edi, %eax
    leave
    rep ret
1:  movabs  0x1122334455667788, %eax # never run: other vendors' and reserved encodings
    pfadd   lanes(%rip), %mm0
    vprotd  $5, lanes(%rip), %xmm0
    extrq   $4, $8, %xmm0
    xbegin  2f
    xend
2:  ud2
end with_legacy

function with_vex               # x + 12
    rorx    $31, lanes+12(%rip), %eax
    vpshufd $3, lanes(%rip), %ymm0
    vmovd   %xmm0, %ecx
    add     %ecx, %eax
    add     %edi, %eax
    vzeroupper
    ret
end with_vex

function with_evex              # x + 12
    mov     $1, %eax
    kmovw   %eax, %k1
    vpbroadcastd %edi, %zmm17
    vpxord  %zmm18, %zmm18, %zmm18
    vpternlogd $0xfe, lanes+44(%rip){1to16}, %zmm18, %zmm18
    vpaddd  %zmm17, %zmm18, %zmm19{%k1}{z}
    vmovd   %xmm19, %eax
    ret
end with_evex
)");

void case_run(bool cold)
{
    bool vex = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    bool evex = __builtin_cpu_supports("avx512f");
    for (unsigned i = 0; i < ROUNDS; i++) {
        CHECK(with_legacy(i) == i + 12);
        CHECK(!evex || with_evex(i) == i + 12);
        CHECK(!vex || !cold || with_vex(i) == i + 12);
    }
    report("result", with_legacy(cold));
}
