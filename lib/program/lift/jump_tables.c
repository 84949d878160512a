/* A jump table is a run of relocated words that starts where the function's code points, and whose
 * every entry is one of the function's instructions. Missing one is safe: its jump lands in old
 * code. */
#include "program/lift/lifter.h"
#include "program/references.h"
#include "support/map.h"

enum { MAX_SLICE = 24, MAX_GUESSED_EDGES = 1 << 18 };

typedef struct {
    Lifter *lifter;
    Arena *arena;
    bool has[DISPATCH_RELATIVE + 1]; /* by Dispatch: some jump is of this kind */
    IntMap tried;                    /* by address: the table, or NO_INDEX - 1 if it is none */
    IndexVec named_by;               /* by instruction: the table whose address it holds */
} TableSearch;

/* The first of the instructions that lead straight to the one at `index`. */
static uint32_t slice_start(const Lifter *lifter, const Part *part, uint32_t index)
{
    const Insn *insns = lifter->insns.items;
    uint32_t first = index;
    while (first > part->first_insn && index - first < MAX_SLICE
           && insn_falls_through(&insns[first - 1])
           && insn_end(&insns[first - 1]) == insns[first].address)
        first--;
    return first;
}

/* Its entries are too narrow to reach a copy, so they go on leading to old code, and from there
 * through doors. A wrong guess only adds edges. */
static void add_offset_table(TableSearch *search, const Part *part, IndirectJump *jump)
{
    enum { MAX_ENTRIES = 1 << 16 };
    Lifter *lifter = search->lifter;
    const Program *program = lifter->program;
    const Insn *first = &lifter->insns.items[part->first_insn];
    OffsetTable found;
    if (!program->references || !program->marks_its_data || !program->isa->offset_table
        || !program->isa->offset_table(
            lifter->decoder, first, jump->insn - part->first_insn + 1,
            part->function->code + (first->address - part->function->address), &found))
        return;
    Bytes entries = image_bytes_from(program->image, found.address);
    uint64_t limit = found.address + MIN(entries.size, (size_t)MAX_ENTRIES * found.entry_size);
    uint64_t size =
        bitmap_next(&program->references->named_data, found.address + 1, limit) - found.address;
    AddressVec targets = {0};
    for (size_t at = 0; at + found.entry_size <= size; at += found.entry_size) {
        uint64_t entry = load_le(entries.data + at, found.entry_size);
        if (found.is_signed)
            entry = (uint64_t)sign_extend(entry, found.entry_size * 8U);
        const uint16_t *marks = lifter_marks(lifter, found.base + (entry << found.shift));
        if (!marks || !(*marks & MARK_INSN))
            break;
        VEC_PUSH(lifter->scratch, &targets, found.base + (entry << found.shift));
        lifter_mark_leader(lifter, *VEC_LAST(&targets), BLOCK_ENTERED);
    }
    if (!targets.count)
        return;
    VEC_PUSH(lifter->scratch, &jump->tables, (uint32_t)lifter->tables.count);
    VEC_PUSH(lifter->scratch, &lifter->tables,
             (JumpTable){found.address, (uint32_t)targets.count, FORM_FIXED,
                         arena_copy(search->arena, targets.items, targets.count, 8)});
}

static void find_jumps(TableSearch *search, const Part *part)
{
    Lifter *lifter = search->lifter;
    const Insn *insns = lifter->insns.items;
    for (uint32_t i = part->first_insn; i < part->end_insn; i++) {
        if (insns[i].flow != FLOW_INDIRECT_JUMP)
            continue;
        uint32_t first = slice_start(lifter, part, i);
        const uint8_t *code =
            part->function->code + (insns[first].address - part->function->address);
        IndirectJump jump = {.insn = i};
        jump.dispatch =
            lifter->program->isa->dispatch(lifter->decoder, &insns[first], i - first + 1, code);
        if (jump.dispatch == DISPATCH_COMPUTED)
            add_offset_table(search, part, &jump);
        search->has[jump.dispatch] |= !jump.tables.count;
        lifter->body->computes_jumps |= jump.dispatch == DISPATCH_COMPUTED;
        VEC_PUSH(lifter->scratch, &lifter->jumps, jump);
    }
}

/* A case that cannot happen may have its label at the very end of a part. */
static bool is_end_of_part(const Lifter *lifter, uint64_t address)
{
    VEC_EACH (part, &lifter->parts)
        if (address == function_range(part->function).end)
            return true;
    return false;
}

static bool read_table(const TableSearch *search, uint64_t address, Form form, JumpTable *table)
{
    const Lifter *lifter = search->lifter;
    const References *references = lifter->program->references;
    uint64_t entry_size = form == FORM_RELATIVE_32 ? 4 : 8;
    ReferenceVec entries =
        references_within(form == FORM_RELATIVE_32 ? &references->distances : &references->pointers,
                          (Range){address, UINT64_MAX});
    uint64_t own_address = lifter->program->functions[lifter->body->function].address;
    AddressVec targets = {0};
    bool leads_inside = false;
    VEC_EACH (entry, &entries) {
        uint64_t offset = targets.count * entry_size;
        if (entry->site != address + offset || entry->form != form
            || (offset && bitmap_has(&references->named_data, entry->site)))
            break;
        uint64_t target = reference_target(entry) - (form == FORM_RELATIVE_32 ? offset : 0);
        const uint16_t *marks = lifter_marks(lifter, target);
        if (!marks && !is_end_of_part(lifter, target))
            break;
        if (marks && !(*marks & MARK_INSN))
            return false;
        leads_inside |= marks && target != own_address;
        VEC_PUSH(lifter->scratch, &targets, target);
    }
    if (leads_inside)
        *table = (JumpTable){address, (uint32_t)targets.count, form,
                             arena_copy(search->arena, targets.items, targets.count, 8)};
    return leads_inside;
}

static void try_address(TableSearch *search, uint32_t insn, uint64_t address)
{
    enum { NOT_A_TABLE = NO_INDEX - 1 };
    Lifter *lifter = search->lifter;
    if (lifter_marks(lifter, address))
        return;
    uint32_t *index = int_map_slot(lifter->scratch, &search->tried, address);
    if (*index == NO_INDEX) {
        /* Where a jump does arithmetic, a pointer to a label may be the base of differences. */
        bool takes_pointers = search->has[DISPATCH_POINTER] && !search->has[DISPATCH_COMPUTED];
        JumpTable table;
        bool found = (search->has[DISPATCH_RELATIVE]
                      && read_table(search, address, FORM_RELATIVE_32, &table))
                     || (takes_pointers && read_table(search, address, FORM_ABSOLUTE_64, &table));
        *index = found ? (uint32_t)lifter->tables.count : NOT_A_TABLE;
        if (found)
            VEC_PUSH(lifter->scratch, &lifter->tables, table);
    }
    if (*index != NOT_A_TABLE)
        search->named_by.items[insn] = *index;
}

static void find_tables(TableSearch *search, const Part *part)
{
    const Lifter *lifter = search->lifter;
    ReferenceVec absolute =
        references_within(&lifter->program->references->pointers, function_range(part->function));
    size_t next = 0;
    for (uint32_t i = part->first_insn; i < part->end_insn; i++) {
        const Insn *insn = &lifter->insns.items[i];
        if (insn->use == USE_ADDRESS || insn->use == USE_MEMORY)
            try_address(search, i, insn_target(insn));
        for (; next < absolute.count && absolute.items[next].site < insn_end(insn); next++)
            try_address(search, i, reference_target(&absolute.items[next]));
    }
}

static bool suits(const JumpTable *table, const IndirectJump *jump)
{
    return table->form != FORM_FIXED
           && jump->dispatch
                  == (table->form == FORM_RELATIVE_32 ? DISPATCH_RELATIVE : DISPATCH_POINTER);
}

/* The table that the code just before a jump names, in the same block. */
static uint32_t table_before(const TableSearch *search, const IndirectJump *jump)
{
    const Lifter *lifter = search->lifter;
    for (uint32_t i = jump->insn; jump->insn - i < MAX_SLICE; i--) {
        uint32_t table = search->named_by.items[i];
        if (table != NO_INDEX && suits(&lifter->tables.items[table], jump))
            return table;
        if (!i || !insn_falls_through(&lifter->insns.items[i - 1]))
            break;
    }
    return NO_INDEX;
}

/* A jump whose table's address was loaded long before may use any table that could be its own.
 * This shapes the graph only: entries are redirected by their targets. */
static void guess_tables(Lifter *lifter, IndirectJump *jump, const bool *is_claimed, size_t *budget)
{
    for (int take_claimed = 0; take_claimed < 2 && !jump->tables.count; take_claimed++) {
        for (uint32_t i = 0; i < lifter->tables.count && *budget; i++) {
            const JumpTable *table = &lifter->tables.items[i];
            bool fits = suits(table, jump) && is_claimed[i] == take_claimed;
            *budget -= MIN(*budget, fits ? table->count : 1);
            if (fits)
                VEC_PUSH(lifter->scratch, &jump->tables, i);
        }
    }
}

static void assign_tables(const TableSearch *search)
{
    Lifter *lifter = search->lifter;
    bool *is_claimed = ARENA_NEW(lifter->scratch, bool, lifter->tables.count);
    VEC_EACH (jump, &lifter->jumps) {
        uint32_t table = table_before(search, jump);
        jump->is_sure = table != NO_INDEX;
        if (jump->is_sure) {
            VEC_PUSH(lifter->scratch, &jump->tables, table);
            is_claimed[table] = true;
        }
    }
    size_t budget = MAX_GUESSED_EDGES + lifter->insns.count;
    VEC_EACH (jump, &lifter->jumps) {
        if (!jump->is_sure && lifter->insns.items[jump->insn].use == USE_NONE)
            guess_tables(lifter, jump, is_claimed, &budget);
        lifter->body->computes_jumps |= jump->dispatch == DISPATCH_RELATIVE && !jump->is_sure;
    }
}

void find_jump_tables(Lifter *lifter, Arena *arena)
{
    TableSearch search = {.lifter = lifter, .arena = arena};
    VEC_EACH (part, &lifter->parts)
        find_jumps(&search, part);
    if (!lifter->jumps.count || !lifter->program->references)
        return;
    VEC_RESERVE(lifter->scratch, &search.named_by, lifter->insns.count);
    memset(search.named_by.items, 0xff, lifter->insns.count * sizeof(uint32_t));
    VEC_EACH (part, &lifter->parts)
        find_tables(&search, part);
    assign_tables(&search);

    VEC_EACH (table, &lifter->tables)
        for (uint32_t i = 0; i < table->count; i++)
            lifter_mark_leader(lifter, table->targets[i], BLOCK_TABLE_TARGET);
    lifter->body->tables =
        arena_copy(arena, lifter->tables.items, lifter->tables.count, sizeof(JumpTable));
    lifter->body->table_count = (uint32_t)lifter->tables.count;
}
