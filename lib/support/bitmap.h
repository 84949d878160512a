/* A set of addresses within a range, which several threads may add to at once. Most such sets are
 * sparse, so the bits are in cache lines that are handed out when they are first written. */
#ifndef RIVET_SUPPORT_BITMAP_H
#define RIVET_SUPPORT_BITMAP_H

#include "support/arena.h"

#include <stdatomic.h>

enum { BITMAP_LINE_WORDS = 8, BITMAP_LINE_BITS = 64 * BITMAP_LINE_WORDS };

/* The first two lines stay empty. */
enum { BITMAP_NO_LINE, BITMAP_LINE_ON_ITS_WAY, BITMAP_FIRST_LINE };

typedef struct {
    Range range;
    _Atomic uint32_t *line_of; /* for each BITMAP_LINE_BITS addresses */
    _Atomic uint32_t *line_count;
    _Atomic uint64_t (*lines)[BITMAP_LINE_WORDS];
} Bitmap;

Bitmap bitmap_create(Arena *arena, Range range);

/* Frees it before its arena ends. It then has no members. */
void bitmap_release(Arena *arena, Bitmap *bitmap);

/* The members from `address`, which is in the range, to the end of its word. */
static inline uint64_t bitmap_bits_from(const Bitmap *bitmap, uint64_t address)
{
    uint64_t bit = address - bitmap->range.start;
    uint32_t line =
        atomic_load_explicit(&bitmap->line_of[bit / BITMAP_LINE_BITS], memory_order_acquire);
    return atomic_load_explicit(&bitmap->lines[line][bit / 64 % BITMAP_LINE_WORDS],
                                memory_order_relaxed)
           >> bit % 64;
}

static inline bool bitmap_has(const Bitmap *bitmap, uint64_t address)
{
    return range_contains(bitmap->range, address) && bitmap_bits_from(bitmap, address) & 1;
}

/* Addresses outside the bitmap's range are ignored. */
void bitmap_add_range(const Bitmap *bitmap, Range range);

static inline void bitmap_add(const Bitmap *bitmap, uint64_t address)
{
    if (!bitmap_has(bitmap, address))
        bitmap_add_range(bitmap, (Range){address, address + 1});
}

/* The first member from `start` on, or `end` if there is none before it. */
static inline uint64_t bitmap_next(const Bitmap *bitmap, uint64_t start, uint64_t end)
{
    for (uint64_t at = MAX(start, bitmap->range.start); at < MIN(end, bitmap->range.end);) {
        uint64_t bits = bitmap_bits_from(bitmap, at);
        if (bits)
            return MIN(end, at + (uint64_t)__builtin_ctzll(bits));
        at += 64 - (at - bitmap->range.start) % 64;
    }
    return end;
}

#endif
