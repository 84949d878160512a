#include "support/sort.h"

/* The counts for a digit of 11 bits fit the first-level cache. For a few items, clearing them costs
 * more than an insertion sort. */
enum { MAX_DIGIT_BITS = 11, FEW_ITEMS = 48 };

typedef struct {
    uint8_t *items;
    size_t count, item_size, key_offset;
} Array;

static uint64_t key_at(const Array *array, size_t index)
{
    return load_le(array->items + index * array->item_size + array->key_offset, sizeof(uint64_t));
}

/* An item holds a uint64_t, so its size is a multiple of one. */
static void copy_item(uint8_t *to, const uint8_t *from, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        memcpy(to + at, from + at, sizeof(uint64_t));
}

static void insertion_sort(const Array *array, uint8_t *spare)
{
    size_t size = array->item_size;
    for (size_t i = 1; i < array->count; i++) {
        size_t place = i;
        for (uint64_t key = key_at(array, i); place && key_at(array, place - 1) > key;)
            place--;
        copy_item(spare, array->items + i * size, size);
        memmove(array->items + (place + 1) * size, array->items + place * size, (i - place) * size);
        copy_item(array->items + place * size, spare, size);
    }
}

static inline void distribute_sized(Array array, size_t item_size, unsigned shift, unsigned bits,
                                    uint8_t *to)
{
    size_t next[1 << MAX_DIGIT_BITS];
    size_t mask = ((size_t)1 << bits) - 1;
    array.item_size = item_size;
    memset(next, 0, sizeof *next << bits);
    for (size_t i = 0; i < array.count; i++)
        next[key_at(&array, i) >> shift & mask]++;
    for (size_t digit = 0, start = 0; digit <= mask; digit++) {
        size_t count = next[digit];
        next[digit] = start;
        start += count;
    }
    for (size_t i = 0; i < array.count; i++)
        memcpy(to + next[key_at(&array, i) >> shift & mask]++ * item_size,
               array.items + i * item_size, item_size);
}

/* The usual sizes get loops of their own. */
static __attribute__((flatten)) void distribute(Array array, unsigned shift, unsigned bits,
                                                uint8_t *to)
{
    if (array.item_size == 16)
        distribute_sized(array, 16, shift, bits, to);
    else if (array.item_size == 32)
        distribute_sized(array, 32, shift, bits, to);
    else
        distribute_sized(array, array.item_size, shift, bits, to);
}

void sort_by_key(Arena *scratch, void *items, size_t count, size_t item_size, size_t key_offset)
{
    Array array = {items, count, item_size, key_offset};
    uint64_t varying_bits = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying_bits |= key_at(&array, i - 1) ^ key_at(&array, i);
        sorted &= key_at(&array, i - 1) <= key_at(&array, i);
    }
    if (sorted)
        return;
    if (count <= FEW_ITEMS) {
        insertion_sort(&array, arena_grow(scratch, NULL, 0, item_size));
        return;
    }
    uint8_t *spare = arena_grow(scratch, NULL, 0, count * item_size);
    unsigned bits = count >> MAX_DIGIT_BITS ? MAX_DIGIT_BITS : 8;
    while (varying_bits) {
        unsigned shift = (unsigned)__builtin_ctzll(varying_bits);
        uint8_t *other = array.items == spare ? items : spare;
        distribute(array, shift, bits, other);
        array.items = other;
        varying_bits &= ~(((UINT64_C(1) << bits) - 1) << shift);
    }
    if (array.items == spare)
        memcpy(items, spare, count * item_size);
    arena_release(scratch, spare, count * item_size);
}
