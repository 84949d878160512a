/* Data that names a place inside a function, and is not one of its jump tables.
 *
 * Something may look the program counter up in it: a garbage collector the return address, the
 * kernel the start of a restartable sequence, a signal handler the instruction that faulted. A copy
 * would not be found there. So such a word pins the function, unless it is one of these:
 *
 *   - In an array of labels, where the function has a jump that no table explains. label_flow.c
 *     must then show that the function reads the array, and only in order to jump.
 *   - A label in bytes that are not known to be code, such as constants or a second entry, in a
 *     function that has no such jump.
 *   - A lone number in a file without relocations, which is far more often chance. Only the
 *     instruction that it names stays in place, and the call before it.
 *
 * Even the entry of a jump table may be compared with a return address. If it is one, the call
 * stays in place, unless nothing but the jump can read the table. */
#include "program/lift/lifter.h"
#include "program/references.h"
#include "program/references/packed_tables.h"
#include "support/sort.h"

enum {
    MAX_GUESSED_EDGES = 1 << 18, /* every jump to every label would be quadratic */
    MAX_STRIDE = 16, /* between the labels of one table, whose entries may hold one more word */
};

static bool is_in_table(const Lifter *lifter, uint64_t site)
{
    VEC_EACH (table, &lifter->tables)
        if (site - table->address < (uint64_t)table->count * table->entry_size)
            return true;
    return false;
}

static void add_guessed_table(Lifter *lifter, uint64_t address, uint8_t entry_size,
                              const AddressVec *targets, Arena *arena)
{
    VEC_PUSH(lifter->scratch, &lifter->tables,
             (JumpTable){.address = address,
                         .count = (uint32_t)targets->count,
                         .form = entry_size == 8 ? FORM_ABSOLUTE_64 : FORM_FIXED,
                         .entry_size = entry_size,
                         .targets =
                             arena_copy(arena, targets->items, targets->count, sizeof(uint64_t))});
}

/* Distances that the function names, and that lead back into it, but that no jump was seen to use.
 */
static void weigh_own_distances(Lifter *lifter, const TableUse *use, Arena *arena)
{
    const Program *program = lifter->program;
    const uint8_t *entries = image_bytes_from(program->image, use->address).data;
    AddressVec targets = {0};
    if (!use->own_count
        || (is_in_table(lifter, use->address)
            && (!program->has_relocations
                || is_in_table(lifter, use->address + (use->own_count - 1) * UINT64_C(4)))))
        return;
    for (size_t i = 0; i < use->own_count && targets.count == i; i++) {
        uint64_t target = use->address + (uint64_t)sign_extend(load_le(entries + i * 4, 4), 32);
        if (lifter_is_place(lifter, target))
            VEC_PUSH(lifter->scratch, &targets, target);
    }
    /* Without relocations, the words after a table may lead into the function by chance. */
    bool are_labels =
        targets.count && (targets.count == use->own_count || !program->has_relocations);
    if (are_labels && lifter_has_open_jump(lifter) && !lifter->body->has_data)
        add_guessed_table(lifter, use->address, 4, &targets, arena);
    else if (program->has_relocations || targets.count > 1)
        lifter_pin(lifter, PIN_SIDE_TABLE);
}

static bool fits_a_table(const Lifter *lifter, const LabelWord *word)
{
    return lifter_is_place(lifter, word->target)
           && fits_table_pattern(lifter->program, lifter->program->references, lifter->decoder,
                                 word->site, word->target);
}

static bool is_by_chance(const Lifter *lifter, const LabelWord *word)
{
    return word->evidence == EVIDENCE_WEAK && word->site % 4 && !fits_a_table(lifter, word);
}

/* The words that name the body's places and are in none of its tables, in the order of the data. */
static LabelWordVec find_loose_words(const Lifter *lifter)
{
    const LabelWordVec *all = &lifter->program->references->labels;
    LabelWordVec loose = {0};
    VEC_EACH (part, &lifter->parts) {
        Range range = function_range(part->function);
        size_t first = LOWER_BOUND(all->items, all->count, target, range.start + 1);
        for (size_t i = first; i < all->count && all->items[i].target <= range.end; i++)
            if (!is_in_table(lifter, all->items[i].site) && !is_by_chance(lifter, &all->items[i]))
                VEC_PUSH(lifter->scratch, &loose, all->items[i]);
    }
    SORT_BY(lifter->scratch, loose.items, loose.count, site);
    return loose;
}

/* An array of labels holds one that nothing else leads to. A table of ranges does not. */
static bool is_array_of_labels(const Lifter *lifter, const LabelWord *words, size_t count)
{
    bool has_own_block = false;
    for (const LabelWord *word = words; word < words + count; word++) {
        uint32_t insn = lifter_insn_at(lifter, word->target);
        if (!word->is_absolute || !lifter_is_place(lifter, word->target)
            || (word->site - words->site) % sizeof(uint64_t))
            return false;
        has_own_block |= insn != NO_INDEX && lifter_is_unreached(lifter, insn);
    }
    return count > 1 && has_own_block && lifter_has_open_jump(lifter);
}

static void leave_call_in_place(const Lifter *lifter, uint64_t return_address)
{
    const Insn *call = lifter_call_before(lifter, return_address);
    if (call)
        lifter_leave_in_place(lifter, call);
}

/* The program counter then has its old value there, and so has a return address. */
static void leave_place_alone(const Lifter *lifter, uint64_t address)
{
    const Insn *insn = body_insn_at(lifter->body, address);
    leave_call_in_place(lifter, address);
    if (insn)
        lifter_leave_in_place(lifter, insn);
}

/* Of numbers that lie together, either all are places or none is. Two different ones in a table may
 * be the bounds of a range, and then all that lies between them matters too. */
static void weigh_weak_words(const Lifter *lifter, const LabelWord *words, size_t count)
{
    const LabelWord *last_in_table = NULL;
    bool may_bound_range = false;
    for (size_t i = 0, next; i < count; i = next) {
        bool is_place = false;
        for (next = i; next < count && words[next].site == words[i].site; next++) {
            const LabelWord *word = &words[next];
            is_place |= lifter_is_place(lifter, word->target);
            if (count == 1 || !fits_a_table(lifter, word))
                continue;
            may_bound_range |= last_in_table && last_in_table->site != word->site
                               && last_in_table->target != word->target;
            last_in_table = word;
        }
        if (!is_place)
            return;
    }
    if (may_bound_range)
        lifter_pin(lifter, PIN_SIDE_TABLE);
    for (const LabelWord *word = words; word < words + count; word++)
        leave_place_alone(lifter, word->target);
}

static void weigh_group(Lifter *lifter, const LabelWord *words, size_t count, Arena *arena)
{
    if (words->evidence == EVIDENCE_WEAK) {
        weigh_weak_words(lifter, words, count);
    } else if (is_array_of_labels(lifter, words, count)) {
        AddressVec targets = {0};
        for (const LabelWord *word = words; word < words + count; word++) {
            while (words->site + targets.count * sizeof(uint64_t) < word->site)
                VEC_PUSH(lifter->scratch, &targets, 0);
            if (words->site + targets.count * sizeof(uint64_t) == word->site)
                VEC_PUSH(lifter->scratch, &targets, word->target);
        }
        add_guessed_table(lifter, words->site, 8, &targets, arena);
    } else {
        for (const LabelWord *word = words; word < words + count; word++) {
            if (word->evidence != EVIDENCE_RELOCATED && !lifter_is_place(lifter, word->target))
                continue;
            if (word->evidence == EVIDENCE_STRONG && word->is_absolute
                && !fits_a_table(lifter, word)) {
                leave_place_alone(lifter, word->target);
                continue;
            }
            lifter_mark_leader(lifter, word->target, BLOCK_ENTERED | BLOCK_ADDRESS_TAKEN);
            VEC_PUSH(lifter->scratch, &lifter->side_table_places, word->target);
        }
    }
}

static void weigh_loose_words(Lifter *lifter, Arena *arena)
{
    LabelWordVec loose = find_loose_words(lifter);
    for (size_t first = 0, end; first < loose.count; first = end) {
        const LabelWord *words = loose.items;
        for (end = first + 1; end < loose.count && words[end].evidence == words[first].evidence
                              && words[end].site - words[end - 1].site <= MAX_STRIDE;)
            end++;
        weigh_group(lifter, words + first, end - first, arena);
    }
}

static bool is_private(const JumpTable *table)
{
    return table->entry_size < 8 && (table->form == FORM_FIXED || table->proved_count);
}

static void mark_targets(const Lifter *lifter, const JumpTable *table)
{
    unsigned old_address =
        table->form == FORM_ABSOLUTE_64 ? BLOCK_ENTERED | BLOCK_ADDRESS_TAKEN : BLOCK_ENTERED;
    for (uint32_t i = 0; i < table->count; i++) {
        uint64_t target = table->targets[i];
        bool is_compared = !is_private(table) && lifter_call_before(lifter, target);
        if (is_compared)
            leave_call_in_place(lifter, target);
        lifter_mark_leader(lifter, target,
                           BLOCK_TABLE_TARGET
                               | (i < table->proved_count && !is_compared ? 0 : old_address));
    }
}

/* A jump that no table explains may use any that could be its own. This only shapes the graph. */
static void guess_tables(Lifter *lifter, size_t explained_count)
{
    size_t budget = MAX_GUESSED_EDGES + lifter->insns.count;
    VEC_EACH (jump, &lifter->jumps) {
        if (jump->tables.count || lifter->insns.items[jump->insn].use != USE_NONE)
            continue;
        for (uint32_t i = 0; i < lifter->tables.count && budget; i++) {
            const JumpTable *table = &lifter->tables.items[i];
            bool suits = table->entry_size == 8 ? !jump->is_computed : i >= explained_count;
            budget -= MIN(budget, suits ? table->count : 1);
            if (suits)
                VEC_PUSH(lifter->scratch, &jump->tables, i);
        }
    }
}

/* A number, or the half of an address, that no relocation marks. Decoding does not show these. */
static void mark_address_taken_labels(const Lifter *lifter, const Part *part)
{
    ReferenceVec takers =
        references_within(&lifter->program->references->takers, function_range(part->function));
    VEC_EACH (taker, &takers)
        if (taker->form != FORM_PC_ADDRESS && taker->form != FORM_MEMORY
            && lifter_is_place(lifter, reference_target(taker)))
            lifter_mark_leader(lifter, reference_target(taker),
                               BLOCK_ENTERED | BLOCK_ADDRESS_TAKEN);
}

void mark_labels(Lifter *lifter, Arena *arena)
{
    const TableUseVec *uses = &lifter->program->references->tables_used;
    size_t explained_count = lifter->tables.count;
    for (size_t i = LOWER_BOUND(uses->items, uses->count, function, lifter->body->function);
         i < uses->count && uses->items[i].function == lifter->body->function; i++)
        weigh_own_distances(lifter, &uses->items[i], arena);
    VEC_EACH (part, &lifter->parts)
        if (!lifter->program->has_relocations)
            mark_address_taken_labels(lifter, part);
    weigh_loose_words(lifter, arena);
    guess_tables(lifter, explained_count);
    trim_unrelocated_tables(lifter);
    VEC_EACH (table, &lifter->tables)
        mark_targets(lifter, table);
    /* The end of a function that ends in a call is a return address, whatever else it is. */
    VEC_EACH (part, &lifter->parts)
        if (bitmap_has(&lifter->program->references->named, function_range(part->function).end))
            leave_call_in_place(lifter, function_range(part->function).end);
    lifter->body->tables =
        arena_copy(arena, lifter->tables.items, lifter->tables.count, sizeof(JumpTable));
    lifter->body->table_count = (uint32_t)lifter->tables.count;
}

void find_side_tables(const Lifter *lifter)
{
    Body *body = lifter->body;
    /* They may be labels in wide records, and label_flow.c follows only arrays of labels. */
    if (lifter->side_table_places.count && lifter_has_open_jump(lifter))
        lifter_pin(lifter, PIN_SIDE_TABLE);
    VEC_EACH (place, &lifter->side_table_places) {
        uint32_t block = body_block_at(body, *place);
        body->keep = KEEP_LABELLED;
        /* With retpolines no jump shows, and so no label is proved. Code may still run into one. */
        uint32_t insn = lifter_insn_at(lifter, *place);
        if (insn != NO_INDEX && !body->has_data && !lifter_is_unreached(lifter, insn))
            lifter_pin(lifter, PIN_SIDE_TABLE);
        if (!lifter_marks(lifter, *place)
            || (block != NO_INDEX && body->blocks[block].flags & BLOCK_PROVED)
            || lifter_call_before(lifter, *place))
            lifter_pin(lifter, PIN_SIDE_TABLE);
    }
}
