/* The section header table, and the sections that are not part of the input's segments. Loaded
 * sections come first in the table, since strip programs expect that. */
#include "elf/exports.h"
#include "elf/header_room.h"
#include "elf/output_writer.h"

typedef struct {
    Elf64_Shdr header;
    const char *name;
    Bytes kept, bytes; /* as in NewSection */
} SectionEntry;

typedef struct {
    FileWriter *writer;
    const Image *image;
    Arena *arena;
    VEC(SectionEntry) entries;
} SectionTable;

/* The file offset for a section of zeros, such as .bss. mold leaves it 0, and eu-strip then makes
 * one up from the sections that come earlier. */
static uint64_t offset_of_zeroed(const Image *image, uint64_t address)
{
    for (const Elf64_Phdr *segment = image->segments;
         segment < image->segments + image->segment_count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return segment->p_offset + MIN(address - segment->p_vaddr, segment->p_filesz);
    return 0;
}

static void add_old(SectionTable *table, size_t index)
{
    const Section *section = &table->image->sections[index];
    const Output *output = table->writer->output;
    SectionEntry entry = {.header = *section->header, .name = section->name};
    const Move *move = header_room_move_of(output->room, entry.header.sh_offset);
    if (!section_is_loaded(section)) {
        entry.kept = section->bytes;
    } else if (move && entry.header.sh_type != SHT_NOBITS) {
        entry.header.sh_addr = move->address + (entry.header.sh_offset - move->from.start);
        entry.header.sh_offset += move->offset - move->from.start;
    } else if (entry.header.sh_type == SHT_NOBITS && !entry.header.sh_offset) {
        entry.header.sh_offset = offset_of_zeroed(table->image, entry.header.sh_addr);
    }
    if (section_is_loaded(section) && new_section_named(output, section->name, true)) {
        entry.name = arena_format(table->arena, ".rivet.old%s", section->name);
        entry.header.sh_type = SHT_PROGBITS;
        entry.header.sh_link = entry.header.sh_info = 0;
        entry.header.sh_entsize = 0;
    }
    table->writer->new_index[index] = (uint16_t)table->entries.count;
    VEC_PUSH(table->arena, &table->entries, entry);
}

static const Elf64_Phdr *last_loaded_segment(const Image *image)
{
    const Elf64_Phdr *segment = &image->segments[image->segment_count - 1];
    while (segment->p_type != PT_LOAD)
        segment--;
    return segment;
}

static void add_new(SectionTable *table, const NewSection *section)
{
    static const uint64_t flags[] = {[AREA_ZEROED] = SHF_ALLOC | SHF_WRITE,
                                     [AREA_CODE] = SHF_ALLOC | SHF_EXECINSTR,
                                     [AREA_READ_ONLY] = SHF_ALLOC,
                                     [AREA_UNLOADED] = 0};
    const Output *output = table->writer->output;
    Elf64_Shdr header = {.sh_type = section->type ? section->type : SHT_PROGBITS,
                         .sh_flags = flags[section->area] | section->flags,
                         .sh_addr = section->address,
                         .sh_size = section->bytes.size,
                         .sh_addralign = MAX(section->alignment, 1),
                         .sh_entsize = section->entry_size};
    if (section->area == AREA_ZEROED) {
        const Elf64_Phdr *segment = last_loaded_segment(table->image);
        header.sh_type = SHT_NOBITS;
        header.sh_size = section->zeroed_size;
        header.sh_offset = output->room->adds_zeroed_segment
                               ? section->address - output->extent[AREA_ZEROED].start
                               : segment->p_offset + segment->p_filesz;
    } else if (section->area != AREA_UNLOADED) {
        header.sh_offset = file_offset_of(output, section->area, section->address);
    }
    const Section *old = image_section_named(table->image, section->name);
    if (old && is_extended_table(output, old)) {
        header.sh_link = old->header->sh_link;
        header.sh_info = old->header->sh_info;
        if (header.sh_type == SHT_DYNSYM && output->adds_resolver)
            header.sh_info = exports_resolver_index(table->image) + 1;
        if (output->room->is_overwritten[old - table->image->sections])
            table->writer->new_index[old - table->image->sections] = (uint16_t)table->entries.count;
    }
    table->writer->added_index[section - output->sections.items] = (uint16_t)table->entries.count;
    VEC_PUSH(table->arena, &table->entries,
             (SectionEntry){header, section->name, section->kept, section->bytes});
}

static void add_area(SectionTable *table, Area area)
{
    const FileWriter *writer = table->writer;
    VEC_EACH (section, &writer->output->sections)
        if (section->area == area && !writer->added_index[section - writer->output->sections.items])
            add_new(table, section);
}

static void add_moved(SectionTable *table, const Move *move)
{
    for (size_t i = 1; i < table->image->section_count; i++) {
        const Section *section = &table->image->sections[i];
        if (section_is_loaded(section) && section->header->sh_type != SHT_NOBITS
            && !table->writer->output->room->is_overwritten[i]
            && range_contains(move->from, section->header->sh_offset)
            && !table->writer->new_index[i])
            add_old(table, i);
    }
}

static bool needs_exports(const Image *image, const Section *section)
{
    const Section *exports = image->dynsym.section;
    return exports
           && (section == &image->sections[exports->header->sh_link]
               || (section->header->sh_type == SHT_RELA
                   && exports == &image->sections[section->header->sh_link]));
}

/* GNU strip puts the header of .dynsym before those of its strings and relocations, and leaves the
 * section numbers in .dynsym as they were. So the header has to be there already, wherever the
 * table is. It comes no earlier, since patchelf 0.14 looks for the sections that are in the way of
 * its program headers only up to the first that is not. */
static void add_exports_early(SectionTable *table)
{
    const FileWriter *writer = table->writer;
    const Output *output = writer->output;
    const Section *old = table->image->dynsym.section;
    const NewSection *longer = output->exports ? new_section_named(output, old->name, true) : NULL;
    size_t index = (size_t)(old - table->image->sections);
    if (longer && !writer->added_index[longer - output->sections.items])
        add_new(table, longer);
    else if (!longer && !writer->new_index[index]
             && header_room_move_of(output->room, old->header->sh_offset))
        add_old(table, index);
    const Section *old_names = &table->image->sections[old->header->sh_link];
    const NewSection *names = new_section_named(output, old_names->name, true);
    if (names && !writer->added_index[names - output->sections.items])
        add_new(table, names);
}

/* Without a section here, patchelf 0.14 takes the room for a program's .dynamic, although it is not
 * writable. The section is there even if it is empty, since patchelf would otherwise go on to take
 * the room of all the tables up to .dynstr, which may have left. */
static void add_unused(SectionTable *table)
{
    const HeaderRoom *room = table->writer->output->room;
    Elf64_Shdr header = {.sh_type = SHT_PROGBITS,
                         .sh_flags = SHF_ALLOC,
                         .sh_addr = room->segment->p_vaddr
                                    + (room->unused.start - room->segment->p_offset),
                         .sh_offset = room->unused.start,
                         .sh_size = room->unused.end - room->unused.start,
                         .sh_addralign = 1};
    VEC_PUSH(table->arena, &table->entries, (SectionEntry){header, .name = ".rivet.unused"});
}

static void add_loaded(SectionTable *table)
{
    const HeaderRoom *room = table->writer->output->room;
    bool lacks_unused = room->unused.end;
    for (size_t i = 1; i < table->image->section_count; i++) {
        const Section *section = &table->image->sections[i];
        const Elf64_Shdr *header = section->header;
        if (!section_is_loaded(section) || room->is_overwritten[i]
            || (header->sh_type != SHT_NOBITS && header_room_move_of(room, header->sh_offset)))
            continue;
        if (header->sh_offset >= room->shifted.offset)
            add_moved(table, &room->shifted);
        if (lacks_unused && header->sh_offset >= room->unused.end) {
            add_unused(table);
            lacks_unused = false;
        }
        if (needs_exports(table->image, section))
            add_exports_early(table);
        add_old(table, i);
    }
    add_moved(table, &room->shifted);
    add_area(table, AREA_ZEROED);
    add_area(table, AREA_CODE);
    add_moved(table, &room->evicted);
    add_area(table, AREA_READ_ONLY);
}

static bool is_dropped(const SectionTable *table, size_t index)
{
    const Image *image = table->image;
    const Section *section = &image->sections[index];
    VEC_EACH (name, &table->writer->output->dropped_sections)
        if (strcmp(*name, section->name) == 0)
            return true;
    bool names_symbols = image->symtab.section && image->symtab.section->header->sh_link == index;
    if (section->header->sh_type == SHT_RELA || section_has_foreign_relocations(section))
        return true; /* they describe the code as it was linked */
    if (section->header->sh_type == SHT_GROUP || section->header->sh_type == SHT_SYMTAB_SHNDX)
        return true; /* they hold the old numbers of sections */
    return index == image->header->e_shstrndx && !names_symbols; /* it is written anew */
}

static void add_unloaded(SectionTable *table)
{
    FileWriter *writer = table->writer;
    for (size_t i = 1; i < table->image->section_count; i++) {
        const Section *section = &table->image->sections[i];
        if (section_is_loaded(section))
            continue;
        const NewSection *replacement = new_section_named(writer->output, section->name, false);
        bool is_symbols = section == table->image->symtab.section
                          || section->bytes.data == table->image->symtab.names.data;
        if (replacement && !is_symbols) {
            writer->new_index[i] = (uint16_t)table->entries.count;
            add_new(table, replacement);
        } else if (is_symbols || !is_dropped(table, i)) {
            add_old(table, i);
        }
    }
    add_area(table, AREA_UNLOADED);
}

static void replace_symbols(SectionTable *table, const SymbolTableBytes *built)
{
    const Section *symtab = table->image->symtab.section;
    const uint16_t *new_index = table->writer->new_index;
    SectionEntry *symbols = &table->entries.items[new_index[symtab - table->image->sections]];
    symbols->kept = (Bytes){0};
    symbols->bytes = buffer_bytes(&built->symbols);
    symbols->header.sh_info = built->first_global;
    table->entries.items[new_index[symtab->header->sh_link]].bytes =
        buffer_bytes(&built->added_names);
}

static void add_symbols(SectionTable *table, const SymbolTableBytes *built)
{
    Elf64_Shdr symbols = {.sh_type = SHT_SYMTAB,
                          .sh_link = (uint32_t)table->entries.count + 1,
                          .sh_info = built->first_global,
                          .sh_addralign = _Alignof(Elf64_Sym),
                          .sh_entsize = sizeof(Elf64_Sym)};
    VEC_PUSH(table->arena, &table->entries,
             (SectionEntry){symbols, ".symtab", .bytes = buffer_bytes(&built->symbols)});
    VEC_PUSH(table->arena, &table->entries,
             (SectionEntry){{.sh_type = SHT_STRTAB, .sh_addralign = 1},
                            ".strtab",
                            .bytes = buffer_bytes(&built->added_names)});
}

static void add_names(SectionTable *table)
{
    table->writer->header.e_shstrndx = (uint16_t)table->entries.count;
    VEC_PUSH(
        table->arena, &table->entries,
        (SectionEntry){.header = {.sh_type = SHT_STRTAB, .sh_addralign = 1}, .name = ".shstrtab"});
    Buffer names = {.arena = table->arena};
    VEC_EACH (entry, &table->entries) {
        entry->header.sh_name = (uint32_t)names.size;
        buffer_append(&names, entry->name, strlen(entry->name) + 1);
    }
    VEC_LAST(&table->entries)->bytes = buffer_bytes(&names);
}

static void follow_links(const FileWriter *writer, Elf64_Shdr *header)
{
    const Output *output = writer->output;
    const Section *linked = &output->image->sections[header->sh_link];
    const NewSection *exports =
        is_extended_table(output, linked) ? new_section_named(output, linked->name, true) : NULL;
    /* llvm-strip refuses a static program whose loaded relocations name .symtab. */
    if (linked == output->image->symtab.section && header->sh_type == SHT_RELA)
        header->sh_link = 0;
    else
        header->sh_link = exports ? writer->added_index[exports - output->sections.items]
                                  : writer->new_index[header->sh_link];
    if (header->sh_type == SHT_RELA || header->sh_flags & SHF_INFO_LINK)
        header->sh_info = writer->new_index[header->sh_info];
}

static void write_entry(FileWriter *writer, SectionEntry *entry)
{
    /* A section that is not loaded gains nothing from more than a page, and a damaged alignment
     * must not blow up the file. */
    enum { MOST_FILE_ALIGNMENT = 4096 };
    Elf64_Shdr *header = &entry->header;
    if (!(header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NULL) {
        header->sh_offset =
            align_up(writer->end, MIN(MAX(header->sh_addralign, 1), MOST_FILE_ALIGNMENT));
        if (header->sh_type == SHT_NOBITS)
            return;
        header->sh_size = entry->kept.size + entry->bytes.size;
        writer->end = header->sh_offset + header->sh_size;
    }
    output_reserve(writer->file, header->sh_offset, entry->kept.size + entry->bytes.size);
    if (entry->kept.size)
        output_copy(writer->file, header->sh_offset, writer->output->image->file, entry->kept);
    output_write(writer->file, header->sh_offset + entry->kept.size, entry->bytes);
}

void write_sections(FileWriter *writer)
{
    const Output *output = writer->output;
    SectionTable table = {.writer = writer, .image = output->image, .arena = output->arena};
    writer->new_index = ARENA_NEW(table.arena, uint16_t, table.image->section_count);
    writer->added_index = ARENA_NEW(table.arena, uint16_t, output->sections.count);
    VEC_PUSH(table.arena, &table.entries, (SectionEntry){.name = ""});
    add_loaded(&table);
    add_unloaded(&table);
    VEC_EACH (entry, &table.entries)
        follow_links(writer, &entry->header);
    SymbolTableBytes symbols = rewrite_symbols(writer);
    if (table.image->symtab.section)
        replace_symbols(&table, &symbols);
    else if (output->adds_symbol_table)
        add_symbols(&table, &symbols);
    add_names(&table);
    input_forget(table.image->file, table.image->file->bytes); /* the old symbols and names */

    Buffer headers = {.arena = table.arena};
    VEC_EACH (entry, &table.entries) {
        write_entry(writer, entry);
        buffer_append(&headers, &entry->header, sizeof entry->header);
    }
    writer->header.e_shoff = align_up(writer->end, 8);
    writer->header.e_shnum = (uint16_t)table.entries.count;
    output_reserve(writer->file, writer->header.e_shoff, headers.size);
    output_write(writer->file, writer->header.e_shoff, buffer_bytes(&headers));
}
