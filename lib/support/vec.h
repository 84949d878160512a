/* Growable arrays. A zeroed one is empty, and it must always grow in the same arena. */
#ifndef RIVET_SUPPORT_VEC_H
#define RIVET_SUPPORT_VEC_H

#include "support/arena.h"

#define VEC(Type)               \
    struct {                    \
        Type *items;            \
        size_t count, capacity; \
    }

typedef VEC(uint32_t) IndexVec;
typedef VEC(uint64_t) AddressVec;

void *vec_grow(Arena *arena, void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `extra` more items. */
#define VEC_RESERVE(arena, vec, extra)                                                   \
    ((vec)->count + (extra) > (vec)->capacity                                            \
         ? (void)((vec)->items = vec_grow(arena, (void *)(vec)->items, &(vec)->capacity, \
                                          (vec)->count + (extra), sizeof *(vec)->items)) \
         : (void)0)

/* The value must not read the vector itself. */
#define VEC_PUSH(arena, vec, ...) \
    (VEC_RESERVE(arena, vec, 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

#define VEC_APPEND(arena, vec, source, source_count)                                            \
    ((source_count)                                                                             \
         ? (VEC_RESERVE(arena, vec, source_count),                                              \
            memcpy((vec)->items + (vec)->count, source, (source_count) * sizeof *(vec)->items), \
            (void)((vec)->count += (source_count)))                                             \
         : (void)0)

#define VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

/* Declares `item` as a pointer to each element in turn. The vector must not grow meanwhile. */
#define VEC_EACH(item, vec)                              \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         (vec)->count && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_RELEASE(arena, vec)                                                          \
    (arena_release(arena, (void *)(vec)->items, (vec)->capacity * sizeof *(vec)->items), \
     (void)memset(vec, 0, sizeof *(vec)))

#endif
