#include "verify/stubs.h"

#include "support/text.h"
#include "verify/equivalence.h"

bool proof_skips_stub(const Checker *checker, const Span *span, const Instruction *original,
                      Instruction *last)
{
    const Proof *proof = checker->proof;
    bool calls = original->flow == FLOW_CALL;
    uint64_t address = span->new_address.value;
    uint64_t origin =
        calls ? proof_settle(proof, proof->input, original->target) : original->address;
    for (Instruction step; address < span_end(span); address += last->size, origin += step.size) {
        if (!proof_decode(checker, proof->output, address, last)
            || !proof_decode(checker, proof->input, origin, &step))
            return false;
        if (step.flow == FLOW_INDIRECT_JUMP)
            return is_call(last) == calls && proof->machine->goes_where_stub_does(last, &step)
                   && address + last->size == span_end(span);
        if (!calls || !proof_is_same_step(checker, last, &step))
            return false;
    }
    return false;
}

/* By slot: the index of the dynamic symbol of the input's own function that names it. */
static IntMap find_own_slots(const Proof *proof, Arena *arena)
{
    const Image *image = proof->input;
    IntMap slots = {0};
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        if (!section_is_loaded(section))
            continue;
        RelocationTable relocations = section_relocations(section);
        VEC_EACH (rela, &relocations) {
            uint32_t index = ELF64_R_SYM(rela->r_info);
            bool adds = rela->r_addend
                        && ELF64_R_TYPE(rela->r_info) != proof->machine->jump_slot_relocation;
            if (index < image->dynsym.count && !adds
                && image->dynsym.items[index].st_shndx != SHN_UNDEF
                && ELF64_ST_TYPE(image->dynsym.items[index].st_info) == STT_FUNC)
                *int_map_slot(arena, &slots, rela->r_offset) = index;
        }
    }
    return slots;
}

void proof_bind_stubs(Proof *proof, Job *job)
{
    const Image *image = proof->input;
    IntMap slots = find_own_slots(proof, job->arena);
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        if (!section_is_code(section) || !starts_with(section->name, ".plt"))
            continue;
        Range stubs = section_range(section);
        for (uint64_t at = stubs.start; at < stubs.end; at += proof->machine->alignment) {
            uint64_t slot = proof->machine->stub_slot(image_bytes_from(image, at), at);
            uint32_t index = slot ? int_map_get(&slots, slot) : NO_INDEX;
            if (index != NO_INDEX)
                *int_map_slot(job->arena, &proof->bound_stubs, at) = index;
        }
    }
}
