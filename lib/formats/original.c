#include "formats/original.h"

#include "elf/address_map.h"
#include "elf/debug_symbols.h"
#include "support/sort.h"

#include <ctype.h>

/* The indices of the symbols that rivet has added; empty for an output of the first release. */
static Range added_symbols(const SymbolTable *table)
{
    size_t locals = table->section ? MIN(table->section->header->sh_info, table->count) : 0;
    for (size_t i = locals; i--;)
        if (ELF64_ST_TYPE(table->items[i].st_info) == STT_FILE
            && strcmp(symbol_name(table, &table->items[i]), ADDED_SYMBOLS_MARKER) == 0)
            return (Range){i, locals};
    return (Range){0};
}

/* The first release marked the added symbols by their names: "NAME.old" and "NAME.hot.N". */
static bool has_added_suffix(const char *name)
{
    size_t length = strlen(name);
    size_t stem = length;
    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    const char *suffix = stem < length ? ".hot." : ".old";
    return stem > strlen(suffix)
           && memcmp(name + stem - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static const Fragment *fragment_at(const AddressMap *map, uint64_t address)
{
    size_t after = LOWER_BOUND(map->fragments, map->fragment_count, range.start, address + 1);
    return after && range_contains(map->fragments[after - 1].range, address)
               ? &map->fragments[after - 1]
               : NULL;
}

static bool restore_symbols(Image *image, Job *job)
{
    RewriteNote note;
    if (!image_is_rewritten(image))
        return true;
    if (!rewrite_note_read(image, &note, job))
        return false;
    SymbolTable *table = (SymbolTable *)image_symbols(image);
    Elf64_Sym *symbols = arena_copy(job->arena, table->items, table->count, sizeof *symbols);
    Range added = added_symbols(table);
    for (Elf64_Sym *symbol = symbols; symbol < symbols + table->count; symbol++) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (type != STT_FUNC && type != STT_GNU_IFUNC)
            continue;
        const Fragment *fragment = fragment_at(&note.map, symbol->st_value);
        const Section *section = fragment ? image_section_at(image, fragment->old.start) : NULL;
        if (added.end ? range_contains(added, (uint64_t)(symbol - symbols))
                      : has_added_suffix(symbol_name(table, symbol))) {
            *symbol = (Elf64_Sym){0};
        } else if (section) {
            symbol->st_value = fragment->old.start;
            symbol->st_size = fragment->old.end - fragment->old.start;
            symbol->st_shndx = (Elf64_Section)MIN(section - image->sections, SHN_LORESERVE - 1);
        }
    }
    table->items = symbols;
    return true;
}

const Program *program_open_original(const char *path, const char *debug_path, Job *job)
{
    Image *image = ARENA_NEW(job->arena, Image, 1);
    Program *program = ARENA_NEW(job->arena, Program, 1);
    return image_open(path, image, job) && image_find_debug_symbols(image, debug_path, job)
                   && restore_symbols(image, job) && program_discover(image, program, job)
               ? program
               : NULL;
}
