#include "layout/chains.h"

#include "support/heap.h"

#include <math.h>

Chains chains_create(const LayoutGraph *graph, Arena *arena)
{
    uint32_t count = graph->node_count;
    Chains chains = {ARENA_NEW(arena, Member, count), ARENA_NEW(arena, Chain, count), count};
    for (uint32_t i = 0; i < count; i++) {
        const LayoutNode *node = &graph->nodes[i];
        chains.members[i] = (Member){i, NO_INDEX, NO_INDEX, node->size, 0};
        chains.chains[i] = (Chain){i, i, 1, node->size, node->heat};
    }
    return chains;
}

static void link_nodes(Chains *chains, Chain *chain, uint32_t left, uint32_t right)
{
    *(left == NO_INDEX ? &chain->head : &chains->members[left].next) = right;
    *(right == NO_INDEX ? &chain->tail : &chains->members[right].previous) = left;
}

void chains_splice(Chains *chains, Splice splice)
{
    Member *members = chains->members;
    Chain *host = &chains->chains[splice.host], *guest = &chains->chains[splice.guest];
    bool in_front = splice.after == NO_INDEX;
    uint32_t following = in_front ? host->head : members[splice.after].next;
    int64_t position = splice_seam(chains, splice) - (in_front ? guest->size : 0);

    link_nodes(chains, host, splice.after, guest->head);
    link_nodes(chains, host, guest->tail, following);
    for (uint32_t node = guest->head; node != (in_front ? following : NO_INDEX);) {
        members[node].chain = splice.host;
        members[node].position = position;
        position += members[node].size;
        node = members[node].next;
    }
    host->length += guest->length;
    host->size += guest->size;
    host->heat += guest->heat;
    guest->length = 0;
}

uint32_t *chains_by_density(const Chains *chains, uint32_t first, Arena *arena)
{
    Heap heads = {0};
    for (const Chain *chain = chains->chains; chain < chains->chains + chains->count; chain++)
        if (chain->length)
            heap_push(arena, &heads, chain->head == first ? HUGE_VAL : chain_density(chain),
                      chain->head);

    uint32_t *order = ARENA_NEW(arena, uint32_t, chains->count), *end = order;
    while (heads.count)
        for (uint32_t node = heap_pop(&heads).index; node != NO_INDEX;
             node = chains->members[node].next)
            *end++ = node;
    return order;
}
