/* Sequences of nodes that are joined into longer ones. */
#ifndef RIVET_LAYOUT_CHAINS_H
#define RIVET_LAYOUT_CHAINS_H

#include "layout/layout.h"

typedef struct {
    uint32_t chain, next, previous;
    uint32_t size;
    int64_t position; /* in bytes; only differences within a chain mean anything */
} Member;

typedef struct {
    uint32_t head, tail;
    uint32_t length; /* 0 once it has joined another */
    int64_t size;
    double heat;
} Chain;

/* Both arrays are by node index: at first, each node is a chain of its own. */
typedef struct {
    Member *members;
    Chain *chains;
    uint32_t count;
} Chains;

/* Puts all of `guest` into `host`, after the node `after`, or in front if that is NO_INDEX. */
typedef struct {
    uint32_t host, guest, after;
} Splice;

Chains chains_create(const LayoutGraph *graph, Arena *arena);

/* The position at which the guest goes in. Host nodes from there on move by the guest's size. */
static inline int64_t splice_seam(const Chains *chains, Splice splice)
{
    if (splice.after == NO_INDEX)
        return chains->members[chains->chains[splice.host].head].position;
    return chains->members[splice.after].position + chains->members[splice.after].size;
}

/* Where a node of either chain would be after the splice. */
static inline int64_t splice_position(const Chains *chains, Splice splice, int64_t seam,
                                      uint32_t node)
{
    const Member *member = &chains->members[node];
    const Chain *guest = &chains->chains[splice.guest];
    if (member->chain == splice.guest)
        return seam + member->position - chains->members[guest->head].position;
    return member->position + (member->position >= seam ? guest->size : 0);
}

/* At either end of the host, this takes time in proportion to the guest's length alone. */
void chains_splice(Chains *chains, Splice splice);

static inline double chain_density(const Chain *chain)
{
    return chain->heat / (double)chain->size;
}

/* All nodes: the chain of `first` unless that is NO_INDEX, then the others, densest first. */
uint32_t *chains_by_density(const Chains *chains, uint32_t first, Arena *arena);

#endif
