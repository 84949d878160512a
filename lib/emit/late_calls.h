/* The statements of an inlined copy and of its late calls; lib/plan/late_calls.c shows both. */
#ifndef RIVET_EMIT_LATE_CALLS_H
#define RIVET_EMIT_LATE_CALLS_H

#include "emit/assembly.h"
#include "plan/plan.h"

typedef struct {
    const Body *body;
    uint32_t function;
    const Insn *call;
} InlinedCall;

/* A branch out of an inlined copy, whose late call is still to be added. */
typedef struct {
    InlinedCall site;
    uint64_t destination;
    uint32_t branch, back; /* statements */
} PendingCall;

typedef VEC(PendingCall) PendingCallVec;

void cluster_add_inlined(Cluster *cluster, const Program *program, InlinedCall site,
                         const InlinedBlocks *inlined, PendingCallVec *pending, Arena *arena);

/* Control must not fall into these. */
void cluster_add_late_calls(Cluster *cluster, const PendingCallVec *pending, Arena *arena);

#endif
