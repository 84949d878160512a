/* New segments need new program headers, and the linker left no room after the table. What follows
 * it is mostly notes and the loader's tables, to which only headers and tags lead. So they give
 * way:
 *
 *     before   | headers | notes | .gnu.hash | .dynsym | ...
 *     after    | headers ..... | notes |     | .dynsym | ...      | .gnu.hash |
 *                                shifted                            evicted
 *
 * These few hundred bytes are the only loaded ones whose room is reused. Notes stay in the first
 * page where they can, since a core dump keeps only that page. A section that the program may refer
 * into never gives way: OutputRequest.is_known says which those are. */
#include "elf/header_room.h"

#include "elf/exports.h"
#include "support/sort.h"

enum { MOVE_ALIGNMENT = 8, SMALLEST_PAGE = 4096 };

/* A section after the table, in the table's segment. */
typedef struct {
    uint64_t start, end;
    bool is_note; /* or the interpreter's name: these should stay in the first page */
    bool can_move;
} Neighbour;

typedef struct {
    const Image *image;
    const OutputRequest *request;
    VEC(Neighbour) neighbours; /* sorted, and ended by one that cannot move */
    HeaderRoom *room;
} RoomPlanner;

static bool is_loader_table(const Image *image, uint32_t type)
{
    static const uint32_t types[] = {SHT_HASH,        SHT_GNU_HASH,   SHT_DYNSYM,
                                     SHT_STRTAB,      SHT_GNU_versym, SHT_GNU_verdef,
                                     SHT_GNU_verneed, SHT_RELA,       SHT_RELR};
    for (size_t i = 0; image->dynamic && i < COUNT_OF(types); i++)
        if (types[i] == type)
            return true;
    return false;
}

/* The file offset to which a segment can grow without reaching other contents or another's pages.
 */
static uint64_t end_of_slack(const Image *image, const Elf64_Phdr *segment)
{
    uint64_t old_end = segment->p_offset + segment->p_filesz;
    const Elf64_Phdr *next = segment + 1;
    if (segment->p_filesz != segment->p_memsz)
        return old_end; /* zeroed data follows in memory */
    if (next == image->segments + image->segment_count || next->p_type != PT_LOAD)
        return old_end; /* no later segment bounds the slack */
    if (next->p_offset < old_end || !next->p_filesz)
        return old_end; /* the next segment's offset is no bound */
    uint64_t end = MIN(align_up(old_end, SMALLEST_PAGE), next->p_offset);
    for (size_t i = 0; i < image->section_count; i++)
        if (image->sections[i].bytes.size && image->sections[i].header->sh_offset >= old_end)
            end = MIN(end, image->sections[i].header->sh_offset);
    return end;
}

/* A table that will most likely get a longer copy need not be moved as well. .dynsym is never just
 * moved, since its copy takes .dynstr along. */
static bool may_be_overwritten(const OutputRequest *request, const Section *section)
{
    const Image *image = request->image;
    return !request->is_known[section - image->sections]
           && is_copied_with_exports(image, section, request->adds_resolver);
}

/* The loader takes all that a tag and its size cover for one table, which may be several sections.
 */
static bool is_piece_of_table(const Image *image, const Section *section)
{
    static const int64_t tags[][2] = {
        {DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}, {DT_RELR, DT_RELRSZ}};
    Range own = section_range(section);
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        const Elf64_Dyn *start = image_dynamic_entry(image, tags[i][0]);
        const Elf64_Dyn *size = image_dynamic_entry(image, tags[i][1]);
        if (start && size && own.start - start->d_un.d_ptr < size->d_un.d_val
            && size->d_un.d_val != section->bytes.size)
            return true;
    }
    return false;
}

static bool can_give_way(const OutputRequest *request, const Section *section, bool is_note)
{
    if (!section_is_loaded(section) || section->header->sh_addralign > MOVE_ALIGNMENT)
        return false;
    if (request->is_known[section - request->image->sections])
        return false; /* the program may refer into it */
    if (is_piece_of_table(request->image, section))
        return false;
    return is_note || is_loader_table(request->image, section->header->sh_type);
}

static void find_neighbours(RoomPlanner *planner, uint64_t table_end, Arena *arena)
{
    const Image *image = planner->image;
    const Elf64_Phdr *segment = planner->room->segment;
    const Elf64_Phdr *interpreter = image_segment_of_type(image, PT_INTERP);
    uint64_t segment_end = segment->p_offset + segment->p_filesz;
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        const Elf64_Shdr *header = section->header;
        Neighbour next = {.start = header->sh_offset,
                          .end = header->sh_offset + section->bytes.size};
        if (!section->bytes.size || next.end <= table_end || next.start >= segment_end
            || may_be_overwritten(planner->request, section))
            continue;
        next.is_note =
            header->sh_type == SHT_NOTE || (interpreter && interpreter->p_offset == next.start);
        bool is_near = next.start >= table_end && next.start < table_end + HEADER_ROOM_REACH
                       && next.end <= segment_end;
        next.can_move = is_near && can_give_way(planner->request, section, next.is_note);
        VEC_PUSH(arena, &planner->neighbours, next);
    }
    uint64_t limit = end_of_slack(image, segment);
    VEC_PUSH(arena, &planner->neighbours, (Neighbour){.start = limit, .end = limit});
    SORT_BY(arena, planner->neighbours.items, planner->neighbours.count, start);
}

/* The sections from `first` on that must go for the bytes up to `end` to be free. */
static bool find_evicted(const Neighbour *first, uint64_t end, Range *evicted)
{
    *evicted = (Range){first->start, first->start};
    for (const Neighbour *next = first;
         next->start < end || (next > first && next->is_note && next[-1].is_note); next++) {
        if (!next->can_move)
            return false;
        evicted->end = MAX(evicted->end, next->end);
    }
    return true;
}

static Move move_within_segment(const Elf64_Phdr *segment, Range from, uint64_t at_least)
{
    uint64_t offset = from.start + align_up(at_least - from.start, MOVE_ALIGNMENT);
    return (Move){from, offset, offset - segment->p_offset + segment->p_vaddr};
}

static bool try_growing(const RoomPlanner *planner, size_t entries)
{
    HeaderRoom *room = planner->room;
    uint64_t table_end = planner->image->header->e_phoff + entries * sizeof(Elf64_Phdr);
    const Neighbour *first = planner->neighbours.items;
    room->shifted = room->evicted = (Move){0};
    if (first->start >= table_end)
        return true;

    const Neighbour *after_notes = first;
    while (after_notes->is_note && after_notes->can_move)
        after_notes++;
    Range notes = {first->start, after_notes == first ? first->start : after_notes[-1].end};
    room->shifted = move_within_segment(room->segment, notes, table_end);
    if (!after_notes->is_note
        && find_evicted(after_notes, room->shifted.offset + (notes.end - notes.start),
                        &room->evicted.from))
        return true;

    room->shifted = room->evicted = (Move){0};
    if (!find_evicted(first, table_end, &notes))
        return false;
    uint64_t segment_end = room->segment->p_offset + room->segment->p_filesz;
    Move to_slack = move_within_segment(room->segment, notes, MAX(segment_end, table_end));
    if (to_slack.offset + (notes.end - notes.start) <= VEC_LAST(&planner->neighbours)->start)
        room->shifted = to_slack;
    else
        room->evicted.from = notes;
    return true;
}

/* Gives up the PT_NOTE entry that PT_GNU_PROPERTY repeats. The others stay: programs find their
 * own build-id through them. */
static size_t drop_spare_note(const Image *image, bool *drops)
{
    const Elf64_Phdr *property = image_segment_of_type(image, PT_GNU_PROPERTY);
    size_t count = 0;
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        drops[i] = segment->p_type == PT_NOTE && property && property->p_offset == segment->p_offset
                   && property->p_filesz == segment->p_filesz;
        count += drops[i];
    }
    return count;
}

static bool overlaps(const Section *section, Range offsets)
{
    uint64_t start = section->header->sh_offset;
    return MAX(start, offsets.start) < MIN(start + section->bytes.size, offsets.end);
}

static uint64_t end_if_any(Range range)
{
    return range.start < range.end ? range.end : 0;
}

static void find_overwritten(const RoomPlanner *planner, size_t entries)
{
    const Image *image = planner->image;
    HeaderRoom *room = planner->room;
    const Move *notes = &room->shifted;
    Range table = {image->header->e_phoff, image->header->e_phoff + entries * sizeof(Elf64_Phdr)};
    Range shifted = {notes->offset, notes->offset + (notes->from.end - notes->from.start)};
    uint64_t freed_until = MAX(end_if_any(notes->from), end_if_any(room->evicted.from));
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        bool is_in_the_way = overlaps(section, table) || overlaps(section, shifted)
                             || overlaps(section, notes->from)
                             || overlaps(section, room->evicted.from);
        room->is_overwritten[i] = is_in_the_way && may_be_overwritten(planner->request, section);
        room->overwrites_exports |= room->is_overwritten[i];
        if (room->is_overwritten[i])
            freed_until = MAX(freed_until, section->header->sh_offset + section->bytes.size);
    }
    bool notes_follow_table = shifted.start < table.end + MOVE_ALIGNMENT;
    uint64_t used_until = notes_follow_table ? MAX(table.end, shifted.end) : table.end;
    if (freed_until > used_until || end_if_any(room->evicted.from))
        room->unused = (Range){used_until, MAX(used_until, freed_until)};
}

static bool notes_are_evicted(const RoomPlanner *planner)
{
    VEC_EACH (neighbour, &planner->neighbours)
        if (neighbour->is_note && range_contains(planner->room->evicted.from, neighbour->start))
            return true;
    return false;
}

static bool notes_leave_first_page(const RoomPlanner *planner)
{
    const Move *shifted = &planner->room->shifted;
    VEC_EACH (neighbour, &planner->neighbours) {
        if (!neighbour->is_note)
            continue;
        if (range_contains(shifted->from, neighbour->start) && neighbour->end <= SMALLEST_PAGE
            && neighbour->end + (shifted->offset - shifted->from.start) > SMALLEST_PAGE)
            return true;
    }
    return notes_are_evicted(planner);
}

static bool grow_in_place(RoomPlanner *planner, bool notes_may_leave, Arena *arena)
{
    /* From the best result to the worst. */
    static const struct {
        bool drops_spare_note, shares_segment;
    } attempts[] = {{false, false}, {true, false}, {true, true}};
    const Image *image = planner->image;
    HeaderRoom *room = planner->room;
    bool *drops = ARENA_NEW(arena, bool, image->segment_count);
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        size_t entries = room->most_entries - attempts[i].shares_segment
                         - (attempts[i].drops_spare_note ? drop_spare_note(image, drops) : 0);
        if (!try_growing(planner, entries))
            continue;
        if (!notes_may_leave && notes_leave_first_page(planner))
            continue;
        room->drops_segment = drops;
        room->evicts_notes = notes_are_evicted(planner);
        room->shares_segment = attempts[i].shares_segment;
        find_overwritten(planner, entries);
        return true;
    }
    room->shifted = room->evicted = (Move){0};
    return false;
}

void header_room_plan(const OutputRequest *request, HeaderRoom *room, Arena *arena)
{
    const Image *image = request->image;
    uint64_t table_end = image->header->e_phoff + image->segment_count * sizeof(Elf64_Phdr);
    *room = (HeaderRoom){.drops_segment = ARENA_NEW(arena, bool, image->segment_count),
                         .is_overwritten = ARENA_NEW(arena, bool, image->section_count),
                         .adds_unwind_header = !image_segment_of_type(image, PT_GNU_EH_FRAME)};
    for (size_t i = image->segment_count; i--;) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset <= image->header->e_phoff
            && table_end - segment->p_offset <= segment->p_filesz)
            room->segment = segment;
        if (segment->p_vaddr + segment->p_memsz == image->loaded.end && !(segment->p_flags & PF_W))
            room->adds_zeroed_segment = request->adds_zeroed_data;
    }
    room->most_entries =
        image->segment_count + 2 + room->adds_unwind_header + room->adds_zeroed_segment;
    RoomPlanner planner = {image, request, .room = room};
    room->moves_table = true;
    if (!room->segment)
        return;
    find_neighbours(&planner, table_end, arena);
    if (grow_in_place(&planner, false, arena) || grow_in_place(&planner, true, arena))
        room->moves_table = false;
}

const Move *header_room_move_of(const HeaderRoom *room, uint64_t offset)
{
    return range_contains(room->shifted.from, offset)   ? &room->shifted
           : range_contains(room->evicted.from, offset) ? &room->evicted
                                                        : NULL;
}
