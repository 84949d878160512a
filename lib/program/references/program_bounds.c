/* The linker gives a program the bounds of its own code, and the copies lie beyond them:
 *
 *     if (pc >= __executable_start && pc < etext)      a timer preempts only the program's own code
 *
 * No copy would pass that test, so such a file is refused. The evidence is that it names the end of
 * its code, or that it names its start and any of its ends side by side. The test is harmless only
 * where the other side is seen to be a pointer to a function, because those keep their values. */
#include "program/references/program_bounds.h"

#include "program/tracer.h"

#include <inttypes.h>

/* GNU ld and lld put `etext` after the last section of code, and gold after its segment. */
static bool is_end_of_code(const Program *program, uint64_t address)
{
    const Image *image = program->image;
    for (const Elf64_Phdr *segment = image->segments;
         segment < image->segments + image->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && address >= program->code.end
            && address == segment->p_vaddr + segment->p_memsz)
            return true;
    return address == program->code.end;
}

/* If more code follows, the end of .text may be just the end of its last function. */
static bool is_end_of_text(const Program *program, uint64_t address)
{
    const Section *text =
        range_contains(program->code, address) && program_function_at(program, address) == NO_INDEX
            ? image_section_at(program->image, address - 1)
            : NULL;
    return text && section_range(text).end == address && strcmp(text->name, ".text") == 0;
}

/* `edata` or `end`. */
static bool is_end_of_data(const Program *program, uint64_t address)
{
    const Image *image = program->image;
    for (const Elf64_Phdr *segment = image->segments;
         segment < image->segments + image->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz == image->loaded.end
            && address == segment->p_vaddr + segment->p_filesz)
            return true;
    return address == image->loaded.end;
}

bool is_bound_of_program(const Program *program, uint64_t address)
{
    if (address == program->image->loaded.start)
        return true;
    return address >= program->code.end ? is_end_of_code(program, address)
                                        : is_end_of_text(program, address);
}

void note_bound(Collector *collector, Form form, uint64_t site, uint64_t target)
{
    const Program *program = collector->program;
    bool is_bound = is_bound_of_program(program, target)
                    || (target > program->code.end && is_end_of_data(program, target));
    if (is_bound && form != FORM_MEMORY && form != FORM_PAGE && site)
        VEC_PUSH(&collector->worker->arena, &collector->bounds,
                 (Reference){site, (int32_t)(target - site), (uint8_t)form});
}

/* Where data follows the code at once, the same address is also that of the first object. */
static bool can_only_mean_end_of_code(const Program *program, uint64_t address)
{
    return is_end_of_code(program, address) && !image_section_at(program->image, address);
}

static bool trace_orders_at(const Trace *trace, uint64_t site)
{
    for (unsigned i = 0; i < MIN(trace->order_count, MAX_ORDER_SITES); i++)
        if (trace->order_sites[i] == site)
            return true;
    return false;
}

static bool orders_function_pointer_at(const Program *program, const References *references,
                                       uint64_t site)
{
    /* A compiler takes or loads a pointer shortly before it compares it. */
    enum { NEAR = 128 };
    ReferenceVec takers =
        references_within(&references->takers, (Range){site - MIN(site, NEAR), site});
    VEC_EACH (taker, &takers) {
        Trace trace = trace_taken_address(program, references, program->decoders[0], taker);
        if (program_function_starting_at(program, trace.address) != NO_INDEX
            && trace_orders_at(&trace, site))
            return true;
    }
    return false;
}

static bool orders_only_function_pointers(const Program *program, const References *references,
                                          const Trace *trace)
{
    if (!trace->order_count || trace->order_count > MAX_ORDER_SITES)
        return false;
    for (unsigned i = 0; i < trace->order_count; i++)
        if (!orders_function_pointer_at(program, references, trace->order_sites[i]))
            return false;
    return true;
}

static bool is_in_code(const Program *program, const Reference *reference)
{
    const Section *section = image_section_at(program->image, reference->site);
    return section && section_is_code(section);
}

/* In a position-independent file, a plain number that equals the start is just 0. */
static bool names_start(const Program *program, const Reference *bound)
{
    if (reference_target(bound) != program->image->loaded.start)
        return false;
    if (program_is_fixed(program) || !is_in_code(program, bound))
        return true;
    /* Without relocations, only what counts from the program counter or the GOT is found at all. */
    return !program->has_relocations || bound->form == FORM_PC_ADDRESS
           || bound->form == FORM_PAGE_OFFSET;
}

/* Whether a neighbour names the other one of the file's start and its ends. */
static bool has_other_bound_beside_it(const Program *program, const ReferenceVec *bounds,
                                      const Reference *bound)
{
    /* Two members of a struct, or the two tests of one condition. */
    enum { NEAR_IN_DATA = 16, NEAR_IN_CODE = 64 };
    uint64_t near = is_in_code(program, bound) ? NEAR_IN_CODE : NEAR_IN_DATA;
    /* The linker puts the slots of the GOT in an order of its own. */
    const Section *section = image_section_at(program->image, bound->site);
    if (section && linkage_is_slot(&program->linkage, bound->site))
        near = section->header->sh_size;
    ReferenceVec others = references_within(
        bounds, (Range){bound->site - MIN(bound->site, near), bound->site + near + 1});
    VEC_EACH (other, &others)
        if (names_start(program, bound) ? reference_target(other) != reference_target(bound)
                                        : names_start(program, other))
            return true;
    return false;
}

static bool may_test_program_counter(const Program *program, const References *references,
                                     const Reference *bound)
{
    uint64_t address = reference_target(bound);
    bool is_start = address == program->image->loaded.start;
    if (is_start && !names_start(program, bound))
        return false;
    if (is_end_of_text(program, address) && program_is_frozen_at(program, address - 1))
        return false; /* it ends a marked range, all of which stays in place */
    bool is_telling = can_only_mean_end_of_code(program, address)
                      || has_other_bound_beside_it(program, &references->bounds, bound);
    if (!is_in_code(program, bound))
        return is_telling;
    /* At a fixed address the start is a round number, such as 4 MiB, which has many other uses. */
    bool is_round_number = is_start && program_is_fixed(program) && !program->has_relocations;
    if (!is_telling && (is_round_number || !is_bound_of_program(program, address)))
        return false;
    Trace trace = trace_taken_address(program, references, program->decoders[0], bound);
    if (orders_only_function_pointers(program, references, &trace))
        return false;
    if (trace.uses & TRACE_READS) /* so it is the ELF header, or data */
        return false;
    /* A program that only subtracts the start from an address mostly does so to print it. */
    return is_telling || trace.uses & (is_start ? TRACE_COMPARES : TRACE_ORDERS);
}

bool check_program_bounds(const Program *program, const References *references, Job *job)
{
    VEC_EACH (bound, &references->bounds)
        if (may_test_program_counter(program, references, bound))
            return job_fail(job,
                            "%s may test addresses against the bounds of its own code, which it "
                            "names at 0x%" PRIx64
                            "\nnew code would lie outside them; leave the file as it is, or have "
                            "the program ask dl_iterate_phdr for all its segments",
                            program->image->path, bound->site);
    return true;
}
