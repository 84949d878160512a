#include "elf/address_map.h"

#include "support/reader.h"
#include "support/sort.h"

/* In the note, a span's kind shares a number with its size, and its old size shares one with its
 * old address. MAX_SPAN_SIZE is what Span.old_size can hold. */
enum { KIND_BITS = 3, OLD_SIZES = 16, MAX_SPAN_SIZE = (1 << 28) - 1 };
enum {
    FLAG_INSTRUMENTED = 1,
    FLAG_BINDS_CALLS = 2,
    FLAG_MOVES_ADDRESSES = 4,
    FLAG_USES_DEBUG_SYMBOLS = 8,
};

const Span *address_map_find(const AddressMap *map, NewAddress address)
{
    size_t after = LOWER_BOUND(map->spans, map->span_count, new_address, address.value + 1);
    const Span *span = after ? &map->spans[after - 1] : NULL;
    return span && address.value - span->new_address.value < span->new_size ? span : NULL;
}

bool address_map_mark_inlined(AddressMap *map)
{
    for (size_t i = 0; i < map->fragment_count; i++) {
        const Fragment *fragment = &map->fragments[i];
        for (uint32_t at = 0; at < fragment->span_count; at++) {
            if (map->spans[fragment->first_span + at].kind != SPAN_RETURN_SITE)
                continue;
            const Fragment *copy = fragment - (i > 0);
            if (at || !i)
                return false; /* a return site starts its fragment, and follows the inlined copy */
            if (!copy->span_count || copy->range.end != fragment->range.start)
                return false; /* the copy must run on into it */
            if (map->spans[copy->first_span].kind == SPAN_RETURN_SITE)
                return false; /* that fragment is a caller's */
            for (uint32_t span = copy->first_span; span < fragment->first_span; span++)
                map->spans[span].is_inlined = true;
        }
    }
    return true;
}

const Fragment *address_map_fragment_of(const AddressMap *map, const Span *span)
{
    size_t next =
        LOWER_BOUND(map->fragments, map->fragment_count, range.start, span->new_address.value + 1);
    return &map->fragments[next - 1];
}

static bool stores_old_size(uint64_t kind)
{
    return kind == SPAN_RECODED || kind == SPAN_RETURN_SITE || kind == SPAN_LATE_CALL;
}

static void encode_spans(const AddressMap *map, const Fragment *fragment, Buffer *out)
{
    uint64_t old_end = fragment->old.start;
    for (uint32_t i = 0; i < fragment->span_count; i++) {
        const Span *span = &map->spans[fragment->first_span + i];
        buffer_uleb(out, (uint64_t)span->new_size << KIND_BITS | span->kind);
        int64_t step = (int64_t)(span->old_address - old_end);
        buffer_sleb(out, stores_old_size(span->kind) ? step * OLD_SIZES + span->old_size : step);
        old_end = span->old_address + span->old_size;
    }
}

static void encode_map(const AddressMap *map, Buffer *out)
{
    buffer_uleb(out, map->fragment_count);
    buffer_uleb(out, map->span_count);
    uint64_t new_end = 0;
    uint64_t old_start = 0;
    for (size_t i = 0; i < map->fragment_count; i++) {
        const Fragment *fragment = &map->fragments[i];
        buffer_uleb(out, fragment->range.start - new_end);
        buffer_sleb(out, (int64_t)(fragment->old.start - old_start));
        buffer_uleb(out, fragment->old.end - fragment->old.start);
        buffer_uleb(out, fragment->span_count);
        encode_spans(map, fragment, out);
        new_end = fragment->range.end;
        old_start = fragment->old.start;
    }
    buffer_uleb(out, map->folds.count);
    VEC_EACH (fold, &map->folds) {
        buffer_uleb(out, fold->address);
        buffer_uleb(out, fold->twin);
        buffer_uleb(out, fold->size);
    }
}

void rewrite_note_encode(const RewriteNote *note, Buffer *out)
{
    size_t header = out->size;
    buffer_le(out, 4, sizeof REWRITE_NOTE_OWNER);
    buffer_le(out, 4, 0);
    buffer_le(out, 4, REWRITE_NOTE_TYPE);
    buffer_append(out, REWRITE_NOTE_OWNER, sizeof REWRITE_NOTE_OWNER);
    buffer_align(out, 4, 0);
    size_t contents = out->size;
    buffer_uleb(out, REWRITE_NOTE_VERSION);
    buffer_uleb(out, (note->is_instrumented ? FLAG_INSTRUMENTED : 0)
                         | (note->map.binds_calls ? FLAG_BINDS_CALLS : 0)
                         | (note->map.moves_addresses ? FLAG_MOVES_ADDRESSES : 0)
                         | (note->uses_debug_symbols ? FLAG_USES_DEBUG_SYMBOLS : 0));
    buffer_uleb(out, note->original_build_id.size);
    buffer_append(out, note->original_build_id.data, note->original_build_id.size);
    encode_map(&note->map, out);
    store_le(out->data + header + offsetof(Elf64_Nhdr, n_descsz), 4, out->size - contents);
    buffer_align(out, 4, 0);
}

static void decode_spans(Reader *reader, Span *spans, Fragment *fragment)
{
    uint64_t old_end = fragment->old.start;
    for (uint32_t i = 0; i < fragment->span_count && !reader->failed; i++) {
        uint64_t word = read_uleb(reader);
        uint64_t kind = word & ((1 << KIND_BITS) - 1);
        uint64_t size = word >> KIND_BITS;
        int64_t step = read_sleb(reader);
        uint64_t old_size = kind == SPAN_COPY ? size : 0;
        if (stores_old_size(kind)) {
            old_size = (uint64_t)step % OLD_SIZES;
            step = (step - (int64_t)old_size) / OLD_SIZES;
        }
        uint64_t old_address = old_end + (uint64_t)step;
        if (!size || MAX(size, old_size) > MAX_SPAN_SIZE)
            reader_fail(reader);
        if (!range_contains(fragment->old, old_address)
            || old_size > fragment->old.end - old_address)
            reader_fail(reader); /* it leaves its function */
        if (fragment->range.end > INT64_MAX)
            reader_fail(reader); /* further spans could wrap around */
        spans[i] = (Span){{fragment->range.end},    old_address,    (uint32_t)size,
                          old_size & MAX_SPAN_SIZE, (unsigned)kind, false};
        fragment->range.end += size;
        old_end = old_address + old_size;
    }
}

static void decode_map(Reader *reader, AddressMap *map, Arena *arena)
{
    uint64_t fragment_count = read_uleb(reader);
    uint64_t span_count = read_uleb(reader);
    if (MAX(fragment_count, span_count) > reader_left(reader)) {
        reader_fail(reader);
        return;
    }
    map->fragments = ARENA_NEW(arena, Fragment, fragment_count);
    map->spans = ARENA_NEW(arena, Span, span_count);
    Fragment last = {0};
    while (map->fragment_count < fragment_count && !reader->failed) {
        Fragment fragment = {.first_span = (uint32_t)map->span_count};
        fragment.range.start = fragment.range.end = last.range.end + read_uleb(reader);
        fragment.old.start = last.old.start + (uint64_t)read_sleb(reader);
        fragment.old.end = fragment.old.start + read_uleb(reader);
        uint64_t count = read_uleb(reader);
        if (count > span_count - map->span_count || fragment.range.start < last.range.end)
            reader_fail(reader);
        fragment.span_count = reader->failed ? 0 : (uint32_t)count;
        decode_spans(reader, map->spans + map->span_count, &fragment);
        map->span_count += fragment.span_count;
        last = map->fragments[map->fragment_count++] = fragment;
    }
    if (!reader->failed && !address_map_mark_inlined(map))
        reader_fail(reader);
    for (uint64_t left = read_uleb(reader); left && !reader->failed; left--) {
        Fold fold = {.address = read_uleb(reader)};
        fold.twin = read_uleb(reader);
        fold.size = read_uleb(reader);
        VEC_PUSH(arena, &map->folds, fold);
    }
}

bool image_is_rewritten(const Image *image)
{
    Note note;
    return image_find_note(image, REWRITE_NOTE_OWNER, REWRITE_NOTE_TYPE, &note);
}

static bool read_note(const Image *image, bool reads_map, RewriteNote *note, Job *job)
{
    Note found;
    *note = (RewriteNote){0};
    if (!image_find_note(image, REWRITE_NOTE_OWNER, REWRITE_NOTE_TYPE, &found))
        return job_fail(job, "%s has no " REWRITE_NOTE_SECTION "\ngive a file that rivet wrote",
                        image->path);
    Reader reader = reader_of(found.contents);
    note->version = read_uleb(&reader);
    if (note->version > REWRITE_NOTE_VERSION)
        return job_fail(job, "%s was written by a later version of rivet\nupgrade rivet",
                        image->path);
    uint64_t flags = read_uleb(&reader);
    note->is_instrumented = flags & FLAG_INSTRUMENTED;
    note->map.binds_calls = flags & FLAG_BINDS_CALLS;
    note->map.moves_addresses = flags & FLAG_MOVES_ADDRESSES;
    note->uses_debug_symbols = flags & FLAG_USES_DEBUG_SYMBOLS;
    note->original_build_id = read_bytes(&reader, read_uleb(&reader));
    if (reads_map)
        decode_map(&reader, &note->map, job->arena);
    return !reader.failed || image_damaged(image, job, REWRITE_NOTE_SECTION " cannot be read");
}

bool rewrite_note_read(const Image *image, RewriteNote *note, Job *job)
{
    return read_note(image, true, note, job);
}

bool rewrite_note_read_origin(const Image *image, RewriteNote *note, Job *job)
{
    return read_note(image, false, note, job);
}
