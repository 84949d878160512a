/* The tables that the linker makes for the loader and the unwinder: notes, .dynsym, .eh_frame and
 * the like. One may be moved or replaced only if headers and tags are all that lead to it:
 *
 *     id_note = ABSOLUTE(ADDR(.note.gnu.build-id));        printf("%s", id_note + 12);
 *
 * With relocations, every reference is seen, along with the symbol that a biased one counts from.
 * Without, any bytes might pass for a reference into a table of megabytes. A program can only name
 * a table by a linker's symbol, which is at or near its start, so only the start is watched. */
#include "program/references/known_sections.h"

enum { WATCHED_BYTES = 512, MAX_WATCHED = 64 };

static bool is_table(const Section *section)
{
    uint32_t type = section->header->sh_type;
    if (!section_is_loaded(section) || section->header->sh_flags & (SHF_WRITE | SHF_EXECINSTR))
        return false;
    return (type != SHT_PROGBITS && type != SHT_NOBITS) || strcmp(section->name, ".interp") == 0
           || strcmp(section->name, ".gcc_except_table") == 0
           || strncmp(section->name, ".eh_frame", strlen(".eh_frame")) == 0;
}

static Range watched_range(const Program *program, const Section *section)
{
    Range range = section_range(section);
    if (!program->has_relocations)
        range.end = MIN(range.end, range.start + WATCHED_BYTES);
    return range;
}

void watch_tables(const Program *program, References *references, Arena *arena)
{
    const Image *image = program->image;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (is_table(section) && references->watched.count < MAX_WATCHED)
            VEC_PUSH(arena, &references->watched, watched_range(program, section));
}

bool is_watched(const References *references, uint64_t address)
{
    VEC_EACH (range, &references->watched)
        if (range_contains(*range, address))
            return true;
    return false;
}

const bool *find_known_sections(const Program *program, const References *references, Arena *arena)
{
    const Image *image = program->image;
    bool *is_known = ARENA_NEW(arena, bool, image->section_count);
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        Range range = watched_range(program, section);
        is_known[i] |=
            !is_table(section)
            || bitmap_next(&references->named, range.start, range.end) < range.end
            || bitmap_next(&references->named_by_data, range.start, range.end) < range.end;
        /* A relocated note holds distances from where it is. */
        const Section *target =
            &image->sections[section_relocations(section).count ? section->header->sh_info : 0];
        is_known[target - image->sections] |= target->header->sh_type == SHT_NOTE;
    }
    return is_known;
}
