#include "debug/line_header.h"

enum { CHECKSUM_SIZE = 16 };

typedef VEC(SourceFile) SourceFileVec;

/* Where the header's own length is: after the table's, the version, and in version 5 two sizes. */
static size_t header_length_position(const LineHeader *header)
{
    return (header->offset_size == 8 ? 12U : 4U) + (header->version >= 5 ? 4U : 2U);
}

LineHeader line_header_read(Reader *table, uint8_t offset_size)
{
    uint64_t version = read_le(table, 2);
    LineHeader header = {.version = (uint8_t)version, .offset_size = offset_size};
    if (version >= 5)
        read_bytes(table, 2);
    Reader fields = reader_of(read_bytes(table, read_le(table, offset_size)));
    header.bytes = (Bytes){table->data, table->position};
    header.instruction_size = (uint8_t)read_le(&fields, 1);
    if (version >= 4)
        read_le(&fields, 1);
    header.default_is_statement = read_le(&fields, 1);
    header.line_base = sign_extend(read_le(&fields, 1), 8);
    header.line_range = (uint8_t)read_le(&fields, 1);
    header.opcode_base = (uint8_t)read_le(&fields, 1);
    header.operand_counts = read_bytes(&fields, header.opcode_base - 1U);
    if (fields.failed || version < 2 || version > 5)
        reader_fail(table);
    if (!header.instruction_size || !header.line_range)
        reader_fail(table); /* both are divisors */
    if (header.opcode_base <= DW_LNS_fixed_advance_pc)
        reader_fail(table); /* it lacks standard opcodes that every version has */
    return header;
}

static const char *join_path(const char *folder, const char *name, Arena *arena)
{
    return name[0] == '/' || !folder[0] ? name : arena_format(arena, "%s/%s", folder, name);
}

/* Folder 0 is the unit's own, to which a path stays relative. */
static const char *path_in(const SourceFileVec *folders, uint64_t folder, const char *name,
                           Arena *arena)
{
    return folder && folder < folders->count ? join_path(folders->items[folder].path, name, arena)
                                             : name;
}

/* Before version 5, both lists end with an empty name, and are numbered from 1. */
static void read_terminated_lists(LineHeader *header, Reader *reader, Arena *arena)
{
    SourceFileVec folders = {0};
    VEC_PUSH(arena, &folders, (SourceFile){.path = ""});
    for (const char *name; *(name = read_string(reader));)
        VEC_PUSH(arena, &folders, (SourceFile){.path = name});
    VEC_PUSH(arena, &header->files, (SourceFile){.path = ""});
    for (const char *name; *(name = read_string(reader));) {
        const char *path = path_in(&folders, read_uleb(reader), name, arena);
        VEC_PUSH(arena, &header->files, (SourceFile){.path = path});
        read_uleb(reader); /* its time */
        read_uleb(reader); /* its size */
    }
    header->end_of_files = reader->position - 1;
}

/* The size of a field of version 5, or 0 for a form that has no fixed one. */
static size_t field_size(uint64_t form, uint8_t offset_size)
{
    switch (form) {
    case DW_FORM_data1: return 1;
    case DW_FORM_data2: return 2;
    case DW_FORM_data4: return 4;
    case DW_FORM_data8: return 8;
    case DW_FORM_data16: return CHECKSUM_SIZE;
    case DW_FORM_line_strp: return offset_size;
    default: return 0;
    }
}

static Attribute read_field(Reader *reader, uint64_t form, uint8_t offset_size)
{
    Attribute field = {.form = (uint32_t)form};
    size_t start = reader->position, size = field_size(form, offset_size);
    if (form == DW_FORM_string)
        read_string(reader);
    else if (form == DW_FORM_udata)
        field.value = read_uleb(reader);
    else if (form == DW_FORM_data16)
        read_bytes(reader, size);
    else if (size)
        field.value = read_le(reader, size);
    else
        reader_fail(reader);
    field.stored = (Bytes){reader->data + start, reader->position - start};
    return field;
}

static SourceFile read_file(const LineHeader *header, Unit *unit, Reader *reader,
                            const SourceFileVec *folders, Arena *arena)
{
    SourceFile file = {.path = ""};
    uint64_t folder = 0;
    for (Reader format = reader_of(header->file_format); reader_left(&format);) {
        uint64_t content = read_uleb(&format);
        Attribute field = read_field(reader, read_uleb(&format), header->offset_size);
        if (content == DW_LNCT_path)
            file.path = attribute_string(unit, &field);
        else if (content == DW_LNCT_directory_index)
            folder = field.value;
        else if (content == DW_LNCT_MD5)
            file.checksum = field.stored;
    }
    file.path = path_in(folders, folder, file.path, arena);
    return file;
}

/* In version 5, a list has a format and a count before it. The header is left with those of the
 * list that is read last, which is that of the files. */
static SourceFileVec read_counted_list(LineHeader *header, Unit *unit, Reader *reader,
                                       const SourceFileVec *folders, Arena *arena)
{
    uint64_t field_count = read_le(reader, 1);
    size_t start = reader->position;
    for (uint64_t i = 0; i < 2 * field_count; i++)
        read_uleb(reader);
    header->file_format = (Bytes){reader->data + start, reader->position - start};
    header->count_position = reader->position;
    uint64_t count = read_uleb(reader);
    header->first_file_position = reader->position;
    if (!field_count)
        reader_fail(reader);
    SourceFileVec list = {0};
    for (; count && !reader->failed; count--) {
        SourceFile file = read_file(header, unit, reader, folders, arena);
        VEC_PUSH(arena, &list, file);
    }
    header->end_of_files = reader->position;
    return list;
}

bool line_header_read_files(LineHeader *header, Unit *unit, Arena *arena)
{
    Reader reader = reader_of(header->bytes);
    reader_seek(&reader, (size_t)(header->operand_counts.data - header->bytes.data)
                             + header->operand_counts.size);
    if (header->version < 5) {
        Attribute folder;
        header->folder =
            entry_find(unit, 0, DW_AT_comp_dir, &folder) ? attribute_string(unit, &folder) : "";
        read_terminated_lists(header, &reader, arena);
        return !reader.failed;
    }
    SourceFileVec folders = read_counted_list(header, unit, &reader, &(SourceFileVec){0}, arena);
    SourceFileVec files = read_counted_list(header, unit, &reader, &folders, arena);
    header->folder = folders.count ? folders.items[0].path : "";
    VEC_APPEND(arena, &header->files, files.items, files.count);
    return !reader.failed && files.count;
}

/* The way from one unit's folder to another's. Reproducible builds make both relative to the top of
 * the sources, and then it leads back up there first. */
static const char *folder_from(const char *own, const char *other, Arena *arena)
{
    if (own[0] == '/' || other[0] == '/')
        return other;
    Buffer way = {.arena = arena};
    for (const char *component = own; *component; component += strspn(component, "/")) {
        size_t length = strcspn(component, "/");
        if (length > 1 || component[0] != '.')
            buffer_puts(&way, "../");
        component += length;
    }
    buffer_puts(&way, other);
    return buffer_text(&way);
}

static uint32_t *number_of_path(NewLineHeader *header, const char *path)
{
    return string_map_slot(header->arena, &header->numbers, path, strlen(path));
}

uint32_t line_header_number(NewLineHeader *header, const LineHeader *owner, uint64_t number)
{
    const LineHeader *old = header->old;
    Arena *arena = header->arena;
    if (owner->bytes.data == old->bytes.data)
        return (uint32_t)number;
    if (number >= owner->files.count || !owner->files.items[number].path[0])
        return 0;
    if (!header->numbers.count)
        for (uint32_t i = 0; i < old->files.count; i++)
            *number_of_path(header, old->files.items[i].path) = i;
    SourceFile file = owner->files.items[number];
    if (strcmp(owner->folder, old->folder) != 0)
        file.path = join_path(folder_from(old->folder, owner->folder, arena), file.path, arena);
    uint32_t *known = number_of_path(header, file.path);
    if (*known == NO_INDEX) {
        *known = (uint32_t)(old->files.count + header->added.count);
        VEC_PUSH(arena, &header->added, file);
    }
    return *known;
}

/* Its folder is number 0. Whatever else the format asks for is unknown, which 0 also says. */
static void write_field(const LineHeader *header, const SourceFile *file, uint64_t content,
                        uint64_t form, Addition *addition)
{
    Buffer *out = &addition->contents[DEBUG_LINE];
    Buffer *strings = &addition->contents[DEBUG_LINE_STR];
    const char *text = content == DW_LNCT_path ? file->path : "";
    size_t size = MAX(field_size(form, header->offset_size), 1);
    if (form == DW_FORM_line_strp) {
        addition_offset(addition, DEBUG_LINE, size, DEBUG_LINE_STR, strings->size);
        buffer_append(strings, text, strlen(text) + 1);
    } else if (form == DW_FORM_string) {
        buffer_append(out, text, strlen(text) + 1);
    } else if (content == DW_LNCT_MD5 && file->checksum.size == size) {
        buffer_append(out, file->checksum.data, size);
    } else {
        memset(buffer_extend(out, size), 0, size);
    }
}

static void write_file(const LineHeader *header, const SourceFile *file, Addition *addition)
{
    static const uint8_t old_format[] = {DW_LNCT_path,  DW_FORM_string,    DW_LNCT_directory_index,
                                         DW_FORM_udata, DW_LNCT_timestamp, DW_FORM_udata,
                                         DW_LNCT_size,  DW_FORM_udata};
    Reader format = reader_of(header->version >= 5 ? header->file_format
                                                   : (Bytes){old_format, sizeof old_format});
    while (reader_left(&format)) {
        uint64_t content = read_uleb(&format);
        write_field(header, file, content, read_uleb(&format), addition);
    }
}

static void write_with_added_files(const NewLineHeader *header, Addition *addition)
{
    const LineHeader *old = header->old;
    Buffer *out = &addition->contents[DEBUG_LINE];
    size_t copied = 0;
    if (old->version >= 5) {
        buffer_append(out, old->bytes.data, old->count_position);
        buffer_uleb(out, old->files.count + header->added.count);
        copied = old->first_file_position;
    }
    buffer_append(out, old->bytes.data + copied, old->end_of_files - copied);
    VEC_EACH (file, &header->added)
        write_file(old, file, addition);
    buffer_append(out, old->bytes.data + old->end_of_files, old->bytes.size - old->end_of_files);
    size_t position = header_length_position(old);
    store_le(out->data + position, old->offset_size, out->size - position - old->offset_size);
}

void line_table_write(const NewLineHeader *header, Bytes opcodes, Addition *addition)
{
    Buffer *out = &addition->contents[DEBUG_LINE];
    if (header->added.count)
        write_with_added_files(header, addition);
    else
        buffer_append(out, header->old->bytes.data, header->old->bytes.size);
    buffer_append(out, opcodes.data, opcodes.size);
    addition_end_table(addition, DEBUG_LINE, header->old->offset_size);
}
