/* A table's dispatch is found from the instruction that takes its address:
 *
 *                                   holds the address     holds an entry
 *     lea    table(%rip), %rdx      rdx
 *     movslq (%rdx,%rdi,4), %rax    rdx                   rax
 *     add    %rdx, %rax             rdx                   rax
 *     jmp    *%rax                                                           found
 *
 * The rewriter goes backwards from the jump and proves what holds on every way there. This goes
 * forwards and asks what may hold on any, so it finds every table that the rewriter may patch. An
 * address that merely lies in a table, such as a biased array base, never reaches a jump. */
#include "verify/registers.h"

enum { MOST_STEPS = 1 << 18 };

RegisterSet registers_kept(Checker *checker, const Instruction *instruction, RegisterSet set)
{
    for (RegisterSet left = set; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        if (checker->proof->machine->writes(checker->disassembler, instruction, number))
            set &= ~register_bit(number);
    }
    return set;
}

size_t find_holders(Checker *checker, const FoundReference *reference,
                    Instruction holders[MOST_READINGS])
{
    const Machine *machine = checker->proof->machine;
    if (machine->alignment > 1)
        return proof_decode(checker, checker->proof->input, reference->site, holders);
    size_t count = 0;
    for (uint64_t start = reference->site - MOST_READINGS; start < reference->site; start++) {
        Instruction *holder = &holders[count];
        if (proof_decode(checker, checker->proof->input, start, holder)
            && start + holder->size
                   == reference->site + (reference->holding == HOLDS_WORD_64 ? 8 : 4)
            && machine->effect(checker->disassembler, holder).sum.offset == reference->target)
            count++;
    }
    return count;
}

typedef struct {
    uint64_t address;
    RegisterSet table, entry;
} Holders;

typedef struct {
    Checker *checker;
    Arena *scratch;
    uint64_t table;
    VEC(Holders) seen;
    IntMap seen_at;
    IndexVec queue;
    Holders at_other_jumps;
} DispatchSearch;

static void visit(DispatchSearch *search, uint64_t address, Holders holders)
{
    if (!(holders.table | holders.entry))
        return;
    uint32_t *index = int_map_slot(search->scratch, &search->seen_at, address);
    if (*index == NO_INDEX) {
        *index = (uint32_t)search->seen.count;
        VEC_PUSH(search->scratch, &search->seen, (Holders){.address = address});
    }
    Holders *known = &search->seen.items[*index];
    if (holders.table & ~known->table || holders.entry & ~known->entry)
        VEC_PUSH(search->scratch, &search->queue, *index);
    known->table |= holders.table;
    known->entry |= holders.entry;
}

/* Returns whether the instruction is the dispatch. */
static bool step(DispatchSearch *search, const Instruction *instruction, Holders before)
{
    Checker *checker = search->checker;
    Effect effect = checker->proof->machine->effect(checker->disassembler, instruction);
    bool is_known = effect.kind != EFFECT_OTHER;
    bool uses_table =
        is_known
        && (registers_of(&effect.sum) & before.table || effect.sum.offset == search->table);
    bool gives_entry = effect.is_in_memory ? uses_table : registers_of(&effect.sum) & before.entry;
    if (effect.kind == EFFECT_JUMP && gives_entry)
        return true;
    Holders after = {
        .table = registers_kept(checker, instruction, before.table),
        .entry = instruction->is_call ? 0 : registers_kept(checker, instruction, before.entry)};
    RegisterSet result = register_bit(effect.result);
    if (effect.kind == EFFECT_MOVE || effect.kind == EFFECT_SUM || effect.kind == EFFECT_ADD) {
        after.entry |= gives_entry ? result : 0;
        after.table |= uses_table && !gives_entry ? result : 0;
    }
    if (instruction->is_indirect_jump)
        search->at_other_jumps.table |= after.table;
    if (instruction->falls_through)
        visit(search, instruction->address + instruction->size, after);
    if (instruction->aim == AIM_JUMP || instruction->aim == AIM_BRANCH)
        visit(search, instruction->target, after);
    return false;
}

static bool run_queue(DispatchSearch *search)
{
    for (size_t i = 0; i < MIN(search->queue.count, MOST_STEPS); i++) {
        Holders holders = search->seen.items[search->queue.items[i]];
        Instruction instruction;
        if (proof_decode(search->checker, search->checker->proof->input, holders.address,
                         &instruction)
            && step(search, &instruction, holders))
            return true;
    }
    search->queue.count = 0;
    return false;
}

/* Another jump may lead to any instruction of its function. */
static void visit_function(DispatchSearch *search, uint64_t address)
{
    const Proof *proof = search->checker->proof;
    Range function = proof_function_at(proof, address);
    Instruction instruction;
    for (uint64_t at = function.start; at < MIN(function.end, function.start + MOST_STEPS);) {
        bool is_decoded = proof_decode(search->checker, proof->input, at, &instruction);
        at += is_decoded ? instruction.size : proof->machine->alignment;
        if (is_decoded && (!instruction.falls_through || instruction.is_call))
            visit(search, at, search->at_other_jumps);
    }
}

bool leads_to_dispatch(Checker *checker, const Instruction *holder, uint64_t table, Arena *scratch)
{
    DispatchSearch search = {checker, scratch, .table = table};
    Effect effect = checker->proof->machine->effect(checker->disassembler, holder);
    /* The low half of an address is added to a register that holds its page. */
    RegisterSet page = effect.sum.offset == table ? 0 : register_bit(effect.sum.base);
    if (step(&search, holder, (Holders){.table = page}) || run_queue(&search))
        return true;
    if (!search.at_other_jumps.table)
        return false;
    visit_function(&search, holder->address);
    return run_queue(&search);
}
