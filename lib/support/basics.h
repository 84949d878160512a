/* Arithmetic and unaligned access that every folder needs. Hosts and files are little-endian. */
#ifndef RIVET_SUPPORT_BASICS_H
#define RIVET_SUPPORT_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* An index that names nothing. */
#define NO_INDEX UINT32_MAX

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

/* The addresses from `start` up to, and not including, `end`. */
typedef struct {
    uint64_t start, end;
} Range;

static inline bool range_contains(Range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static inline bool ranges_overlap(Range a, Range b)
{
    return a.start < b.end && b.start < a.end;
}

/* Tries each in turn, so it is for short lists. */
static inline bool ranges_contain(const Range *ranges, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (range_contains(ranges[i], address))
            return true;
    return false;
}

/* Whether `size` bytes at `offset` lie within `limit` bytes, without overflow. */
static inline bool fits_within(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

static inline uint64_t align_up(uint64_t value, uint64_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline bool fits_signed(int64_t value, unsigned bits)
{
    return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* Reads a little-endian number of 1 to 8 bytes. */
static inline uint64_t load_le(const void *bytes, size_t size)
{
    uint64_t value = 0;
    if (__builtin_constant_p(size)) {
        memcpy(&value, bytes, size);
        return value;
    }
    /* Loads that overlap are several times as fast as a copy of varying size. */
    const uint8_t *at = bytes;
    if (size < sizeof(uint32_t))
        return size ? at[0] | at[size / 2] << 8 * (size / 2) | at[size - 1] << 8 * (size - 1) : 0;
    uint32_t low, high;
    memcpy(&low, at, sizeof low);
    memcpy(&high, at + size - sizeof high, sizeof high);
    return low | (uint64_t)high << 8 * (size - sizeof high);
}

static inline void store_le(void *bytes, size_t size, uint64_t value)
{
    memcpy(bytes, &value, size);
}

/* A key's place in a cache of 2^bits entries: cheaper than mix64, and good enough for that. */
static inline size_t cache_slot(uint64_t key, unsigned bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* SplitMix64's finaliser: every input bit affects every output bit. */
static inline uint64_t mix64(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

static inline uint64_t random_next(uint64_t *state)
{
    return mix64(*state += UINT64_C(0x9e3779b97f4a7c15));
}

#endif
