#include "debug/selection.h"

/* Far deeper than compilers nest entries. It bounds each walk towards the root of a unit. */
enum { MAX_DEPTH = 1024 };

typedef struct {
    Unit *unit;
    const Copies *copies;
    uint8_t *takes;
    IndexVec pending;
    RangeVec ranges;
} Selector;

bool attribute_names_entry(uint32_t name)
{
    return name == DW_AT_name || name == DW_AT_linkage_name || name == DW_AT_MIPS_linkage_name
           || name == DW_AT_specification || name == DW_AT_abstract_origin
           || name == DW_AT_signature || name == DW_AT_export_symbols || name == DW_AT_external;
}

bool entry_is_hoisted(const Unit *unit, uint32_t entry)
{
    const Abbreviation *shape = entry_shape(unit, entry);
    if (shape->tag != DW_TAG_subprogram || !shape->has_address)
        return false;
    for (unsigned depth = 0; depth < MAX_DEPTH && entry; depth++) {
        entry = unit->entries.items[entry].parent;
        if (entry && entry_shape(unit, entry)->tag == DW_TAG_subprogram)
            return true;
    }
    return false;
}

bool entry_is_static_variable(Unit *unit, uint32_t entry)
{
    uint32_t parent = unit->entries.items[entry].parent;
    Attribute found;
    if (entry_shape(unit, entry)->tag != DW_TAG_variable)
        return false;
    if (parent != 0 && !tag_is_namespace(entry_shape(unit, parent)->tag))
        return false; /* it belongs to a function or a type */
    if (entry_find(unit, entry, DW_AT_external, &found))
        return false; /* other files see it too */
    return entry_find(unit, entry, DW_AT_location, &found)
           && entry_find(unit, entry, DW_AT_name, &found);
}

bool entry_has_copies(Unit *unit, uint32_t entry, const Copies *copies, RangeVec *ranges)
{
    entry_ranges(unit, entry, ranges, copies->arena);
    VEC_EACH (range, ranges)
        if (copies_overlap(copies, *range))
            return true;
    return false;
}

uint64_t translate_place(const Copies *copies, uint32_t tag, const Attribute *attribute)
{
    if (attribute->name == DW_AT_call_return_pc || tag == DW_TAG_GNU_call_site)
        return copies_end_of(copies, attribute->value);
    return copies_start_of(copies, (Range){attribute->value, attribute->value + 1});
}

static bool has_copy(Selector *selector, uint32_t entry)
{
    uint32_t tag = entry_shape(selector->unit, entry)->tag;
    if (tag_is_place(tag)) {
        Attribute attribute;
        for (Attributes all = entry_attributes(selector->unit, entry);
             attributes_next(&all, &attribute);)
            if (attribute.kind == VALUE_ADDRESS)
                return translate_place(selector->copies, tag, &attribute);
        return false;
    }
    return entry_has_copies(selector->unit, entry, selector->copies, &selector->ranges);
}

static void take(Selector *selector, uint32_t entry, Take how)
{
    if (selector->takes[entry] >= how)
        return;
    selector->takes[entry] = how;
    VEC_PUSH(selector->copies->arena, &selector->pending, entry);
}

static bool lacks_copy(Selector *selector, uint32_t entry)
{
    return entry_shape(selector->unit, entry)->has_address && !has_copy(selector, entry);
}

static bool tag_is_aggregate(uint32_t tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static void take_children(Selector *selector, uint32_t parent)
{
    const Entry *entries = selector->unit->entries.items;
    for (uint32_t child = parent + 1; child < entries[parent].end; child = entries[child].end) {
        uint32_t tag = entry_shape(selector->unit, child)->tag;
        Attribute origin;
        if (tag == DW_TAG_subprogram || tag_is_aggregate(tag))
            continue;
        if (!lacks_copy(selector, child))
            take(selector, child, TAKE_WHOLE);
        /* gdb gives a scope the variables of each abstract block that it has no instance of. */
        else if (tag == DW_TAG_lexical_block
                 && entry_find(selector->unit, parent, DW_AT_abstract_origin, &origin))
            take(selector, child, TAKE_NAME);
    }
}

static bool has_variable_bound(Unit *unit, uint32_t array)
{
    const Entry *entries = unit->entries.items;
    for (uint32_t child = array + 1; child < entries[array].end; child = entries[child].end) {
        Attribute bound;
        for (Attributes all = entry_attributes(unit, child); attributes_next(&all, &bound);)
            if (bound.kind == VALUE_REFERENCE
                && (bound.name == DW_AT_lower_bound || bound.name == DW_AT_upper_bound
                    || bound.name == DW_AT_count))
                return true;
    }
    return false;
}

/* The size of a variable-length array is in a variable, whose old locations are of no use. */
static bool type_depends_on_code(Unit *unit, uint32_t type)
{
    /* Enough for a typedef and a few qualifiers. It also ends a cycle in damaged data. */
    enum { MAX_QUALIFIERS = 6 };
    for (unsigned depth = 0; depth < MAX_QUALIFIERS && type != NO_INDEX; depth++) {
        uint32_t tag = entry_shape(unit, type)->tag;
        if (tag == DW_TAG_array_type && has_variable_bound(unit, type))
            return true;
        Attribute inner;
        if (tag_is_aggregate(tag) || !entry_find(unit, type, DW_AT_type, &inner)
            || inner.kind != VALUE_REFERENCE)
            return false;
        type = unit_entry_at(unit, inner.value);
    }
    return false;
}

static void follow(Selector *selector, const Attribute *reference)
{
    Unit *unit = selector->unit;
    uint32_t target = unit_entry_at(unit, reference->value);
    if (target == NO_INDEX || selector->takes[target] == TAKE_WHOLE)
        return;
    const Abbreviation *shape = entry_shape(unit, target);
    if (!unit_can_be_referred_to(unit)) {
        bool only_name = tag_is_namespace(shape->tag) || lacks_copy(selector, target);
        take(selector, target, only_name ? TAKE_NAME : TAKE_WHOLE);
    } else if (reference->name == DW_AT_abstract_origin || reference->name == DW_AT_specification) {
        if (shape->tag == DW_TAG_subprogram && !shape->has_address)
            take(selector, target, TAKE_WHOLE);
    } else if (reference->name == DW_AT_type && type_depends_on_code(unit, target)) {
        take(selector, target, TAKE_WHOLE);
    }
}

static void take_what_entry_needs(Selector *selector, uint32_t entry)
{
    Unit *unit = selector->unit;
    bool is_whole = selector->takes[entry] == TAKE_WHOLE;
    if (!entry_is_hoisted(unit, entry))
        take(selector, unit->entries.items[entry].parent, TAKE_NAME);
    Attribute attribute;
    for (Attributes all = entry_attributes(unit, entry); attributes_next(&all, &attribute);)
        if (attribute.kind == VALUE_REFERENCE && attribute.name != DW_AT_sibling
            && (is_whole || attribute_names_entry(attribute.name)))
            follow(selector, &attribute);
    if (is_whole)
        take_children(selector, entry);
}

/* Whether the new unit needs an entry even if no copy refers to it. It needs the base types, since
 * an expression can name only those of its own unit. It needs the imports and the static variables,
 * or a name that several files use could be found in the wrong one. Those of an inlined callee's
 * file are left out for the same reason. */
static bool is_always_needed(const Selector *selector, uint32_t entry, uint32_t tag)
{
    Unit *unit = selector->unit;
    uint32_t parent = unit->entries.items[entry].parent;
    if (tag == DW_TAG_base_type)
        return parent == 0;
    if (selector->copies->are_inlined)
        return false;
    if (tag == DW_TAG_imported_module || tag == DW_TAG_imported_unit)
        return parent == 0;
    return entry_is_static_variable(unit, entry);
}

uint8_t *select_entries(Unit *unit, const Copies *copies)
{
    Selector selector = {unit, copies,
                         .takes = ARENA_NEW(copies->arena, uint8_t, unit->entries.count)};
    selector.takes[0] = TAKE_WHOLE;
    for (uint32_t entry = 1; entry < unit->entries.count; entry++) {
        const Abbreviation *shape = entry_shape(unit, entry);
        if (shape->tag == DW_TAG_subprogram ? shape->has_address && has_copy(&selector, entry)
                                            : is_always_needed(&selector, entry, shape->tag))
            take(&selector, entry, TAKE_WHOLE);
    }
    while (selector.pending.count)
        take_what_entry_needs(&selector, selector.pending.items[--selector.pending.count]);
    return selector.takes;
}
