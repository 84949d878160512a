/* From a function's bytes to a Body. */
#include "program/addresses.h"
#include "program/lift/lifter.h"
#include "program/references.h"
#include "support/parallel.h"
#include "support/sort.h"
#include "unwind/lsda.h"

static void add_parts(Lifter *lifter, uint32_t first)
{
    const Function *functions = lifter->program->functions;
    for (uint32_t index = first; index != NO_INDEX; index = functions[index].next_part) {
        const Function *function = &functions[index];
        Part part = {.index = index, .function = function};
        part.marks = ARENA_NEW(lifter->scratch, uint16_t, (size_t)function->size + 1);
        part.marks[0] = MARK_LEADER | MARK_SURE_TARGET | BLOCK_FUNCTION_START | BLOCK_ENTERED;
        lifter_pin(lifter, function->pin);
        lifter->body->computes_jumps |= function->is_entered_anywhere;

        VEC_PUSH(lifter->scratch, &lifter->parts, part);
        Part *place = VEC_LAST(&lifter->parts);
        for (; place > lifter->parts.items && place[-1].index > index; place--)
            place[0] = place[-1];
        *place = part;
    }
}

static void mark_landing_pads(Lifter *lifter, const Function *function)
{
    const Frames *frames = &lifter->program->frames;
    Lsda lsda = {0};
    if (!function->fde)
        return;
    if (!fde_can_move(frames, function->fde, lifter->scratch))
        lifter_pin(lifter, PIN_UNWIND_TABLE);
    if (function->fde->lsda && !lsda_read(frames, function->fde, lifter->scratch, &lsda)) {
        lifter_pin(lifter, PIN_EXCEPTION_TABLE);
        return;
    }
    for (size_t i = 0; i < lsda.site_count; i++)
        lifter_mark_leader(lifter, lsda.sites[i].landing_pad, BLOCK_LANDING_PAD | MARK_SURE_TARGET);
}

static void mark_members(const Lifter *lifter, const Bitmap *bitmap, Range range)
{
    for (uint64_t at = range.start; (at = bitmap_next(bitmap, at, range.end)) < range.end; at++)
        lifter_mark_leader(lifter, at, BLOCK_ENTERED);
}

static void mark_outside_entries(const Lifter *lifter, const Function *function)
{
    const References *references = lifter->program->references;
    Range range = function_range(function);
    mark_members(lifter, &references->entered, range);
    ReferenceVec own = references_within(&references->pointers, range);
    VEC_EACH (reference, &own)
        lifter_mark_leader(lifter, reference_target(reference),
                           BLOCK_ENTERED | BLOCK_ADDRESS_TAKEN);

    const AddressVec *probes = &references->probes;
    size_t at = lower_bound_by_key(probes->items, probes->count, sizeof(uint64_t), 0, range.start);
    for (; at < probes->count && probes->items[at] < range.end; at++)
        lifter_mark_leader(lifter, probes->items[at], BLOCK_ENTERED | BLOCK_STAYS);
}

const Insn *lifter_call_before(const Lifter *lifter, uint64_t address)
{
    size_t after = LOWER_BOUND(lifter->insns.items, lifter->insns.count, address, address);
    const Insn *insn = after ? &lifter->insns.items[after - 1] : NULL;
    return insn && (insn_is_call(insn) || insn->traits & INSN_SYSTEM_CALL)
                   && insn_end(insn) == address
               ? insn
               : NULL;
}

bool lifter_is_unreached(const Lifter *lifter, uint32_t insn)
{
    const Insn *insns = lifter->insns.items;
    for (;
         !(*lifter_marks(lifter, insns[insn].address) & (MARK_BRANCHED_TO | BLOCK_FUNCTION_START));
         insn--) {
        if (!insn || insn_end(&insns[insn - 1]) != insns[insn].address
            || !insn_falls_through(&insns[insn - 1]))
            return true;
        if (!(insns[insn - 1].traits & INSN_PADDING))
            break;
    }
    return false;
}

void lifter_leave_in_place(const Lifter *lifter, const Insn *insn)
{
    lifter_mark_leader(lifter, insn->address, BLOCK_STAYS | BLOCK_ENTERED);
    lifter_mark_leader(lifter, insn_end(insn), BLOCK_ENTERED);
}

/* A hook goes at the entry, or just after the landing mark there. */
static bool jumps_to_own_entry(const Body *body)
{
    const Insn *first = &body->insns[body->blocks[body->entry].first_insn];
    uint64_t hooked = first->traits & INSN_LANDING ? insn_end(first) : first->address;
    for (const Edge *edge = body->edges; edge < body->edges + body->edge_count; edge++)
        if (edge->kind != EDGE_FALL_THROUGH
            && (edge->to == body->entry || body->blocks[edge->to].address == hooked))
            return true;
    return false;
}

Body *body_lift(const Program *program, uint32_t function, Arena *arena, Worker *worker)
{
    if (program->functions[function].parent != NO_INDEX)
        function = program->functions[function].parent;
    Body *body = ARENA_NEW(arena, Body, 1);
    *body = (Body){.function = function, .entry = NO_INDEX};
    Lifter lifter = {.program = program,
                     .decoder = program->decoders[worker->index],
                     .scratch = &worker->scratch,
                     .body = body};
    add_parts(&lifter, function);
    if (body->pin == PIN_TOO_LARGE)
        return body;
    if (program->references)
        VEC_EACH (part, &lifter.parts) {
            mark_landing_pads(&lifter, part->function);
            mark_outside_entries(&lifter, part->function);
        }
    VEC_EACH (part, &lifter.parts)
        sweep_part(&lifter, part);
    body->insns = arena_copy(arena, lifter.insns.items, lifter.insns.count, sizeof(Insn));
    body->insn_count = (uint32_t)lifter.insns.count;

    find_jump_tables(&lifter, arena);
    if (program->references) {
        mark_labels(&lifter, arena);
        mark_odd_calls(&lifter);
    }
    build_graph(&lifter, arena);
    if (program->references)
        find_side_tables(&lifter);
    find_hazards(&lifter);
    if (!program->references || body->pin)
        return body;
    check_shape(&lifter);
    follow_labels(&lifter, arena);
    if (!body->keep && !address_kept_by_references(program, &program->functions[function]))
        body->keep = find_signs_of_arithmetic(&lifter);
    /* In a copy this jump would either miss a hook, or pay for a door at each turn of a loop. */
    if (address_must_be_entered(program, body) && jumps_to_own_entry(body))
        lifter_pin(&lifter, PIN_LOOPS_TO_ENTRY);
    return body;
}

typedef struct {
    const Program *program;
    const uint32_t *functions;
    Body **of_function;
} Lifting;

static void lift_one(void *context, size_t index, Worker *worker)
{
    const Lifting *lifting = context;
    const Program *program = lifting->program;
    uint32_t first = lifting->functions[index];
    Body *body = body_lift(program, first, &worker->arena, worker);
    for (uint32_t part = first; part != NO_INDEX; part = program->functions[part].next_part)
        lifting->of_function[part] = body;
}

void program_lift(const Program *program, const bool *wanted, Bodies *bodies, Job *job)
{
    const Function *functions = program->functions;
    if (!bodies->of_function)
        bodies->of_function = ARENA_NEW(job->arena, Body *, program->function_count);
    IndexVec missing = {0};
    for (uint32_t i = 0; i < program->function_count; i++) {
        if (functions[i].parent != NO_INDEX || bodies->of_function[i])
            continue;
        uint32_t part = i;
        while (part != NO_INDEX && !wanted[part])
            part = functions[part].next_part;
        if (part != NO_INDEX)
            VEC_PUSH(job->arena, &missing, i);
    }
    parallel_for(job, missing.count, lift_one,
                 &(Lifting){program, missing.items, bodies->of_function});
    VEC_RELEASE(job->arena, &missing);

    bodies->all.count = 0;
    for (uint32_t i = 0; i < program->function_count; i++)
        if (functions[i].parent == NO_INDEX && bodies->of_function[i])
            VEC_PUSH(job->arena, &bodies->all, bodies->of_function[i]);
}

uint32_t body_block_at(const Body *body, uint64_t address)
{
    size_t after = LOWER_BOUND(body->blocks, body->block_count, address, address + 1);
    if (!after || address - body->blocks[after - 1].address >= body->blocks[after - 1].size)
        return NO_INDEX;
    return (uint32_t)after - 1;
}

const Insn *body_insn_at(const Body *body, uint64_t address)
{
    size_t at = LOWER_BOUND(body->insns, body->insn_count, address, address);
    return at < body->insn_count && body->insns[at].address == address ? &body->insns[at] : NULL;
}

const TableLoad *body_table_load_at(const Body *body, uint64_t address)
{
    size_t at = LOWER_BOUND(body->table_loads, body->table_load_count, site, address);
    return at < body->table_load_count && body->table_loads[at].site == address
               ? &body->table_loads[at]
               : NULL;
}

bool insn_keeps_its_size(const Program *program, const Function *function, const Insn *insn)
{
    /* The copy's address is not known yet, so this assumes a far one: past new code that counters
     * have made several times as large as the old, and past the other new sections. */
    enum { MOST_GROWTH = 6, SLACK = 4 << 20 };
    uint8_t bytes[MAX_ENCODING_SIZE];
    uint64_t furthest = program->image->loaded.end + SLACK
                        + MOST_GROWTH * (program->code.end - program->code.start);
    Encoding copy = {.insn = insn,
                     .bytes = function->code + (insn->address - function->address),
                     .address = align_up(furthest, 16),
                     .target = insn_target(insn)};
    return insn->use == USE_NONE || program->isa->adjust(&copy, bytes);
}
