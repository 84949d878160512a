/* What each kind of reference means for the function that it names. */
#include "program/references/collector.h"

#include "program/references/known_sections.h"
#include "program/references/program_bounds.h"
#include "program/tracer.h"

static void record(Collector *collector, ReferenceVec *vec, Form form, uint64_t site,
                   uint64_t target)
{
    if (fits_signed((int64_t)(target - site), 32))
        VEC_PUSH(&collector->worker->arena, vec,
                 (Reference){site, (int32_t)(target - site), (uint8_t)form});
}

static bool is_pointer_form(Form form)
{
    return form != FORM_FIXED && form != FORM_MEMORY && form != FORM_RELATIVE_32;
}

void collect_possible_entry(const Collector *collector, uint64_t target)
{
    const Program *program = collector->program;
    /* A door may reach past the end of a tiny function, into the padding after it. */
    uint32_t index = program_function_after(program, target - MIN(target, MAX_ENTRY_DOOR_SPAN));
    while (index < program->function_count
           && program->functions[index].address + MAX_ENTRY_DOOR_SPAN < target)
        index++;
    if (index < program->function_count && program->functions[index].address < target)
        bitmap_add(&collector->shared->maybe_entered, target);
}

/* The function that starts shortly after an address, or 0. */
static uint64_t function_just_after(const Program *program, uint64_t target)
{
    uint32_t next = program_function_after(program, target);
    next += next < program->function_count && program->functions[next].address < target;
    return next < program->function_count
                   && program->functions[next].address - target <= MAX_PREFIX_SIZE
               ? program->functions[next].address
               : 0;
}

void collect_label(Collector *collector, LabelWord word)
{
    const Program *program = collector->program;
    collect_possible_entry(collector, word.target);
    VEC_PUSH(&collector->worker->arena, &collector->names, word.target);
    if (program_function_starting_at(program, word.target) == NO_INDEX
        && program_function_at(program, word.target - 1) != NO_INDEX
        && !program_marks_as_data(program, word.target))
        VEC_PUSH(&collector->worker->arena, &collector->labels, word);
}

void collect_taker(Collector *collector, Form form, uint64_t site, uint64_t target)
{
    record(collector, &collector->takers, form, site, target);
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

/* Before a function may lie its prefix data, or code that nothing describes. */
static void keep_function_after_gap(Collector *collector, uint64_t target)
{
    const Program *program = collector->program;
    if (program_function_at(program, target) == NO_INDEX)
        collect_keep(collector, function_just_after(program, target), KEEP_NEARBY_POINTER);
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
        if (form == FORM_MEMORY)
            collect_pin(collector, target, PIN_READ_AS_DATA);
        else if (!is_pointer_form(form))
            collect_keep(collector, target, KEEP_FIXED_POINTER);
        else if (is_own) /* it may use its own address as the base of label differences */
            collect_keep(collector, target, KEEP_ARITHMETIC);
        return;
    }
    bitmap_add(&collector->shared->entered, target);
    if (index != NO_INDEX && is_own)
        return;
    keep_function_after_gap(collector, target);
    if (index == NO_INDEX) /* it may be the end of a function, whose start is subtracted from it */
        collect_keep(collector, target - 1, KEEP_LABELLED);
    else
        collect_pin(collector, target, form == FORM_MEMORY ? PIN_READ_AS_DATA : PIN_OWN_ADDRESS);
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
        if (holder == HOLDER_LOOKUP)
            collect_pin(collector, target, PIN_SIDE_TABLE);
        else if (!is_pointer_form(form))
            collect_keep(collector, target, KEEP_FIXED_POINTER);
        if (program->functions[index].parent != NO_INDEX)
            bitmap_add(&shared->holds_label, site);
        return;
    }
    bitmap_add(&shared->holds_label, site);
    keep_function_after_gap(collector, target);
    if (index == NO_INDEX || holder != HOLDER_DATA)
        bitmap_add(&shared->entered, target);
    if (holder == HOLDER_DATA) {
        collect_label(collector,
                      (LabelWord){target, site, EVIDENCE_RELOCATED, form == FORM_ABSOLUTE_64});
        return;
    }
    collect_pin(collector, target - 1, PIN_SIDE_TABLE);
    if (index == NO_INDEX) /* the no-ops of a patchable entry lie before its function */
        collect_pin(collector, function_just_after(program, target), PIN_SIDE_TABLE);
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
    /* A distance is first read as if it counted from its own place. So the far entries of a table
     * seem to lead past the end of the code, by up to the table's size. */
    enum { MAX_TABLE_SIZE = 1 << 22 };
    const Program *program = collector->program;
    const References *shared = collector->shared;
    if (form == FORM_BRANCH) {
        collect_branch(collector, site, target);
        return;
    }
    if (form == FORM_RELATIVE_32 && holder == HOLDER_DATA
        && range_contains((Range){program->code.start, program->code.end + MAX_TABLE_SIZE},
                          target)) {
        record(collector, &collector->distances, form, site, target);
        bitmap_add(&shared->holds_label, site);
        return;
    }
    collect_disguises(collector, target);
    if (is_bound_of_program(program, target) && form != FORM_MEMORY && site) {
        collect_kept_range(collector, program->code, KEEP_PROGRAM_BOUNDS);
        if (holder == HOLDER_CODE && (target < program->code.start || target > program->code.end)
            && form != FORM_PAGE)
            collect_taker(collector, form, site, target);
    }
    note_bound(collector, form, site, target);
    bitmap_add(&shared->named, target);
    if (target < program->code.start || target > program->code.end) {
        if (holder == HOLDER_CODE)
            collect_data_use(collector, form, site, target);
        else
            bitmap_add(&shared->named_by_data, target);
        /* A biased pointer may lie just outside the code. */
        if (target + MAX_PREFIX_SIZE >= program->code.start
            && target <= program->code.end + MAX_PREFIX_SIZE)
            collect_kept_range(
                collector, (Range){target - MIN(target, MAX_PREFIX_SIZE), target + MAX_PREFIX_SIZE},
                KEEP_NEARBY_POINTER);
        return;
    }
    bitmap_add(&shared->reached, program_function_at(program, target));
    if (is_pointer_form(form) && holder != HOLDER_LOOKUP) {
        record(collector, &collector->pointers, form, site, target);
        bitmap_add(&shared->pointed_at, program_function_starting_at(program, target));
    }
    if (holder == HOLDER_CODE)
        collect_from_code(collector, form, site, target);
    else
        collect_from_data(collector, holder, form, site, target);
}
