/* Runs every reader of binaries on some bytes, and aborts if one breaks a promise. */
#ifndef RIVET_TEST_FUZZ_BINARY_TARGET_H
#define RIVET_TEST_FUZZ_BINARY_TARGET_H

#include "program/body.h"
#include "unwind/fragment.h"

#include <stdlib.h>

static inline void require(bool promise)
{
    if (!promise)
        abort();
}

static inline void require_same_rule(const Rule *a, const Rule *b)
{
    require(a->opcode == b->opcode && a->expression.size == b->expression.size);
    if (a->opcode != DW_CFA_def_cfa_expression)
        require(a->reg == b->reg && a->value == b->value);
    if (a->expression.size)
        require(!memcmp(a->expression.data, b->expression.data, a->expression.size));
}

static inline void require_same_row(const Row *a, const Row *b)
{
    require(a->rule_count == b->rule_count && a->args_size == b->args_size
            && a->return_address_is_signed == b->return_address_is_signed);
    require_same_rule(&a->cfa, &b->cfa);
    for (uint32_t i = 0; i < a->rule_count; i++)
        require_same_rule(&a->rules[i], &b->rules[i]);
}

/* Copies the start of each row, last first; what is written must read back as the same rows. */
static inline void fuzz_fde(const Frames *frames, const Fde *fde, Arena *arena)
{
    enum { NEW_START = 1 << 30, SPAN_SIZE = 4 };
    RowTable old, new;
    if (!fde_can_move(frames, fde, arena))
        return;
    require(rows_read(frames, fde, arena, &old));
    uint32_t count = (uint32_t)old.rows.count;
    Span *spans = ARENA_NEW(arena, Span, count);
    for (uint32_t i = 0; i < count; i++)
        spans[i] = (Span){{NEW_START + i * SPAN_SIZE},
                          old.rows.items[count - 1 - i].address,
                          SPAN_SIZE,
                          .kind = i % 2 ? SPAN_COPY : SPAN_ADDED};
    Fragment fragment = {
        {NEW_START, NEW_START + count * SPAN_SIZE}, {fde->start, fde->end}, 0, count};
    NewCode code = {.map = &(AddressMap){spans, count, &fragment, .fragment_count = 1}};

    Buffer out = {.arena = arena};
    fragment_write_rows(&old, &code, &fragment, fde->lsda, &out);
    Fde copy = {fragment.range.start, fragment.range.end, 0, fde->cie, buffer_bytes(&out)};
    require(rows_read(&(Frames){.image = frames->image}, &copy, arena, &new));
    for (uint32_t i = 0; i < count; i++)
        require_same_row(&new.rows.items[rows_find(&new, spans[i].new_address.value)],
                         &old.rows.items[count - 1 - i]);

    Lsda lsda;
    if (fde->lsda && lsda_read(frames, fde, arena, &lsda))
        require(fragment_write_lsda(&lsda, &code, &fragment, arena).bytes.size);
}

static inline void fuzz_frames(const Frames *frames, Arena *arena)
{
    Buffer copies = {.arena = arena};
    for (const Fde *fde = frames->fdes; fde && fde < frames->fdes + frames->fde_count; fde++) {
        require(frames_find(frames, fde->start) == fde);
        cfi_copy(&copies, frames, fde);
        fuzz_fde(frames, fde, arena);
    }
}

static inline bool fuzz_program(const Image *image, Job *job)
{
    Program *program = ARENA_NEW(job->arena, Program, 1);
    if (!program_discover(image, program, job) || !program_find_references(program, job))
        return false;
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count + 1);
    memset(wanted, true, program->function_count);
    program_lift(program, wanted, &(Bodies){0}, job);
    return true;
}

static inline bool fuzz_readers(Job *job, const void *file)
{
    Image *image = ARENA_NEW(job->arena, Image, 1);
    Frames frames;
    if (!image_parse(file, image, job) || !frames_read(image, &frames, job))
        return false;
    fuzz_frames(&frames, job->arena);
    const Section *debug_frame = image_section_named(image, ".debug_frame");
    if (debug_frame) {
        frames_read_debug(image, debug_frame->bytes, &frames, job->arena);
        fuzz_frames(&frames, job->arena);
    }
    return image_is_rewritten(image) ? rewrite_note_read(image, &(RewriteNote){0}, job)
                                     : fuzz_program(image, job);
}

/* Whether the bytes were accepted. A refusal must name the file. */
static inline bool fuzz_binary(Bytes bytes)
{
    InputFile file = {"fuzzed", bytes, .descriptor = -1};
    RivetSettings settings = {sizeof settings, .threads = 1};
    RivetResult *result = job_run(&settings, fuzz_readers, &file);
    const char *error = rivet_result_error(result);
    require(!error || strstr(error, file.path));
    rivet_result_free(result);
    return !error;
}

#endif
