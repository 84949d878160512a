#include "debug/unit.h"

enum { VARIABLE_SIZE = -1 };

Reader read_with_length(Reader *reader, uint8_t *offset_size)
{
    size_t start = reader->position;
    *offset_size = 4;
    uint64_t length = read_le(reader, 4);
    if (length == UINT32_MAX) {
        *offset_size = 8;
        length = read_le(reader, 8);
    }
    size_t length_size = reader->position - start;
    read_bytes(reader, length);
    if (reader->failed)
        return (Reader){.failed = true};
    return (Reader){reader->data + start, reader->position - start, length_size, false};
}

bool unit_read_header(const DebugSections *sections, Reader *info, Unit *unit)
{
    *unit = (Unit){.sections = sections, .offset = info->position};
    Reader reader = read_with_length(info, &unit->offset_size);
    unit->bytes = (Bytes){reader.data, reader.size};
    uint64_t version = read_le(&reader, 2);
    uint64_t type = version >= 5 ? read_le(&reader, 1) : DW_UT_compile;
    uint64_t address_size = version >= 5 ? read_le(&reader, 1) : 0;
    unit->abbreviations_offset = read_le(&reader, unit->offset_size);
    if (version < 5)
        address_size = read_le(&reader, 1);
    bool has_id = type == DW_UT_skeleton || type == DW_UT_split_compile;
    if (has_id)
        unit->split_id = read_le(&reader, 8);
    unit->version = (uint8_t)version;
    unit->root_offset = reader.position;
    unit->damaged = reader.failed || version < 2 || version > 5 || address_size != ADDRESS_SIZE
                    || reader.size >= NO_INDEX;
    return !unit->damaged && (has_id || type == DW_UT_compile || type == DW_UT_partial);
}

Reader unit_reader(const Unit *unit, DebugSectionId section_id, uint64_t offset)
{
    Reader reader = reader_of(unit->sections->of[section_id]);
    reader_seek(&reader, offset);
    return reader;
}

static uint64_t table_item(Unit *unit, DebugSectionId section_id, uint64_t index, size_t item_size)
{
    Reader reader = unit_reader(unit, section_id, unit->bases[section_id] + index * item_size);
    uint64_t item = read_le(&reader, item_size);
    unit->damaged |= reader.failed;
    return item;
}

uint64_t unit_address_at(Unit *unit, uint64_t index)
{
    return table_item(unit, DEBUG_ADDR, index, ADDRESS_SIZE);
}

static int form_size(const Unit *unit, uint32_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const: return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1: return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2: return 2;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4: return 4;
    case DW_FORM_addr:
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8: return 8;
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4: return (int)form - DW_FORM_strx1 + 1;
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4: return (int)form - DW_FORM_addrx1 + 1;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt: return unit->offset_size;
    case DW_FORM_ref_addr: return unit->version == 2 ? ADDRESS_SIZE : unit->offset_size;
    default: return VARIABLE_SIZE;
    }
}

static void read_block(Reader *reader, uint64_t size, Attribute *attribute)
{
    attribute->kind = VALUE_BLOCK;
    attribute->block = read_bytes(reader, size);
}

static void read_variable_form(Reader *reader, Attribute *attribute)
{
    switch (attribute->form) {
    case DW_FORM_block1: read_block(reader, read_le(reader, 1), attribute); break;
    case DW_FORM_block2: read_block(reader, read_le(reader, 2), attribute); break;
    case DW_FORM_block4: read_block(reader, read_le(reader, 4), attribute); break;
    case DW_FORM_block:
    case DW_FORM_exprloc: read_block(reader, read_uleb(reader), attribute); break;
    case DW_FORM_data16: read_bytes(reader, 16); break;
    case DW_FORM_string: read_string(reader); break;
    case DW_FORM_sdata: attribute->value = (uint64_t)read_sleb(reader); break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index: attribute->value = read_uleb(reader); break;
    default: reader_fail(reader);
    }
}

static void read_attribute(const Unit *unit, Reader *reader, const AttributeSpec *spec,
                           Attribute *attribute)
{
    *attribute = (Attribute){spec->name, spec->form, .value = (uint64_t)spec->implicit_value};
    if (attribute->form == DW_FORM_indirect)
        attribute->form = (uint32_t)read_uleb(reader);
    size_t start = reader->position;
    int size = form_size(unit, attribute->form);
    if (size == VARIABLE_SIZE)
        read_variable_form(reader, attribute);
    else if (size)
        attribute->value = read_le(reader, (size_t)size);
    attribute->stored = (Bytes){reader->data + start, reader->position - start};
}

static void resolve(Unit *unit, Attribute *attribute)
{
    uint64_t value = attribute->value;
    DebugSectionId lists = attribute->form == DW_FORM_loclistx ? DEBUG_LOCLISTS : DEBUG_RNGLISTS;
    switch (attribute->form) {
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        attribute->value = unit_address_at(unit, value);
        __attribute__((fallthrough));
    case DW_FORM_addr: attribute->kind = VALUE_ADDRESS; break;
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata: attribute->value += unit->offset; __attribute__((fallthrough));
    case DW_FORM_ref_addr: attribute->kind = VALUE_REFERENCE; break;
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        attribute->value = table_item(unit, DEBUG_STR_OFFSETS, value, unit->offset_size);
        __attribute__((fallthrough));
    case DW_FORM_strp: attribute->kind = VALUE_STRING; break;
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
        attribute->value = unit->bases[lists] + table_item(unit, lists, value, unit->offset_size);
        __attribute__((fallthrough));
    case DW_FORM_sec_offset: attribute->kind = VALUE_OFFSET; break;
    default: break;
    }
}

Attributes entry_attributes(Unit *unit, uint32_t entry)
{
    const Abbreviation *shape = entry_shape(unit, entry);
    Attributes attributes = {unit, reader_of(unit->bytes), shape->first_spec,
                             shape->first_spec + shape->spec_count};
    reader_seek(&attributes.reader, unit->entries.items[entry].offset);
    read_uleb(&attributes.reader);
    return attributes;
}

static bool next_unresolved(Attributes *attributes, Attribute *attribute)
{
    if (attributes->next_spec == attributes->end_spec)
        return false;
    const Unit *unit = attributes->unit;
    read_attribute(unit, &attributes->reader, &unit->specs.items[attributes->next_spec++],
                   attribute);
    return true;
}

bool attributes_next(Attributes *attributes, Attribute *attribute)
{
    if (!next_unresolved(attributes, attribute))
        return false;
    resolve(attributes->unit, attribute);
    return true;
}

bool entry_find(Unit *unit, uint32_t entry, uint32_t name, Attribute *attribute)
{
    for (Attributes all = entry_attributes(unit, entry); next_unresolved(&all, attribute);) {
        if (attribute->name == name) {
            resolve(unit, attribute);
            return true;
        }
    }
    return false;
}

const char *attribute_string(Unit *unit, const Attribute *attribute)
{
    Reader reader = reader_of(attribute->stored);
    if (attribute->kind == VALUE_STRING)
        reader = unit_reader(unit, DEBUG_STR, attribute->value);
    else if (attribute->form == DW_FORM_line_strp)
        reader = unit_reader(unit, DEBUG_LINE_STR, attribute->value);
    else if (attribute->form != DW_FORM_string)
        return "";
    const char *text = read_string(&reader);
    unit->damaged |= reader.failed;
    return text;
}

/* Reads what follows an abbreviation's code. */
static Abbreviation read_abbreviation(Unit *unit, Reader *reader, Arena *arena)
{
    /* Far more than DWARF allows an entry to use. It bounds the work for each entry. */
    enum { MAX_ATTRIBUTES = 256 };
    Abbreviation shape = {(uint32_t)read_uleb(reader), .first_spec = (uint32_t)unit->specs.count};
    shape.has_children = read_le(reader, 1);
    for (;;) {
        AttributeSpec spec = {.name = (uint32_t)read_uleb(reader)};
        spec.form = (uint32_t)read_uleb(reader);
        if (!spec.name && !spec.form)
            return shape;
        if (spec.form == DW_FORM_implicit_const)
            spec.implicit_value = read_sleb(reader);
        if (++shape.spec_count > MAX_ATTRIBUTES)
            reader_fail(reader);
        VEC_PUSH(arena, &unit->specs, spec);
        int size = form_size(unit, spec.form);
        bool varies = size == VARIABLE_SIZE || shape.fixed_size == NO_INDEX;
        shape.fixed_size = varies ? NO_INDEX : shape.fixed_size + (uint32_t)size;
        shape.has_address |= spec.name == DW_AT_low_pc || spec.name == DW_AT_ranges
                             || spec.name == DW_AT_call_return_pc || spec.name == DW_AT_call_pc;
    }
}

/* Reads on in the table only as far as it must: units may share one that is very long. */
static uint32_t find_abbreviation(Unit *unit, Reader *table, uint64_t code, Arena *arena)
{
    if (!unit->abbreviation_codes.count && code <= unit->abbreviations.count)
        return (uint32_t)code - 1;
    uint32_t index = int_map_get(&unit->abbreviation_codes, code);
    while (index == NO_INDEX) {
        uint64_t next_code = read_uleb(table);
        Abbreviation shape = read_abbreviation(unit, table, arena);
        if (!next_code || table->failed)
            return NO_INDEX;
        uint32_t next = (uint32_t)unit->abbreviations.count;
        VEC_PUSH(arena, &unit->abbreviations, shape);
        if (next_code != next + 1 && !unit->abbreviation_codes.count)
            for (uint32_t i = 0; i < next; i++)
                *int_map_slot(arena, &unit->abbreviation_codes, i + 1) = i;
        if (next_code != next + 1 || unit->abbreviation_codes.count)
            *int_map_slot(arena, &unit->abbreviation_codes, next_code) = next;
        if (next_code == code)
            index = next;
    }
    return index;
}

static void skip_attributes(const Unit *unit, Reader *reader, const Abbreviation *shape)
{
    if (shape->fixed_size != NO_INDEX) {
        read_bytes(reader, shape->fixed_size);
        return;
    }
    Attribute skipped;
    for (uint32_t i = 0; i < shape->spec_count; i++)
        read_attribute(unit, reader, &unit->specs.items[shape->first_spec + i], &skipped);
}

static void read_tree(Unit *unit, size_t most_entries, Arena *arena)
{
    Reader table = unit_reader(unit, DEBUG_ABBREV, unit->abbreviations_offset);
    Reader reader = reader_of(unit->bytes);
    reader_seek(&reader, unit->root_offset);
    uint32_t parent = NO_INDEX;
    do {
        uint32_t index = (uint32_t)unit->entries.count;
        Entry entry = {.offset = (uint32_t)reader.position, .parent = parent, .end = index + 1};
        /* Some producers leave out the zeros that end the last lists of children. */
        uint64_t code = reader_left(&reader) ? read_uleb(&reader) : 0;
        if (!code && parent != NO_INDEX) {
            unit->entries.items[parent].end = index;
            parent = unit->entries.items[parent].parent;
            continue;
        }
        entry.abbreviation = code ? find_abbreviation(unit, &table, code, arena) : NO_INDEX;
        if (entry.abbreviation == NO_INDEX) {
            reader_fail(&reader);
            break;
        }
        VEC_PUSH(arena, &unit->entries, entry);
        const Abbreviation *shape = entry_shape(unit, index);
        skip_attributes(unit, &reader, shape);
        if (shape->has_children)
            parent = index;
    } while (parent != NO_INDEX && unit->entries.count < most_entries);
    unit->damaged |= reader.failed;
}

static void read_bases(Unit *unit)
{
    Attribute attribute;
    for (Attributes all = entry_attributes(unit, 0); next_unresolved(&all, &attribute);) {
        switch (attribute.name) {
        case DW_AT_addr_base:
        case DW_AT_GNU_addr_base: unit->bases[DEBUG_ADDR] = attribute.value; break;
        case DW_AT_str_offsets_base: unit->bases[DEBUG_STR_OFFSETS] = attribute.value; break;
        case DW_AT_rnglists_base: unit->bases[DEBUG_RNGLISTS] = attribute.value; break;
        case DW_AT_loclists_base: unit->bases[DEBUG_LOCLISTS] = attribute.value; break;
        case DW_AT_GNU_ranges_base: unit->bases[DEBUG_RANGES] = attribute.value; break;
        case DW_AT_GNU_dwo_id: unit->split_id = attribute.value; break;
        default: break;
        }
    }
    if (!unit->is_split && entry_find(unit, 0, DW_AT_low_pc, &attribute))
        unit->base_address = attribute.value;
}

static bool read_unit(Unit *unit, size_t most_entries, Arena *arena)
{
    read_tree(unit, most_entries, arena);
    if (!unit->damaged)
        read_bases(unit);
    return !unit->damaged;
}

bool unit_read_root(Unit *unit, Arena *arena)
{
    return read_unit(unit, 1, arena);
}

bool unit_read_entries(Unit *unit, Arena *arena)
{
    return read_unit(unit, SIZE_MAX, arena);
}

uint32_t unit_entry_at(const Unit *unit, uint64_t offset)
{
    uint64_t in_unit = offset - unit->offset;
    size_t low = 0;
    size_t high = in_unit < unit->bytes.size ? unit->entries.count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (unit->entries.items[middle].offset == in_unit)
            return (uint32_t)middle;
        if (unit->entries.items[middle].offset < in_unit)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_INDEX;
}
