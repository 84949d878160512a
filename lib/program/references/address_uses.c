/* What follows from the things that code does with the address of code. */
#include "program/references/collector.h"
#include "program/tracer.h"
#include "support/parallel.h"

/* Large enough to be worth a thread's while, and small enough to share the work evenly. */
enum { BATCH_SIZE = 1 << 10 };

static void keep_neighbours(Collector *collector, uint64_t address)
{
    /* Stubs that are found by arithmetic lie close together; a page is a generous bound. */
    enum { REACH = 4096 };
    collect_kept_range(collector, (Range){address - MIN(address, REACH), address + REACH},
                       KEEP_ARITHMETIC);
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
    if (trace->address < program->code.start
        || trace->address > program->code.end) /* see program_bounds.c */
        return;
    if (trace->uses & TRACE_READS)
        bitmap_add(&collector->shared->read, trace->address);
    /* A function that adds a constant to one of its labels may be undoing the bias of a pointer to
     * a neighbour. Adding a variable is only how a table of label differences is used. */
    if (is_own_label(program, site, trace->address)) {
        if ((trace->uses & (TRACE_CHANGES | TRACE_INDEXES)) == TRACE_CHANGES)
            keep_neighbours(collector, trace->address);
        return;
    }
    if (trace->span.start < trace->span.end)
        collect_bounds(collector, trace->span, trace->uses & (TRACE_READS | TRACE_EXPORTS));
    if (trace->uses & TRACE_READS)
        collect_pin(collector, trace->address, PIN_READ_AS_DATA);
    /* It is compared with some other address: a return address, or a pointer to any function. */
    if (trace->uses & TRACE_ORDERS
        && (function != NO_INDEX || program_function_at(program, trace->address - 1) != NO_INDEX)) {
        collect_pin(collector, trace->address, PIN_OWN_ADDRESS);
        collect_kept_range(collector, program->code, KEEP_ORDERED);
    }
    if (trace->uses & (TRACE_INDEXES | TRACE_JUMPS_PAST))
        keep_neighbours(collector, trace->address);
    if (trace->uses & TRACE_CHANGES)
        collect_restriction(
            collector, trace->address,
            (Restriction){.keep = KEEP_ARITHMETIC,
                          .is_entered_anywhere = trace->uses & (TRACE_INDEXES | TRACE_JUMPS_PAST)});
}

/* A table ends where the next object is named. */
static uint64_t end_of_table(const Collector *collector, uint64_t table)
{
    const Section *section = image_section_at(collector->program->image, table);
    return bitmap_next(&collector->shared->named, table + 1,
                       section ? section_range(section).end : table + 1);
}

/* Code adds something to an entry of this table before it jumps. So each entry is the address of a
 * function less that amount, and may by chance equal the address of another function. */
static void keep_biased_table(Collector *collector, uint64_t table)
{
    const References *references = collector->shared;
    uint64_t end = end_of_table(collector, table);
    for (uint64_t site = table; site < end; site += sizeof(uint64_t))
        if (bitmap_has(&references->holds_code, site))
            keep_neighbours(collector, program_pointer_at(collector->program, references, site));
}

/* Code reads through a word of this table. The tracer cannot tell which word, so that is a sign
 * only if none of them leads to data. */
static void pin_read_table(Collector *collector, uint64_t table)
{
    const Program *program = collector->program;
    uint64_t end = end_of_table(collector, table);
    for (uint64_t site = table; site < end; site += sizeof(uint64_t))
        if (!bitmap_has(&collector->shared->holds_code, site)
            && (program_word_at(program, site) || linkage_relocation_at(&program->linkage, site)))
            return;
    for (uint64_t site = table; site < end; site += sizeof(uint64_t))
        collect_pin(collector, program_pointer_at(program, collector->shared, site),
                    PIN_READ_AS_DATA);
}

static bool is_edge_of_function(const Program *program, uint64_t address)
{
    return program_function_starting_at(program, address) != NO_INDEX
           || program_function_at(program, address) == NO_INDEX;
}

/* A JIT subtracts its own address from a function's, to see whether a call would reach. */
static bool is_compared_as_it_is(const Trace *trace)
{
    return trace->uses & TRACE_COMPARES && !(trace->uses & (TRACE_CHANGES | TRACE_SUBTRACTS));
}

/* `pc >= first && pc < last` marks out all that lies between, though the two are never compared. */
static void pair_bounds(Collector *collector, const Reference *taker, const Trace *trace)
{
    /* The two tests of one condition are a few instructions apart. */
    enum { NEAR = 64 };
    const Program *program = collector->program;
    ReferenceVec others =
        references_within(&collector->shared->takers, (Range){taker->site + 1, taker->site + NEAR});
    if (!range_contains(program->code, trace->address)
        || !is_edge_of_function(program, trace->address))
        return;
    VEC_EACH (other, &others) {
        Trace second = trace_taken_address(program, collector->shared,
                                           program->decoders[collector->worker->index], other);
        if (is_compared_as_it_is(&second) && range_contains(program->code, second.address)
            && is_edge_of_function(program, second.address))
            collect_pinned_range(
                collector,
                (Range){MIN(trace->address, second.address), MAX(trace->address, second.address)},
                PIN_MARKED_RANGE);
    }
}

/* Without relocations, no address moves in a program at a fixed address. What is done with code
 * that lies far from every function then has no bearing. */
static bool is_worth_tracing(const Program *program, const Reference *taker, uint64_t table)
{
    if (program->has_relocations || !program_is_fixed(program))
        return true;
    if (table || taker->form == FORM_MEMORY)
        return true;
    uint64_t target = reference_target(taker);
    uint32_t next = program_function_after(program, target - MIN(target, MAX_PREFIX_SIZE));
    return next < program->function_count
           && program->functions[next].address <= target + MAX_PREFIX_SIZE;
}

static void trace_batch(void *context, size_t index, Worker *worker)
{
    Collector *collector = (Collector *)context + index;
    const Program *program = collector->program;
    const ReferenceVec *takers = &collector->shared->takers;
    collector->worker = worker;
    for (size_t i = index * BATCH_SIZE; i < MIN((index + 1) * BATCH_SIZE, takers->count); i++) {
        uint64_t table = table_taken_by(program, collector->shared, &takers->items[i]);
        if (!is_worth_tracing(program, &takers->items[i], table))
            continue;
        Trace trace = trace_taken_address(program, collector->shared,
                                          program->decoders[worker->index], &takers->items[i]);
        if (table && trace.uses & TRACE_JUMPS_PAST)
            keep_biased_table(collector, table);
        if (table && trace.uses & TRACE_READS)
            pin_read_table(collector, table);
        if (!table && trace.uses)
            restrict_by_trace(collector, takers->items[i].site, &trace);
        if (!table && is_compared_as_it_is(&trace) && takers->items[i].form != FORM_MEMORY)
            pair_bounds(collector, &takers->items[i], &trace);
    }
}

void collect_address_uses(const Program *program, const References *references,
                          CollectorVec *collectors, Job *job)
{
    size_t count = (references->takers.count + BATCH_SIZE - 1) / BATCH_SIZE;
    parallel_for(job, count, trace_batch,
                 collectors_add(collectors, count, program, references, job));
}
