#include "verify/shortcuts.h"

#include "support/sort.h"
#include "verify/equivalence.h"

/* A guard must not take itself for the instruction that it guards. */
static bool is_copy_of(const Proof *proof, uint64_t address, uint64_t original)
{
    const Span *span = address_map_find(&proof->map, (NewAddress){address});
    return span && span->kind == SPAN_COPY && span_origin(span, (NewAddress){address}) == original
           && proof_branch_holds(proof, address, original);
}

bool verify_guard(Checker *checker, const Span *span)
{
    const Proof *proof = checker->proof;
    Bytes code = span_rest(proof, span, span->new_address.value);
    Instruction original;
    GuardFields guard;
    if (!proof->machine->decode_guard
        || !proof_decode(checker, proof->input, span->old_address, &original)
        || !proof->machine->decode_guard(code, span->new_address.value, &original, &guard))
        return differs(checker, span->new_address.value, "%s was added",
                       proof_disassemble(checker, proof->output, span->new_address.value));
    proof_mark(proof, MARK_ENTERED, guard.direct, 1);
    bool is_direct_right = guard.direct == guard.expected
                           || (range_contains(proof->old_code, guard.expected)
                               && proof_stands_for(proof, guard.direct, guard.expected));
    return (is_direct_right && is_copy_of(proof, guard.otherwise, original.address)
            && (!original.is_call
                || proof_stands_for(proof, span_end(span), original.address + original.size)))
           || differs(checker, span->new_address.value,
                      "a guard does not lead where %s at " HEX " would",
                      proof_disassemble(checker, proof->input, original.address), original.address);
}

bool proof_table_holds(const Proof *proof, uint64_t address, uint64_t original)
{
    size_t at = LOWER_BOUND(proof->tables.items, proof->tables.count, start, original);
    if (at == proof->tables.count || proof->tables.items[at].start != original
        || proof->tables.items[at].entry_size != 4 || address < proof->input->loaded.end)
        return false;
    for (uint64_t offset = 0; offset < proof->tables.items[at].end - original; offset += 4)
        if (!proof_entry_holds(proof,
                               proof_distance_target(proof->output, address + offset, address),
                               proof_distance_target(proof->input, original + offset, original)))
            return false;
    return true;
}
