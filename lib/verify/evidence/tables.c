/* The input's jump tables, found from the code that dispatches through them. A changed entry of a
 * table of distances must lead to what stands for its old target. A table of addresses may not
 * change: a program can keep and compare what it reads there. Any other changed word is left for
 * verify_old_bytes. */
#include "support/parallel.h"
#include "support/sort.h"
#include "verify/equivalence.h"
#include "verify/evidence/registers.h"

/* An address that code takes, and at which the words lead into code. */
typedef struct {
    DispatchTable table; /* `user` is 0 unless a jump is found to go through it */
    const FoundReference *takers;
    size_t taker_count;
    bool has_changed;
} TableCandidate;

typedef struct {
    const Proof *proof;
    VEC(TableCandidate) candidates; /* sorted */
    DispatchTableVec tables;
} TablePass;

static uint64_t entry_target(const Image *image, const DispatchTable *table, uint64_t site)
{
    return table->entry_size == 8 ? proof_read(image, site, 8)
                                  : proof_distance_target(image, site, table->start);
}

/* With relocations, a table of addresses is checked like any other pointers. */
static uint8_t entry_size_at(const Proof *proof, uint64_t address)
{
    if (!range_contains(proof->input->loaded, address) || proof_is_code(proof, address))
        return 0;
    if (!proof->has_relocations && proof->input->header->e_type == ET_EXEC
        && proof_is_near_code(proof, proof_read(proof->input, address, 8)))
        return 8;
    return proof_is_near_code(proof, proof_distance_target(proof->input, address, address)) ? 4 : 0;
}

void proof_note_table_taker(Checker *checker, const FoundReference *taker)
{
    if (proof_marked(checker->proof, MARK_HOLDS_LABEL, taker->target))
        VEC_PUSH(checker->arena, &checker->label_takers, *taker);
    if (entry_size_at(checker->proof, taker->target))
        VEC_PUSH(checker->arena, &checker->table_takers, *taker);
}

/* Words that run on into the next candidate may be one table with it, so `next` is judged first. */
static bool has_changed_entry(const Proof *proof, const DispatchTable *table,
                              const TableCandidate *next)
{
    uint64_t site = table->start;
    for (; !next || site < next->table.start; site += table->entry_size) {
        if (!image_bytes_from(proof->input, site).size
            || !proof_is_near_code(proof, entry_target(proof->input, table, site)))
            return false;
        if (proof_has_changed(proof, site, table->entry_size))
            return true;
    }
    return next->has_changed;
}

static void list_candidates(TablePass *pass, Arena *arena)
{
    const Proof *proof = pass->proof;
    FoundReferenceVec takers = {0};
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(arena, &takers, checker->table_takers.items, checker->table_takers.count);
    SORT_BY(arena, takers.items, takers.count, site);
    SORT_BY(arena, takers.items, takers.count, target);
    VEC_EACH (taker, &takers) {
        uint64_t start = taker->target;
        if (taker == takers.items || start != taker[-1].target)
            VEC_PUSH(
                arena, &pass->candidates,
                (TableCandidate){{start, start, 0, entry_size_at(proof, start)}, .takers = taker});
        VEC_LAST(&pass->candidates)->taker_count++;
    }
    const TableCandidate *next = NULL;
    for (size_t i = pass->candidates.count; i--; next = &pass->candidates.items[i]) {
        TableCandidate *candidate = &pass->candidates.items[i];
        candidate->has_changed = has_changed_entry(proof, &candidate->table, next);
    }
}

static void find_user(void *context, size_t index, Worker *worker)
{
    const TablePass *pass = context;
    Checker *checker = proof_checker(pass->proof, worker);
    TableCandidate *candidate = &pass->candidates.items[index];
    DispatchTable *table = &candidate->table;
    for (size_t i = 0; i < candidate->taker_count && !table->user; i++) {
        Instruction holders[MOST_READINGS];
        size_t count = find_holders(checker, &candidate->takers[i], holders);
        for (size_t tried = 0; tried < count && !table->user; tried++)
            if (leads_to_dispatch(checker, &holders[tried], table,
                                  candidate->has_changed ? SEARCH_WHOLE_FUNCTION : SEARCH_NEARBY,
                                  &worker->scratch))
                table->user = candidate->takers[i].site;
    }
}

static void check_entry(Checker *checker, const DispatchTable *table, uint64_t site)
{
    const Proof *proof = checker->proof;
    uint64_t original = entry_target(proof->input, table, site);
    uint64_t target = entry_target(proof->output, table, site);
    if (table->entry_size == 8 && target != original)
        differs_for(checker, original, site,
                    "an entry of the table of addresses at " HEX " has changed", table->start);
    else if (!proof_case_holds(proof, target, original))
        differs_for(checker, original, site,
                    "an entry of the table at " HEX " leads to " HEX
                    ", which does not stand for " HEX,
                    table->start, target, original);
    if (target != original) {
        if (original == proof_function_at(proof, table->user).start)
            proof_mark(proof, MARK_BYPASSED, original, 1);
        proof_mark(proof, MARK_EXPLAINED, site, table->entry_size);
        checker->tallies[TALLY_TABLE_ENTRIES]++;
    }
}

/* A table goes on at most while its words lead into code. A word that comes before any other name
 * is surely an entry if it has a relocation, and in a file without them it may be one. */
static void check_table(void *context, size_t index, Worker *worker)
{
    const TablePass *pass = context;
    const Proof *proof = pass->proof;
    Checker *checker = proof_checker(proof, worker);
    DispatchTable *table = &pass->tables.items[index];
    uint64_t limit = index + 1 < pass->tables.count ? table[1].start : proof->input->loaded.end;
    bool is_unnamed = true;
    for (uint64_t site = table->start; site + table->entry_size <= limit;
         site += table->entry_size) {
        uint64_t target = entry_target(proof->input, table, site);
        if (!proof_is_near_code(proof, target)
            || (proof->has_relocations && !proof_marked(proof, MARK_DISTANCE, site)))
            return;
        is_unnamed &= site == table->start || !proof_marked(proof, MARK_ADDRESS_TAKEN, site);
        if (proof_has_changed(proof, site, table->entry_size)
            || (is_unnamed && proof->has_relocations))
            check_entry(checker, table, site);
        else if (is_unnamed)
            proof_mark(proof, MARK_MAY_BE_ENTERED, target, 1);
        else
            continue;
        proof_mark(proof, MARK_TABLE_ENTRY, table->end, site + table->entry_size - table->end);
        table->end = site + table->entry_size;
    }
}

void verify_tables(const Proof *proof, Job *job)
{
    TablePass pass = {.proof = proof};
    list_candidates(&pass, job->arena);
    parallel_for(job, pass.candidates.count, find_user, &pass);
    VEC_EACH (candidate, &pass.candidates)
        if (candidate->table.user)
            VEC_PUSH(job->arena, &pass.tables, candidate->table);
    parallel_for(job, pass.tables.count, check_table, &pass);
}
