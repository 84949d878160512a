/* The ELF header, and the tables of segments and sections: the input is loaded as it was, but for
 * loader's tables that have moved whole, and what is new lies past it. */
#include "support/sort.h"
#include "support/text.h"
#include "verify/proof.h"

#define OLD_PREFIX ".rivet.old"
#define UNUSED_SECTION ".rivet.unused"

enum { SMALLEST_PAGE = 4096 };

static void check_file_header(Checker *checker)
{
    Elf64_Ehdr before = *checker->proof->input->header;
    const Elf64_Ehdr *after = checker->proof->output->header;
    if (after->e_ident[EI_OSABI] == ELFOSABI_GNU && proof_adds_symbol(checker->proof))
        before.e_ident[EI_OSABI] = ELFOSABI_GNU;
    before.e_entry = after->e_entry;
    before.e_phoff = after->e_phoff;
    before.e_phnum = after->e_phnum;
    before.e_shoff = after->e_shoff;
    before.e_shnum = after->e_shnum;
    before.e_shstrndx = after->e_shstrndx;
    if (memcmp(&before, after, sizeof before) != 0)
        differs(checker, checker->proof->output->loaded.start, "the ELF header has changed");
}

/* Only program headers and dynamic tags lead to these. */
static bool may_move(const Section *section)
{
    switch (section->header->sh_type) {
    case SHT_NOTE:
    case SHT_HASH:
    case SHT_GNU_HASH:
    case SHT_DYNSYM:
    case SHT_STRTAB:
    case SHT_GNU_versym:
    case SHT_GNU_verdef:
    case SHT_GNU_verneed:
    case SHT_RELA:
    case SHT_RELR: return true;
    default: return strcmp(section->name, ".interp") == 0;
    }
}

/* verify_exports and verify_unwinding compare what these say, and not their bytes. */
static bool may_be_rebuilt(const Proof *proof, const Section *section)
{
    const Image *image = proof->input;
    if (section == image_section_named(image, ".gcc_except_table")) {
        /* Old records that stay would lead to the old place. */
        const Section *copy = image_section_named(proof->output, section->name);
        return copy && copy->header->sh_addr != section->header->sh_addr
               && !image_section_named(proof->output, OLD_PREFIX ".eh_frame");
    }
    return proof_export_tag(section) != DT_NULL
           || section == image_section_named(image, ".eh_frame")
           || section == image_section_named(image, ".eh_frame_hdr");
}

static const char *original_name(const char *name)
{
    return starts_with(name, OLD_PREFIX) ? name + strlen(OLD_PREFIX) : name;
}

static bool is_counterpart(const Section *section, const Section *original)
{
    const Elf64_Shdr *a = section->header;
    const Elf64_Shdr *b = original->header;
    bool is_placed = a->sh_addr == b->sh_addr
                     || (may_move(original) && a->sh_addr % MAX(b->sh_addralign, 1) == 0);
    /* A section that has lost its name also loses its type, so that tools pass over it. */
    const char *name = original_name(section->name);
    bool is_alike =
        a->sh_type == b->sh_type || (name != section->name && a->sh_type == SHT_PROGBITS);
    return is_placed && is_alike && a->sh_flags == b->sh_flags
           && section->bytes.size == original->bytes.size && a->sh_size == b->sh_size
           && strcmp(name, original->name) == 0;
}

/* The rest of a table that has given way to the headers keeps its bytes, in a section of its own.
 */
static void add_vacated(Proof *proof, Checker *checker, const Section *original)
{
    const Section *unused = image_section_named(proof->output, UNUSED_SECTION);
    Range range = section_range(original);
    Range kept = unused && unused->bytes.size ? section_range(unused) : (Range){0};
    if (original->bytes.size && kept.start < range.end && range.end <= kept.end) {
        uint64_t start = MAX(kept.start, range.start);
        if (memcmp(original->bytes.data + (start - range.start),
                   unused->bytes.data + (start - kept.start), range.end - start)
            == 0)
            range.end = start;
    }
    VEC_PUSH(checker->arena, &proof->vacated, range);
}

/* The search starts after the last match, since sections mostly keep their order. */
static void pair_sections(Proof *proof, Checker *checker)
{
    const Image *output = proof->output;
    proof->counterparts = ARENA_NEW(checker->arena, const Section *, proof->input->section_count);
    for (size_t i = 0, at = 0; i < proof->input->section_count; i++) {
        const Section *original = &proof->input->sections[i];
        if (!section_is_loaded(original))
            continue;
        bool is_rebuilt = may_be_rebuilt(proof, original);
        for (size_t tries = 0; tries < output->section_count && !proof->counterparts[i]; tries++) {
            at = (at + 1) % output->section_count;
            const Section *section = &output->sections[at];
            if (is_counterpart(section, original)
                && (!is_rebuilt || original_name(section->name) != section->name))
                proof->counterparts[i] = section;
        }
        const Section *rebuilt = is_rebuilt ? image_section_named(output, original->name) : NULL;
        if (!proof->counterparts[i] && rebuilt) {
            if (rebuilt->header->sh_addr != original->header->sh_addr
                || rebuilt->bytes.size != original->bytes.size)
                add_vacated(proof, checker, original);
        } else if (!proof->counterparts[i])
            differs(checker, original->header->sh_addr,
                    "section %s is gone, or has another place, size or kind", original->name);
        else if (proof->counterparts[i]->header->sh_addr != original->header->sh_addr)
            add_vacated(proof, checker, original);
    }
}

bool proof_is_vacated(const Proof *proof, uint64_t address)
{
    return ranges_contain(proof->vacated.items, proof->vacated.count, address);
}

uint64_t proof_moved(const Proof *proof, uint64_t address)
{
    const Section *original = image_section_at(proof->input, address);
    const Section *section =
        original ? proof->counterparts[original - proof->input->sections] : NULL;
    return section ? address - original->header->sh_addr + section->header->sh_addr : address;
}

/* An old segment may have grown into the rest of its last page, and strip takes off the sections
 * that have left its end. */
static bool is_same_load(const Proof *proof, const Elf64_Phdr *a, const Elf64_Phdr *b)
{
    bool may_resize =
        a->p_filesz == a->p_memsz && b->p_filesz == b->p_memsz
        && (a->p_filesz > b->p_filesz || proof_is_vacated(proof, b->p_vaddr + b->p_filesz - 1));
    return a->p_vaddr == b->p_vaddr && a->p_offset == b->p_offset && a->p_flags == b->p_flags
           && a->p_align >= b->p_align
           && (may_resize || (a->p_filesz == b->p_filesz && a->p_memsz == b->p_memsz));
}

static bool is_same_segment(const Proof *proof, const Elf64_Phdr *a, const Elf64_Phdr *b)
{
    if (a->p_type != b->p_type)
        return false;
    if (b->p_type == PT_LOAD)
        return is_same_load(proof, a, b);
    if (b->p_type == PT_PHDR)
        return a->p_flags == b->p_flags && a->p_align == b->p_align && a->p_memsz == a->p_filesz
               && a->p_filesz == proof->output->segment_count * sizeof *a
               && a->p_offset == proof->output->header->e_phoff
               && a->p_vaddr - a->p_offset == b->p_vaddr - b->p_offset;
    uint64_t address = b->p_filesz ? proof_moved(proof, b->p_vaddr) : b->p_vaddr;
    return a->p_vaddr == address && a->p_flags == b->p_flags && a->p_align == b->p_align
           && a->p_filesz == b->p_filesz && a->p_memsz == b->p_memsz
           && (address != b->p_vaddr || a->p_offset == b->p_offset);
}

/* The loader needs no note but that of PT_GNU_PROPERTY, and the unwind index has its own check. */
static bool may_be_replaced(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_NOTE || segment->p_type == PT_GNU_EH_FRAME
           || segment->p_type == PT_GNU_SFRAME || segment->p_type == PT_NULL;
}

static bool holds_sections(const Image *image, const Elf64_Phdr *segment, uint32_t type)
{
    uint64_t end = segment->p_vaddr + segment->p_filesz;
    uint64_t address = segment->p_vaddr;
    while (address < end) {
        const Section *section = image_section_at(image, address);
        if (!section || section->header->sh_type != type || section->header->sh_addr != address)
            return false;
        address = align_up(section_range(section).end, MIN(MAX(segment->p_align, 1), 8));
    }
    return segment->p_filesz == segment->p_memsz;
}

static bool covers_section(const Image *image, const Elf64_Phdr *segment, const char *name)
{
    const Section *section = image_section_named(image, name);
    return section && section->header->sh_addr == segment->p_vaddr
           && section->bytes.size == segment->p_filesz;
}

static bool is_valid_addition(const Proof *proof, const Elf64_Phdr *segment)
{
    switch (segment->p_type) {
    case PT_LOAD:
        return segment->p_vaddr >= proof->input->loaded.end && segment->p_flags & PF_R
               && !(segment->p_flags & PF_W) && segment->p_filesz == segment->p_memsz;
    case PT_GNU_SFRAME: return covers_section(proof->output, segment, ".sframe");
    case PT_NOTE: return holds_sections(proof->output, segment, SHT_NOTE);
    case PT_GNU_EH_FRAME: return segment == image_segment_of_type(proof->output, PT_GNU_EH_FRAME);
    default: return segment->p_type == PT_NULL;
    }
}

static void pair_segments(Checker *checker)
{
    const Proof *proof = checker->proof;
    const Image *output = proof->output;
    bool *is_old = ARENA_NEW(checker->arena, bool, output->segment_count);
    for (size_t i = 0; i < proof->input->segment_count; i++) {
        const Elf64_Phdr *original = &proof->input->segments[i];
        size_t at = 0;
        while (at < output->segment_count
               && (is_old[at] || !is_same_segment(proof, &output->segments[at], original)))
            at++;
        if (at < output->segment_count)
            is_old[at] = true;
        else if (!may_be_replaced(original))
            differs(checker, original->p_vaddr,
                    "program header %zu of the input is gone or has changed", i);
    }
    for (size_t i = 0; i < output->segment_count; i++)
        if (!is_old[i] && !is_valid_addition(proof, &output->segments[i]))
            differs(checker, output->segments[i].p_vaddr,
                    "program header %zu is neither the input's nor a valid addition", i);
}

/* mold writes a wrong offset in some headers that the loader does not use. */
static bool is_as_in_input(const Proof *proof, const Elf64_Phdr *segment)
{
    for (size_t i = 0; i < proof->input->segment_count; i++)
        if (memcmp(&proof->input->segments[i], segment, sizeof *segment) == 0)
            return true;
    return false;
}

static void check_mapping(Checker *checker)
{
    const Image *output = checker->proof->output;
    uint64_t last_end = 0;
    for (size_t i = 0; i < output->segment_count; i++) {
        const Elf64_Phdr *segment = &output->segments[i];
        Bytes loaded = image_bytes_from(output, segment->p_vaddr);
        uint64_t page = MAX(segment->p_align, SMALLEST_PAGE);
        if (segment->p_filesz && loaded.size
            && image_offset_of(output, loaded.data) != segment->p_offset
            && !is_as_in_input(checker->proof, segment))
            differs(checker, segment->p_vaddr, "program header %zu has the wrong file offset", i);
        if (segment->p_type != PT_LOAD)
            continue;
        bool is_new = segment->p_vaddr >= checker->proof->input->loaded.end;
        bool is_aligned =
            !(page & (page - 1)) && (segment->p_vaddr - segment->p_offset) % page == 0;
        bool shares_page = segment->p_vaddr / SMALLEST_PAGE * SMALLEST_PAGE < last_end;
        if (is_new && (!is_aligned || shares_page))
            differs(checker, segment->p_vaddr, "segment %zu cannot have pages of its own", i);
        last_end = segment->p_vaddr + segment->p_memsz;
    }
}

static const Elf64_Phdr *segment_at(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

/* Kernels before 5.18 take the program headers to lie as far from their offset as the first segment
 * does. */
static void check_header_table(Checker *checker)
{
    const Image *output = checker->proof->output;
    const Elf64_Phdr *first = image_segment_of_type(output, PT_LOAD);
    uint64_t offset = output->header->e_phoff;
    if (offset == checker->proof->input->header->e_phoff)
        return;
    uint64_t address = offset + first->p_vaddr - first->p_offset;
    Bytes table = image_bytes_from(output, address);
    if (table.size < output->segment_count * sizeof *first
        || image_offset_of(output, table.data) != offset)
        differs(checker, address, "the program headers are not loaded where the kernel says");
}

/* Bytes of a segment that are in no section are as they were, or zero where a section was. */
static void check_gap(Checker *checker, Range gap)
{
    const Proof *proof = checker->proof;
    for (uint64_t address = gap.start; address < gap.end; address++) {
        uint64_t byte = proof_read(proof->output, address, 1);
        if (byte == proof_read(proof->input, address, 1))
            continue;
        if (!image_bytes_from(proof->input, address).size)
            continue; /* the input has no byte here */
        if (!byte && image_section_at(proof->input, address))
            continue; /* a section has left this place */
        differs(checker, address, "a byte that is in no section has changed");
        return;
    }
}

typedef struct {
    uint64_t address;
    const Section *section;
} Placed;

static void check_sections(Checker *checker)
{
    const Image *output = checker->proof->output;
    VEC(Placed) all = {0};
    for (size_t i = 0; i < output->section_count; i++) {
        const Section *section = &output->sections[i];
        /* The unused rest of what has given way to the headers is checked as a gap. */
        if (section_is_loaded(section) && section->bytes.size
            && strcmp(section->name, UNUSED_SECTION) != 0)
            VEC_PUSH(checker->arena, &all, (Placed){section->header->sh_addr, section});
    }
    SORT_BY(checker->arena, all.items, all.count, address);
    uint64_t headers_end = output->header->e_phoff + output->segment_count * sizeof(Elf64_Phdr);
    uint64_t last_end = 0;
    VEC_EACH (placed, &all) {
        const Elf64_Phdr *segment = segment_at(output, placed->address);
        const Elf64_Shdr *header = placed->section->header;
        bool may_run = segment && segment->p_flags & PF_X;
        bool is_usable = segment && (may_run || !section_is_code(placed->section));
        bool overlaps_headers = header->sh_offset < headers_end
                                && header->sh_offset + header->sh_size > output->header->e_phoff;
        if (!is_usable || placed->address < last_end || overlaps_headers)
            differs(checker, placed->address, "section %s overlaps another, or cannot be used",
                    placed->section->name);
        else if (last_end > segment->p_vaddr)
            check_gap(checker, (Range){last_end, placed->address});
        last_end = section_range(placed->section).end;
    }
}

void verify_headers(Proof *proof)
{
    Checker *checker = proof_own_checker(proof);
    check_file_header(checker);
    pair_sections(proof, checker);
    pair_segments(checker);
    check_mapping(checker);
    check_header_table(checker);
    check_sections(checker);
}
