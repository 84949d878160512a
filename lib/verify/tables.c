/* The input's jump tables, found from the code that dispatches through them. A changed word in one
 * must lead to what stands for its old target. Any other is left for verify_old_bytes. */
#include "support/parallel.h"
#include "support/sort.h"
#include "verify/equivalence.h"
#include "verify/registers.h"

enum { SCANNED_AT_ONCE = 1 << 18, TAKERS_AT_ONCE = 256, DOOR_SIZE = 5 };

typedef struct {
    const Proof *proof;
    VEC(Range) stretches;
    FoundReferenceVec takers;
    DispatchTableVec tables; /* sorted, and each only once */
} TablePass;

static uint64_t entry_target(const Image *image, const DispatchTable *table, uint64_t site)
{
    return table->entry_size == 8 ? proof_read(image, site, 8)
                                  : proof_distance_target(image, site, table->start);
}

/* With relocations, a table of addresses is checked like any other pointers. */
static uint8_t entry_size_at(const Proof *proof, uint64_t address)
{
    if (!range_contains(proof->input->loaded, address) || range_contains(proof->old_code, address))
        return 0;
    if (!proof->has_relocations && proof->input->header->e_type == ET_EXEC
        && proof_is_near_code(proof, proof_read(proof->input, address, 8)))
        return 8;
    return proof_is_near_code(proof, proof_distance_target(proof->input, address, address)) ? 4 : 0;
}

static void note_taker(Checker *checker, FoundReference taker)
{
    if (!range_contains(checker->proof->old_code, taker.target))
        proof_mark(checker->proof, MARK_TAKEN, taker.target, 1);
    if (entry_size_at(checker->proof, taker.target))
        VEC_PUSH(checker->arena, &checker->table_takers, taker);
}

/* Without relocations, whatever looks like an address is tried. */
static void scan_stretch(void *context, size_t index, Worker *worker)
{
    const TablePass *pass = context;
    const Proof *proof = pass->proof;
    Checker *checker = proof_checker(proof, worker);
    Range range = pass->stretches.items[index];
    Bytes code = image_bytes_from(proof->input, range.start);
    code.size = MIN(code.size, range.end - range.start + LONGEST_INSTRUCTION);
    FoundReference found;
    for (size_t offset = 0; proof->machine->find_pc_address(code, range.start, &offset, &found);)
        note_taker(checker, found);
    if (proof->input->header->e_type != ET_EXEC)
        return;
    for (size_t at = 0; at + 4 <= code.size; at++)
        note_taker(checker,
                   (FoundReference){range.start + at, load_le(code.data + at, 4), HOLDS_WORD_32});
}

static void scan_code(TablePass *pass, Job *job)
{
    const Image *input = pass->proof->input;
    for (size_t i = 0; i < input->section_count; i++) {
        Range range = section_range(&input->sections[i]);
        for (; section_is_code(&input->sections[i]) && range.start < range.end;
             range.start += SCANNED_AT_ONCE)
            VEC_PUSH(job->arena, &pass->stretches,
                     (Range){range.start, MIN(range.start + SCANNED_AT_ONCE, range.end)});
    }
    parallel_for(job, pass->stretches.count, scan_stretch, pass);
}

static void follow_takers(void *context, size_t index, Worker *worker)
{
    const TablePass *pass = context;
    Checker *checker = proof_checker(pass->proof, worker);
    size_t end = MIN((index + 1) * TAKERS_AT_ONCE, pass->takers.count);
    for (size_t i = index * TAKERS_AT_ONCE; i < end; i++) {
        const FoundReference *taker = &pass->takers.items[i];
        DispatchTable table = {taker->target, taker->target, taker->site,
                               entry_size_at(pass->proof, taker->target)};
        Instruction holders[MOST_READINGS];
        size_t count = table.entry_size ? find_holders(checker, taker, holders) : 0;
        size_t tried = 0;
        while (tried < count
               && !leads_to_dispatch(checker, &holders[tried], &table, &worker->scratch))
            tried++;
        if (tried < count)
            VEC_PUSH(checker->arena, &checker->tables, table);
    }
}

static void check_entry(Checker *checker, const DispatchTable *table, uint64_t site)
{
    const Proof *proof = checker->proof;
    uint64_t original = entry_target(proof->input, table, site);
    uint64_t target = entry_target(proof->output, table, site);
    if (!proof_entry_holds(proof, target, original))
        differs(checker, site,
                "an entry of the table at " HEX " leads to " HEX ", which does not stand for " HEX,
                table->start, target, original);
    if (target != original) {
        proof_mark(proof, MARK_EXPLAINED, site, table->entry_size);
        checker->tallies[TALLY_TABLE_ENTRIES]++;
    }
}

/* Whether an address is inside an old instruction that has become a jump to new code. */
static bool splits_replaced_instruction(Checker *checker, uint64_t address)
{
    const Proof *proof = checker->proof;
    if (!proof_has_changed(proof, address - DOOR_SIZE, DOOR_SIZE + 1))
        return false;
    for (uint64_t start = address - DOOR_SIZE + 1; start < address; start++) {
        Instruction door, old;
        if (proof_decode(checker, proof->output, start, &door) && door.aim == AIM_JUMP
            && address_map_find(&proof->map, (NewAddress){door.target})
            && proof_decode(checker, proof->input, start, &old) && start + old.size > address)
            return true;
    }
    return false;
}

/* A table goes on at most while its words lead into code. A word is surely an entry if it comes
 * before any other name, and has a relocation or leads to an instruction of the function that
 * dispatches. */
static void check_table(void *context, size_t index, Worker *worker)
{
    const TablePass *pass = context;
    const Proof *proof = pass->proof;
    Checker *checker = proof_checker(proof, worker);
    DispatchTable *table = &pass->tables.items[index];
    uint64_t limit = index + 1 < pass->tables.count ? table[1].start : proof->input->loaded.end;
    Range user = proof_function_at(proof, table->user);
    bool is_unnamed = true;
    for (uint64_t site = table->start; site + table->entry_size <= limit;
         site += table->entry_size) {
        uint64_t target = entry_target(proof->input, table, site);
        if (!proof_is_near_code(proof, target)
            || (proof->has_relocations && !proof_marked(proof, MARK_DISTANCE, site)))
            return;
        is_unnamed &= site == table->start || !proof_marked(proof, MARK_TAKEN, site);
        if (proof_has_changed(proof, site, table->entry_size)
            || (is_unnamed
                && (proof->has_relocations
                    || (range_contains(user, target)
                        && !splits_replaced_instruction(checker, target))))) {
            check_entry(checker, table, site);
            proof_mark(proof, MARK_TABLE_ENTRY, table->end, site + table->entry_size - table->end);
            table->end = site + table->entry_size;
        }
    }
}

void verify_tables(Proof *proof, Job *job)
{
    TablePass pass = {.proof = proof};
    if (!proof->has_relocations && !proof->machine->splits_addresses)
        scan_code(&pass, job);
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(job->arena, &pass.takers, checker->table_takers.items,
                   checker->table_takers.count);
    parallel_for(job, (pass.takers.count + TAKERS_AT_ONCE - 1) / TAKERS_AT_ONCE, follow_takers,
                 &pass);
    DispatchTableVec all = {0};
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(job->arena, &all, checker->tables.items, checker->tables.count);
    SORT_BY(job->arena, all.items, all.count, user);
    SORT_BY(job->arena, all.items, all.count, start);
    VEC_EACH (table, &all)
        if (table == all.items || table->start != table[-1].start)
            VEC_PUSH(job->arena, &pass.tables, *table);
    parallel_for(job, pass.tables.count, check_table, &pass);
    proof->tables = pass.tables;
}
