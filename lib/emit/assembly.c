#include "emit/assembly.h"

uint32_t chunk_add(Chunk *chunk, const Body *body, uint32_t function, Piece piece, Arena *arena)
{
    uint32_t index = (uint32_t)chunk->pieces.count;
    if (!chunk->runs.count || VEC_LAST(&chunk->runs)->function != function)
        VEC_PUSH(arena, &chunk->runs, (Run){body, function, index, 0});
    VEC_LAST(&chunk->runs)->piece_count++;
    VEC_PUSH(arena, &chunk->pieces, piece);
    return index;
}

bool insn_keeps_its_size(const Program *program, const Function *function, const Insn *insn)
{
    enum { MOST_GROWTH = 6, SLACK = 4 << 20 };
    uint8_t bytes[MAX_ENCODING_SIZE];
    uint64_t furthest = program->image->loaded.end + SLACK
                        + MOST_GROWTH * (program->code.end - program->code.start);
    Encoding copy = {.insn = insn,
                     .bytes = function->code + (insn->address - function->address),
                     .address = align_up(furthest, 16),
                     .target = insn_target(insn)};
    return insn->use == USE_NONE || program->isa->adjust(&copy, bytes);
}

void chunk_add_copies(Chunk *chunk, const Program *program, const Body *body, uint32_t function,
                      const Insn *insns, size_t count, uint8_t flags, Arena *arena)
{
    Piece *open = NULL;
    for (const Insn *insn = insns; insn < insns + count; insn++) {
        if (insn->traits & INSN_PADDING) {
            open = NULL;
            continue;
        }
        bool is_plain = insn_keeps_its_size(program, &program->functions[function], insn);
        if (!open || !is_plain) {
            Piece piece = {.origin = insn->address,
                           .target = is_plain ? 0 : insn_target(insn),
                           .insns = insn,
                           .kind = is_plain ? PIECE_COPY : PIECE_BRANCH,
                           .flags = flags};
            chunk_add(chunk, body, function, piece, arena);
            open = VEC_LAST(&chunk->pieces);
            flags &= (uint8_t)~PIECE_IS_HOME;
        }
        open->count++;
        open = is_plain ? open : NULL;
    }
}

void chunk_add_branch_stubs(Chunk *chunk, const Program *program, Arena *arena)
{
    size_t run_count = program->isa->needs_branch_stubs ? chunk->runs.count : 0;
    uint32_t first_stub = (uint32_t)chunk->pieces.count;
    for (size_t i = 0; i < run_count; i++) {
        Run run = chunk->runs.items[i];
        Range own = function_range(&program->functions[run.function]);
        for (uint32_t at = run.first_piece; at < MIN(first_stub, run.first_piece + run.piece_count);
             at++) {
            Piece branch = chunk->pieces.items[at];
            if (branch.kind != PIECE_BRANCH || branch.insns->flow != FLOW_BRANCH
                || branch.flags & PIECE_TO_LABEL)
                continue;
            Piece stub = {.origin =
                              range_contains(own, branch.target) ? branch.target : branch.origin,
                          .target = branch.target,
                          .kind = PIECE_JUMP};
            uint32_t label = chunk_add(chunk, run.body, run.function, stub, arena);
            chunk->pieces.items[at].target = label;
            chunk->pieces.items[at].flags |= PIECE_TO_LABEL;
        }
    }
}

Chunk chunk_keep(Chunk chunk, Worker *worker)
{
    chunk.pieces.items =
        arena_copy(&worker->stage, chunk.pieces.items, chunk.pieces.count, sizeof(Piece));
    chunk.pieces.capacity = chunk.pieces.count;
    chunk.runs.items = arena_copy(&worker->stage, chunk.runs.items, chunk.runs.count, sizeof(Run));
    chunk.runs.capacity = chunk.runs.count;
    return chunk;
}

/* Programs keep tags in the low bits of function pointers, and C++ tells pointers to virtual
 * members by the lowest. Nothing says how many are used, so all that the linker had to keep clear
 * stay so. */
uint32_t address_alignment(const Program *program, const Function *function)
{
    const Section *section = function->is_pointed_at && !function->keeps_address
                                 ? image_section_at(program->image, function->address)
                                 : NULL;
    uint64_t bits = function->address | (section ? MAX(section->header->sh_addralign, 1) : 1);
    return (uint32_t)MAX(bits & -bits, program->isa->insn_alignment);
}
