/* Turns the call frame instructions that LLVM has read into rules, as libgcc's unwinder does.
 * LLVM's own rows would not do: they lack the size of pushed arguments, and forget the CFA's offset
 * across an expression. */
#include "verify/frames.h"

#include <inttypes.h>

/* Far more registers, and far more nested states, than compilers describe. */
enum { COLUMN_COUNT = 256, MAX_REMEMBERED = 1024 };

typedef struct {
    uint64_t value; /* an offset, a register, or the digest of an expression */
    uint8_t kind;   /* the plainest instruction that gives it; DW_CFA_nop if there is no rule */
} ColumnRule;

typedef struct Rules {
    ColumnRule *columns;
    size_t column_count; /* the rest have no rule */
    uint64_t cfa_register, cfa_offset, cfa_expression;
    bool is_signed;
    const struct Rules *remembered;
} Rules;

typedef struct {
    const FrameRecord *record;
    Arena *arena;
    bool failed;
    Rules rules, initial;
    uint64_t address, arguments_size;
    size_t depth;
    FrameRows *rows;
} Interpreter;

static uint64_t digest_of(const Interpreter *state)
{
    const Rules *rules = &state->rules;
    uint64_t digest = rules->cfa_expression;
    if (!digest)
        digest = mix64(mix64(rules->cfa_register + 1) + rules->cfa_offset);
    digest = mix64(mix64(digest + state->arguments_size) + rules->is_signed);
    for (size_t i = 0; i < rules->column_count; i++)
        if (rules->columns[i].kind)
            digest =
                mix64(mix64(digest + (i << 8 | rules->columns[i].kind)) + rules->columns[i].value);
    return digest;
}

static Rules copy_rules(const Interpreter *state)
{
    Rules copy = state->rules;
    copy.columns = arena_copy(state->arena, copy.columns, copy.column_count, sizeof *copy.columns);
    return copy;
}

static void set_rule(Interpreter *state, uint64_t column, uint8_t kind, uint64_t value)
{
    Rules *rules = &state->rules;
    if (column >= COLUMN_COUNT) {
        state->failed = true;
        return;
    }
    while (rules->column_count <= column)
        rules->columns[rules->column_count++] = (ColumnRule){0};
    rules->columns[column] = (ColumnRule){value, kind};
    state->rows->columns[column / 64] |= UINT64_C(1) << column % 64;
}

static void restore_rule(Interpreter *state, uint64_t column)
{
    ColumnRule rule =
        column < state->initial.column_count ? state->initial.columns[column] : (ColumnRule){0};
    set_rule(state, column, rule.kind, rule.value);
}

static void remember(Interpreter *state)
{
    Rules copy = copy_rules(state);
    state->rules.remembered = arena_copy(state->arena, &copy, 1, sizeof copy);
    if (++state->depth > MAX_REMEMBERED)
        state->failed = true;
}

static void recall(Interpreter *state)
{
    const Rules *saved = state->rules.remembered;
    ColumnRule *columns = state->rules.columns;
    if (!saved) {
        state->failed = true;
        return;
    }
    for (size_t i = 0; i < saved->column_count; i++)
        columns[i] = saved->columns[i];
    state->rules = *saved;
    state->rules.columns = columns;
    state->depth--;
}

static void set_cfa_register(Rules *rules, uint64_t number)
{
    rules->cfa_register = number;
    rules->cfa_expression = 0;
}

/* Returns by how many units the address advances. */
static uint64_t run_instruction(Interpreter *state, const DwarfCfi *instruction)
{
    Rules *rules = &state->rules;
    uint8_t opcode = (uint8_t)instruction->opcode;
    uint64_t first = instruction->operands[0];
    uint64_t second = instruction->operands[1];
    uint64_t factor = state->record->common->fields.data_factor;
    switch (opcode) {
    case DW_CFA_advance_loc:
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4: return first;
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf: set_rule(state, first, DW_CFA_offset, second * factor); break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf: set_rule(state, first, DW_CFA_val_offset, second * factor); break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_register:
    case DW_CFA_expression:
    case DW_CFA_val_expression: set_rule(state, first, opcode, second); break;
    case DW_CFA_restore:
    case DW_CFA_restore_extended: restore_rule(state, first); break;
    case DW_CFA_remember_state: remember(state); break;
    case DW_CFA_restore_state: recall(state); break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        set_cfa_register(rules, first);
        rules->cfa_offset = opcode == DW_CFA_def_cfa ? second : second * factor;
        break;
    case DW_CFA_def_cfa_register: set_cfa_register(rules, first); break;
    case DW_CFA_def_cfa_offset: rules->cfa_offset = first; break;
    case DW_CFA_def_cfa_offset_sf: rules->cfa_offset = first * factor; break;
    case DW_CFA_def_cfa_expression: rules->cfa_expression = first; break;
    case DW_CFA_AARCH64_negate_ra_state: rules->is_signed ^= true; break;
    case DW_CFA_GNU_args_size: state->arguments_size = first; break;
    default: state->failed = true;
    }
    return 0;
}

/* False if the row changes nothing. */
static bool end_row(Interpreter *state)
{
    FrameRow row = {state->address, digest_of(state)};
    if (state->rows->rows.count && VEC_LAST(&state->rows->rows)->digest == row.digest)
        return false;
    VEC_PUSH(state->arena, &state->rows->rows, row);
    return true;
}

/* Stops with the rules that hold at `last`. */
static bool run_record(Interpreter *state, uint64_t last)
{
    const FrameRecord *record = state->record;
    const FrameCommon *common = record->common;
    state->address = record->start;
    for (size_t i = 0; i < common->fields.instruction_count; i++)
        if (run_instruction(state, &common->instructions[i]))
            return false;
    state->initial = copy_rules(state);
    DwarfCfi *instructions = ARENA_NEW(state->arena, DwarfCfi, record->instructions.size);
    size_t count;
    if (!dwarf_read_cfi(record->instructions.data, record->instructions.size, instructions, &count))
        return false;
    for (size_t i = 0; i < count && !state->failed; i++) {
        uint64_t advance = run_instruction(state, &instructions[i]) * common->fields.code_factor;
        state->rows->ends_idly = advance;
        if (!advance)
            continue;
        end_row(state);
        if (advance > last - state->address) {
            state->rows->ends_idly = true;
            return true;
        }
        state->address += advance;
    }
    end_row(state);
    return !state->failed;
}

bool frame_rows_read(const FrameRecord *record, Arena *arena, FrameRows *rows)
{
    ColumnRule columns[COLUMN_COUNT];
    Interpreter state = {record, arena, .rules.columns = columns, .rows = rows};
    *rows = (FrameRows){0};
    return run_record(&state, record->end - 1);
}

static void describe_column(Buffer *text, size_t column, ColumnRule rule)
{
    buffer_printf(text, " r%zu=", column);
    switch (rule.kind) {
    case DW_CFA_undefined: buffer_puts(text, "undefined"); break;
    case DW_CFA_same_value: buffer_puts(text, "same"); break;
    case DW_CFA_register: buffer_printf(text, "r%" PRIu64, rule.value); break;
    case DW_CFA_offset: buffer_printf(text, "[cfa%+" PRId64 "]", (int64_t)rule.value); break;
    case DW_CFA_val_offset: buffer_printf(text, "cfa%+" PRId64, (int64_t)rule.value); break;
    default: buffer_printf(text, "expression#%04x", (unsigned)(rule.value >> 48));
    }
}

const char *frame_rules_text(const FrameRecord *record, uint64_t address, Arena *arena)
{
    ColumnRule columns[COLUMN_COUNT];
    FrameRows rows = {0};
    Interpreter state = {record, arena, .rules.columns = columns, .rows = &rows};
    run_record(&state, address);
    const Rules *rules = &state.rules;
    Buffer text = {.arena = arena};
    if (rules->cfa_expression)
        buffer_printf(&text, "cfa=expression#%04x", (unsigned)(rules->cfa_expression >> 48));
    else
        buffer_printf(&text, "cfa=r%" PRIu64 "%+" PRId64, rules->cfa_register,
                      (int64_t)rules->cfa_offset);
    for (size_t i = 0; i < rules->column_count; i++)
        if (columns[i].kind)
            describe_column(&text, i, columns[i]);
    if (state.arguments_size)
        buffer_printf(&text, " arguments=%" PRIu64, state.arguments_size);
    if (rules->is_signed)
        buffer_puts(&text, " signed");
    return buffer_text(&text);
}
