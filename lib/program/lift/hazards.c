/* Reasons, visible only in a function's instructions, why a copy of it would not behave the same.
 */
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

static bool is_only_padding(const Lifter *lifter, Range gap, const uint8_t *end)
{
    enum { MAX_GAP = 256 };
    const Isa *isa = lifter->program->isa;
    for (Insn insn; gap.start < gap.end; gap.start += insn.size) {
        Bytes bytes = {end - (gap.end - gap.start), gap.end - gap.start};
        if (bytes.size > MAX_GAP)
            return false;
        if (is_filler(isa, bytes))
            return true;
        if (!isa->decode(lifter->decoder, bytes, gap.start, &insn)
            || !(insn.traits & INSN_PADDING
                 || (insn.flow == FLOW_JUMP && insn_target(&insn) == gap.end)))
            return false;
    }
    return true;
}

/* A symbol may take in the prefix of the next function: kCFI gives each one a symbol, and one with
 * no stated size is taken to reach the next. */
static uint64_t end_of_code(const Lifter *lifter, const Function *function)
{
    enum { MAX_PREFIX_SIZE = 64 };
    const Program *program = lifter->program;
    Range range = function_range(function);
    if (function->fde || function->symbol == NO_INDEX
        || (program->symbols->items[function->symbol].st_size > MAX_PREFIX_SIZE))
        return range.end;
    uint64_t end = range.start;
    Insn insn;
    for (size_t at = 0;
         at < function->size
         && program->isa->decode(lifter->decoder, (Bytes){function->code + at, function->size - at},
                                 range.start + at, &insn);
         at += insn.size)
        end = insn.flow == FLOW_NEXT ? end : insn_end(&insn);
    return end;
}

/* Type hashes and other prefix data sit just before the entry, and callers find them from there. */
static bool has_prefix_data(const Lifter *lifter)
{
    const Program *program = lifter->program;
    const Function *function = &program->functions[lifter->body->function];
    const Section *section = image_section_at(program->image, function->address);
    if (!section)
        return false;
    Range gap = {section_range(section).start, function->address};
    const Function *previous = lifter->body->function ? function - 1 : NULL;
    if (previous && previous->address >= gap.start)
        gap.start = end_of_code(lifter, previous);
    return !is_only_padding(lifter, gap, function->code);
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
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++) {
        if (names_return_address(body, block))
            lifter_pin(lifter, PIN_OWN_ADDRESS);
        for (uint32_t i = 0; i < block->insn_count; i++)
            check_insn(lifter, block, &body->insns[block->first_insn + i]);
    }
    if (!lifter->program->references)
        return;
    VEC_EACH (part, &lifter->parts)
        check_pointers(lifter, part);
    if (is_far(lifter->program, lifter->program->code.start))
        check_reach(lifter);
    body->keeps_address = has_prefix_data(lifter);
}
