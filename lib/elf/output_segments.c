/* The input's loaded contents, patched, and the program headers. */
#include "elf/exports.h"
#include "elf/header_room.h"
#include "elf/output_writer.h"
#include "support/parallel.h"
#include "support/sort.h"

enum { STRIDE = 256 << 10 };

typedef VEC(Elf64_Phdr) SegmentVec;

/* The first patch that may reach an offset. */
static size_t first_patch(const PatchVec *patches, uint64_t offset)
{
    return LOWER_BOUND(patches->items, patches->count, place, (offset - MIN(offset, 7)) << 4);
}

static bool has_patches(const PatchVec *patches, Range range)
{
    size_t first = first_patch(patches, range.start);
    return first < patches->count && patch_offset(&patches->items[first]) < range.end;
}

static void apply_patches(const PatchVec *patches, Range range, uint8_t *bytes)
{
    for (size_t i = first_patch(patches, range.start); i < patches->count; i++) {
        const Patch *patch = &patches->items[i];
        uint64_t offset = patch_offset(patch);
        if (offset >= range.end)
            return;
        for (size_t at = 0; at < patch_size(patch); at++)
            if (range_contains(range, offset + at))
                bytes[offset + at - range.start] = (uint8_t)(patch->value >> at * 8);
    }
}

static Bytes read_patched(const FileWriter *writer, Range range, Arena *arena)
{
    size_t size = range.end - range.start;
    uint8_t *bytes = arena_grow(arena, NULL, 0, size);
    input_read(writer->output->image->file, range.start, size, bytes);
    apply_patches(&writer->output->patches, range, bytes);
    apply_patches(&writer->patches, range, bytes);
    return (Bytes){bytes, size};
}

static void write_stride(void *context, size_t index, Worker *worker)
{
    const FileWriter *writer = context;
    const InputFile *input = writer->output->image->file;
    Range range = {index * STRIDE, MIN((index + 1) * STRIDE, writer->output->old_file_end)};
    if (has_patches(&writer->output->patches, range) || has_patches(&writer->patches, range))
        output_write(writer->file, range.start, read_patched(writer, range, &worker->scratch));
    else if (!writer->output->copying)
        output_copy(writer->file, range.start, input,
                    (Bytes){input->bytes.data + range.start, range.end - range.start});
}

/* What is left of their old places stays as it was in the input, patches undone. */
static void write_moves(const FileWriter *writer)
{
    const Output *output = writer->output;
    const InputFile *input = output->image->file;
    const Move *moves[] = {&output->room->shifted, &output->room->evicted};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        Range from = moves[i]->from;
        output_reserve(writer->file, moves[i]->offset, from.end - from.start);
        output_copy(writer->file, from.start, input,
                    (Bytes){input->bytes.data + from.start, from.end - from.start});
    }
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        output_write(writer->file, moves[i]->offset,
                     read_patched(writer, moves[i]->from, output->arena));
}

static void patch_dynamic_table(FileWriter *writer)
{
    static const int64_t tags[] = {DT_HASH,   DT_GNU_HASH, DT_SYMTAB, DT_STRTAB, DT_VERSYM,
                                   DT_VERDEF, DT_VERNEED,  DT_RELA,   DT_JMPREL, DT_RELR};
    const Image *image = writer->output->image;
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        const Elf64_Dyn *entry = image_dynamic_entry(image, tags[i]);
        Bytes table = entry ? image_bytes_from(image, entry->d_un.d_ptr) : (Bytes){0};
        uint64_t offset = table.size ? image_offset_of(image, table.data) : 0;
        const Move *move = header_room_move_of(writer->output->room, offset);
        const Section *section = table.size ? image_section_at(image, entry->d_un.d_ptr) : NULL;
        if (section && is_extended_table(writer->output, section))
            writer_patch(writer, &entry->d_un, 8,
                         new_section_named(writer->output, section->name, true)->address);
        else if (entry && move)
            writer_patch(writer, &entry->d_un, 8, move->address + (offset - move->from.start));
    }
}

static Elf64_Phdr segment_over(const Output *output, uint32_t type, Area area, Range range)
{
    uint64_t alignment =
        area == AREA_CODE ? MAX(output->page_size, output->huge_page_size) : output->page_size;
    if (output->bias[area] % alignment)
        alignment = output->page_size;
    /* Such a bias is that of the first segment, so the input does not suit larger pages either. */
    while (output->bias[area] % alignment)
        alignment /= 2;
    return (Elf64_Phdr){.p_type = type,
                        .p_flags = area == AREA_CODE ? PF_R | PF_X : PF_R,
                        .p_offset = file_offset_of(output, area, range.start),
                        .p_vaddr = range.start,
                        .p_paddr = range.start,
                        .p_filesz = range.end - range.start,
                        .p_memsz = range.end - range.start,
                        .p_align = type == PT_LOAD ? alignment : 4};
}

static void add_new_loads(const Output *output, SegmentVec *segments)
{
    Range code = output->extent[AREA_CODE];
    Range data = output->extent[AREA_READ_ONLY];
    if (output->room->shares_segment && code.end && data.end) {
        code.end = data.end;
        data = (Range){0};
    }
    Range zeroed = output->extent[AREA_ZEROED];
    if (zeroed.end && output->room->adds_zeroed_segment)
        VEC_PUSH(output->arena, segments,
                 (Elf64_Phdr){.p_type = PT_LOAD,
                              .p_flags = PF_R | PF_W,
                              .p_vaddr = zeroed.start,
                              .p_paddr = zeroed.start,
                              .p_memsz = zeroed.end - zeroed.start,
                              .p_align = output->page_size});
    else if (zeroed.end)
        VEC_LAST(segments)->p_memsz = zeroed.end - VEC_LAST(segments)->p_vaddr;
    if (code.end)
        VEC_PUSH(output->arena, segments, segment_over(output, PT_LOAD, AREA_CODE, code));
    if (data.end)
        VEC_PUSH(output->arena, segments, segment_over(output, PT_LOAD, AREA_READ_ONLY, data));
}

static Elf64_Phdr follow_moves(const Output *output, const Elf64_Phdr *old)
{
    const HeaderRoom *room = output->room;
    Elf64_Phdr segment = *old;
    const Move *move = header_room_move_of(room, old->p_offset);
    const NewSection *sframe =
        old->p_type == PT_GNU_SFRAME ? new_section_named(output, ".sframe", true) : NULL;
    if (sframe) {
        segment = segment_over(output, PT_GNU_SFRAME, AREA_READ_ONLY,
                               (Range){sframe->address, sframe->address + sframe->bytes.size});
    } else if (old == room->segment && room->shifted.from.end) {
        uint64_t end = room->shifted.offset + (room->shifted.from.end - room->shifted.from.start);
        segment.p_filesz = MAX(old->p_filesz, end - old->p_offset);
        segment.p_memsz = MAX(old->p_memsz, segment.p_filesz);
    } else if (move && old->p_type != PT_LOAD) {
        segment.p_offset = move->offset + (old->p_offset - move->from.start);
        segment.p_vaddr = segment.p_paddr = move->address + (old->p_offset - move->from.start);
    }
    return segment;
}

static void cover_table(const Output *output, const SegmentVec *segments)
{
    const HeaderRoom *room = output->room;
    uint64_t size = segments->count * sizeof(Elf64_Phdr);
    uint64_t end = output->image->header->e_phoff + size;
    VEC_EACH (segment, segments) {
        if (segment->p_type == PT_PHDR && room->moves_table) {
            segment->p_vaddr = segment->p_paddr = room->table_address;
            segment->p_offset = file_offset_of(output, AREA_READ_ONLY, room->table_address);
        }
        bool holds_table = !room->moves_table && segment->p_type == PT_LOAD
                           && segment->p_vaddr == output->room->segment->p_vaddr;
        if (segment->p_type == PT_PHDR)
            segment->p_filesz = segment->p_memsz = size;
        else if (holds_table && segment->p_offset + segment->p_filesz < end)
            segment->p_filesz = segment->p_memsz = end - segment->p_offset;
    }
}

static void build_segments(const Output *output, SegmentVec *segments)
{
    const Image *image = output->image;
    Elf64_Phdr unwind = {0};
    VEC_EACH (section, &output->sections)
        if (section->area == AREA_READ_ONLY && strcmp(section->name, ".eh_frame_hdr") == 0)
            unwind =
                segment_over(output, PT_GNU_EH_FRAME, AREA_READ_ONLY,
                             (Range){section->address, section->address + section->bytes.size});
    bool is_after_loads = false;
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *old = &image->segments[i];
        if (!output->room->drops_segment[i])
            VEC_PUSH(output->arena, segments,
                     old->p_type == unwind.p_type && unwind.p_type ? unwind
                                                                   : follow_moves(output, old));
        if (is_after_loads || old->p_type != PT_LOAD
            || old->p_vaddr + old->p_memsz != image->loaded.end)
            continue;
        is_after_loads = true;
        add_new_loads(output, segments);
    }
    if (unwind.p_type && output->room->adds_unwind_header)
        VEC_PUSH(output->arena, segments, unwind);
    cover_table(output, segments);
}

void write_segments(FileWriter *writer, Job *job)
{
    const Output *output = writer->output;
    SegmentVec segments = {0};
    build_segments(output, &segments);
    patch_dynamic_table(writer);
    SORT_BY(output->arena, writer->patches.items, writer->patches.count, place);
    parallel_for(job, (output->old_file_end + STRIDE - 1) / STRIDE, write_stride, writer);
    write_moves(writer);

    if (output->room->moves_table) {
        writer->header.e_phoff =
            file_offset_of(output, AREA_READ_ONLY, output->room->table_address);
        output_reserve(writer->file, writer->header.e_phoff, segments.count * sizeof(Elf64_Phdr));
    }
    writer->header.e_entry = output->entry;
    writer->header.e_phnum = (uint16_t)segments.count;
    output_write(writer->file, 0, (Bytes){(const uint8_t *)&writer->header, sizeof writer->header});
    output_write(writer->file, writer->header.e_phoff,
                 (Bytes){(const uint8_t *)segments.items, segments.count * sizeof(Elf64_Phdr)});
}
