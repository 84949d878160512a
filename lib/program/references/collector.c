/* What each kind of reference means for the function that it names. */
#include "program/references/collector.h"

#include "program/tracer.h"
#include "support/sort.h"

enum { MAX_UNEXPLAINED_LISTED = 100, MAX_BIAS = 8, MAX_TAG = 16 };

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
                 (Restriction){function, (uint8_t)pin, false});
}

void collect_range(Collector *collector, Range range, Pin pin)
{
    if (range.start < range.end)
        VEC_PUSH(&collector->worker->arena, &collector->ranges, (RangeRestriction){range, pin});
}

static void keep(Collector *collector, ReferenceVec *vec, Form form, uint64_t site, uint64_t target)
{
    if (fits_signed((int64_t)(target - site), 32))
        VEC_PUSH(&collector->worker->arena, vec,
                 (Reference){site, (int32_t)(target - site), (uint8_t)form});
}

static bool is_pointer_form(Form form)
{
    return form != FORM_FIXED && form != FORM_MEMORY && form != FORM_RELATIVE_32;
}

void collect_label(Collector *collector, LabelWord word)
{
    const Program *program = collector->program;
    bitmap_add(&collector->shared->named, word.target);
    if (program_function_starting_at(program, word.target) == NO_INDEX
        && program_function_at(program, word.target - 1) != NO_INDEX
        && !program_marks_as_data(program, word.target))
        VEC_PUSH(&collector->worker->arena, &collector->labels, word);
}

void collect_taker(Collector *collector, Form form, uint64_t site, uint64_t target)
{
    keep(collector, &collector->takers, form, site, target);
}

/* Without relocations, a table of distances shows by its first entry. */
static bool leads_back(const Program *program, uint64_t table, uint32_t owner)
{
    Bytes first = image_bytes_from(program->image, table);
    if (owner == NO_INDEX || table % 4 || first.size < 4)
        return false;
    uint64_t target = table + (uint64_t)sign_extend(load_le(first.data, 4), 32);
    return program_owner_at(program, target) == owner
           || program_owner_at(program, target - 1) == owner;
}

void collect_data_use(Collector *collector, Form form, uint64_t site, uint64_t target)
{
    const Program *program = collector->program;
    const References *shared = collector->shared;
    bitmap_add(&shared->named, target);
    if (form == FORM_PAGE)
        return;
    Reference reference = {site, (int32_t)(target - site), (uint8_t)form};
    if ((form == FORM_MEMORY && bitmap_has(&shared->holds_code, target))
        || table_taken_by(program, shared, &reference))
        collect_taker(collector, form, site, target);
    bool holds_label = bitmap_has(&shared->holds_label, target);
    if (!holds_label && (program->has_relocations || form == FORM_MEMORY))
        return;
    uint32_t owner = program_owner_at(program, site);
    if (holds_label || leads_back(program, target, owner))
        VEC_PUSH(&collector->worker->arena, &collector->table_uses, (TableUse){target, owner, 0});
}

/* Whether the address is where the file, or all its code, starts or ends. A program that names one
 * asks which addresses are its own, and the new code lies beyond them all. */
static bool is_bound_of_program(const Program *program, uint64_t address)
{
    if (address == program->image->loaded.start || address == program->code.end)
        return true;
    const Section *text =
        program_function_at(program, address) == NO_INDEX && range_contains(program->code, address)
            ? image_section_at(program->image, address - 1)
            : NULL;
    return text && section_range(text).end == address && strcmp(text->name, ".text") == 0;
}

/* A pointer may be biased, or carry a tag, and so lie a little before the function that it means.
 */
static void keep_next_address(Collector *collector, uint64_t target, uint64_t reach, Pin pin)
{
    const Program *program = collector->program;
    uint32_t next = program_function_after(program, target);
    next += next < program->function_count && program->functions[next].address < target;
    if (next < program->function_count && program->functions[next].address - target <= reach)
        collect_restriction(collector, program->functions[next].address, pin);
}

/* Likewise past the end of a short one. */
static void keep_earlier_addresses(Collector *collector, uint64_t target)
{
    const Program *program = collector->program;
    for (uint32_t i = program_function_after(program, target - MIN(target, MAX_TAG));
         i < program->function_count && function_range(&program->functions[i]).end <= target; i++)
        collect_restriction(collector, program->functions[i].address, PIN_NONE);
}

static void collect_from_code(Collector *collector, Form form, uint64_t site, uint64_t target)
{
    const Program *program = collector->program;
    uint32_t index = program_function_at(program, target);
    bool is_own = program_owner_at(program, site) == program_owner_at(program, target);
    if (program_marks_as_data(program, target) || index == NO_INDEX)
        collect_data_use(collector, form, site, target);
    if (program_marks_as_data(program, target))
        return;
    if (form != FORM_MEMORY && form != FORM_PAGE)
        collect_taker(collector, form, site, target);
    if (index != NO_INDEX && program->functions[index].address == target) {
        /* A function that takes its own address may use it as the base of label differences. */
        if (!is_pointer_form(form) || is_own)
            collect_restriction(collector, target,
                                form == FORM_MEMORY ? PIN_READ_AS_DATA : PIN_NONE);
        return;
    }
    bitmap_add(&collector->shared->entered, target);
    if (!is_own || index == NO_INDEX)
        keep_earlier_addresses(collector, target);
    if (index == NO_INDEX) {
        /* This may be the end of a function, whose start is subtracted from it. */
        collect_restriction(collector, target - 1, PIN_NONE);
        keep_next_address(collector, target, MAX_PREFIX_SIZE, PIN_NONE);
    } else if (!is_own) {
        collect_restriction(collector, target,
                            form == FORM_MEMORY ? PIN_READ_AS_DATA : PIN_OWN_ADDRESS);
        keep_next_address(collector, target, MAX_BIAS, PIN_NONE);
    }
}

static void collect_from_data(Collector *collector, Holder holder, Form form, uint64_t site,
                              uint64_t target)
{
    const Program *program = collector->program;
    const References *shared = collector->shared;
    uint32_t index = program_function_at(program, target);
    if (program_marks_as_data(program, target))
        return;
    if (form == FORM_ABSOLUTE_64)
        bitmap_add(&shared->holds_code, site);
    if (index != NO_INDEX && program->functions[index].address == target) {
        if (holder == HOLDER_LOOKUP || !is_pointer_form(form))
            collect_restriction(collector, target,
                                holder == HOLDER_LOOKUP ? PIN_SIDE_TABLE : PIN_NONE);
        if (program->functions[index].parent != NO_INDEX)
            bitmap_add(&shared->holds_label, site);
        return;
    }
    bitmap_add(&shared->holds_label, site);
    if (holder == HOLDER_DATA) {
        collect_label(collector,
                      (LabelWord){target, site, EVIDENCE_RELOCATED, form == FORM_ABSOLUTE_64});
    } else {
        bitmap_add(&shared->entered, target);
        collect_restriction(collector, target - 1, PIN_SIDE_TABLE);
    }
    if (index == NO_INDEX)
        bitmap_add(&shared->entered, target);
    keep_earlier_addresses(collector, target);
    keep_next_address(collector, target, index == NO_INDEX ? MAX_PREFIX_SIZE : MAX_BIAS,
                      holder == HOLDER_DATA || index != NO_INDEX ? PIN_NONE : PIN_SIDE_TABLE);
}

static void collect_branch(Collector *collector, uint64_t site, uint64_t target)
{
    const Program *program = collector->program;
    uint32_t callee = program_function_starting_at(program, target);
    if (callee == NO_INDEX) {
        uint32_t owner = program_owner_at(program, target);
        if (owner == NO_INDEX || owner != program_owner_at(program, site))
            bitmap_add(&collector->shared->entered, target);
    } else if (range_contains(program->code, site)) {
        bitmap_add(&collector->shared->reached, callee);
        VEC_PUSH(&collector->worker->arena, &collector->calls,
                 (Call){(uint32_t)(site - program->code.start), callee});
    }
}

void collect_reference(Collector *collector, Holder holder, Form form, uint64_t site,
                       uint64_t target)
{
    /* The far entries of a relative table seem to lead past the end of the code. */
    enum { MAX_TABLE_SIZE = 1 << 22, TAG_SHIFT = 48 };
    const Program *program = collector->program;
    const References *shared = collector->shared;
    if (form == FORM_BRANCH) {
        collect_branch(collector, site, target);
        return;
    }
    if (form == FORM_RELATIVE_32 && holder == HOLDER_DATA
        && range_contains((Range){program->code.start, program->code.end + MAX_TABLE_SIZE},
                          target)) {
        keep(collector, &collector->distances, form, site, target);
        bitmap_add(&shared->holds_label, site);
        return;
    }
    if (target >> TAG_SHIFT)
        collect_restriction(collector, target & ((UINT64_C(1) << TAG_SHIFT) - 1), PIN_NONE);
    if (is_bound_of_program(program, target) && form != FORM_MEMORY && site)
        collect_range(collector, program->code, PIN_NONE);
    bitmap_add(&shared->named, target);
    if (target < program->code.start || target > program->code.end) {
        if (holder == HOLDER_CODE)
            collect_data_use(collector, form, site, target);
        else
            bitmap_add(&shared->named_by_data, target);
        /* A biased pointer may lie just outside the code. */
        if (target + MAX_PREFIX_SIZE >= program->code.start
            && target <= program->code.end + MAX_PREFIX_SIZE)
            collect_range(collector,
                          (Range){target - MIN(target, MAX_PREFIX_SIZE), target + MAX_PREFIX_SIZE},
                          PIN_NONE);
        return;
    }
    bitmap_add(&shared->reached, program_function_at(program, target));
    if (is_pointer_form(form) && holder != HOLDER_LOOKUP)
        keep(collector, &collector->pointers, form, site, target);
    if (holder == HOLDER_CODE)
        collect_from_code(collector, form, site, target);
    else
        collect_from_data(collector, holder, form, site, target);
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

static void merge_restrictions(const Collector *collector, Program *program, References *references,
                               Arena *arena)
{
    VEC_EACH (restriction, &collector->restrictions) {
        Function *function = &program->functions[restriction->function];
        function_pin(function, restriction->pin);
        function->is_entered_anywhere |= restriction->is_entered_anywhere;
    }
    VEC_EACH (pointer, &collector->pointers) {
        uint32_t index = program_function_starting_at(program, reference_target(pointer));
        if (index != NO_INDEX)
            program->functions[index].is_pointed_at = true;
    }
    VEC_APPEND(arena, &references->restricted, collector->ranges.items, collector->ranges.count);
}

static void merge_one(Collector *collector, Program *program, References *references, Arena *arena)
{
#define MOVE_ALL(member)                                                                       \
    (VEC_APPEND(arena, &references->member, collector->member.items, collector->member.count), \
     VEC_RELEASE(&collector->worker->arena, &collector->member))
    merge_restrictions(collector, program, references, arena);
    relocation_tally_add(&references->tally, &collector->tally, arena);
    MOVE_ALL(pointers);
    MOVE_ALL(distances);
    MOVE_ALL(takers);
    MOVE_ALL(labels);
    MOVE_ALL(table_uses);
    if (collector->calls.count)
        VEC_PUSH(arena, &references->calls, collector->calls);
#undef MOVE_ALL
}

void collectors_merge(CollectorVec *collectors, Program *program, References *references, Job *job)
{
    ReferenceVec *sorted[] = {&references->pointers, &references->distances, &references->takers};
    size_t counts_before[] = {sorted[0]->count, sorted[1]->count, sorted[2]->count};
    VEC_EACH (collector, collectors)
        merge_one(collector, program, references, job->arena);
    collectors->count = 0;
    for (size_t i = 0; i < COUNT_OF(sorted); i++)
        if (sorted[i]->count != counts_before[i])
            SORT_BY(job->arena, sorted[i]->items, sorted[i]->count, site);
}
