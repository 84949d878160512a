/* What the input's code does with the addresses of functions, and with return addresses. Each is
 * followed for a few instructions in a straight line: a sign found there is sure, and finding none
 * proves nothing. */
#include "support/parallel.h"
#include "verify/evidence/registers.h"

/* Compilers use an address within a few instructions of taking it. */
enum { MOST_STEPS = 24, BATCH_SIZE = 1024 };
enum { READS = 1, COMPUTES = 2, PUBLISHES = 4 /* stores it in a global variable */ };

static unsigned follow_address(Checker *checker, uint64_t address, RegisterSet held)
{
    const Machine *machine = checker->proof->machine;
    uint64_t offsets[REGISTER_COUNT] = {0}; /* of those that are held, from the address */
    unsigned uses = 0;
    /* Past a branch lies the path for a pointer to a virtual member, which does arithmetic. */
    bool has_branched = false;
    Instruction next = {.flow = FLOW_NEXT};
    for (unsigned steps = 0; held && steps < MOST_STEPS && falls_through(&next) && !is_call(&next)
                             && proof_decode(checker, checker->proof->input, address, &next);
         steps++, address += next.size) {
        Operation operation = machine->operation(checker->disassembler, &next);
        bool is_store = operation.kind == OPERATION_STORE;
        if (is_store && register_bit(operation.result) & held && !registers_of(&operation.sum))
            uses |= PUBLISHES;
        bool is_used =
            operation.kind != OPERATION_OTHER && !is_store && registers_of(&operation.sum) & held;
        bool is_fixed = is_used && operation.sum.index == NO_REGISTER;
        uint64_t offset = is_fixed ? offsets[operation.sum.base] + operation.sum.offset : 0;
        held = registers_kept(checker, &next, held);
        has_branched |= next.flow == FLOW_BRANCH;
        if (is_fixed && operation.is_in_memory && !offset)
            uses |= READS;
        if (is_used && operation.kind == OPERATION_ADD && (!is_fixed || offset) && !has_branched)
            uses |= COMPUTES;
        if (is_fixed && !operation.is_in_memory && register_bit(operation.result)
            && (operation.kind == OPERATION_MOVE || operation.kind == OPERATION_ADD)) {
            held |= register_bit(operation.result);
            offsets[operation.result] = offset;
        }
    }
    return uses;
}

bool label_escapes(Checker *checker, uint64_t address, unsigned holder)
{
    return follow_address(checker, address, register_bit(holder)) & (READS | PUBLISHES);
}

static void check_taker(Checker *checker, const FoundReference *taker)
{
    const Proof *proof = checker->proof;
    bool has_moved = proof_marked(proof, MARK_MOVED, taker->target);
    Instruction holders[MOST_READINGS];
    if (taker->form == FORM_PAGE)
        return; /* the address is followed from its second half */
    if (!proof_marked(proof, MARK_FUNCTION, taker->target))
        return;
    if (!has_moved && !proof_has_changed(proof, taker->target, 1))
        return; /* neither its address nor its first byte is new */
    size_t count = find_holders(checker, taker, holders);
    if (!count || (count > 1 && taker->form != FORM_PC_ADDRESS))
        return;
    Operation operation = proof->machine->operation(checker->disassembler, holders);
    if (operation.kind != OPERATION_ADD)
        return;
    unsigned uses =
        follow_address(checker, holders->address + holders->size, register_bit(operation.result));
    if (uses & READS)
        differs_for(checker, taker->target, holders->address,
                    "this reads the code at " HEX ", which has changed", taker->target);
    else if (uses & COMPUTES && has_moved)
        differs_for(checker, taker->target, holders->address,
                    "this computes with the address " HEX ", which has moved", taker->target);
}

static void check_takers(void *context, size_t index, Worker *worker)
{
    const Proof *proof = context;
    size_t end = MIN((index + 1) * BATCH_SIZE, proof->code_pointers.count);
    for (size_t i = index * BATCH_SIZE; i < end; i++)
        check_taker(proof_checker(proof, worker), &proof->code_pointers.items[i]);
}

static uint64_t label_held_at(const Proof *proof, uint64_t site)
{
    VEC_EACH (finder, &proof->checkers)
        VEC_EACH (word, &finder->label_words)
            if (word->site == site)
                return word->target;
    return 0;
}

/* Any code can then read the labels, and copy or compare what lies between them. */
static void check_label_taker(Checker *checker, const FoundReference *taker)
{
    const Proof *proof = checker->proof;
    Instruction holders[MOST_READINGS];
    if (proof->input->header->e_type == ET_EXEC)
        return; /* the table may be a switch's, and the address the end of the array before it */
    if (!find_holders(checker, taker, holders))
        return;
    Operation operation = proof->machine->operation(checker->disassembler, holders);
    if (operation.kind == OPERATION_ADD
        && follow_address(checker, holders->address + holders->size, register_bit(operation.result))
               & PUBLISHES)
        differs_for(checker, label_held_at(proof, taker->target), taker->site,
                    "this gives out the table of labels at " HEX ", whose function was copied",
                    taker->target);
}

/* Looks until the stack pointer changes. */
static bool uses_return_address(Checker *checker, uint64_t address)
{
    const Machine *machine = checker->proof->machine;
    RegisterSet stack = register_bit(machine->stack_register);
    if (machine->link_register != NO_REGISTER)
        return follow_address(checker, address, register_bit(machine->link_register)) & READS;
    Instruction next = {.flow = FLOW_NEXT};
    for (unsigned steps = 0; stack && steps < MOST_STEPS / 6 && falls_through(&next)
                             && proof_decode(checker, checker->proof->input, address, &next);
         steps++) {
        Operation operation = machine->operation(checker->disassembler, &next);
        bool is_at_top = operation.is_in_memory && registers_of(&operation.sum) == stack
                         && !operation.sum.offset;
        address += next.size;
        if (is_at_top && operation.kind == OPERATION_INCREMENT)
            return true;
        if (operation.kind == OPERATION_POP || (is_at_top && operation.kind == OPERATION_MOVE))
            return follow_address(checker, address, register_bit(operation.result)) & READS;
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
    VEC_EACH (finder, &proof->checkers) {
        VEC_EACH (taker, &finder->label_takers)
            check_label_taker(proof_own_checker(proof), taker);
    }
    parallel_for(job, (proof->code_pointers.count + BATCH_SIZE - 1) / BATCH_SIZE, check_takers,
                 (void *)proof);
    parallel_for(job, (proof->symbols.count + BATCH_SIZE - 1) / BATCH_SIZE, check_callees,
                 (void *)proof);
}
