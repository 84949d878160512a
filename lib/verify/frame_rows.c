/* Runs call frame instructions. */
#include "support/hash.h"
#include "verify/frames.h"

#include <inttypes.h>

enum { COLUMN_COUNT = 256, MAX_REMEMBERED = 1024 };

/* The instructions, numbered as in DWARF. The first three have an operand in their low bits. */
enum {
    DO_ADVANCE = 0x40,
    DO_OFFSET = 0x80,
    DO_RESTORE = 0xc0,
    DO_NOTHING = 0,
    DO_ADVANCE_1 = 2,
    DO_ADVANCE_2,
    DO_ADVANCE_4,
    DO_OFFSET_EXTENDED,
    DO_RESTORE_EXTENDED,
    DO_UNDEFINED,
    DO_SAME_VALUE,
    DO_REGISTER,
    DO_REMEMBER,
    DO_RECALL,
    DO_CFA,
    DO_CFA_REGISTER,
    DO_CFA_OFFSET,
    DO_CFA_EXPRESSION,
    DO_EXPRESSION,
    DO_OFFSET_SIGNED,
    DO_CFA_SIGNED,
    DO_CFA_OFFSET_SIGNED,
    DO_VALUE_OFFSET,
    DO_VALUE_OFFSET_SIGNED,
    DO_VALUE_EXPRESSION,
    DO_NEGATE_SIGNING = 0x2d,
    DO_ARGUMENTS_SIZE,
    DO_NEGATIVE_OFFSET,
};

typedef struct {
    uint64_t value; /* an offset, a register, or the digest of an expression */
    uint8_t kind;   /* the plainest instruction that gives it; DO_NOTHING if there is no rule */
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
    Reader reader;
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
        reader_fail(&state->reader);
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
        reader_fail(&state->reader);
}

static void recall(Interpreter *state)
{
    const Rules *saved = state->rules.remembered;
    ColumnRule *columns = state->rules.columns;
    if (!saved) {
        reader_fail(&state->reader);
        return;
    }
    for (size_t i = 0; i < saved->column_count; i++)
        columns[i] = saved->columns[i];
    state->rules = *saved;
    state->rules.columns = columns;
    state->depth--;
}

static uint64_t read_expression(Reader *reader)
{
    Bytes expression = read_bytes(reader, read_uleb(reader));
    return hash_bytes(expression.data, expression.size, 0) | 1;
}

static void run_column_instruction(Interpreter *state, uint8_t opcode)
{
    Reader *reader = &state->reader;
    uint64_t factor = state->record->common->data_factor;
    uint64_t column = read_uleb(reader);
    switch (opcode) {
    case DO_RESTORE_EXTENDED: restore_rule(state, column); break;
    case DO_UNDEFINED:
    case DO_SAME_VALUE: set_rule(state, column, opcode, 0); break;
    case DO_REGISTER: set_rule(state, column, opcode, read_uleb(reader)); break;
    case DO_EXPRESSION:
    case DO_VALUE_EXPRESSION: set_rule(state, column, opcode, read_expression(reader)); break;
    case DO_OFFSET_EXTENDED: set_rule(state, column, DO_OFFSET, read_uleb(reader) * factor); break;
    case DO_NEGATIVE_OFFSET: set_rule(state, column, DO_OFFSET, -read_uleb(reader) * factor); break;
    case DO_OFFSET_SIGNED:
        set_rule(state, column, DO_OFFSET, read_leb(reader, true) * factor);
        break;
    case DO_VALUE_OFFSET:
    case DO_VALUE_OFFSET_SIGNED:
        set_rule(state, column, DO_VALUE_OFFSET,
                 read_leb(reader, opcode == DO_VALUE_OFFSET_SIGNED) * factor);
        break;
    default: reader_fail(reader);
    }
}

static void run_cfa_instruction(Interpreter *state, uint8_t opcode)
{
    Reader *reader = &state->reader;
    Rules *rules = &state->rules;
    if (opcode == DO_CFA || opcode == DO_CFA_SIGNED || opcode == DO_CFA_REGISTER) {
        rules->cfa_register = read_uleb(reader);
        rules->cfa_expression = 0;
    }
    if (opcode == DO_CFA || opcode == DO_CFA_OFFSET)
        rules->cfa_offset = read_uleb(reader);
    else if (opcode != DO_CFA_REGISTER)
        rules->cfa_offset = read_leb(reader, true) * state->record->common->data_factor;
}

/* Returns by how many units the address advances. */
static uint64_t run_instruction(Interpreter *state)
{
    Reader *reader = &state->reader;
    uint8_t byte = (uint8_t)read_le(reader, 1);
    uint8_t opcode = byte & 0xc0 ? byte & 0xc0 : byte;
    uint8_t operand = byte & 0x3f;
    switch (opcode) {
    case DO_NOTHING: break;
    case DO_ADVANCE: return operand;
    case DO_ADVANCE_1:
    case DO_ADVANCE_2:
    case DO_ADVANCE_4: return read_le(reader, 1U << (opcode - DO_ADVANCE_1));
    case DO_OFFSET:
        set_rule(state, operand, DO_OFFSET, read_uleb(reader) * state->record->common->data_factor);
        break;
    case DO_RESTORE: restore_rule(state, operand); break;
    case DO_REMEMBER: remember(state); break;
    case DO_RECALL: recall(state); break;
    case DO_CFA:
    case DO_CFA_SIGNED:
    case DO_CFA_REGISTER:
    case DO_CFA_OFFSET:
    case DO_CFA_OFFSET_SIGNED: run_cfa_instruction(state, opcode); break;
    case DO_CFA_EXPRESSION: state->rules.cfa_expression = read_expression(reader); break;
    case DO_NEGATE_SIGNING: state->rules.is_signed ^= true; break;
    case DO_ARGUMENTS_SIZE: state->arguments_size = read_uleb(reader); break;
    default: run_column_instruction(state, opcode);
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
    state->address = record->start;
    state->reader = reader_of(record->common->instructions);
    while (reader_left(&state->reader))
        if (run_instruction(state))
            return false;
    if (state->reader.failed)
        return false;
    state->initial = copy_rules(state);
    state->reader = reader_of(record->instructions);
    while (reader_left(&state->reader)) {
        uint64_t advance = run_instruction(state) * record->common->code_factor;
        if (!advance)
            continue;
        end_row(state);
        if (advance > last - state->address) {
            state->rows->ends_idly = true;
            return true;
        }
        state->address += advance;
    }
    state->rows->ends_idly = !end_row(state);
    return !state->reader.failed;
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
    case DO_UNDEFINED: buffer_puts(text, "undefined"); break;
    case DO_SAME_VALUE: buffer_puts(text, "same"); break;
    case DO_REGISTER: buffer_printf(text, "r%" PRIu64, rule.value); break;
    case DO_OFFSET: buffer_printf(text, "[cfa%+" PRId64 "]", (int64_t)rule.value); break;
    case DO_VALUE_OFFSET: buffer_printf(text, "cfa%+" PRId64, (int64_t)rule.value); break;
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
