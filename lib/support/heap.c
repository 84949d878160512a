#include "support/heap.h"

/* An item's children fill a cache line. */
enum { ARITY = 4 };

static bool comes_first(HeapItem a, HeapItem b)
{
    return (a.priority > b.priority) | ((a.priority == b.priority) & (a.index < b.index));
}

static inline void rise(HeapItem *items, size_t hole, HeapItem item)
{
    for (; hole && comes_first(item, items[(hole - 1) / ARITY]); hole = (hole - 1) / ARITY)
        items[hole] = items[(hole - 1) / ARITY];
    items[hole] = item;
}

void heap_push(Arena *arena, Heap *heap, double priority, uint32_t index)
{
    VEC_RESERVE(arena, heap, 1);
    rise(heap->items, heap->count++, (HeapItem){priority, index});
}

static size_t first_of(const HeapItem *items, size_t a, size_t b)
{
    return comes_first(items[b], items[a]) ? b : a;
}

HeapItem heap_pop(Heap *heap)
{
    HeapItem *items = heap->items, top = items[0];
    size_t count = --heap->count, hole = 0;
    for (size_t child = 1; child < count; child = ARITY * hole + 1) {
        size_t last = count - 1;
        size_t best = first_of(items, first_of(items, child, MIN(child + 1, last)),
                               first_of(items, MIN(child + 2, last), MIN(child + 3, last)));
        items[hole] = items[best];
        hole = best;
    }
    rise(items, hole, items[count]);
    return top;
}
