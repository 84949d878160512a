/* What each kind of reference means for the function that it names. */
#include "program/references/collector.h"

#include "support/sort.h"

enum { MAX_UNEXPLAINED_LISTED = 100, MAX_PREFIX_SIZE = 64 };

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

Holder holder_of(const Section *section)
{
    static const char *const unwind[] = {".eh_frame", ".gcc_except_table", ".sframe", NULL};
    static const char *const descriptions[] = {".debug",
                                               ".zdebug",
                                               ".stab",
                                               ".gnu.build.attributes",
                                               ".gnu.debuglto_",
                                               ".stack_sizes",
                                               ".llvm_bb_addr_map",
                                               ".llvm_jump_table_sizes",
                                               ".pseudo_probe",
                                               ".callgraph",
                                               ".note.stapsdt",
                                               ".gdb_index",
                                               NULL};
    static const char *const data[] = {".data",          ".rodata", ".ldata",      ".lrodata",
                                       ".tdata",         ".got",    ".init_array", ".fini_array",
                                       ".preinit_array", ".ctors",  ".dtors",      NULL};
    static const char *const lookups[] = {".llvm_stackmaps",
                                          ".llvm_faultmaps",
                                          "__patchable_function_entries",
                                          "__mcount_loc",
                                          "xray_",
                                          "__sancov_pcs",
                                          NULL};
    if (section_is_code(section))
        return HOLDER_CODE;
    if (starts_with_any(section->name, data))
        return HOLDER_DATA;
    if (starts_with_any(section->name, unwind))
        return HOLDER_UNWIND;
    if (starts_with_any(section->name, descriptions))
        return HOLDER_DESCRIPTION;
    return section_is_loaded(section) && !starts_with_any(section->name, lookups) ? HOLDER_CUSTOM
                                                                                  : HOLDER_LOOKUP;
}

void collect_restriction(Collector *collector, uint64_t address, Pin pin)
{
    uint32_t function = program_function_at(collector->program, address);
    if (function != NO_INDEX)
        VEC_PUSH(&collector->worker->arena, &collector->restrictions,
                 (Restriction){function, (uint8_t)pin});
}

static void keep(Collector *collector, ReferenceVec *vec, Form form, uint64_t site, uint64_t target)
{
    if (fits_signed((int64_t)(target - site), 32))
        VEC_PUSH(&collector->worker->arena, vec,
                 (Reference){site, (int32_t)(target - site), (uint8_t)form});
}

static uint32_t owner_of(const Program *program, uint64_t address)
{
    uint32_t index = program_function_at(program, address);
    return index == NO_INDEX || program->functions[index].parent == NO_INDEX
               ? index
               : program->functions[index].parent;
}

/* No-ops at an entry that a table names are there to be patched at run time. */
static bool starts_with_padding(const Collector *collector, const Function *function)
{
    Decoder *decoder = collector->program->decoders[collector->worker->index];
    Insn insn = {.traits = INSN_LANDING};
    for (size_t at = 0; insn.traits & INSN_LANDING; at += insn.size)
        if (!decoder->isa->decode(decoder, (Bytes){function->code + at, function->size - at},
                                  function->address + at, &insn))
            return false;
    return insn.traits & INSN_PADDING;
}

static bool is_pointer_form(Form form)
{
    return form != FORM_FIXED && form != FORM_MEMORY && form != FORM_RELATIVE_32;
}

static void collect_entry(Collector *collector, Holder holder, Form form, uint64_t site,
                          const Function *function)
{
    const Program *program = collector->program;
    uint64_t entry = function->address;
    if (holder == HOLDER_LOOKUP
        || (holder == HOLDER_CUSTOM && starts_with_padding(collector, function)))
        collect_restriction(collector, entry, PIN_SIDE_TABLE);
    else if (form == FORM_MEMORY)
        collect_restriction(collector, entry, PIN_READ_AS_DATA);
    /* A function that takes its own address may use it as the base of label differences. */
    else if (!is_pointer_form(form) || owner_of(program, site) == owner_of(program, entry))
        collect_restriction(collector, entry, PIN_NONE);
}

static bool is_marked_as_data(const Program *program, uint64_t address)
{
    const Range *data = program->data_in_code.items;
    size_t at = LOWER_BOUND(data, program->data_in_code.count, end, address + 1);
    return at < program->data_in_code.count && data[at].start <= address;
}

static void collect_interior(Collector *collector, Holder holder, Form form, uint64_t site,
                             uint64_t target)
{
    const Program *program = collector->program;
    if (is_marked_as_data(program, target))
        return;
    bitmap_add(holder == HOLDER_DATA ? &collector->shared->pointed_at : &collector->shared->entered,
               target);
    if (holder == HOLDER_CUSTOM || holder == HOLDER_LOOKUP)
        collect_restriction(collector, target, PIN_SIDE_TABLE);
    else if (holder == HOLDER_CODE && owner_of(program, site) != owner_of(program, target))
        collect_restriction(collector, target,
                            form == FORM_MEMORY ? PIN_READ_AS_DATA : PIN_OWN_ADDRESS);
}

static void collect_between_functions(Collector *collector, Holder holder, uint64_t target)
{
    const Program *program = collector->program;
    bitmap_add(&collector->shared->entered, target);
    uint32_t next = program_function_after(program, target);
    if (holder == HOLDER_CODE) /* the end of a function, whose start may be subtracted from it */
        collect_restriction(collector, target - 1, PIN_NONE);
    else if (holder != HOLDER_DATA && next < program->function_count
             && program->functions[next].address - target <= MAX_PREFIX_SIZE)
        collect_restriction(collector, program->functions[next].address, PIN_SIDE_TABLE);
}

static void collect_branch(Collector *collector, uint64_t site, uint64_t target)
{
    const Program *program = collector->program;
    uint32_t callee = program_function_starting_at(program, target);
    if (callee == NO_INDEX) {
        uint32_t owner = owner_of(program, target);
        if (owner == NO_INDEX || owner != owner_of(program, site))
            bitmap_add(&collector->shared->entered, target);
    } else if (range_contains(program->code, site)) {
        VEC_PUSH(&collector->worker->arena, &collector->calls,
                 (Call){(uint32_t)(site - program->code.start), callee});
    }
}

void collect_reference(Collector *collector, Holder holder, Form form, uint64_t site,
                       uint64_t target)
{
    /* The far entries of a relative table seem to lead past the end of the code. */
    enum { MAX_TABLE_SIZE = 1 << 22 };
    const Program *program = collector->program;
    if (form == FORM_BRANCH) {
        collect_branch(collector, site, target);
        return;
    }
    if (form == FORM_RELATIVE_32 && holder == HOLDER_DATA) {
        if (range_contains((Range){program->code.start, program->code.end + MAX_TABLE_SIZE},
                           target))
            keep(collector, &collector->distances, form, site, target);
        return;
    }
    uint32_t index = program_function_at(program, target);
    bool near_code = target >= program->code.start && target <= program->code.end;
    bool names_data = index == NO_INDEX && holder == HOLDER_CODE && is_pointer_form(form);
    if (names_data)
        bitmap_add(&collector->shared->named_data, target);
    if (is_pointer_form(form) && holder != HOLDER_LOOKUP
        && (near_code || (names_data && form != FORM_PC_ADDRESS && form != FORM_PAGE)))
        keep(collector, &collector->pointers, form, site, target);
    if (index != NO_INDEX && program->functions[index].address == target)
        collect_entry(collector, holder, form, site, &program->functions[index]);
    else if (index != NO_INDEX)
        collect_interior(collector, holder, form, site, target);
    else if (near_code)
        collect_between_functions(collector, holder, target);
}

Collector *collectors_add(CollectorVec *collectors, size_t count, const Program *program,
                          const References *references, Job *job)
{
    VEC_RESERVE(job->arena, collectors, count + 1);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(job->arena, collectors,
                 (Collector){.program = program, .shared = references, .worker = job->workers});
    return collectors->items + collectors->count - count;
}

void relocation_tally_add(RelocationTally *total, const RelocationTally *part, Arena *arena)
{
    for (size_t i = 0; i < CLASS_COUNT; i++)
        total->by_class[i] += part->by_class[i];
    total->has_misplaced |= part->has_misplaced;
    VEC_EACH (item, &part->unexplained)
        if (total->unexplained.count < MAX_UNEXPLAINED_LISTED)
            VEC_PUSH(arena, &total->unexplained, *item);
}

static void merge_one(Collector *collector, Program *program, References *references, Arena *arena)
{
    VEC_EACH (restriction, &collector->restrictions) {
        Function *function = &program->functions[restriction->function];
        function->keeps_address = true;
        if (!function->pin)
            function->pin = restriction->pin;
    }
    VEC_EACH (pointer, &collector->pointers) {
        uint32_t index = program_function_starting_at(program, reference_target(pointer));
        if (index != NO_INDEX)
            program->functions[index].is_pointed_at = true;
    }
    relocation_tally_add(&references->tally, &collector->tally, arena);
    VEC_APPEND(arena, &references->pointers, collector->pointers.items, collector->pointers.count);
    VEC_APPEND(arena, &references->distances, collector->distances.items,
               collector->distances.count);
    if (collector->calls.count)
        VEC_PUSH(arena, &references->calls, collector->calls);
    VEC_RELEASE(&collector->worker->arena, &collector->pointers);
    VEC_RELEASE(&collector->worker->arena, &collector->distances);
}

void collectors_merge(CollectorVec *collectors, Program *program, References *references, Job *job)
{
    VEC_EACH (collector, collectors)
        merge_one(collector, program, references, job->arena);
    collectors->count = 0;
    SORT_BY(job->arena, references->pointers.items, references->pointers.count, site);
    SORT_BY(job->arena, references->distances.items, references->distances.count, site);
}
