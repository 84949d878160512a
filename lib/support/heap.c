#include "support/heap.h"

static bool comes_first(HeapItem a, HeapItem b)
{
    return (a.priority > b.priority) | ((a.priority == b.priority) & (a.index < b.index));
}

static void rise(HeapItem *items, size_t hole, HeapItem item)
{
    for (; hole && comes_first(item, items[(hole - 1) / 2]); hole = (hole - 1) / 2)
        items[hole] = items[(hole - 1) / 2];
    items[hole] = item;
}

void heap_push(Arena *arena, Heap *heap, double priority, uint32_t index)
{
    VEC_RESERVE(arena, heap, 1);
    rise(heap->items, heap->count++, (HeapItem){priority, index});
}

HeapItem heap_pop(Heap *heap)
{
    HeapItem *items = heap->items, top = items[0];
    size_t count = --heap->count, hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && comes_first(items[child + 1], items[child]);
        items[hole] = items[child];
    }
    rise(items, hole, items[count]);
    return top;
}
