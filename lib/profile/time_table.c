#include "profile/time_table.h"

#include "support/text.h"

#include <stdlib.h>

/* The share of a profile that must come from timed runs. It is not all, since another format or
 * another build changes the number of branches a little. */
static const double LEAST_COVERAGE = 0.95;

static const char *const WORDS[TIME_KIND_COUNT] = {"movable", "fixed",     "undescribed",
                                                   "file",    "generated", "coverage"};

const char *time_kind_word(TimeKind kind)
{
    return WORDS[kind];
}

TimeKind time_kind_of(Bytes word)
{
    TimeKind kind = 0;
    while (kind < TIME_KIND_COUNT && !text_is(word, WORDS[kind]))
        kind++;
    return kind;
}

void time_add(TimeTable *table, TimeKind kind, Bytes name, uint64_t count, Arena *arena)
{
    if (!count)
        return;
    const char *copy = name.size ? arena_string(arena, (const char *)name.data, name.size) : "";
    VEC_PUSH(arena, table, (TimeEntry){kind, copy, count});
}

void time_append(TimeTable *table, const TimeTable *from, Arena *arena)
{
    VEC_EACH (entry, from)
        time_add(table, entry->kind, text_bytes(entry->name), entry->count, arena);
}

static int compare_entries(const void *first, const void *second)
{
    const TimeEntry *a = first;
    const TimeEntry *b = second;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

void time_tidy(TimeTable *table)
{
    TimeEntry *entries = table->items;
    if (table->count)
        qsort(entries, table->count, sizeof *entries, compare_entries);
    size_t kept = 0;
    VEC_EACH (entry, table) {
        if (kept && compare_entries(&entries[kept - 1], entry) == 0)
            entries[kept - 1].count = saturating_add(entries[kept - 1].count, entry->count);
        else if (entry->count)
            entries[kept++] = *entry;
    }
    table->count = kept;
}

void time_subtract(TimeTable *table, const TimeTable *other)
{
    time_tidy(table);
    if (!table->count)
        return;
    VEC_EACH (entry, other) {
        TimeEntry *held =
            bsearch(entry, table->items, table->count, sizeof *entry, compare_entries);
        if (held)
            held->count -= MIN(held->count, entry->count);
    }
    time_tidy(table);
}

uint64_t time_total(const TimeTable *table, TimeKind kind)
{
    uint64_t total = 0;
    VEC_EACH (entry, table)
        if (entry->kind == kind)
            total = saturating_add(total, entry->count);
    return total;
}

bool time_covers(const TimeTable *table, uint64_t weight)
{
    return (double)time_total(table, TIME_COVERAGE) >= LEAST_COVERAGE * (double)MAX(weight, 1);
}

const char *time_why_not_covered(const TimeTable *table)
{
    return table->count ? "only a part of the profile was timed"
                        : "the profile has no samples of time";
}
