// Dispatch through label differences. The assembler folds them into plain numbers,
// so no relocation tells that the table depends on the layout of the function.
#include "case.h"

KEEP static uint64_t interpret(const unsigned char *pc, uint64_t x)
{
    static const int offsets[] = {&&halt - &&halt, &&add - &&halt, &&triple - &&halt,
                                  &&fold - &&halt, &&invert - &&halt};
#define NEXT goto *(&&halt + offsets[*pc++])
    NEXT;
add:
    x += 5;
    NEXT;
triple:
    x *= 3;
    NEXT;
fold:
    x ^= x >> 4;
    NEXT;
invert:
    x = ~x;
    NEXT;
halt:
    return x;
}

void case_run(bool cold)
{
    static const unsigned char usual[] = {1, 2, 1, 0}, unusual[] = {4, 3, 2, 4, 1, 0};
    uint64_t hash = 0;
    for (uint64_t i = 0; i < ROUNDS; i++) {
        CHECK(interpret(usual, i) == 3 * i + 20);
        hash = mix(hash, interpret(cold ? unusual : usual, hash));
    }
    report("program", hash);
}
