#include "debug/expression.h"

#include "debug/selection.h"
#include "support/sort.h"

/* An expression may hold another, as DW_OP_entry_value does. Compilers nest one level, and the
 * limit bounds the recursion in damaged data. */
enum { MAX_NESTING = 4 };

typedef enum {
    OPERAND_NONE,
    OPERAND_1,
    OPERAND_2,
    OPERAND_4,
    OPERAND_8,
    OPERAND_LEB,
    OPERAND_BLOCK,
    OPERAND_SHORT_BLOCK,
    OPERAND_EXPRESSION,
    OPERAND_BRANCH,
    OPERAND_ADDRESS_INDEX,
    OPERAND_CONSTANT_INDEX,
    OPERAND_TYPE,
    OPERAND_ENTRY_2,
    OPERAND_ENTRY_4,
    OPERAND_ENTRY_IN_SECTION,
} Operand;

typedef struct {
    uint8_t first_opcode, last_opcode;
    uint8_t operands[2];
} OperationForm;

/* Any other operation is not understood. */
static const OperationForm operations[] = {
    {DW_OP_addr, DW_OP_addr, {OPERAND_8}},
    {DW_OP_deref, DW_OP_deref, {0}},
    {DW_OP_const1u, DW_OP_const1s, {OPERAND_1}},
    {DW_OP_const2u, DW_OP_const2s, {OPERAND_2}},
    {DW_OP_const4u, DW_OP_const4s, {OPERAND_4}},
    {DW_OP_const8u, DW_OP_const8s, {OPERAND_8}},
    {DW_OP_constu, DW_OP_consts, {OPERAND_LEB}},
    {DW_OP_dup, DW_OP_over, {0}},
    {DW_OP_pick, DW_OP_pick, {OPERAND_1}},
    {DW_OP_swap, DW_OP_plus, {0}},
    {DW_OP_plus_uconst, DW_OP_plus_uconst, {OPERAND_LEB}},
    {DW_OP_shl, DW_OP_xor, {0}},
    {DW_OP_bra, DW_OP_bra, {OPERAND_BRANCH}},
    {DW_OP_eq, DW_OP_ne, {0}},
    {DW_OP_skip, DW_OP_skip, {OPERAND_BRANCH}},
    {DW_OP_lit0, DW_OP_reg31, {0}},
    {DW_OP_breg0, DW_OP_fbreg, {OPERAND_LEB}},
    {DW_OP_bregx, DW_OP_bregx, {OPERAND_LEB, OPERAND_LEB}},
    {DW_OP_piece, DW_OP_piece, {OPERAND_LEB}},
    {DW_OP_deref_size, DW_OP_xderef_size, {OPERAND_1}},
    {DW_OP_nop, DW_OP_push_object_address, {0}},
    {DW_OP_call2, DW_OP_call2, {OPERAND_ENTRY_2}},
    {DW_OP_call4, DW_OP_call4, {OPERAND_ENTRY_4}},
    {DW_OP_call_ref, DW_OP_call_ref, {OPERAND_ENTRY_IN_SECTION}},
    {DW_OP_form_tls_address, DW_OP_call_frame_cfa, {0}},
    {DW_OP_bit_piece, DW_OP_bit_piece, {OPERAND_LEB, OPERAND_LEB}},
    {DW_OP_implicit_value, DW_OP_implicit_value, {OPERAND_BLOCK}},
    {DW_OP_stack_value, DW_OP_stack_value, {0}},
    {DW_OP_implicit_pointer, DW_OP_implicit_pointer, {OPERAND_ENTRY_IN_SECTION, OPERAND_LEB}},
    {DW_OP_addrx, DW_OP_addrx, {OPERAND_ADDRESS_INDEX}},
    {DW_OP_constx, DW_OP_constx, {OPERAND_CONSTANT_INDEX}},
    {DW_OP_entry_value, DW_OP_entry_value, {OPERAND_EXPRESSION}},
    {DW_OP_const_type, DW_OP_const_type, {OPERAND_TYPE, OPERAND_SHORT_BLOCK}},
    {DW_OP_regval_type, DW_OP_regval_type, {OPERAND_LEB, OPERAND_TYPE}},
    {DW_OP_deref_type, DW_OP_xderef_type, {OPERAND_1, OPERAND_TYPE}},
    {DW_OP_convert, DW_OP_reinterpret, {OPERAND_TYPE}},
    {DW_OP_GNU_push_tls_address, DW_OP_GNU_push_tls_address, {0}},
    {DW_OP_GNU_uninit, DW_OP_GNU_uninit, {0}},
    {DW_OP_GNU_implicit_pointer,
     DW_OP_GNU_implicit_pointer,
     {OPERAND_ENTRY_IN_SECTION, OPERAND_LEB}},
    {DW_OP_GNU_entry_value, DW_OP_GNU_entry_value, {OPERAND_EXPRESSION}},
    {DW_OP_GNU_const_type, DW_OP_GNU_const_type, {OPERAND_TYPE, OPERAND_SHORT_BLOCK}},
    {DW_OP_GNU_regval_type, DW_OP_GNU_regval_type, {OPERAND_LEB, OPERAND_TYPE}},
    {DW_OP_GNU_deref_type, DW_OP_GNU_deref_type, {OPERAND_1, OPERAND_TYPE}},
    {DW_OP_GNU_convert, DW_OP_GNU_convert, {OPERAND_TYPE}},
    {DW_OP_GNU_reinterpret, DW_OP_GNU_reinterpret, {OPERAND_TYPE}},
    {DW_OP_GNU_parameter_ref, DW_OP_GNU_parameter_ref, {OPERAND_ENTRY_4}},
    {DW_OP_GNU_addr_index, DW_OP_GNU_addr_index, {OPERAND_ADDRESS_INDEX}},
    {DW_OP_GNU_const_index, DW_OP_GNU_const_index, {OPERAND_CONSTANT_INDEX}},
    {DW_OP_GNU_variable_value, DW_OP_GNU_variable_value, {OPERAND_ENTRY_IN_SECTION}},
};

typedef struct {
    Expressions *all;
    DebugSectionId section_id;
    unsigned nesting;
    Reader reader;
} Copier;

static bool copy_expression(Copier *copier);

static void copy_entry(Copier *copier, uint64_t old_offset, FieldKind kind, size_t size)
{
    uint32_t entry = unit_entry_at(copier->all->unit, old_offset);
    if (entry != NO_INDEX && copier->all->takes[entry] == TAKE_WHOLE)
        addition_entry(copier->all->addition, copier->section_id, size, kind,
                       copier->all->first_entry + entry);
    else if (kind == FIELD_ENTRY_IN_SECTION && unit_can_be_referred_to(copier->all->unit))
        buffer_le(&copier->all->addition->contents[copier->section_id], size, old_offset);
    else
        reader_fail(&copier->reader);
}

static void copy_nested(Copier *copier, Bytes old)
{
    Copier inner = {copier->all, copier->section_id, copier->nesting + 1, reader_of(old)};
    Mark mark = addition_mark(copier->all->addition, copier->section_id);
    if (inner.nesting > MAX_NESTING || !copy_expression(&inner))
        reader_fail(&copier->reader);
    addition_insert_uleb(copier->all->addition, mark,
                         copier->all->addition->contents[copier->section_id].size - mark.position);
}

/* Steps over an operand that is the same in any unit. */
static bool skip_plain_operand(Reader *reader, Operand operand)
{
    switch (operand) {
    case OPERAND_NONE: return true;
    case OPERAND_1:
    case OPERAND_2:
    case OPERAND_4:
    case OPERAND_8: read_bytes(reader, 1U << (operand - OPERAND_1)); return true;
    case OPERAND_LEB: read_uleb(reader); return true;
    case OPERAND_BLOCK: read_bytes(reader, read_uleb(reader)); return true;
    case OPERAND_SHORT_BLOCK: read_bytes(reader, read_le(reader, 1)); return true;
    default: return false;
    }
}

static void translate_operand(Copier *copier, Operand operand, Buffer *out)
{
    Reader *reader = &copier->reader;
    Unit *unit = copier->all->unit;
    if (operand == OPERAND_EXPRESSION) {
        copy_nested(copier, read_bytes(reader, read_uleb(reader)));
    } else if (operand == OPERAND_BRANCH) {
        uint64_t distance = (uint64_t)sign_extend(read_le(reader, 2), 16);
        VEC_PUSH(out->arena, &copier->all->branches,
                 (ExpressionStep){reader->position + distance, out->size});
        buffer_le(out, 2, 0);
    } else if (operand == OPERAND_ADDRESS_INDEX || operand == OPERAND_CONSTANT_INDEX) {
        out->data[out->size - 1] = operand == OPERAND_ADDRESS_INDEX ? DW_OP_addr : DW_OP_const8u;
        buffer_le(out, ADDRESS_SIZE, unit_address_at(unit, read_uleb(reader)));
    } else if (operand == OPERAND_TYPE) {
        uint64_t type = read_uleb(reader);
        if (type)
            copy_entry(copier, unit->offset + type, FIELD_ENTRY_AS_ULEB, 4);
        else
            buffer_uleb(out, 0);
    } else if (operand == OPERAND_ENTRY_2) {
        out->data[out->size - 1] = DW_OP_call4;
        copy_entry(copier, unit->offset + read_le(reader, 2), FIELD_ENTRY_IN_UNIT, 4);
    } else if (operand == OPERAND_ENTRY_4) {
        copy_entry(copier, unit->offset + read_le(reader, 4), FIELD_ENTRY_IN_UNIT, 4);
    } else {
        uint64_t entry = read_le(reader, unit->version == 2 ? ADDRESS_SIZE : unit->offset_size);
        copy_entry(copier, entry, FIELD_ENTRY_IN_SECTION, unit->offset_size);
    }
}

/* `operands` is at the first of them. */
static bool needs_frame(uint64_t opcode, Reader operands, uint64_t stack_pointer)
{
    switch (opcode) {
    case DW_OP_fbreg:
    case DW_OP_call_frame_cfa:
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
    case DW_OP_GNU_parameter_ref: return true;
    case DW_OP_bregx: return read_uleb(&operands) == stack_pointer;
    default: return opcode == DW_OP_breg0 + stack_pointer;
    }
}

static void copy_operation(Copier *copier, Buffer *out)
{
    Reader *reader = &copier->reader;
    uint64_t opcode = read_le(reader, 1);
    const OperationForm *operation = operations;
    while (operation->last_opcode < opcode && operation + 1 < operations + COUNT_OF(operations))
        operation++;
    if (opcode < operation->first_opcode || opcode > operation->last_opcode
        || (copier->all->lacks_frame && needs_frame(opcode, *reader, copier->all->stack_pointer))) {
        reader_fail(reader);
        return;
    }
    buffer_le(out, 1, opcode);
    for (size_t i = 0; i < COUNT_OF(operation->operands); i++) {
        size_t start = reader->position;
        if (skip_plain_operand(reader, operation->operands[i]))
            buffer_append(out, reader->data + start, reader->position - start);
        else
            translate_operand(copier, operation->operands[i], out);
    }
}

/* Operands change in size, so branches must be aimed again. */
static bool aim_branch(const ExpressionStep *branch, const ExpressionStep *steps, size_t step_count,
                       const Buffer *out)
{
    size_t step = LOWER_BOUND(steps, step_count, old_position, branch->old_position);
    if (step == step_count || steps[step].old_position != branch->old_position)
        return false;
    int64_t distance = (int64_t)(steps[step].new_position - branch->new_position - 2);
    store_le(out->data + branch->new_position, 2, (uint64_t)distance);
    return fits_signed(distance, 16);
}

static bool copy_expression(Copier *copier)
{
    Expressions *all = copier->all;
    Buffer *out = &all->addition->contents[copier->section_id];
    size_t first_step = all->steps.count;
    size_t first_branch = all->branches.count;
    for (;;) {
        VEC_PUSH(out->arena, &all->steps, (ExpressionStep){copier->reader.position, out->size});
        if (!reader_left(&copier->reader))
            break;
        copy_operation(copier, out);
    }
    bool copied = !copier->reader.failed;
    for (size_t i = first_branch; i < all->branches.count && copied; i++)
        copied = aim_branch(&all->branches.items[i], all->steps.items + first_step,
                            all->steps.count - first_step, out);
    all->steps.count = first_step;
    all->branches.count = first_branch;
    return copied;
}

bool expression_write(Expressions *expressions, Bytes old, DebugSectionId section_id)
{
    return copy_expression(&(Copier){expressions, section_id, 0, reader_of(old)});
}
