/* Reasons, visible only in a function's instructions, why a copy of it would not behave the same.
 */
#include "program/functions/runtimes.h"
#include "program/lift/lifter.h"
#include "program/references.h"

static bool is_proved_code(const Body *body, uint64_t address)
{
    uint32_t block = body_block_at(body, address);
    return block != NO_INDEX && body->blocks[block].flags & BLOCK_PROVED;
}

static void check_insn(const Lifter *lifter, const Block *block, const Insn *insn)
{
    Body *body = lifter->body;
    bool is_proved = block->flags & BLOCK_PROVED;
    if (is_proved && insn->traits & INSN_UNMOVABLE)
        lifter_pin(lifter, PIN_OWN_ADDRESS);
    const uint16_t *marks = insn->use == USE_NONE ? NULL : lifter_marks(lifter, insn_target(insn));
    if (!marks || insn->use == USE_PAGE)
        return;
    if (insn->use == USE_CONTROL && !(*marks & MARK_INSN)) {
        body->has_data = true;
        if (is_proved)
            lifter_pin(lifter, PIN_UNDECODABLE);
    }
    /* A call into its own middle is a way to learn the program counter. */
    if (is_proved && insn->flow == FLOW_CALL && !(*marks & BLOCK_FUNCTION_START))
        lifter_pin(lifter, PIN_OWN_ADDRESS);
    if (is_proved && insn->use == USE_MEMORY) {
        body->has_data = true;
        if (is_proved_code(body, insn_target(insn)))
            lifter_pin(lifter, PIN_READ_AS_DATA);
    }
}

/* A label on a return address is there to be compared with one, as load hardening does, unless
 * it is a function of its own that only passes control on. */
static bool names_return_address(const Body *body, const Block *block)
{
    const Insn *first = &body->insns[block->first_insn];
    if ((block->flags & (BLOCK_ADDRESS_TAKEN | BLOCK_TABLE_TARGET)) != BLOCK_ADDRESS_TAKEN
        || !block->first_insn || !insn_is_call(first - 1) || insn_end(first - 1) != first->address)
        return false;
    while (first < block_last_insn(body, block) && first->traits & (INSN_LANDING | INSN_PADDING))
        first++;
    return first->flow != FLOW_JUMP || block->edge_count;
}

static void check_reads(const Lifter *lifter, const Part *part)
{
    const Bitmap *read = &lifter->program->references->read;
    Range range = function_range(part->function);
    for (uint64_t at = range.start; (at = bitmap_next(read, at, range.end)) < range.end; at++)
        if (is_proved_code(lifter->body, at))
            lifter_pin(lifter, PIN_READ_AS_DATA);
}

/* No-ops at an entry whose address is known are there to be patched at run time, unless they align
 * a loop. One instruction's worth is what a linker leaves when it relaxes. */
static bool has_patch_site(const Lifter *lifter)
{
    const Body *body = lifter->body;
    const Function *function = &lifter->program->functions[body->function];
    if (body->entry == NO_INDEX
        || !bitmap_has(&lifter->program->references->named, function->address))
        return false;
    const Insn *insn = &body->insns[body->blocks[body->entry].first_insn];
    const Insn *last = block_last_insn(body, &body->blocks[body->entry]);
    insn += insn < last && insn->traits & INSN_LANDING;
    uint64_t start = insn->address;
    while (insn < last && insn->traits & INSN_PADDING)
        insn++;
    return !(insn->traits & INSN_PADDING) && insn->address - start > FIELD_SIZE;
}

static bool takes_own_address(const Lifter *lifter, const Part *part)
{
    const Program *program = lifter->program;
    ReferenceVec takers =
        references_within(&program->references->takers, function_range(part->function));
    VEC_EACH (taker, &takers) {
        uint64_t taken = reference_target(taker);
        if (taker->form == FORM_MEMORY)
            taken = program_pointer_at(program, program->references, taken);
        if (taken == program->functions[lifter->body->function].address)
            return true;
    }
    /* The scan for takers knows only the usual opcodes. */
    for (uint32_t i = part->first_insn; i < part->end_insn; i++) {
        const Insn *insn = &lifter->insns.items[i];
        if (insn->use == USE_MEMORY && insn->flow == FLOW_NEXT
            && program_pointer_at(program, program->references, insn_target(insn))
                   == program->functions[lifter->body->function].address)
            return true;
    }
    return false;
}

/* A program may ask the unwinder where the function of a frame starts, and compare the answer with
 * a pointer. For a frame in a copy, the answer is the start of the copy's fragment. */
static bool may_be_looked_up(const Lifter *lifter)
{
    const Program *program = lifter->program;
    if (program->lookups == LOOKS_UP_ANY_POINTER)
        return program->functions[lifter->body->function].is_address_taken;
    VEC_EACH (part, &lifter->parts)
        if (program->lookups == LOOKS_UP_OWN_ADDRESS && takes_own_address(lifter, part))
            return true;
    return false;
}

static void check_reach(const Lifter *lifter)
{
    const Program *program = lifter->program;
    Body *body = lifter->body;
    body->is_far = program_is_far(program, lifter->parts.items->function->address);
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++) {
        const Insn *last = block_last_insn(body, block);
        bool falls_out = insn_falls_through(last) && !insn_is_call(last)
                         && !(block->flags & BLOCK_PADDING) && !body_insn_at(body, insn_end(last));
        /* A signal handler may resume after a trap, at code that has no copy. */
        bool may_return_to_old_code =
            block->flags & BLOCK_STAYS || falls_out || last->flow == FLOW_TRAP;
        bool cannot_reach = body->is_far && may_return_to_old_code;
        for (const Insn *insn = &body->insns[block->first_insn]; insn <= last; insn++) {
            uint64_t target = insn_target(insn);
            /* Even a call of the function itself may have to go through its old entry. */
            bool leaves_copy =
                insn->use == USE_CONTROL && (insn_is_call(insn) || !lifter_marks(lifter, target));
            cannot_reach |= leaves_copy && program_is_far(program, target)
                            && !program_allows_far_branch(program, insn, target);
        }
        if (cannot_reach)
            lifter_pin(lifter, PIN_OUT_OF_REACH);
    }
}

void find_hazards(const Lifter *lifter)
{
    Body *body = lifter->body;
    if (body->entry == NO_INDEX)
        lifter_pin(lifter, PIN_UNDECODABLE);
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++) {
        if (names_return_address(body, block))
            lifter_pin(lifter, PIN_OWN_ADDRESS);
        for (uint32_t i = 0; i < block->insn_count; i++)
            check_insn(lifter, block, &body->insns[block->first_insn + i]);
    }
    if (!lifter->program->references)
        return;
    VEC_EACH (part, &lifter->parts)
        check_reads(lifter, part);
    if (has_patch_site(lifter))
        lifter_pin(lifter, PIN_PATCH_SITE);
    if (may_be_looked_up(lifter))
        lifter_pin(lifter, PIN_LOOKED_UP);
    if (program_is_far(lifter->program, lifter->program->code.start))
        check_reach(lifter);
}
