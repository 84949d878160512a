/* New code: each instruction does what the old one that the map names did, and so do its
 * successors. */
#include "support/parallel.h"
#include "support/sort.h"
#include "support/text.h"
#include "verify/equivalence.h"
#include "verify/evidence/registers.h"
#include "verify/late_calls.h"
#include "verify/own_tables.h"
#include "verify/stubs.h"

static void count_instruction(Checker *checker, uint64_t address)
{
    proof_mark(checker->proof, MARK_CHECKED, address, 1);
    checker->tallies[TALLY_INSTRUCTIONS]++;
}

static bool check_successor(Checker *checker, const Instruction *instruction, uint64_t original)
{
    uint64_t next = instruction->address + instruction->size;
    return !falls_through(instruction) || proof_leads_to(checker, next, original)
           || differs(checker, instruction->address, "what follows %s does not stand for " HEX,
                      proof_disassemble(checker, checker->proof->output, instruction->address),
                      original);
}

/* An instruction with a relocated pointer to code may differ in just that field. */
static bool compare_with_pointer(Checker *checker, const Instruction *original, uint64_t address,
                                 const FoundReference *reference)
{
    const uint8_t *before = image_bytes_from(checker->proof->input, original->address).data;
    const uint8_t *after = image_bytes_from(checker->proof->output, address).data;
    size_t field = reference->site - original->address;
    size_t rest = field + reference_size(reference);
    Instruction copy;
    if (rest > original->size || !proof_decode(checker, checker->proof->output, address, &copy)
        || !proof_field_holds(checker, reference, address + field))
        return proof_mismatch(checker, address, original->address);
    if (original->use == USE_MEMORY) {
        before = original->shape;
        after = copy.shape;
    }
    if (memcmp(before, after, field) != 0
        || memcmp(before + rest, after + rest, original->size - rest) != 0)
        return proof_mismatch(checker, address, original->address);
    if (original->use == USE_MEMORY && copy.target != original->target)
        return proof_mismatch(checker, address, original->address);
    return true;
}

/* The relocated pointer to code in an instruction, where decoding alone would not see it. */
static const FoundReference *pointer_in(const Proof *proof, const Instruction *original,
                                        size_t *cursor)
{
    const FoundReference *all = proof->code_pointers.items;
    while (*cursor < proof->code_pointers.count && all[*cursor].site < original->address)
        ++*cursor;
    if (*cursor == proof->code_pointers.count || original->use == USE_ADDRESS
        || all[*cursor].site >= original->address + original->size)
        return NULL;
    return all[*cursor].form == FORM_FIXED ? NULL : &all[*cursor];
}

static bool compare_copy(Checker *checker, const Instruction *original, Bytes code,
                         uint64_t address)
{
    if (original->use == USE_NONE)
        return memcmp(code.data, original->shape, original->size) == 0
               || proof_mismatch(checker, address, original->address);
    Instruction copy;
    uint64_t next;
    if (!checker->proof->machine->decode(checker->disassembler, code, address, &copy)
        || memcmp(copy.shape, original->shape, sizeof copy.shape) != 0)
        return proof_mismatch(checker, address, original->address);
    if (original->flow == FLOW_JUMP && !proof_leads_to(checker, address, original->address))
        return proof_mismatch(checker, address, original->address);
    return proof_compare(checker, &copy, original, &next);
}

/* __morestack takes its arguments in registers that other calls do not, and calls what lies past
 * the return that follows its call. */
static bool calls_for_more_stack(Checker *checker, const Instruction *before, uint64_t next)
{
    const Machine *machine = checker->proof->machine;
    if (machine->split_stack_register == NO_REGISTER || !before->size)
        return false;
    if (!machine->writes(checker->disassembler, before, machine->split_stack_register))
        return false;
    /* It gets a size there. A retpoline gets its target in the same register. */
    Operation operation = machine->operation(checker->disassembler, before);
    if (operation.is_in_memory
        || registers_of(&operation.sum) & ~register_bit(machine->split_stack_register))
        return false;
    Instruction after;
    return proof_decode(checker, checker->proof->input, next, &after)
           && machine->is_plain_return(&after);
}

/* Directly, or from a GOT slot. */
static bool takes_own_address(const Proof *proof, const Instruction *original)
{
    if (original->flow != FLOW_NEXT
        || (original->use != USE_ADDRESS && original->use != USE_MEMORY))
        return false;
    uint64_t taken = original->use == USE_MEMORY ? proof_read(proof->input, original->target, 8)
                                                 : original->target;
    return proof_is_code(proof, taken)
           && proof_function_at(proof, original->address).start == taken;
}

/* A relocated word is surely a place, and may end a range that the instruction before lies in. A
 * mere number is mostly chance, and it is enough that the instruction which it names stays. */
static bool runs_into_side_table(const Proof *proof, const Instruction *original, uint64_t address)
{
    if (!falls_through(original)
        || !proof_marked(proof, MARK_LOOKED_UP, original->address + original->size))
        return false;
    if (proof->machine->padding_size(image_bytes_from(proof->input, original->address)))
        return false;
    if (proof->has_relocations || proof->input->header->e_type != ET_EXEC)
        return true;
    return address + original->size
           < span_end(address_map_find(&proof->map, (NewAddress){address}));
}

/* Whether the program could tell that control goes on from the copy of an instruction. */
static bool may_be_copied(Checker *checker, const Instruction *original, const Instruction *before,
                          uint64_t address)
{
    const Proof *proof = checker->proof;
    uint64_t next = original->address + original->size;
    bool is_system_call = proof->machine->is_system_call(original);
    const char *reason = NULL;
    if (original->is_doubtful)
        reason = "may depend on its address, or be misread";
    else if (is_call(original) && proof_marked(proof, MARK_HELD, next))
        reason = "data names its return address";
    else if (is_call(original) && calls_for_more_stack(checker, before, next))
        reason = "extends a split stack";
    else if (runs_into_side_table(proof, original, address))
        reason = "a side table names the next instruction";
    else if (proof->looks_up_frames && takes_own_address(proof, original))
        reason = "takes its function's address, which the runtime compares with a frame's";
    else if (is_system_call && proof_function_at(proof, original->address).end == next)
        reason = "ends its function, as in a signal's return, which unwinders know by its bytes";
    if (is_system_call)
        VEC_PUSH(checker->arena, &checker->copied_system_calls, next);
    if (original->flow == FLOW_CALL)
        proof_mark(proof, MARK_CALLED, original->target, 1);
    return !reason
           || differs(checker, address, "%s was copied, but %s",
                      proof_disassemble(checker, proof->input, original->address), reason);
}

static bool check_copy(Checker *checker, const Span *span)
{
    const Proof *proof = checker->proof;
    size_t cursor = LOWER_BOUND(proof->code_pointers.items, proof->code_pointers.count, site,
                                span->old_address);
    Instruction original = {0};
    for (uint64_t address = span->new_address.value; address < span_end(span);
         address += original.size) {
        Bytes code = span_rest(proof, span, address);
        uint64_t origin = span_origin(span, (NewAddress){address});
        Instruction before = original;
        if (!proof_decode(checker, proof->input, origin, &original) || original.size > code.size)
            return proof_mismatch(checker, address, origin);
        count_instruction(checker, address);
        if (!may_be_copied(checker, &original, &before, address))
            return false;
        const FoundReference *pointer = pointer_in(proof, &original, &cursor);
        if (!(pointer ? compare_with_pointer(checker, &original, address, pointer)
                      : compare_copy(checker, &original, code, address)))
            return false;
    }
    Instruction last = original;
    last.address = span_end(span) - last.size;
    return check_successor(checker, &last, original.address + original.size);
}

/* A jump that takes several instructions destroys a register. That is harmless after a call that
 * never returns, or where the old code destroyed it too: in a stub, or by putting the target there.
 */
static bool may_jump_far(Checker *checker, const Span *span, uint64_t target)
{
    const Proof *proof = checker->proof;
    Instruction original;
    if (!proof_decode(checker, proof->input, span->old_address, &original))
        return false;
    if (is_call(&original) || original.use == USE_ADDRESS)
        return true;
    const Section *section = image_section_at(proof->input, target);
    return section && (starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0);
}

/* The rest of a span may hold only jumps and no-ops; whatever leads to them looks through them. */
static bool check_only_passes(Checker *checker, const Span *span, uint64_t address)
{
    const Proof *proof = checker->proof;
    while (address < span_end(span)) {
        Bytes code = span_rest(proof, span, address);
        size_t size = proof->machine->padding_size(code);
        Instruction jump;
        uint64_t next;
        if (!size) {
            if (!proof->machine->passes_on(code, address, &next)
                || !proof_decode_span(checker, span, address, &jump) || jump.flow != FLOW_JUMP)
                return differs(checker, address, "%s was added, and is no jump or padding",
                               proof_disassemble(checker, proof->output, address));
            if (proof->machine->decode_expansion(code, address, &(Instruction){0})
                && !may_jump_far(checker, span, next))
                return differs(
                    checker, address,
                    "a far jump destroys a register on its way to " HEX ", which is no stub", next);
            proof_mark(proof, MARK_ENTERED, next, 1);
            size = jump.size;
        }
        count_instruction(checker, address);
        address += size;
    }
    return true;
}

/* The map cannot name a place outside the function, so it names the instruction that leads out. */
static bool jump_leaves_function(const Checker *checker, const Span *span)
{
    const Proof *proof = checker->proof;
    Instruction last;
    if (span->kind != SPAN_JUMP || !proof_decode(checker, proof->input, span->old_address, &last))
        return false;
    if (proof_leads_to(checker, span->new_address.value, last.address + last.size))
        return true; /* the old code ran off its end */
    return last.flow == FLOW_BRANCH
           && proof_leads_to(checker, span->new_address.value, last.target);
}

static bool check_passage(Checker *checker, const Span *span)
{
    return check_only_passes(checker, span, span->new_address.value)
           && (proof_leads_to(checker, span->new_address.value, span->old_address)
               || jump_leaves_function(checker, span)
               || differs(
                   checker, span->new_address.value, "%s does not lead to what stands for " HEX,
                   proof_disassemble(checker, checker->proof->output, span->new_address.value),
                   span->old_address));
}

static bool check_recoded(Checker *checker, const Span *span)
{
    const Proof *proof = checker->proof;
    const Machine *machine = proof->machine;
    uint64_t address = span->new_address.value;
    Bytes code = span_rest(proof, span, address);
    uint64_t next;
    if (machine->passes_on(code, address, &next))
        return check_passage(checker, span);

    Instruction recoded;
    Instruction original;
    uint64_t origin = span->old_address;
    bool is_decoded = proof_decode(checker, proof->input, origin, &original);
    if (is_decoded && original.flow == FLOW_JUMP) {
        origin = proof_settle(proof, proof->input, origin);
        is_decoded = proof_decode(checker, proof->input, origin, &original);
    }
    if (!is_decoded || !proof_decode_span(checker, span, address, &recoded))
        return proof_mismatch(checker, address, origin);
    count_instruction(checker, address);
    next = original.address + original.size;
    Instruction last = original;
    last.address = span_end(span) - last.size;
    if (proof_reads_own_table(checker, span, &original))
        return check_successor(checker, &last, next);
    if (proof_skips_stub(checker, span, &original, &last))
        return check_successor(checker, &last, next);
    return proof_compare(checker, &recoded, &original, &next)
           && check_successor(checker, &recoded, next)
           && check_only_passes(checker, span, address + recoded.size);
}

static bool check_span(Checker *checker, const Span *span)
{
    switch (span->kind) {
    case SPAN_COPY: return check_copy(checker, span);
    case SPAN_RECODED: return check_recoded(checker, span);
    case SPAN_JUMP:
    case SPAN_PADDING: return check_passage(checker, span);
    default: break;
    }
    /* Only the start of these stands for an old instruction. */
    count_instruction(checker, span->new_address.value);
    switch (span->kind) {
    case SPAN_RETURN_SITE: return true; /* checked with its inlined copy */
    case SPAN_LATE_CALL: return verify_late_call(checker, span);
    default: return verify_link(checker, span);
    }
}

static void check_traps(Checker *checker, Range gap)
{
    const Proof *proof = checker->proof;
    for (uint64_t address = gap.start, size; address < gap.end; address += size) {
        size = proof->machine->trap_size(image_bytes_from(proof->output, address));
        if (!size) {
            differs(checker, address, "%s lies between the copies, where only traps should",
                    proof_disassemble(checker, proof->output, address));
            return;
        }
    }
}

static void check_fragment(void *context, size_t index, Worker *worker)
{
    const Proof *proof = context;
    Checker *checker = proof_checker(proof, worker);
    const Fragment *fragment = &proof->map.fragments[index];
    const Section *section = image_section_at(proof->output, fragment->range.start);
    if (!section || !section_is_code(section) || fragment->range.start < proof->input->loaded.end
        || fragment->range.end > section_range(section).end) {
        differs(checker, fragment->range.start, "the address map names code that is not there");
        return;
    }
    checker->return_site = fragment_return_site(&proof->map, fragment);
    if (!checker->return_site || verify_inlined_copy(checker, fragment))
        for (uint32_t i = 0; i < fragment->span_count; i++)
            check_span(checker, &proof->map.spans[fragment->first_span + i]);
    checker->return_site = NULL;

    Range whole = section_range(section);
    if (!index)
        check_traps(checker, (Range){whole.start, fragment->range.start});
    bool is_last = index + 1 == proof->map.fragment_count;
    check_traps(checker, (Range){fragment->range.end,
                                 is_last ? whole.end : MIN(whole.end, fragment[1].range.start)});
}

void verify_copies(const Proof *proof, Job *job)
{
    parallel_for(job, proof->map.fragment_count, check_fragment, (void *)proof);
}
