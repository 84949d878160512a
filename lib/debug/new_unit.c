#include "debug/new_unit.h"

#include "debug/attributes.h"
#include "debug/lines.h"
#include "debug/selection.h"
#include "support/sort.h"

typedef struct {
    uint64_t old_start;
    uint32_t fragment;
} InlinedCopy;

typedef struct {
    Writer writer;
    StringMap codes;          /* of abbreviations, by their bytes */
    uint32_t *offsets;        /* by old entry */
    IndexVec open;            /* the entries whose children are being written */
    VEC(InlinedCopy) inlined; /* sorted */
    bool is_in_inlined;
} Tree;

static Mark begin_entry(Writer *writer, uint32_t tag, bool has_children)
{
    writer->shape.size = 0;
    buffer_uleb(&writer->shape, tag);
    buffer_le(&writer->shape, 1, has_children);
    return addition_mark(writer->addition, DEBUG_INFO);
}

static void end_entry(Tree *tree, Mark mark)
{
    Addition *addition = tree->writer.addition;
    Buffer *shape = &tree->writer.shape;
    buffer_le(shape, 2, 0);
    uint32_t code = string_map_get(&tree->codes, (const char *)shape->data, shape->size);
    if (code == NO_INDEX) {
        code = (uint32_t)tree->codes.count + 1;
        const char *key = arena_copy(addition->arena, shape->data, shape->size, 1);
        *string_map_slot(addition->arena, &tree->codes, key, shape->size) = code;
        buffer_uleb(&addition->parts[DEBUG_ABBREV], code);
        buffer_append(&addition->parts[DEBUG_ABBREV], shape->data, shape->size);
    }
    addition_insert_uleb(addition, mark, code);
}

static void write_entry(Tree *tree, uint32_t entry, bool has_children)
{
    Writer *writer = &tree->writer;
    const Abbreviation *shape = entry_shape(writer->unit, entry);
    bool is_whole = writer->takes[entry] == TAKE_WHOLE;
    bool has_code = shape->has_address && !tag_is_place(shape->tag);
    Mark mark = begin_entry(writer, shape->tag, has_children);
    tree->offsets[entry] = (uint32_t)mark.position;

    Attribute attribute;
    for (Attributes all = entry_attributes(writer->unit, entry);
         attributes_next(&all, &attribute);) {
        bool gives_code = attribute.name == DW_AT_low_pc || attribute.name == DW_AT_high_pc
                          || attribute.name == DW_AT_ranges;
        if (is_whole ? !(has_code && gives_code) : attribute_names_entry(attribute.name))
            translate_attribute(writer, writer->unit, shape->tag, &attribute);
    }
    if (has_code && (is_whole || shape->tag != DW_TAG_subprogram))
        write_code_of(writer, entry);
    else if (!is_whole && !tag_is_namespace(shape->tag) && shape->tag != DW_TAG_lexical_block)
        write_attribute(writer, DW_AT_declaration, DW_FORM_flag_present);
    end_entry(tree, mark);
}

static bool is_written_in_place(Tree *tree, uint32_t entry)
{
    Writer *writer = &tree->writer;
    const Abbreviation *shape = entry_shape(writer->unit, entry);
    if (tree->is_in_inlined
        && (tag_is_place(shape->tag)
            || (shape->has_address
                && !entry_has_copies(writer->unit, entry, writer->copies, &writer->old_ranges))))
        return false;
    return writer->takes[entry] && !entry_is_hoisted(writer->unit, entry);
}

static bool has_written_child(Tree *tree, uint32_t parent)
{
    const Entry *entries = tree->writer.unit->entries.items;
    for (uint32_t child = parent + 1; child < entries[parent].end; child = entries[child].end)
        if (is_written_in_place(tree, child))
            return true;
    return false;
}

static void write_subtree(Tree *tree, uint32_t top);

/* An inlined copy unwinds as a frame of its own, so it is another instance of its function. As an
 * inlined subroutine it would make debuggers show the caller twice. These are written first, so
 * that references lead to the function's own copy. */
/* NOLINTNEXTLINE(misc-no-recursion): one level */
static void write_inlined_copies(Tree *tree, uint32_t entry)
{
    Writer *writer = &tree->writer;
    const Abbreviation *shape = entry_shape(writer->unit, entry);
    if (!tree->inlined.count || tree->is_in_inlined || shape->tag != DW_TAG_subprogram
        || !shape->has_address || writer->takes[entry] != TAKE_WHOLE)
        return;
    const Copies *own = writer->copies;
    entry_ranges(writer->unit, entry, &writer->old_ranges, own->arena);
    uint64_t start = writer->old_ranges.count ? writer->old_ranges.items->start : 0;
    tree->is_in_inlined = true;
    for (size_t at = LOWER_BOUND(tree->inlined.items, tree->inlined.count, old_start, start);
         at < tree->inlined.count && tree->inlined.items[at].old_start == start; at++) {
        Copies copy;
        copies_build(own->map, (IndexVec){&tree->inlined.items[at].fragment, 1, 1}, own->arena,
                     &copy);
        writer->copies = &copy;
        write_subtree(tree, entry);
        writer->copies = own;
    }
    tree->is_in_inlined = false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void write_subtree(Tree *tree, uint32_t top)
{
    size_t depth = tree->open.count;
    Addition *addition = tree->writer.addition;
    const Entry *entries = tree->writer.unit->entries.items;
    for (uint32_t entry = top; entry < entries[top].end;) {
        bool is_written = entry == top || is_written_in_place(tree, entry);
        bool descends = is_written && has_written_child(tree, entry);
        if (is_written) {
            write_inlined_copies(tree, entry);
            write_entry(tree, entry, descends);
        }
        if (descends)
            VEC_PUSH(addition->arena, &tree->open, entry);
        entry = descends ? entry + 1 : entries[entry].end;
        for (; tree->open.count > depth && entries[*VEC_LAST(&tree->open)].end <= entry;
             tree->open.count--)
            buffer_le(&addition->parts[DEBUG_INFO], 1, 0);
    }
}

static bool is_top_level(const Writer *writer, uint32_t entry)
{
    return writer->takes[entry]
           && (writer->unit->entries.items[entry].parent == 0
               || entry_is_hoisted(writer->unit, entry));
}

static void write_header(const Writer *writer)
{
    Buffer *out = &writer->addition->parts[DEBUG_INFO];
    addition_begin_table(writer->addition, DEBUG_INFO, writer->offset_size);
    buffer_le(out, 2, writer->version);
    if (writer->version >= 5) {
        buffer_le(out, 1, DW_UT_compile);
        buffer_le(out, 1, ADDRESS_SIZE);
    }
    addition_offset(writer->addition, DEBUG_INFO, writer->offset_size, DEBUG_ABBREV, 0);
    if (writer->version < 5)
        buffer_le(out, 1, ADDRESS_SIZE);
}

/* Macros can be shared with the old unit, unless they need its table of strings. */
static void write_macros(Writer *writer)
{
    static const uint32_t names[] = {DW_AT_macros, DW_AT_GNU_macros, DW_AT_macro_info};
    Unit *unit = writer->unit;
    Attribute macros;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!unit->is_split && !unit->bases[DEBUG_STR_OFFSETS]
            && entry_find(unit, 0, names[i], &macros))
            buffer_le(write_attribute(writer, names[i], DW_FORM_sec_offset), writer->offset_size,
                      macros.value);
}

static void write_root(Tree *tree, Unit *skeleton, const RangeVec *code, bool has_children)
{
    static const uint32_t kept[] = {DW_AT_producer, DW_AT_language, DW_AT_name, DW_AT_comp_dir,
                                    DW_AT_identifier_case};
    Writer *writer = &tree->writer;
    Mark mark = begin_entry(writer, DW_TAG_compile_unit, has_children);
    tree->offsets[0] = (uint32_t)mark.position;
    Attribute attribute;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (entry_find(skeleton, 0, kept[i], &attribute))
            translate_attribute(writer, skeleton, DW_TAG_compile_unit, &attribute);
        else if (entry_find(writer->unit, 0, kept[i], &attribute))
            translate_attribute(writer, writer->unit, DW_TAG_compile_unit, &attribute);
    }
    buffer_le(write_attribute(writer, DW_AT_low_pc, DW_FORM_addr), ADDRESS_SIZE, 0);
    write_ranges(writer, code);
    if (entry_find(skeleton, 0, DW_AT_stmt_list, &attribute)) {
        lines_write(skeleton, attribute.value, writer->copies,
                    &writer->addition->parts[DEBUG_LINE]);
        write_attribute(writer, DW_AT_stmt_list, DW_FORM_sec_offset);
        addition_offset(writer->addition, DEBUG_INFO, writer->offset_size, DEBUG_LINE, 0);
    }
    write_macros(writer);
    end_entry(tree, mark);
}

/* Sets the inlined copies apart from the rest, which it returns. */
static const Copies *without_inlined(Tree *tree, const Copies *all)
{
    IndexVec others = {0};
    VEC_EACH (index, &all->fragments) {
        const Fragment *fragment = &all->map->fragments[*index];
        if (fragment_return_site(all->map, fragment))
            VEC_PUSH(all->arena, &tree->inlined, (InlinedCopy){fragment->old.start, *index});
        else
            VEC_PUSH(all->arena, &others, *index);
    }
    if (!tree->inlined.count)
        return all;
    SORT_BY(all->arena, tree->inlined.items, tree->inlined.count, old_start);
    Copies *rest = ARENA_NEW(all->arena, Copies, 1);
    copies_build(all->map, others, all->arena, rest);
    return rest;
}

static void write_entries(Tree *tree, Unit *skeleton, const RangeVec *code)
{
    Addition *addition = tree->writer.addition;
    IndexVec tops = {0};
    for (uint32_t entry = 1; entry < tree->writer.unit->entries.count; entry++)
        if (is_top_level(&tree->writer, entry))
            VEC_PUSH(addition->arena, &tops, entry);
    write_root(tree, skeleton, code, tops.count);
    tree->writer.copies = without_inlined(tree, tree->writer.copies);
    VEC_EACH (top, &tops)
        write_subtree(tree, *top);
    if (tops.count)
        buffer_le(&addition->parts[DEBUG_INFO], 1, 0);
    buffer_le(&addition->parts[DEBUG_ABBREV], 1, 0);
}

static void write_address_ranges(const Writer *writer, const RangeVec *code)
{
    enum { VERSION = 2, PAIR_SIZE = 2 * ADDRESS_SIZE };
    Buffer *out = &writer->addition->parts[DEBUG_ARANGES];
    addition_begin_table(writer->addition, DEBUG_ARANGES, writer->offset_size);
    buffer_le(out, 2, VERSION);
    addition_offset(writer->addition, DEBUG_ARANGES, writer->offset_size, DEBUG_INFO, 0);
    buffer_le(out, 1, ADDRESS_SIZE);
    buffer_le(out, 1, 0);
    buffer_align(out, PAIR_SIZE, 0);
    VEC_EACH (range, code) {
        buffer_le(out, ADDRESS_SIZE, range->start);
        buffer_le(out, ADDRESS_SIZE, range->end - range->start);
    }
    buffer_le(out, PAIR_SIZE, 0);
}

bool new_unit_write(Unit *skeleton, Unit *unit, const Copies *copies, Addition *addition)
{
    const uint8_t *takes = select_entries(unit, copies);
    Tree tree = {
        .writer = {unit, takes, copies, addition, MAX(unit->version, 4), unit->offset_size,
                   .shape = {.arena = addition->arena},
                   .expressions = {.unit = unit, .takes = takes, .addition = addition}},
        .offsets = ARENA_NEW(addition->arena, uint32_t, unit->entries.count),
    };
    RangeVec code = {0};
    copies_of(copies, &(Range){0, UINT64_MAX}, 1, &code);
    write_header(&tree.writer);
    write_entries(&tree, skeleton, &code);
    /* A table that listed only the new units would hide the old ones from some readers. */
    if (skeleton->sections->of[DEBUG_ARANGES].size)
        write_address_ranges(&tree.writer, &code);

    static const DebugPart tables[] = {DEBUG_INFO, DEBUG_ARANGES, DEBUG_RNGLISTS, DEBUG_LOCLISTS};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (addition->parts[tables[i]].size)
            addition_end_table(addition, tables[i], unit->offset_size);
    return !unit->damaged && !skeleton->damaged && addition->parts[DEBUG_INFO].size < UINT32_MAX
           && addition_resolve_entries(addition, tree.offsets);
}
