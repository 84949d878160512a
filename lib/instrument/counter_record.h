/* The descriptions that let a counter file be read without the binary. */
#ifndef RIVET_INSTRUMENT_COUNTER_RECORD_H
#define RIVET_INSTRUMENT_COUNTER_RECORD_H

#include "instrument/counter_graph.h"
#include "runtime/format.h"

/* `graph` is NULL for a function that has no counters of its own. The record's arrivals are still
 * the old addresses, and `counters` and `first_site` are 0. */
FunctionRecord *counter_record_make(const Program *program, uint32_t function, const char *name,
                                    const CounterGraph *graph, Worker *worker);

#endif
