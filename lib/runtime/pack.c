/* Writes a counter file again with one packed shard for each binary, which holds only the functions
 * that ran. The shards of other binaries are packed too: the last process to leave does it for all.
 */
#include "runtime.h"

enum { RENAME_EXCHANGE = 2, PERMISSIONS = 0777 };

typedef struct {
    uint8_t *bytes;
    uint64_t size, capacity;
} PackArea;

typedef struct {
    const CounterShard **shards; /* NULL for those that are done */
    size_t shard_count;
    PackArea out;
    uint64_t start; /* of the shard being written */
} CounterPacker;

/* Zeroed room, or NULL. */
static void *take(PackArea *area, uint64_t size)
{
    if (size > area->capacity - area->size)
        return NULL;
    area->size += size;
    return area->bytes + area->size - size;
}

static bool map_area(PackArea *area, uint64_t capacity)
{
    *area = (PackArea){.bytes = map_zeroes(NULL, capacity), .capacity = capacity};
    return area->bytes;
}

static void unmap_area(const PackArea *area)
{
    if (area->bytes)
        SYSTEM(SYS_MUNMAP, area->bytes, area->capacity);
}

static uint32_t offset_in_shard(const CounterPacker *packer, const void *pointer)
{
    return (uint32_t)((const uint8_t *)pointer - packer->out.bytes - packer->start);
}

static bool add_record(CounterPacker *packer, const CounterShard *shard,
                       const FunctionRecord *record, uint32_t *place)
{
    if (!*place) {
        FunctionRecord *copy =
            take(&packer->out, record->size + 8 * (uint64_t)record->counter_count);
        if (!copy)
            return false;
        memcpy(copy, record, record->size);
        *place = offset_in_shard(packer, copy);
        copy->counters = *place + record->size;
    }
    FunctionRecord *sum = (FunctionRecord *)(packer->out.bytes + packer->start + *place);
    if (sum->counter_count != record->counter_count)
        return false;
    uint64_t *sums = (uint64_t *)((uint8_t *)sum + sum->size);
    const uint64_t *counters = record_counters(shard, record);
    for (uint32_t i = 0; i < record->counter_count; i++)
        sums[i] += counters[i];
    return true;
}

/* `places` is by function. */
static bool add_records(CounterPacker *packer, const CounterShard *shard, uint32_t *places)
{
    for (uint32_t i = 0; i < shard->place_count; i++) {
        uint32_t place = counter_place(shard, i);
        if (!place)
            continue;
        const FunctionRecord *record = function_record_at(shard, place);
        if (!record || !add_record(packer, shard, record, &places[record->function]))
            return false;
    }
    return true;
}

static bool add_places(CounterPacker *packer, CounterShard *sum, const uint32_t *places)
{
    sum->places = offset_in_shard(packer, take(&packer->out, 0));
    for (uint32_t i = 0; i < sum->binary.function_count; i++) {
        if (!places[i])
            continue;
        uint32_t *place = take(&packer->out, sizeof *place);
        if (!place)
            return false;
        *place = places[i];
        sum->place_count++;
    }
    return take(&packer->out, packer->out.size % 8);
}

/* `index` is a hash table like the runtime's own, and is never more than half full. */
static bool add_pairs(CounterPacker *packer, const CounterShard *shard, CounterShard *sum,
                      uint32_t *index, uint32_t mask)
{
    uint32_t count;
    const CounterPair *pairs = counter_pairs(shard, &count);
    CounterPair *sums = (CounterPair *)((uint8_t *)sum + sum->pairs);
    for (uint32_t i = 0; i < count && sum->pair_capacity < mask / 2; i++) {
        CounterPair pair = pairs[i];
        if (!pair.key)
            continue;
        uint32_t at = hash_key(pair.key) & mask;
        while (index[at] && sums[index[at] - 1].key != pair.key)
            at = (at + 1) & mask;
        if (!index[at]) {
            if (!take(&packer->out, sizeof pair))
                return false;
            sums[sum->pair_capacity].key = pair.key;
            index[at] = ++sum->pair_capacity;
        }
        sums[index[at] - 1].count += pair.count;
    }
    sum->pair_count = sum->pair_capacity;
    sum->lost += shard->lost;
    return true;
}

static bool is_of_binary(const CounterShard *shard, const CountedBinary *binary)
{
    return shard && shard->binary.layout == binary->layout
           && shard->binary.function_count == binary->function_count;
}

static uint32_t index_mask_for(const CounterPacker *packer, const CountedBinary *binary)
{
    /* A snapshot is taken while pairs are still being added, so the table has room to spare. */
    enum { SPARE = 4096, MOST = 1 << 28 };
    uint64_t total = SPARE;
    for (size_t i = 0; i < packer->shard_count; i++) {
        uint32_t count = 0;
        if (is_of_binary(packer->shards[i], binary))
            counter_pairs(packer->shards[i], &count);
        total += count;
    }
    uint32_t size = SPARE;
    while (size < 2 * total && size < MOST)
        size *= 2;
    return size - 1;
}

static bool fill_shard(CounterPacker *packer, CounterShard *sum, uint32_t *index, uint32_t mask)
{
    uint32_t *places = index + mask + 1;
    for (size_t i = 0; i < packer->shard_count; i++)
        if (is_of_binary(packer->shards[i], &sum->binary)
            && !add_records(packer, packer->shards[i], places))
            return false;
    if (!add_places(packer, sum, places))
        return false;
    sum->pairs = offset_in_shard(packer, take(&packer->out, 0));
    for (size_t i = 0; i < packer->shard_count; i++) {
        if (!is_of_binary(packer->shards[i], &sum->binary))
            continue;
        if (!add_pairs(packer, packer->shards[i], sum, index, mask))
            return false;
        packer->shards[i] = NULL;
    }
    sum->size = offset_in_shard(packer, take(&packer->out, 0));
    return packer->out.size - packer->start == sum->size;
}

static CounterShard *pack_binary(CounterPacker *packer, const CountedBinary *binary)
{
    PackArea tables;
    uint32_t mask = index_mask_for(packer, binary);
    packer->start = packer->out.size;
    CounterShard *sum = take(&packer->out, sizeof *sum);
    if (!sum || !map_area(&tables, 4 * ((uint64_t)mask + 1 + binary->function_count)))
        return NULL;
    sum->binary = *binary;
    bool filled = fill_shard(packer, sum, (uint32_t *)tables.bytes, mask);
    unmap_area(&tables);
    return filled ? sum : NULL;
}

static bool is_last_of_binary(const CounterPacker *packer, size_t index)
{
    for (size_t i = index + 1; i < packer->shard_count; i++)
        if (is_of_binary(packer->shards[i], &packer->shards[index]->binary))
            return false;
    return true;
}

static bool pack_shards(CounterPacker *packer, const uint8_t *file, uint64_t size)
{
    const CounterHeader *old = (const CounterHeader *)file;
    if (size < sizeof *old || old->magic != COUNTER_MAGIC || old->version != COUNTER_VERSION)
        return false;
    packer->shards = take(&packer->out, MAX_COUNTER_SHARDS * sizeof *packer->shards);
    for (uint64_t offset = old->first_shard; offset;) {
        const CounterShard *shard = counter_shard_at(file, size, offset);
        if (!shard || packer->shard_count == MAX_COUNTER_SHARDS)
            return false;
        packer->shards[packer->shard_count++] = shard;
        offset = shard->next;
    }
    packer->out = (PackArea){take(&packer->out, 0), 0, size};

    CounterHeader *header = take(&packer->out, sizeof *header);
    *header = (CounterHeader){.magic = COUNTER_MAGIC, .version = COUNTER_VERSION};
    uint64_t *link = &header->first_shard;
    /* Binaries stay in the order of their latest shards, which tells a new build from an old one.
     */
    for (size_t i = 0; i < packer->shard_count; i++) {
        if (!is_last_of_binary(packer, i))
            continue;
        CounterShard *sum = pack_binary(packer, &packer->shards[i]->binary);
        if (!sum)
            return false;
        *link = packer->start;
        link = &sum->next;
    }
    return true;
}

/* Only the holder of the file lock uses the temporary name. */
static int publish(State *state, const CounterFile *file, const char *name,
                   const PackArea *contents)
{
    Text *temporary = &state->first_scratch;
    text_clear(temporary);
    text_add(temporary, ".rivet-");
    text_add_number(temporary, file->status.inode);
    text_add(temporary, ".tmp");
    SYSTEM(SYS_UNLINKAT, file->folder, temporary->bytes, 0);
    int descriptor = open_at(file->folder, temporary->bytes, O_RDWR | O_CREAT | O_EXCL);
    if (descriptor < 0)
        return descriptor;
    SYSTEM(SYS_FCHOWN, descriptor, file->status.owner, file->status.group);
    SYSTEM(SYS_FCHMOD, descriptor, file->status.mode & PERMISSIONS);
    int error = write_at(descriptor, contents->bytes, contents->size, 0);
    long late_error = SYSTEM(SYS_CLOSE, descriptor);
    error = error ? error : (int)late_error;
    /* ext4 writes a file to the disk at once if it is renamed over another, but not if exchanged.
     */
    if (!error
        && SYSTEM(SYS_RENAMEAT2, file->folder, temporary->bytes, file->folder, name,
                  RENAME_EXCHANGE))
        error = (int)SYSTEM(SYS_RENAMEAT, file->folder, temporary->bytes, file->folder, name);
    SYSTEM(SYS_UNLINKAT, file->folder, temporary->bytes, 0);
    return error;
}

int pack_file(State *state, const CounterFile *file, const char *name)
{
    uint64_t size = file->status.size;
    long contents = SYSTEM(SYS_MMAP, 0, size, PROT_READ, MAP_SHARED, file->descriptor, 0);
    if (is_failure(contents))
        return (int)contents;
    SYSTEM(SYS_MADVISE, contents, size, MADV_RANDOM);
    PackArea memory;
    int error = -ENOMEM;
    if (map_area(&memory, MAX_COUNTER_SHARDS * sizeof(void *) + size)) {
        CounterPacker packer = {.out = memory};
        error = pack_shards(&packer, (const uint8_t *)contents, size)
                    ? publish(state, file, name, &packer.out)
                    : -ERROR_DAMAGED;
    }
    unmap_area(&memory);
    SYSTEM(SYS_MUNMAP, contents, size);
    return error;
}
