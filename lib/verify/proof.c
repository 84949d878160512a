#include "verify/proof.h"

#include "support/architectures.h"
#include "verify/machine/disassembler.h"

/* Each thread describes only this many differences, since a wrong file may have millions. The rest
 * are just counted. */
enum { MAX_KEPT_DIFFERENCES = 1000 };

#define LIST_MACHINE(name, elf_name, llvm_name) &verify_##name,

bool proof_prepare(Proof *proof, Job *job)
{
    static const Machine *const machines[] = {EACH_ARCHITECTURE(LIST_MACHINE)};
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i]->number == proof->input->header->e_machine)
            proof->machine = machines[i];
    if (!proof->machine)
        return job_fail(job,
                        "%s is for another kind of processor\nrivet handles " ARCHITECTURE_NAMES,
                        proof->input->path);
    proof_find_code(proof, job->arena);
    proof_find_bounds(proof, job->arena);
    for (ProofMark mark = 0; mark < MARK_COUNT; mark++)
        proof->marks[mark] = bitmap_create(job->arena, (Range){0, proof->output->file->bytes.size});
    Disassembler *disassemblers = disassemblers_open(proof->machine, job);
    for (unsigned i = 0; disassemblers && i <= job->thread_count; i++) {
        /* The job's own thread is the first worker of each loop. */
        Disassembler *disassembler = &disassemblers[i % job->thread_count];
        VEC_PUSH(job->arena, &proof->checkers,
                 (Checker){proof, disassembler->arena, .disassembler = disassembler});
    }
    return disassemblers;
}

bool proof_decode_span(const Checker *checker, const Span *span, uint64_t address,
                       Instruction *instruction)
{
    const Machine *machine = checker->proof->machine;
    Bytes code = span_rest(checker->proof, span, address);
    return machine->decode_expansion(code, address, instruction)
           || machine->decode(checker->disassembler, code, address, instruction);
}

/* The offsets of bytes of the output, as far as they are in the file. */
static Range offsets_of(const Proof *proof, uint64_t address, uint64_t size)
{
    Bytes bytes = image_bytes_from(proof->output, address);
    uint64_t offset = bytes.size ? image_offset_of(proof->output, bytes.data) : 0;
    return (Range){offset, offset + MIN(size, bytes.size)};
}

void proof_mark(const Proof *proof, ProofMark mark, uint64_t address, size_t size)
{
    bitmap_add_range(&proof->marks[mark], offsets_of(proof, address, size));
}

bool proof_marked(const Proof *proof, ProofMark mark, uint64_t address)
{
    Range offsets = offsets_of(proof, address, 1);
    return offsets.end && bitmap_has(&proof->marks[mark], offsets.start);
}

uint64_t proof_next_mark(const Proof *proof, ProofMark mark, uint64_t start, uint64_t end)
{
    Range offsets = offsets_of(proof, start, end - start);
    uint64_t next = bitmap_next(&proof->marks[mark], offsets.start, offsets.end);
    return next < offsets.end ? start + (next - offsets.start) : end;
}

uint64_t proof_next_unmarked(const Proof *proof, ProofMark mark, uint64_t start, uint64_t end)
{
    Range offsets = offsets_of(proof, start, end - start);
    uint64_t at = offsets.start;
    while (at < offsets.end && bitmap_has(&proof->marks[mark], at))
        at++;
    return start + (at - offsets.start);
}

uint64_t proof_origin(const Proof *proof, uint64_t address)
{
    const Span *span = address_map_find(&proof->map, (NewAddress){address});
    return span ? span_origin(span, (NewAddress){address}) : address;
}

static void add_difference(Checker *checker, uint64_t cause, uint64_t address, const char *format,
                           va_list arguments) PRINTF_LIKE(4, 0);
static void add_difference(Checker *checker, uint64_t cause, uint64_t address, const char *format,
                           va_list arguments)
{
    uint64_t origin = proof_origin(checker->proof, cause);
    if (proof_is_code(checker->proof, origin))
        VEC_PUSH(checker->arena, &checker->doubted, origin);
    if (checker->tallies[TALLY_DIFFERENCES]++ >= MAX_KEPT_DIFFERENCES)
        return;
    Buffer text = {.arena = checker->arena};
    buffer_vprintf(&text, format, arguments);
    Difference difference = {address, buffer_text(&text)};
    VEC_PUSH(checker->arena, &checker->differences, difference);
}

bool differs(Checker *checker, uint64_t address, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_difference(checker, address, address, format, arguments);
    va_end(arguments);
    return false;
}

bool differs_for(Checker *checker, uint64_t cause, uint64_t address, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_difference(checker, cause, address, format, arguments);
    va_end(arguments);
    return false;
}

const char *proof_disassemble(Checker *checker, const Image *image, uint64_t address)
{
    char text[128];
    Bytes code = image_bytes_from(image, address);
    if (checker->tallies[TALLY_DIFFERENCES] >= MAX_KEPT_DIFFERENCES
        || !mc_print(checker->disassembler->mc, code.data, code.size, address, text, sizeof text))
        return "no instruction";
    return arena_format(checker->arena, "`%s`", text);
}

uint64_t proof_tally(const Proof *proof, ProofTally tally)
{
    uint64_t sum = 0;
    VEC_EACH (checker, &proof->checkers)
        sum += checker->tallies[tally];
    return sum;
}

bool proof_has_changed(const Proof *proof, uint64_t address, uint64_t size)
{
    Bytes before = image_bytes_from(proof->input, address);
    Bytes after = image_bytes_from(proof->output, address);
    size = MIN(size, MIN(before.size, after.size));
    return size && memcmp(before.data, after.data, size) != 0;
}
