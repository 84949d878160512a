/* A table's dispatch is found from the instruction that takes its address:
 *
 *                                   table     entry     target
 *     lea    table(%rip), %rdx      rdx
 *     movslq (%rdx,%rdi,4), %rax    rdx       rax
 *     add    %rdx, %rax             rdx                 rax
 *     jmp    *%rax                                               found
 *
 * The rewriter goes backwards from the jump and proves what holds on every way there. This goes
 * forwards and asks what may hold on any, so it finds every table that the rewriter may patch. An
 * address that merely lies in a table, such as a biased array base, never reaches a jump. */
#include "verify/evidence/registers.h"

/* Instructions that a search visits. A compiler takes a table's address at most a loop's length
 * before its jump; the larger limit is for the largest interpreters. */
enum { MOST_STEPS_NEARBY = 256, MOST_STEPS = 1 << 18 };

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
    size_t count = 0;
    for (uint64_t start = reference->site - machine->last_field;
         start <= reference->site - machine->first_field; start++)
        if (proof_decode(checker, checker->proof->input, start, &holders[count])
            && machine->holds(checker->disassembler, &holders[count], reference))
            count++;
    return count;
}

/* What a register may hold. */
enum { TABLE, PLACE_IN_TABLE, ENTRY, TARGET, ROLE_COUNT };

typedef struct {
    uint64_t address;
    RegisterSet of[ROLE_COUNT];
} Holders;

typedef struct {
    Checker *checker;
    Arena *scratch;
    const DispatchTable *table;
    SearchReach reach;
    VEC(Holders) seen;
    IntMap seen_at;
    IndexVec queue;
    Holders at_other_jumps;
} DispatchSearch;

static bool holds_nothing(const Holders *holders)
{
    return !(holders->of[TABLE] | holders->of[PLACE_IN_TABLE] | holders->of[ENTRY]
             | holders->of[TARGET]);
}

static void visit(DispatchSearch *search, uint64_t address, Holders holders)
{
    if (holds_nothing(&holders))
        return;
    uint32_t *index = int_map_slot(search->scratch, &search->seen_at, address);
    if (*index == NO_INDEX) {
        *index = (uint32_t)search->seen.count;
        VEC_PUSH(search->scratch, &search->seen, (Holders){.address = address});
    }
    Holders *known = &search->seen.items[*index];
    RegisterSet news = 0;
    for (unsigned role = 0; role < ROLE_COUNT; role++) {
        news |= holders.of[role] & ~known->of[role];
        known->of[role] |= holders.of[role];
    }
    if (news)
        VEC_PUSH(search->scratch, &search->queue, *index);
}

/* A bit for each role that the value of an operation may have. */
static unsigned roles_of(const DispatchTable *table, const Operation *operation,
                         const Holders *before)
{
    RegisterSet used = registers_of(&operation->sum);
    unsigned roles = (operation->sum.offset == table->start) << TABLE;
    for (unsigned role = 0; role < ROLE_COUNT; role++)
        roles |= (unsigned)!!(used & before->of[role]) << role;
    bool is_in_table = roles & (1 << TABLE | 1 << PLACE_IN_TABLE);
    if (operation->is_in_memory)
        return is_in_table << (table->entry_size == 8 ? TARGET : ENTRY);
    unsigned terms = (unsigned)__builtin_popcount(used) + (operation->sum.offset != 0);
    if (terms == 1)
        return roles;
    return terms == 2 && roles & 1 << TABLE && roles & 1 << ENTRY ? 1 << TARGET
                                                                  : is_in_table << PLACE_IN_TABLE;
}

/* Returns whether the instruction is the dispatch. */
static bool step(DispatchSearch *search, const Instruction *instruction, Operation operation,
                 Holders before)
{
    unsigned roles =
        operation.kind == OPERATION_OTHER ? 0 : roles_of(search->table, &operation, &before);
    if (operation.kind == OPERATION_TRANSFER && roles & 1 << TARGET)
        return true;
    bool gives = operation.kind == OPERATION_MOVE || operation.kind == OPERATION_ADD;
    Holders after = {0};
    for (unsigned role = 0; role < ROLE_COUNT; role++) {
        after.of[role] = registers_kept(search->checker, instruction, before.of[role]);
        /* gcc may keep any of them in any register across a call to a function that it has seen.
         * Only a table's address is kept so often that the short search allows for it. */
        if (role != TABLE && is_call(instruction) && search->reach == SEARCH_NEARBY)
            after.of[role] &= search->checker->proof->machine->preserved_registers;
        after.of[role] |= gives && roles >> role & 1 ? register_bit(operation.result) : 0;
        if (instruction->flow == FLOW_INDIRECT_JUMP)
            search->at_other_jumps.of[role] |= after.of[role];
    }
    if (falls_through(instruction))
        visit(search, instruction->address + instruction->size, after);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        visit(search, instruction->target, after);
    return false;
}

static Operation operation_of(const Checker *checker, const Instruction *instruction)
{
    return checker->proof->machine->operation(checker->disassembler, instruction);
}

static bool run_queue(DispatchSearch *search)
{
    size_t most_steps = search->reach == SEARCH_NEARBY ? MOST_STEPS_NEARBY : MOST_STEPS;
    for (size_t i = 0; i < MIN(search->queue.count, most_steps); i++) {
        Holders holders = search->seen.items[search->queue.items[i]];
        Instruction instruction;
        if (proof_decode(search->checker, search->checker->proof->input, holders.address,
                         &instruction)
            && step(search, &instruction, operation_of(search->checker, &instruction), holders))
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
        if (is_decoded && (!falls_through(&instruction) || is_call(&instruction)))
            visit(search, at, search->at_other_jumps);
    }
}

bool leads_to_dispatch(Checker *checker, const Instruction *holder, const DispatchTable *table,
                       SearchReach reach, Arena *scratch)
{
    DispatchSearch search = {checker, scratch, .table = table, .reach = reach};
    Operation operation = operation_of(checker, holder);
    /* The low half of an address is added to a register that holds its page. */
    if (operation.sum.offset != table->start)
        operation.sum = (LinearSum){table->start, NO_REGISTER, NO_REGISTER};
    if (step(&search, holder, operation, (Holders){0}) || run_queue(&search))
        return true;
    if (reach == SEARCH_NEARBY || holds_nothing(&search.at_other_jumps))
        return false;
    visit_function(&search, holder->address);
    return run_queue(&search);
}
