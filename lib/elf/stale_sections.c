#include "elf/stale_sections.h"

static bool names_section(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
}

/* A marker such as _end may lie anywhere, so only a symbol with a size can tell. */
static bool is_stale(const Image *image, const Elf64_Sym *symbol)
{
    if (!names_section(symbol) || symbol->st_shndx >= image->section_count)
        return names_section(symbol);
    const Section *section = &image->sections[symbol->st_shndx];
    if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
        return !(section->header->sh_flags & SHF_TLS);
    return symbol->st_size && !range_contains(section_range(section), symbol->st_value);
}

/* The last section that starts at or before the symbol, or else the first. */
static Elf64_Section section_for(const Image *image, const Elf64_Sym *symbol)
{
    const Elf64_Phdr *template = image_segment_of_type(image, PT_TLS);
    bool is_thread_local = template && ELF64_ST_TYPE(symbol->st_info) == STT_TLS;
    uint64_t address = symbol->st_value + (is_thread_local ? template->p_vaddr : 0);
    size_t found = SHN_UNDEF;
    for (size_t i = 1; i < image->section_count; i++) {
        const Elf64_Shdr *header = image->sections[i].header;
        bool may_hold = is_thread_local ? header->sh_flags & SHF_TLS
                                        : section_takes_addresses(&image->sections[i]);
        if (!may_hold || !header->sh_size)
            continue;
        bool is_nearer =
            header->sh_addr <= address && header->sh_addr > image->sections[found].header->sh_addr;
        if (!found || is_nearer)
            found = i;
    }
    return found ? (Elf64_Section)found : SHN_ABS;
}

void image_renumber_dynamic_symbols(Image *image, Arena *arena)
{
    SymbolTable *table = &image->dynsym;
    size_t first = 0;
    while (first < table->count && !is_stale(image, &table->items[first]))
        first++;
    if (first == table->count)
        return;
    Elf64_Sym *symbols = arena_copy(arena, table->items, table->count, sizeof *symbols);
    for (size_t i = 0; i < table->count; i++)
        if (names_section(&symbols[i]))
            symbols[i].st_shndx = section_for(image, &symbols[i]);
    table->items = symbols;
}
