/* Jump tables, and which of their entries may be pointed at the copies.
 *
 * Only a table of distances is ever patched. Nothing but a compiler's switch makes one, whereas a
 * table of addresses may be the program's own array of labels; label_flow.c deals with those.
 * Patching a word that is not an entry destroys data, so an entry is proved only if
 *
 *   - a jump of this function is seen to go through the table (dispatch.c);
 *   - the verifier can find that jump too. It cannot tell which parts of a function belong
 *     together, and searches only so far;
 *   - it leads to one of the function's instructions;
 *   - no other name lies between the table's start and it, since another object may start there;
 *   - it has a relocation; or the file has none, the index is compared with a bound, every entry up
 *     to that is as good, and this or a later one is the only way to its block;
 *   - no other code can read it, and compare it with an address that has not moved.
 *
 * Any other entry is left as it is. It leads to old code, which still works, and on through a
 * door. Such entries only shape the graph, so a wrong one costs speed. */
#include "program/lift/dispatch.h"
#include "program/references.h"
#include "support/map.h"
#include "support/sort.h"

/* A table without a bound is read as far as a 16-bit index goes. Each round finds one more level of
 * nested switches, and costs a pass over all the jumps. */
enum { MAX_ENTRIES = 1 << 16, MAX_ROUNDS = 6 };

typedef struct {
    Lifter *lifter;
    Arena *arena;
    DataFlow flow;
    IntMap by_address; /* the table; or NO_INDEX - 1 if there is none */
} TableSearch;

static Form form_of(const Dispatch *dispatch)
{
    if (dispatch->entry_size == 8 && !dispatch->origin && !dispatch->shift)
        return FORM_ABSOLUTE_64;
    return dispatch->entry_size == 4 && dispatch->is_signed && !dispatch->shift
                   && dispatch->origin == dispatch->table
               ? FORM_RELATIVE_32
               : FORM_FIXED;
}

static uint64_t entry_target(const Program *program, const Dispatch *dispatch, Bytes entries,
                             uint64_t offset)
{
    if (form_of(dispatch) == FORM_ABSOLUTE_64)
        return program_pointer_at(program, program->references, dispatch->table + offset);
    uint64_t entry = load_le(entries.data + offset, dispatch->entry_size);
    if (dispatch->is_signed)
        entry = (uint64_t)sign_extend(entry, dispatch->entry_size * 8U);
    return dispatch->origin + (entry << dispatch->shift);
}

static bool is_relocated(const Program *program, uint64_t site)
{
    return references_within(&program->references->distances, (Range){site, site + 1}).count;
}

bool table_has_other_readers(const Lifter *lifter, Range sites)
{
    const References *references = lifter->program->references;
    const TableUseVec *uses = &references->table_uses;
    for (size_t i = LOWER_BOUND(uses->items, uses->count, address, sites.start);
         i < uses->count && uses->items[i].address < sites.end; i++)
        if (uses->items[i].function != lifter->body->function)
            return true;
    return bitmap_next(&references->named_by_data, sites.start, sites.end) < sites.end;
}

static bool may_miss_names(const Program *program)
{
    return program->isa->splits_addresses
           && (!program->has_relocations || program->references->tally.has_misplaced);
}

static void prove_entries(const Lifter *lifter, const Dispatch *dispatch, JumpTable *table)
{
    const Program *program = lifter->program;
    uint64_t end = table->address + (uint64_t)table->count * table->entry_size;
    uint64_t next_name = bitmap_next(&program->references->named, table->address + 1, end);
    uint32_t unnamed_count = (uint32_t)((next_name - table->address) / table->entry_size);
    const Section *section = image_section_at(program->image, table->address);
    bool is_constant = section && !(section->header->sh_flags & (SHF_WRITE | SHF_EXECINSTR));
    if (table->form != FORM_RELATIVE_32 || may_miss_names(program)
        || table_has_other_readers(lifter, (Range){table->address, next_name}))
        return;
    while (table->proved_count < unnamed_count
           && is_relocated(program,
                           table->address + (uint64_t)table->proved_count * table->entry_size))
        table->proved_count++;
    if (program->has_relocations || table->proved_count)
        return;
    bool is_bounded = dispatch->is_checked && dispatch->bound == table->count;
    if (is_constant && is_bounded && bitmap_has(&program->references->named, table->address))
        table->proved_count = unnamed_count;
}

static bool read_table(const TableSearch *search, const Dispatch *dispatch, JumpTable *table)
{
    const Lifter *lifter = search->lifter;
    const Program *program = lifter->program;
    Bytes entries = image_bytes_from(program->image, dispatch->table);
    if (entries.size < dispatch->entry_size)
        return false;
    uint64_t size = MIN(entries.size, (uint64_t)(dispatch->bound ? dispatch->bound : MAX_ENTRIES)
                                          * dispatch->entry_size);
    if (!dispatch->is_checked)
        size = bitmap_next(&program->references->named, dispatch->table + 1, dispatch->table + size)
               - dispatch->table;
    AddressVec targets = {0};
    bool leads_inside = false;
    for (uint64_t at = 0; at + dispatch->entry_size <= size; at += dispatch->entry_size) {
        uint64_t target = entry_target(program, dispatch, entries, at);
        if (!lifter_is_place(lifter, target))
            break;
        leads_inside |= lifter_marks(lifter, target)
                        && target != program->functions[lifter->body->function].address;
        VEC_PUSH(lifter->scratch, &targets, target);
    }
    if (!leads_inside)
        return false;
    *table = (JumpTable){
        .address = dispatch->table,
        .count = (uint32_t)targets.count,
        .form = form_of(dispatch),
        .entry_size = dispatch->entry_size,
        .is_checked = dispatch->is_checked,
        .targets = arena_copy(search->arena, targets.items, targets.count, sizeof(uint64_t))};
    prove_entries(lifter, dispatch, table);
    if (table->proved_count || table->form == FORM_ABSOLUTE_64 || dispatch->bound == table->count)
        return true;
    /* A word past the end, read as a distance, might lead into data, and make that pass for code.
     */
    return !lifter->body->has_data || program->marks_its_data;
}

static bool has_table(const IndirectJump *jump, uint32_t table)
{
    VEC_EACH (known, &jump->tables)
        if (*known == table)
            return true;
    return false;
}

/* The verifier searches the part that takes a table's address, up to this size. */
enum { LARGEST_SEARCHED_PART = 1 << 18 };

static bool can_be_verified(TableSearch *search, const IndirectJump *jump, uint64_t table)
{
    const Lifter *lifter = search->lifter;
    const Part *part = lifter_part_of(lifter, jump->insn);
    if (part->function->size > LARGEST_SEARCHED_PART)
        return false;
    if (lifter->parts.count == 1)
        return true;
    for (uint32_t i = jump->insn; i-- > part->first_insn && search->flow.budget;
         search->flow.budget--) {
        const Insn *insn = &lifter->insns.items[i];
        if (insn->use == USE_ADDRESS && insn_target(insn) == table)
            return true;
    }
    return false;
}

/* Returns the table, or NULL. */
static const JumpTable *attach_table(TableSearch *search, IndirectJump *jump,
                                     const Dispatch *dispatch)
{
    enum { NOT_A_TABLE = NO_INDEX - 1 };
    Lifter *lifter = search->lifter;
    uint32_t *slot = int_map_slot(lifter->scratch, &search->by_address, dispatch->table);
    JumpTable found;
    if (*slot == NO_INDEX) {
        *slot = read_table(search, dispatch, &found) ? (uint32_t)lifter->tables.count : NOT_A_TABLE;
        if (*slot != NOT_A_TABLE)
            VEC_PUSH(lifter->scratch, &lifter->tables, found);
    }
    if (*slot == NOT_A_TABLE)
        return NULL;
    JumpTable *table = &lifter->tables.items[*slot];
    if (table->form != form_of(dispatch) || table->entry_size != dispatch->entry_size)
        table->proved_count = 0;
    table->is_checked &= dispatch->is_checked;
    if (has_table(jump, *slot))
        return table;
    if (table->proved_count && !can_be_verified(search, jump, table->address))
        table->proved_count = 0;
    VEC_PUSH(lifter->scratch, &jump->tables, *slot);
    for (uint32_t i = 0; i < table->count && search->flow.budget; i++, search->flow.budget--) {
        uint32_t to = lifter_insn_at(lifter, table->targets[i]);
        if (to != NO_INDEX)
            data_flow_add_jump(&search->flow, jump->insn, to);
    }
    return table;
}

/* A program can store any distance, but an address only if something names it. */
static bool may_get_unnamed_targets(const Program *program, const JumpTable *table)
{
    const Section *section = image_section_at(program->image, table->address);
    return table->form != FORM_ABSOLUTE_64 && (!section || section->header->sh_flags & SHF_WRITE);
}

/* Returns whether it has found a table that the jump did not have. */
static bool resolve_jump(TableSearch *search, IndirectJump *jump)
{
    size_t count_before = jump->tables.count;
    JumpSources sources = dispatch_find(&search->flow, jump->insn);
    jump->is_computed = sources.is_computed;
    jump->is_sure = !sources.has_other_targets;
    VEC_EACH (dispatch, &sources.dispatches) {
        const JumpTable *table = attach_table(search, jump, dispatch);
        bool is_complete =
            table
            && (dispatch->is_checked ? table->count >= dispatch->bound
                                     : table->proved_count || table->count == dispatch->bound);
        jump->is_sure &= is_complete && !may_get_unnamed_targets(search->lifter->program, table);
    }
    return jump->tables.count > count_before;
}

/* A switch inside a case of another is reached only through that one's table. */
static void resolve_jumps(TableSearch *search)
{
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        bool has_grown = false, has_open = false;
        VEC_EACH (jump, &search->lifter->jumps) {
            has_grown |= !jump->tables.count && resolve_jump(search, jump);
            has_open |= !jump->tables.count;
        }
        if (!has_open || (!has_grown && search->flow.crosses_doubtful_calls))
            return;
        search->flow.crosses_doubtful_calls |= !has_grown;
    }
}

static bool names_a_table(const Lifter *lifter)
{
    const TableUseVec *uses = &lifter->program->references->tables_used;
    size_t first = LOWER_BOUND(uses->items, uses->count, function, lifter->body->function);
    return first < uses->count && uses->items[first].function == lifter->body->function;
}

/* Most indirect jumps are tail calls through a pointer, and are not worth a search. */
static bool is_plain_pointer_jump(const Lifter *lifter, const Part *part, const Insn *insn)
{
    Operation operation = lifter->program->isa->operation(
        lifter->decoder, insn, part->function->code + (insn->address - part->function->address));
    return operation.right.in_memory && operation.right.index == NO_REGISTER
           && !names_a_table(lifter);
}

void find_jump_tables(Lifter *lifter, Arena *arena)
{
    bool may_have_tables = false;
    VEC_EACH (part, &lifter->parts) {
        for (uint32_t i = part->first_insn; i < part->end_insn; i++) {
            const Insn *insn = &lifter->insns.items[i];
            if (insn->flow != FLOW_INDIRECT_JUMP)
                continue;
            VEC_PUSH(lifter->scratch, &lifter->jumps, (IndirectJump){.insn = i});
            may_have_tables =
                may_have_tables
                || (lifter->program->references && !is_plain_pointer_jump(lifter, part, insn));
        }
    }
    if (!may_have_tables)
        return;
    TableSearch search = {lifter, arena, data_flow_create(lifter), {0}};
    resolve_jumps(&search);
    VEC_EACH (jump, &lifter->jumps)
        lifter->body->computes_jumps |= jump->is_computed && !jump->is_sure;
}

enum { SEVERAL_TABLES = NO_INDEX - 1 };

/* By address: the one table that leads there, or SEVERAL_TABLES. */
static IntMap find_tables_by_target(const Lifter *lifter)
{
    IntMap table_of = {0};
    for (uint32_t index = 0; index < lifter->tables.count; index++) {
        const JumpTable *table = &lifter->tables.items[index];
        for (uint32_t i = 0; i < table->count; i++) {
            uint32_t *owner = int_map_slot(lifter->scratch, &table_of, table->targets[i]);
            *owner = *owner == NO_INDEX || *owner == index ? index : SEVERAL_TABLES;
        }
    }
    return table_of;
}

static bool has_no_other_way_in(const Lifter *lifter, uint64_t address)
{
    uint32_t insn = lifter_insn_at(lifter, address);
    return insn != NO_INDEX && !(lifter->insns.items[insn].traits & INSN_PADDING)
           && !(*lifter_marks(lifter, address) & (BLOCK_ENTERED | BLOCK_LANDING_PAD))
           && lifter_is_unreached(lifter, insn);
}

/* A compare may allow cases that cannot happen, which get no entries, and the next word may lead
 * into the function by chance. But a compiler keeps no block that nothing leads to, so a table goes
 * at least as far as the last entry that is the only way to its block. */
void trim_unrelocated_tables(Lifter *lifter)
{
    if (lifter->program->has_relocations)
        return;
    IntMap table_of = find_tables_by_target(lifter);
    for (uint32_t index = 0; index < lifter->tables.count; index++) {
        JumpTable *table = &lifter->tables.items[index];
        uint32_t needed = 0;
        for (uint32_t i = 0; i < table->proved_count && !lifter->body->computes_jumps; i++) {
            uint32_t *owner = int_map_slot(lifter->scratch, &table_of, table->targets[i]);
            if (*owner == index && has_no_other_way_in(lifter, table->targets[i]))
                needed = i + 1;
            *owner = SEVERAL_TABLES; /* a later entry is not the only way there */
        }
        table->proved_count = needed;
    }
}
