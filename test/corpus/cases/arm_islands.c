// Constants among the code, short branches that must keep x16 and x17, and an exclusive pair.
// case: only aarch64
#include "case.h"

__asm__("function from_islands\n"
        "   mov x16, 3\n"
        "   mov x17, 5\n"
        "   ldr x1, 1f\n"
        "   b 2f\n"
        "   .balign 8\n"
        "1: .quad 0xd65f03c094000001\n" // bl and ret, if it were code
        "2: tbnz x0, 63, 4f\n"
        "   adr x2, 5f\n"
        "   ldr w2, [x2]\n"
        "   add x1, x1, x2\n"
        "3: madd x0, x0, x16, x17\n"
        "   add x0, x0, x1\n"
        "   ret\n"
        "4: ldr d0, 1b\n"
        "   fmov x2, d0\n"
        "   ldrsw x3, 5f\n"
        "   eor x1, x2, x3\n"
        "   cbnz x1, 3b\n"
        "   ret\n"
        "5: .word 0x94000002\n"
        "end from_islands\n"

        "function add_below\n"
        "1: ldxr x3, [x0]\n"
        "   cmp x3, x2\n"
        "   b.hs 2f\n"
        "   add x3, x3, x1\n"
        "   stxr w4, x3, [x0]\n"
        "   cbnz w4, 1b\n"
        "   ret\n"
        "2: clrex\n"
        "   ret\n"
        "end add_below\n");

HIDDEN uint64_t from_islands(int64_t x);
HIDDEN void add_below(uint64_t *sum, uint64_t step, uint64_t limit);

void case_run(bool cold)
{
    uint64_t hash = 0, sum = 0;
    CHECK(from_islands(1) == 0xd65f03c094000001 + 0x94000002 + 8);
    for (int i = 0; i < ROUNDS; i++) {
        hash = mix(hash, from_islands(cold ? -i : i));
        add_below(&sum, 2, cold ? 100 : UINT64_MAX);
    }
    CHECK(sum == (cold ? 100 : 2 * ROUNDS));
    report("hash", hash);
}
