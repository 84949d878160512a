/* Control arrives only where an instruction starts: not under a door, nor inside a copy. */
#include "verify/proof.h"

/* The first address under a door that control is known or likely to reach; else the door's end. A
 * guess counts only at the start of an old instruction: anywhere else it shows that the bytes which
 * it came from are data. */
static uint64_t find_entry_under(Checker *checker, Range door)
{
    const Proof *proof = checker->proof;
    uint64_t entered = proof_next_mark(proof, MARK_ENTERED, door.start + 1, door.end);
    Instruction old;
    for (uint64_t at = door.start; at < entered && proof_decode(checker, proof->input, at, &old);
         at += old.size) {
        uint64_t past_prefix = at + proof->machine->skippable_prefix_size(&old);
        if (at > door.start && proof_marked(proof, MARK_MAY_BE_ENTERED, at))
            return at;
        if (past_prefix > at && proof_marked(proof, MARK_MAY_BE_ENTERED, past_prefix))
            return past_prefix;
    }
    return entered;
}

static void mark_if_function(const Proof *proof, uint64_t address)
{
    if (proof_is_code(proof, address) && proof_marked(proof, MARK_FUNCTION, address))
        proof_mark(proof, MARK_PROVED_ENTRY, address, 1);
}

/* Bytes that would lead exactly to a function's start are taken at their word. */
static void find_unrelocated_entries(const Proof *proof, const Section *section)
{
    const Machine *machine = proof->machine;
    Bytes bytes = section->bytes;
    uint64_t address = section->header->sh_addr;
    FoundReference found;
    if (section_is_code(section)) {
        for (size_t at = 0; machine->find_call(bytes, address, &at, &found);)
            mark_if_function(proof, found.target);
        for (size_t at = 0; machine->find_pc_address(bytes, address, &at, &found);)
            mark_if_function(proof, found.target);
    }
    for (size_t at = 0; proof->input->header->e_type == ET_EXEC && at + 4 <= bytes.size; at++)
        mark_if_function(proof, load_le(bytes.data + at, 4));
}

typedef struct {
    Checker *checker;
    bool has_searched; /* for entries without symbols or relocations, which few files need */
} DoorCheck;

static bool is_proved_entry(DoorCheck *check, uint64_t address)
{
    const Proof *proof = check->checker->proof;
    if (proof->trusts_map && proof_marked(proof, MARK_COPIED, address))
        return true;
    if (!check->has_searched && !proof_marked(proof, MARK_PROVED_ENTRY, address)) {
        for (size_t i = 0; i < proof->input->section_count; i++)
            if (section_is_loaded(&proof->input->sections[i]))
                find_unrelocated_entries(proof, &proof->input->sections[i]);
        check->has_searched = true;
    }
    return proof_marked(proof, MARK_PROVED_ENTRY, address);
}

/* A door at an entry comes after the landing mark, if there is one. */
static bool is_at_proved_entry(DoorCheck *check, uint64_t door)
{
    const Proof *proof = check->checker->proof;
    uint64_t start = proof_function_at(proof, door).start;
    if (start + proof->machine->landing_size(image_bytes_from(proof->input, start)) == door
        && is_proved_entry(check, start))
        return true;
    return proof_marked(proof, MARK_FUNCTION, door) && is_proved_entry(check, door);
}

static void check_door(DoorCheck *check, Range door)
{
    Checker *checker = check->checker;
    const Proof *proof = checker->proof;
    uint64_t entered = find_entry_under(checker, door);
    Instruction first;
    bool is_one_instruction = proof_decode(checker, proof->input, door.start, &first)
                              && door.start + first.size == door.end;
    if (entered < door.end)
        differs(checker, door.start,
                "the jump to the copy covers " HEX ", to which something leads", entered);
    else if (!is_one_instruction && !is_at_proved_entry(check, door.start))
        differs(checker, door.start,
                "the jump to the copy covers more than %s, where no symbol, call or pointer "
                "proves an entry",
                proof_disassemble(checker, proof->input, door.start));
    if (proof->machine->landing_size(image_bytes_from(proof->input, door.start)))
        differs(checker, door.start, "the jump to the copy covers %s, which indirect branches need",
                proof_disassemble(checker, proof->input, door.start));
}

static void check_new_segment(Checker *checker, const Elf64_Phdr *segment)
{
    const Bitmap *marks = checker->proof->marks;
    uint64_t end = segment->p_offset + segment->p_filesz;
    for (uint64_t offset = segment->p_offset;
         (offset = bitmap_next(&marks[MARK_ENTERED], offset, end)) < end; offset++)
        if (!bitmap_has(&marks[MARK_CHECKED], offset))
            differs(checker, segment->p_vaddr + offset - segment->p_offset,
                    "something leads here, where no copied instruction starts");
}

void verify_entries(const Proof *proof)
{
    Checker *checker = proof_own_checker(proof);
    /* A check that failed has left instructions unmarked. */
    bool all_checked = !proof_tally(proof, TALLY_DIFFERENCES);
    DoorCheck doors = {.checker = checker};
    VEC_EACH (finder, &proof->checkers) {
        VEC_EACH (door, &finder->doors)
            check_door(&doors, *door);
    }
    for (size_t i = 0; i < proof->output->segment_count && all_checked; i++) {
        const Elf64_Phdr *segment = &proof->output->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_filesz
            && segment->p_vaddr >= proof->input->loaded.end)
            check_new_segment(checker, segment);
    }
}
