/* Ticks fall by time, but a profile counts executions. If every trace had the same number of
 * branches, code that takes ten times as long for each branch would get ten times the ticks, and so
 * ten times its due. Every trace therefore covers the same time instead. A branch is then seen by
 * the ticks that fall within that time before it, which are equally many wherever it is.
 *
 * The time is an estimate: one unit for an instruction, and more for each new cache line. */
#include "record/x86_64/emulator.h"

#include "record/x86_64/thread_pointer.h"
#include "support/map.h"
#include "support/vec.h"

enum {
    LINE_TIME = 8,
    BRANCH_TIME = 2,
    MAX_RUN_SIZE = OVERLAY_MAX_ACCESS,
    MAX_INSTRUCTION_SIZE = 15,
    /* Bounds the recorder's memory for each processor. */
    MAX_CACHE_SIZE = 24 << 20,
};

/* Instructions up to a branch. Their bytes are compared on every use, so code may change. */
typedef struct {
    uint8_t size, count;
    uint8_t bytes[MAX_RUN_SIZE];
    EmulatedInsn operations[];
} DecodedRun;

struct Emulator {
    ThreadState state;
    ForwardTrace trace;
    Arena *cache;
    size_t cache_size;
    IntMap run_index;
    VEC(const DecodedRun *) runs;
};

Emulator *emulator_create(Arena *arena, Arena *cache)
{
    Emulator *emulator = ARENA_NEW(arena, Emulator, 1);
    emulator->state.memory = overlay_create(arena);
    emulator->cache = cache;
    return emulator;
}

static const DecodedRun *decode_run(Emulator *emulator, Bytes code)
{
    EmulatedInsn operations[MAX_RUN_SIZE];
    size_t count = 0, size = 0;
    do {
        EmulatedInsn operation = operation_decode((Bytes){code.data + size, code.size - size});
        if (!operation.length)
            break;
        operations[count++] = operation;
        size += operation.length;
    } while (size < code.size && !operation_ends_run(&operations[count - 1]));
    if (!count)
        return NULL;
    size_t run_size = sizeof(DecodedRun) + count * sizeof(EmulatedInsn);
    DecodedRun *run = arena_alloc(emulator->cache, 1, run_size);
    emulator->cache_size += run_size;
    run->size = (uint8_t)size;
    run->count = (uint8_t)count;
    memcpy(run->bytes, code.data, size);
    memcpy(run->operations, operations, count * sizeof(EmulatedInsn));
    return run;
}

/* NULL if there is no instruction at the address. */
static const DecodedRun *fetch_run(Emulator *emulator, uint64_t address)
{
    uint8_t bytes[MAX_RUN_SIZE] = {0};
    unsigned offset = address % OVERLAY_PAGE_SIZE;
    unsigned size = MIN(MAX(OVERLAY_PAGE_SIZE - offset, MAX_INSTRUCTION_SIZE), MAX_RUN_SIZE);
    ByteMask unknown = ~overlay_load(emulator->state.memory, address, size, bytes);
    size = unknown ? (unsigned)__builtin_ctzll(unknown) : size;

    /* The key does not depend on where the file was loaded. */
    uint64_t key = mix64(load_le(bytes, 8) + offset) ^ load_le(bytes + 8, 8);
    uint32_t *index = int_map_slot(emulator->cache, &emulator->run_index, key);
    const DecodedRun *run = *index == NO_INDEX ? NULL : emulator->runs.items[*index];
    if (run && run->size <= size && memcmp(run->bytes, bytes, run->size) == 0)
        return run;
    run = decode_run(emulator, (Bytes){bytes, size});
    *index = (uint32_t)emulator->runs.count;
    VEC_PUSH(emulator->cache, &emulator->runs, run);
    emulator->cache_size += sizeof(IntSlot);
    return run;
}

static void start_trace(Emulator *emulator, const ThreadSnapshot *snapshot)
{
    if (emulator->cache_size > MAX_CACHE_SIZE) {
        arena_reset(emulator->cache);
        emulator->cache_size = 0;
        emulator->run_index = (IntMap){0};
        memset(&emulator->runs, 0, sizeof emulator->runs);
    }
    ThreadState *state = &emulator->state;
    overlay_reset(state->memory, snapshot->memory);
    state->next = snapshot->address;
    state->flags = (uint32_t)snapshot->flags;
    state->known_flags = STATUS_FLAGS;
    for (unsigned i = 0; i < GPR_COUNT; i++)
        state->gprs[i] = known_scalar(snapshot->gprs[i]);
    for (unsigned i = 0; i < VECTOR_COUNT; i++)
        state->vectors[i].known = 0;
    uint64_t pointer = find_thread_pointer(snapshot->thread, snapshot->memory);
    state->thread_pointer = pointer ? known_scalar(pointer) : (ScalarValue){0};
    emulator->trace.count = 0;
}

const ForwardTrace *emulator_trace(Emulator *emulator, const ThreadSnapshot *snapshot)
{
    ThreadState *state = &emulator->state;
    ForwardTrace *trace = &emulator->trace;
    start_trace(emulator, snapshot);
    OperationEffect effect = EFFECT_DONE;
    for (unsigned work = 0, time = 0;
         time < TRACE_TIME && trace->count < MAX_TRACE_BRANCHES && effect != EFFECT_STUCK;) {
        trace->end = state->next;
        const DecodedRun *run = fetch_run(emulator, state->next);
        effect = run ? EFFECT_DONE : EFFECT_STUCK;
        for (unsigned i = 0; effect == EFFECT_DONE && i < run->count; i++, work++) {
            trace->end = state->next;
            effect = execute_operation(state, &run->operations[i]);
        }
        time = work + LINE_TIME * overlay_line_count(state->memory);
        if (effect == EFFECT_TAKEN) {
            trace->branches[trace->count++] = (TakenBranch){trace->end, state->next, time};
            work += BRANCH_TIME;
        }
    }
    trace->is_cut_short = effect == EFFECT_STUCK;
    return trace;
}
