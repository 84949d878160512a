#include "elf/versions.h"

#include "support/text.h"

#include <stdlib.h>

#define GLIBC_PREFIX "GLIBC_2."

static bool read_record(Bytes table, uint64_t offset, void *record, size_t size)
{
    return fits_within(offset, size, table.size) && memcpy(record, table.data + offset, size);
}

static unsigned long release_named(Bytes names, const Elf64_Vernaux *version)
{
    if (version->vna_name >= names.size || version->vna_flags & VER_FLG_WEAK)
        return 0;
    const char *name = (const char *)names.data + version->vna_name;
    return starts_with(name, GLIBC_PREFIX) ? strtoul(name + strlen(GLIBC_PREFIX), NULL, 10) : 0;
}

unsigned long needed_glibc_release(const Image *image)
{
    const Section *section = image_section_of_type(image, SHT_GNU_verneed);
    Bytes table = section ? section->bytes : (Bytes){0};
    size_t records_left = table.size / sizeof(Elf64_Vernaux); /* damaged lists may overlap */
    unsigned long highest = 0;
    Elf64_Verneed file = {.vn_next = 1};
    for (uint64_t start = 0; file.vn_next && read_record(table, start, &file, sizeof file);
         start += file.vn_next) {
        Elf64_Vernaux version = {.vna_next = 1};
        for (uint64_t at = start + file.vn_aux;
             records_left && version.vna_next && read_record(table, at, &version, sizeof version);
             at += version.vna_next, records_left--)
            highest = MAX(highest, release_named(image->dynsym.names, &version));
    }
    return highest;
}
