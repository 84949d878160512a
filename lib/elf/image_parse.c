/* Checks an ELF file's structure once, so that no other code has to. */
#include "elf/image.h"
#include "elf/stale_sections.h"
#include "llvm/object.h"

/* Linkers write a few dozen of each. The limits bound the searches through these tables, and keep
 * section numbers well below SHN_LORESERVE. */
enum { MAX_SEGMENTS = 256, MAX_SECTIONS = 16384 };
#define MAX_ADDRESS (UINT64_C(1) << 56)

bool image_damaged(const Image *image, Job *job, const char *format, ...)
{
    Buffer cause = {.arena = job->arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    return job_fail(job, "%s is damaged: %s\nlink or copy it again", image->path,
                    printable(job->arena, buffer_text(&cause)));
}

/* NULL unless the table is aligned and inside the file. */
static const void *table_at(const Image *image, uint64_t offset, uint64_t size)
{
    Bytes file = image->file->bytes;
    return offset % 8 == 0 && fits_within(offset, size, file.size) ? file.data + offset : NULL;
}

/* Editors such as LIEF put the program headers at any offset, and loaders accept that. */
static const void *headers_at(const Image *image, uint64_t offset, uint64_t size, Arena *arena)
{
    Bytes file = image->file->bytes;
    if (offset % 8 == 0 || !fits_within(offset, size, file.size))
        return table_at(image, offset, size);
    return memcpy(ARENA_NEW(arena, uint64_t, size / 8 + 1), file.data + offset, size);
}

static bool parse_header(Image *image, Job *job)
{
    Bytes file = image->file->bytes;
    const char *path = image->path;
    if (file.size < SELFMAG || memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return job_fail(job, "%s is %s\ngive a linked executable or shared object", path,
                        !file.size            ? "empty"
                        : file.data[0] == '#' ? "a script, not an ELF file"
                                              : "not an ELF file");
    if (file.size > EI_DATA
        && (file.data[EI_CLASS] == ELFCLASS32 || file.data[EI_DATA] == ELFDATA2MSB))
        return job_fail(job, "%s is a %s ELF file\nrivet handles 64-bit x86-64 and AArch64", path,
                        file.data[EI_CLASS] == ELFCLASS32 ? "32-bit" : "big-endian");
    const Elf64_Ehdr *header = image->header = table_at(image, 0, sizeof *header);
    if (!header || file.data[EI_CLASS] != ELFCLASS64 || file.data[EI_DATA] != ELFDATA2LSB)
        return image_damaged(image, job, "its ELF header is cut short or invalid");
    if (header->e_type == ET_REL)
        return job_fail(job,
                        "%s is a relocatable object, such as a .o file or a kernel module\n"
                        "give a linked executable or shared object",
                        path);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return job_fail(job, "%s is %s\ngive a linked executable or shared object", path,
                        header->e_type == ET_CORE ? "a core dump" : "an unknown kind of ELF file");
    return true;
}

static bool parse_segments(Image *image, Job *job)
{
    const Elf64_Ehdr *header = image->header;
    image->segment_count = header->e_phnum;
    image->segments =
        headers_at(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), job->arena);
    if (!image->segments || header->e_phentsize != sizeof(Elf64_Phdr))
        return image_damaged(image, job, "its program headers are not inside the file");
    if (header->e_phnum > MAX_SEGMENTS)
        return image_damaged(image, job, "it has over %d program headers", MAX_SEGMENTS);
    return true;
}

static bool check_loaded_segments(Image *image, Job *job)
{
    image->loaded = (Range){MAX_ADDRESS, 0};
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_filesz
            && !fits_within(segment->p_offset, segment->p_filesz, image->file->bytes.size))
            return image_damaged(image, job, "segment %zu is not inside the file", i);
        if (!fits_within(segment->p_vaddr, segment->p_memsz, MAX_ADDRESS))
            return job_fail(job,
                            "%s is linked at addresses that only a kernel can use\n"
                            "give a user-space executable or shared object",
                            image->path);
        if (segment->p_filesz > segment->p_memsz || segment->p_vaddr < image->loaded.end)
            return image_damaged(image, job, "segment %zu has an impossible place or size", i);
        image->loaded.start = MIN(image->loaded.start, segment->p_vaddr);
        image->loaded.end = segment->p_vaddr + segment->p_memsz;
    }
    return image->loaded.end || image_damaged(image, job, "it has no loadable segment");
}

static bool is_string_table(const Section *section)
{
    Bytes bytes = section->bytes;
    return section->header->sh_type == SHT_STRTAB && bytes.size && !bytes.data[bytes.size - 1];
}

static size_t entry_size_of(uint32_t section_type)
{
    switch (section_type) {
    case SHT_SYMTAB:
    case SHT_DYNSYM: return sizeof(Elf64_Sym);
    case SHT_RELA: return sizeof(Elf64_Rela);
    default: return 0;
    }
}

static Elf64_Shdr *own_header(Section *section, Arena *arena)
{
    Elf64_Shdr *copy = arena_copy(arena, section->header, 1, sizeof *copy);
    section->header = copy;
    return copy;
}

/* From here on they are ordinary relocations. Those with no addends stay as they are. */
static void unpack_compact_relocations(Section *section, Arena *arena)
{
    enum { HAS_ADDENDS = 4 };
    if (section_is_loaded(section) || !section->bytes.size
        || !(section->bytes.data[0] & HAS_ADDENDS))
        return;
    ObjectTable packed = {section->bytes.data, section->bytes.size};
    Elf64_Rela *items = ARENA_NEW(arena, Elf64_Rela, object_unpack_crel(packed, NULL));
    section->bytes =
        (Bytes){(const uint8_t *)items, object_unpack_crel(packed, items) * sizeof *items};
    own_header(section, arena)->sh_type = SHT_RELA;
}

/* A linker script can leave a section out of every segment. The loader never sees it. */
static bool is_outside_segments(const Image *image, const Section *section)
{
    Range range = section_range(section);
    for (const Elf64_Phdr *segment = image->segments;
         segment < image->segments + image->segment_count; segment++)
        if (segment->p_type == PT_LOAD && range.start < segment->p_vaddr + segment->p_memsz
            && segment->p_vaddr < range.end)
            return false;
    return section_is_loaded(section) && section->bytes.size;
}

static bool parse_section(const Image *image, size_t index, Section *section, Job *job)
{
    const Elf64_Shdr *header = section->header;
    Bytes file = image->file->bytes;
    if (header->sh_type != SHT_NOBITS && header->sh_type != SHT_NULL) {
        if (!fits_within(header->sh_offset, header->sh_size, file.size))
            return image_damaged(image, job, "section %zu is not inside the file", index);
        section->bytes = (Bytes){file.data + header->sh_offset, header->sh_size};
    }
    size_t entry_size = entry_size_of(header->sh_type);
    if (entry_size
        && (header->sh_entsize != entry_size || header->sh_size % entry_size
            || header->sh_offset % 8))
        return image_damaged(image, job, "section %zu has entries of the wrong size", index);
    bool info_is_section = header->sh_type == SHT_RELA || header->sh_type == OBJECT_CREL_SECTION
                           || header->sh_flags & SHF_INFO_LINK;
    if (header->sh_link >= image->section_count
        || (info_is_section && header->sh_info >= image->section_count))
        return image_damaged(image, job, "section %zu names a section that is not there", index);
    if (header->sh_addralign & (header->sh_addralign - 1) || header->sh_addralign > 1U << 30
        || !fits_within(header->sh_addr, header->sh_size, UINT64_MAX))
        return image_damaged(image, job, "section %zu has an impossible address", index);
    if (header->sh_type == OBJECT_CREL_SECTION)
        unpack_compact_relocations(section, job->arena);
    if (image->segment_count && is_outside_segments(image, section))
        own_header(section, job->arena)->sh_flags &= ~(uint64_t)SHF_ALLOC;
    return true;
}

static bool parse_sections(Image *image, Job *job)
{
    const Elf64_Ehdr *header = image->header;
    if (!header->e_shoff)
        return job_fail(job, "%s has no section headers\ngive the file as the linker wrote it",
                        image->path);
    size_t count = image->section_count = header->e_shnum;
    const Elf64_Shdr *headers = table_at(image, header->e_shoff, count * sizeof *headers);
    if (!headers || header->e_shentsize != sizeof *headers)
        return image_damaged(image, job, "its section headers are not inside the file");
    if (!count || count > MAX_SECTIONS)
        return job_fail(job, "%s has over %d sections\nlet the linker merge them", image->path,
                        MAX_SECTIONS);

    Section *sections = ARENA_NEW(job->arena, Section, count);
    image->sections = sections;
    for (size_t i = 0; i < count; i++) {
        sections[i].header = &headers[i];
        if (!parse_section(image, i, &sections[i], job))
            return false;
    }
    if (header->e_shstrndx >= count || !is_string_table(&sections[header->e_shstrndx]))
        return image_damaged(image, job, "it has no table of section names");
    Bytes names = sections[header->e_shstrndx].bytes;
    for (size_t i = 0; i < count; i++) {
        if (headers[i].sh_name >= names.size)
            return image_damaged(image, job, "the name of section %zu is not in its table", i);
        sections[i].name = (const char *)names.data + headers[i].sh_name;
    }
    return true;
}

static bool refuse_debug_only(const Image *image, Job *job)
{
    bool has_hollow_code = false;
    for (size_t i = 0; i < image->section_count; i++) {
        const Elf64_Shdr *header = image->sections[i].header;
        if (section_is_code(&image->sections[i]))
            return true;
        has_hollow_code |= header->sh_type == SHT_NOBITS && header->sh_flags & SHF_EXECINSTR;
    }
    return !has_hollow_code
           || job_fail(job,
                       "%s holds only debug information, and no code\n"
                       "give the program itself, and this file with --debug-file",
                       image->path);
}

static bool check_loaded_sections(const Image *image, Job *job)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        if (!section_is_loaded(section) || !section->bytes.size)
            continue;
        Bytes loaded = image_bytes_from(image, section->header->sh_addr);
        if (loaded.data != section->bytes.data || loaded.size < section->bytes.size)
            return image_damaged(image, job, "no segment holds section %s", section->name);
    }
    return true;
}

static bool parse_symbols(const Image *image, uint32_t type, SymbolTable *table, Job *job)
{
    for (size_t i = 0; i < image->section_count && !table->section; i++)
        if (image->sections[i].header->sh_type == type)
            table->section = &image->sections[i];
    const Section *section = table->section;
    if (!section)
        return true;
    const Section *names = &image->sections[section->header->sh_link];
    if (!is_string_table(names))
        return image_damaged(image, job, "the names of %s are missing or cut short", section->name);
    table->items = (const Elf64_Sym *)section->bytes.data;
    table->count = section->bytes.size / sizeof(Elf64_Sym);
    table->names = names->bytes;
    if (section->header->sh_info > table->count || table->count >= NO_INDEX)
        return image_damaged(image, job, "%s has more local symbols than symbols", section->name);
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->items[i];
        if (symbol->st_name >= names->bytes.size
            || (type == SHT_SYMTAB && symbol->st_shndx >= image->section_count
                && symbol->st_shndx < SHN_LORESERVE))
            return image_damaged(image, job, "symbol %zu of %s has an invalid name or section", i,
                                 section->name);
    }
    return true;
}

/* The .symtab that rivet gives a stripped file says nothing that .dynsym and the note do not. */
static bool has_only_added_symbols(const SymbolTable *table)
{
    return table->count > 1 && ELF64_ST_TYPE(table->items[1].st_info) == STT_FILE
           && strcmp(symbol_name(table, &table->items[1]), ADDED_SYMBOLS_MARKER) == 0;
}

static bool parse_dynamic(Image *image, Job *job)
{
    const Elf64_Phdr *segment = image_segment_of_type(image, PT_DYNAMIC);
    if (!segment)
        return true;
    image->dynamic = table_at(image, segment->p_offset, segment->p_filesz);
    Bytes loaded = image_bytes_from(image, segment->p_vaddr);
    if (!image->dynamic || loaded.data != (const uint8_t *)image->dynamic
        || loaded.size < segment->p_filesz)
        return image_damaged(image, job, "its dynamic table is not inside the file");
    while (image->dynamic_count < segment->p_filesz / sizeof(Elf64_Dyn)
           && image->dynamic[image->dynamic_count].d_tag != DT_NULL)
        image->dynamic_count++;
    return true;
}

/* The loader follows the tags and rivet follows the sections, so the two must agree. */
static bool check_dynamic_tables(const Image *image, Job *job)
{
    static const struct {
        int64_t address_tag, size_tag;
        const char *name;
    } tables[] = {
        {DT_RELA, DT_RELASZ, "DT_RELA"},
        {DT_JMPREL, DT_PLTRELSZ, "DT_JMPREL"},
        {DT_RELR, DT_RELRSZ, "DT_RELR"},
        {DT_INIT_ARRAY, DT_INIT_ARRAYSZ, "DT_INIT_ARRAY"},
        {DT_FINI_ARRAY, DT_FINI_ARRAYSZ, "DT_FINI_ARRAY"},
        {DT_STRTAB, DT_STRSZ, "DT_STRTAB"},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const Elf64_Dyn *address = image_dynamic_entry(image, tables[i].address_tag);
        const Elf64_Dyn *size = image_dynamic_entry(image, tables[i].size_tag);
        if (!address || !size || !size->d_un.d_val)
            continue; /* the file has no such table */
        if (image_bytes_from(image, address->d_un.d_ptr).size < size->d_un.d_val
            || !image_section_at(image, address->d_un.d_ptr))
            return image_damaged(image, job, "the table at %s is not inside the file",
                                 tables[i].name);
    }
    return true;
}

static bool parse(const InputFile *file, bool is_debug_file, Image *image, Job *job)
{
    *image = (Image){.path = file->path, .file = file};
    if (!parse_header(image, job) || (!is_debug_file && !parse_segments(image, job))
        || !parse_sections(image, job))
        return false;
    if (!is_debug_file
        && (!refuse_debug_only(image, job) || !check_loaded_segments(image, job)
            || !check_loaded_sections(image, job) || !parse_dynamic(image, job)
            || !check_dynamic_tables(image, job)))
        return false;
    Note note;
    if (image_find_note(image, "GNU", NT_GNU_BUILD_ID, &note))
        image->build_id = note.contents;
    if (!parse_symbols(image, SHT_SYMTAB, &image->symtab, job)
        || !parse_symbols(image, SHT_DYNSYM, &image->dynsym, job))
        return false;
    if (has_only_added_symbols(&image->symtab))
        image->symtab = (SymbolTable){0};
    image_renumber_dynamic_symbols(image, job->arena);
    return true;
}

bool image_parse(const InputFile *file, Image *image, Job *job)
{
    return parse(file, false, image, job);
}

bool image_open(const char *path, Image *image, Job *job)
{
    const InputFile *file = input_open(path, job);
    return file && parse(file, false, image, job);
}

bool image_open_debug_file(const char *path, Image *image, Job *job)
{
    const InputFile *file = input_open(path, job);
    return file && parse(file, true, image, job);
}

bool image_open_bytes(Bytes contents, const char *name, Image *image, Job *job)
{
    InputFile *file = ARENA_NEW(job->arena, InputFile, 1);
    *file = (InputFile){.path = name, .bytes = contents, .descriptor = -1};
    return parse(file, true, image, job);
}
