/* Data in which a program may look up a return address or the program counter, and would not find
 * a copy's. This marks the places that such data names; verify_copies objects to copies of the
 * instructions that lead to them. */
#include "support/sort.h"
#include "support/text.h"
#include "verify/proof.h"

/* Words that are this near are one table, whose entries may pair a label with a number. */
enum { MOST_STRIDE = 16 };

/* A label at the start of a cold part looks like a function, and so does not count. The other
 * labels of its table still do. */
static bool is_label(const Proof *proof, uint64_t address)
{
    return !proof_marked(proof, MARK_FUNCTION, address)
           && proof_function_at(proof, address).start != address;
}

void proof_note_word(Checker *checker, uint64_t site, uint64_t target)
{
    const Proof *proof = checker->proof;
    proof_mark(proof, MARK_HELD, target, 1);
    if (!proof_is_near_code(proof, target)) {
        if (proof_is_vacated(proof, target))
            differs(checker, site, "data refers to " HEX ", whose section has moved", target);
        return;
    }
    proof_mark(proof, MARK_MAY_BE_ENTERED, target, 1);
    if (is_label(proof, target)
        && proof_marked(proof, MARK_COPIED, proof_function_at(proof, target).start))
        proof_mark(proof, MARK_HOLDS_LABEL, site, 1);
    VEC_PUSH(checker->arena, &checker->label_words,
             (FoundReference){site, target, FORM_ABSOLUTE_64});
}

/* A section whose name starts with a dot is mostly one that compilers and linkers fill for the
 * unwinder and the loader. Only .data and .rodata are the program's own. */
static bool holds_program_data(const Section *section)
{
    if (!section_is_loaded(section) || section_is_code(section))
        return false;
    if (section->header->sh_type != SHT_PROGBITS)
        return false;
    return section->name[0] != '.' || starts_with(section->name, ".data")
           || starts_with(section->name, ".rodata");
}

/* How many words from a site on name ever later instructions of one function. */
static size_t count_rising_labels(Checker *checker, uint64_t site)
{
    const Proof *proof = checker->proof;
    Range function = proof_function_at(proof, proof_read(proof->input, site, 8));
    uint64_t at = function.start;
    for (size_t count = 0;; count++) {
        uint64_t label = proof_read(proof->input, site + 8 * count, 8);
        if (label <= at || label >= function.end)
            return count;
        for (Instruction next; at < label && proof_decode(checker, proof->input, at, &next);)
            at += next.size;
        if (at != label)
            return count;
    }
}

/* Assembly need not align its tables. But megabytes of numbers, read at the wrong alignment, hold
 * many that look like addresses, and even pairs and triples of them. */
enum { SHORTEST_UNALIGNED_TABLE = 4 };

static size_t count_unaligned_labels(Checker *checker, uint64_t site)
{
    const Proof *proof = checker->proof;
    Range function = proof_function_at(proof, proof_read(proof->input, site, 8));
    bool varies = false;
    for (uint64_t i = 1; i < SHORTEST_UNALIGNED_TABLE; i++) { /* spares most of the decoding */
        if (!range_contains(function, proof_read(proof->input, site + 8 * i, 8)))
            return 0;
        varies |= proof_read(proof->input, site + 8 * i, 1) != proof_read(proof->input, site, 1);
    }
    if (!varies)
        return 0; /* rising numbers, read from one byte too early */
    size_t count = count_rising_labels(checker, site);
    return count >= SHORTEST_UNALIGNED_TABLE ? count : 0;
}

static void find_unrelocated_words(Checker *checker, const Section *section)
{
    const Proof *proof = checker->proof;
    Range range = section_range(section);
    for (uint64_t site = range.start; site + 8 <= range.end; site++) {
        if (!proof_is_near_code(proof, load_le(section->bytes.data + (site - range.start), 8)))
            continue;
        size_t count = site % 8 ? count_unaligned_labels(checker, site) : 1;
        for (size_t i = 0; i < count; i++)
            proof_note_word(checker, site + 8 * i, proof_read(proof->input, site + 8 * i, 8));
        if (count)
            site += 8 * (count - 1);
    }
}

/* A tool that patches code at run time, such as XRay, lists its sites in a section of its own, as
 * 64-bit distances to a place and then to its function. One distance alone may be any number. */
static void find_patch_sites(Checker *checker, const Section *section)
{
    const Proof *proof = checker->proof;
    for (size_t at = 0; section->name[0] != '.' && at + 16 <= section->bytes.size; at++) {
        uint64_t site = section->header->sh_addr + at;
        uint64_t place = site + load_le(section->bytes.data + at, 8);
        uint64_t start = site + 8 + load_le(section->bytes.data + at + 8, 8);
        if (proof_is_code(proof, start) && place > start
            && proof_function_at(proof, place).start == start
            && proof_marked(proof, MARK_COPIED, start))
            differs(checker, place,
                    "this function was copied, but a side table in %s names a place in it",
                    section->name);
    }
}

/* Distances count from themselves, unless they follow an address that code takes. Those of a
 * relative vtable lead to functions from an address that data holds. */
static void find_self_relative_words(const Proof *proof, const Section *section)
{
    Range range = section_range(section);
    uint64_t table_end = 0;
    uint64_t base = range.start;
    uint64_t next_base = proof_next_mark(proof, MARK_HELD, base, range.end);
    for (uint64_t site = range.start;
         (site = proof_next_mark(proof, MARK_DISTANCE, site, range.end)) < range.end; site++) {
        uint64_t target = proof_distance_target(proof->input, site, site);
        while (next_base <= site) {
            base = next_base;
            next_base = proof_next_mark(proof, MARK_HELD, base + 1, range.end);
        }
        if (site == table_end || proof_marked(proof, MARK_ADDRESS_TAKEN, site)
            || proof_marked(proof, MARK_TABLE_ENTRY, site)) {
            table_end = site + 4;
        } else if (proof_is_near_code(proof, target) && !proof_marked(proof, MARK_FUNCTION, target)
                   && !proof_marked(proof, MARK_FUNCTION,
                                    proof_distance_target(proof->input, site, base))) {
            proof_mark(proof, MARK_HELD, target, 1);
            if (proof_function_at(proof, target).start != target)
                proof_mark(proof, MARK_LOOKED_UP, target, 1);
        }
    }
}

static bool may_jump_to_labels(Checker *checker, Range function, IntMap *known)
{
    const Proof *proof = checker->proof;
    uint32_t *answer = int_map_slot(checker->arena, known, function.start + 1);
    Instruction instruction = {0};
    uint64_t at = function.start;
    if (*answer != NO_INDEX)
        return *answer;
    while (at < function.end && proof_decode(checker, proof->input, at, &instruction)
           && instruction.flow != FLOW_INDIRECT_JUMP)
        at += instruction.size;
    *answer = at < function.end;
    return *answer;
}

static bool is_array_of_labels(Checker *checker, const FoundReference *words, size_t count,
                               IntMap *known)
{
    bool has_pair = false;
    bool has_jump = false;
    for (size_t i = 0; i < count && !(has_pair && has_jump); i++) {
        Range function = proof_function_at(checker->proof, words[i].target);
        has_jump = has_jump || may_jump_to_labels(checker, function, known);
        has_pair |= i
                    && (words[i].site - words[i - 1].site == 8
                        || range_contains(function, words[i - 1].target));
    }
    return has_pair && has_jump;
}

static bool names_label(const Proof *proof, const FoundReference *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_label(proof, words[i].target))
            return true;
    return false;
}

static void mark_lone_words(const Proof *proof, Job *job)
{
    FoundReferenceVec all = {0};
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(job->arena, &all, checker->label_words.items, checker->label_words.count);
    SORT_BY(job->arena, all.items, all.count, site);
    IntMap known = {0};
    for (size_t first = 0, end = 1; first < all.count; first = end++) {
        while (end < all.count && all.items[end].site - all.items[end - 1].site <= MOST_STRIDE)
            end++;
        if (!names_label(proof, all.items + first, end - first)
            || is_array_of_labels(proof_own_checker(proof), all.items + first, end - first, &known))
            continue;
        for (const FoundReference *word = all.items + first; word < all.items + end; word++)
            if (!proof_marked(proof, MARK_TABLE_ENTRY, word->site) && is_label(proof, word->target))
                proof_mark(proof, MARK_LOOKED_UP, word->target, 1);
    }
}

void verify_side_tables(const Proof *proof, Job *job)
{
    const Image *input = proof->input;
    for (const Section *section = input->sections; section < input->sections + input->section_count;
         section++) {
        if (!holds_program_data(section))
            continue;
        if (proof->has_relocations) {
            find_self_relative_words(proof, section);
            continue;
        }
        find_patch_sites(proof_own_checker(proof), section);
        if (input->header->e_type == ET_EXEC)
            find_unrelocated_words(proof_own_checker(proof), section);
    }
    mark_lone_words(proof, job);
}
