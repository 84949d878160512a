/* A priority queue of indices. A zeroed one is empty, and it must always grow in the same arena. */
#ifndef RIVET_SUPPORT_HEAP_H
#define RIVET_SUPPORT_HEAP_H

#include "support/vec.h"

typedef struct {
    double priority;
    uint32_t index;
} HeapItem;

/* The highest priority is at items[0]; of equal ones, the lowest index. */
typedef VEC(HeapItem) Heap;

void heap_push(Arena *arena, Heap *heap, double priority, uint32_t index);
HeapItem heap_pop(Heap *heap);

#endif
