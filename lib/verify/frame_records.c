/* The records of .eh_frame. */
#include "support/map.h"
#include "support/sort.h"
#include "verify/frames.h"

Cursor cursor_at(const Image *image, uint64_t address)
{
    return (Cursor){reader_of(image_bytes_from(image, address)), address};
}

static uint64_t read_number(Reader *reader, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case 0x0:
    case 0x4:
    case 0xc: return read_le(reader, 8);
    case 0x1: return read_uleb(reader);
    case 0x2: return read_le(reader, 2);
    case 0x3: return read_le(reader, 4);
    case 0x9: return (uint64_t)read_sleb(reader);
    case 0xa: return (uint64_t)sign_extend(read_le(reader, 2), 16);
    case 0xb: return (uint64_t)sign_extend(read_le(reader, 4), 32);
    default: reader_fail(reader); return 0;
    }
}

uint64_t cursor_pointer(Cursor *cursor, uint8_t encoding)
{
    enum { BASE = 0x70, FROM_ITSELF = 0x10 };
    uint64_t address = cursor_address(cursor);
    uint64_t value = read_number(&cursor->reader, encoding);
    if (encoding & BASE & ~FROM_ITSELF)
        reader_fail(&cursor->reader);
    return value && encoding & FROM_ITSELF ? address + value : value;
}

uint64_t cursor_target(Cursor *cursor, uint8_t encoding)
{
    enum { ABSOLUTE = 0x00, UNSIGNED_8 = 0x04, SIGNED_8 = 0x0c };
    const uint64_t in_slot = UINT64_C(1) << 63;
    uint64_t address = cursor_address(cursor);
    uint64_t value = cursor_pointer(cursor, encoding);
    if (encoding == ABSOLUTE || encoding == UNSIGNED_8 || encoding == SIGNED_8)
        return address | in_slot;
    return value && encoding & ENCODING_INDIRECT ? value | in_slot : value;
}

/* Takes a part that starts with its size. */
static Cursor take_sized(Cursor *cursor, uint64_t size)
{
    uint64_t address = cursor_address(cursor);
    Cursor part = {reader_of(read_bytes(&cursor->reader, size)), address};
    part.reader.failed = cursor->reader.failed;
    return part;
}

static bool read_augmentation(Cursor *data, const char *letters, FrameCommon *common)
{
    static const char plain[] = "SBG";
    for (; *letters; letters++) {
        if (*letters == 'P') {
            uint8_t encoding = (uint8_t)read_le(&data->reader, 1);
            common->personality = cursor_target(data, encoding);
        } else if (*letters == 'L') {
            common->lsda_encoding = (uint8_t)read_le(&data->reader, 1);
        } else if (*letters == 'R') {
            common->address_encoding = (uint8_t)read_le(&data->reader, 1);
        } else if (strchr(plain, *letters)) {
            common->letters |= 1U << (strchr(plain, *letters) - plain);
        } else {
            return false;
        }
    }
    return !data->reader.failed && !(common->address_encoding & ENCODING_INDIRECT);
}

static bool read_common(Cursor *cursor, FrameCommon *common)
{
    Reader *reader = &cursor->reader;
    uint64_t version = read_le(reader, 1);
    const char *letters = read_string(reader);
    common->lsda_encoding = ENCODING_OMITTED;
    common->code_factor = read_uleb(reader);
    common->data_factor = (uint64_t)read_sleb(reader);
    common->return_column = version == 1 ? read_le(reader, 1) : read_uleb(reader);
    common->has_data = letters[0] == 'z';
    Cursor data = take_sized(cursor, common->has_data ? read_uleb(reader) : 0);
    common->instructions = read_bytes(reader, reader_left(reader));
    return (version == 1 || version == 3)
           && read_augmentation(&data, letters + common->has_data, common);
}

static bool read_record(Cursor *cursor, FrameRecord *record)
{
    const FrameCommon *common = record->common;
    Reader *reader = &cursor->reader;
    record->start = cursor_pointer(cursor, common->address_encoding);
    record->end = record->start + read_number(reader, common->address_encoding);
    Cursor data = take_sized(cursor, common->has_data ? read_uleb(reader) : 0);
    if (common->lsda_encoding != ENCODING_OMITTED)
        record->lsda = cursor_pointer(&data, common->lsda_encoding);
    record->instructions = read_bytes(reader, reader_left(reader));
    return !data.reader.failed && !(record->lsda && common->lsda_encoding & ENCODING_INDIRECT);
}

typedef struct {
    Arena *arena;
    VEC(FrameCommon *) commons;
    IntMap common_at;
    FrameList list;
} RecordScan;

static bool add_entry(RecordScan *scan, Cursor *entry, uint64_t address)
{
    uint64_t common_address = cursor_address(entry);
    uint64_t back = read_le(&entry->reader, 4);
    if (!back) {
        FrameCommon *common = ARENA_NEW(scan->arena, FrameCommon, 1);
        *int_map_slot(scan->arena, &scan->common_at, address) = (uint32_t)scan->commons.count;
        VEC_PUSH(scan->arena, &scan->commons, common);
        return read_common(entry, common);
    }
    uint32_t index = int_map_get(&scan->common_at, common_address - back);
    if (index == NO_INDEX)
        return false;
    FrameRecord record = {.address = address, .common = scan->commons.items[index]};
    if (!read_record(entry, &record))
        return false;
    /* Linkers leave records for code that they have dropped. */
    if (record.start && record.start < record.end)
        VEC_PUSH(scan->arena, &scan->list.records, record);
    return true;
}

FrameList frame_list_read(const Image *image, Arena *arena)
{
    RecordScan scan = {.arena = arena};
    const Section *section = image_section_named(image, ".eh_frame");
    if (!section)
        return scan.list;
    Cursor cursor = {reader_of(section->bytes), section->header->sh_addr};
    while (reader_left(&cursor.reader) >= 4 && !scan.list.damage) {
        uint64_t address = cursor_address(&cursor);
        uint64_t size = read_le(&cursor.reader, 4);
        Cursor entry = take_sized(&cursor, size == UINT32_MAX ? read_le(&cursor.reader, 8) : size);
        if (size && !add_entry(&scan, &entry, address))
            scan.list.damage = MAX(address, 1);
    }
    SORT_BY(arena, scan.list.records.items, scan.list.records.count, start);
    return scan.list;
}

const FrameRecord *frame_list_find(const FrameList *list, uint64_t address)
{
    const FrameRecord *records = list->records.items;
    size_t after = LOWER_BOUND(records, list->records.count, start, address + 1);
    return after && address < records[after - 1].end ? &records[after - 1] : NULL;
}
