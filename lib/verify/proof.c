#include "verify/proof.h"

enum { MAX_KEPT_DIFFERENCES = 1000 };

static void destroy_decoder(void *decoder)
{
    mc_destroy(decoder);
}

static bool open_disassembler(const Machine *machine, Disassembler *disassembler, Job *job)
{
    McDecoder *mc = disassembler->mc = mc_create(machine->triple, machine->features);
    if (!mc)
        return job_fail(job, "LLVM lacks %s\nbuild rivet with an LLVM that has it",
                        machine->triple);
    job_defer(job, destroy_decoder, mc);
    for (uint32_t number = 1; number < mc_register_count(mc); number++) {
        const char *name = mc_register_name(mc, number);
        if (strcmp(name, machine->pc_name) == 0)
            disassembler->pc_register = number;
        for (size_t i = 0; i < COUNT_OF(machine->stack_names); i++)
            if (machine->stack_names[i] && strcmp(name, machine->stack_names[i]) == 0)
                disassembler->stack_registers[i] = number;
    }
    return true;
}

static Range code_range(const Image *image)
{
    Range code = {UINT64_MAX, 0};
    for (size_t i = 0; i < image->section_count; i++) {
        Range range = section_range(&image->sections[i]);
        if (section_is_code(&image->sections[i]))
            code = (Range){MIN(code.start, range.start), MAX(code.end, range.end)};
    }
    return code;
}

bool proof_prepare(Proof *proof, Job *job)
{
    uint16_t number = proof->input->header->e_machine;
    proof->machine = number == verify_aarch64.number ? &verify_aarch64 : &verify_x86_64;
    if (proof->machine->number != number)
        return job_fail(job,
                        "%s is for another kind of processor\nrivet handles x86-64 and AArch64",
                        proof->input->path);
    proof->old_code = code_range(proof->input);
    for (ProofMark mark = 0; mark < MARK_COUNT; mark++)
        proof->marks[mark] =
            ARENA_NEW(job->arena, _Atomic uint64_t, proof->output->file->bytes.size / 64 + 1);
    for (unsigned i = 0; i <= job->thread_count; i++) {
        Checker checker = {.proof = proof, .arena = job->arena};
        if (i == job->thread_count)
            checker.disassembler = proof->checkers.items[0].disassembler;
        else if (open_disassembler(proof->machine, &checker.disassembler, job))
            checker.arena = &job->workers[i].arena;
        else
            return false;
        VEC_PUSH(job->arena, &proof->checkers, checker);
    }
    return true;
}

void proof_mark(const Proof *proof, ProofMark mark, uint64_t address, size_t size)
{
    Bytes bytes = image_bytes_from(proof->output, address);
    if (!bytes.size)
        return;
    uint64_t bit = image_offset_of(proof->output, bytes.data);
    for (size_t left = MIN(size, bytes.size), count; left; left -= count, bit += count) {
        count = MIN(left, 64 - bit % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << bit % 64;
        _Atomic uint64_t *word = &proof->marks[mark][bit / 64];
        if (~atomic_load_explicit(word, memory_order_relaxed) & bits)
            atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
    }
}

bool proof_marked(const Proof *proof, ProofMark mark, uint64_t address)
{
    Bytes bytes = image_bytes_from(proof->output, address);
    if (!bytes.size)
        return false;
    uint64_t bit = image_offset_of(proof->output, bytes.data);
    return atomic_load_explicit(&proof->marks[mark][bit / 64], memory_order_relaxed) >> bit % 64
           & 1;
}

bool differs(Checker *checker, uint64_t address, const char *format, ...)
{
    if (checker->tallies[TALLY_DIFFERENCES]++ >= MAX_KEPT_DIFFERENCES)
        return false;
    Buffer text = {.arena = checker->arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    Difference difference = {address, buffer_text(&text)};
    VEC_PUSH(checker->arena, &checker->differences, difference);
    return false;
}

const char *proof_disassemble(Checker *checker, const Image *image, uint64_t address)
{
    char text[128];
    Bytes code = image_bytes_from(image, address);
    if (checker->tallies[TALLY_DIFFERENCES] >= MAX_KEPT_DIFFERENCES
        || !mc_print(checker->disassembler.mc, code.data, code.size, address, text, sizeof text))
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
