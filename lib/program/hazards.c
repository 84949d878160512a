/* Reasons, visible only in a function's instructions, why a copy of it would not behave the same.
 */
#include "program/lifter.h"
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

/* Data that points inside a function is for its indirect jumps. If it has none, or the place is a
 * return address, the data is a table in which something looks the program counter up. */
static void check_pointers(const Lifter *lifter, const Part *part)
{
    const Bitmap *pointed_at = &lifter->program->references->pointed_at;
    Range range = function_range(part->function);
    for (uint64_t at = range.start; (at = bitmap_next(pointed_at, at, range.end)) < range.end;
         at++) {
        if (part->marks[at - range.start] & BLOCK_TABLE_TARGET)
            continue;
        const Insn *insn = body_insn_at(lifter->body, at);
        bool follows_call = insn && insn > lifter->body->insns && insn_is_call(insn - 1);
        if (!lifter->jumps.count || follows_call)
            lifter_pin(lifter, PIN_SIDE_TABLE);
    }
}

/* Type hashes and other prefix data sit just before the entry, and callers find them from there. */
static bool has_prefix_data(const Lifter *lifter)
{
    enum { MAX_GAP = 256 };
    const Program *program = lifter->program;
    uint32_t index = lifter->body->function;
    const Function *function = &program->functions[index];
    if (!index)
        return false;
    const Function *previous = function - 1;
    uint64_t at = function_range(previous).end;
    const Section *section = image_section_at(program->image, function->address);
    if (!section || !range_contains(section_range(section), at))
        return false;
    for (Insn insn; at < function->address; at += insn.size) {
        Bytes gap = {function->code - (function->address - at), function->address - at};
        if (gap.size > MAX_GAP)
            return true;
        if (is_filler(program->isa, gap))
            return false;
        if (!program->isa->decode(lifter->decoder, gap, at, &insn)
            || !(insn.traits & INSN_PADDING || insn.flow == FLOW_JUMP))
            return true;
    }
    return false;
}

static bool is_far(const Program *program, uint64_t address)
{
    enum { MOST_NEW_CODE = 48 << 20 };
    return program->image->loaded.end + MOST_NEW_CODE > address + program->isa->jump_reach;
}

/* A far branch takes a register, which is free only on the way into a function. */
static bool can_branch_far(const Lifter *lifter, uint64_t target)
{
    const Program *program = lifter->program;
    Insn first;
    return program_is_entry(program, target)
           && (!program->isa->checks_landings(program->image)
               || (program->isa->decode(lifter->decoder, image_bytes_from(program->image, target),
                                        target, &first)
                   && first.traits & INSN_LANDING));
}

static void check_reach(const Lifter *lifter)
{
    const Program *program = lifter->program;
    Body *body = lifter->body;
    body->is_far = is_far(program, lifter->parts.items->function->address);
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++) {
        const Insn *last = block_last_insn(body, block);
        bool falls_out = insn_falls_through(last) && !insn_is_call(last)
                         && !(block->flags & BLOCK_PADDING) && !body_insn_at(body, insn_end(last));
        bool cannot_reach = body->is_far && (block->flags & BLOCK_STAYS || falls_out);
        for (const Insn *insn = &body->insns[block->first_insn]; insn <= last; insn++) {
            uint64_t target = insn_target(insn);
            cannot_reach |= insn->use == USE_CONTROL && is_far(program, target)
                            && !lifter_marks(lifter, target) && !can_branch_far(lifter, target);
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
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++)
        for (uint32_t i = 0; i < block->insn_count; i++)
            check_insn(lifter, block, &body->insns[block->first_insn + i]);
    if (!lifter->program->references)
        return;
    VEC_EACH (part, &lifter->parts)
        check_pointers(lifter, part);
    if (is_far(lifter->program, lifter->program->code.start))
        check_reach(lifter);
    body->keeps_address = has_prefix_data(lifter);
}
