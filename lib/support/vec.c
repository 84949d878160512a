#include "support/vec.h"

void *vec_grow(Arena *arena, void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t larger = MAX(needed, MAX(*capacity * 2, 8));
    size_t size;
    if (__builtin_mul_overflow(larger, item_size, &size))
        size = SIZE_MAX;
    items = arena_grow(arena, items, *capacity * item_size, size);
    *capacity = larger;
    return items;
}
