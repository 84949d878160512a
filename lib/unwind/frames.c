#include "unwind/frames.h"

#include "support/sort.h"

#include <inttypes.h>

typedef struct {
    Frames *frames;
    Bytes contents;
    uint64_t address; /* of the contents */
    bool is_debug;
    Range code;
} FrameParser;

typedef struct {
    Reader reader; /* over the section up to the record's end, placed after the id */
    uint64_t offset, cie_offset;
    bool is_cie, is_wide;
} EhFrameRecord;

/* False at the end, or with `section` failed. Linkers leave terminators between their inputs. */
static bool next_record(const FrameParser *parser, Reader *section, EhFrameRecord *record)
{
    uint64_t length = 0;
    while (!length) {
        if (reader_left(section) < 4)
            return false;
        record->offset = section->position;
        length = read_le(section, 4);
    }
    record->is_wide = length == UINT32_MAX;
    if (record->is_wide)
        length = read_le(section, 8);
    size_t id_offset = section->position;
    read_bytes(section, length);
    if (section->failed)
        return false;

    record->reader = (Reader){section->data, section->position, id_offset, false};
    bool has_wide_id = parser->is_debug && record->is_wide;
    uint64_t id = has_wide_id ? read_le(&record->reader, 8) : read_le(&record->reader, 4);
    record->is_cie = id == (!parser->is_debug ? 0 : has_wide_id ? UINT64_MAX : UINT32_MAX);
    record->cie_offset = parser->is_debug ? id : id_offset - id;
    return true;
}

/* Splits off augmentation data: the result reads it, and `reader` goes on after it. */
static Reader take_augmentation_data(Reader *reader)
{
    size_t size = read_bytes(reader, read_uleb(reader)).size;
    return (Reader){reader->data, reader->position, reader->position - size, reader->failed};
}

static bool parse_augmentation(const FrameParser *parser, const char *letters, Reader *reader,
                               Cie *cie)
{
    PointerBases bases = {parser->frames->image, parser->address, 0};
    Reader data = {0};
    cie->has_augmentation_data = *letters == 'z';
    if (cie->has_augmentation_data)
        data = take_augmentation_data(reader);
    for (letters += cie->has_augmentation_data; *letters; letters++) {
        switch (*letters) {
        case 'R': cie->address_encoding = (uint8_t)read_le(&data, 1); break;
        case 'L': cie->lsda_encoding = (uint8_t)read_le(&data, 1); break;
        case 'P': cie->personality = read_encoded_target(&data, read_le(&data, 1), &bases); break;
        case 'S': cie->is_signal_frame = true; break;
        case 'B': cie->uses_b_key = true; break;
        case 'G': cie->has_tagged_stack = true; break;
        default: return false;
        }
    }
    return !data.failed;
}

static bool add_cie(const FrameParser *parser, EhFrameRecord *record)
{
    Frames *frames = parser->frames;
    Reader *reader = &record->reader;
    Cie cie = {.offset = record->offset,
               .index = (uint32_t)frames->cie_count,
               .lsda_encoding = DW_EH_PE_omit,
               .is_wide = record->is_wide};
    uint64_t version = read_le(reader, 1);
    const char *augmentation = read_string(reader);
    /* Version 4 adds the sizes of an address and of a segment selector. */
    if (version != 1 && version != 3 && !(version == 4 && read_le(reader, 2) == 8))
        return false;
    cie.code_alignment = read_uleb(reader);
    cie.data_alignment = read_sleb(reader);
    cie.return_register = version == 1 ? read_le(reader, 1) : read_uleb(reader);
    if (!parse_augmentation(parser, augmentation, reader, &cie) || reader->failed)
        return false;
    cie.instructions = read_bytes(reader, reader_left(reader));
    frames->cies[frames->cie_count++] = cie;
    return true;
}

/* Linkers point the FDEs of discarded code at 0 or -1, or make them empty. Code may also lie among
 * the data, which the program makes executable. */
static bool is_discarded(const FrameParser *parser, const Fde *fde)
{
    if (!fde->start || fde->start == fde->end)
        return true;
    if (range_contains(parser->code, fde->start))
        return false;
    const Section *section = image_section_at(parser->frames->image, fde->start);
    return parser->is_debug || !section || section->header->sh_type != SHT_PROGBITS;
}

static bool add_fde(const FrameParser *parser, EhFrameRecord *record)
{
    Frames *frames = parser->frames;
    Reader *reader = &record->reader;
    size_t index = LOWER_BOUND(frames->cies, frames->cie_count, offset, record->cie_offset);
    if (index == frames->cie_count || frames->cies[index].offset != record->cie_offset)
        return false;

    Fde fde = {.cie = &frames->cies[index]};
    PointerBases bases = {frames->image, parser->address, 0};
    fde.start = bases.function = read_encoded_address(reader, fde.cie->address_encoding, &bases);
    fde.end = fde.start + read_encoded_number(reader, fde.cie->address_encoding);
    if (is_discarded(parser, &fde))
        return !reader->failed;

    Reader data = fde.cie->has_augmentation_data ? take_augmentation_data(reader) : (Reader){0};
    if (fde.cie->lsda_encoding != DW_EH_PE_omit && reader_left(&data))
        fde.lsda = read_encoded_address(&data, fde.cie->lsda_encoding, &bases);
    fde.instructions = read_bytes(reader, reader_left(reader));
    if (reader->failed || data.failed || fde.end < fde.start || fde.end - fde.start > INT32_MAX)
        return false;
    frames->fdes[frames->fde_count++] = fde;
    return true;
}

/* By flags alone, since a separate debug file has no bytes of code. */
static Range find_code(const Image *image)
{
    Range code = {UINT64_MAX, 0};
    for (size_t i = 0; i < image->section_count; i++) {
        Range range = section_range(&image->sections[i]);
        if (image->sections[i].header->sh_flags & SHF_EXECINSTR)
            code = (Range){MIN(code.start, range.start), MAX(code.end, range.end)};
    }
    return code;
}

static void make_room(const FrameParser *parser, Arena *arena)
{
    size_t cies = 0, fdes = 0;
    Reader section = reader_of(parser->contents);
    for (EhFrameRecord record; next_record(parser, &section, &record);)
        record.is_cie ? cies++ : fdes++;
    parser->frames->cies = ARENA_NEW(arena, Cie, cies);
    parser->frames->fdes = ARENA_NEW(arena, Fde, fdes);
}

/* Folding identical code leaves several FDEs for one address. */
static void sort_and_drop_duplicates(Frames *frames, Arena *arena)
{
    SORT_BY(arena, frames->fdes, frames->fde_count, start);
    size_t kept = 0;
    for (size_t i = 0; i < frames->fde_count; i++)
        if (!kept || frames->fdes[i].start != frames->fdes[kept - 1].start)
            frames->fdes[kept++] = frames->fdes[i];
    frames->fde_count = kept;
}

/* Reads all that it can. False, with the offset of the first bad record, if that is not all. */
static bool parse(FrameParser *parser, Arena *arena, uint64_t *bad_offset)
{
    parser->code = find_code(parser->frames->image);
    make_room(parser, arena);
    *bad_offset = UINT64_MAX;
    Reader section = reader_of(parser->contents);
    EhFrameRecord record = {0};
    while (next_record(parser, &section, &record))
        if (!(record.is_cie ? add_cie(parser, &record) : add_fde(parser, &record)))
            *bad_offset = MIN(*bad_offset, record.offset);
    if (section.failed)
        *bad_offset = MIN(*bad_offset, record.offset);
    sort_and_drop_duplicates(parser->frames, arena);
    return *bad_offset == UINT64_MAX;
}

bool frames_read(const Image *image, Frames *frames, Job *job)
{
    const Section *section = image_section_named(image, ".eh_frame");
    *frames = (Frames){.image = image, .section = section};
    if (!section)
        return true;
    FrameParser parser = {frames, section->bytes, section->header->sh_addr, .is_debug = false};
    uint64_t offset;
    return parse(&parser, job->arena, &offset)
           || image_damaged(image, job,
                            "the record at offset 0x%" PRIx64 " of .eh_frame is not valid", offset);
}

void frames_read_debug(const Image *image, Bytes contents, Frames *frames, Arena *arena)
{
    *frames = (Frames){.image = image};
    uint64_t offset;
    parse(&(FrameParser){frames, contents, .is_debug = true}, arena, &offset);
}

const Fde *frames_find(const Frames *frames, uint64_t address)
{
    size_t after = LOWER_BOUND(frames->fdes, frames->fde_count, start, address + 1);
    return after && address < frames->fdes[after - 1].end ? &frames->fdes[after - 1] : NULL;
}
