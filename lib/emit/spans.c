/* The map from each new byte to the old one that it stands for, from the assembled statements. */
#include "emit/spans.h"

#include "support/parallel.h"

typedef struct {
    const Program *program;
    const Cluster *first, *end;
    VEC(StackShift) shifts;
    VEC(Span) spans;
    VEC(Fragment) fragments;
    Arena *arena;
} MapBuilder;

static Span span_of(const Statement *statement, uint64_t address)
{
    Span span = {
        .new_address = {address}, .old_address = statement->origin, .new_size = statement->size};
    switch ((StatementKind)statement->kind) {
    case STATEMENT_COPY:
        span.kind = SPAN_COPY;
        span.old_size = statement->size & 0xfffffff;
        break;
    case STATEMENT_BRANCH:
        span.kind = statement->flags & STATEMENT_IS_SAME ? SPAN_COPY : SPAN_RECODED;
        if (statement->flags & STATEMENT_IS_LATE_CALL)
            span.kind = SPAN_LATE_CALL;
        span.old_size = statement->insns->size;
        break;
    case STATEMENT_TABLE_LOAD:
        span.kind = SPAN_RECODED;
        span.old_size = statement->insns->size;
        break;
    case STATEMENT_RETURN_SITE:
        span.kind = SPAN_RETURN_SITE;
        span.old_size = statement->insns->size;
        break;
    case STATEMENT_JUMP: span.kind = SPAN_JUMP; break;
    case STATEMENT_LINK:
    case STATEMENT_SNIPPET: span.kind = SPAN_ADDED; break;
    case STATEMENT_NO_OP:
    case STATEMENT_ALIGN:
    case STATEMENT_MARK: span.kind = SPAN_PADDING; break;
    }
    return span;
}

static void add_span(MapBuilder *map, Fragment *fragment, Span span)
{
    Span *last = fragment->span_count ? VEC_LAST(&map->spans) : NULL;
    fragment->range.end = span_end(&span);
    bool adjoins = last && last->old_address + last->old_size == span.old_address;
    bool can_be_joined = span.kind == SPAN_COPY || span.kind == SPAN_ADDED;
    if (adjoins && can_be_joined && last->kind == span.kind) {
        last->new_size += span.new_size;
        last->old_size += span.old_size;
        return;
    }
    VEC_PUSH(map->arena, &map->spans, span);
    fragment->span_count++;
}

static void add_fragment(MapBuilder *map, const Cluster *cluster, const FragmentDraft *draft)
{
    const Statement *first = &cluster->statements.items[draft->first_statement];
    Fragment fragment = {.range.start = cluster->address + first->offset,
                         .old = function_range(&map->program->functions[draft->function]),
                         .first_span = (uint32_t)map->spans.count};
    for (const Statement *statement = first; statement < first + draft->statement_count;
         statement++) {
        uint64_t address = cluster->address + statement->offset;
        if (statement->size)
            add_span(map, &fragment, span_of(statement, address));
        for (size_t i = 0;
             statement->kind == STATEMENT_SNIPPET && i < statement->snippet->shift_count; i++)
            VEC_PUSH(map->arena, &map->shifts,
                     (StackShift){{address + statement->snippet->shifts[i].offset},
                                  statement->snippet->shifts[i].depth});
    }
    if (fragment.span_count)
        VEC_PUSH(map->arena, &map->fragments, fragment);
}

static void map_batch(void *context, size_t index, Worker *worker)
{
    MapBuilder *map = (MapBuilder *)context + index;
    map->arena = &worker->arena;
    for (const Cluster *cluster = map->first; cluster < map->end; cluster++)
        VEC_EACH (draft, &cluster->fragments)
            add_fragment(map, cluster, draft);
}

static void absorb(MapBuilder *map, MapBuilder *part, Code *code)
{
    VEC_EACH (fragment, &part->fragments)
        fragment->first_span += (uint32_t)map->spans.count;
    VEC_APPEND(map->arena, &map->fragments, part->fragments.items, part->fragments.count);
    VEC_APPEND(map->arena, &map->spans, part->spans.items, part->spans.count);
    VEC_APPEND(map->arena, &code->shifts, part->shifts.items, part->shifts.count);
    VEC_RELEASE(part->arena, &part->spans);
    VEC_RELEASE(part->arena, &part->shifts);
}

/* A few batches at a time, so that the map is not in memory twice. */
void code_find_spans(const Program *program, Code *code, Job *job)
{
    MapBuilder map = {.arena = job->arena};
    MapBuilder builders[8];
    const Cluster *next = code->assembly->clusters;
    for (size_t left = code->assembly->cluster_count; left;) {
        size_t count = 0;
        for (; count < COUNT_OF(builders) && left; count++) {
            size_t size = MIN(left, CLUSTERS_PER_BATCH);
            builders[count] = (MapBuilder){program, next, .end = next + size};
            next += size;
            left -= size;
        }
        parallel_for(job, count, map_batch, builders);
        for (size_t i = 0; i < count; i++)
            absorb(&map, &builders[i], code);
    }
    code->map = (AddressMap){map.spans.items,
                             map.spans.count,
                             map.fragments.items,
                             map.fragments.count,
                             code->assembly->folds,
                             code->assembly->binds_calls,
                             program->address_policy == ADDRESSES_MOVE};
    address_map_mark_inlined(&code->map);
}
