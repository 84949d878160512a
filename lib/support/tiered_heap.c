#include "support/tiered_heap.h"

/* A tier is a sixteenth of a power of two, in the range of a float. */
enum { TIER_SHIFT = 19, TIER_COUNT = 1 << (31 - TIER_SHIFT) };

static size_t tier_of(double priority)
{
    float rounded = (float)MIN(priority, 0x1p127);
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return (bits >> TIER_SHIFT) % TIER_COUNT;
}

TieredHeap tiered_heap_create(Arena *arena)
{
    return (TieredHeap){
        .tiers = ARENA_NEW(arena, Heap, TIER_COUNT), .level = TIER_COUNT, .arena = arena};
}

void tiered_heap_push(TieredHeap *heap, double priority, uint32_t index)
{
    size_t tier = tier_of(priority);
    if (tier >= heap->level)
        heap_push(heap->arena, &heap->top, priority, index);
    else
        VEC_PUSH(heap->arena, &heap->tiers[tier], (HeapItem){priority, index});
    heap->count++;
}

HeapItem tiered_heap_pop(TieredHeap *heap)
{
    while (!heap->top.count) {
        Heap *tier = &heap->tiers[--heap->level];
        VEC_EACH (item, tier)
            heap_push(heap->arena, &heap->top, item->priority, item->index);
        VEC_RELEASE(heap->arena, tier);
    }
    heap->count--;
    return heap_pop(&heap->top);
}
