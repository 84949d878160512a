/* References in code that have no relocation: all of them in a file without, and in any file those
 * that the assembler resolved within one section. The bytes are scanned for whatever could be one,
 * and only a function that seems to name other code is decoded, to see whether it really does. */
#include "program/references/collector.h"
#include "program/references/known_sections.h"
#include "program/references/program_bounds.h"
#include "support/parallel.h"
#include "support/sort.h"

enum { BATCH_BYTES = 1 << 20 };

typedef struct {
    const Section *section;
    Range range;
} ScanBatch;

typedef struct {
    const ScanBatch *batches;
    Collector *collectors;
} SectionScans;

static bool is_known(const Collector *collector, uint64_t site)
{
    return references_within(&collector->shared->pointers, (Range){site, site + 1}).count;
}

/* A function or a gap between two, decoded from start to end when that is first needed. */
typedef struct {
    Range range;
    const uint8_t *bytes;
    VEC(Insn) insns;
    bool is_decoded;
    bool is_clean; /* it is a function, and nothing suggests that it holds data */
} Stretch;

static const Insn *insn_holding(const Stretch *stretch, uint64_t address)
{
    size_t after = LOWER_BOUND(stretch->insns.items, stretch->insns.count, address, address + 1);
    const Insn *insn = after ? &stretch->insns.items[after - 1] : NULL;
    return insn && address < insn_end(insn) ? insn : NULL;
}

static bool suggests_data(const Stretch *stretch, const Insn *insn)
{
    uint64_t target = insn_target(insn);
    if ((insn->use != USE_CONTROL && insn->use != USE_MEMORY)
        || !range_contains(stretch->range, target))
        return false;
    const Insn *reached = insn_holding(stretch, target);
    if (insn->use == USE_MEMORY || !reached)
        return true;
    return target > reached->address + (reached->traits & INSN_SKIPPABLE_PREFIX ? 1 : 0);
}

static void decode_stretch(const Collector *collector, Stretch *stretch)
{
    const Program *program = collector->program;
    if (stretch->is_decoded)
        return;
    stretch->is_decoded = true;
    stretch->is_clean = program_function_at(program, stretch->range.start) != NO_INDEX;
    for (uint64_t at = stretch->range.start; at < stretch->range.end;) {
        Insn insn;
        Bytes code = {stretch->bytes + (at - stretch->range.start), stretch->range.end - at};
        bool is_valid =
            program->isa->decode(program->decoders[collector->worker->index], code, at, &insn);
        if (is_valid)
            VEC_PUSH(&collector->worker->scratch, &stretch->insns, insn);
        stretch->is_clean &= is_valid && !program_marks_as_data(program, at);
        at += is_valid ? insn.size : program->isa->insn_alignment;
    }
    VEC_EACH (insn, &stretch->insns)
        stretch->is_clean &= !suggests_data(stretch, insn);
}

typedef enum { CHANCE, DOUBTFUL, CONFIRMED } Verdict;

/* Only what is relative to the program counter shows in a decoded instruction. */
static Verdict judge_relative(const Collector *collector, Stretch *stretch,
                              const Candidate *candidate)
{
    if (candidate->form != FORM_PC_ADDRESS && candidate->form != FORM_MEMORY)
        return DOUBTFUL;
    decode_stretch(collector, stretch);
    if (!stretch->is_clean)
        return DOUBTFUL;
    const Insn *insn = insn_holding(stretch, candidate->site);
    if (insn->use == USE_NONE && collector->program->isa->splits_addresses)
        return DOUBTFUL; /* it has the second half of an address */
    return insn->use == (candidate->form == FORM_MEMORY ? USE_MEMORY : USE_ADDRESS)
                   && insn->address + insn->field == candidate->site
                   && insn_target(insn) == candidate->target
               ? CONFIRMED
               : CHANCE;
}

/* Whether four bytes that equal an address are an operand of an instruction, or a pointer that lies
 * among the code. Most such bytes are pieces of one instruction and the next. */
static bool is_real_number(const Collector *collector, Stretch *stretch, const Candidate *candidate)
{
    decode_stretch(collector, stretch);
    const uint8_t *bytes = stretch->bytes + (candidate->site - stretch->range.start);
    if (!stretch->is_clean && candidate->site + 8 <= stretch->range.end
        && load_le(bytes, 8) == candidate->target)
        return true;
    const Insn *insn = insn_holding(stretch, candidate->site);
    if (!insn || insn->address == candidate->site)
        return false; /* an instruction starts with its opcode */
    if (insn_end(insn) < candidate->site + FIELD_SIZE)
        return false; /* the bytes straddle two instructions */
    if (insn->use != USE_NONE && candidate->site < insn->address + insn->field + FIELD_SIZE)
        return false; /* a number would come after the field that holds the instruction's target */
    McInsn mc;
    decode_with_llvm(collector->program->decoders[collector->worker->index], insn,
                     bytes - (candidate->site - insn->address), &mc);
    for (unsigned i = 0; i < mc.operand_count; i++)
        if (!(mc.register_operands >> i & 1)
            && without_tag((uint64_t)mc.operands[i]) == candidate->target)
            return true;
    return false;
}

/* It may be a reference, so what it names stays where it is. It may not, so its bytes stay too. */
static void collect_doubtful(Collector *collector, const Candidate *candidate)
{
    collect_reference(collector, HOLDER_CODE,
                      candidate->form == FORM_MEMORY ? FORM_MEMORY : FORM_FIXED, candidate->site,
                      candidate->target);
}

static bool touches_function(const Program *program, uint64_t address)
{
    return program_function_at(program, address) != NO_INDEX
           || program_function_at(program, address - 1) != NO_INDEX;
}

static void collect_own_label(Collector *collector, const Candidate *candidate)
{
    collect_taker(collector, candidate->form, candidate->site, candidate->target);
    bitmap_add(&collector->shared->entered, candidate->target);
}

static bool is_own_label(const Program *program, const Candidate *candidate)
{
    uint32_t owner = program_owner_at(program, candidate->site);
    return owner != NO_INDEX && owner == program_owner_at(program, candidate->target)
           && program_function_starting_at(program, candidate->target) == NO_INDEX;
}

/* A number that equals an address may be that address, or any other number. */
static void weigh_number(Collector *collector, const Candidate *candidate, Stretch *stretch)
{
    const Program *program = collector->program;
    uint64_t target = candidate->target;
    if (range_contains(program->code, target))
        collect_possible_entry(collector, target);
    bool is_real =
        candidate->form == FORM_ABSOLUTE_32 && is_real_number(collector, stretch, candidate);
    /* Elsewhere than in a clean function, decoding may be out of step, and so rules nothing out. */
    if (candidate->form == FORM_ABSOLUTE_32 && !is_real && stretch->is_clean)
        return;
    collect_disguises(collector, target);
    uint32_t function = program_function_starting_at(program, target);
    if (is_own_label(program, candidate)) {
        collect_own_label(collector, candidate);
    } else if (function != NO_INDEX || !touches_function(program, target)
               || is_bound_of_program(program, target)) {
        collect_doubtful(collector, candidate);
        if (is_real)
            bitmap_add(&collector->shared->pointed_at, function);
    } else {
        collect_taker(collector, FORM_FIXED, candidate->site, target);
        collect_label(collector, (LabelWord){target, candidate->site, EVIDENCE_WEAK, true});
    }
}

static void weigh_address(Collector *collector, const Candidate *candidate, Stretch *stretch)
{
    const Program *program = collector->program;
    if (program->has_relocations && is_known(collector, candidate->site))
        return;
    if (candidate->form == FORM_ABSOLUTE_32 || candidate->form == FORM_ABSOLUTE_64) {
        weigh_number(collector, candidate, stretch);
        return;
    }
    if (range_contains(stretch->range, candidate->target) && is_own_label(program, candidate)) {
        collect_disguises(collector, candidate->target);
        collect_own_label(collector, candidate);
        return;
    }
    /* A false name for ordinary data does no harm, and is not worth decoding for. */
    bool names_code = touches_function(program, candidate->target);
    Verdict verdict = names_code || is_watched(collector->shared, candidate->target)
                          ? judge_relative(collector, stretch, candidate)
                          : DOUBTFUL;
    if (verdict == CONFIRMED && names_code)
        collect_reference(collector, HOLDER_CODE, candidate->form, candidate->site,
                          candidate->target);
    else if (verdict != CHANCE)
        collect_doubtful(collector, candidate);
    else if (names_code)
        collect_possible_entry(collector, candidate->target);
}

/* The scan knows neither every opcode that accesses memory, nor whether an immediate follows the
 * distance and shifts its target. So where that could matter, the instruction is decoded. */
static void weigh_possible_operand(Collector *collector, const Candidate *candidate,
                                   Stretch *stretch)
{
    enum { LONGEST_IMMEDIATE = 4 };
    const Program *program = collector->program;
    uint64_t last = candidate->target + LONGEST_IMMEDIATE;
    uint32_t function = program_function_at(program, last);
    bool may_name_entry =
        function != NO_INDEX && program->functions[function].address >= candidate->target;
    if (!may_name_entry && !is_watched(collector->shared, candidate->target)
        && !is_watched(collector->shared, last))
        return;
    decode_stretch(collector, stretch);
    const Insn *insn = insn_holding(stretch, candidate->site);
    if (insn && insn->use == USE_MEMORY && insn->address + insn->field == candidate->site)
        collect_reference(collector, HOLDER_CODE, FORM_MEMORY, candidate->site, insn_target(insn));
}

static void weigh_branch(const Collector *collector, uint64_t target)
{
    uint32_t callee = program_function_starting_at(collector->program, target);
    if (callee == NO_INDEX)
        bitmap_add(&collector->shared->entered, target);
    else
        bitmap_add(&collector->shared->reached, callee);
}

/* Half of an address, whose other half was not found, may be that of any function or object in its
 * page. With a bias or a tag, the function may start just outside. */
static void weigh_page(const Collector *collector, uint64_t page)
{
    enum { PAGE_SIZE = 4096 };
    const Program *program = collector->program;
    Range entries = {page - MIN(page, MAX_LOW_TAG), page + PAGE_SIZE + MAX_PREFIX_SIZE};
    for (uint32_t i = program_function_after(program, entries.start);
         i < program->function_count && program->functions[i].address < entries.end; i++)
        if (program->functions[i].address >= entries.start)
            bitmap_add(&collector->shared->named, program->functions[i].address);
    name_objects_in_page(program, collector->shared, (Range){page, page + PAGE_SIZE});
}

/* Each function, and each gap between two, is scanned by itself. */
static Range next_function_or_gap(const Program *program, uint64_t start, uint64_t limit)
{
    uint32_t index = program_function_after(program, start);
    if (index == program->function_count)
        return (Range){start, limit};
    Range function = function_range(&program->functions[index]);
    return (Range){start, MIN(limit, function.start > start ? function.start : function.end)};
}

static void scan_code(Collector *collector, const ScanBatch *batch)
{
    const Program *program = collector->program;
    Range near_code = {program->code.start - MIN(program->code.start, MAX_PREFIX_SIZE),
                       program->code.end + MAX_PREFIX_SIZE};
    Range reach = program->has_relocations ? near_code : program->image->loaded;
    ScanRequest request = {.reach = {reach.start, reach.end + 1},
                           .got = program->linkage.got,
                           .lacks_relocations = !program->has_relocations,
                           .is_at_fixed_address = program_is_fixed(program)};
    CandidateVec found = {0};
    Stretch stretch = {0};
    for (Range own = {0, batch->range.start}; own.end < batch->range.end;) {
        own = next_function_or_gap(program, own.end, batch->range.end);
        request.own = own;
        request.code =
            (Bytes){batch->section->bytes.data + (own.start - batch->section->header->sh_addr),
                    own.end - own.start};
        stretch = (Stretch){own, request.code.data, .insns = stretch.insns};
        stretch.insns.count = 0;
        found.count = 0;
        program->isa->scan(&request, &found, &collector->worker->scratch);
        VEC_EACH (candidate, &found) {
            if (candidate->form == FORM_RELATIVE_32
                || (candidate->form == FORM_MEMORY && request.lacks_relocations))
                weigh_possible_operand(collector, candidate, &stretch);
            if (candidate->form == FORM_BRANCH)
                weigh_branch(collector, candidate->target);
            else if (candidate->form == FORM_PAGE)
                weigh_page(collector, candidate->target);
            else if (candidate->form != FORM_RELATIVE_32)
                weigh_address(collector, candidate, &stretch);
        }
    }
}

static void scan_batch(void *context, size_t index, Worker *worker)
{
    const SectionScans *work = context;
    const ScanBatch *batch = &work->batches[index];
    work->collectors[index].worker = worker;
    scan_code(&work->collectors[index], batch);
}

void collect_unrelocated_code(const Program *program, const References *references,
                              CollectorVec *collectors, Job *job)
{
    const Image *image = program->image;
    VEC(ScanBatch) batches = {0};
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        Range range = section_range(section);
        while (section_is_code(section) && range.start < range.end) {
            uint64_t end =
                next_function_or_gap(program, MIN(range.start + BATCH_BYTES, range.end), range.end)
                    .end;
            VEC_PUSH(job->arena, &batches, (ScanBatch){section, {range.start, end}});
            range.start = end;
        }
    }
    SectionScans work = {batches.items,
                         collectors_add(collectors, batches.count, program, references, job)};
    parallel_for(job, batches.count, scan_batch, &work);
}
