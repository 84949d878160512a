/* The room that replaced tables leave in the input's segments, which new tables use again. */
#include "elf/exports.h"
#include "elf/header_room.h"
#include "elf/output_parts.h"

enum { MOST_PADDING = 64 };

void holes_vacate_tables(const OutputRequest *request, Output *output)
{
    const Image *image = request->image;
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        bool is_unwind_table = strncmp(section->name, ".eh_frame", strlen(".eh_frame")) == 0
                               && (section == image_section_named(image, ".eh_frame")
                                   || section == image_section_named(image, ".eh_frame_hdr"));
        output->is_vacated[i] = !request->is_known[i] && section_is_loaded(section)
                                && section->bytes.size
                                && ((request->replaces_unwind_tables && is_unwind_table)
                                    || is_extended_table(output, section));
    }
}

void holes_find(Output *output)
{
    const Image *image = output->image;
    const Section *last = NULL;
    output->holes.count = 0;
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        if (!output->is_vacated[i]) {
            last = section_is_loaded(section) ? NULL : last;
            continue;
        }
        Range range = section_range(section);
        if (last && range.start - VEC_LAST(&output->holes)->end < MOST_PADDING
            && image_bytes_from(image, last->header->sh_addr).size
                   >= range.end - last->header->sh_addr)
            VEC_LAST(&output->holes)->end = range.end;
        else
            VEC_PUSH(output->arena, &output->holes, range);
        last = section;
    }
    VEC_EACH (hole, &output->holes) {
        uint64_t offset = file_offset_of(output, AREA_READ_ONLY, hole->start);
        hole->start =
            MIN(hole->end, hole->start + (MAX(output->room->claimed_until, offset) - offset));
    }
}

static Range *smallest_hole(const Output *output, uint64_t size, uint64_t alignment)
{
    Range *best = NULL;
    VEC_EACH (hole, &output->holes)
        if (align_up(hole->start, alignment) + size <= hole->end
            && (!best || hole->end - hole->start < best->end - best->start))
            best = hole;
    return best;
}

bool output_has_hole(const Output *output, uint64_t size, uint64_t alignment)
{
    return smallest_hole(output, size, alignment);
}

uint64_t holes_take(Output *output, uint64_t size, uint64_t alignment)
{
    Range *hole = smallest_hole(output, size, alignment);
    if (!hole)
        return 0;
    hole->start = align_up(hole->start, alignment) + size;
    return hole->start - size;
}

bool output_can_vacate(const Output *output, const Section *section)
{
    Range range = section_range(section);
    VEC_EACH (hole, &output->holes)
        if (range.start - hole->end < MOST_PADDING || hole->start - range.end < MOST_PADDING)
            return !output->is_known[section - output->image->sections]
                   && !header_room_move_of(output->room, section->header->sh_offset);
    return false;
}

void output_vacate(Output *output, const Section *section)
{
    output->is_vacated[section - output->image->sections] = true;
    holes_find(output);
}

uint64_t holes_unused_tail(const Output *output, const Elf64_Phdr *segment)
{
    const Image *image = output->image;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (section_is_loaded(section) && !section->header->sh_size
            && section->header->sh_addr == segment->p_vaddr + segment->p_memsz)
            return 0; /* it would be left outside */
    VEC_EACH (hole, &output->holes)
        if (hole->end == segment->p_vaddr + segment->p_memsz && hole->start > segment->p_vaddr)
            return hole->end - hole->start;
    return 0;
}
