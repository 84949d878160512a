#include "formats/tally.h"

static uint32_t *probe(const Tally *tally, const BranchTrace *trace)
{
    uint64_t key = trace->from * UINT64_C(0x9e3779b97f4a7c15)
                   + trace->to * UINT64_C(0xc2b2ae3d27d4eb4f) + trace->end;
    for (size_t at = mix64(key);; at++) {
        uint32_t *slot = &tally->slots[at & (tally->slot_count - 1)];
        if (!*slot)
            return slot;
        const BranchTrace *held = &tally->traces.items[*slot - 1];
        if (held->from == trace->from && held->to == trace->to && held->end == trace->end)
            return slot;
    }
}

static void grow(Tally *tally, Arena *arena)
{
    arena_release(arena, tally->slots, tally->slot_count * sizeof *tally->slots);
    tally->slot_count = MAX(tally->slot_count * 2, 256);
    tally->slots = ARENA_NEW(arena, uint32_t, tally->slot_count);
    for (size_t i = 0; i < tally->traces.count; i++)
        *probe(tally, &tally->traces.items[i]) = (uint32_t)i + 1;
}

void tally_add(Tally *tally, Arena *arena, const BranchTrace *trace)
{
    if (tally->traces.count >= tally->slot_count / 2)
        grow(tally, arena);
    uint32_t *slot = probe(tally, trace);
    if (*slot) {
        BranchTrace *held = &tally->traces.items[*slot - 1];
        held->count = saturating_add(held->count, trace->count);
        held->mispredicted = saturating_add(held->mispredicted, trace->mispredicted);
    } else {
        VEC_PUSH(arena, &tally->traces, *trace);
        *slot = (uint32_t)tally->traces.count;
    }
}
