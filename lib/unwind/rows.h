/* The table that an FDE stands for: how to find the caller's registers at each address. */
#ifndef RIVET_UNWIND_ROWS_H
#define RIVET_UNWIND_ROWS_H

#include "unwind/cfi.h"
#include "unwind/expression.h"

typedef struct {
    /* CFI_OFFSET, CFI_VAL_OFFSET, CFI_REGISTER, CFI_UNDEFINED, CFI_SAME_VALUE, CFI_EXPRESSION or
     * CFI_VAL_EXPRESSION; for the frame's address, CFI_DEF_CFA or CFI_DEF_CFA_EXPRESSION. */
    uint8_t opcode;
    uint32_t reg;
    uint64_t value; /* as in CfiInsn */
    Bytes expression;
} Rule;

typedef struct {
    uint64_t address; /* it holds from here to the next row */
    Rule cfa;
    const Rule *rules; /* sorted by register; rows share them while they do not change */
    uint32_t rule_count;
    bool return_address_is_signed;
    uint64_t args_size;
} Row;

typedef struct {
    const Cie *cie;
    FrameAbi abi;
    Row initial;   /* what the CIE sets up */
    VEC(Row) rows; /* sorted; the first is at the FDE's start */
} RowTable;

/* False if the rules are not all understood, or would not hold for a copy of the code. */
bool rows_read(const Frames *frames, const Fde *fde, Arena *arena, RowTable *table);

/* The index of the row for an address that is not before the FDE. */
size_t rows_find(const RowTable *table, uint64_t address);

#endif
