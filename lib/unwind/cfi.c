#include "unwind/cfi.h"

CfiReader cfi_reader_of(const Frames *frames, const Fde *fde, Bytes instructions)
{
    const Section *section = frames->section;
    uint64_t address = 0;
    if (section && instructions.size)
        address = section->header->sh_addr + (uint64_t)(instructions.data - section->bytes.data);
    return (CfiReader){reader_of(instructions), fde->cie, {frames->image, address, fde->start}};
}

typedef enum {
    OPERAND_UNKNOWN,
    OPERAND_NONE,
    OPERAND_UNSIGNED,
    OPERAND_SIGNED,
    OPERAND_NEGATED,
    OPERAND_FACTORED,
    OPERAND_DELTA,
    OPERAND_ADDRESS,
    OPERAND_EXPRESSION,
} CfiOperand;

typedef struct {
    uint8_t opcode;
    bool has_register;
    uint8_t operand; /* Operand */
} Spelling;

static const Spelling spellings[CFI_ADVANCE_LOC] = {
    [CFI_NOP] = {CFI_NOP, false, OPERAND_NONE},
    [CFI_SET_LOC] = {CFI_SET_LOC, false, OPERAND_ADDRESS},
    [CFI_ADVANCE_LOC1] = {CFI_ADVANCE_LOC, false, OPERAND_DELTA},
    [CFI_ADVANCE_LOC2] = {CFI_ADVANCE_LOC, false, OPERAND_DELTA},
    [CFI_ADVANCE_LOC4] = {CFI_ADVANCE_LOC, false, OPERAND_DELTA},
    [CFI_OFFSET_EXTENDED] = {CFI_OFFSET, true, OPERAND_UNSIGNED},
    [CFI_RESTORE_EXTENDED] = {CFI_RESTORE, true, OPERAND_NONE},
    [CFI_UNDEFINED] = {CFI_UNDEFINED, true, OPERAND_NONE},
    [CFI_SAME_VALUE] = {CFI_SAME_VALUE, true, OPERAND_NONE},
    [CFI_REGISTER] = {CFI_REGISTER, true, OPERAND_UNSIGNED},
    [CFI_REMEMBER_STATE] = {CFI_REMEMBER_STATE, false, OPERAND_NONE},
    [CFI_RESTORE_STATE] = {CFI_RESTORE_STATE, false, OPERAND_NONE},
    [CFI_DEF_CFA] = {CFI_DEF_CFA, true, OPERAND_UNSIGNED},
    [CFI_DEF_CFA_REGISTER] = {CFI_DEF_CFA_REGISTER, true, OPERAND_NONE},
    [CFI_DEF_CFA_OFFSET] = {CFI_DEF_CFA_OFFSET, false, OPERAND_UNSIGNED},
    [CFI_DEF_CFA_EXPRESSION] = {CFI_DEF_CFA_EXPRESSION, false, OPERAND_EXPRESSION},
    [CFI_EXPRESSION] = {CFI_EXPRESSION, true, OPERAND_EXPRESSION},
    [CFI_OFFSET_EXTENDED_SF] = {CFI_OFFSET, true, OPERAND_SIGNED},
    [CFI_DEF_CFA_SF] = {CFI_DEF_CFA, true, OPERAND_FACTORED},
    [CFI_DEF_CFA_OFFSET_SF] = {CFI_DEF_CFA_OFFSET, false, OPERAND_FACTORED},
    [CFI_VAL_OFFSET] = {CFI_VAL_OFFSET, true, OPERAND_UNSIGNED},
    [CFI_VAL_OFFSET_SF] = {CFI_VAL_OFFSET, true, OPERAND_SIGNED},
    [CFI_VAL_EXPRESSION] = {CFI_VAL_EXPRESSION, true, OPERAND_EXPRESSION},
    [CFI_NEGATE_RA_STATE] = {CFI_NEGATE_RA_STATE, false, OPERAND_NONE},
    [CFI_ARGS_SIZE] = {CFI_ARGS_SIZE, false, OPERAND_UNSIGNED},
    [CFI_NEGATIVE_OFFSET_EXTENDED] = {CFI_OFFSET, true, OPERAND_NEGATED},
};

static void read_long_form(CfiReader *cfi, uint8_t opcode, CfiInsn *insn)
{
    Reader *reader = &cfi->reader;
    const Cie *cie = cfi->cie;
    Spelling spelling = spellings[opcode];
    *insn = (CfiInsn){spelling.opcode, .reg = spelling.has_register ? read_uleb(reader) : 0};
    switch (spelling.operand) {
    case OPERAND_NONE: break;
    case OPERAND_UNSIGNED: insn->value = read_uleb(reader); break;
    case OPERAND_SIGNED: insn->value = read_leb(reader, true); break;
    case OPERAND_NEGATED: insn->value = -read_uleb(reader); break;
    case OPERAND_FACTORED:
        insn->value = read_leb(reader, true) * (uint64_t)cie->data_alignment;
        break;
    case OPERAND_DELTA:
        insn->value = read_le(reader, 1U << (opcode - CFI_ADVANCE_LOC1)) * cie->code_alignment;
        break;
    case OPERAND_ADDRESS:
        insn->value = read_encoded_address(reader, cie->address_encoding, &cfi->bases);
        break;
    case OPERAND_EXPRESSION: insn->expression = read_bytes(reader, read_uleb(reader)); break;
    default: reader_fail(reader);
    }
}

bool cfi_next(CfiReader *cfi, CfiInsn *insn)
{
    if (!reader_left(&cfi->reader))
        return false;
    uint8_t byte = (uint8_t)read_le(&cfi->reader, 1);
    uint8_t opcode = byte & ~CFI_SHORT_OPERAND_MASK, operand = byte & CFI_SHORT_OPERAND_MASK;
    switch (opcode) {
    case CFI_ADVANCE_LOC:
        *insn = (CfiInsn){opcode, .value = operand * cfi->cie->code_alignment};
        break;
    case CFI_OFFSET: *insn = (CfiInsn){opcode, operand, .value = read_uleb(&cfi->reader)}; break;
    case CFI_RESTORE: *insn = (CfiInsn){opcode, .reg = operand}; break;
    default: read_long_form(cfi, byte, insn);
    }
    return !cfi->reader.failed;
}

void cfi_write_advance(Buffer *out, const Cie *cie, uint64_t bytes)
{
    uint64_t delta = cie->code_alignment > 1 ? bytes / cie->code_alignment : bytes;
    if (delta > CFI_SHORT_OPERAND_MASK) {
        unsigned size_log2 = (delta > UINT8_MAX) + (delta > UINT16_MAX);
        buffer_le(out, 1, CFI_ADVANCE_LOC1 + size_log2);
        buffer_le(out, 1U << size_log2, delta);
    } else if (delta) {
        buffer_le(out, 1, CFI_ADVANCE_LOC | delta);
    }
}

/* Only CFI_SET_LOC depends on its place and on the CIE's encoding; it becomes an advance. */
void cfi_copy(Buffer *out, const Frames *frames, const Fde *fde)
{
    Bytes all = fde->instructions;
    if (!all.size)
        return;
    size_t copied = 0;
    if (memchr(all.data, CFI_SET_LOC, all.size)) {
        CfiReader cfi = cfi_reader_of(frames, fde, all);
        uint64_t location = fde->start;
        CfiInsn insn;
        for (size_t start = 0; cfi_next(&cfi, &insn); start = cfi.reader.position) {
            if (insn.opcode == CFI_ADVANCE_LOC)
                location += insn.value;
            if (insn.opcode != CFI_SET_LOC)
                continue;
            buffer_append(out, all.data + copied, start - copied);
            copied = cfi.reader.position;
            cfi_write_advance(out, fde->cie, MAX(insn.value, location) - location);
            location = MAX(insn.value, location);
        }
    }
    buffer_append(out, all.data + copied, all.size - copied);
}
