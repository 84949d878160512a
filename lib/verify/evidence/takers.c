/* Instructions that take an address which a rewrite cannot keep true: that of a section which has
 * moved, or a bound of code that has been copied to elsewhere.
 *
 * Without relocations, takers are found by their bytes. Such a guess is good enough to look for a
 * jump table, but shows a difference only once decoding has confirmed it. */
#include "support/parallel.h"
#include "verify/proof.h"

#include <ctype.h>

enum { SCANNED_AT_ONCE = 1 << 18 };

/* Linkers give __start_NAME and __stop_NAME to a section whose name C can spell. */
static bool may_have_bounds(const Section *section)
{
    if (!section_is_code(section) || !section->bytes.size)
        return false;
    for (const char *letter = section->name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '_')
            return false;
    return true;
}

void proof_find_bounds(Proof *proof, Arena *arena)
{
    /* `etext`. Where data follows the code at once, its address may mean the first object. */
    if (!image_section_at(proof->input, proof->old_code.end))
        *int_map_slot(arena, &proof->bounds, proof->old_code.end) = 0;
    for (size_t i = 0; i < proof->input->section_count; i++) {
        const Section *section = &proof->input->sections[i];
        if (!may_have_bounds(section))
            continue;
        *int_map_slot(arena, &proof->bounds, section_range(section).start) = 0;
        *int_map_slot(arena, &proof->bounds, section_range(section).end) = 0;
    }
}

static bool is_bound(const Proof *proof, uint64_t address)
{
    return proof_is_near_code(proof, address) && int_map_get(&proof->bounds, address) != NO_INDEX;
}

void proof_note_taker(Checker *checker, const FoundReference *taker)
{
    if (proof_is_vacated(checker->proof, taker->target))
        differs(checker, taker->site, "code refers to " HEX ", whose section has moved",
                taker->target);
    if (is_bound(checker->proof, taker->target))
        VEC_PUSH(checker->arena, &checker->taken_bounds, *taker);
}

/* Decodes from the start of the function, or on from `*cursor`, which an earlier call has left. */
static bool is_confirmed(Checker *checker, const FoundReference *guess, uint64_t *cursor)
{
    const Proof *proof = checker->proof;
    Range function = proof_function_at(proof, guess->site);
    if (!function.end)
        return false;
    *cursor = MAX(*cursor, function.start);
    for (Instruction holder; proof_decode(checker, proof->input, *cursor, &holder);
         *cursor += holder.size)
        if (*cursor + holder.size > guess->site)
            return proof->machine->holds(checker->disassembler, &holder, guess);
    return false;
}

static void weigh_guess(Checker *checker, const FoundReference *guess, uint64_t *cursor)
{
    const Proof *proof = checker->proof;
    if (!range_contains((Range){proof->input->loaded.start, proof->input->loaded.end + 1},
                        guess->target))
        return;
    if (!proof_is_code(proof, guess->target)) {
        proof_mark(proof, MARK_ADDRESS_TAKEN, guess->target, 1);
        proof_note_table_taker(checker, guess);
    }
    if ((proof_is_vacated(proof, guess->target) || is_bound(proof, guess->target))
        && is_confirmed(checker, guess, cursor))
        proof_note_taker(checker, guess);
    /* verify_old_bytes finds the functions whose address is taken relative to the program
     * counter. */
    if (guess->form == FORM_ABSOLUTE_32 && proof_marked(proof, MARK_COPIED, guess->target)
        && is_confirmed(checker, guess, cursor))
        VEC_PUSH(checker->arena, &checker->pointers,
                 (Pointer){guess->target, guess->target, guess->site, UINT64_MAX});
}

typedef struct {
    const Proof *proof;
    VEC(Range) stretches;
} TakerScan;

static void scan_stretch(void *context, size_t index, Worker *worker)
{
    const TakerScan *scan = context;
    const Proof *proof = scan->proof;
    Checker *checker = proof_checker(proof, worker);
    Range range = scan->stretches.items[index];
    Bytes code = image_bytes_from(proof->input, range.start);
    code.size = MIN(code.size, range.end - range.start + LONGEST_INSTRUCTION);
    FoundReference guess;
    uint64_t cursor = 0;
    for (size_t offset = 0; proof->machine->find_pc_address(code, range.start, &offset, &guess);)
        weigh_guess(checker, &guess, &cursor);
    if (proof->input->header->e_type != ET_EXEC)
        return;
    cursor = 0;
    for (size_t at = 0; at + 4 <= code.size; at++) {
        guess = (FoundReference){range.start + at, load_le(code.data + at, 4), FORM_ABSOLUTE_32};
        weigh_guess(checker, &guess, &cursor);
    }
}

/* A stretch ends between functions, so that none is decoded twice. */
void proof_guess_takers(const Proof *proof, Job *job)
{
    TakerScan scan = {.proof = proof};
    VEC_EACH (code, &proof->code) {
        for (uint64_t start = code->start, end; start < code->end; start = end) {
            end =
                MAX(start + SCANNED_AT_ONCE, proof_function_at(proof, start + SCANNED_AT_ONCE).end);
            VEC_PUSH(job->arena, &scan.stretches, (Range){start, MIN(end, code->end)});
        }
    }
    parallel_for(job, scan.stretches.count, scan_stretch, &scan);
}

static bool is_or_holds_function(const Proof *proof, uint64_t address)
{
    if (proof_is_code(proof, address))
        return proof_marked(proof, MARK_FUNCTION, address);
    return proof_marked(proof, MARK_LOADER_SET, address)
           || proof_is_code(proof, proof_read(proof->input, address, 8));
}

static bool may_have_function_pointer(Checker *checker, Range function)
{
    const Proof *proof = checker->proof;
    Instruction next;
    for (uint64_t at = function.start; at < function.end; at += next.size) {
        if (!proof_decode(checker, proof->input, at, &next))
            return true;
        uint64_t operand = proof->machine->operation(checker->disassembler, &next).sum.offset;
        if (next.use != USE_CONTROL
            && (is_or_holds_function(proof, next.target) || is_or_holds_function(proof, operand)))
            return true;
    }
    return false;
}

/* A pointer to a function keeps its value, so it may be compared with the end of the code. A return
 * address or a program counter may not. */
static void check_end_of_code(Checker *checker, const FoundReference *taker, IntMap *is_judged)
{
    const Proof *proof = checker->proof;
    Range function = proof_function_at(proof, taker->site);
    uint32_t *judged = int_map_slot(checker->arena, is_judged, function.start);
    if (*judged == NO_INDEX && function.end && !may_have_function_pointer(checker, function))
        differs(checker, function.start,
                "this function takes the end of the program's code, and the copies lie beyond it");
    *judged = 0;
}

void verify_bounds(const Proof *proof, Job *job)
{
    if (!proof->map.fragment_count)
        return;
    IntMap is_judged = {0};
    IntMap is_address_taken = {0};
    VEC_EACH (checker, &proof->checkers) {
        VEC_EACH (taker, &checker->taken_bounds) {
            *int_map_slot(job->arena, &is_address_taken, taker->target) = 0;
            if (taker->target == proof->old_code.end && !proof->machine->splits_addresses
                && !image_section_at(proof->input, taker->target))
                check_end_of_code(proof_own_checker(proof), taker, &is_judged);
        }
    }
    for (size_t i = 0; is_address_taken.count && i < proof->input->section_count; i++) {
        const Section *section = &proof->input->sections[i];
        Range range = section_range(section);
        if (!may_have_bounds(section) || int_map_get(&is_address_taken, range.start) == NO_INDEX
            || int_map_get(&is_address_taken, range.end) == NO_INDEX)
            continue;
        uint64_t copied = proof_next_mark(proof, MARK_COPIED, range.start, range.end);
        if (copied < range.end)
            differs(proof_own_checker(proof), copied,
                    "this function was copied out of %s, whose bounds the program takes",
                    section->name);
    }
}
