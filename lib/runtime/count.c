/* Adds functions and indirect targets to the working shard. Any thread or signal handler may be
 * here at any time, so there are no locks and no system calls. */
#include "runtime.h"

/* A search of the index gives up after this many slots, so that a full table stays quick. */
enum { MAX_PROBES = 128, WORD_BITS = 64 };

static CounterShard *working_shard(void)
{
    return CONFIGURED(CounterShard, working_shard);
}

/* The shard's own header is not trusted: it is zero if there is no file. */
static void *in_shard(uint64_t offset)
{
    return (uint8_t *)working_shard() + offset;
}

static const FunctionRecord *record_of(uint32_t function)
{
    const AddressEntry *entry = &CONFIGURED(const AddressEntry, functions)[function];
    return (const FunctionRecord *)(CONFIGURED(const uint8_t, records) + entry->value);
}

static uint32_t *place_of(uint32_t function)
{
    return (uint32_t *)in_shard(rivet_config.shard.places) + function;
}

static void copy_record(uint32_t function)
{
    if (__atomic_load_n(place_of(function), __ATOMIC_RELAXED))
        return;
    const FunctionRecord *record = record_of(function);
    uint64_t used =
        __atomic_fetch_add(&working_shard()->record_bytes, record->size, __ATOMIC_RELAXED);
    /* There is room to spare for the copies that threads make in a race. */
    if (used > rivet_config.record_capacity - record->size)
        return;
    uint32_t place = rivet_config.record_room + (uint32_t)used;
    memcpy(in_shard(place), record, record->size);
    __atomic_store_n(place_of(function), place, __ATOMIC_RELEASE);
}

static void describe_function(uint32_t function)
{
    if (__atomic_load_n(place_of(function), __ATOMIC_RELAXED))
        return;
    const FunctionRecord *record = record_of(function);
    for (uint32_t i = 0; i < record->need_count; i++)
        copy_record(record_needs(record)[i]);
    copy_record(function);
}

static uint32_t count_up_to(const AddressEntry *entries, uint32_t count, uint64_t address)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (entries[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A target that counts nothing does not describe itself. */
static void describe_target(uint32_t address)
{
    const AddressEntry *functions = CONFIGURED(const AddressEntry, functions);
    uint32_t after = count_up_to(functions, rivet_config.shard.binary.function_count, address);
    if (after && address - functions[after - 1].address < record_of(after - 1)->code_size)
        describe_function(after - 1);
}

/* The slot of the index that has `key`, or else the empty one where it belongs, or else NULL. */
static inline uint32_t *find_slot(uint64_t key, uint32_t *found)
{
    const CounterPair *pairs = in_shard(rivet_config.shard.pairs);
    uint32_t at = hash_key(key);
    for (uint32_t last = at + MAX_PROBES; at != last; at++) {
        uint32_t *slot = &CONFIGURED(uint32_t, index)[at & rivet_config.index_mask];
        *found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        /* Other processes write here too. */
        if (*found > rivet_config.shard.pair_capacity)
            break;
        if (!*found || pairs[*found - 1].key == key)
            return slot;
    }
    *found = 0;
    return NULL;
}

/* Two threads may each add the same key. Then readers add the two up. */
static __attribute__((noinline)) void add_pair(uint64_t key)
{
    CounterShard *shard = working_shard();
    uint32_t found, *slot = find_slot(key, &found);
    uint64_t index =
        slot ? __atomic_fetch_add(&shard->pair_count, 1, __ATOMIC_RELAXED) : UINT64_MAX;
    if (index >= rivet_config.shard.pair_capacity) {
        __atomic_fetch_add(&shard->lost, 1, __ATOMIC_RELAXED);
        return;
    }
    describe_target((uint32_t)(key >> 32));
    CounterPair *pair = (CounterPair *)in_shard(rivet_config.shard.pairs) + index;
    *pair = (CounterPair){.key = key, .count = 1};
    __atomic_store_n(slot, (uint32_t)index + 1, __ATOMIC_RELEASE);
}

void on_transfer(uint32_t site, uint64_t target)
{
    uint64_t address = target - (uintptr_t)CONFIGURED(const char, image);
    uint64_t key = (address < rivet_config.image_size ? address : TARGET_OUTSIDE) << 32 | site;
    uint32_t found;
    find_slot(key, &found);
    if (!found) {
        add_pair(key);
        return;
    }
    CounterPair *pair = (CounterPair *)in_shard(rivet_config.shard.pairs) + found - 1;
    if (rivet_config.is_atomic)
        __atomic_fetch_add(&pair->count, 1, __ATOMIC_RELAXED);
    else
        pair->count++;
}

uint64_t on_dispatch(uint32_t site, uint64_t target, uint64_t otherwise)
{
    on_transfer(site, target);
    const AddressEntry *redirects = CONFIGURED(const AddressEntry, redirects);
    uint64_t image = (uintptr_t)CONFIGURED(const char, image);
    uint32_t after = count_up_to(redirects, rivet_config.redirect_count, target - image);
    return after && redirects[after - 1].address == target - image
               ? image + redirects[after - 1].value
               : otherwise;
}

void resume_counting(void)
{
    /* A forked child returns into functions that only its parent entered. */
    const uint64_t *ever = CONFIGURED(const uint64_t, ever_entered);
    for (uint32_t first = 0; first < rivet_config.shard.binary.function_count; first += WORD_BITS)
        for (uint64_t bits = ever[first / WORD_BITS]; bits; bits &= bits - 1)
            describe_function(first + (uint32_t)__builtin_ctzll(bits));
}

void note_entry(uint32_t function)
{
    /* In this order, so that a thread that is changing shards describes it again. */
    __atomic_fetch_or(&CONFIGURED(uint64_t, ever_entered)[function / WORD_BITS],
                      UINT64_C(1) << function % WORD_BITS, __ATOMIC_SEQ_CST);
    describe_function(function);
    __atomic_store_n(&CONFIGURED(uint8_t, entered)[function], 1, __ATOMIC_RELEASE);
}
