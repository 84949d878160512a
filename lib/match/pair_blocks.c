/* Which block of a function became which. Blocks whose hashes are unique on both sides are paired
 * first, and pairs spread from them along the edges. */
#include "match/shape.h"
#include "support/sort.h"

typedef enum {
    SAME_CODE,
    SAME_OPERATIONS_AND_CALLS,
    SAME_OPERATIONS,
    SAME_CALLS,
    SAME_ENDING,
    ANY
} Likeness;

typedef struct {
    const Shape *old, *now;
    uint32_t *became, *was;
    IndexVec paired; /* old blocks, in the order in which they were paired */
    Arena *scratch;
} Alignment;

typedef struct {
    uint64_t key;
    uint32_t block;
    bool is_new;
} HashedBlock;

static uint64_t key_of(const BlockShape *block, Likeness likeness)
{
    switch (likeness) {
    case SAME_CODE: return (uint64_t)block->calls << 32 | block->exact;
    case SAME_OPERATIONS_AND_CALLS: return (uint64_t)block->calls << 32 | block->loose;
    case SAME_OPERATIONS: return block->loose;
    case SAME_CALLS: return block->calls;
    case SAME_ENDING: return block->ending;
    default: return 1;
    }
}

static void pair_if_alike(Alignment *alignment, uint32_t old, uint32_t now, Likeness likeness)
{
    if (old >= alignment->old->block_count || now >= alignment->now->block_count
        || alignment->became[old] != NO_INDEX || alignment->was[now] != NO_INDEX)
        return;
    uint64_t key = key_of(&alignment->old->blocks[old], likeness);
    if (!key || key != key_of(&alignment->now->blocks[now], likeness))
        return;
    alignment->became[old] = now;
    alignment->was[now] = old;
    VEC_PUSH(alignment->scratch, &alignment->paired, old);
}

/* Sorted by key; within a key the old blocks come first, each side in order. */
static size_t list_blocks(const Alignment *alignment, Likeness likeness, HashedBlock **list)
{
    const Shape *old = alignment->old;
    const Shape *now = alignment->now;
    *list = ARENA_NEW(alignment->scratch, HashedBlock, (size_t)old->block_count + now->block_count);
    size_t count = 0;
    for (uint32_t i = 0; i < old->block_count; i++)
        if (!alignment->became || alignment->became[i] == NO_INDEX)
            (*list)[count++] = (HashedBlock){key_of(&old->blocks[i], likeness), i, false};
    for (uint32_t i = 0; i < now->block_count; i++)
        if (!alignment->was || alignment->was[i] == NO_INDEX)
            (*list)[count++] = (HashedBlock){key_of(&now->blocks[i], likeness), i, true};
    SORT_BY(alignment->scratch, *list, count, key);
    return count;
}

/* Returns where the key at `first` ends, and sets where its new blocks start. */
static size_t end_of_key(const HashedBlock *list, size_t count, size_t first, size_t *first_new)
{
    size_t end = *first_new = first;
    for (; end < count && list[end].key == list[first].key; end++)
        *first_new += !list[end].is_new;
    return end;
}

/* Pairs, in order, the blocks of each key that both sides have equally often, up to `most` times.
 */
static void pair_by_key(Alignment *alignment, Likeness likeness, size_t most)
{
    HashedBlock *list;
    size_t count = list_blocks(alignment, likeness, &list);
    for (size_t first = 0, first_new, end; first < count; first = end) {
        end = end_of_key(list, count, first, &first_new);
        size_t each = first_new - first;
        for (size_t i = 0; each == end - first_new && each <= most && i < each; i++)
            pair_if_alike(alignment, list[first + i].block, list[first_new + i].block, likeness);
    }
}

static bool is_pair(const Alignment *alignment, uint32_t old, uint32_t now)
{
    return old != NO_INDEX && now != NO_INDEX && alignment->became[old] == now;
}

static void spread(Alignment *alignment, Likeness likeness)
{
    for (size_t i = 0; i < alignment->paired.count; i++) {
        uint32_t index = alignment->paired.items[i];
        const BlockShape *old = &alignment->old->blocks[index];
        const BlockShape *now = &alignment->now->blocks[alignment->became[index]];
        /* With nothing to compare, only the one successor that is left over is certain. */
        bool is_straight = likeness != ANY || is_pair(alignment, old->taken, now->taken)
                           || is_pair(alignment, old->next, now->next);
        bool is_inverted = likeness != ANY || is_pair(alignment, old->taken, now->next)
                           || is_pair(alignment, old->next, now->taken);
        if (is_straight) {
            pair_if_alike(alignment, old->next, now->next, likeness);
            pair_if_alike(alignment, old->taken, now->taken, likeness);
        }
        if (is_inverted) {
            pair_if_alike(alignment, old->next, now->taken, likeness);
            pair_if_alike(alignment, old->taken, now->next, likeness);
        }
    }
}

/* Blocks that no edge leads to, such as the cases of a switch, mostly keep their neighbours. */
static void spread_in_order(Alignment *alignment, Likeness likeness)
{
    for (size_t i = 0; i < alignment->paired.count; i++) {
        uint32_t index = alignment->paired.items[i];
        pair_if_alike(alignment, index + 1, alignment->became[index] + 1, likeness);
        pair_if_alike(alignment, index - 1, alignment->became[index] - 1, likeness);
    }
}

void shape_align(const Shape *old, const Shape *now, uint32_t *became, Arena *scratch)
{
    Alignment alignment = {old, now, became, ARENA_NEW(scratch, uint32_t, now->block_count),
                           .scratch = scratch};
    memset(became, 0xff, old->block_count * sizeof *became);
    memset(alignment.was, 0xff, now->block_count * sizeof *alignment.was);
    for (Likeness likeness = SAME_CODE; likeness < ANY; likeness++) {
        pair_if_alike(&alignment, 0, 0, likeness);
        pair_by_key(&alignment, likeness, 1);
        spread(&alignment, likeness);
        spread_in_order(&alignment, likeness);
        pair_by_key(&alignment, likeness, SIZE_MAX);
    }
    pair_if_alike(&alignment, 0, 0, ANY);
    spread(&alignment, ANY);
}

double shape_similarity(const Shape *a, const Shape *b, Arena *scratch)
{
    HashedBlock *list;
    size_t count = list_blocks(&(Alignment){a, b, .scratch = scratch}, SAME_OPERATIONS, &list);
    double shared = 0;
    double all = 0;
    for (size_t first = 0, first_new, end; first < count; first = end) {
        end = end_of_key(list, count, first, &first_new);
        double size = (list[first].is_new ? b : a)->blocks[list[first].block].insn_count;
        shared += 2 * size * (double)MIN(first_new - first, end - first_new);
        all += size * (double)(end - first);
    }
    return all > 0 ? shared / all : 0;
}
