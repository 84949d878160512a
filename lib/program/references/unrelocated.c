/* References that have no relocation: the assembler resolves those within one section, and the
 * linker fills the GOT of a fixed-address program itself. They are found by scanning the bytes. */
#include "program/body.h"
#include "program/references/collector.h"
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

static bool body_confirms(const Body *body, const Candidate *candidate)
{
    size_t after = LOWER_BOUND(body->insns, body->insn_count, address, candidate->site + 1);
    const Insn *insn = after ? &body->insns[after - 1] : NULL;
    return insn && insn->use == USE_ADDRESS && insn->address + insn->field == candidate->site
           && insn_target(insn) == candidate->target
           && (!body->has_data
               || body->blocks[body_block_at(body, insn->address)].flags & BLOCK_PROVED);
}

static void weigh_address(Collector *collector, const Candidate *candidate, Range own,
                          const Body **body)
{
    const Program *program = collector->program;
    uint64_t target = candidate->target;
    bool touches_function = program_function_at(program, target) != NO_INDEX
                            || program_function_at(program, target - 1) != NO_INDEX;
    if (!touches_function)
        bitmap_add(&collector->shared->entered, target);
    if (!touches_function || (target > own.start && target < own.end)
        || is_known(collector, candidate->site))
        return;
    uint32_t function = program_function_at(program, candidate->site);
    if (!*body && function != NO_INDEX)
        *body = body_lift(program, function, &collector->worker->scratch, collector->worker);
    bool can_change = *body && body_confirms(*body, candidate);
    if (!can_change && *body && !(*body)->has_data && (*body)->insn_count
        && candidate->form == FORM_PC_ADDRESS)
        return;
    collect_reference(collector, HOLDER_CODE, can_change ? candidate->form : FORM_FIXED,
                      candidate->site, target);
}

static void weigh_branch(const Collector *collector, uint64_t target)
{
    if (program_function_starting_at(collector->program, target) == NO_INDEX)
        bitmap_add(&collector->shared->entered, target);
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
    Range reach = {program->code.start, program->code.end + 1};
    CandidateVec found = {0};
    for (Range own = {0, batch->range.start}; own.end < batch->range.end;) {
        own = next_function_or_gap(program, own.end, batch->range.end);
        Bytes code = {batch->section->bytes.data + (own.start - batch->section->header->sh_addr),
                      own.end - own.start};
        const Body *body = NULL;
        found.count = 0;
        program->isa->scan(code, own, reach, &found, &collector->worker->scratch);
        VEC_EACH (candidate, &found) {
            if (candidate->form == FORM_BRANCH)
                weigh_branch(collector, candidate->target);
            else
                weigh_address(collector, candidate, own, &body);
        }
    }
}

/* A word that equals a function's address is a pointer if it is a GOT slot, and may be elsewhere.
 */
static void scan_data(Collector *collector, const ScanBatch *batch)
{
    const Program *program = collector->program;
    for (uint64_t site = align_up(batch->range.start, 8); site + 8 <= batch->range.end; site += 8) {
        uint64_t word = load_le(batch->section->bytes.data + (site - batch->range.start), 8);
        uint32_t function = program_function_at(program, word);
        if (function == NO_INDEX || is_known(collector, site))
            continue;
        if (linkage_is_slot(&program->linkage, site)
            && !linkage_relocation_at(&program->linkage, site))
            collect_reference(collector, HOLDER_DATA, FORM_ABSOLUTE_64, site, word);
        else if (program->functions[function].address == word)
            collect_restriction(collector, word, PIN_NONE);
        else if (!program->has_relocations)
            bitmap_add(&collector->shared->entered, word);
    }
}

static void scan_batch(void *context, size_t index, Worker *worker)
{
    const SectionScans *work = context;
    const ScanBatch *batch = &work->batches[index];
    work->collectors[index].worker = worker;
    if (section_is_code(batch->section))
        scan_code(&work->collectors[index], batch);
    else
        scan_data(&work->collectors[index], batch);
}

void collect_unrelocated(const Program *program, const References *references,
                         CollectorVec *collectors, Job *job)
{
    const Image *image = program->image;
    VEC(ScanBatch) batches = {0};
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        Range range = section_range(section);
        if (image->header->e_type == ET_EXEC && section_is_loaded(section) && section->bytes.size
            && holder_of(section) == HOLDER_DATA)
            VEC_PUSH(job->arena, &batches, (ScanBatch){section, range});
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
