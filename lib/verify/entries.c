/* Control arrives only where an instruction starts: not under a door, nor inside a copy. */
#include "verify/proof.h"

static void check_door(Checker *checker, Range door)
{
    const Proof *proof = checker->proof;
    for (uint64_t address = door.start + 1; address < door.end; address++)
        if (proof_marked(proof, MARK_ENTERED, address))
            differs(checker, door.start,
                    "the jump to the copy covers " HEX ", to which something leads", address);
    if (proof_marked(proof, MARK_ENTERED, door.start)
        && proof->machine->landing_size(image_bytes_from(proof->input, door.start)))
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
    VEC_EACH (finder, &proof->checkers) {
        VEC_EACH (door, &finder->doors)
            check_door(checker, *door);
    }
    for (size_t i = 0; i < proof->output->segment_count && all_checked; i++) {
        const Elf64_Phdr *segment = &proof->output->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_filesz
            && segment->p_vaddr >= proof->input->loaded.end)
            check_new_segment(checker, segment);
    }
}
