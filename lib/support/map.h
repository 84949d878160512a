/* Hash maps. A zeroed one is empty, and it must always grow in the same arena. Lookups may run
 * in parallel. */
#ifndef RIVET_SUPPORT_MAP_H
#define RIVET_SUPPORT_MAP_H

#include "support/arena.h"

typedef struct {
    uint64_t key;
    uint32_t value;
    bool used;
} IntSlot;

typedef struct {
    IntSlot *slots;
    size_t count, capacity;
} IntMap;

/* The key's value, or NO_INDEX. */
uint32_t int_map_get(const IntMap *map, uint64_t key);

/* Where the key's value is, until the next insertion. A new key's is NO_INDEX. */
uint32_t *int_map_slot(Arena *arena, IntMap *map, uint64_t key);

typedef struct {
    const char *key;
    uint32_t length, hash, value;
} StringSlot;

/* Keys are not copied, and are shorter than 4 GiB. */
typedef struct {
    StringSlot *slots;
    size_t count, capacity;
} StringMap;

uint32_t string_map_get(const StringMap *map, const char *key, size_t length);
uint32_t *string_map_slot(Arena *arena, StringMap *map, const char *key, size_t length);

/* Makes room for `count` keys in all. */
void string_map_reserve(Arena *arena, StringMap *map, size_t count);

#endif
