#include "unwind/write.h"

#include "unwind/fragment.h"

#include <inttypes.h>

enum { FIELD_SIZE = 4, SECTION_ALIGNMENT = 8 };

/* A section whose address is known while it is filled. */
typedef struct {
    Buffer bytes;
    uint64_t address;
    bool overflowed;
} FrameTable;

typedef struct {
    uint64_t code, record;
} IndexEntry;

typedef struct {
    const Frames *frames;
    const AddressMap *map;
    const FragmentTables *tables; /* by fragment */
    uint64_t *lsda_addresses;     /* by fragment */
    uint32_t *cie_offsets;
    IndexEntry *index; /* sorted: new code lies above old code */
    size_t index_count;
    Output *output;
} FrameWriter;

static FrameTable begin_table(Output *output, size_t expected_size)
{
    FrameTable table = {.bytes.arena = output->arena,
                        .address = output_next_address(output, AREA_READ_ONLY, SECTION_ALIGNMENT)};
    buffer_extend(&table.bytes, expected_size);
    table.bytes.size = 0;
    return table;
}

static bool add_table(Output *output, const char *name, const FrameTable *table)
{
    output_add_section(output, (NewSection){.name = name,
                                            .area = AREA_READ_ONLY,
                                            .type = SHT_PROGBITS,
                                            .alignment = SECTION_ALIGNMENT,
                                            .bytes = buffer_bytes(&table->bytes)});
    return !table->overflowed;
}

static void put_word(FrameTable *table, uint64_t value)
{
    store_le(buffer_extend(&table->bytes, FIELD_SIZE), FIELD_SIZE, value);
}

/* A null pointer stays 0. */
static uint64_t distance_to(FrameTable *table, uint64_t target, size_t from_offset)
{
    uint64_t distance = target ? target - (table->address + from_offset) : 0;
    table->overflowed |= !fits_signed((int64_t)distance, 8 * FIELD_SIZE);
    return distance;
}

static void put_pointer(FrameTable *table, uint64_t target)
{
    put_word(table, distance_to(table, target, table->bytes.size));
}

static bool write_exception_tables(FrameWriter *writer)
{
    FrameTable table = begin_table(writer->output, 0);
    for (size_t i = 0; i < writer->map->fragment_count; i++) {
        const NewLsda *lsda = &writer->tables[i].lsda;
        if (!lsda->bytes.size)
            continue;
        buffer_align(&table.bytes, FIELD_SIZE, 0);
        size_t start = table.bytes.size;
        writer->lsda_addresses[i] = table.address + start;
        buffer_append(&table.bytes, lsda->bytes.data, lsda->bytes.size);
        for (size_t j = 0; j < lsda->field_count; j++) {
            size_t offset = start + lsda->fields[j].offset;
            store_le(table.bytes.data + offset, FIELD_SIZE,
                     distance_to(&table, lsda->fields[j].target, offset));
        }
    }
    return !table.bytes.size || add_table(writer->output, NEW_EXCEPTION_SECTION, &table);
}

static void end_record(FrameTable *table, size_t start)
{
    buffer_align(&table->bytes, FIELD_SIZE, DW_CFA_nop);
    store_le(table->bytes.data + start, FIELD_SIZE, table->bytes.size - start - FIELD_SIZE);
}

/* Whatever the old encodings were, all pointers become POINTER_RELATIVE. */
static void write_cie(FrameTable *table, const Cie *cie)
{
    Buffer *out = &table->bytes;
    bool has_personality = cie->personality.address;
    bool has_lsda = cie->lsda_encoding != DW_EH_PE_omit;
    size_t start = out->size;
    buffer_le(out, 8, 0);
    /* Version 1 holds the return register in a byte, and version 3 in a ULEB128. */
    buffer_le(out, 1, cie->return_register < 0x80 ? 1 : 3);
    buffer_printf(out, "z%s%sR%s%s%s", has_personality ? "P" : "", has_lsda ? "L" : "",
                  cie->is_signal_frame ? "S" : "", cie->uses_b_key ? "B" : "",
                  cie->has_tagged_stack ? "G" : "");
    buffer_le(out, 1, '\0');
    buffer_uleb(out, cie->code_alignment);
    buffer_sleb(out, cie->data_alignment);
    buffer_uleb(out, cie->return_register);
    buffer_uleb(out, (has_personality ? 1 + FIELD_SIZE : 0) + has_lsda + 1);
    if (has_personality) {
        buffer_le(out, 1, target_encoding(cie->personality));
        put_pointer(table, cie->personality.address);
    }
    if (has_lsda)
        buffer_le(out, 1, POINTER_RELATIVE);
    buffer_le(out, 1, POINTER_RELATIVE);
    buffer_append(out, cie->instructions.data, cie->instructions.size);
    end_record(table, start);
}

/* Writes all but the instructions, and returns the record's offset. */
static size_t begin_fde(FrameWriter *writer, FrameTable *table, const Cie *cie, Range code,
                        uint64_t lsda)
{
    size_t start = table->bytes.size;
    writer->index[writer->index_count++] = (IndexEntry){code.start, table->address + start};
    put_word(table, 0);
    put_word(table, table->bytes.size - writer->cie_offsets[cie->index]);
    put_pointer(table, code.start);
    put_word(table, code.end - code.start);
    bool has_lsda = cie->lsda_encoding != DW_EH_PE_omit;
    *buffer_extend(&table->bytes, 1) = has_lsda ? FIELD_SIZE : 0;
    if (has_lsda)
        put_pointer(table, lsda);
    return start;
}

static size_t expected_frames_size(const FrameWriter *writer)
{
    enum { MOST_OVERHEAD = 24 };
    size_t size = writer->frames->section->bytes.size;
    for (size_t i = 0; i < writer->map->fragment_count; i++)
        size += MOST_OVERHEAD + writer->tables[i].instructions.size;
    return size;
}

static bool write_frames(FrameWriter *writer, uint64_t *address)
{
    const Frames *frames = writer->frames;
    FrameTable table = begin_table(writer->output, expected_frames_size(writer));
    for (size_t i = 0; i < frames->cie_count; i++) {
        writer->cie_offsets[i] = (uint32_t)table.bytes.size;
        write_cie(&table, &frames->cies[i]);
    }
    for (size_t i = 0; i < frames->fde_count; i++) {
        const Fde *fde = &frames->fdes[i];
        size_t start =
            begin_fde(writer, &table, fde->cie, (Range){fde->start, fde->end}, fde->lsda);
        cfi_copy(&table.bytes, frames, fde);
        end_record(&table, start);
    }
    for (size_t i = 0; i < writer->map->fragment_count; i++) {
        const FragmentTables *tables = &writer->tables[i];
        if (!tables->old)
            continue;
        size_t start = begin_fde(writer, &table, tables->old->cie, writer->map->fragments[i].range,
                                 writer->lsda_addresses[i]);
        buffer_append(&table.bytes, tables->instructions.data, tables->instructions.size);
        end_record(&table, start);
    }
    put_word(&table, 0);
    *address = table.address;
    return add_table(writer->output, ".eh_frame", &table);
}

static bool write_index(const FrameWriter *writer, uint64_t frames_address)
{
    static const uint8_t header[] = {1, POINTER_RELATIVE, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    FrameTable table = begin_table(writer->output, (3 + 2 * writer->index_count) * FIELD_SIZE);
    buffer_append(&table.bytes, header, sizeof header);
    put_pointer(&table, frames_address);
    put_word(&table, writer->index_count);
    for (size_t i = 0; i < writer->index_count; i++) {
        put_word(&table, distance_to(&table, writer->index[i].code, 0));
        put_word(&table, distance_to(&table, writer->index[i].record, 0));
    }
    return add_table(writer->output, ".eh_frame_hdr", &table);
}

static bool check_tables(const FrameWriter *writer, Job *job)
{
    for (size_t i = 0; i < writer->map->fragment_count; i++)
        if (writer->tables[i].failed)
            return job_fail(job,
                            "%s: the unwind tables of the function at 0x%" PRIx64
                            " cannot describe a copy of it\nleave it alone with --skip",
                            writer->frames->image->path, writer->map->fragments[i].old.start);
    return true;
}

bool unwind_write(const Frames *frames, const NewCode *code, Output *output, Job *job)
{
    if (!frames->fde_count)
        return true;
    Arena *arena = job->arena;
    size_t most_fdes = frames->fde_count + code->map->fragment_count;
    FrameWriter writer = {.frames = frames,
                          .map = code->map,
                          .tables = fragment_tables_make(frames, code, job),
                          .lsda_addresses = ARENA_NEW(arena, uint64_t, code->map->fragment_count),
                          .cie_offsets = ARENA_NEW(arena, uint32_t, frames->cie_count),
                          .index = ARENA_NEW(arena, IndexEntry, most_fdes),
                          .output = output};
    if (!check_tables(&writer, job))
        return false;

    uint64_t frames_address = 0;
    bool fits = write_exception_tables(&writer) && write_frames(&writer, &frames_address)
                && write_index(&writer, frames_address);
    input_forget(frames->image->file, frames->section->bytes);
    arena_release(arena, writer.index, most_fdes * sizeof *writer.index);
    return fits
           || job_fail(
               job,
               "%s: its unwind tables refer to something more than 2 GiB from the new code\n"
               "link it so that its code and data span less than 2 GiB",
               frames->image->path);
}
