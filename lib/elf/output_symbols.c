/* The symbol tables of the output. */
#include "elf/header_room.h"
#include "elf/output_parts.h"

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

/* False if its section is gone. */
static bool follow_section(const FileWriter *writer, Elf64_Sym *symbol)
{
    const Image *image = writer->output->image;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= image->section_count)
        return true;
    const Section *section = &image->sections[symbol->st_shndx];
    const Move *move = header_room_move_of(writer->output->room, section->header->sh_offset);
    if (move && !writer->output->is_vacated[symbol->st_shndx] && section_is_loaded(section)
        && range_contains(section_range(section), symbol->st_value))
        symbol->st_value += move->address + (section->header->sh_offset - move->from.start)
                            - section->header->sh_addr;
    uint16_t index =
        writer->output->is_vacated[symbol->st_shndx] ? 0 : writer->new_index[symbol->st_shndx];
    symbol->st_shndx = index ? index : SHN_ABS;
    return index != 0;
}

static Elf64_Sym *updated_copy(const FileWriter *writer, const SymbolTable *table, bool is_dynamic,
                               size_t spare)
{
    const Output *output = writer->output;
    Elf64_Sym *symbols =
        arena_grow(output->arena, NULL, 0, (table->count + spare) * sizeof *symbols);
    for (size_t i = 0; i < table->count; i++) {
        symbols[i] = table->items[i];
        if (!follow_section(writer, &symbols[i])
            && ELF64_ST_TYPE(symbols[i].st_info) == STT_SECTION)
            symbols[i].st_info = ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE);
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
    Elf64_Sym *next = output->exports + output->image->dynsym.count;
    memcpy(output->exports, symbols, output->image->dynsym.count * sizeof *symbols);
    if (output->adds_resolver)
        *next++ = (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_GNU_IFUNC),
                              .st_other = STV_HIDDEN,
                              .st_shndx = new_section_at(writer, output->resolver),
                              .st_value = output->resolver};
    VEC_EACH (alias, &output->aliases) {
        *next = symbols[alias->index];
        next->st_value = alias->range.start;
        next->st_size = alias->range.end - alias->range.start;
        next++->st_shndx = new_section_at(writer, alias->range.start);
    }
}

static void rewrite_dynamic_symbols(FileWriter *writer)
{
    const SymbolTable *table = &writer->output->image->dynsym;
    const Elf64_Sym *symbols = updated_copy(writer, table, true, 0);
    if (writer->output->exports) {
        fill_exports(writer, symbols);
        return;
    }
    for (size_t at = 0; at < table->count * sizeof *symbols; at += 8) {
        const uint8_t *old = table->section->bytes.data + at;
        uint64_t word = load_le((const uint8_t *)symbols + at, 8);
        if (word != load_le(old, 8))
            writer_patch(writer, old, 8, word);
    }
}

static Elf64_Sym make_symbol(const FileWriter *writer, const NewSymbol *symbol, Buffer *names)
{
    size_t name = writer->output->image->symtab.names.size + names->size;
    buffer_puts(names, symbol->name);
    buffer_puts(names, symbol->suffix ? symbol->suffix : "");
    buffer_le(names, 1, 0);
    return (Elf64_Sym){.st_name = (uint32_t)name,
                       .st_info = ELF64_ST_INFO(STB_LOCAL, symbol->type),
                       .st_shndx = new_section_at(writer, symbol->address),
                       .st_value = symbol->address,
                       .st_size = symbol->size};
}

SymbolTableBytes rewrite_symbols(FileWriter *writer)
{
    const Output *output = writer->output;
    const SymbolTable *table = &output->image->symtab;
    SymbolTableBytes built = {.added_names.arena = output->arena};
    rewrite_dynamic_symbols(writer);
    if (!table->count)
        return built;

    /* Locals come first. A nameless file symbol keeps the new ones out of the last file's scope. */
    size_t added = output->symbols.count + 1;
    size_t old_locals = MAX(table->section->header->sh_info, 1);
    Elf64_Sym *symbols = updated_copy(writer, table, false, added);
    Elf64_Sym *next = symbols + old_locals;
    memmove(next + added, next, (table->count - old_locals) * sizeof *symbols);
    *next++ = (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_LOCAL, STT_FILE), .st_shndx = SHN_ABS};
    VEC_EACH (symbol, &output->symbols)
        *next++ = make_symbol(writer, symbol, &built.added_names);
    built.symbols =
        (Buffer){.data = (uint8_t *)symbols, .size = (table->count + added) * sizeof *symbols};
    built.first_global = (uint32_t)(old_locals + added);
    return built;
}
