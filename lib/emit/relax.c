#include "emit/relax.h"

#include "support/parallel.h"

/* Past the reach of short branches on every architecture, and within that of plain jumps. */
enum { FAR_AWAY = 16 << 20 };

Encoding piece_encoding(const Program *program, const Run *run, const Piece *piece,
                        uint64_t address, uint64_t target)
{
    const Function *function = &program->functions[run->function];
    Encoding encoding = {
        .address = address, .target = target, .min_size = piece->size, .enters_function = true};
    if (piece->kind == PIECE_BRANCH) {
        encoding.insn = piece->insns;
        encoding.bytes = function->code + (piece->insns->address - function->address);
        encoding.inverted = piece->flags & PIECE_INVERTED;
    }
    return encoding;
}

size_t piece_encode(const Program *program, const Piece *piece, const Encoding *encoding,
                    uint8_t *out)
{
    return piece->flags & PIECE_THROUGH_SLOT ? program->isa->encode_through_slot(encoding, out)
                                             : program->isa->encode(encoding, out);
}

Guard piece_guard(const Program *program, const Piece *piece, uint64_t address)
{
    return (Guard){piece->insns, image_bytes_from(program->image, piece->origin).data,
                   .address = address};
}

static uint32_t padding_for(uint64_t address, uint64_t alignment, uint32_t max_padding)
{
    uint32_t padding = (uint32_t)(align_up(address, MAX(alignment, 1)) - address);
    return !max_padding || padding <= max_padding ? padding : 0;
}

static void set_offsets(Chunk *chunk)
{
    chunk->size = 0;
    VEC_EACH (piece, &chunk->pieces) {
        if (piece->kind == PIECE_ALIGN)
            piece->size = padding_for(chunk->address + chunk->size, piece->target, piece->count);
        piece->offset = chunk->size;
        chunk->size += piece->size;
    }
}

/* With `gives_up`, every branch is taken to be far, which ends a chain of growth at once. */
static bool grow_branches(const Program *program, Chunk *chunk, bool gives_up)
{
    bool has_grown = false;
    VEC_EACH (run, &chunk->runs) {
        for (uint32_t i = run->first_piece; i < run->first_piece + run->piece_count; i++) {
            Piece *piece = &chunk->pieces.items[i];
            bool to_label = piece->flags & PIECE_TO_LABEL;
            if ((piece->kind != PIECE_BRANCH && piece->kind != PIECE_JUMP)
                || (piece->size && !to_label))
                continue;
            uint64_t address = chunk->address + piece->offset;
            uint64_t target = to_label && !gives_up
                                  ? chunk->address + chunk->pieces.items[piece->target].offset
                                  : address + FAR_AWAY;
            Encoding encoding = piece_encoding(program, run, piece, address, target);
            uint8_t bytes[MAX_ENCODING_SIZE];
            uint32_t size = (uint32_t)piece_encode(program, piece, &encoding, bytes);
            has_grown |= size > piece->size;
            piece->size = MAX(piece->size, size);
        }
    }
    return has_grown;
}

static void relax_chunk(const Program *program, Chunk *chunk)
{
    enum { MAX_ROUNDS = 24 };
    int round = 0;
    do
        set_offsets(chunk);
    while (grow_branches(program, chunk, ++round > MAX_ROUNDS));
}

typedef struct {
    const Program *program;
    Assembly *assembly;
} Work;

static bool has_alignment(const Chunk *chunk)
{
    VEC_EACH (piece, &chunk->pieces)
        if (piece->kind == PIECE_ALIGN)
            return true;
    return false;
}

static uint32_t guard_size(const Program *program, const Piece *piece)
{
    uint8_t bytes[MAX_ENCODING_SIZE];
    Guard guard = piece_guard(program, piece, 0);
    return (uint32_t)program->isa->encode_guard(&guard, bytes);
}

static void size_chunk(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const Work *work = context;
    Chunk *chunk = &work->assembly->chunks[index];
    VEC_EACH (piece, &chunk->pieces) {
        if (piece->kind == PIECE_COPY)
            piece->size =
                (uint32_t)(insn_end(&piece->insns[piece->count - 1]) - piece->insns->address);
        else if (piece->kind == PIECE_SNIPPET)
            piece->size = piece->snippet->size;
        else if (piece->kind == PIECE_GUARD)
            piece->size = guard_size(work->program, piece);
    }
    if (!has_alignment(chunk))
        relax_chunk(work->program, chunk);
}

uint64_t assembly_relax(const Program *program, Assembly *assembly, uint64_t address, Job *job)
{
    parallel_for(job, assembly->chunk_count, size_chunk, &(Work){program, assembly});
    for (Chunk *chunk = assembly->chunks; chunk < assembly->chunks + assembly->chunk_count;
         chunk++) {
        address += padding_for(address, chunk->alignment, chunk->max_padding);
        chunk->address = align_up(address, MAX(chunk->least_alignment, 1));
        /* Padding depends on the address, so these cannot be sized beforehand. */
        if (has_alignment(chunk))
            relax_chunk(program, chunk);
        address = chunk->address + chunk->size;
    }
    return address;
}
