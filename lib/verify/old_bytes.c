/* The input's loaded sections: every byte that has changed, and that no relocation has explained,
 * must be a door or a field of a decoded instruction. */
#include "support/parallel.h"
#include "support/sort.h"
#include "verify/equivalence.h"

enum { STRETCH_SIZE = 1 << 18 };

/* A piece of a section, in both files. */
typedef struct {
    uint64_t address; /* in the output */
    const uint8_t *before, *after;
    size_t size;
    bool is_code;
    uint64_t function_end; /* what lies past it may be data, such as a string */
} ChangedRange;

typedef struct {
    const Proof *proof;
    VEC(ChangedRange) stretches;
} OldBytesPass;

static ChangedRange piece_of(const ChangedRange *stretch, size_t start, size_t end)
{
    return (ChangedRange){stretch->address + start, stretch->before + start,
                          stretch->after + start,   end - start,
                          stretch->is_code,         UINT64_MAX};
}

/* The offset of the first unexplained change from `at` up to `end`, or `end`. */
static size_t next_change(const Proof *proof, const ChangedRange *stretch, size_t at, size_t end)
{
    while (at < end) {
        uint64_t changed = end - at >= sizeof changed
                               ? load_le(stretch->before + at, 8) ^ load_le(stretch->after + at, 8)
                               : stretch->before[at] ^ stretch->after[at];
        if (!changed) {
            at += end - at >= sizeof changed ? sizeof changed : 1;
            continue;
        }
        at += (size_t)__builtin_ctzll(changed) / 8;
        uint64_t address = stretch->address + at;
        size_t explained =
            proof_next_unmarked(proof, MARK_EXPLAINED, address, address + end - at) - address;
        if (!explained)
            return at;
        at += explained;
    }
    return end;
}

static void report_change(Checker *checker, const ChangedRange *stretch)
{
    size_t at = next_change(checker->proof, stretch, 0, stretch->size);
    if (at < stretch->size)
        differs(checker, stretch->address + at,
                "the byte 0x%02x has become 0x%02x, which is no patch to an equivalent address",
                stretch->before[at], stretch->after[at]);
}

/* The end of the last old instruction that a door's jump touches. */
static uint64_t covered_end(Checker *checker, const Instruction *door)
{
    uint64_t end = door->address;
    Instruction old = {.flow = FLOW_NEXT};
    while (end < door->address + door->size && falls_through(&old)
           && proof_decode(checker, checker->proof->input, end, &old))
        end += old.size;
    return MAX(end, door->address + door->size);
}

static bool check_door(Checker *checker, const Instruction *door)
{
    const Proof *proof = checker->proof;
    if (!proof_stands_for(proof, door->address, door->address))
        return differs(checker, door->address, "%s has become %s, which does not lead to its copy",
                       proof_disassemble(checker, proof->input, door->address),
                       proof_disassemble(checker, proof->output, door->address));
    Range range = {door->address, covered_end(checker, door)};
    proof_mark(proof, MARK_ENTERED, door->target, 1);
    proof_mark(proof, MARK_COVERED, range.start + 1, range.end - range.start - 1);
    VEC_PUSH(checker->arena, &checker->doors, range);
    checker->tallies[TALLY_DOORS]++;
    return true;
}

static void check_patch(Checker *checker, const Instruction *original)
{
    const Proof *proof = checker->proof;
    Instruction patched;
    uint64_t next;
    if (!proof_decode(checker, proof->output, original->address, &patched)) {
        proof_mismatch(checker, original->address, original->address);
        patched.size = original->size;
    } else if (patched.flow == FLOW_JUMP
               && (original->flow != FLOW_JUMP || original->size != patched.size)
               && proof->machine->passes_on(image_bytes_from(proof->output, patched.address),
                                            patched.address, &next)) {
        check_door(checker, &patched);
    } else if (memcmp(patched.shape, original->shape, sizeof patched.shape) != 0) {
        proof_mismatch(checker, original->address, original->address);
    } else if (proof_compare(checker, &patched, original, &next)) {
        checker->tallies[patched.use == USE_ADDRESS ? TALLY_POINTERS : TALLY_BRANCHES]++;
    }
    proof_mark(proof, MARK_EXPLAINED, original->address, patched.size);
}

/* Adds the target of a branch that has not changed to `entered`. */
static void check_old_instruction(Checker *checker, const ChangedRange *code,
                                  const Instruction *old, AddressVec *entered, Arena *scratch)
{
    const Proof *proof = checker->proof;
    size_t start = old->address - code->address;
    size_t end = MIN(start + old->size, code->size);
    if (memcmp(code->before + start, code->after + start, end - start) != 0) {
        if (next_change(proof, code, start, end) < end
            && !proof_marked(proof, MARK_COVERED, old->address))
            check_patch(checker, old);
    } else if (old->use == USE_NONE || old->address >= code->function_end
               || proof_marked(proof, MARK_COVERED, old->address)) {
        return;
    } else if (old->use == USE_CONTROL) {
        VEC_PUSH(scratch, entered, old->target);
    } else if (old->use == USE_ADDRESS) {
        proof_pointer_holds(checker, old->address, old->target, old->target);
    }
}

enum { UNSEEN, INSIDE, START };

typedef struct {
    Checker *checker;
    const ChangedRange *code;
    Arena *scratch;
    uint8_t *seen;
    AddressVec entered;
    bool has_data;
} FunctionSweep;

static void follow_flow(FunctionSweep *sweep, uint64_t offset)
{
    const ChangedRange *code = sweep->code;
    AddressVec pending = {0};
    VEC_PUSH(sweep->scratch, &pending, offset);
    while (pending.count) {
        Instruction old = {.flow = FLOW_NEXT};
        for (uint64_t at = pending.items[--pending.count];
             falls_through(&old) && at < code->size && sweep->seen[at] != START; at += old.size) {
            bool is_decoded = proof_decode(sweep->checker, sweep->checker->proof->input,
                                           code->address + at, &old);
            sweep->has_data |=
                code->address + at < code->function_end && (!is_decoded || !load_le(old.shape, 2));
            if (!is_decoded)
                break;
            for (size_t i = 1; i < old.size; i++)
                sweep->seen[at + i] = MAX(sweep->seen[at + i], INSIDE);
            sweep->seen[at] = START;
            check_old_instruction(sweep->checker, code, &old, &sweep->entered, sweep->scratch);
            if (old.use == USE_CONTROL)
                VEC_PUSH(sweep->scratch, &pending, old.target - code->address);
        }
    }
}

/* Decodes from one symbol to the next. What control is seen to reach comes first, so that data in
 * between cannot put the decoder out of step there. Then come the gaps, whose branches count as
 * guesses, unless zeros or bytes that are no instruction show that the function holds data. */
static void sweep_function(Checker *checker, const ChangedRange *code, Arena *scratch)
{
    FunctionSweep sweep = {checker, code, scratch,
                           .seen = ARENA_NEW(scratch, uint8_t, code->size + LONGEST_INSTRUCTION)};
    follow_flow(&sweep, 0);
    size_t reached_count = sweep.entered.count;
    for (size_t gap = 0; gap < code->size; gap += checker->proof->machine->alignment)
        if (sweep.seen[gap] == UNSEEN)
            follow_flow(&sweep, gap);
    for (size_t i = 0; i < (sweep.has_data ? reached_count : sweep.entered.count); i++)
        proof_mark(checker->proof, i < reached_count ? MARK_ENTERED : MARK_MAY_BE_ENTERED,
                   sweep.entered.items[i], 1);
}

/* The assembler leaves no relocation where code takes the address of a function in its section. */
static bool may_take_function_address(const Proof *proof, const ChangedRange *code)
{
    FoundReference found;
    size_t offset = 0;
    while (proof->machine->find_pc_address((Bytes){code->before, code->size}, code->address,
                                           &offset, &found))
        if (proof_is_code(proof, found.target) && proof_marked(proof, MARK_FUNCTION, found.target)
            && !proof_marked(proof, MARK_EXPLAINED, found.site))
            return true;
    return false;
}

/* The piece of a stretch from `start` up to the first symbol past `last`. */
static ChangedRange up_to_symbol(const Proof *proof, const ChangedRange *code, size_t start,
                                 size_t last)
{
    const Range *symbols = proof->symbols.items;
    size_t next = LOWER_BOUND(symbols, proof->symbols.count, start, code->address + last + 1);
    uint64_t end = next < proof->symbols.count ? symbols[next].start - code->address : code->size;
    ChangedRange piece = piece_of(code, start, MIN(end, code->size));
    if (next && symbols[next - 1].start == piece.address)
        piece.function_end = symbols[next - 1].end;
    return piece;
}

static void check_code(Checker *checker, const ChangedRange *stretch, Arena *scratch)
{
    const Proof *proof = checker->proof;
    ChangedRange code;
    for (size_t start = 0; start < stretch->size; start += code.size) {
        code = up_to_symbol(proof, stretch, start, start);
        if (next_change(proof, &code, 0, code.size) < code.size
            || may_take_function_address(proof, &code)) {
            sweep_function(checker, &code, scratch);
            report_change(checker, &code);
        }
    }
}

static void check_stretch(void *context, size_t index, Worker *worker)
{
    const OldBytesPass *pass = context;
    const Proof *proof = pass->proof;
    const ChangedRange *stretch = &pass->stretches.items[index];
    Checker *checker = proof_checker(proof, worker);
    if (stretch->is_code)
        check_code(checker, stretch, &worker->scratch);
    else
        report_change(checker, stretch);
    input_forget_passed(proof->input->file, (Bytes){stretch->before, stretch->size});
    input_forget_passed(proof->output->file, (Bytes){stretch->after, stretch->size});
}

void verify_old_bytes(const Proof *proof, Job *job)
{
    OldBytesPass pass = {.proof = proof};
    for (size_t i = 0; i < proof->input->section_count; i++) {
        const Section *section = &proof->input->sections[i];
        const Section *counterpart = proof->counterparts[i];
        if (!counterpart)
            continue;
        ChangedRange whole = {counterpart->header->sh_addr, section->bytes.data,
                              counterpart->bytes.data,      section->bytes.size,
                              section_is_code(section),     UINT64_MAX};
        for (size_t start = 0; start < whole.size; start += VEC_LAST(&pass.stretches)->size) {
            size_t end = MIN(start + STRETCH_SIZE, whole.size);
            VEC_PUSH(job->arena, &pass.stretches,
                     whole.is_code ? up_to_symbol(proof, &whole, start, end - 1)
                                   : piece_of(&whole, start, end));
        }
    }
    parallel_for(job, pass.stretches.count, check_stretch, &pass);
}
