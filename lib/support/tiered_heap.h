/* A Heap for very many items of positive priority, in the same order. Only those near the top are
 * kept in a heap, which then stays in the caches. */
#ifndef RIVET_SUPPORT_TIERED_HEAP_H
#define RIVET_SUPPORT_TIERED_HEAP_H

#include "support/heap.h"

typedef struct {
    Heap top;    /* the items of tier `level` and above */
    Heap *tiers; /* those below, in no order */
    size_t level, count;
    Arena *arena;
} TieredHeap;

TieredHeap tiered_heap_create(Arena *arena);
void tiered_heap_push(TieredHeap *heap, double priority, uint32_t index);
HeapItem tiered_heap_pop(TieredHeap *heap);

#endif
