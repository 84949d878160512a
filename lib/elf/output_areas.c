/* Gives new sections their addresses. They all lie past the input's last segment. */
#include "elf/header_room.h"
#include "elf/output_writer.h"

enum { SMALLEST_PAGE = 4096 };

static void claim(Output *output, uint64_t address, uint64_t size)
{
    Range *extent = &output->extent[output->area];
    extent->start = extent->end ? extent->start : address;
    extent->end = output->next_address = address + size;
}

/* A bias is an address less its file offset. pprof, bcc, Valgrind and older perfs assume that all
 * code, and the unwind index, have the bias of .text. Keeping it leaves a hole in the file that is
 * as large as the zeroed data, and takes no blocks on disk. But kernels before 5.18 assume that the
 * program headers have the bias of the first segment, and LLVM's profiling runtime that the notes
 * have. False if the bias does not suit the size of the pages. */
static bool keep_bias(Output *output)
{
    const Section *text = image_section_named(output->image, ".text");
    const Elf64_Phdr *first = image_segment_of_type(output->image, PT_LOAD);
    uint64_t page = MAX(output->page_size, output->huge_page_size);
    uint64_t bias = first->p_vaddr - first->p_offset;
    bool needs_first_bias = output->room->moves_table || output->room->evicts_notes;
    if (text && !needs_first_bias)
        bias = text->header->sh_addr - text->header->sh_offset;
    if (bias % page && !needs_first_bias)
        return false;
    output->next_address = align_up(MAX(output->next_address, output->old_file_end + bias), page);
    output->bias[AREA_CODE] = bias;
    return true;
}

static void open_code_area(Output *output)
{
    if (keep_bias(output))
        return;
    uint64_t page = MAX(output->page_size, output->huge_page_size);
    uint64_t offset = align_up(output->old_file_end, MAX(SMALLEST_PAGE, output->huge_page_size));
    output->next_address = align_up(output->next_address, page) + offset % page;
    output->bias[AREA_CODE] = output->next_address - offset;
}

static void open_read_only_area(Output *output)
{
    HeaderRoom *room = output->room;
    if (!room->shares_segment)
        output->next_address = align_up(output->next_address, output->page_size);
    output->bias[AREA_READ_ONLY] = output->bias[AREA_CODE];
    if (room->moves_table) {
        room->table_address = output->next_address;
        claim(output, room->table_address, room->most_entries * sizeof(Elf64_Phdr));
    }
    Move *evicted = &room->evicted;
    if (evicted->from.end > evicted->from.start) {
        evicted->address = align_up(output->next_address, 8) + evicted->from.start % 8;
        evicted->offset = evicted->address - output->bias[AREA_READ_ONLY];
        claim(output, evicted->address, evicted->from.end - evicted->from.start);
    }
}

uint64_t output_next_address(Output *output, Area area, uint64_t alignment)
{
    while (output->area < area) {
        output->area++;
        if (output->area == AREA_CODE)
            open_code_area(output);
        else if (output->area == AREA_READ_ONLY)
            open_read_only_area(output);
    }
    return align_up(output->next_address, MAX(alignment, 1));
}

uint64_t output_find_room(Output *output, uint64_t size, uint64_t alignment)
{
    uint64_t address = output_next_address(output, AREA_READ_ONLY, alignment);
    claim(output, address, size);
    return address;
}

uint64_t output_add_section(Output *output, NewSection section)
{
    if (section.area != AREA_UNLOADED && !section.address) {
        section.address = output_next_address(output, section.area, section.alignment);
        claim(output, section.address,
              section.area == AREA_ZEROED ? section.zeroed_size : section.bytes.size);
    }
    VEC_PUSH(output->arena, &output->sections, section);
    return section.address;
}

const NewSection *new_section_named(const Output *output, const char *name, bool is_loaded)
{
    VEC_EACH (section, &output->sections)
        if ((section->area != AREA_UNLOADED) == is_loaded && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}
