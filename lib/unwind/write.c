#include "unwind/write.h"

#include "unwind/fragment.h"

#include <inttypes.h>

enum { SDATA4_SIZE = 4, SECTION_ALIGNMENT = 8 };

/* A section that is filled first, and placed once its size is known. */
typedef struct {
    Buffer bytes;
    PointerFieldVec fields;
    uint64_t address;
} FrameTable;

typedef struct {
    uint64_t code, record; /* an address, and an offset in .eh_frame */
} IndexEntry;

typedef struct {
    uint32_t field, offset; /* an index in the records' fields, and one in the new tables */
} NewLsdaField;

typedef struct {
    const Frames *frames;
    const AddressMap *map;
    const FragmentTables *tables; /* by fragment */
    FrameTable records, exception_tables;
    uint32_t *lsda_offsets; /* by fragment */
    VEC(NewLsdaField) lsda_fields;
    uint32_t *cie_offsets;
    IndexEntry *index; /* sorted: new code lies above old code */
    size_t index_count;
    Output *output;
} FrameWriter;

static void place_table(Output *output, FrameTable *table)
{
    table->address = output_find_room(output, table->bytes.size, SECTION_ALIGNMENT);
}

/* False if a pointer does not fit. */
static bool add_table(Output *output, const char *name, FrameTable *table)
{
    bool fits = true;
    VEC_EACH (field, &table->fields) {
        uint64_t value = field->target - (field->is_absolute ? 0 : table->address + field->offset);
        fits &= fits_signed((int64_t)value, 8 * SDATA4_SIZE);
        store_le(table->bytes.data + field->offset, SDATA4_SIZE, value);
    }
    VEC_RELEASE(output->arena, &table->fields);
    output_add_section(output, (NewSection){.name = name,
                                            .area = AREA_READ_ONLY,
                                            .type = SHT_PROGBITS,
                                            .alignment = SECTION_ALIGNMENT,
                                            .address = table->address,
                                            .bytes = buffer_bytes(&table->bytes)});
    return fits;
}

static void put_word(FrameTable *table, uint64_t value)
{
    store_le(buffer_extend(&table->bytes, SDATA4_SIZE), SDATA4_SIZE, value);
}

/* A null pointer stays 0. */
static void put_pointer(FrameTable *table, uint64_t target)
{
    if (target)
        VEC_PUSH(table->bytes.arena, &table->fields,
                 (PointerField){target, (uint32_t)table->bytes.size, false});
    put_word(table, 0);
}

static void write_exception_tables(FrameWriter *writer)
{
    FrameTable *table = &writer->exception_tables;
    for (size_t i = 0; i < writer->map->fragment_count; i++) {
        const NewLsda *lsda = &writer->tables[i].lsda;
        if (!lsda->bytes.size)
            continue;
        buffer_align(&table->bytes, SDATA4_SIZE, 0);
        writer->lsda_offsets[i] = (uint32_t)table->bytes.size;
        buffer_append(&table->bytes, lsda->bytes.data, lsda->bytes.size);
        for (size_t j = 0; j < lsda->field_count; j++) {
            VEC_PUSH(table->bytes.arena, &table->fields, lsda->fields[j]);
            VEC_LAST(&table->fields)->offset += writer->lsda_offsets[i];
        }
    }
}

static void end_record(FrameTable *table, size_t start)
{
    buffer_align(&table->bytes, SDATA4_SIZE, DW_CFA_nop);
    store_le(table->bytes.data + start, SDATA4_SIZE, table->bytes.size - start - SDATA4_SIZE);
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
    buffer_uleb(out, (has_personality ? 1 + SDATA4_SIZE : 0) + has_lsda + 1);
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

static void add_to_index(FrameWriter *writer, const Fde *old, uint64_t code)
{
    if (!fde_may_be_unregistered(writer->frames, old))
        writer->index[writer->index_count++] = (IndexEntry){code, writer->records.bytes.size};
}

/* Writes all but the instructions, and returns the record's offset. */
static size_t begin_fde(FrameWriter *writer, FrameTable *table, const Cie *cie, Range code,
                        uint64_t lsda)
{
    size_t start = table->bytes.size;
    put_word(table, 0);
    put_word(table, table->bytes.size - writer->cie_offsets[cie->index]);
    put_pointer(table, code.start);
    put_word(table, code.end - code.start);
    bool has_lsda = cie->lsda_encoding != DW_EH_PE_omit;
    *buffer_extend(&table->bytes, 1) = has_lsda ? SDATA4_SIZE : 0;
    if (has_lsda)
        put_pointer(table, lsda);
    return start;
}

static size_t expected_frames_size(const FrameWriter *writer)
{
    /* The bytes of an FDE besides its instructions: its header, pointers and padding. */
    enum { MOST_OVERHEAD = 24 };
    size_t size = writer->frames->section->bytes.size;
    for (size_t i = 0; i < writer->map->fragment_count; i++)
        size += MOST_OVERHEAD + writer->tables[i].instructions.size;
    return size;
}

static void write_frames(FrameWriter *writer)
{
    const Frames *frames = writer->frames;
    FrameTable *table = &writer->records;
    buffer_extend(&table->bytes, expected_frames_size(writer));
    table->bytes.size = 0;
    for (size_t i = 0; i < frames->cie_count; i++) {
        writer->cie_offsets[i] = (uint32_t)table->bytes.size;
        write_cie(table, &frames->cies[i]);
    }
    for (size_t i = 0; i < frames->fde_count; i++) {
        const Fde *fde = &frames->fdes[i];
        add_to_index(writer, fde, fde->start);
        size_t start = begin_fde(writer, table, fde->cie, (Range){fde->start, fde->end}, fde->lsda);
        cfi_copy(&table->bytes, frames, fde);
        end_record(table, start);
    }
    for (size_t i = 0; i < writer->map->fragment_count; i++) {
        const FragmentTables *tables = &writer->tables[i];
        if (!tables->old)
            continue;
        add_to_index(writer, tables->old, writer->map->fragments[i].range.start);
        size_t start = begin_fde(writer, table, tables->old->cie, writer->map->fragments[i].range,
                                 tables->old->lsda);
        if (tables->old->lsda) {
            VEC_PUSH(table->bytes.arena, &writer->lsda_fields,
                     (NewLsdaField){(uint32_t)table->fields.count - 1, writer->lsda_offsets[i]});
        }
        buffer_append(&table->bytes, tables->instructions.data, tables->instructions.size);
        end_record(table, start);
    }
    put_word(table, 0);
}

static bool add_index(const FrameWriter *writer)
{
    static const uint8_t header[] = {1, POINTER_RELATIVE, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    FrameTable table = {.bytes.arena = writer->output->arena};
    buffer_extend(&table.bytes, (3 + 2 * writer->index_count) * SDATA4_SIZE);
    place_table(writer->output, &table);
    table.bytes.size = 0;
    buffer_append(&table.bytes, header, sizeof header);
    put_pointer(&table, writer->records.address);
    put_word(&table, writer->index_count);
    for (size_t i = 0; i < writer->index_count; i++) {
        put_word(&table, writer->index[i].code - table.address);
        put_word(&table, writer->records.address + writer->index[i].record - table.address);
    }
    return add_table(writer->output, ".eh_frame_hdr", &table);
}

static bool add_tables(FrameWriter *writer)
{
    Output *output = writer->output;
    place_table(output, &writer->records);
    bool fits = add_index(writer);
    if (writer->exception_tables.bytes.size) {
        place_table(output, &writer->exception_tables);
        fits &= add_table(output, NEW_EXCEPTION_SECTION, &writer->exception_tables);
    }
    VEC_EACH (lsda, &writer->lsda_fields)
        writer->records.fields.items[lsda->field].target =
            writer->exception_tables.address + lsda->offset;
    return add_table(output, ".eh_frame", &writer->records) && fits;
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
                          .records.bytes.arena = arena,
                          .exception_tables.bytes.arena = arena,
                          .lsda_offsets = ARENA_NEW(arena, uint32_t, code->map->fragment_count),
                          .cie_offsets = ARENA_NEW(arena, uint32_t, frames->cie_count),
                          .index = ARENA_NEW(arena, IndexEntry, most_fdes),
                          .output = output};
    if (!check_tables(&writer, job))
        return false;

    write_exception_tables(&writer);
    write_frames(&writer);
    bool fits = add_tables(&writer);
    input_forget(frames->image->file, frames->section->bytes);
    arena_release(arena, writer.index, most_fdes * sizeof *writer.index);
    return fits
           || job_fail(
               job,
               "%s: its unwind tables refer to something more than 2 GiB from the new code\n"
               "link it so that its code and data span less than 2 GiB",
               frames->image->path);
}
