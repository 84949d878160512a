/* A bounds-checked view of a linked 64-bit little-endian ELF file. Once it is open, every
 * section's bytes, every name and every table below can be used without further checks. */
#ifndef RIVET_ELF_IMAGE_H
#define RIVET_ELF_IMAGE_H

#include "support/file.h"

#include <elf.h>

#ifndef PT_GNU_SFRAME
#define PT_GNU_SFRAME 0x6474e554
#endif

/* The file symbol in .symtab after which the local symbols that rivet has added come. */
#define ADDED_SYMBOLS_MARKER "<rivet>"

typedef struct {
    const Elf64_Shdr *header;
    const char *name;
    Bytes bytes; /* empty for SHT_NOBITS */
} Section;

typedef struct {
    const Section *section; /* NULL if the file has no such table */
    const Elf64_Sym *items;
    size_t count;
    Bytes names;
} SymbolTable;

typedef struct {
    const Elf64_Rela *items;
    size_t count;
} RelocationTable;

typedef struct Image {
    const char *path;
    const InputFile *file;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Section *sections;
    size_t section_count;
    SymbolTable symtab, dynsym;
    /* image_find_debug_symbols sets these. */
    const struct Image *debug_file;
    SymbolTable borrowed;
    const Elf64_Dyn *dynamic; /* without the final DT_NULL */
    size_t dynamic_count;
    Bytes build_id; /* empty if there is none */
    Range loaded;   /* the addresses that the PT_LOAD segments span */
} Image;

/* Opens an executable or shared object, and refuses anything else with the reason. */
bool image_open(const char *path, Image *image, Job *job);

/* The same for a file that is already in memory; its descriptor may be -1. */
bool image_parse(const InputFile *file, Image *image, Job *job);

/* Opens a separate debug file: it has sections and symbols, but no segments. */
bool image_open_debug_file(const char *path, Image *image, Job *job);

/* The same for one in memory, such as .gnu_debugdata. `contents` must be aligned to 8 bytes and
 * last as long as the image; `name` is for messages. */
bool image_open_bytes(Bytes contents, const char *name, Image *image, Job *job);

/* Fails the job with "PATH is damaged: CAUSE", and advice. */
bool image_damaged(const Image *image, Job *job, const char *format, ...) PRINTF_LIKE(3, 4);

/* These return NULL if there is none. */
const Section *image_section_named(const Image *image, const char *name);
const Section *image_section_of_type(const Image *image, uint32_t type);
const Section *image_section_at(const Image *image, uint64_t address);
const Elf64_Phdr *image_segment_of_type(const Image *image, uint32_t type);
const Elf64_Dyn *image_dynamic_entry(const Image *image, int64_t tag);

/* Whether the kernel starts it, as opposed to a shared object. */
static inline bool image_is_program(const Image *image)
{
    const Elf64_Dyn *flags = image_dynamic_entry(image, DT_FLAGS_1);
    return image->header->e_type == ET_EXEC || (flags && flags->d_un.d_val & DF_1_PIE);
}

/* The file's bytes from `address` to the end of its segment; empty if it is not in the file. */
static inline Bytes image_bytes_from(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t into = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && into < segment->p_filesz)
            return (Bytes){image->file->bytes.data + segment->p_offset + into,
                           segment->p_filesz - into};
    }
    return (Bytes){0};
}

/* The address at which executable code at a file offset is loaded. */
bool image_code_address(const Image *image, uint64_t file_offset, uint64_t *address);

/* Whether it holds relocations in a form that rivet does not read, such as REL. */
bool section_has_foreign_relocations(const Section *section);

/* The entries of an SHT_RELA section; none for other types. */
RelocationTable section_relocations(const Section *section);

typedef struct {
    const char *owner;
    uint32_t type;
    Bytes contents;
} Note;

/* Reads the note at `*position` of an SHT_NOTE section, and steps past it. */
bool section_next_note(const Section *section, size_t *position, Note *note);
bool image_find_note(const Image *image, const char *owner, uint32_t type, Note *note);

static inline const char *symbol_name(const SymbolTable *table, const Elf64_Sym *symbol)
{
    return (const char *)table->names.data + symbol->st_name;
}

/* The fullest table that there is. */
static inline const SymbolTable *image_symbols(const Image *image)
{
    return image->symtab.section     ? &image->symtab
           : image->borrowed.section ? &image->borrowed
                                     : &image->dynsym;
}

static inline Range section_range(const Section *section)
{
    return (Range){section->header->sh_addr, section->header->sh_addr + section->header->sh_size};
}

static inline bool section_is_loaded(const Section *section)
{
    return section->header->sh_flags & SHF_ALLOC;
}

/* .tbss has an address, but no room there. */
static inline bool section_takes_addresses(const Section *section)
{
    return section_is_loaded(section)
           && !(section->header->sh_type == SHT_NOBITS && section->header->sh_flags & SHF_TLS);
}

static inline bool section_is_code(const Section *section)
{
    return section_is_loaded(section) && section->header->sh_flags & SHF_EXECINSTR
           && section->bytes.size;
}

/* The offset in the file of something inside its mapping. */
static inline uint64_t image_offset_of(const Image *image, const void *pointer)
{
    return (uint64_t)((const uint8_t *)pointer - image->file->bytes.data);
}

#endif
