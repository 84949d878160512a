/* Call frame instructions, one at a time. */
#ifndef RIVET_UNWIND_CFI_H
#define RIVET_UNWIND_CFI_H

#include "unwind/frames.h"

/* DW_CFA_advance_loc, DW_CFA_offset and DW_CFA_restore hold an operand in these bits. */
enum { CFI_SHORT_OPERAND_MASK = 0x3f };

/* Instructions that differ only in how they are spelt get one opcode: DW_CFA_advance_loc,
 * DW_CFA_offset, DW_CFA_val_offset, DW_CFA_restore, DW_CFA_def_cfa or DW_CFA_def_cfa_offset. */
typedef struct {
    uint8_t opcode;
    uint64_t reg;
    /* An address, a register or a number of bytes; a saved register's offset stays factored. */
    uint64_t value;
    Bytes expression;
} CfiInsn;

typedef struct {
    Reader reader; /* fails on an unknown instruction */
    const Cie *cie;
    PointerBases bases;
} CfiReader;

/* `instructions` are those of the FDE or of its CIE. */
CfiReader cfi_reader_of(const Frames *frames, const Fde *fde, Bytes instructions);

/* False at the end, and on failure. */
bool cfi_next(CfiReader *cfi, CfiInsn *insn);

void cfi_write_advance(Buffer *out, const Cie *cie, uint64_t bytes);

/* Copies an FDE's instructions so that they mean the same at any place in the section. */
void cfi_copy(Buffer *out, const Frames *frames, const Fde *fde);

#endif
