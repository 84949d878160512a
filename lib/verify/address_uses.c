/* What the input's code does with the addresses of functions, and with return addresses. Each is
 * followed for a few instructions in a straight line: a sign found there is sure, and finding none
 * proves nothing. */
#include "support/parallel.h"
#include "verify/registers.h"

enum { MOST_STEPS = 24, BATCH_SIZE = 1024 };
enum { READS = 1, COMPUTES = 2 };

static unsigned follow_address(Checker *checker, uint64_t address, RegisterSet held)
{
    const Machine *machine = checker->proof->machine;
    uint64_t offsets[GENERAL_REGISTERS] = {0}; /* of those that are held, from the address */
    unsigned uses = 0;
    /* Past a branch lies the path for a pointer to a virtual member, which does arithmetic. */
    bool has_branched = false;
    Instruction next = {.falls_through = true};
    for (unsigned steps = 0; held && steps < MOST_STEPS && next.falls_through && !next.is_call
                             && proof_decode(checker, checker->proof->input, address, &next);
         steps++, address += next.size) {
        Effect effect = machine->effect(checker->disassembler, &next);
        bool is_used = effect.kind != EFFECT_OTHER && registers_of(&effect.sum) & held;
        bool is_fixed = is_used && effect.sum.index == ABSENT_REGISTER;
        uint64_t offset = is_fixed ? offsets[effect.sum.base] + effect.sum.offset : 0;
        held = registers_kept(checker, &next, held);
        has_branched |= next.aim == AIM_BRANCH;
        if (is_fixed && effect.is_in_memory && !offset)
            uses |= READS;
        if (is_used && effect.kind == EFFECT_SUM && (!is_fixed || offset) && !has_branched)
            uses |= COMPUTES;
        if (is_fixed && !effect.is_in_memory && register_bit(effect.result)
            && (effect.kind == EFFECT_MOVE || effect.kind == EFFECT_SUM)) {
            held |= register_bit(effect.result);
            offsets[effect.result] = offset;
        }
    }
    return uses;
}

static void check_taker(Checker *checker, const FoundReference *taker)
{
    const Proof *proof = checker->proof;
    bool has_moved = proof_marked(proof, MARK_MOVED, taker->target);
    Instruction holders[MOST_READINGS];
    if (taker->holding == HOLDS_PAGE || !proof_marked(proof, MARK_FUNCTION, taker->target)
        || (!has_moved && !proof_has_changed(proof, taker->target, 1)))
        return;
    size_t count = find_holders(checker, taker, holders);
    if (!count || (count > 1 && taker->holding != HOLDS_PC_ADDRESS))
        return;
    Effect effect = proof->machine->effect(checker->disassembler, holders);
    if (effect.kind != EFFECT_SUM)
        return;
    unsigned uses =
        follow_address(checker, holders->address + holders->size, register_bit(effect.result));
    if (uses & READS)
        differs(checker, holders->address, "this reads the code at " HEX ", which has changed",
                taker->target);
    else if (uses & COMPUTES && has_moved)
        differs(checker, holders->address,
                "this computes with the address " HEX ", which has moved", taker->target);
}

static void check_takers(void *context, size_t index, Worker *worker)
{
    const Proof *proof = context;
    size_t end = MIN((index + 1) * BATCH_SIZE, proof->code_pointers.count);
    for (size_t i = index * BATCH_SIZE; i < end; i++)
        check_taker(proof_checker(proof, worker), &proof->code_pointers.items[i]);
}

/* Looks until the stack pointer changes. */
static bool uses_return_address(Checker *checker, uint64_t address)
{
    const Machine *machine = checker->proof->machine;
    RegisterSet stack = register_bit(machine->stack_register);
    if (machine->link_register != ABSENT_REGISTER)
        return follow_address(checker, address, register_bit(machine->link_register)) & READS;
    Instruction next = {.falls_through = true};
    for (unsigned steps = 0; stack && steps < MOST_STEPS / 6 && next.falls_through
                             && proof_decode(checker, checker->proof->input, address, &next);
         steps++) {
        Effect effect = machine->effect(checker->disassembler, &next);
        bool is_at_top =
            effect.is_in_memory && registers_of(&effect.sum) == stack && !effect.sum.offset;
        address += next.size;
        if (is_at_top && effect.kind == EFFECT_BUMP)
            return true;
        if (effect.kind == EFFECT_POP || (is_at_top && effect.kind == EFFECT_MOVE))
            return follow_address(checker, address, register_bit(effect.result)) & READS;
        stack = registers_kept(checker, &next, stack);
    }
    return false;
}

static void check_callees(void *context, size_t index, Worker *worker)
{
    const Proof *proof = context;
    Checker *checker = proof_checker(proof, worker);
    const Range *symbols = proof->symbols.items;
    for (size_t i = index * BATCH_SIZE; i < MIN((index + 1) * BATCH_SIZE, proof->symbols.count);
         i++)
        if ((!i || symbols[i].start != symbols[i - 1].start)
            && proof_marked(proof, MARK_CALLED, symbols[i].start)
            && uses_return_address(checker, symbols[i].start))
            differs(checker, symbols[i].start,
                    "a copy calls this function, which reads or skips what follows its call");
}

void verify_address_uses(const Proof *proof, Job *job)
{
    parallel_for(job, (proof->code_pointers.count + BATCH_SIZE - 1) / BATCH_SIZE, check_takers,
                 (void *)proof);
    parallel_for(job, (proof->symbols.count + BATCH_SIZE - 1) / BATCH_SIZE, check_callees,
                 (void *)proof);
}
