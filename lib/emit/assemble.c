/* Turns placed statements into bytes. */
#include "emit/forwarding.h"
#include "emit/landing_stubs.h"
#include "emit/own_tables.h"
#include "emit/relax.h"
#include "emit/spans.h"
#include "program/addresses.h"
#include "support/parallel.h"

#include <inttypes.h>

typedef enum { ENCODED, GREW, OUT_OF_REACH } Outcome;

typedef struct {
    const Program *program;
    const Code *code;
    Assembly *assembly;
    uint8_t *bytes;
    uint8_t *outcomes; /* by cluster */
} Encoder;

/* `insn` is the old instruction that leads there, or NULL. A jump back to the function's own start
 * is a loop, and does not enter the function anew. */
static uint64_t destination(const Encoder *encoder, const FragmentDraft *draft, const Insn *insn,
                            uint64_t old_address)
{
    uint32_t function = program_function_starting_at(encoder->program, old_address);
    if (function == NO_INDEX)
        return code_forward(encoder->code, old_address);
    bool is_call = insn && insn_is_call(insn);
    if (is_call && cold_part_may_be_function(&encoder->program->functions[function]))
        return old_address;
    bool is_loop = function == draft->body->function && !is_call;
    NewAddress entry = is_loop ? encoder->code->new_entries[function]
                               : code_direct_entry(encoder->program, encoder->code, function);
    return entry.value ? entry.value : old_address;
}

static Outcome encode_copy(const Encoder *encoder, const FragmentDraft *draft,
                           const Statement *statement, uint64_t address, uint8_t *out)
{
    const Program *program = encoder->program;
    const Function *function = &program->functions[draft->function];
    const uint8_t *bytes = function->code + (statement->origin - function->address);
    memcpy(out, bytes, statement->size);
    for (const Insn *insn = statement->insns; insn < statement->insns + statement->insn_count;
         insn++) {
        if (insn->use == USE_NONE)
            continue;
        uint64_t into = insn->address - statement->origin;
        uint64_t target = insn->use == USE_CONTROL
                              ? destination(encoder, draft, insn, insn_target(insn))
                              : insn_target(insn);
        if (!program->isa->adjust(&(Encoding){.insn = insn,
                                              .bytes = bytes + into,
                                              .address = address + into,
                                              .target = target},
                                  out + into))
            return OUT_OF_REACH;
    }
    return ENCODED;
}

/* A copy holds the same pointers as the old code, which code_redirect patches. */
static Outcome move_pointers(const Encoder *encoder, ReferenceVec pointers,
                             const Statement *statement, uint64_t address, uint8_t *out)
{
    uint64_t start = statement->insns->address;
    uint64_t size = statement->kind == STATEMENT_COPY ? statement->size : statement->insns->size;
    ReferenceVec own = references_within(&pointers, (Range){start, start + size});
    VEC_EACH (pointer, &own) {
        NewAddress copy = moved_pointer(encoder->program, encoder->code, pointer);
        uint64_t into = pointer->site - start;
        bool fits = into + (pointer->form == FORM_ABSOLUTE_64 ? 8 : FIELD_SIZE) <= statement->size;
        if (copy.value && fits
            && !change_field(encoder->program->isa, pointer->form, address + into,
                             reference_target(pointer), copy, out + into))
            return OUT_OF_REACH;
    }
    return ENCODED;
}

/* Lifting has pinned the functions that need any other far branch, but only on a guess at the size
 * of the new code. */
static bool may_branch_far(const Program *program, const FragmentDraft *draft,
                           const Statement *statement)
{
    if (statement->flags & STATEMENT_TO_LABEL)
        return false;
    if (statement->kind == STATEMENT_BRANCH)
        return program_allows_far_branch(program, statement->insns, statement->destination);
    if (program_allows_far_branch(program, NULL, statement->destination))
        return true;
    /* A call that ends its function never returns, so the jump after it is never taken. */
    Range own = function_range(&program->functions[draft->function]);
    const Insn *last =
        statement->destination == own.end ? body_insn_at(draft->body, statement->origin) : NULL;
    return last && insn_is_call(last);
}

static Outcome encode_branch(const Encoder *encoder, const Cluster *cluster,
                             const FragmentDraft *draft, Statement *statement, uint8_t *out)
{
    const Isa *isa = encoder->program->isa;
    uint64_t target =
        statement->flags & STATEMENT_THROUGH_SLOT ? statement->slot : statement->destination;
    if (statement->flags & STATEMENT_TO_LABEL)
        target = cluster->address + cluster->statements.items[statement->label].offset;
    else if (statement->kind == STATEMENT_JUMP || statement->insns->use == USE_CONTROL)
        target = destination(encoder, draft, statement->insns, target);
    Encoding encoding = statement_encoding(encoder->program, draft, statement,
                                           cluster->address + statement->offset, target);
    encoding.may_be_indirect = may_branch_far(encoder->program, draft, statement);
    uint8_t bytes[MAX_ENCODING_SIZE];
    bool is_same = encoding.insn
                   && !(statement->flags & (STATEMENT_INVERTED | STATEMENT_THROUGH_SLOT))
                   && statement->size == encoding.insn->size && isa->adjust(&encoding, bytes);
    size_t size =
        is_same ? statement->size : statement_encode(encoder->program, statement, &encoding, bytes);
    if (size != statement->size) {
        statement->size = MAX(statement->size, (uint32_t)size);
        return size ? GREW : OUT_OF_REACH;
    }
    memcpy(out, bytes, size);
    statement->flags = (uint8_t)(is_same ? statement->flags | STATEMENT_IS_SAME
                                         : statement->flags & ~STATEMENT_IS_SAME);
    return ENCODED;
}

static Outcome encode_fragment(const Encoder *encoder, Cluster *cluster, const FragmentDraft *draft)
{
    const Program *program = encoder->program;
    ReferenceVec pointers = references_within(&program->references->pointers,
                                              function_range(&program->functions[draft->function]));
    Outcome worst = ENCODED;
    for (uint32_t i = draft->first_statement; i < draft->first_statement + draft->statement_count;
         i++) {
        Statement *statement = &cluster->statements.items[i];
        uint64_t address = cluster->address + statement->offset;
        uint8_t *out = encoder->bytes + (address - encoder->code->address);
        Outcome outcome = ENCODED;
        switch ((StatementKind)statement->kind) {
        case STATEMENT_COPY: outcome = encode_copy(encoder, draft, statement, address, out); break;
        case STATEMENT_BRANCH:
        case STATEMENT_JUMP:
            outcome = encode_branch(encoder, cluster, draft, statement, out);
            break;
        case STATEMENT_SNIPPET: statement->snippet->write(statement, address, out); break;
        case STATEMENT_LINK:
            program->isa->encode_link(
                cluster->statements.items[statement->label].offset - statement->offset, out);
            break;
        case STATEMENT_RETURN_SITE:
        case STATEMENT_NO_OP:
        case STATEMENT_ALIGN: program->isa->fill_padding(out, statement->size); break;
        case STATEMENT_TABLE_LOAD: /* own_tables_add writes it */
        case STATEMENT_MARK: break;
        }
        if (pointers.count && outcome == ENCODED
            && (statement->kind == STATEMENT_COPY || statement->kind == STATEMENT_BRANCH))
            outcome = move_pointers(encoder, pointers, statement, address, out);
        worst = MAX(worst, outcome);
    }
    return worst;
}

static void encode_cluster(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const Encoder *encoder = context;
    Cluster *cluster = &encoder->assembly->clusters[index];
    Outcome worst = ENCODED;
    VEC_EACH (draft, &cluster->fragments) {
        Outcome outcome = encode_fragment(encoder, cluster, draft);
        worst = MAX(worst, outcome);
    }
    encoder->outcomes[index] = (uint8_t)worst;
}

static bool encode_all(const Program *program, const Bodies *bodies, Assembly *assembly,
                       uint64_t size_unit, Code *code, Job *job)
{
    /* A quarter of what a signed 32-bit distance reaches, which leaves the rest to the input. */
    enum { MAX_CODE_SIZE = 1 << 29 };
    Encoder encoder = {program, code, assembly, NULL,
                       ARENA_NEW(job->arena, uint8_t, assembly->cluster_count)};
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
        code_find_forwardings(program, bodies, code, job);
        parallel_for(job, assembly->cluster_count, encode_cluster, &encoder);

        is_settled = true;
        for (size_t i = 0; i < assembly->cluster_count; i++) {
            is_settled &= encoder.outcomes[i] == ENCODED;
            if (encoder.outcomes[i] == OUT_OF_REACH)
                return job_fail(
                    job,
                    "%s: a copy of %s cannot reach what it refers to\nleave it alone with --skip",
                    program->image->path,
                    printable(
                        job->arena,
                        program->functions[assembly->clusters[i].fragments.items->function].name));
        }
    }
    return true;
}

bool code_assemble(const Program *program, const Bodies *bodies, Assembly *assembly, Code *code,
                   Output *output, Job *job)
{
    enum { CACHE_LINE = 64 };
    size_t first_stub = assembly->cluster_count;
    assembly = landing_stubs_add(program, assembly, job);
    uint64_t alignment = CACHE_LINE;
    for (size_t i = 0; i < assembly->cluster_count; i++)
        alignment = MAX(alignment, assembly->clusters[i].least_alignment);
    *code =
        (Code){.assembly = assembly, .address = output_next_address(output, AREA_CODE, alignment)};
    if (!encode_all(program, bodies, assembly, MAX(output->huge_page_size, 1), code, job))
        return false;
    input_forget(program->image->file, program->image->file->bytes);
    code->landing_stubs = landing_stubs_find(assembly, first_stub, job->arena);
    code_find_spans(program, code, job);
    if (code->bytes.size)
        output_add_section(output, (NewSection){.name = NEW_CODE_SECTION,
                                                .area = AREA_CODE,
                                                .alignment = alignment,
                                                .bytes = code->bytes});
    return own_tables_add(program, code, output, job);
}
