#include "verify/late_calls.h"

#include "verify/equivalence.h"

bool proof_stands_for_inlined(const Checker *checker, uint64_t address, uint64_t original)
{
    const Proof *proof = checker->proof;
    const Span *site = checker->return_site;
    Instruction next;
    if (proof_decode(checker, proof->input, proof_settle(proof, proof->input, original), &next)
        && proof->machine->is_plain_return(&next)
        && proof_stands_for(proof, address, site->old_address + site->old_size))
        return true;

    NewAddress settled = {proof_settle(proof, proof->output, address)};
    const Span *span = address_map_find(&proof->map, settled);
    if (!span || (span->kind != SPAN_COPY && span->new_address.value != settled.value))
        return false;
    proof_mark(proof, MARK_ENTERED, settled.value, 1);
    if (span->is_inlined)
        return address_map_return_site(&proof->map, span) == site
               && proof_are_alike(proof, span_origin(span, settled), original);
    return span->kind == SPAN_LATE_CALL && span->old_address == site->old_address
           && proof_decode_span(checker, span, settled.value, &next)
           && proof_branch_holds(proof, next.target, original);
}

static bool is_old_call(const Checker *checker, const Span *span, Instruction *call)
{
    return proof_decode(checker, checker->proof->input, span->old_address, call)
           && call->flow == FLOW_CALL && call->size == span->old_size;
}

static bool needs_frame(Checker *checker, const Instruction *copy)
{
    if (is_call(copy))
        return true;
    if (!falls_through(copy) && copy->flow != FLOW_JUMP)
        return true; /* it returns, traps, or goes to an unknown place */
    return proof_uses_stack(checker, copy);
}

static bool check_frameless(Checker *checker, const Span *span)
{
    const Proof *proof = checker->proof;
    Instruction copy;
    for (uint64_t address = span->new_address.value; address < span_end(span); address += copy.size)
        if (span->kind > SPAN_PADDING || !proof_decode(checker, proof->output, address, &copy)
            || needs_frame(checker, &copy))
            return differs(checker, address, "%s was inlined, but needs its call",
                           proof_disassemble(checker, proof->output, address));
    return true;
}

bool verify_inlined_copy(Checker *checker, const Fragment *fragment)
{
    const Proof *proof = checker->proof;
    const Span *site = checker->return_site;
    Instruction call;
    if (!is_old_call(checker, site, &call)
        || proof->machine->padding_size(image_bytes_from(proof->output, site->new_address.value))
               != site->new_size
        || !proof_stands_for_inlined(checker, fragment->range.start, call.target))
        return proof_mismatch(checker, fragment->range.start, site->old_address);
    if (proof_marked(proof, MARK_HELD, call.address + call.size))
        return differs(checker, fragment->range.start,
                       "the call at " HEX " was inlined, but data names its return address",
                       call.address);
    proof_mark(proof, MARK_CALLED, call.target, 1);
    proof_mark(proof, MARK_BYPASSED, call.target, 1);
    for (uint32_t i = 0; i < fragment->span_count; i++)
        if (!check_frameless(checker, &proof->map.spans[fragment->first_span + i]))
            return false;
    return true;
}

/* Where the call leads is not checked here, but with each branch that comes to it. */
bool verify_late_call(Checker *checker, const Span *span)
{
    Instruction call, original;
    uint64_t address = span->new_address.value;
    if (!is_old_call(checker, span, &original) || !proof_decode_span(checker, span, address, &call))
        return proof_mismatch(checker, address, span->old_address);
    bool is_same_call = call.size == span->new_size && call.flow == FLOW_CALL
                        && memcmp(call.shape, original.shape, sizeof call.shape) == 0;
    if (!is_same_call)
        return proof_mismatch(checker, address, span->old_address);
    /* It must return to where the old call did. */
    return proof_stands_for(checker->proof, address + call.size, original.address + original.size)
           || proof_mismatch(checker, address, span->old_address);
}

bool verify_link(Checker *checker, const Span *span)
{
    const Proof *proof = checker->proof;
    uint64_t address = span->new_address.value;
    const Span *copy = address_map_find(&proof->map, (NewAddress){address + span->new_size});
    const Span *site = copy && copy->is_inlined ? address_map_return_site(&proof->map, copy) : NULL;
    Instruction link;
    /* An inlined copy of the same call must follow. */
    if (!site || site->old_address != span->old_address)
        return proof_mismatch(checker, address, span->old_address);
    if (!proof_decode(checker, proof->output, address, &link) || link.size != span->new_size)
        return proof_mismatch(checker, address, span->old_address);
    bool sets_return_address =
        link.use == USE_ADDRESS && link.target == span_end(site)
        && proof->machine->writes(checker->disassembler, &link, proof->machine->link_register);
    return sets_return_address || proof_mismatch(checker, address, span->old_address);
}
