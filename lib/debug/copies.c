#include "debug/copies.h"

#include "support/sort.h"
#include "unwind/inlined.h"

Span copies_span(const Copies *copies, const Fragment *fragment, uint32_t index)
{
    return copies->are_inlined ? copies->map->spans[fragment->first_span + index]
                               : fragment_frame_span(copies->map, fragment, index);
}

bool copies_entry_trap(const Copies *copies, uint32_t fragment, Span *trap)
{
    const Fragment *code = &copies->map->fragments[fragment];
    *trap = (Span){{code->range.start - copies->traps.size},
                   code->old.start,
                   copies->traps.size,
                   .kind = SPAN_PADDING};
    return copies->traps.before_fragment && copies->traps.before_fragment[fragment];
}

static Copies with_sorted_spans(Copies copies)
{
    VEC_EACH (index, &copies.fragments) {
        const Fragment *fragment = &copies.map->fragments[*index];
        Span trap;
        if (copies_entry_trap(&copies, *index, &trap))
            VEC_PUSH(copies.arena, &copies.by_old_address, (Copy){trap.old_address, 0, trap, true});
        for (uint32_t i = 0; i < fragment->span_count; i++) {
            Span span = copies_span(&copies, fragment, i);
            VEC_PUSH(copies.arena, &copies.by_old_address,
                     (Copy){span.old_address, 0, span, false});
        }
    }
    SORT_BY(copies.arena, copies.by_old_address.items, copies.by_old_address.count, old_address);
    uint64_t reach = 0;
    VEC_EACH (copy, &copies.by_old_address)
        reach = copy->reach = MAX(reach, span_old_end(&copy->span));
    return copies;
}

Copies copies_as_caller(const AddressMap *map, IndexVec fragments, EntryTraps traps, Arena *arena)
{
    return with_sorted_spans((Copies){map, fragments, .traps = traps, .arena = arena});
}

Copies copies_as_callee(const AddressMap *map, IndexVec fragments, Arena *arena)
{
    return with_sorted_spans((Copies){map, fragments, .are_inlined = true, .arena = arena});
}

/* Where the old and the new size differ, addresses are matched from the end. Debuggers look a
 * caller up by the last byte of its call, and compilers end the lives of clobbered registers just
 * before that byte. */
uint64_t span_translate(const Span *span, uint64_t old_address)
{
    if (old_address <= span->old_address)
        return span->new_address.value;
    uint64_t to_end = span_old_end(span) - MIN(old_address, span_old_end(span));
    return span_end(span) - MIN(to_end, span->new_size - 1);
}

static size_t first_reaching(const Copies *copies, uint64_t old_address)
{
    return LOWER_BOUND(copies->by_old_address.items, copies->by_old_address.count, reach,
                       saturating_add(old_address, 1));
}

/* The next span, from `*position` on, that stands for some of `old`; NULL after the last. */
static const Span *next_within(const Copies *copies, Range old, size_t *position)
{
    while (*position < copies->by_old_address.count && old.start < old.end) {
        const Span *span = &copies->by_old_address.items[(*position)++].span;
        if (span->old_address >= old.end)
            break;
        if (span_old_end(span) > old.start)
            return span;
    }
    return NULL;
}

bool copies_overlap(const Copies *copies, Range old)
{
    size_t position = first_reaching(copies, old.start);
    return next_within(copies, old, &position);
}

static bool join(Range *range, Range next)
{
    if (next.start < range->start || next.start > range->end)
        return false;
    range->end = MAX(range->end, next.end);
    return true;
}

void copies_of(const Copies *copies, const Range *old, size_t old_count, RangeVec *found)
{
    found->count = 0;
    for (size_t i = 0; i < old_count; i++) {
        size_t position = first_reaching(copies, old[i].start);
        for (const Span *span; (span = next_within(copies, old[i], &position));) {
            Range range = {span_translate(span, old[i].start), span_translate(span, old[i].end)};
            if (range.start < range.end && !(found->count && join(VEC_LAST(found), range)))
                VEC_PUSH(copies->arena, found, range);
        }
    }
    SORT_BY(copies->arena, found->items, found->count, start);
    size_t kept = 0;
    VEC_EACH (range, found)
        if (!kept || !join(&found->items[kept - 1], *range))
            found->items[kept++] = *range;
    found->count = kept;
}

uint64_t copies_start_of(const Copies *copies, Range old)
{
    size_t position = first_reaching(copies, old.start);
    for (const Span *span; (span = next_within(copies, old, &position));)
        if (span_is_arrival(span))
            return span_translate(span, old.start);
    return 0;
}

uint64_t copies_entry_trap_of(const Copies *copies, uint64_t old_entry)
{
    const Copy *all = copies->by_old_address.items;
    size_t count = copies->by_old_address.count;
    for (size_t i = LOWER_BOUND(all, count, old_address, old_entry);
         i < count && all[i].old_address == old_entry; i++)
        if (all[i].is_entry_trap)
            return all[i].span.new_address.value;
    return 0;
}

uint64_t copies_end_of(const Copies *copies, uint64_t old_address)
{
    Range last_byte = {old_address - 1, old_address};
    size_t position = first_reaching(copies, last_byte.start);
    for (const Span *span; (span = next_within(copies, last_byte, &position));)
        if (span->old_size)
            return span_translate(span, old_address);
    return 0;
}
