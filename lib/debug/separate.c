#include "debug/separate.h"

#include "elf/debug_symbols.h"
#include "support/map.h"
#include "support/reader.h"
#include "support/sort.h"
#include "support/text.h"

#include <limits.h>
#include <stdlib.h>

/* These name the file into which dwz has put what several debug files share. */
#define ALTERNATE_LINK_SECTION ".gnu_debugaltlink"
#define SUPPLEMENT_SECTION ".debug_sup"

/* As in NewSection, but `kept` lies within `source`. */
typedef struct {
    Elf64_Shdr header;
    const char *name;
    const InputFile *source;
    Bytes kept, bytes;
} SeparateEntry;

typedef struct {
    const DebugFileContents *contents;
    const Image *program, *old;
    bool is_small;
    Arena *arena;
    VEC(SeparateEntry) entries;
} DebugFile;

static bool holds_dwarf(const Section *section)
{
    static const char *const prefixes[] = {".debug_", ".zdebug_", ".gdb_index",
                                           ALTERNATE_LINK_SECTION};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(section->name, prefixes[i]))
            return !section_is_loaded(section);
    return false;
}

/* Whether a section of the program has no place in its debug file. */
static bool is_left_out(const DebugFile *debug, const Section *section)
{
    const Image *program = debug->program;
    if (section_is_loaded(section) || section == &program->sections[program->header->e_shstrndx])
        return false;
    if (debug->is_small || holds_dwarf(section))
        return true;
    /* A stripped output may have a small table of its own, which the full one replaces. */
    if (section->header->sh_type == SHT_SYMTAB || strcmp(section->name, ".strtab") == 0)
        return !program->symtab.section;
    return strcmp(section->name, DEBUG_LINK_SECTION) == 0
           || strcmp(section->name, DEBUG_DATA_SECTION) == 0;
}

static bool keeps_bytes(const DebugFile *debug, const Section *section)
{
    if (!section_is_loaded(section))
        return true;
    if (debug->is_small && strcmp(section->name, REWRITE_NOTE_SECTION) == 0)
        return false;
    return section->header->sh_type == SHT_NOTE;
}

/* Each keeps its index, so symbols and links stay right. */
static void add_program_sections(DebugFile *debug)
{
    const Image *program = debug->program;
    for (size_t i = 0; i < program->section_count; i++) {
        const Section *section = &program->sections[i];
        SeparateEntry entry = {*section->header, section->name, .source = program->file};
        if (is_left_out(debug, section))
            entry = (SeparateEntry){.name = ""};
        else if (!keeps_bytes(debug, section))
            entry.header.sh_type = SHT_NOBITS;
        else if (i != program->header->e_shstrndx)
            entry.kept = section->bytes;
        VEC_PUSH(debug->arena, &debug->entries, entry);
    }
}

static bool is_replaced(const Description *description, const char *name)
{
    VEC_EACH (section, &description->sections)
        if (strcmp(section->name, name) == 0)
            return true;
    return description_outdates(description, name);
}

/* The absolute form of a path that is relative to the old debug file; NULL if it leads nowhere. One
 * in a tree of debug files is as the system that has the tree sees it, wherever that is mounted. */
static const char *absolute_path(const DebugFile *debug, const char *relative)
{
    char old[PATH_MAX], real[PATH_MAX];
    if (!realpath(debug->old->path, old))
        return NULL;
    int folder_length = (int)(base_name(old) - old);
    if (!realpath(arena_format(debug->arena, "%.*s%s", folder_length, old, relative), real))
        return NULL;
    const char *tree = strstr(real, DEBUG_FOLDER "/");
    return arena_format(debug->arena, "%s", tree ? tree : real);
}

/* A relative path to dwz's file would not hold from another folder. */
static void renew_alternate_link(const DebugFile *debug, SeparateEntry *entry)
{
    enum { SUPPLEMENT_HEADER_SIZE = 3 };
    bool is_supplement = strcmp(entry->name, SUPPLEMENT_SECTION) == 0;
    if (!is_supplement && strcmp(entry->name, ALTERNATE_LINK_SECTION) != 0)
        return;
    Reader reader = reader_of(entry->kept);
    Bytes header = read_bytes(&reader, is_supplement ? SUPPLEMENT_HEADER_SIZE : 0);
    const char *path = read_string(&reader);
    if (!path[0] || path[0] == '/' || !(path = absolute_path(debug, path)))
        return;
    Bytes identity = read_bytes(&reader, reader_left(&reader));
    Buffer link = {.arena = debug->arena};
    buffer_append(&link, header.data, header.size);
    buffer_append(&link, path, strlen(path) + 1);
    buffer_append(&link, identity.data, identity.size);
    entry->kept = (Bytes){0};
    entry->bytes = buffer_bytes(&link);
}

static void add_dwarf(DebugFile *debug)
{
    const Image *old = debug->old;
    const Description *description = &debug->contents->description;
    for (size_t i = 1; i < old->section_count; i++) {
        const Section *section = &old->sections[i];
        if (!holds_dwarf(section) || is_replaced(description, section->name))
            continue;
        SeparateEntry entry = {*section->header, section->name, old->file, .kept = section->bytes};
        if (!debug->contents->stays_in_folder)
            renew_alternate_link(debug, &entry);
        VEC_PUSH(debug->arena, &debug->entries, entry);
    }
    VEC_EACH (section, &description->sections) {
        Elf64_Shdr header = {.sh_type = section->type,
                             .sh_flags = section->flags,
                             .sh_addralign = section->alignment,
                             .sh_entsize = section->entry_size};
        VEC_PUSH(debug->arena, &debug->entries,
                 (SeparateEntry){header, section->name, old->file, section->kept, section->bytes});
    }
}

static uint16_t section_index_at(const Image *program, uint64_t address)
{
    const Section *section = image_section_at(program, address);
    return section ? (uint16_t)(section - program->sections) : SHN_ABS;
}

static void move_function(const DebugFile *debug, Elf64_Sym *symbol)
{
    const SymbolChanges *changes = &debug->contents->symbols;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    size_t at =
        LOWER_BOUND(changes->moved.items, changes->moved.count, old_address, symbol->st_value);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || at == changes->moved.count
        || changes->moved.items[at].old_address != symbol->st_value)
        return;
    symbol->st_value = changes->moved.items[at].address;
    symbol->st_size = changes->moved.items[at].size;
    symbol->st_shndx = section_index_at(debug->program, symbol->st_value);
}

static void add_old_symbols(const DebugFile *debug, size_t first, size_t end, Buffer *symbols)
{
    const Image *old = debug->old;
    for (size_t i = first; i < end; i++) {
        Elf64_Sym symbol = old->symtab.items[i];
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < old->section_count) {
            symbol.st_shndx =
                section_index_at(debug->program, old->sections[symbol.st_shndx].header->sh_addr);
            move_function(debug, &symbol);
        }
        buffer_append(symbols, &symbol, sizeof symbol);
    }
}

static void add_new_symbols(const DebugFile *debug, Buffer *symbols, Buffer *names)
{
    VEC_EACH (added, &debug->contents->symbols.added) {
        Elf64_Sym symbol = {.st_name = (uint32_t)(debug->old->symtab.names.size + names->size),
                            .st_info = ELF64_ST_INFO(STB_LOCAL, added->type),
                            .st_shndx = section_index_at(debug->program, added->address),
                            .st_value = added->address,
                            .st_size = added->size};
        buffer_append(symbols, &symbol, sizeof symbol);
        buffer_printf(names, "%s%s", added->name, added->suffix ? added->suffix : "");
        buffer_le(names, 1, 0);
    }
}

/* Both forms of a function have its name, so the label `f.old` lets a debugger's user ask for the
 * old body. It has no size and precedes the function's symbol, and so no tool names code after it.
 */
static void add_labels(const DebugFile *debug, Buffer *symbols, Buffer *names)
{
    const AddressMap *map = debug->contents->map;
    const SymbolTable *table = &debug->old->symtab;
    IntMap copied = {0};
    for (size_t i = 0; map && i < map->fragment_count; i++)
        *int_map_slot(debug->arena, &copied, map->fragments[i].old.start) = 0;
    VEC_EACH (function, table) {
        if (ELF64_ST_TYPE(function->st_info) != STT_FUNC || !function->st_size
            || int_map_get(&copied, function->st_value) == NO_INDEX)
            continue;
        Elf64_Sym label = {.st_name = (uint32_t)(table->names.size + names->size),
                           .st_info = ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE),
                           .st_shndx = section_index_at(debug->program, function->st_value),
                           .st_value = function->st_value};
        buffer_append(symbols, &label, sizeof label);
        buffer_printf(names, "%s.old", symbol_name(table, function));
        buffer_le(names, 1, 0);
    }
}

/* For a stripped program, whose symbols only the old debug file has. */
static void add_symbols(DebugFile *debug)
{
    const SymbolTable *table = &debug->old->symtab;
    Buffer symbols = {.arena = debug->arena};
    Buffer names = {.arena = debug->arena};
    Elf64_Shdr header = *table->section->header;
    header.sh_info = (uint32_t)MIN(header.sh_info, table->count);
    size_t null_count = MIN(header.sh_info, 1);
    add_old_symbols(debug, 0, null_count, &symbols);
    add_labels(debug, &symbols, &names);
    add_old_symbols(debug, null_count, header.sh_info, &symbols);
    add_new_symbols(debug, &symbols, &names);
    size_t local_count = symbols.size / sizeof(Elf64_Sym);
    add_old_symbols(debug, header.sh_info, table->count, &symbols);
    header.sh_info = (uint32_t)local_count;
    header.sh_link = (uint32_t)debug->entries.count + 1;
    VEC_PUSH(debug->arena, &debug->entries,
             (SeparateEntry){header, ".symtab", .bytes = buffer_bytes(&symbols)});
    VEC_PUSH(debug->arena, &debug->entries,
             (SeparateEntry){{.sh_type = SHT_STRTAB, .sh_addralign = 1},
                             ".strtab",
                             debug->old->file,
                             table->names,
                             buffer_bytes(&names)});
}

static void add_section_names(DebugFile *debug)
{
    Buffer names = {.arena = debug->arena};
    VEC_EACH (entry, &debug->entries) {
        entry->header.sh_name = (uint32_t)names.size;
        buffer_append(&names, entry->name, strlen(entry->name) + 1);
    }
    debug->entries.items[debug->program->header->e_shstrndx].bytes = buffer_bytes(&names);
}

/* Returns where the entries end. */
static uint64_t place_entries(const DebugFile *debug, uint64_t offset)
{
    VEC_EACH (entry, &debug->entries) {
        if (entry->header.sh_type == SHT_NULL)
            continue;
        offset = align_up(offset, entry->header.sh_addralign > 1 ? sizeof(uint64_t) : 1);
        entry->header.sh_offset = offset;
        if (entry->header.sh_type == SHT_NOBITS)
            continue;
        entry->header.sh_size = entry->kept.size + entry->bytes.size;
        offset += entry->header.sh_size;
    }
    return offset;
}

/* Debuggers compare the addresses of the loaded segments with the program's. None has bytes here,
 * and objcopy refuses a file whose other segments lack theirs. Returns how many there are. */
static uint16_t put_segments(const Image *program, Buffer *out)
{
    uint16_t count = 0;
    for (size_t i = 0; i < program->segment_count; i++) {
        Elf64_Phdr segment = program->segments[i];
        if (segment.p_type != PT_LOAD)
            continue;
        segment.p_filesz = 0;
        segment.p_offset = segment.p_align ? segment.p_vaddr % segment.p_align : 0;
        buffer_append(out, &segment, sizeof segment);
        count++;
    }
    return count;
}

/* The bytes before the entries, and those after them. */
typedef struct {
    Buffer start, table;
    uint64_t table_offset;
} DebugHeaders;

static bool lay_out(DebugFile *debug, DebugHeaders *headers, Job *job)
{
    const Image *program = debug->program;
    add_program_sections(debug);
    add_dwarf(debug);
    if (!program->symtab.section && debug->old->symtab.section)
        add_symbols(debug);
    if (debug->entries.count >= SHN_LORESERVE)
        return image_damaged(debug->old, job, "it has too many debug sections");
    add_section_names(debug);

    *headers = (DebugHeaders){.start.arena = job->arena, .table.arena = job->arena};
    buffer_append(&headers->start, program->header, sizeof(Elf64_Ehdr));
    uint16_t segment_count = put_segments(program, &headers->start);
    headers->table_offset = align_up(place_entries(debug, headers->start.size), sizeof(uint64_t));
    Elf64_Ehdr *header = (Elf64_Ehdr *)headers->start.data;
    header->e_phoff = sizeof *header;
    header->e_phnum = segment_count;
    header->e_shoff = headers->table_offset;
    header->e_shnum = (uint16_t)debug->entries.count;
    VEC_EACH (entry, &debug->entries)
        buffer_append(&headers->table, &entry->header, sizeof entry->header);
    return true;
}

bool separate_write(const DebugFileContents *contents, OutputFile *file, Job *job)
{
    DebugFile debug = {contents, contents->program, contents->old, .arena = job->arena};
    DebugHeaders headers = {0};
    if (!lay_out(&debug, &headers, job))
        return false;
    output_write(file, 0, buffer_bytes(&headers.start));
    VEC_EACH (entry, &debug.entries) {
        if (entry->kept.size)
            output_copy(file, entry->header.sh_offset, entry->source, entry->kept);
        output_write(file, entry->header.sh_offset + entry->kept.size, entry->bytes);
    }
    output_write(file, headers.table_offset, buffer_bytes(&headers.table));
    return output_check(file, job);
}

bool separate_write_small(const DebugFileContents *contents, Buffer *out, Job *job)
{
    DebugFile debug = {contents, contents->program, contents->old, .is_small = true,
                       .arena = job->arena};
    DebugHeaders headers = {0};
    if (!lay_out(&debug, &headers, job))
        return false;
    buffer_append(out, headers.start.data, headers.start.size);
    VEC_EACH (entry, &debug.entries) {
        if (entry->header.sh_type == SHT_NULL)
            continue;
        while (out->size < entry->header.sh_offset)
            buffer_le(out, 1, 0);
        buffer_append(out, entry->kept.data, entry->kept.size);
        buffer_append(out, entry->bytes.data, entry->bytes.size);
    }
    buffer_align(out, sizeof(uint64_t), 0);
    buffer_append(out, headers.table.data, headers.table.size);
    return true;
}
