/* A table counts its call sites and landing pads from its function, and its actions from itself.
 * Only its types, and the optional base for landing pads, are distances that leave it. */
#include "unwind/moved_lsdas.h"

enum { FIELD_SIZE = 4 };

static bool add_types(const Lsda *lsda, Range section, PointerFieldVec *fields, Arena *arena)
{
    uint8_t base = lsda->type_encoding & POINTER_BASE_MASK;
    if (!lsda->type_count)
        return true;
    if (pointer_size(lsda->type_encoding) != FIELD_SIZE
        || lsda->types_end - section.start < lsda->type_count * FIELD_SIZE)
        return false;
    for (size_t i = 0; base == DW_EH_PE_pcrel && i < lsda->type_count; i++) {
        uint64_t offset = lsda->types_end - (i + 1) * FIELD_SIZE - section.start;
        if (lsda->types[i].address)
            VEC_PUSH(arena, fields,
                     (PointerField){lsda->types[i].address, (uint32_t)offset, false});
    }
    return base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr;
}

bool lsdas_can_move(const Frames *frames, const Section *section, PointerFieldVec *fields,
                    Arena *arena, Arena *scratch)
{
    Range range = section_range(section);
    for (const Fde *fde = frames->fdes; fde < frames->fdes + frames->fde_count; fde++) {
        if (!range_contains(range, fde->lsda))
            continue;
        Lsda lsda;
        bool can_move = fde->cie->reads_any_encoding && lsda_read(frames, fde, scratch, &lsda)
                        && !lsda.has_pad_base && lsda.end <= range.end
                        && add_types(&lsda, range, fields, arena);
        arena_reset(scratch);
        if (!can_move)
            return false;
    }
    return true;
}
