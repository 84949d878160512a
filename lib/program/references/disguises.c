/* A program may hold the address of a function in disguise. The compiler and the linker fold a
 * constant into it, so that the plain address stands nowhere in the file:
 *
 *     (char *)f - 5                  a bias: the no-ops before f, where a hook will go
 *     (uintptr_t)f + 1               a tag in the low bits
 *     (uintptr_t)f + (5ul << 48)     a tag in the high bits
 *
 * The program can undo that, so such a function counts as one whose address is taken. Every number
 * that may be an address comes here, wherever it was found. */
#include "program/references/collector.h"

enum { MAX_BIAS = 8 };

void collect_disguised_address(Collector *collector, uint64_t function)
{
    collect_restriction(collector, function,
                        (Restriction){.keep = KEEP_NEARBY_POINTER, .is_address_taken = true});
}

static bool may_be_tagged(const Function *function, uint64_t target)
{
    if (target - function->address > MAX_LOW_TAG)
        return false;
    /* The cases of a switch lie close together at the start of a cold part. */
    return function->parent == NO_INDEX || target >= function_range(function).end;
}

/* Beyond a bias, a program may name only the no-ops that were reserved for a hook. */
static bool may_be_biased(const Collector *collector, const Function *function, uint64_t target)
{
    const Program *program = collector->program;
    if (function->address - target <= MAX_BIAS)
        return true;
    Insn insn;
    for (uint64_t at = target; at < function->address; at += insn.size)
        if (!program_decode(program, program->decoders[collector->worker->index], at, &insn)
            || !(insn.traits & INSN_PADDING))
            return false;
    return true;
}

void collect_disguises(Collector *collector, uint64_t number)
{
    const Program *program = collector->program;
    uint64_t target = without_tag(number);
    if (target + MAX_PREFIX_SIZE < program->code.start || target > program->code.end + MAX_LOW_TAG)
        return;
    /* Without relocations, one function's entry may also be a disguise of its neighbour's. */
    if (program->has_relocations && program_function_starting_at(program, number) != NO_INDEX)
        return;
    const Function *end = program->functions + program->function_count;
    const Function *function =
        program->functions + program_function_after(program, target - MIN(target, MAX_LOW_TAG));
    for (; function < end && function->address <= target; function++)
        if (function->address != number && may_be_tagged(function, target))
            collect_disguised_address(collector, function->address);
    if (function < end && function->address - target <= MAX_PREFIX_SIZE
        && may_be_biased(collector, function, target))
        collect_disguised_address(collector, function->address);
}
