#include "support/map.h"

#include "support/hash.h"

static size_t capacity_for(size_t count)
{
    size_t capacity = 16;
    while (capacity / 4 * 3 < count)
        capacity *= 2;
    return capacity;
}

static IntSlot *int_probe(const IntMap *map, uint64_t key)
{
    for (size_t at = mix64(key);; at++) {
        IntSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->used || slot->key == key)
            return slot;
    }
}

uint32_t int_map_get(const IntMap *map, uint64_t key)
{
    const IntSlot *slot = map->count ? int_probe(map, key) : NULL;
    return slot && slot->used ? slot->value : NO_INDEX;
}

uint32_t *int_map_slot(Arena *arena, IntMap *map, uint64_t key)
{
    if (map->count >= map->capacity / 4 * 3) {
        IntMap old = *map;
        map->capacity = capacity_for(old.count + 1);
        map->slots = ARENA_NEW(arena, IntSlot, map->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].used)
                *int_probe(map, old.slots[i].key) = old.slots[i];
        arena_release(arena, old.slots, old.capacity * sizeof *old.slots);
    }
    IntSlot *slot = int_probe(map, key);
    if (!slot->used) {
        *slot = (IntSlot){key, NO_INDEX, true};
        map->count++;
    }
    return &slot->value;
}

static StringSlot string_slot_for(const char *key, size_t length)
{
    return (StringSlot){key, (uint32_t)length, (uint32_t)hash_bytes(key, length, 0), NO_INDEX};
}

static StringSlot *string_probe(const StringMap *map, const StringSlot *wanted)
{
    for (size_t at = wanted->hash;; at++) {
        StringSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key
            || (slot->hash == wanted->hash && slot->length == wanted->length
                && memcmp(slot->key, wanted->key, slot->length) == 0))
            return slot;
    }
}

uint32_t string_map_get(const StringMap *map, const char *key, size_t length)
{
    if (!map->count)
        return NO_INDEX;
    StringSlot wanted = string_slot_for(key, length);
    const StringSlot *slot = string_probe(map, &wanted);
    return slot->key ? slot->value : NO_INDEX;
}

void string_map_reserve(Arena *arena, StringMap *map, size_t count)
{
    if (count <= map->capacity / 4 * 3)
        return;
    StringMap old = *map;
    map->capacity = capacity_for(count);
    map->slots = ARENA_NEW(arena, StringSlot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *string_probe(map, &old.slots[i]) = old.slots[i];
    arena_release(arena, old.slots, old.capacity * sizeof *old.slots);
}

uint32_t *string_map_slot(Arena *arena, StringMap *map, const char *key, size_t length)
{
    string_map_reserve(arena, map, map->count + 1);
    StringSlot wanted = string_slot_for(key, length);
    StringSlot *slot = string_probe(map, &wanted);
    if (!slot->key) {
        *slot = wanted;
        map->count++;
    }
    return &slot->value;
}
