#include "debug/split.h"

#include "debug/contents.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_name_of(const char *name, DebugSectionId section_id)
{
    const char *stem = debug_section_name(section_id);
    size_t length = strlen(stem);
    return strncmp(name, stem, length) == 0
           && strcmp(name + length, section_id == DEBUG_CU_INDEX ? "" : ".dwo") == 0;
}

static Bytes section_id_of(Bytes whole, uint64_t offset, uint64_t size)
{
    Reader reader = reader_of(whole);
    reader_seek(&reader, offset);
    return read_bytes(&reader, size);
}

/* A header beyond the file is all zeros. */
static Elf64_Shdr section_header(Bytes file, const Elf64_Ehdr *header, uint64_t index)
{
    Elf64_Shdr section = {0};
    Bytes bytes = section_id_of(file, header->e_shoff + index * sizeof section, sizeof section);
    if (bytes.size)
        memcpy(&section, bytes.data, sizeof section);
    return section;
}

/* gcc gives each type unit a section of its own, before the one that has the code. So of several
 * sections with one name, the last is taken. */
static void find_sections(Bytes file, DebugSections *sections, Arena *arena)
{
    *sections = (DebugSections){0};
    Elf64_Ehdr header;
    if (file.size < sizeof header || memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return;
    memcpy(&header, file.data, sizeof header);
    Elf64_Shdr names = section_header(file, &header, header.e_shstrndx);
    for (uint64_t i = 1; i < header.e_shnum; i++) {
        Elf64_Shdr found = section_header(file, &header, i);
        Reader name = reader_of(section_id_of(file, names.sh_offset, names.sh_size));
        reader_seek(&name, found.sh_name);
        Section section = {&found, read_string(&name),
                           section_id_of(file, found.sh_offset, found.sh_size)};
        Contents contents;
        for (DebugSectionId section_id = 0; section_id < DEBUG_SECTION_COUNT; section_id++)
            if (is_name_of(section.name, section_id) && contents_read(&section, arena, &contents))
                sections->of[section_id] = contents.plain;
    }
}

bool split_files_open(const char *program_path, SplitFiles *files, Job *job)
{
    const char *slash = strrchr(program_path, '/');
    *files = (SplitFiles){
        .folder =
            slash ? arena_string(job->arena, program_path, (size_t)(slash - program_path)) : "."};
    const char *path = arena_format(job->arena, "%s.dwp", program_path);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size
        || access(path, R_OK) != 0)
        return true;
    const InputFile *package = input_open(path, job);
    if (package)
        find_sections(package->bytes, &files->package, job->arena);
    return package;
}

bool skeleton_file_name(Unit *unit, Attribute *name)
{
    return entry_find(unit, 0, DW_AT_dwo_name, name)
           || entry_find(unit, 0, DW_AT_GNU_dwo_name, name);
}

static uint64_t word_at(Bytes table, uint64_t index, size_t size)
{
    Reader reader = reader_of(table);
    reader_seek(&reader, index * size);
    return read_le(&reader, size);
}

/* The row of a unit in a package's index, counted from 1; 0 if it has none. */
static uint64_t find_row(Reader *index, uint64_t slot_count, uint64_t id)
{
    Bytes ids = read_bytes(index, slot_count * 8);
    Bytes rows = read_bytes(index, slot_count * 4);
    for (uint64_t probe = 0; probe < slot_count && !index->failed; probe++) {
        uint64_t slot = (id + probe * (id >> 32 | 1)) & (slot_count - 1);
        if (word_at(ids, slot, 8) == id || !word_at(rows, slot, 4))
            return word_at(rows, slot, 4);
    }
    return 0;
}

static DebugSectionId section_id_in_column(uint64_t column, unsigned version)
{
    switch (column) {
    case DW_SECT_INFO: return DEBUG_INFO;
    case DW_SECT_ABBREV: return DEBUG_ABBREV;
    case DW_SECT_LOCLISTS: return version >= 5 ? DEBUG_LOCLISTS : DEBUG_LOC;
    case DW_SECT_STR_OFFSETS: return DEBUG_STR_OFFSETS;
    case DW_SECT_RNGLISTS: return DEBUG_RNGLISTS;
    default: return DEBUG_SECTION_COUNT;
    }
}

static void find_in_package(const DebugSections *package, const Unit *skeleton,
                            DebugSections *sections)
{
    /* A package's index has a column for each kind of section, and DWARF defines eight. */
    enum { MAX_COLUMNS = 16 };
    *sections = (DebugSections){.of[DEBUG_STR] = package->of[DEBUG_STR]};
    Reader index = reader_of(package->of[DEBUG_CU_INDEX]);
    read_le(&index, 4);
    uint64_t column_count = read_le(&index, 4);
    uint64_t row_count = read_le(&index, 4);
    uint64_t row = find_row(&index, read_le(&index, 4), skeleton->split_id);
    if (!row || column_count > MAX_COLUMNS)
        return;
    Bytes offsets = read_bytes(&index, (row_count + 1) * column_count * 4);
    Bytes sizes = read_bytes(&index, row_count * column_count * 4);
    for (uint64_t column = 0; column < column_count; column++) {
        DebugSectionId section_id =
            section_id_in_column(word_at(offsets, column, 4), skeleton->version);
        if (section_id != DEBUG_SECTION_COUNT)
            sections->of[section_id] = section_id_of(
                package->of[section_id], word_at(offsets, row * column_count + column, 4),
                word_at(sizes, (row - 1) * column_count + column, 4));
    }
}

/* Read, not mapped: a program may have thousands of these files. Empty on failure. */
static Bytes read_file(const char *path, Arena *arena)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size >= UINT32_MAX)
        return (Bytes){0};
    uint8_t *data = arena_grow(arena, NULL, 0, (size_t)status.st_size);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return (Bytes){0};
    size_t size = 0;
    for (ssize_t got; (got = read(descriptor, data + size, (size_t)status.st_size - size)) > 0;)
        size += (size_t)got;
    close(descriptor);
    return (Bytes){data, size};
}

/* A split unit has no attributes that say where its tables are: they follow their headers. */
static void set_bases(const Unit *skeleton, Unit *unit)
{
    unit->is_split = true;
    unit->base_address = skeleton->base_address;
    unit->bases[DEBUG_ADDR] = skeleton->bases[DEBUG_ADDR];
    unit->bases[DEBUG_RANGES] = skeleton->bases[DEBUG_RANGES];
    if (unit->version < 5)
        return;
    uint64_t length_size = unit->offset_size == 8 ? 12 : 4;
    unit->bases[DEBUG_STR_OFFSETS] = length_size + 4;
    unit->bases[DEBUG_RNGLISTS] = unit->bases[DEBUG_LOCLISTS] = length_size + 8;
}

static bool read_from(DebugSections *sections, const Unit *skeleton, Unit *unit, Arena *arena)
{
    sections->of[DEBUG_ADDR] = skeleton->sections->of[DEBUG_ADDR];
    sections->of[DEBUG_RANGES] = skeleton->sections->of[DEBUG_RANGES];
    for (Reader info = reader_of(sections->of[DEBUG_INFO]); reader_left(&info);) {
        if (!unit_read_header(sections, &info, unit) || unit->offset_size != skeleton->offset_size)
            continue;
        set_bases(skeleton, unit);
        if (unit_read_entries(unit, arena) && unit->split_id == skeleton->split_id)
            return true;
    }
    return false;
}

bool split_unit_read(const SplitFiles *files, Unit *skeleton, Unit *unit, Arena *arena)
{
    DebugSections *sections = ARENA_NEW(arena, DebugSections, 1);
    find_in_package(&files->package, skeleton, sections);
    if (read_from(sections, skeleton, unit, arena))
        return true;

    Attribute found;
    const char *name =
        skeleton_file_name(skeleton, &found) ? attribute_string(skeleton, &found) : "";
    const char *folder =
        entry_find(skeleton, 0, DW_AT_comp_dir, &found) ? attribute_string(skeleton, &found) : ".";
    const char *slash = strrchr(name, '/');
    const char *paths[] = {
        name[0] == '/' ? name : arena_format(arena, "%s/%s", folder, name),
        arena_format(arena, "%s/%s", files->folder, name),
        arena_format(arena, "%s/%s", files->folder, slash ? slash + 1 : name),
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        find_sections(read_file(paths[i], arena), sections, arena);
        if (read_from(sections, skeleton, unit, arena))
            return true;
    }
    return false;
}
