#include "profile/gather.h"

#include "support/sort.h"

void profile_add(Profile *profile, Arena *arena, RecordKind kind, Transfer record,
                 uint64_t *unknown)
{
    if (record.from == UNKNOWN_CODE) {
        if (kind != RECORD_CHAIN_CALL && kind != RECORD_WATCHED)
            *unknown = saturating_add(*unknown, record.count);
        record.from = OUTSIDE;
    }
    if (record.to == UNKNOWN_CODE)
        record.to = OUTSIDE;
    if (!record.count || (record.from == OUTSIDE && record.to == OUTSIDE))
        return;
    /* Only a processor's own records tell of mispredictions, and those are samples. */
    profile->is_sampled |= record.mispredicted != 0;
    if (kind == RECORD_SAMPLE)
        VEC_PUSH(arena, &profile->samples, (Sample){record.from, record.count});
    else if (kind == RECORD_WATCHED)
        VEC_PUSH(arena, &profile->watched, record.from);
    else if (kind != RECORD_CHAIN_CALL)
        VEC_PUSH(arena, &profile->transfers, record);
    else if (record.from != OUTSIDE && record.to != OUTSIDE)
        VEC_PUSH(arena, &profile->chain_calls, (ChainCall){record.from, record.to, record.count});
}

void profile_append(Profile *profile, Arena *arena, const Profile *from)
{
    VEC_APPEND(arena, &profile->transfers, from->transfers.items, from->transfers.count);
    VEC_APPEND(arena, &profile->samples, from->samples.items, from->samples.count);
    VEC_APPEND(arena, &profile->chain_calls, from->chain_calls.items, from->chain_calls.count);
    VEC_APPEND(arena, &profile->watched, from->watched.items, from->watched.count);
    time_append(&profile->time, &from->time, arena);
    profile->is_sampled |= from->is_sampled;
}

uint64_t profile_weight(const Profile *profile)
{
    uint64_t weight = 0;
    VEC_EACH (transfer, &profile->transfers)
        weight = saturating_add(weight, transfer->count);
    VEC_EACH (sample, &profile->samples)
        weight = saturating_add(weight, sample->count);
    return weight;
}

void profile_release(Profile *profile, Arena *arena)
{
    VEC_RELEASE(arena, &profile->transfers);
    VEC_RELEASE(arena, &profile->samples);
    VEC_RELEASE(arena, &profile->chain_calls);
    VEC_RELEASE(arena, &profile->watched);
}

/* Sorting takes a pass for each byte in which keys differ. So OUTSIDE is replaced by the key just
 * past the others, and only the short runs of equal first keys are sorted by the second. */
static void sort_items(Arena *arena, uint64_t *numbers, size_t count, size_t width,
                       size_t key_count)
{
    size_t item_size = width * sizeof *numbers;
    uint64_t past = 0;
    for (size_t i = 0; i < count; i++)
        past = MAX(past, numbers[i * width] + 1);
    for (size_t i = 0; i < count; i++)
        numbers[i * width] = MIN(numbers[i * width], past);
    sort_by_key(arena, numbers, count, item_size, 0);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t key = numbers[first * width];
        for (; end < count && numbers[end * width] == key; end++)
            numbers[end * width] = key == past ? OUTSIDE : key;
        if (key_count > 1)
            sort_by_key(arena, numbers + first * width, end - first, item_size, sizeof *numbers);
    }
}

/* Each item is `key_count` keys, then counts up to `width` numbers in all. Returns how many stay.
 */
static size_t tidy_items(Arena *arena, void *items, size_t count, size_t width, size_t key_count)
{
    uint64_t *numbers = items;
    sort_items(arena, numbers, count, width, key_count);
    size_t kept = MIN(count, 1);
    for (size_t i = 1; i < count; i++) {
        uint64_t *last = numbers + (kept - 1) * width;
        const uint64_t *item = numbers + i * width;
        if (last[0] != item[0] || last[key_count - 1] != item[key_count - 1])
            memmove(numbers + kept++ * width, item, width * sizeof *numbers);
        else
            for (size_t at = key_count; at < width; at++)
                last[at] = saturating_add(last[at], item[at]);
    }
    return kept;
}

#define TIDY(arena, vec, key_count)                               \
    ((vec)->count = tidy_items(arena, (vec)->items, (vec)->count, \
                               sizeof *(vec)->items / sizeof(uint64_t), key_count))

void profile_tidy(Profile *profile, Arena *arena)
{
    TIDY(arena, &profile->transfers, 2);
    TIDY(arena, &profile->samples, 1);
    TIDY(arena, &profile->chain_calls, 2);
    TIDY(arena, &profile->watched, 1);
    time_tidy(&profile->time);
}
