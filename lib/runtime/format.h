/* The counter file, which instrumented programs write and lib/formats reads. docs/instrumenting.md
 * describes it. Numbers are little-endian; code addresses count from the binary's first byte. */
#ifndef RIVET_RUNTIME_FORMAT_H
#define RIVET_RUNTIME_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNTER_MAGIC UINT64_C(0x544e435445564952) /* "RIVETCNT" */

enum {
    COUNTER_VERSION = 1,
    /* Whoever adds a shard, or replaces the file, holds the file lock: a write lock on this byte. A
     * process that counts in a shard holds a lock on the shard's first byte. */
    COUNTER_FILE_LOCK_BYTE = 0,
    /* Far above what any run needs. They bound what a damaged file can ask for. */
    MAX_COUNTER_SHARDS = 1 << 16,
    MAX_COUNTED_FUNCTIONS = 1 << 26,
};

typedef struct {
    uint64_t magic, version;
    uint64_t first_shard; /* a file offset, or 0 */
} CounterHeader;

typedef struct {
    uint64_t layout; /* shards that agree in this number their counters alike */
    uint8_t
        build_id[32]; /* of the original, padded with zeros; a hash of its code if it has none */
    char name[64];    /* of the original, padded with zeros */
    uint32_t function_count;
    uint32_t build_id_size; /* 0 for a hash */
} CountedBinary;

/* The counts of one binary, with all that is needed to read them. Offsets count from the shard's
 * start. A shard is whole before anything links to it, and never shrinks. */
typedef struct {
    uint64_t next; /* a greater file offset, or 0 */
    CountedBinary binary;
    uint32_t size;
    uint32_t is_working; /* laid out for a process to count in; otherwise packed */
    /* An array of offsets of FunctionRecords. 0 stands for a function that has not run. */
    uint32_t places, place_count;
    uint32_t pairs, pair_capacity;
    uint64_t pair_count;   /* may exceed the capacity */
    uint64_t record_bytes; /* in a working shard, how much of the room for records is used */
    uint64_t lost;         /* indirect transfers for whose target there was no room */
} CounterShard;

/* Followed by `need_count` function numbers, `arrival_count` addresses, the name and the graph. */
typedef struct {
    uint32_t size; /* a multiple of 8 */
    uint32_t function;
    uint32_t address, code_size;
    uint32_t counters, counter_count; /* an array of uint64_t in the shard */
    uint32_t first_site, site_count;  /* the numbers of its indirect calls and jumps */
    uint32_t need_count;              /* functions that it names, and that count nothing */
    uint32_t arrival_count;           /* where each node with NODE_ARRIVAL is in the new code */
    uint32_t name_size, graph_size;
} FunctionRecord;

#define TARGET_OUTSIDE UINT32_MAX

/* How often an indirect call or jump went to one address, old or new. A key may occur twice. */
typedef struct {
    uint64_t key; /* the site's number, from 1, and above it the address; 0 if unused */
    uint64_t count;
} CounterPair;

/* A graph is a number of nodes, and then the nodes, in LEB128. A node is a run of instructions
 * that ends with a call or a block:
 *
 *   its distance from the end of the node before it, or from the function's address (signed)
 *   its size; the size of its last instruction
 *   NODE_* flags, plus 4 times the number of its ways out
 *   each way out: a Way, plus WAY_COUNTED; then the operand, if it has one (signed)
 *
 * Counters and sites are numbered in the order in which they appear. A node runs as often as
 * control reaches it. Its one edge without a counter, if any, gets what the others leave over. */
enum {
    NODE_ARRIVAL = 1, /* a counter says how often control came here other than by an edge */
    NODE_INSIDE_BLOCK = 2,
    NODE_FLAG_BITS = 2
};

typedef enum {
    WAY_EDGE,          /* to the node that is so many after this one */
    WAY_EXIT,          /* an edge to the address that is so far after this node's end */
    WAY_CALL,          /* as WAY_EXIT, but taken whenever the node runs */
    WAY_TABLE,         /* every arrival at the node so many after this one is from here */
    WAY_INDIRECT_CALL, /* a site; no operand */
    WAY_INDIRECT_JUMP,
    WAY_COUNTED = 8,
} Way;

static inline bool shard_holds(uint32_t shard_size, uint32_t offset, uint64_t size,
                               size_t alignment)
{
    return offset % alignment == 0 && offset <= shard_size && size <= shard_size - offset;
}

/* The shard at `offset` of a file that is aligned in memory, or NULL if it is damaged. */
static inline const CounterShard *counter_shard_at(const uint8_t *file, uint64_t size,
                                                   uint64_t offset)
{
    if (offset % 8 || offset < sizeof(CounterHeader) || offset > size
        || size - offset < sizeof(CounterShard))
        return NULL;
    const CounterShard *shard = (const CounterShard *)(file + offset);
    bool is_whole =
        shard->size >= sizeof *shard && shard->size <= size - offset
        && (!shard->next || shard->next >= offset + shard->size)
        && shard->binary.function_count <= MAX_COUNTED_FUNCTIONS
        && shard_holds(shard->size, shard->places, 4 * (uint64_t)shard->place_count, 4)
        && shard_holds(shard->size, shard->pairs, 16 * (uint64_t)shard->pair_capacity, 8);
    return is_whole ? shard : NULL;
}

/* The offset of a shard's `index`th record, or 0. Another process may be adding it. */
static inline uint32_t counter_place(const CounterShard *shard, uint32_t index)
{
    const uint32_t *places = (const uint32_t *)((const uint8_t *)shard + shard->places);
    return __atomic_load_n(&places[index], __ATOMIC_ACQUIRE);
}

/* NULL if it is damaged. */
static inline const FunctionRecord *function_record_at(const CounterShard *shard, uint32_t offset)
{
    if (!shard_holds(shard->size, offset, sizeof(FunctionRecord), 8))
        return NULL;
    const FunctionRecord *record = (const FunctionRecord *)((const uint8_t *)shard + offset);
    uint64_t needed = sizeof *record + 4 * ((uint64_t)record->need_count + record->arrival_count)
                      + record->name_size + record->graph_size;
    bool is_whole =
        record->size % 8 == 0 && needed <= record->size
        && shard_holds(shard->size, offset, record->size, 8)
        && record->function < shard->binary.function_count
        && shard_holds(shard->size, record->counters, 8 * (uint64_t)record->counter_count, 8);
    return is_whole ? record : NULL;
}

static inline const uint32_t *record_needs(const FunctionRecord *record)
{
    return (const uint32_t *)(record + 1);
}

static inline const uint32_t *record_arrivals(const FunctionRecord *record)
{
    return record_needs(record) + record->need_count;
}

static inline const uint8_t *record_name(const FunctionRecord *record)
{
    return (const uint8_t *)(record_arrivals(record) + record->arrival_count);
}

static inline const uint64_t *record_counters(const CounterShard *shard,
                                              const FunctionRecord *record)
{
    return (const uint64_t *)((const uint8_t *)shard + record->counters);
}

static inline const CounterPair *counter_pairs(const CounterShard *shard, uint32_t *count)
{
    uint64_t used = __atomic_load_n(&shard->pair_count, __ATOMIC_RELAXED);
    *count = used < shard->pair_capacity ? (uint32_t)used : shard->pair_capacity;
    return (const CounterPair *)((const uint8_t *)shard + shard->pairs);
}

#endif
