/* gcc moves the unlikely blocks of a function to another section, as "f.cold". Joining the two lets
 * them be counted and laid out as one. A wrong pairing costs speed, never correctness. */
#include "program/functions/cold_parts.h"

#include "support/map.h"
#include "support/sort.h"

/* The length of the parent's name in "name.cold" or "name.cold.2", or 0. */
static size_t cold_part_stem(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    if (!suffix)
        return 0;
    const char *rest = suffix + strlen(".cold");
    return rest[strspn(rest, ".0123456789")] ? 0 : (size_t)(suffix - name);
}

static uint32_t symbol_distance(const Function *first, const Function *second)
{
    return MAX(first->symbol, second->symbol) - MIN(first->symbol, second->symbol);
}

/* Of local functions that share a name, the parent
 * is the nearest in the symbol table, since that is grouped by file. */
static void pair_by_name(Program *program, Arena *arena)
{
    /* Keeps the search linear in a file where very many local functions have one name. */
    enum { MAX_NAMESAKES = 64 };
    Function *functions = program->functions;
    StringMap parts_by_stem = {0};
    for (uint32_t i = 0; i < program->function_count; i++) {
        size_t length = cold_part_stem(functions[i].name);
        if (!length || functions[i].symbol == NO_INDEX)
            continue;
        uint32_t *first = string_map_slot(arena, &parts_by_stem, functions[i].name, length);
        functions[i].next_part = *first;
        *first = i;
    }
    for (uint32_t i = 0; parts_by_stem.count && i < program->function_count; i++) {
        const Function *parent = &functions[i];
        uint32_t part = string_map_get(&parts_by_stem, parent->name, strlen(parent->name));
        for (int tried = 0; part != NO_INDEX && tried < MAX_NAMESAKES; tried++) {
            Function *cold = &functions[part];
            if (cold->parent == NO_INDEX
                || symbol_distance(cold, parent) < symbol_distance(cold, &functions[cold->parent]))
                cold->parent = i;
            part = cold->next_part;
        }
    }
}

static bool branches_to(const Program *program, const Function *from, Range targets)
{
    Insn insn;
    for (size_t at = 0; at < from->size; at += insn.size) {
        Bytes code = {from->code + at, from->size - at};
        if (!program->isa->decode(program->decoders[0], code, from->address + at, &insn))
            return false;
        if (insn.use == USE_CONTROL && !insn_is_call(&insn)
            && range_contains(targets, insn_target(&insn)))
            return true;
    }
    return false;
}

/* `part` has the FDE that follows that of `function`. */
static bool is_part_of(const Program *program, const Function *part, const Function *function)
{
    if (part->symbol != NO_INDEX)
        return false; /* one that has a name is paired by that */
    if (part->fde->cie->is_signal_frame)
        return false; /* it is returned to, and belongs to no function */
    if (function->is_continuation || function->parent != NO_INDEX)
        return false; /* a cold part has no cold part of its own */
    if (part->is_continuation)
        return true;
    /* With no frame it looks like a function, and the next in the section most likely is one. */
    Range inside = {function->address + 1, function_range(function).end};
    return part != function + 1
           && (branches_to(program, part, inside)
               || branches_to(program, function, function_range(part)));
}

/* gcc writes the FDE of a cold part right after that of its function. */
static void pair_by_record_order(Program *program, Arena *arena)
{
    typedef struct {
        uint64_t offset, function;
    } RecordPlace;
    Function *functions = program->functions;
    bool has_unnamed = false;
    for (size_t i = 0; i < program->function_count; i++)
        has_unnamed |= function_is_unnamed(&functions[i]);
    VEC(RecordPlace) places = {0};
    for (size_t i = 0; has_unnamed && i < program->function_count; i++) {
        const Fde *fde = functions[i].fde;
        if (fde && fde->start == functions[i].address && functions[i].pin != PIN_STUB)
            VEC_PUSH(arena, &places,
                     (RecordPlace){image_offset_of(program->image, fde->instructions.data), i});
    }
    SORT_BY(arena, places.items, places.count, offset);
    for (size_t i = 1; i < places.count; i++) {
        Function *part = &functions[places.items[i].function];
        if (is_part_of(program, part, &functions[places.items[i - 1].function]))
            part->parent = (uint32_t)places.items[i - 1].function;
    }
    VEC_RELEASE(arena, &places);
}

static void link_parts(Program *program)
{
    Function *functions = program->functions;
    for (uint32_t i = 0; i < program->function_count; i++)
        functions[i].next_part = NO_INDEX;
    for (size_t i = program->function_count; i--;) {
        if (functions[i].parent == NO_INDEX)
            continue;
        functions[i].next_part = functions[functions[i].parent].next_part;
        functions[functions[i].parent].next_part = (uint32_t)i;
    }
}

void join_cold_parts(Program *program, Arena *arena)
{
    for (size_t i = 0; i < program->function_count; i++)
        program->functions[i].parent = NO_INDEX;
    pair_by_name(program, arena);
    pair_by_record_order(program, arena);
    link_parts(program);
}

void separate_address_taken_parts(Program *program)
{
    for (size_t i = 0; i < program->function_count; i++) {
        Function *part = &program->functions[i];
        if ((part->is_address_taken || part->is_exported) && part->symbol == NO_INDEX
            && !part->is_continuation)
            part->parent = NO_INDEX;
    }
    link_parts(program);
}
