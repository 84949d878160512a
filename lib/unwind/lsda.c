#include "unwind/lsda.h"

#include "support/map.h"

/* Far above what compilers write. */
enum { MAX_TYPES = 1 << 16, MAX_TABLE_SIZE = 1 << 24 };

typedef struct {
    const Fde *fde;
    Arena *arena;
    Bytes bytes; /* from the table's start to the end of its segment */
    PointerBases bases;
    uint8_t pad_base_encoding, type_encoding, site_encoding;
    uint64_t pad_base;
    size_t actions_start, types_end; /* offsets in `bytes` */
    Lsda *lsda;
    IntMap visited; /* the offsets of actions and of specifications' entries */
} LsdaParser;

static Reader reader_at(const LsdaParser *parser, uint64_t offset)
{
    Reader reader = reader_of(parser->bytes);
    reader_seek(&reader, offset);
    return reader;
}

/* Leaves the reader over the call sites. */
static void read_header(LsdaParser *parser, Reader *reader)
{
    parser->pad_base_encoding = (uint8_t)read_le(reader, 1);
    parser->pad_base = parser->fde->start;
    if (parser->pad_base_encoding != DW_EH_PE_omit)
        parser->pad_base = read_encoded_address(reader, parser->pad_base_encoding, &parser->bases);

    parser->type_encoding = (uint8_t)read_le(reader, 1);
    parser->lsda->has_type_table = parser->type_encoding != DW_EH_PE_omit;
    if (parser->lsda->has_type_table) {
        uint64_t distance = read_uleb(reader);
        parser->types_end = saturating_add(reader->position, distance);
    }

    parser->site_encoding = (uint8_t)read_le(reader, 1);
    uint64_t size = read_uleb(reader);
    if (parser->site_encoding & ~POINTER_FORMAT_MASK || size > reader_left(reader)
        || parser->types_end > reader->size)
        reader_fail(reader);
    else
        reader->size = parser->actions_start = reader->position + size;
}

/* When LLVM splits a function, the parts' tables follow each other and share their actions, so the
 * stated size of one takes in the rest. They all name the same base for landing pads. */
static bool is_at_next_part(const LsdaParser *parser, Reader reader)
{
    if (parser->pad_base_encoding == DW_EH_PE_omit)
        return false;
    Bytes padding = read_bytes(&reader, -(parser->bases.address + reader.position) % 4);
    return (!padding.size || !load_le(padding.data, padding.size))
           && read_le(&reader, 1) == parser->pad_base_encoding
           && read_encoded_address(&reader, parser->pad_base_encoding, &parser->bases)
                  == parser->pad_base
           && !reader.failed;
}

static bool is_code(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_flags & PF_X;
    }
    return false;
}

static bool read_sites(LsdaParser *parser, Reader *reader)
{
    const Fde *fde = parser->fde;
    VEC(CallSite) sites = {0};
    uint64_t covered = fde->start;
    while (reader_left(reader) && !is_at_next_part(parser, *reader)) {
        CallSite site;
        site.start = fde->start + read_encoded_number(reader, parser->site_encoding);
        site.end = site.start + read_encoded_number(reader, parser->site_encoding);
        uint64_t pad = read_encoded_number(reader, parser->site_encoding);
        site.landing_pad = pad ? parser->pad_base + pad : 0;
        site.action = read_uleb(reader);
        if (site.start < covered)
            return false; /* the sites overlap, or are not sorted */
        if (site.end < site.start || site.end > fde->end)
            return false;
        if (pad && !is_code(parser->bases.image, site.landing_pad))
            return false;
        covered = site.end;
        /* Without a landing pad, the action is never read. */
        site.action = pad ? site.action : 0;
        if (site.start < site.end)
            VEC_PUSH(parser->arena, &sites, site);
    }
    parser->lsda->sites = sites.items;
    parser->lsda->site_count = sites.count;
    return !reader->failed;
}

/* Chains share their tails, so each link is followed once. */
static bool first_visit(LsdaParser *parser, uint64_t key)
{
    uint32_t *seen = int_map_slot(parser->arena, &parser->visited, key);
    bool is_first = *seen == NO_INDEX;
    *seen = 0;
    return is_first;
}

/* Makes `table`, which starts at the offset `start`, reach the reader's position. */
static bool extend_table(Bytes *table, size_t start, const Reader *reader)
{
    if (reader->failed)
        return false;
    *table = (Bytes){reader->data + start, MAX(table->size, reader->position - start)};
    return table->size <= MAX_TABLE_SIZE;
}

/* A negative filter names a list of the types that may pass. */
static bool measure_specification(LsdaParser *parser, uint64_t offset)
{
    Lsda *lsda = parser->lsda;
    Reader reader = reader_at(parser, saturating_add(parser->types_end, offset));
    for (uint64_t type = 1; type && first_visit(parser, ~reader.position);) {
        type = read_uleb(&reader);
        lsda->type_count = MAX(lsda->type_count, type);
    }
    return extend_table(&lsda->specifications, parser->types_end, &reader);
}

/* The tables after the call sites state no sizes; they end where their last use does. */
static bool measure_actions(LsdaParser *parser, uint64_t action)
{
    Lsda *lsda = parser->lsda;
    uint64_t offset = parser->actions_start + action - 1;
    while (offset >= parser->actions_start && offset < parser->bytes.size) {
        if (!first_visit(parser, offset))
            return true;
        Reader reader = reader_at(parser, offset);
        int64_t filter = read_sleb(&reader);
        offset = reader.position;
        uint64_t next = read_leb(&reader, true);
        if (!extend_table(&lsda->actions, parser->actions_start, &reader))
            return false;
        if (filter && !lsda->has_type_table)
            return false; /* the filter names a type that is not there */
        if (filter < 0 && !measure_specification(parser, ~(uint64_t)filter))
            return false;
        if (filter > 0)
            lsda->type_count = MAX(lsda->type_count, (uint64_t)filter);
        if (!next)
            return true;
        offset += next;
    }
    return false;
}

static bool read_types(LsdaParser *parser)
{
    Lsda *lsda = parser->lsda;
    size_t size = pointer_size(parser->type_encoding);
    if (!lsda->type_count)
        return true;
    if (!size || lsda->type_count > MIN(MAX_TYPES, parser->types_end / size))
        return false;
    lsda->types = ARENA_NEW(parser->arena, Target, lsda->type_count);
    for (size_t i = 0; i < lsda->type_count; i++) {
        Reader reader = reader_at(parser, parser->types_end - (i + 1) * size);
        lsda->types[i] = read_encoded_target(&reader, parser->type_encoding, &parser->bases);
        if (reader.failed)
            return false;
    }
    return true;
}

static bool can_keep_encodings(const LsdaParser *parser)
{
    uint8_t base = parser->type_encoding & POINTER_BASE_MASK;
    if (parser->pad_base_encoding != DW_EH_PE_omit)
        return false; /* a new table never has a base for its landing pads */
    if (parser->site_encoding != DW_EH_PE_uleb128 && pointer_size(parser->site_encoding) < 4)
        return false; /* the new offsets may not fit */
    if (!parser->lsda->type_count)
        return true;
    return pointer_size(parser->type_encoding) == 4
           && (base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr);
}

bool lsda_read(const Frames *frames, const Fde *fde, Arena *arena, Lsda *lsda)
{
    *lsda = (Lsda){0};
    LsdaParser parser = {.fde = fde,
                         .arena = arena,
                         .bytes = image_bytes_from(frames->image, fde->lsda),
                         .bases = {frames->image, fde->lsda, fde->start},
                         .lsda = lsda};
    Reader reader = reader_of(parser.bytes);
    read_header(&parser, &reader);
    if (!read_sites(&parser, &reader))
        return false;
    for (size_t i = 0; i < lsda->site_count; i++)
        if (lsda->sites[i].action && !measure_actions(&parser, lsda->sites[i].action))
            return false;
    lsda->has_pad_base = parser.pad_base_encoding != DW_EH_PE_omit;
    lsda->types_end = fde->lsda + parser.types_end;
    lsda->end = MAX(fde->lsda + parser.actions_start + lsda->actions.size,
                    lsda->types_end + lsda->specifications.size);
    lsda->keeps_encodings = !fde->cie->reads_any_encoding;
    lsda->site_encoding = parser.site_encoding;
    lsda->type_encoding = parser.type_encoding;
    return read_types(&parser) && (!lsda->keeps_encodings || can_keep_encodings(&parser));
}
