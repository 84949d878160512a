#include "emit/spans.h"

#include "support/parallel.h"

typedef struct {
    const Program *program;
    const Chunk *first, *end;
    VEC(StackShift) shifts;
    VEC(Span) spans;
    VEC(Fragment) fragments;
    Arena *arena;
} MapBuilder;

static Span span_of(const Piece *piece, uint64_t address)
{
    Span span = {.new_address = address, .old_address = piece->origin, .new_size = piece->size};
    switch ((PieceKind)piece->kind) {
    case PIECE_COPY:
        span.kind = piece->origin == piece->insns->address ? SPAN_COPY : SPAN_INLINED;
        span.old_size = span.kind == SPAN_COPY ? piece->size & 0xfffffff : 0;
        break;
    case PIECE_BRANCH:
        span.kind = piece->flags & PIECE_IS_SAME ? SPAN_COPY : SPAN_RECODED;
        span.old_size = piece->insns->size;
        break;
    case PIECE_JUMP: span.kind = SPAN_JUMP; break;
    case PIECE_GUARD:
    case PIECE_SNIPPET: span.kind = SPAN_ADDED; break;
    case PIECE_ALIGN:
    case PIECE_MARK: span.kind = SPAN_PADDING; break;
    }
    return span;
}

static void add_span(MapBuilder *map, Fragment *fragment, Span span)
{
    Span *last = fragment->span_count ? VEC_LAST(&map->spans) : NULL;
    fragment->range.end = span.new_address + span.new_size;
    if (last && last->kind == span.kind && last->old_address + last->old_size == span.old_address
        && (span.kind == SPAN_COPY || span.kind == SPAN_ADDED || span.kind == SPAN_INLINED)) {
        last->new_size += span.new_size;
        last->old_size += span.old_size;
        return;
    }
    VEC_PUSH(map->arena, &map->spans, span);
    fragment->span_count++;
}

static void add_run(MapBuilder *map, const Chunk *chunk, const Run *run)
{
    const Piece *first = &chunk->pieces.items[run->first_piece];
    Fragment fragment = {.range.start = chunk->address + first->offset,
                         .old = function_range(&map->program->functions[run->function]),
                         .first_span = (uint32_t)map->spans.count};
    for (const Piece *piece = first; piece < first + run->piece_count; piece++) {
        uint64_t address = chunk->address + piece->offset;
        if (piece->size)
            add_span(map, &fragment, span_of(piece, address));
        for (size_t i = 0; piece->kind == PIECE_SNIPPET && i < piece->snippet->shift_count; i++)
            VEC_PUSH(map->arena, &map->shifts,
                     (StackShift){address + piece->snippet->shifts[i].offset,
                                  piece->snippet->shifts[i].depth});
    }
    if (fragment.span_count)
        VEC_PUSH(map->arena, &map->fragments, fragment);
}

static void map_batch(void *context, size_t index, Worker *worker)
{
    MapBuilder *map = (MapBuilder *)context + index;
    map->arena = &worker->arena;
    for (const Chunk *chunk = map->first; chunk < map->end; chunk++)
        VEC_EACH (run, &chunk->runs)
            add_run(map, chunk, run);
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
    MapBuilder parts[8];
    const Chunk *next = code->assembly->chunks;
    for (size_t left = code->assembly->chunk_count; left;) {
        size_t count = 0;
        for (; count < COUNT_OF(parts) && left; count++) {
            size_t taken = MIN(left, CHUNKS_PER_BATCH);
            parts[count] = (MapBuilder){program, next, .end = next + taken};
            next += taken;
            left -= taken;
        }
        parallel_for(job, count, map_batch, parts);
        for (size_t i = 0; i < count; i++)
            absorb(&map, &parts[i], code);
    }
    code->map = (AddressMap){map.spans.items, map.spans.count, map.fragments.items,
                             map.fragments.count, code->assembly->folds};
}
