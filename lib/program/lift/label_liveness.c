/* A copy that loads an entry of its own table holds a new address in a register:
 *
 *     mov  own_table(,%rax,8), %rax
 *     jmp  *%rax
 *   label:
 *     movzbl (%rbx), %eax              the address is gone, and nothing has seen it
 *
 * The search assumes no calling convention. A call, a return and every other way out of the body
 * count as reading all registers. */
#include "program/lift/label_liveness.h"

/* A handler needs its registers within a few instructions, so a longer search would find little. */
enum { MOST_STEPS = 128 };

typedef struct {
    const Lifter *lifter;
    uint8_t number;
    bool may_jump; /* through the register */
    unsigned steps_left;
} LivenessSearch;

typedef enum { VALUE_KEPT, VALUE_GONE, VALUE_SEEN } Fate;

static Fate fate_at(const LivenessSearch *search, const Block *block, const Insn *insn)
{
    const Lifter *lifter = search->lifter;
    if (insn->traits & INSN_PADDING)
        return VALUE_KEPT;
    const uint8_t *bytes = insn_bytes(lifter->program, block, insn);
    Operation operation = lifter->program->isa->operation(lifter->decoder, insn, bytes);
    if (search->may_jump && insn->flow == FLOW_INDIRECT_JUMP && term_is_register(&operation.right)
        && operation.right.base == search->number)
        return VALUE_GONE;
    if (insn->flow > FLOW_JUMP || insn_is_call(insn) || insn->traits & INSN_SYSTEM_CALL)
        return VALUE_SEEN;
    if (insn->use == USE_CONTROL && !lifter_marks(lifter, insn_target(insn)))
        return VALUE_SEEN;
    bool overwrites = operation.kind == OPERATION_MOVE && operation.result == search->number
                      && !operation.keeps_upper_bytes;
    /* `xor %eax, %eax` names the register, and yet does not depend on it. */
    if (overwrites && term_is_constant(&operation.right))
        return VALUE_GONE;
    McInsn mc;
    decode_with_llvm(lifter->decoder, insn, bytes, &mc);
    if (registers_read(lifter->decoder, &mc) & register_bit(search->number))
        return VALUE_SEEN;
    return overwrites ? VALUE_GONE : VALUE_KEPT;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_STEPS */
static bool stays_unseen(LivenessSearch *search, const Block *block, const Insn *insn)
{
    const Body *body = search->lifter->body;
    const Insn *last = block_last_insn(body, block);
    for (; insn <= last; insn++) {
        if (!search->steps_left)
            return false;
        search->steps_left--;
        Fate fate = fate_at(search, block, insn);
        if (fate != VALUE_KEPT)
            return fate == VALUE_GONE;
    }
    if (block->edge_count < (last->flow == FLOW_BRANCH ? 2 : 1))
        return false;
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
        const Block *next = &body->blocks[body->edges[i].to];
        if (!stays_unseen(search, next, &body->insns[next->first_insn]))
            return false;
    }
    return true;
}

bool load_serves_only_jumps(const Lifter *lifter, const Insn *load, uint8_t result)
{
    const Body *body = lifter->body;
    /* With -fnon-call-exceptions, any instruction may lead to a landing pad. */
    const Fde *fde = lifter->program->functions[body->function].fde;
    if (fde && fde->lsda)
        return false;
    const Block *block = &body->blocks[body_block_at(body, load->address)];
    return stays_unseen(&(LivenessSearch){lifter, result, true, MOST_STEPS}, block, load + 1);
}

bool register_is_dead_at(const Lifter *lifter, uint32_t block, uint8_t number)
{
    const Block *start = &lifter->body->blocks[block];
    return stays_unseen(&(LivenessSearch){lifter, number, false, MOST_STEPS}, start,
                        &lifter->body->insns[start->first_insn]);
}
