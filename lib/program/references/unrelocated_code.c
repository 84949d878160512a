/* References in code that have no relocation: all of them in a file without, and in any file those
 * that the assembler resolved within one section. The bytes are scanned for whatever could be one,
 * and only a function that seems to name other code is decoded, to see whether it really does. */
#include "program/body.h"
#include "program/references/collector.h"
#include "program/references/known_sections.h"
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
    return insn && insn->use == (candidate->form == FORM_MEMORY ? USE_MEMORY : USE_ADDRESS)
           && insn->address + insn->field == candidate->site
           && insn_target(insn) == candidate->target
           && (!body->has_data
               || body->blocks[body_block_at(body, insn->address)].flags & BLOCK_PROVED);
}

static Form unchangeable(Form form)
{
    return form == FORM_MEMORY ? form : FORM_FIXED;
}

/* It may be a reference, so what it names stays where it is. It may not, so its bytes stay too. */
static void collect_doubtful(Collector *collector, const Candidate *candidate)
{
    collect_reference(collector, HOLDER_CODE, unchangeable(candidate->form), candidate->site,
                      candidate->target);
}

static void weigh_table_address(Collector *collector, const Candidate *candidate, const Body **body)
{
    const Program *program = collector->program;
    uint32_t function = program_function_at(program, candidate->site);
    if (!*body && function != NO_INDEX)
        *body = body_lift(program, function, &collector->worker->scratch, collector->worker);
    if (!*body || (*body)->has_data || !(*body)->insn_count || body_confirms(*body, candidate))
        collect_doubtful(collector, candidate);
}

static void weigh_address(Collector *collector, const Candidate *candidate, Range own,
                          const Body **body)
{
    const Program *program = collector->program;
    uint64_t site = candidate->site, target = candidate->target;
    if (program->has_relocations && is_known(collector, site))
        return;
    if (target > own.start && target < own.end
        && program_function_at(program, target) != NO_INDEX) {
        collect_taker(collector, candidate->form, site, target);
        return;
    }
    bool touches_function = program_function_at(program, target) != NO_INDEX
                            || program_function_at(program, target - 1) != NO_INDEX;
    /* Only what is relative to the program counter shows in a decoded instruction. */
    bool can_tell = candidate->form == FORM_PC_ADDRESS || candidate->form == FORM_MEMORY;
    bool is_number = candidate->form == FORM_ABSOLUTE_32 || candidate->form == FORM_ABSOLUTE_64;
    if (!touches_function && can_tell && is_watched(collector->shared, target)) {
        weigh_table_address(collector, candidate, body);
        return;
    }
    uint32_t function = program_function_at(program, site);
    if (!*body && function != NO_INDEX && touches_function && can_tell)
        *body = body_lift(program, function, &collector->worker->scratch, collector->worker);
    if (!touches_function || (can_tell && *body && body_confirms(*body, candidate)))
        collect_reference(collector, HOLDER_CODE,
                          touches_function ? candidate->form : unchangeable(candidate->form), site,
                          target);
    else if (is_number && program_function_starting_at(program, target) == NO_INDEX)
        collect_taker(collector, FORM_FIXED, site, target);
    else if (!can_tell || !*body || (*body)->has_data || !(*body)->insn_count)
        collect_doubtful(collector, candidate);
}

static void weigh_branch(const Collector *collector, uint64_t target)
{
    uint32_t callee = program_function_starting_at(collector->program, target);
    if (callee == NO_INDEX)
        bitmap_add(&collector->shared->entered, target);
    else
        bitmap_add(&collector->shared->reached, callee);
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
                           .is_at_fixed_address = program->image->header->e_type == ET_EXEC};
    CandidateVec found = {0};
    for (Range own = {0, batch->range.start}; own.end < batch->range.end;) {
        own = next_function_or_gap(program, own.end, batch->range.end);
        request.own = own;
        request.code =
            (Bytes){batch->section->bytes.data + (own.start - batch->section->header->sh_addr),
                    own.end - own.start};
        const Body *body = NULL;
        found.count = 0;
        program->isa->scan(&request, &found, &collector->worker->scratch);
        VEC_EACH (candidate, &found) {
            if (candidate->form == FORM_BRANCH)
                weigh_branch(collector, candidate->target);
            else
                weigh_address(collector, candidate, own, &body);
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
