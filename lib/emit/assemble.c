/* Turns placed pieces into bytes. */
#include "emit/homes.h"
#include "emit/relax.h"
#include "emit/spans.h"
#include "support/parallel.h"

#include <inttypes.h>

typedef enum { ENCODED, GREW, OUT_OF_REACH } Outcome;

typedef struct {
    const Program *program;
    const Code *code;
    Assembly *assembly;
    uint8_t *bytes;
    uint8_t *outcomes; /* by chunk */
} Encoder;

static uint64_t destination(const Encoder *encoder, uint64_t old_address)
{
    uint32_t function = program_function_starting_at(encoder->program, old_address);
    if (function == NO_INDEX)
        return code_home_of(encoder->code, old_address);
    return encoder->code->entry_homes[function] ? encoder->code->entry_homes[function]
                                                : old_address;
}

static Outcome encode_copy(const Encoder *encoder, const Run *run, const Piece *piece,
                           uint64_t address, uint8_t *out)
{
    const Program *program = encoder->program;
    Range old = {piece->insns->address, piece->insns->address + piece->size};
    const Function *function = &program->functions[run->function];
    if (!range_contains(function_range(function), old.start))
        function = &program->functions[program_function_at(program, old.start)];
    const uint8_t *bytes = function->code + (old.start - function->address);
    memcpy(out, bytes, piece->size);
    for (const Insn *insn = piece->insns; insn < piece->insns + piece->count; insn++) {
        if (insn->use == USE_NONE)
            continue;
        uint64_t into = insn->address - old.start;
        uint64_t target =
            insn->use == USE_CONTROL ? destination(encoder, insn_target(insn)) : insn_target(insn);
        if (!program->isa->adjust(&(Encoding){.insn = insn,
                                              .bytes = bytes + into,
                                              .address = address + into,
                                              .target = target},
                                  out + into))
            return OUT_OF_REACH;
    }
    return ENCODED;
}

/* A copy holds the same pointers as the old code, which code_connect patches. */
static Outcome move_pointers(const Encoder *encoder, ReferenceVec pointers, const Piece *piece,
                             uint64_t address, uint8_t *out)
{
    uint64_t start = piece->insns->address;
    uint64_t size = piece->kind == PIECE_COPY ? piece->size : piece->insns->size;
    ReferenceVec own = references_within(&pointers, (Range){start, start + size});
    VEC_EACH (pointer, &own) {
        uint64_t home = moved_pointer(encoder->program, encoder->code, pointer);
        uint64_t into = pointer->site - start;
        bool fits = into + (pointer->form == FORM_ABSOLUTE_64 ? 8 : FIELD_SIZE) <= piece->size;
        if (home && fits
            && !change_field(encoder->program->isa, pointer->form, address + into,
                             reference_target(pointer), home, out + into))
            return OUT_OF_REACH;
    }
    return ENCODED;
}

static Outcome encode_branch(const Encoder *encoder, const Chunk *chunk, const Run *run,
                             Piece *piece, uint8_t *out)
{
    const Isa *isa = encoder->program->isa;
    uint64_t target = piece->target;
    if (piece->flags & PIECE_TO_LABEL)
        target = chunk->address + chunk->pieces.items[piece->target].offset;
    else if (piece->kind == PIECE_JUMP || piece->insns->use == USE_CONTROL)
        target = destination(encoder, target);
    Encoding encoding =
        piece_encoding(encoder->program, run, piece, chunk->address + piece->offset, target);
    /* What follows a call that never returns may be the start of another function's cold part. */
    encoding.enters_function =
        !(piece->flags & PIECE_TO_LABEL)
        && (program_is_entry(encoder->program, piece->target)
            || program_function_starting_at(encoder->program, piece->target) != NO_INDEX);
    uint8_t bytes[MAX_ENCODING_SIZE];
    bool is_same = encoding.insn && !(piece->flags & (PIECE_INVERTED | PIECE_THROUGH_SLOT))
                   && piece->size == encoding.insn->size && isa->adjust(&encoding, bytes);
    size_t size = is_same ? piece->size : piece_encode(encoder->program, piece, &encoding, bytes);
    if (size != piece->size) {
        piece->size = MAX(piece->size, (uint32_t)size);
        return size ? GREW : OUT_OF_REACH;
    }
    memcpy(out, bytes, size);
    piece->flags =
        (uint8_t)(is_same ? piece->flags | PIECE_IS_SAME : piece->flags & ~PIECE_IS_SAME);
    return ENCODED;
}

static void encode_guard(const Encoder *encoder, const Chunk *chunk, const Piece *piece,
                         uint8_t *out)
{
    const Program *program = encoder->program;
    Guard guard = piece_guard(program, piece, chunk->address + piece->offset);
    guard.direct = destination(encoder, piece->target);
    guard.otherwise = chunk->address + chunk->pieces.items[piece->count].offset;
    bool keeps_address =
        program_is_entry(program, piece->target)
        && !moved_pointer(program, encoder->code, &(Reference){.site = piece->target});
    guard.expected = keeps_address ? piece->target : guard.direct;
    uint8_t bytes[MAX_ENCODING_SIZE];
    program->isa->encode_guard(&guard, bytes);
    memcpy(out, bytes, piece->size);
}

static Outcome encode_run(const Encoder *encoder, Chunk *chunk, const Run *run)
{
    const Program *program = encoder->program;
    ReferenceVec pointers = references_within(&program->references->pointers,
                                              function_range(&program->functions[run->function]));
    Outcome worst = ENCODED;
    for (uint32_t i = run->first_piece; i < run->first_piece + run->piece_count; i++) {
        Piece *piece = &chunk->pieces.items[i];
        uint64_t address = chunk->address + piece->offset;
        uint8_t *out = encoder->bytes + (address - encoder->code->address);
        Outcome outcome = ENCODED;
        switch ((PieceKind)piece->kind) {
        case PIECE_COPY: outcome = encode_copy(encoder, run, piece, address, out); break;
        case PIECE_BRANCH:
        case PIECE_JUMP: outcome = encode_branch(encoder, chunk, run, piece, out); break;
        case PIECE_GUARD: encode_guard(encoder, chunk, piece, out); break;
        case PIECE_SNIPPET: piece->snippet->write(piece, address, out); break;
        case PIECE_ALIGN: program->isa->fill_padding(out, piece->size); break;
        case PIECE_MARK: break;
        }
        if (pointers.count && outcome == ENCODED
            && (piece->kind == PIECE_COPY || piece->kind == PIECE_BRANCH))
            outcome = move_pointers(encoder, pointers, piece, address, out);
        worst = MAX(worst, outcome);
    }
    return worst;
}

static void encode_chunk(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const Encoder *encoder = context;
    Chunk *chunk = &encoder->assembly->chunks[index];
    Outcome worst = ENCODED;
    VEC_EACH (run, &chunk->runs) {
        Outcome outcome = encode_run(encoder, chunk, run);
        worst = MAX(worst, outcome);
    }
    encoder->outcomes[index] = (uint8_t)worst;
}

static bool encode_all(const Program *program, const Bodies *bodies, Assembly *assembly,
                       uint64_t size_unit, Code *code, Job *job)
{
    enum { MAX_CODE_SIZE = 1 << 29 };
    Encoder encoder = {program, code, assembly, NULL,
                       ARENA_NEW(job->arena, uint8_t, assembly->chunk_count)};
    for (bool is_settled = false; !is_settled;) {
        arena_release(job->arena, encoder.bytes, code->bytes.size);
        size_t size = align_up(assembly_relax(program, assembly, code->address, job), size_unit)
                      - code->address;
        if (size > MAX_CODE_SIZE)
            return job_fail(job,
                            "the new code for %s would be over 512 MiB\nleave some out with --skip",
                            program->image->path);
        encoder.bytes = arena_grow(job->arena, NULL, 0, size);
        code->bytes = (Bytes){encoder.bytes, size};
        program->isa->fill_traps(encoder.bytes, size);
        code_find_homes(program, bodies, code, job);
        parallel_for(job, assembly->chunk_count, encode_chunk, &encoder);

        is_settled = true;
        for (size_t i = 0; i < assembly->chunk_count; i++) {
            is_settled &= encoder.outcomes[i] == ENCODED;
            if (encoder.outcomes[i] == OUT_OF_REACH)
                return job_fail(
                    job,
                    "%s: a copy of %s cannot reach what it refers to\nleave it alone with --skip",
                    program->image->path,
                    printable(job->arena,
                              program->functions[assembly->chunks[i].runs.items->function].name));
        }
    }
    return true;
}

bool code_assemble(const Program *program, const Bodies *bodies, Assembly *assembly, Code *code,
                   Output *output, Job *job)
{
    enum { CACHE_LINE = 64 };
    uint64_t alignment = CACHE_LINE;
    for (size_t i = 0; i < assembly->chunk_count; i++)
        alignment = MAX(alignment, assembly->chunks[i].least_alignment);
    *code =
        (Code){.assembly = assembly, .address = output_next_address(output, AREA_CODE, alignment)};
    if (!encode_all(program, bodies, assembly, MAX(output->code_alignment, 1), code, job))
        return false;
    input_forget(program->image->file, program->image->file->bytes);
    code_find_spans(program, code, job);
    if (code->bytes.size)
        output_add_section(output, (NewSection){.name = NEW_CODE_SECTION,
                                                .area = AREA_CODE,
                                                .alignment = alignment,
                                                .bytes = code->bytes});
    return true;
}
