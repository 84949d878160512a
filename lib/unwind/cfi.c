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

static const Spelling spellings[DW_CFA_advance_loc] = {
    [DW_CFA_nop] = {DW_CFA_nop, false, OPERAND_NONE},
    [DW_CFA_set_loc] = {DW_CFA_set_loc, false, OPERAND_ADDRESS},
    [DW_CFA_advance_loc1] = {DW_CFA_advance_loc, false, OPERAND_DELTA},
    [DW_CFA_advance_loc2] = {DW_CFA_advance_loc, false, OPERAND_DELTA},
    [DW_CFA_advance_loc4] = {DW_CFA_advance_loc, false, OPERAND_DELTA},
    [DW_CFA_offset_extended] = {DW_CFA_offset, true, OPERAND_UNSIGNED},
    [DW_CFA_restore_extended] = {DW_CFA_restore, true, OPERAND_NONE},
    [DW_CFA_undefined] = {DW_CFA_undefined, true, OPERAND_NONE},
    [DW_CFA_same_value] = {DW_CFA_same_value, true, OPERAND_NONE},
    [DW_CFA_register] = {DW_CFA_register, true, OPERAND_UNSIGNED},
    [DW_CFA_remember_state] = {DW_CFA_remember_state, false, OPERAND_NONE},
    [DW_CFA_restore_state] = {DW_CFA_restore_state, false, OPERAND_NONE},
    [DW_CFA_def_cfa] = {DW_CFA_def_cfa, true, OPERAND_UNSIGNED},
    [DW_CFA_def_cfa_register] = {DW_CFA_def_cfa_register, true, OPERAND_NONE},
    [DW_CFA_def_cfa_offset] = {DW_CFA_def_cfa_offset, false, OPERAND_UNSIGNED},
    [DW_CFA_def_cfa_expression] = {DW_CFA_def_cfa_expression, false, OPERAND_EXPRESSION},
    [DW_CFA_expression] = {DW_CFA_expression, true, OPERAND_EXPRESSION},
    [DW_CFA_offset_extended_sf] = {DW_CFA_offset, true, OPERAND_SIGNED},
    [DW_CFA_def_cfa_sf] = {DW_CFA_def_cfa, true, OPERAND_FACTORED},
    [DW_CFA_def_cfa_offset_sf] = {DW_CFA_def_cfa_offset, false, OPERAND_FACTORED},
    [DW_CFA_val_offset] = {DW_CFA_val_offset, true, OPERAND_UNSIGNED},
    [DW_CFA_val_offset_sf] = {DW_CFA_val_offset, true, OPERAND_SIGNED},
    [DW_CFA_val_expression] = {DW_CFA_val_expression, true, OPERAND_EXPRESSION},
    [DW_CFA_AARCH64_negate_ra_state] = {DW_CFA_AARCH64_negate_ra_state, false, OPERAND_NONE},
    [DW_CFA_GNU_args_size] = {DW_CFA_GNU_args_size, false, OPERAND_UNSIGNED},
    [DW_CFA_GNU_negative_offset_extended] = {DW_CFA_offset, true, OPERAND_NEGATED},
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
        insn->value = read_le(reader, 1U << (opcode - DW_CFA_advance_loc1)) * cie->code_alignment;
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
    case DW_CFA_advance_loc:
        *insn = (CfiInsn){opcode, .value = operand * cfi->cie->code_alignment};
        break;
    case DW_CFA_offset: *insn = (CfiInsn){opcode, operand, .value = read_uleb(&cfi->reader)}; break;
    case DW_CFA_restore: *insn = (CfiInsn){opcode, .reg = operand}; break;
    default: read_long_form(cfi, byte, insn);
    }
    return !cfi->reader.failed;
}

void cfi_write_advance(Buffer *out, const Cie *cie, uint64_t bytes)
{
    uint64_t delta = cie->code_alignment > 1 ? bytes / cie->code_alignment : bytes;
    if (delta > CFI_SHORT_OPERAND_MASK) {
        unsigned size_log2 = (delta > UINT8_MAX) + (delta > UINT16_MAX);
        buffer_le(out, 1, DW_CFA_advance_loc1 + size_log2);
        buffer_le(out, 1U << size_log2, delta);
    } else if (delta) {
        buffer_le(out, 1, DW_CFA_advance_loc | delta);
    }
}

/* Only DW_CFA_set_loc depends on its place and on the CIE's encoding; it becomes an advance. */
void cfi_copy(Buffer *out, const Frames *frames, const Fde *fde)
{
    Bytes all = fde->instructions;
    if (!all.size)
        return;
    size_t copied = 0;
    if (memchr(all.data, DW_CFA_set_loc, all.size)) {
        CfiReader cfi = cfi_reader_of(frames, fde, all);
        uint64_t location = fde->start;
        CfiInsn insn;
        for (size_t start = 0; cfi_next(&cfi, &insn); start = cfi.reader.position) {
            if (insn.opcode == DW_CFA_advance_loc)
                location += insn.value;
            if (insn.opcode != DW_CFA_set_loc)
                continue;
            buffer_append(out, all.data + copied, start - copied);
            copied = cfi.reader.position;
            cfi_write_advance(out, fde->cie, MAX(insn.value, location) - location);
            location = MAX(insn.value, location);
        }
    }
    buffer_append(out, all.data + copied, all.size - copied);
}
