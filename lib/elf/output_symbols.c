/* The symbol tables of the output.
 *
 * Most tools that read names from a file take only defined symbols, which the aliases in .dynsym
 * are not. So a stripped file whose exported functions have copies gets a .symtab, with
 * the exports and the added symbols. */
#include "elf/exports.h"
#include "elf/header_room.h"
#include "elf/output_writer.h"

static uint16_t new_section_at(const FileWriter *writer, uint64_t address)
{
    const Output *output = writer->output;
    const Section *old =
        address < output->image->loaded.end ? image_section_at(output->image, address) : NULL;
    if (old)
        return writer->new_index[old - output->image->sections];
    VEC_EACH (section, &output->sections)
        if (section->area != AREA_UNLOADED
            && address - section->address < section->bytes.size + section->zeroed_size)
            return writer->added_index[section - output->sections.items];
    return SHN_ABS;
}

/* The address that a loaded section of the input has in the output. */
static uint64_t new_address_of(const Output *output, const Section *section)
{
    const Elf64_Shdr *header = section->header;
    if (output->room->is_overwritten[section - output->image->sections])
        return new_section_named(output, section->name, true)->address;
    const Move *move = header_room_move_of(output->room, header->sh_offset);
    return move && header->sh_type != SHT_NOBITS
               ? move->address + (header->sh_offset - move->from.start)
               : header->sh_addr;
}

/* A symbol whose section is gone becomes absolute. */
static void follow_section(const FileWriter *writer, Elf64_Sym *symbol)
{
    const Image *image = writer->output->image;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= image->section_count)
        return;
    const Section *section = &image->sections[symbol->st_shndx];
    bool is_inside = range_contains(section_range(section), symbol->st_value)
                     || symbol->st_value == section->header->sh_addr;
    if (section_is_loaded(section) && is_inside)
        symbol->st_value += new_address_of(writer->output, section) - section->header->sh_addr;
    uint16_t index = writer->new_index[symbol->st_shndx];
    symbol->st_shndx = index ? index : SHN_ABS;
}

static Elf64_Sym *updated_copy(const FileWriter *writer, const SymbolTable *table, bool is_dynamic,
                               size_t spare)
{
    const Output *output = writer->output;
    Elf64_Sym *symbols =
        arena_grow(output->arena, NULL, 0, (table->count + spare) * sizeof *symbols);
    for (size_t i = 0; i < table->count; i++) {
        symbols[i] = table->items[i];
        follow_section(writer, &symbols[i]);
    }
    VEC_EACH (moved, &output->moved_symbols) {
        if (moved->is_dynamic != is_dynamic)
            continue;
        symbols[moved->index].st_value = moved->address;
        symbols[moved->index].st_size = moved->size;
        symbols[moved->index].st_shndx = new_section_at(writer, moved->address);
    }
    return symbols;
}

static void fill_exports(const FileWriter *writer, const Elf64_Sym *symbols)
{
    const Output *output = writer->output;
    Elf64_Sym *next = output->exports;
    for (size_t i = 0; i < output->image->dynsym.count; i++) {
        if (output->adds_resolver && i == exports_resolver_index(output->image))
            *next++ = (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_LOCAL, STT_GNU_IFUNC),
                                  .st_shndx = new_section_at(writer, output->resolver),
                                  .st_value = output->resolver};
        *next++ = symbols[i];
    }
    VEC_EACH (alias, &output->aliases)
        *next++ = (Elf64_Sym){.st_name = symbols[alias->index].st_name,
                              .st_info = ELF64_ST_INFO(STB_WEAK, STT_FUNC),
                              .st_value = alias->range.start,
                              .st_size = alias->range.end - alias->range.start};
}

static void patch_exports(FileWriter *writer, const Elf64_Sym *symbols)
{
    const SymbolTable *table = &writer->output->image->dynsym;
    for (size_t at = 0; at < table->count * sizeof *symbols; at += 8) {
        const uint8_t *old = table->section->bytes.data + at;
        uint64_t word = load_le((const uint8_t *)symbols + at, 8);
        if (word != load_le(old, 8))
            writer_patch(writer, old, 8, word);
    }
}

/* Returns its offset in .strtab. */
static uint32_t add_name(const Output *output, const char *name, const char *suffix, Buffer *names)
{
    size_t offset = output->image->symtab.names.size + names->size;
    buffer_puts(names, name);
    buffer_puts(names, suffix ? suffix : "");
    buffer_le(names, 1, 0);
    return (uint32_t)offset;
}

static Elf64_Sym *put_added(const FileWriter *writer, Elf64_Sym *next, Buffer *names)
{
    VEC_EACH (symbol, &writer->output->symbols)
        *next++ = (Elf64_Sym){
            .st_name = add_name(writer->output, symbol->name, symbol->suffix, names),
            .st_info = ELF64_ST_INFO(STB_LOCAL, symbol->type),
            .st_shndx =
                symbol->type == STT_FILE ? SHN_ABS : new_section_at(writer, symbol->address),
            .st_value = symbol->address,
            .st_size = symbol->size};
    return next;
}

static Buffer symbols_between(Elf64_Sym *first, const Elf64_Sym *end)
{
    return (Buffer){.data = (uint8_t *)first, .size = (size_t)(end - first) * sizeof *first};
}

/* The added symbols go between the old local ones and the global ones. */
static void extend_symbol_table(const FileWriter *writer, SymbolTableBytes *built)
{
    const Output *output = writer->output;
    const SymbolTable *table = &output->image->symtab;
    size_t locals = MAX(table->section->header->sh_info, 1), globals = table->count - locals;
    Elf64_Sym *symbols = updated_copy(writer, table, false, output->symbols.count);
    input_forget(output->image->file, table->section->bytes);
    Elf64_Sym *next = symbols;
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + locals; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) != STT_SECTION || symbol->st_shndx != SHN_ABS)
            *next++ = *symbol;
    memmove(next + output->symbols.count, symbols + locals, globals * sizeof *symbols);
    next = put_added(writer, next, &built->added_names);
    built->first_global = (uint32_t)(next - symbols);
    built->symbols = symbols_between(symbols, next + globals);
}

/* Tools that find a .symtab look no further, so it repeats the exports. */
static void make_symbol_table(const FileWriter *writer, SymbolTableBytes *built)
{
    const Output *output = writer->output;
    const SymbolTable *table = &output->image->dynsym;
    Elf64_Sym *symbols =
        ARENA_NEW(output->arena, Elf64_Sym, 1 + output->symbols.count + table->count);
    const Elf64_Sym *exports = updated_copy(writer, table, false, 0);
    add_name(output, "", NULL, &built->added_names);
    Elf64_Sym *next = put_added(writer, symbols + 1, &built->added_names);
    built->first_global = (uint32_t)(next - symbols);
    for (const Elf64_Sym *symbol = exports; symbol < exports + table->count; symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
            continue;
        *next = *symbol;
        next++->st_name = add_name(output, symbol_name(table, symbol), NULL, &built->added_names);
    }
    built->symbols = symbols_between(symbols, next);
}

SymbolTableBytes rewrite_symbols(FileWriter *writer)
{
    const Output *output = writer->output;
    SymbolTableBytes built = {.added_names.arena = output->arena};
    const Elf64_Sym *exports = updated_copy(writer, &output->image->dynsym, true, 0);
    if (output->exports)
        fill_exports(writer, exports);
    else
        patch_exports(writer, exports);
    if (output->image->symtab.count)
        extend_symbol_table(writer, &built);
    else if (output->adds_symbol_table)
        make_symbol_table(writer, &built);
    return built;
}
