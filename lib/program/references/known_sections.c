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

bool is_toolchains_note(const Section *section)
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

/* A pointer may lead just past a note, unless it is how a static program finds its relocations. */
static bool may_be_named_by_its_end(const Image *image, const Section *section)
{
    const Section *next = image_section_at(image, section_range(section).end);
    return may_be_c_object(image, section)
           || (section->header->sh_type == SHT_NOTE
               && !(next && next->header->sh_type == SHT_RELA));
}

static Range watched_range(const Program *program, const Section *section)
{
    Range range = section_range(section);
    if (!program->has_relocations && section->header->sh_type != SHT_NOTE)
        range.end = MIN(range.end, range.start + WATCHED_BYTES);
    range.end += may_be_named_by_its_end(program->image, section);
    return range;
}

/* A program can only name a table by a symbol. So if the file still seems to have all its symbols,
 * stray bytes that lead to a table do so by chance, as some always do in a large program. */
static bool has_all_symbols(const Image *image)
{
    bool has_locals = false, has_files = false;
    VEC_EACH (symbol, &image->symtab) {
        /* Hidden functions become local, and stay even where the true locals are discarded. */
        has_locals |= symbol->st_info == ELF64_ST_INFO(STB_LOCAL, STT_FUNC)
                      && ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
        has_files |= ELF64_ST_TYPE(symbol->st_info) == STT_FILE;
    }
    return has_locals && has_files;
}

void watch_tables(const Program *program, References *references, Arena *arena)
{
    const Image *image = program->image;
    const Elf64_Phdr *dynamic = image_segment_of_type(image, PT_DYNAMIC);
    references->has_all_symbols = !program->has_relocations && has_all_symbols(image);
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
        if (!ranges_overlap(*watched, page))
            continue;
        const Section *section = image_section_at(program->image, watched->start);
        if (!section || !is_table(section))
            continue;
        /* A linker's own table needs a symbol to be named by, and scan_symbols would see that. */
        if (!references->has_all_symbols || may_be_c_object(program->image, section))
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

static void note_address(const NearTables *near, uint64_t address)
{
    if (!range_contains(near->addresses, address))
        return;
    VEC_EACH (section, &near->sections)
        if (range_contains(watched_range(near->program, *section), address))
            near->is_known[*section - near->program->image->sections] = true;
}

/* Code may count from a symbol with any bias. */
static void scan_symbols(const NearTables *near)
{
    const SymbolTable *table = &near->program->image->symtab;
    VEC_EACH (symbol, table) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (!range_contains(near->addresses, symbol->st_value) || type == STT_SECTION
            || type == STT_TLS)
            continue;
        /* glibc's start-up file names its note, and does not use the name. $d only marks data. */
        const char *name = symbol_name(table, symbol);
        if (strcmp(name, "__abi_tag") != 0 && !starts_with(name, "$d"))
            note_address(near, symbol->st_value);
    }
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
 * may be a C array, which code can index from any biased base. */
static bool has_only_plain_notes(const Section *section)
{
    Note note;
    for (size_t position = 0; section_next_note(section, &position, &note);)
        if (strcmp(note.owner, "GNU") != 0 && strcmp(note.owner, "Go") != 0)
            return false;
    return true;
}

static bool is_named(const References *references, Range range)
{
    return bitmap_next(&references->named, range.start, range.end) < range.end
           || bitmap_next(&references->named_by_data, range.start, range.end) < range.end;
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
            near->is_known[i] |= !has_only_plain_notes(section);
    }
}

const bool *find_known_sections(const Program *program, const References *references, Arena *arena)
{
    const Image *image = program->image;
    bool *is_known = ARENA_NEW(arena, bool, image->section_count);
    NearTables near = {program, .is_known = is_known};
    find_near_tables(&near, arena);
    /* Elsewhere the evidence is a relocation, or an instruction that has been decoded. */
    bool may_be_chance = image->header->e_type == ET_EXEC && references->has_all_symbols;
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        is_known[i] |= !is_table(section) || is_named(references, watched_range(program, section));
        if (!program->has_relocations && !may_be_chance && holds_program_bytes(section))
            scan_unrelocated(&near, section);
    }
    if (!program->has_relocations)
        scan_symbols(&near);
    note_relocated_tables(&near);
    return is_known;
}
