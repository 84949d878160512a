/* Call frame instructions, one at a time. */
#ifndef RIVET_UNWIND_CFI_H
#define RIVET_UNWIND_CFI_H

#include "unwind/frames.h"

/* DW_CFA_* */
enum {
    CFI_NOP = 0x00,
    CFI_SET_LOC = 0x01,
    CFI_ADVANCE_LOC1 = 0x02,
    CFI_ADVANCE_LOC2 = 0x03,
    CFI_ADVANCE_LOC4 = 0x04,
    CFI_OFFSET_EXTENDED = 0x05,
    CFI_RESTORE_EXTENDED = 0x06,
    CFI_UNDEFINED = 0x07,
    CFI_SAME_VALUE = 0x08,
    CFI_REGISTER = 0x09,
    CFI_REMEMBER_STATE = 0x0a,
    CFI_RESTORE_STATE = 0x0b,
    CFI_DEF_CFA = 0x0c,
    CFI_DEF_CFA_REGISTER = 0x0d,
    CFI_DEF_CFA_OFFSET = 0x0e,
    CFI_DEF_CFA_EXPRESSION = 0x0f,
    CFI_EXPRESSION = 0x10,
    CFI_OFFSET_EXTENDED_SF = 0x11,
    CFI_DEF_CFA_SF = 0x12,
    CFI_DEF_CFA_OFFSET_SF = 0x13,
    CFI_VAL_OFFSET = 0x14,
    CFI_VAL_OFFSET_SF = 0x15,
    CFI_VAL_EXPRESSION = 0x16,
    CFI_NEGATE_RA_STATE = 0x2d,
    CFI_ARGS_SIZE = 0x2e,
    CFI_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These hold an operand in their low six bits. */
    CFI_ADVANCE_LOC = 0x40,
    CFI_OFFSET = 0x80,
    CFI_RESTORE = 0xc0,
    CFI_SHORT_OPERAND_MASK = 0x3f,
};

/* Instructions that differ only in how they are spelt get one opcode: CFI_ADVANCE_LOC, CFI_OFFSET,
 * CFI_VAL_OFFSET, CFI_RESTORE, CFI_DEF_CFA or CFI_DEF_CFA_OFFSET. */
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
