/* What follows from the things that code does with the address of code. */
#include "program/references/collector.h"
#include "program/tracer.h"
#include "support/parallel.h"

enum { BATCH_SIZE = 1 << 10 };

static void keep_neighbours(Collector *collector, uint64_t address)
{
    enum { REACH = 4096 };
    collect_range(collector, (Range){address - MIN(address, REACH), address + REACH}, PIN_NONE);
}

/* A label is its own function's business, unless the bytes there are read. */
static bool is_own_label(const Program *program, uint64_t site, uint64_t address)
{
    uint32_t owner = program_owner_at(program, site);
    return owner != NO_INDEX && owner == program_owner_at(program, address)
           && program->functions[owner].address != address;
}

static void restrict_by_trace(Collector *collector, uint64_t site, const Trace *trace)
{
    const Program *program = collector->program;
    uint32_t function = program_function_at(program, trace->address);
    if (trace->uses & TRACE_READS)
        bitmap_add(&collector->shared->read, trace->address);
    /* A label plus a constant is no table of differences: it may be another function's, biased. */
    if (is_own_label(program, site, trace->address)) {
        if ((trace->uses & (TRACE_CHANGES | TRACE_INDEXES)) == TRACE_CHANGES)
            keep_neighbours(collector, trace->address);
        return;
    }
    if (trace->span.start < trace->span.end)
        collect_bounds(collector, trace->span, trace->uses & (TRACE_READS | TRACE_EXPORTS));
    if (trace->uses & TRACE_READS)
        collect_restriction(collector, trace->address, PIN_READ_AS_DATA);
    /* It is compared with some other address: a return address, or a pointer to any function. */
    if (trace->uses & TRACE_ORDERS
        && (function != NO_INDEX || program_function_at(program, trace->address - 1) != NO_INDEX)) {
        collect_restriction(collector, trace->address, PIN_OWN_ADDRESS);
        collect_range(collector, program->code, PIN_NONE);
    }
    if (trace->uses & (TRACE_INDEXES | TRACE_JUMPS_PAST))
        keep_neighbours(collector, trace->address);
    if (trace->uses & TRACE_CHANGES && function != NO_INDEX)
        VEC_PUSH(
            &collector->worker->arena, &collector->restrictions,
            (Restriction){function, PIN_NONE, trace->uses & (TRACE_INDEXES | TRACE_JUMPS_PAST)});
}

/* The table holds each function's address plus some number, which may well be another function's.
 */
static void keep_biased_table(Collector *collector, uint64_t table)
{
    const References *references = collector->shared;
    uint64_t end =
        bitmap_next(&references->named, table + 1, collector->program->image->loaded.end);
    for (uint64_t site = table; site < end; site += sizeof(uint64_t))
        if (bitmap_has(&references->holds_code, site))
            keep_neighbours(collector, program_pointer_at(collector->program, references, site));
}

static void trace_batch(void *context, size_t index, Worker *worker)
{
    Collector *collector = (Collector *)context + index;
    const Program *program = collector->program;
    const ReferenceVec *takers = &collector->shared->takers;
    collector->worker = worker;
    for (size_t i = index * BATCH_SIZE; i < MIN((index + 1) * BATCH_SIZE, takers->count); i++) {
        Trace trace = trace_taken_address(program, collector->shared,
                                          program->decoders[worker->index], &takers->items[i]);
        uint64_t table = table_taken_by(program, collector->shared, &takers->items[i]);
        if (table && trace.uses & TRACE_JUMPS_PAST)
            keep_biased_table(collector, table);
        else if (!table && trace.uses)
            restrict_by_trace(collector, takers->items[i].site, &trace);
    }
}

void collect_address_uses(const Program *program, const References *references,
                          CollectorVec *collectors, Job *job)
{
    size_t count = (references->takers.count + BATCH_SIZE - 1) / BATCH_SIZE;
    parallel_for(job, count, trace_batch,
                 collectors_add(collectors, count, program, references, job));
}
