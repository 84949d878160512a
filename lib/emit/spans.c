#include "emit/spans.h"

typedef struct {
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

static void add_run(MapBuilder *map, const Program *program, const Chunk *chunk, const Run *run,
                    Code *code)
{
    const Piece *first = &chunk->pieces.items[run->first_piece];
    Fragment fragment = {.range.start = chunk->address + first->offset,
                         .old = function_range(&program->functions[run->function]),
                         .first_span = (uint32_t)map->spans.count};
    for (const Piece *piece = first; piece < first + run->piece_count; piece++) {
        uint64_t address = chunk->address + piece->offset;
        if (piece->size)
            add_span(map, &fragment, span_of(piece, address));
        for (size_t i = 0; piece->kind == PIECE_SNIPPET && i < piece->snippet->shift_count; i++)
            VEC_PUSH(map->arena, &code->shifts,
                     (StackShift){address + piece->snippet->shifts[i].offset,
                                  piece->snippet->shifts[i].depth});
    }
    if (fragment.span_count)
        VEC_PUSH(map->arena, &map->fragments, fragment);
}

void code_find_spans(const Program *program, Code *code, Job *job)
{
    MapBuilder map = {.arena = job->arena};
    for (size_t i = 0; i < code->assembly->chunk_count; i++) {
        const Chunk *chunk = &code->assembly->chunks[i];
        VEC_EACH (run, &chunk->runs)
            add_run(&map, program, chunk, run, code);
    }
    code->map = (AddressMap){map.spans.items, map.spans.count, map.fragments.items,
                             map.fragments.count, code->assembly->folds};
}
