/* Sorting and searching arrays of structs by a uint64_t member. */
#ifndef RIVET_SUPPORT_SORT_H
#define RIVET_SUPPORT_SORT_H

#include "support/arena.h"

/* Ascending and stable, in linear time: to sort by two keys, sort by the lesser first. */
void sort_by_key(Arena *scratch, void *items, size_t count, size_t item_size, size_t key_offset);
#define SORT_BY(scratch, items, count, member) \
    sort_by_key(scratch, items, count, sizeof *(items), offsetof(__typeof__(*(items)), member))

/* The index of the first item whose key is at least `key`, or `count`. */
static inline size_t lower_bound_by_key(const void *items, size_t count, size_t item_size,
                                        size_t key_offset, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        const uint8_t *item = (const uint8_t *)items + (low + half) * item_size;
        bool before = load_le(item + key_offset, sizeof key) < key;
        low = before ? low + half + 1 : low;
        count = before ? count - half - 1 : half;
    }
    return low;
}
#define LOWER_BOUND(items, count, member, key) \
    lower_bound_by_key(items, count, sizeof *(items), offsetof(__typeof__(*(items)), member), key)

#endif
