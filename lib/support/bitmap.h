/* A set of addresses within a range, which several threads may add to at once. */
#ifndef RIVET_SUPPORT_BITMAP_H
#define RIVET_SUPPORT_BITMAP_H

#include "support/arena.h"

#include <stdatomic.h>

typedef struct {
    Range range;
    _Atomic uint64_t *words;
} Bitmap;

static inline Bitmap bitmap_create(Arena *arena, Range range)
{
    return (Bitmap){range, ARENA_NEW(arena, _Atomic uint64_t, (range.end - range.start) / 64 + 1)};
}

static inline bool bitmap_has(const Bitmap *bitmap, uint64_t address)
{
    uint64_t bit = address - bitmap->range.start;
    return range_contains(bitmap->range, address)
           && atomic_load_explicit(&bitmap->words[bit / 64], memory_order_relaxed) >> bit % 64 & 1;
}

/* An address outside the range is ignored. */
static inline void bitmap_add(const Bitmap *bitmap, uint64_t address)
{
    uint64_t bit = address - bitmap->range.start;
    if (range_contains(bitmap->range, address) && !bitmap_has(bitmap, address))
        atomic_fetch_or_explicit(&bitmap->words[bit / 64], UINT64_C(1) << bit % 64,
                                 memory_order_relaxed);
}

/* The first member from `start` on, or `end` if there is none before it. */
static inline uint64_t bitmap_next(const Bitmap *bitmap, uint64_t start, uint64_t end)
{
    for (uint64_t at = MAX(start, bitmap->range.start); at < MIN(end, bitmap->range.end);) {
        uint64_t bit = at - bitmap->range.start;
        uint64_t word = atomic_load_explicit(&bitmap->words[bit / 64], memory_order_relaxed);
        if (word >> bit % 64)
            return MIN(end, at + (uint64_t)__builtin_ctzll(word >> bit % 64));
        at += 64 - bit % 64;
    }
    return end;
}

#endif
