/* A body's copy, with its probes. */
#ifndef RIVET_INSTRUMENT_COUNTER_CODE_H
#define RIVET_INSTRUMENT_COUNTER_CODE_H

#include "emit/assembly.h"
#include "instrument/counter_graph.h"

typedef struct Probes Probes;

/* What one Snippet writes. */
typedef struct {
    const Probes *probes;
    ProbeKind kind;
    const Insn *insn;
    const uint8_t *insn_bytes;
} ProbeShape;

struct Probes {
    const CountingIsa *isa;
    bool is_atomic;
    ProbeShape shapes[PROBE_KIND_COUNT];
    Snippet snippets[PROBE_KIND_COUNT]; /* for the kinds that have no `insn` */

    /* Addresses, which are needed only when the code is assembled. */
    uint64_t counters, entered;
    uint64_t routines[PROBE_KIND_COUNT];
};

void probes_init(Probes *probes, const Isa *isa, bool is_atomic);

/* Counters and sites are numbered from 0 in the cluster, until counter_code_renumber. */
Cluster counter_code_make(const CounterGraph *graph, const Probes *probes, Worker *worker);
void counter_code_renumber(Cluster *cluster, uint32_t first_counter, uint32_t first_site);

#endif
