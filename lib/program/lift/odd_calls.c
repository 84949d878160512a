/* Calls that may not simply return to the next instruction.
 *
 *     bl    fetch                  call  __morestack
 *     .word 41                     ret
 *     add   w0, w0, #1             ...the function's body, which __morestack calls
 *
 * In a copy, other bytes would follow the call. The callee may show this, and then the caller is
 * pinned. Where the callee cannot be seen, the caller shows it by what follows the call: data, or
 * one instruction and then code that nothing leads to, or a return. Such a call stays in place,
 * with that instruction, so that the return address is the old one and the old bytes follow it. */
#include "program/lift/lifter.h"
#include "program/tracer.h"

static bool precedes_unreached_code(const Lifter *lifter, const Part *part, uint32_t index)
{
    const unsigned ways_in = BLOCK_LANDING_PAD | BLOCK_TABLE_TARGET | BLOCK_ENTERED;
    const Insn *insns = lifter->insns.items;
    uint32_t next = index + 1;
    while (next < part->end_insn && insns[next].traits & INSN_PADDING)
        next++;
    if (insn_falls_through(&insns[index]))
        return false;
    if (next >= part->end_insn || insns[next].flow == FLOW_TRAP)
        return false; /* no code follows */
    if (*lifter_marks(lifter, insns[next].address) & ways_in)
        return false;
    return lifter_is_unreached(lifter, next);
}

/* The large code model calls __morestack through a pointer, and a branch leads to the body too. Any
 * other call would be followed by an epilogue, since it needs an aligned stack. */
static bool may_extend_stack(const Insn *call)
{
    return call->flow == FLOW_INDIRECT_CALL && call[1].flow == FLOW_RETURN;
}

/* Only at the old return address does a backtrace find the record just when it did before. */
static bool is_unwound_only_in_place(const Program *program, const Function *function)
{
    if (!function->fde || !fde_may_be_unregistered(&program->frames, function->fde))
        return false;
    Range records = section_range(program->frames.section);
    return bitmap_next(&program->references->named, records.start, records.end) < records.end;
}

/* longjmp comes back by an indirect branch, and needs its mark at the very return address. */
static bool may_return_twice(const Program *program, const Insn *call)
{
    return program->checks_landings && call[1].traits & INSN_LANDING;
}

static void check_call(const Lifter *lifter, const Part *part, uint32_t index)
{
    const Insn *call = &lifter->insns.items[index];
    ReturnUse use = call->flow == FLOW_CALL
                        ? callee_return_use(lifter->program, lifter->decoder, insn_target(call))
                        : RETURN_PLAIN;
    if (use == RETURN_ODD)
        lifter_pin(lifter, PIN_RETURN_ADDRESS);
    if (use == RETURN_ORDERED || is_unwound_only_in_place(lifter->program, part->function))
        lifter_leave_in_place(lifter, call); /* so the return address keeps its value */
    if (insn_end(call) == function_range(part->function).end)
        return;
    if (index + 1 == part->end_insn || call[1].address != insn_end(call)
        || may_return_twice(lifter->program, call)) {
        lifter_leave_in_place(lifter, call);
    } else if (may_extend_stack(call) || precedes_unreached_code(lifter, part, index + 1)) {
        lifter_leave_in_place(lifter, call);
        lifter_leave_in_place(lifter, call + 1);
    }
}

void mark_odd_calls(const Lifter *lifter)
{
    VEC_EACH (part, &lifter->parts)
        for (uint32_t i = part->first_insn; i < part->end_insn; i++)
            if (insn_is_call(&lifter->insns.items[i]))
                check_call(lifter, part, i);
}
