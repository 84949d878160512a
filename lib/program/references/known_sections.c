/* The tables that the linker makes for the loader: notes, .dynsym, relocations and the like. One
 * may give way to the program headers only if headers and tags are all that lead to it:
 *
 *     id_note = ABSOLUTE(ADDR(.note.gnu.build-id));        printf("%s", id_note + 12);
 *
 * With relocations, every reference is seen, along with the symbol that a biased one counts from.
 * Without, any bytes might pass for a reference into a table of megabytes. But only a table's start
 * is ever overwritten, and a linker's symbol for it is there too, so only the start is watched. */
#include "program/references/known_sections.h"

#include "elf/header_room.h"
#include "support/text.h"

enum {
    WATCHED_BYTES = 256, /* more than the four program headers that may be added can take */
    MAX_WATCHED = 64,    /* linkers make about a dozen tables, and each reference tries them all */
};

static bool is_table(const Section *section)
{
    uint32_t type = section->header->sh_type;
    if (!section_is_loaded(section) || section->header->sh_flags & (SHF_WRITE | SHF_EXECINSTR))
        return false;
    if (type >= SHT_LOPROC) /* such as x86-64's for .eh_frame */
        return false;
    return (type != SHT_PROGBITS && type != SHT_NOBITS) || strcmp(section->name, ".interp") == 0;
}

static bool is_toolchains_note(const Section *section)
{
    return starts_with(section->name, ".note.gnu.") || strcmp(section->name, ".note.ABI-tag") == 0;
}

/* A linker makes .interp only for a program. A library that can be started defines its own. */
static bool may_be_c_object(const Image *image, const Section *section)
{
    if (strcmp(section->name, ".interp") == 0)
        return !image_is_program(image);
    return section->header->sh_type == SHT_NOTE && !is_toolchains_note(section);
}

static Range watched_range(const Program *program, const Section *section)
{
    Range range = section_range(section);
    if (!program->has_relocations && section->header->sh_type != SHT_NOTE)
        range.end = MIN(range.end, range.start + WATCHED_BYTES);
    if (may_be_c_object(program->image, section)) /* a pointer may lead just past one */
        range.end++;
    return range;
}

void watch_tables(const Program *program, References *references, Arena *arena)
{
    const Image *image = program->image;
    const Elf64_Phdr *dynamic = image_segment_of_type(image, PT_DYNAMIC);
    if (dynamic) /* for own_exports.c */
        VEC_PUSH(arena, &references->watched, (Range){dynamic->p_vaddr, dynamic->p_vaddr + 1});
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (is_table(section) && references->watched.count < MAX_WATCHED)
            VEC_PUSH(arena, &references->watched, watched_range(program, section));
}

bool is_watched(const References *references, uint64_t address)
{
    return ranges_contain(references->watched.items, references->watched.count, address);
}

void name_objects_in_page(const Program *program, const References *references, Range page)
{
    VEC_EACH (watched, &references->watched) {
        if (watched->end <= page.start || watched->start >= page.end)
            continue;
        const Section *section = image_section_at(program->image, watched->start);
        if (section && may_be_c_object(program->image, section))
            bitmap_add(&references->named, watched->start);
    }
}

/* The tables that are near enough to the program headers to be in their way. */
typedef struct {
    const Program *program;
    VEC(const Section *) sections;
    Range addresses; /* that they are watched at */
    bool *is_known;
} NearTables;

static void find_near_tables(NearTables *near, Arena *arena)
{
    const Image *image = near->program->image;
    uint64_t headers_end = image->header->e_phoff + image->segment_count * sizeof(Elf64_Phdr);
    near->addresses = (Range){UINT64_MAX, 0};
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        if (!is_table(section) || !section->bytes.size
            || section->header->sh_offset - headers_end >= HEADER_ROOM_REACH)
            continue;
        Range range = watched_range(near->program, section);
        near->addresses =
            (Range){MIN(near->addresses.start, range.start), MAX(near->addresses.end, range.end)};
        VEC_PUSH(arena, &near->sections, section);
    }
}

/* A program can only name a table by a symbol. So if the file still has all its symbols, bytes that
 * lead to a table that has none do so by chance, as some always do in a large program. Returns, by
 * section index, which near tables those are. */
static const bool *find_nameless_tables(const NearTables *near, Arena *arena)
{
    const Image *image = near->program->image;
    bool *is_nameless = ARENA_NEW(arena, bool, image->section_count);
    /* Elsewhere the evidence is a relocation, or an instruction that has been decoded. */
    bool may_be_chance = !near->program->has_relocations && image->header->e_type == ET_EXEC;
    bool has_locals = false;
    /* Hidden functions become local, and stay even where the true locals are discarded. */
    VEC_EACH (symbol, &image->symtab)
        has_locals |= symbol->st_info == ELF64_ST_INFO(STB_LOCAL, STT_FUNC)
                      && ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
    VEC_EACH (section, &near->sections)
        is_nameless[*section - image->sections] = has_locals && may_be_chance;
    VEC_EACH (symbol, &image->symtab) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (type == STT_SECTION || type == STT_TLS || symbol->st_value > near->addresses.end)
            continue;
        /* glibc's start-up file names its note, and does not use the name. */
        if (strcmp(symbol_name(&image->symtab, symbol), "__abi_tag") == 0)
            continue;
        VEC_EACH (section, &near->sections)
            if (symbol->st_value - (*section)->header->sh_addr <= (*section)->bytes.size)
                is_nameless[*section - image->sections] = false;
    }
    return is_nameless;
}

static void note_address(const NearTables *near, uint64_t address)
{
    if (!range_contains(near->addresses, address))
        return;
    VEC_EACH (section, &near->sections)
        if (range_contains(watched_range(near->program, *section), address))
            near->is_known[*section - near->program->image->sections] = true;
}

/* Megabytes of data hold a distance to nearly any byte by chance. But no compiler makes a distance
 * to a table, and one that is written by hand leads to its start, or to the contents of a note. */
static void note_distance(const NearTables *near, uint64_t target)
{
    enum { NOTE_CONTENTS = sizeof(Elf64_Nhdr) + sizeof "GNU" };
    if (!range_contains(near->addresses, target))
        return;
    VEC_EACH (section, &near->sections) {
        uint64_t into = target - (*section)->header->sh_addr;
        if (!into || (into == NOTE_CONTENTS && (*section)->header->sh_type == SHT_NOTE))
            note_address(near, target);
    }
}

static void scan_dynamic_relocations(const NearTables *near)
{
    const Program *program = near->program;
    VEC_EACH (relocation, &program->linkage.relocations) {
        const Elf64_Sym *symbol = linkage_symbol(&program->linkage, relocation->rela);
        const Section *written = range_contains(near->addresses, relocation->address)
                                     ? image_section_at(program->image, relocation->address)
                                     : NULL;
        if (written)
            near->is_known[written - program->image->sections] = true;
        if (symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) != STT_TLS)
            note_address(near, symbol->st_value + (uint64_t)relocation->rela->r_addend);
    }
}

/* The collectors find the instructions that lead to a table, and the aligned words. */
static void scan_unrelocated(const NearTables *near, const Section *section)
{
    enum { FIELD = 4 };
    const Image *image = near->program->image;
    bool is_at_fixed_address = image->header->e_type == ET_EXEC;
    bool is_data = !section_is_code(section);
    if (!is_at_fixed_address && !is_data)
        return;
    for (size_t at = 0; at + FIELD <= section->bytes.size; at++) {
        uint64_t word = load_le(section->bytes.data + at, FIELD);
        if (is_at_fixed_address)
            note_address(near, word);
        if (is_data)
            note_distance(near, section->header->sh_addr + at + (uint64_t)sign_extend(word, 32));
    }
    input_forget(image->file, section->bytes);
}

/* Other sections are made by the linker, and hold no reference to a table. */
static bool holds_program_bytes(const Section *section)
{
    return section_is_loaded(section) && section->header->sh_type == SHT_PROGBITS
           && !starts_with(section->name, ".eh_frame")
           && strcmp(section->name, ".gcc_except_table") != 0;
}

/* A note of another owner, such as HWASan's, may hold distances from where it is. A package's note
 * may be a C array, which code at a fixed address can index from any biased base. */
static bool has_only_plain_notes(const Program *program, const Section *section)
{
    Note note;
    for (size_t position = 0; section_next_note(section, &position, &note);) {
        bool is_plain_package = strcmp(note.owner, "FDO") == 0 && !program_is_fixed(program);
        if (strcmp(note.owner, "GNU") != 0 && strcmp(note.owner, "Go") != 0 && !is_plain_package)
            return false;
    }
    return true;
}

static bool is_named(const References *references, Range range)
{
    return bitmap_next(&references->named, range.start, range.end) < range.end
           || bitmap_next(&references->named_by_data, range.start, range.end) < range.end;
}

static bool is_named_by_code(const References *references, Range range)
{
    return bitmap_next(&references->named_by_code, range.start, range.end) < range.end;
}

/* The references that relocations prove, whatever the symbols say. */
static void note_relocated_tables(const NearTables *near)
{
    const Program *program = near->program;
    const Image *image = program->image;
    scan_dynamic_relocations(near);
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        /* A relocated note holds distances from where it is. */
        const Section *target =
            &image->sections[section_relocations(section).count ? section->header->sh_info : 0];
        near->is_known[target - image->sections] |= target->header->sh_type == SHT_NOTE;
        if (!program->has_relocations && section->header->sh_type == SHT_NOTE)
            near->is_known[i] |= !has_only_plain_notes(program, section);
    }
}

const bool *find_known_sections(const Program *program, const References *references, Arena *arena)
{
    const Image *image = program->image;
    bool *is_known = ARENA_NEW(arena, bool, image->section_count);
    NearTables near = {program, .is_known = is_known};
    find_near_tables(&near, arena);
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        is_known[i] |= !is_table(section) || is_named(references, watched_range(program, section));
        if (!program->has_relocations && holds_program_bytes(section))
            scan_unrelocated(&near, section);
    }
    const bool *is_nameless = find_nameless_tables(&near, arena);
    for (size_t i = 0; i < image->section_count; i++)
        if (is_nameless[i])
            is_known[i] = is_named_by_code(references, watched_range(program, &image->sections[i]));
    note_relocated_tables(&near);
    return is_known;
}
