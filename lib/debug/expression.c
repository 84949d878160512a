#include "debug/expression.h"

#include "debug/selection.h"
#include "support/sort.h"

enum { DW_OP_addr = 0x03, DW_OP_const8u = 0x0e, DW_OP_call4 = 0x99 };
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
    uint8_t last_opcode;
    bool is_known;
    uint8_t operands[2];
} Operation;

/* Each row starts after the last opcode of the row before it. */
static const Operation operations[] = {
    {0x02, false, {0}},
    {0x03, true, {OPERAND_8}},                             /* addr */
    {0x07, true, {0}},                                     /* deref */
    {0x09, true, {OPERAND_1}},                             /* const1u, const1s */
    {0x0b, true, {OPERAND_2}},                             /* const2u, const2s */
    {0x0d, true, {OPERAND_4}},                             /* const4u, const4s */
    {0x0f, true, {OPERAND_8}},                             /* const8u, const8s */
    {0x11, true, {OPERAND_LEB}},                           /* constu, consts */
    {0x14, true, {0}},                                     /* dup to over */
    {0x15, true, {OPERAND_1}},                             /* pick */
    {0x22, true, {0}},                                     /* swap to plus */
    {0x23, true, {OPERAND_LEB}},                           /* plus_uconst */
    {0x27, true, {0}},                                     /* shl to xor */
    {0x28, true, {OPERAND_BRANCH}},                        /* bra */
    {0x2e, true, {0}},                                     /* eq to ne */
    {0x2f, true, {OPERAND_BRANCH}},                        /* skip */
    {0x6f, true, {0}},                                     /* lit0 to reg31 */
    {0x91, true, {OPERAND_LEB}},                           /* breg0 to fbreg */
    {0x92, true, {OPERAND_LEB, OPERAND_LEB}},              /* bregx */
    {0x93, true, {OPERAND_LEB}},                           /* piece */
    {0x95, true, {OPERAND_1}},                             /* deref_size, xderef_size */
    {0x97, true, {0}},                                     /* nop, push_object_address */
    {0x98, true, {OPERAND_ENTRY_2}},                       /* call2 */
    {0x99, true, {OPERAND_ENTRY_4}},                       /* call4 */
    {0x9a, true, {OPERAND_ENTRY_IN_SECTION}},              /* call_ref */
    {0x9c, true, {0}},                                     /* form_tls_address, call_frame_cfa */
    {0x9d, true, {OPERAND_LEB, OPERAND_LEB}},              /* bit_piece */
    {0x9e, true, {OPERAND_BLOCK}},                         /* implicit_value */
    {0x9f, true, {0}},                                     /* stack_value */
    {0xa0, true, {OPERAND_ENTRY_IN_SECTION, OPERAND_LEB}}, /* implicit_pointer */
    {0xa1, true, {OPERAND_ADDRESS_INDEX}},                 /* addrx */
    {0xa2, true, {OPERAND_CONSTANT_INDEX}},                /* constx */
    {0xa3, true, {OPERAND_EXPRESSION}},                    /* entry_value */
    {0xa4, true, {OPERAND_TYPE, OPERAND_SHORT_BLOCK}},     /* const_type */
    {0xa5, true, {OPERAND_LEB, OPERAND_TYPE}},             /* regval_type */
    {0xa7, true, {OPERAND_1, OPERAND_TYPE}},               /* deref_type, xderef_type */
    {0xa9, true, {OPERAND_TYPE}},                          /* convert, reinterpret */
    {0xdf, false, {0}},
    {0xe0, true, {0}}, /* GNU_push_tls_address */
    {0xef, false, {0}},
    {0xf0, true, {0}}, /* GNU_uninit */
    {0xf1, false, {0}},
    {0xf2, true, {OPERAND_ENTRY_IN_SECTION, OPERAND_LEB}}, /* GNU_implicit_pointer */
    {0xf3, true, {OPERAND_EXPRESSION}},                    /* GNU_entry_value */
    {0xf4, true, {OPERAND_TYPE, OPERAND_SHORT_BLOCK}},     /* GNU_const_type */
    {0xf5, true, {OPERAND_LEB, OPERAND_TYPE}},             /* GNU_regval_type */
    {0xf6, true, {OPERAND_1, OPERAND_TYPE}},               /* GNU_deref_type */
    {0xf9, true, {OPERAND_TYPE}},                          /* GNU_convert, GNU_reinterpret */
    {0xfa, true, {OPERAND_ENTRY_4}},                       /* GNU_parameter_ref */
    {0xfb, true, {OPERAND_ADDRESS_INDEX}},                 /* GNU_addr_index */
    {0xfc, true, {OPERAND_CONSTANT_INDEX}},                /* GNU_const_index */
    {0xfd, true, {OPERAND_ENTRY_IN_SECTION}},              /* GNU_variable_value */
    {0xff, false, {0}},
};

typedef struct {
    Expressions *all;
    DebugPart part;
    unsigned nesting;
    Reader reader;
} Copier;

static bool copy_expression(Copier *copier);

static void copy_entry(Copier *copier, uint64_t old_offset, FieldKind kind, size_t size)
{
    uint32_t entry = unit_entry_at(copier->all->unit, old_offset);
    if (entry != NO_INDEX && copier->all->takes[entry] == TAKE_WHOLE)
        addition_entry(copier->all->addition, copier->part, size, kind, entry);
    else if (kind == FIELD_ENTRY_IN_SECTION && !copier->all->unit->is_split)
        buffer_le(&copier->all->addition->parts[copier->part], size, old_offset);
    else
        reader_fail(&copier->reader);
}

static void copy_nested(Copier *copier, Bytes old)
{
    Copier inner = {copier->all, copier->part, copier->nesting + 1, reader_of(old)};
    Mark mark = addition_mark(copier->all->addition, copier->part);
    if (inner.nesting > MAX_NESTING || !copy_expression(&inner))
        reader_fail(&copier->reader);
    addition_insert_uleb(copier->all->addition, mark,
                         copier->all->addition->parts[copier->part].size - mark.position);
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
                 (Step){reader->position + distance, out->size});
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

static void copy_operation(Copier *copier, Buffer *out)
{
    Reader *reader = &copier->reader;
    uint64_t opcode = read_le(reader, 1);
    const Operation *operation = operations;
    while (operation->last_opcode < opcode)
        operation++;
    if (!operation->is_known)
        reader_fail(reader);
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
static bool aim_branch(const Step *branch, const Step *steps, size_t step_count, const Buffer *out)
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
    Buffer *out = &all->addition->parts[copier->part];
    size_t first_step = all->steps.count;
    size_t first_branch = all->branches.count;
    for (;;) {
        VEC_PUSH(out->arena, &all->steps, (Step){copier->reader.position, out->size});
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

bool expression_write(Expressions *expressions, Bytes old, DebugPart part)
{
    return copy_expression(&(Copier){expressions, part, 0, reader_of(old)});
}
