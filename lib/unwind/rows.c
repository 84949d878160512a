#include "unwind/rows.h"

#include "support/sort.h"

/* Far above what compilers write; they bound the memory that one FDE can take. */
enum { MAX_RULES = 128, MAX_REGISTER = 1 << 12, MAX_ROWS = 1 << 19, MAX_STORED_RULES = 1 << 21 };

typedef struct {
    RowTable *table;
    Arena *arena;
    Row row;
    Rule *draft; /* room for MAX_RULES; `row.rules` points here while it has unsaved changes */
    size_t stored_rules;
    VEC(Row) remembered;
} RowMachine;

/* The current row, with rules that will not change under it. */
static Row settle(RowMachine *machine)
{
    Row *row = &machine->row;
    if (row->rules == machine->draft) {
        row->rules = arena_copy(machine->arena, row->rules, row->rule_count, sizeof(Rule));
        machine->stored_rules += row->rule_count;
    }
    return *row;
}

static uint32_t rule_position(const Row *row, uint64_t reg)
{
    uint32_t position = 0;
    while (position < row->rule_count && row->rules[position].reg < reg)
        position++;
    return position;
}

static const Rule *rule_of(const Row *row, uint64_t reg)
{
    uint32_t position = rule_position(row, reg);
    return position < row->rule_count && row->rules[position].reg == reg ? &row->rules[position]
                                                                         : NULL;
}

/* NULL removes the register's rule. */
static bool set_rule(RowMachine *machine, uint64_t reg, const Rule *rule)
{
    Row *row = &machine->row;
    FrameAbi abi = machine->table->abi;
    if (row->rule_count == MAX_RULES || (abi.signing_state && reg == abi.signing_state))
        return false;
    if (row->rules != machine->draft && row->rule_count)
        memcpy(machine->draft, row->rules, row->rule_count * sizeof(Rule));
    row->rules = machine->draft;

    uint32_t position = rule_position(row, reg);
    uint32_t removed = rule_of(row, reg) != NULL, added = rule != NULL;
    Rule *place = machine->draft + position;
    memmove(place + added, place + removed, (row->rule_count - position - removed) * sizeof(Rule));
    if (rule)
        *place = *rule;
    row->rule_count += added - removed;
    return true;
}

static bool advance_to(RowMachine *machine, uint64_t address)
{
    if (address <= machine->row.address)
        return address == machine->row.address;
    VEC_PUSH(machine->arena, &machine->table->rows, settle(machine));
    machine->row.address = address;
    return machine->row.cfa.opcode != DW_CFA_nop;
}

/* libgcc does not count the size of the arguments as part of the state. */
static bool restore_state(RowMachine *machine)
{
    if (!machine->remembered.count)
        return false;
    Row row = machine->remembered.items[--machine->remembered.count];
    row.address = machine->row.address;
    row.args_size = machine->row.args_size;
    machine->row = row;
    return true;
}

/* An expression hides the frame's register and offset, but does not forget them. */
static bool define_cfa(Rule *cfa, const CfiInsn *insn, FrameAbi abi)
{
    if (insn->opcode == DW_CFA_def_cfa_expression) {
        cfa->opcode = DW_CFA_def_cfa_expression;
        cfa->expression = insn->expression;
        return expression_can_move(insn->expression, abi);
    }
    if (insn->opcode != DW_CFA_def_cfa_register)
        cfa->value = insn->value;
    if (insn->opcode != DW_CFA_def_cfa_offset)
        *cfa = (Rule){DW_CFA_def_cfa, (uint32_t)insn->reg, .value = cfa->value};
    return cfa->reg != abi.program_counter;
}

static bool execute(RowMachine *machine, const CfiInsn *insn)
{
    Row *row = &machine->row;
    FrameAbi abi = machine->table->abi;
    Rule rule = {insn->opcode, (uint32_t)insn->reg, insn->value, insn->expression};
    switch (insn->opcode) {
    case DW_CFA_nop: return true;
    case DW_CFA_advance_loc: return advance_to(machine, row->address + insn->value);
    case DW_CFA_set_loc:
        return insn->value % abi.instruction_unit == 0 && advance_to(machine, insn->value);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_expression: return define_cfa(&row->cfa, insn, abi);
    case DW_CFA_remember_state:
        VEC_PUSH(machine->arena, &machine->remembered, settle(machine));
        return true;
    case DW_CFA_restore_state: return restore_state(machine);
    case DW_CFA_GNU_args_size: row->args_size = insn->value; return true;
    case DW_CFA_AARCH64_negate_ra_state:
        row->return_address_is_signed = !row->return_address_is_signed;
        return abi.signing_state != 0;
    case DW_CFA_restore:
        return set_rule(machine, insn->reg, rule_of(&machine->table->initial, insn->reg));
    case DW_CFA_register:
        return insn->value != abi.program_counter && set_rule(machine, insn->reg, &rule);
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        return expression_can_move(insn->expression, abi) && set_rule(machine, insn->reg, &rule);
    default: return set_rule(machine, insn->reg, &rule);
    }
}

static bool execute_all(RowMachine *machine, CfiReader cfi)
{
    for (CfiInsn insn; cfi_next(&cfi, &insn);) {
        if (insn.reg >= MAX_REGISTER || !execute(machine, &insn))
            return false;
        if (machine->table->rows.count + machine->remembered.count > MAX_ROWS)
            return false;
        if (machine->stored_rules > MAX_STORED_RULES)
            return false;
    }
    return !cfi.reader.failed;
}

bool rows_read(const Frames *frames, const Fde *fde, Arena *arena, RowTable *table)
{
    const Cie *cie = fde->cie;
    *table = (RowTable){.cie = cie, .abi = frame_abi_of(frames->image)};
    /* Unwinders look for a signal trampoline at the byte before it, which a copy would lack. */
    if (cie->is_signal_frame || !cie->code_alignment
        || table->abi.instruction_unit % cie->code_alignment)
        return false;

    Rule draft[MAX_RULES];
    RowMachine machine = {table, arena, .row.address = fde->start, .draft = draft};
    if (!execute_all(&machine, cfi_reader_of(frames, fde, cie->instructions)) || table->rows.count)
        return false;
    table->initial = settle(&machine);
    VEC_RESERVE(arena, &table->rows, MIN(fde->instructions.size / 3 + 1, 256));
    return execute_all(&machine, cfi_reader_of(frames, fde, fde->instructions))
           && advance_to(&machine, UINT64_MAX) && table->rows.count;
}

size_t rows_find(const RowTable *table, uint64_t address)
{
    return LOWER_BOUND(table->rows.items, table->rows.count, address, address + 1) - 1;
}

/* Whether a row is that of a function which has just been called, and has saved nothing. */
static bool is_just_called(const RowTable *table, const Row *row)
{
    enum { WORD = 8 };
    FrameAbi abi = table->abi;
    if (row->cfa.opcode != DW_CFA_def_cfa || row->cfa.reg != abi.stack_pointer || row->args_size
        || row->return_address_is_signed)
        return false;
    if (!abi.pushes_return_address)
        return !row->cfa.value && !row->rule_count;
    return row->cfa.value == WORD && row->rule_count == 1 && row->rules->opcode == DW_CFA_offset
           && row->rules->reg == abi.program_counter
           && row->rules->value * (uint64_t)table->cie->data_alignment == (uint64_t)-WORD;
}

bool rows_are_frameless(const RowTable *table, Range range)
{
    for (const Row *row = &table->rows.items[rows_find(table, range.start)];
         row <= VEC_LAST(&table->rows) && row->address < range.end; row++)
        if (!is_just_called(table, row))
            return false;
    return true;
}

bool fde_can_move(const Frames *frames, const Fde *fde, Arena *scratch)
{
    /* Unwinders do not agree on which of two overlapping FDEs counts. */
    bool overlaps = (fde > frames->fdes && fde[-1].end > fde->start)
                    || (fde + 1 < frames->fdes + frames->fde_count && fde[1].start < fde->end);
    RowTable table;
    return !overlaps && rows_read(frames, fde, scratch, &table);
}
