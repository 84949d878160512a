/* .debug_frame holds addresses and offsets from its own start, so new records can just follow. */
#include "unwind/fragment.h"

enum { ADDRESS_SIZE = 8 };

static void write_fde(Buffer *out, Range code, const FragmentTables *tables)
{
    const Cie *cie = tables->old->cie;
    size_t offset_size = cie->is_wide ? 8 : 4;
    if (cie->is_wide)
        buffer_le(out, 4, UINT32_MAX);
    size_t length_offset = out->size;
    buffer_le(out, offset_size, 0);
    buffer_le(out, offset_size, cie->offset);
    buffer_le(out, ADDRESS_SIZE, code.start);
    buffer_le(out, ADDRESS_SIZE, code.end - code.start);
    if (cie->has_augmentation_data)
        buffer_uleb(out, 0);
    buffer_append(out, tables->instructions.data, tables->instructions.size);
    buffer_align(out, ADDRESS_SIZE, DW_CFA_nop);
    store_le(out->data + length_offset, offset_size, out->size - length_offset - offset_size);
}

Bytes unwind_extend_debug_frame(const Image *image, Bytes old, const NewCode *code, Job *job)
{
    Frames frames;
    frames_read_debug(image, old, &frames, job->arena);
    const FragmentTables *tables = fragment_tables_make(&frames, code, job);
    Buffer out = {.arena = job->arena};
    for (size_t i = 0; i < code->map->fragment_count; i++)
        if (tables[i].old && tables[i].old->cie->address_encoding == DW_EH_PE_absptr)
            write_fde(&out, code->map->fragments[i].range, &tables[i]);
    return buffer_bytes(&out);
}
