/* Pointers lead to a function's old entry, so that is where a door matters most. But on x86-64 a
 * jump takes five bytes, and a function usually starts with shorter instructions:
 *
 *     f:  push %rbp            1 byte
 *         mov  %rsp, %rbp      3 bytes         becomes       f:  jmp f'
 *         push %rbx            1 byte
 *
 * That is right only if nothing ever arrives at the second or third instruction. What merely looks
 * like a function gives no such promise: the cold part of a switch has a case every few bytes. So a
 * door covers several instructions only if
 *
 *   - a symbol, a call or a pointer proves that this is a function's entry;
 *   - it does not start with no-ops, after which a hook would go on;
 *   - no symbol, branch, table or landing pad leads under it;
 *   - the function has no indirect jump. Any might be a `goto *` to a label that nothing names, and
 *     where a table is found, its length is still a guess;
 *   - no bytes of the file, read as an address or a distance, lead under it.
 *
 * Otherwise the old code runs on to the first instruction that is long enough for a door. */
#include "emit/entry_doors.h"

#include "emit/assembly.h"
#include "program/addresses.h"
#include "program/references.h"
#include "support/parallel.h"

static void note_calls(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const EntryDoors *doors = context;
    const Body *body = doors->bodies->all.items[index];
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++)
        for (const Insn *insn = &body->insns[block->first_insn];
             block->flags & BLOCK_PROVED && insn <= block_last_insn(body, block); insn++)
            if (insn->flow == FLOW_CALL)
                bitmap_add(&doors->is_called,
                           program_function_starting_at(doors->program, insn_target(insn)));
}

EntryDoors entry_doors_prepare(const Program *program, const Bodies *bodies, Job *job)
{
    EntryDoors doors = {program, bodies,
                        bitmap_create(job->arena, (Range){0, program->function_count})};
    bool has_unnamed = false;
    VEC_EACH (body, &bodies->all)
        has_unnamed |= function_is_unnamed(&program->functions[(*body)->function]);
    if (has_unnamed)
        parallel_for(job, bodies->all.count, note_calls, &doors);
    return doors;
}

static bool is_proved_entry(const EntryDoors *doors, uint32_t index)
{
    const Function *function = &doors->program->functions[index];
    if (function->is_continuation)
        return false;
    return function->symbol != NO_INDEX || function->is_pointed_at
           || bitmap_has(&doors->is_called, index);
}

static bool body_branches_into(const Body *body, Range targets)
{
    for (const Insn *insn = body->insns; insn < body->insns + body->insn_count; insn++)
        if (insn->use == USE_CONTROL && range_contains(targets, insn_target(insn)))
            return true;
    return false;
}

/* Where every call and pointer has been turned to the copy, a door is not worth decoding for. */
static bool is_worth_decoding_for(const Program *program, const Body *body)
{
    const Function *function = &program->functions[body->function];
    return !program->has_relocations
           || ((function->is_address_taken || function->is_exported)
               && address_kept(program, body, function));
}

/* Short branches from the code around have no relocations, and are too common to find by their
 * bytes alone: where the bytes allow one, its function is decoded. */
static bool neighbour_branches_into(const EntryDoors *doors, const Body *own, Range targets,
                                    Worker *worker)
{
    const Program *program = doors->program;
    uint64_t reach = program->isa->short_reach;
    Range near = {targets.start - MIN(reach, targets.start - program->code.start),
                  MIN(targets.end + reach, program->code.end)};
    for (uint64_t at = near.start; at < near.end;) {
        uint32_t other = program_function_after(program, at);
        Range range = other < program->function_count ? function_range(&program->functions[other])
                                                      : (Range){near.end, near.end};
        Range stretch = {at, MIN(near.end, range.start > at ? range.start : range.end)};
        Bytes code = image_bytes_from(program->image, at);
        code.size = MIN(code.size, stretch.end - at);
        at = stretch.end;
        bool is_function = range.start <= stretch.start;
        const Body *body = is_function ? doors->bodies->of_function[other] : NULL;
        if (body == own || !program->isa->may_branch_short(code, stretch.start, targets))
            continue;
        if (!body && is_function && is_worth_decoding_for(program, own))
            body = body_lift(program, other, &worker->scratch, worker);
        if (!body || body->has_data || !body->insn_count || body_branches_into(body, targets))
            return true;
    }
    return false;
}

/* Whether the bytes from the end of a tiny function up to `end` are only padding. */
static bool is_followed_by_padding(const Program *program, uint32_t index, uint64_t end,
                                   const Worker *worker)
{
    const Function *function = &program->functions[index];
    uint64_t start = function_range(function).end;
    const Section *section = image_section_at(program->image, function->address);
    if (!section || end > section_range(section).end)
        return false;
    const Function *next = index + 1 < program->function_count ? function + 1 : NULL;
    if (next && end > next->address)
        return false;
    if (next && next->is_address_taken)
        return false; /* its hook may use the no-ops before it, of which a compiler reserves any
                         number */
    uint64_t limit = section_range(section).end;
    Insn insn;
    for (uint64_t at = start; at < end; at += insn.size) {
        const uint8_t *bytes = function->code + (at - function->address);
        if (bytes[0] && is_filler(program->isa, (Bytes){bytes, end - at}))
            return true;
        if (!program->isa->decode(program->decoders[worker->index], (Bytes){bytes, limit - at}, at,
                                  &insn)
            || !(insn.traits & INSN_PADDING))
            return false;
    }
    return true;
}

/* A block that was not copied is where the copy of the one before it goes on. */
static bool covered_blocks_are_dead(const Program *program, const Body *body,
                                    const NewAddress *copies, uint64_t end)
{
    const uint32_t ways_in = BLOCK_ENTERED | BLOCK_TABLE_TARGET | BLOCK_LANDING_PAD | BLOCK_STAYS;
    for (size_t i = body->entry + 1; i < body->block_count && body->blocks[i].address < end; i++) {
        const Block *block = &body->blocks[i];
        Bytes bytes = {insn_bytes(program, block, &body->insns[block->first_insn]), block->size};
        if (block->flags & BLOCK_PADDING)
            continue;
        if (block->flags & ways_in)
            return false;
        bool is_copied = block->flags & BLOCK_PROVED && (!copies || copies[i].value);
        bool is_trap_padding =
            !(block->flags & BLOCK_PROVED) && bytes.data[0] && is_filler(program->isa, bytes);
        if (!is_copied && !is_trap_padding)
            return false;
    }
    return true;
}

static bool may_cover_several(const EntryDoors *doors, const Body *body, const NewAddress *copies,
                              Range inside, Worker *worker)
{
    const Program *program = doors->program;
    if (!is_proved_entry(doors, body->function) || body->computes_jumps || body->has_indirect_jump)
        return false;
    if (bitmap_next(&program->references->maybe_entered, inside.start, inside.end) < inside.end)
        return false;
    if (!covered_blocks_are_dead(program, body, copies, inside.end))
        return false;
    const Block *entry = &body->blocks[body->entry];
    if (inside.end > entry->address + entry->size && body_branches_into(body, inside))
        return false;
    return !neighbour_branches_into(doors, body, inside, worker);
}

/* A door goes after a landing mark, which indirect calls need. NULL if there is no place for one.
 */
static const Insn *first_replaceable(const Body *body)
{
    const Block *entry = &body->blocks[body->entry];
    const Insn *first = &body->insns[entry->first_insn];
    if (first->traits & INSN_LANDING) {
        /* A landing mark that also signs the return address must run just once. */
        if (first->traits != INSN_LANDING || entry->insn_count == 1)
            return NULL;
        first++;
    }
    /* A second mark is that of a label, which a computed jump may need. */
    return first->traits & (INSN_SKIPPABLE_PREFIX | INSN_LANDING) ? NULL : first;
}

Range entry_door_cover(const EntryDoors *doors, const Body *body, const NewAddress *copies,
                       Worker *worker)
{
    const Program *program = doors->program;
    const Insn *first = first_replaceable(body), *last = first;
    if (!first || !patch_is_in_one_page(first->address, program->isa->door_size))
        return (Range){0};
    Range own = function_range(&program->functions[body->function]);
    uint64_t end = first->address + program->isa->door_size;
    while (insn_end(last) < end && last + 1 < body->insns + body->insn_count
           && last[1].address == insn_end(last) && insn_end(last) < own.end)
        last++;
    Range inside = {first->address + 1, MAX(end, insn_end(last))};
    bool is_short = insn_end(last) < end;
    if (is_short && insn_end(last) != own.end)
        return (Range){0}; /* a door may reach past the instructions only at the function's end */
    if (is_short && (insn_falls_through(last) || last->flow == FLOW_TRAP))
        return (Range){0}; /* control may go on to the bytes that follow */
    if (is_short && !is_followed_by_padding(program, body->function, end, worker))
        return (Range){0};
    if (bitmap_next(&program->references->entered, inside.start, inside.end) < inside.end)
        return (Range){0};
    if (last != first && first->traits & INSN_PADDING)
        return (Range){0};
    if ((last != first || is_short) && !may_cover_several(doors, body, copies, inside, worker))
        return (Range){0};
    return (Range){first->address, inside.end};
}
