/* Ranges of code that a program marks out, in order to checksum them, copy them, or ask whether an
 * address lies in them:
 *
 *     module_begin:  ...functions...  module_end:        hash(module_begin, module_end);
 *
 * Such a range is frozen: none of it is copied, and no byte of it is patched. The markers are
 * labels that are not inside a function. Two belong together if they are named side by side, if
 * their names say so, or if the tracer sees one compared with the other. */
#include "program/functions/runtimes.h"
#include "program/references/collector.h"
#include "program/references/program_bounds.h"
#include "support/map.h"

void collect_bounds(Collector *collector, Range range, bool is_read)
{
    /* The bounds of all the code tell which addresses are the program's, and are seldom read. */
    enum { NEARLY_ALL_PERCENT = 95 };
    Range code = collector->program->code;
    range = (Range){MAX(range.start, code.start), MIN(range.end, code.end)};
    bool is_all =
        range.start < range.end
        && (range.end - range.start) * 100 >= (code.end - code.start) * NEARLY_ALL_PERCENT;
    if (is_all && !is_read)
        collect_kept_range(collector, code, KEEP_PROGRAM_BOUNDS);
    else
        collect_pinned_range(collector, range, PIN_MARKED_RANGE);
}

static void pair_neighbours(Collector *collector, const ReferenceVec *references,
                            uint64_t most_apart)
{
    const Reference *last = NULL;
    VEC_EACH (reference, references) {
        uint64_t target = reference_target(reference);
        if (!bitmap_has(&collector->shared->markers, target))
            continue;
        if (last && reference->site - last->site <= most_apart)
            collect_bounds(
                collector,
                (Range){MIN(target, reference_target(last)), MAX(target, reference_target(last))},
                false);
        last = reference;
    }
}

typedef struct {
    Collector *collector;
    const SymbolTable *table;
    StringMap by_name; /* all symbols but functions */
} MarkerSearch;

static const Elf64_Sym *symbol_named(const MarkerSearch *search, const char *name)
{
    uint32_t index = string_map_get(&search->by_name, name, strlen(name));
    return index == NO_INDEX ? NULL : &search->table->items[index];
}

/* The symbol whose name has "end" or "stop" where this has "start" or "begin". */
static const Elf64_Sym *end_marker_of(const MarkerSearch *search, const char *name)
{
    static const char *const words[][2] = {{"start", "end"}, {"start", "stop"}, {"begin", "end"},
                                           {"Start", "End"}, {"Begin", "End"},  {"START", "END"},
                                           {"BEGIN", "END"}};
    const Elf64_Sym *end = NULL;
    for (size_t i = 0; !end && i < COUNT_OF(words); i++)
        for (const char *word = name; !end && (word = strstr(word, words[i][0])); word++)
            end = symbol_named(search, arena_format(&search->collector->worker->scratch, "%.*s%s%s",
                                                    (int)(word - name), name, words[i][1],
                                                    word + strlen(words[i][0])));
    const Range code = search->collector->program->code;
    return end && end->st_value > code.start && end->st_value <= code.end ? end : NULL;
}

static uint64_t end_of_runtime_range(const MarkerSearch *search, const RuntimeRange *known,
                                     const Elf64_Sym *start)
{
    const Image *image = search->collector->program->image;
    const Elf64_Sym *other = known->size ? symbol_named(search, known->size)
                                         : end_marker_of(search, symbol_name(search->table, start));
    Bytes size = other && known->size ? image_bytes_from(image, other->st_value) : (Bytes){0};
    if (other && (!known->size || size.size >= 4))
        return known->size ? start->st_value + load_le(size.data, 4) : other->st_value;
    return section_range(&image->sections[start->st_shndx]).end;
}

static void weigh_marker(const MarkerSearch *search, const Elf64_Sym *symbol)
{
    Collector *collector = search->collector;
    const Image *image = collector->program->image;
    const char *name = symbol_name(search->table, symbol);
    const RuntimeRange *known = runtime_range_of(name);
    if (known) {
        collect_pinned_range(collector,
                             (Range){symbol->st_value, end_of_runtime_range(search, known, symbol)},
                             known->pin);
        return;
    }
    const Elf64_Sym *end =
        search->table == &image->dynsym || bitmap_has(&collector->shared->named, symbol->st_value)
            ? end_marker_of(search, name)
            : NULL;
    if (end)
        collect_bounds(collector, (Range){symbol->st_value, end->st_value}, false);
}

static bool is_label(const Image *image, const SymbolTable *table, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE && type != STT_OBJECT)
        return false;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= image->section_count)
        return false;                            /* it is in no section */
    return symbol_name(table, symbol)[0] != '$'; /* Arm's mapping symbols are not the program's */
}

static void pair_by_name(Collector *collector, const SymbolTable *table)
{
    const Program *program = collector->program;
    Arena *scratch = &collector->worker->scratch;
    MarkerSearch search = {collector, table, {0}};
    IndexVec starts = {0};
    for (uint32_t i = 0; i < table->count; i++)
        if (is_label(program->image, table, &table->items[i])
            && range_contains(program->code, table->items[i].st_value))
            VEC_PUSH(scratch, &starts, i);
    for (uint32_t i = 0; starts.count && i < table->count; i++) {
        const Elf64_Sym *symbol = &table->items[i];
        const char *name = symbol_name(table, symbol);
        if (is_label(program->image, table, symbol)
            && (symbol->st_value <= program->code.end || symbol->st_size <= 4))
            *string_map_slot(scratch, &search.by_name, name, strlen(name)) = i;
    }
    VEC_EACH (index, &starts)
        weigh_marker(&search, &table->items[*index]);
    arena_reset(scratch);
}

/* The linker offers __start_NAME and __stop_NAME for each section whose name is a C identifier, and
 * those symbols leave no trace in a stripped file. A linker script may mark out any section, which
 * shows when something names its end. */
static bool has_bounds(const Collector *collector, const Section *section)
{
    static const char IDENTIFIER[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const Program *program = collector->program;
    uint64_t end = section_range(section).end;
    if (!section->name[strspn(section->name, IDENTIFIER)])
        return true;
    return bitmap_has(&collector->shared->entered, end) && !is_bound_of_program(program, end)
           && strcmp(section->name, ".text") != 0 && !image_section_at(program->image, end);
}

void collect_marked_ranges(Collector *collector)
{
    enum { NEAR_IN_CODE = 128, NEAR_IN_DATA = 16 };
    const Image *image = collector->program->image;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (section_is_code(section) && has_bounds(collector, section))
            collect_pinned_range(collector, section_range(section), PIN_MARKED_RANGE);
    for (const Elf64_Phdr *segment = image->segments;
         segment < image->segments + image->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && segment->p_flags & PF_X)
            collect_pinned_range(collector,
                                 (Range){segment->p_vaddr, segment->p_vaddr + segment->p_memsz},
                                 PIN_WRITABLE);
    pair_by_name(collector, &image->symtab);
    pair_by_name(collector, &image->borrowed);
    pair_by_name(collector, &image->dynsym);
    pair_neighbours(collector, &collector->shared->takers, NEAR_IN_CODE);
    pair_neighbours(collector, &collector->shared->pointers, NEAR_IN_DATA);
}
