#include "formats/perf/spaces.h"

#include <stdlib.h>

/* A process's samples fall in few regions, so a small cache serves. The limits on forks and on
 * mappings that lie over each other bound one lookup, even in a damaged recording. */
enum { CACHED_REGIONS = 8, MAX_ANCESTORS = 1024, MAX_LAYERS = 4, GROUP_SIZE = 64 };

typedef enum { CHANGE_MAP, CHANGE_FORK, CHANGE_EXEC } ChangeKind;

typedef struct {
    Moment when;
    Region region; /* a fork or an exec covers every address */
    ChangeKind kind;
    uint32_t parent;
} Change;

struct RecordedProcess {
    uint32_t pid;
    VEC(Change) changes;
    size_t sorted_count;
    /* The addresses that each group of changes spans. A JIT makes very many, close together. */
    VEC(Range) groups;

    /* The cache holds after `epoch` changes, until any process is told of another. */
    size_t epoch;
    uint64_t change_count;
    Region cache[CACHED_REGIONS];
    unsigned next_cached;
};

static const Range EVERYWHERE = {0, UINT64_MAX};

static RecordedProcess *process_of(Spaces *spaces, uint32_t pid)
{
    uint32_t *index = int_map_slot(spaces->arena, &spaces->by_pid, pid);
    if (*index == NO_INDEX) {
        *index = (uint32_t)spaces->processes.count;
        RecordedProcess *process = ARENA_NEW(spaces->arena, RecordedProcess, 1);
        process->pid = pid;
        VEC_PUSH(spaces->arena, &spaces->processes, process);
    }
    return spaces->processes.items[*index];
}

static void add_change(Spaces *spaces, uint32_t pid, Change change)
{
    RecordedProcess *process = process_of(spaces, pid);
    VEC_PUSH(spaces->arena, &process->changes, change);
    spaces->change_count++;
}

void spaces_map(Spaces *spaces, uint32_t pid, Moment when, Region region)
{
    add_change(spaces, pid, (Change){when, region, CHANGE_MAP, 0});
}

void spaces_fork(Spaces *spaces, uint32_t pid, Moment when, uint32_t parent)
{
    add_change(spaces, pid, (Change){when, {EVERYWHERE, 0, NO_INDEX, false}, CHANGE_FORK, parent});
}

void spaces_exec(Spaces *spaces, uint32_t pid, Moment when)
{
    add_change(spaces, pid, (Change){when, {EVERYWHERE, 0, NO_INDEX, false}, CHANGE_EXEC, 0});
}

static bool is_before(Moment a, Moment b)
{
    return a.time < b.time || (a.time == b.time && a.sequence < b.sequence);
}

static int compare_changes(const void *first, const void *second)
{
    const Change *a = first;
    const Change *b = second;
    return is_before(b->when, a->when) - is_before(a->when, b->when);
}

static void sort_changes(RecordedProcess *process, Arena *arena)
{
    qsort(process->changes.items, process->changes.count, sizeof(Change), compare_changes);
    process->sorted_count = process->changes.count;
    process->groups.count = 0;
    for (size_t i = 0; i < process->changes.count; i++) {
        Range range = process->changes.items[i].region.range;
        if (i % GROUP_SIZE == 0)
            VEC_PUSH(arena, &process->groups, range);
        Range *group = VEC_LAST(&process->groups);
        *group = (Range){MIN(group->start, range.start), MAX(group->end, range.end)};
    }
}

static size_t changes_before(RecordedProcess *process, Moment when, Arena *arena)
{
    if (process->sorted_count != process->changes.count)
        sort_changes(process, arena);
    size_t low = 0;
    for (size_t high = process->changes.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (is_before(process->changes.items[middle].when, when))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void spaces_enter(Spaces *spaces, uint32_t pid, Moment when)
{
    if (!spaces->current || spaces->current->pid != pid)
        spaces->current = process_of(spaces, pid);
    RecordedProcess *process = spaces->current;
    size_t epoch = changes_before(process, when, spaces->arena);
    if (epoch != process->epoch || process->change_count != spaces->change_count)
        memset(process->cache, 0, sizeof process->cache);
    process->epoch = epoch;
    process->change_count = spaces->change_count;
}

/* Whether `range` holds the address; if not, it is cut out of `around`. */
static bool holds_or_clips(Range range, uint64_t address, Range *around)
{
    if (range.end <= address)
        around->start = MAX(around->start, range.end);
    else if (range.start > address)
        around->end = MIN(around->end, range.start);
    return range_contains(range, address);
}

static const Change *latest_change(const RecordedProcess *process, size_t count, uint64_t address,
                                   Range *around)
{
    while (count) {
        size_t first = (count - 1) / GROUP_SIZE * GROUP_SIZE;
        if (holds_or_clips(process->groups.items[first / GROUP_SIZE], address, around))
            for (size_t i = count; i-- > first;)
                if (holds_or_clips(process->changes.items[i].region.range, address, around))
                    return &process->changes.items[i];
        count = first;
    }
    return NULL;
}

/* Goes back from `count` changes of `process`, through its ancestors, and leaves both at the change
 * that it finds. */
static Region find_mapping(Spaces *spaces, RecordedProcess **process, size_t *count,
                           uint64_t address, Range *around)
{
    const Change *change = latest_change(*process, *count, address, around);
    for (unsigned i = 0; change && change->kind == CHANGE_FORK && i < MAX_ANCESTORS; i++) {
        *process = process_of(spaces, change->parent);
        *count = changes_before(*process, change->when, spaces->arena);
        change = latest_change(*process, *count, address, around);
    }
    *count = change ? (size_t)(change - (*process)->changes.items) : 0;
    return change ? change->region : (Region){EVERYWHERE, 0, NO_INDEX, false};
}

static Region search(Spaces *spaces, uint64_t address)
{
    Range around = EVERYWHERE;
    RecordedProcess *process = spaces->current;
    size_t count = process->epoch;
    Region region = find_mapping(spaces, &process, &count, address, &around);
    /* Each change of protection is a mapping too. */
    Region below = region;
    for (unsigned i = 0; i < MAX_LAYERS && below.may_be_copy; i++)
        below = find_mapping(spaces, &process, &count, address, &around);
    if (!below.may_be_copy && below.module != NO_INDEX && below.range.start <= region.range.start)
        region = (Region){region.range, below.bias, below.module, false};
    around = (Range){MAX(below.range.start, around.start), MIN(below.range.end, around.end)};
    region.range =
        (Range){MAX(region.range.start, around.start), MIN(region.range.end, around.end)};
    return region;
}

Region spaces_find(Spaces *spaces, uint64_t address)
{
    RecordedProcess *process = spaces->current;
    for (unsigned i = 0; i < CACHED_REGIONS; i++)
        if (range_contains(process->cache[i].range, address))
            return process->cache[i];
    return process->cache[process->next_cached++ % CACHED_REGIONS] = search(spaces, address);
}
