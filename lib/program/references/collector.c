/* Batches of findings: adding to one, and merging them all into the program. */
#include "program/references/collector.h"

#include "support/sort.h"

/* The list only gives a reader examples, and a damaged file could have millions. */
enum { MAX_UNEXPLAINED_LISTED = 100 };

void collect_restriction(Collector *collector, uint64_t address, Restriction restriction)
{
    restriction.function = program_function_at(collector->program, address);
    if (restriction.function != NO_INDEX)
        VEC_PUSH(&collector->worker->arena, &collector->restrictions, restriction);
}

static void collect_range(Collector *collector, RangeRestriction restriction)
{
    if (restriction.range.start < restriction.range.end)
        VEC_PUSH(&collector->worker->arena, &collector->ranges, restriction);
}

void collect_pinned_range(Collector *collector, Range range, Pin pin)
{
    collect_range(collector, (RangeRestriction){range, .pin = pin});
}

void collect_kept_range(Collector *collector, Range range, Keep keep)
{
    collect_range(collector, (RangeRestriction){range, .keep = keep});
}

Collector *collectors_add(CollectorVec *collectors, size_t count, const Program *program,
                          const References *references, Job *job)
{
    VEC_RESERVE(job->arena, collectors, count + 1);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(job->arena, collectors,
                 (Collector){.program = program, .shared = references, .worker = job->workers});
    return collectors->items + collectors->count - count;
}

void relocation_tally_add(RelocationTally *total, const RelocationTally *subtotal, Arena *arena)
{
    for (size_t i = 0; i < CLASS_COUNT; i++)
        total->by_class[i] += subtotal->by_class[i];
    total->has_misplaced |= subtotal->has_misplaced;
    VEC_EACH (item, &subtotal->unexplained)
        if (total->unexplained.count < MAX_UNEXPLAINED_LISTED)
            VEC_PUSH(arena, &total->unexplained, *item);
}

static void merge_restrictions(const Collector *collector, Program *program, References *references,
                               Arena *arena)
{
    VEC_EACH (restriction, &collector->restrictions) {
        Function *function = &program->functions[restriction->function];
        function_pin(function, restriction->pin);
        function_keep_address(function, restriction->keep);
        function->is_address_taken |= restriction->is_address_taken;
        function->is_entered_anywhere |= restriction->is_entered_anywhere;
    }
    VEC_APPEND(arena, &references->restricted, collector->ranges.items, collector->ranges.count);
}

static void merge_one(Collector *collector, Program *program, References *references, Arena *arena)
{
#define MOVE_ALL(member)                                                                       \
    (VEC_APPEND(arena, &references->member, collector->member.items, collector->member.count), \
     VEC_RELEASE(&collector->worker->arena, &collector->member))
    merge_restrictions(collector, program, references, arena);
    relocation_tally_add(&references->tally, &collector->tally, arena);
    VEC_EACH (name, &collector->names)
        bitmap_add(&references->named, *name);
    VEC_RELEASE(&collector->worker->arena, &collector->names);
    MOVE_ALL(pointers);
    MOVE_ALL(distances);
    MOVE_ALL(takers);
    MOVE_ALL(bounds);
    MOVE_ALL(labels);
    MOVE_ALL(table_uses);
    if (collector->calls.count)
        VEC_PUSH(arena, &references->calls, collector->calls);
#undef MOVE_ALL
}

void collectors_merge(CollectorVec *collectors, Program *program, References *references, Job *job)
{
    ReferenceVec *sorted[] = {&references->pointers, &references->distances, &references->takers,
                              &references->bounds};
    size_t counts_before[] = {sorted[0]->count, sorted[1]->count, sorted[2]->count,
                              sorted[3]->count};
    VEC_EACH (collector, collectors)
        merge_one(collector, program, references, job->arena);
    collectors->count = 0;
    for (size_t i = 0; i < COUNT_OF(sorted); i++)
        if (sorted[i]->count != counts_before[i])
            SORT_BY(job->arena, sorted[i]->items, sorted[i]->count, site);
}
