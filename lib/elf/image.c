/* Looking things up in an Image. image_parse.c has checked the bounds. */
#include "elf/image.h"

#include "support/reader.h"
#include "llvm/object.h"

const Section *image_section_named(const Image *image, const char *name)
{
    for (size_t i = 1; i < image->section_count; i++)
        if (strcmp(image->sections[i].name, name) == 0)
            return &image->sections[i];
    return NULL;
}

const Section *image_section_at(const Image *image, uint64_t address)
{
    for (size_t i = 1; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        if (section_takes_addresses(section) && range_contains(section_range(section), address))
            return section;
    }
    return NULL;
}

const Elf64_Phdr *image_segment_of_type(const Image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

const Elf64_Dyn *image_dynamic_entry(const Image *image, int64_t tag)
{
    for (size_t i = 0; i < image->dynamic_count; i++)
        if (image->dynamic[i].d_tag == tag)
            return &image->dynamic[i];
    return NULL;
}

bool image_code_address(const Image *image, uint64_t file_offset, uint64_t *address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t into = file_offset - segment->p_offset;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && into < segment->p_filesz) {
            *address = segment->p_vaddr + into;
            return true;
        }
    }
    return false;
}

bool section_has_foreign_relocations(const Section *section)
{
    enum {
        ANDROID_REL = 0x60000001,
        ANDROID_RELA,
        ANDROID_RELR = 0x6fffff00,
        AUTH_RELR = 0x70000004
    };
    switch (section->header->sh_type) {
    case SHT_REL:
    case OBJECT_CREL_SECTION:
    case ANDROID_REL:
    case ANDROID_RELA:
    case ANDROID_RELR:
    case AUTH_RELR: return section->bytes.size;
    default: return false;
    }
}

const Section *image_section_of_type(const Image *image, uint32_t type)
{
    for (size_t i = 1; i < image->section_count; i++)
        if (image->sections[i].header->sh_type == type)
            return &image->sections[i];
    return NULL;
}

RelocationTable section_relocations(const Section *section)
{
    if (section->header->sh_type != SHT_RELA)
        return (RelocationTable){0};
    return (RelocationTable){(const Elf64_Rela *)section->bytes.data,
                             section->bytes.size / sizeof(Elf64_Rela)};
}

bool section_next_note(const Section *section, size_t *position, Note *note)
{
    uint64_t alignment = section->header->sh_addralign == 8 ? 8 : 4;
    Reader reader = reader_of(section->bytes);
    reader_seek(&reader, *position);
    uint64_t owner_size = read_le(&reader, 4);
    uint64_t contents_size = read_le(&reader, 4);
    note->type = (uint32_t)read_le(&reader, 4);
    Reader owner = reader_of(read_bytes(&reader, owner_size));
    note->owner = read_string(&owner);
    reader_seek(&reader, align_up(reader.position, alignment));
    note->contents = read_bytes(&reader, contents_size);
    *position = align_up(reader.position, alignment);
    return !reader.failed;
}

bool image_find_note(const Image *image, const char *owner, uint32_t type, Note *note)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        size_t position = 0;
        while (section->header->sh_type == SHT_NOTE && section_next_note(section, &position, note))
            if (note->type == type && strcmp(note->owner, owner) == 0)
                return true;
    }
    return false;
}
