#include "support/bitmap.h"

#include <sched.h>

static size_t most_lines(Range range)
{
    return (range.end - range.start) / BITMAP_LINE_BITS + 1;
}

Bitmap bitmap_create(Arena *arena, Range range)
{
    size_t count = most_lines(range);
    Bitmap bitmap = {range, ARENA_NEW(arena, _Atomic uint32_t, count),
                     .line_count = ARENA_NEW(arena, _Atomic uint32_t, 1)};
    /* Not zeroed, so that only the lines in use take memory. */
    bitmap.lines = arena_grow(arena, NULL, 0, (BITMAP_FIRST_LINE + count) * sizeof *bitmap.lines);
    memset(bitmap.lines, 0, BITMAP_FIRST_LINE * sizeof *bitmap.lines);
    *bitmap.line_count = BITMAP_FIRST_LINE;
    return bitmap;
}

void bitmap_release(Arena *arena, Bitmap *bitmap)
{
    size_t count = most_lines(bitmap->range);
    arena_release(arena, bitmap->line_of, count * sizeof *bitmap->line_of);
    arena_release(arena, bitmap->lines, (BITMAP_FIRST_LINE + count) * sizeof *bitmap->lines);
    *bitmap = (Bitmap){0};
}

static uint32_t line_to_write(const Bitmap *bitmap, _Atomic uint32_t *place)
{
    uint32_t line = *place;
    if (line == BITMAP_NO_LINE
        && atomic_compare_exchange_strong(place, &line, BITMAP_LINE_ON_ITS_WAY)) {
        line = atomic_fetch_add(bitmap->line_count, 1);
        memset(bitmap->lines[line], 0, sizeof *bitmap->lines);
        atomic_store_explicit(place, line, memory_order_release);
    }
    for (; line == BITMAP_LINE_ON_ITS_WAY; line = *place)
        sched_yield();
    return line;
}

void bitmap_add_range(const Bitmap *bitmap, Range range)
{
    uint64_t end = MIN(range.end, bitmap->range.end);
    for (uint64_t at = MAX(range.start, bitmap->range.start), count; at < end; at += count) {
        uint64_t bit = at - bitmap->range.start;
        count = MIN(end - at, 64 - bit % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << bit % 64;
        uint32_t line = line_to_write(bitmap, &bitmap->line_of[bit / BITMAP_LINE_BITS]);
        _Atomic uint64_t *word = &bitmap->lines[line][bit / 64 % BITMAP_LINE_WORDS];
        if (~atomic_load_explicit(word, memory_order_relaxed) & bits)
            atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
    }
}
