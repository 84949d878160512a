#include "verify/equivalence.h"

#include "verify/late_calls.h"

#define ENDLESS UINT64_MAX
#define PAGE_OFFSET_BITS UINT64_C(0xfff)

/* Ends the search where stubs and functions lead to each other in a loop. */
enum { MOST_STUBS_IN_A_ROW = 64 };

uint64_t proof_settle(const Proof *proof, const Image *image, uint64_t address)
{
    /* Brent's way to find a cycle: remember the address at each power of two. */
    uint64_t remembered = address;
    for (uint64_t steps = 1, next;; steps++) {
        if (!proof->machine->passes_on(image_bytes_from(image, address), address, &next))
            return address;
        if (next == remembered)
            return ENDLESS;
        address = next;
        if (!(steps & (steps - 1)))
            remembered = address;
    }
}

static uint64_t settle_in_twin(const Proof *proof, uint64_t address)
{
    address = proof_settle(proof, proof->input, address);
    /* A function may do nothing but jump to another stub. */
    for (unsigned hops = 0; hops < MOST_STUBS_IN_A_ROW; hops++) {
        uint32_t symbol = int_map_get(&proof->bound_stubs, address);
        if (symbol == NO_INDEX)
            break;
        address = proof_settle(proof, proof->input, proof->input->dynsym.items[symbol].st_value);
    }
    uint32_t index = int_map_get(&proof->fold_at, address);
    const Fold *fold = index == NO_INDEX ? NULL : &proof->map.folds.items[index];
    return fold ? address - fold->address + fold->twin : address;
}

bool proof_are_alike(const Proof *proof, uint64_t first, uint64_t second)
{
    return first == second || settle_in_twin(proof, first) == settle_in_twin(proof, second);
}

static bool claimed_origin(const Proof *proof, uint64_t address, uint64_t *origin)
{
    *origin = address;
    if (address == ENDLESS || address < proof->input->loaded.end)
        return true;
    const Span *span = address_map_find(&proof->map, (NewAddress){address});
    if (!span)
        return !image_bytes_from(proof->output, address).size;
    /* The start of an inlined copy stands for its call, if no link register must be set first. */
    if (span->is_inlined) {
        const Fragment *copy = address_map_fragment_of(&proof->map, span);
        *origin = fragment_return_site(&proof->map, copy)->old_address;
        return proof->machine->link_register == NO_REGISTER
               && address == proof_settle(proof, proof->output, copy->range.start);
    }
    *origin = span_origin(span, (NewAddress){address});
    return span->kind == SPAN_COPY
           || (address == span->new_address.value && span->kind < SPAN_RETURN_SITE);
}

bool proof_stands_for(const Proof *proof, uint64_t address, uint64_t original)
{
    uint64_t origin;
    return claimed_origin(proof, proof_settle(proof, proof->output, address), &origin)
           && proof_are_alike(proof, origin, original);
}

bool proof_leads_to(const Checker *checker, uint64_t address, uint64_t original)
{
    return checker->return_site ? proof_stands_for_inlined(checker, address, original)
                                : proof_stands_for(checker->proof, address, original);
}

bool proof_branch_holds(const Proof *proof, uint64_t address, uint64_t original)
{
    /* verify_old_bytes shows that each old address still stands for itself. */
    if (address != original && !proof_stands_for(proof, address, original))
        return false;
    proof_mark(proof, MARK_ENTERED, address, 1);
    return address != original || address < proof->input->loaded.end
           || !image_bytes_from(proof->output, address).size;
}

bool proof_case_holds(const Proof *proof, uint64_t address, uint64_t original)
{
    size_t (*landing_size)(Bytes) = proof->machine->landing_size;
    if (address == original)
        return proof_branch_holds(proof, address, original);
    if (!proof_is_code(proof, original))
        return false;
    /* The jump is indirect, so it may need the landing mark that it had. */
    if (landing_size(image_bytes_from(proof->input, original))
        && !landing_size(image_bytes_from(proof->output, address)))
        return false;
    return proof_branch_holds(proof, address, original);
}

bool proof_entry_holds(const Proof *proof, uint64_t address, uint64_t original)
{
    if (proof_is_code(proof, original))
        proof_mark(proof, MARK_PROVED_ENTRY, original, 1);
    return proof_case_holds(proof, address, original);
}

static void note_branch(const Proof *proof, const Instruction *branch, uint64_t original)
{
    if (branch->flow == FLOW_CALL && branch->target != original)
        proof_mark(proof, MARK_BYPASSED, original, 1);
}

bool proof_pointer_holds(Checker *checker, uint64_t site, uint64_t value, uint64_t original)
{
    const Proof *proof = checker->proof;
    if (!proof_is_code(proof, original))
        return value == original;
    if (!proof_entry_holds(proof, value, original))
        return false;
    if (proof_marked(proof, MARK_FUNCTION, original))
        VEC_PUSH(checker->arena, &checker->pointers, (Pointer){original, value, site, UINT64_MAX});
    else if (value != original)
        VEC_PUSH(checker->arena, &checker->moved_labels,
                 (Pointer){original, value, site, UINT64_MAX});
    else if (proof_is_code(proof, site) || address_map_find(&proof->map, (NewAddress){site}))
        proof_mark(proof, MARK_ADDRESS_TAKEN, original, 1);
    return true;
}

/* A label whose address an instruction takes may be the base of differences, so it cannot move. */
static bool taken_address_holds(Checker *checker, uint64_t site, uint64_t value, uint64_t original)
{
    return (value == original || proof_marked(checker->proof, MARK_FUNCTION, original))
           && proof_pointer_holds(checker, site, value, original);
}

bool proof_field_holds(Checker *checker, const FoundReference *reference, uint64_t site)
{
    const Proof *proof = checker->proof;
    size_t size = reference_size(reference);
    Bytes before = image_bytes_from(proof->input, reference->site);
    Bytes after = image_bytes_from(proof->output, site);
    if (after.size < size)
        return false;
    uint64_t old_bits = load_le(before.data, size);
    uint64_t value = load_le(after.data, size);
    uint64_t target = reference->target;
    switch (reference->form) {
    case FORM_FIXED:
        return (site != reference->site || value == old_bits)
               && proof_pointer_holds(checker, site, target, target);
    case FORM_ABSOLUTE_32:
        /* The instruction may extend the sign. */
        return (value == target || value <= INT32_MAX)
               && proof_pointer_holds(checker, site, value, target);
    case FORM_ABSOLUTE_64: return proof_pointer_holds(checker, site, value, target);
    default: break;
    }
    if (!proof->machine->read_field(reference->form, (uint32_t)old_bits, (uint32_t)value, site,
                                    &value))
        return false;
    if (reference->form == FORM_BRANCH) {
        /* If the field leads elsewhere, a door may cover it, and the opcode before it too. */
        if (!proof_branch_holds(proof, value, target))
            return false;
        Instruction branch;
        if (value != target
            && proof_decode(checker, proof->output, site - proof->machine->first_field, &branch))
            note_branch(proof, &branch, target);
        return true;
    }
    if (reference->form == FORM_PC_ADDRESS)
        return taken_address_holds(checker, site, value, target);
    proof_mark(proof, MARK_ADDRESS_TAKEN, target, 1);
    uint64_t mask = reference->form == FORM_PAGE ? ~PAGE_OFFSET_BITS : PAGE_OFFSET_BITS;
    VEC_PUSH(checker->arena, &checker->pointers, (Pointer){target, value, site, mask});
    return true;
}

bool proof_mismatch(Checker *checker, uint64_t address, uint64_t original)
{
    return differs(checker, address, "%s is in the place of %s at " HEX,
                   proof_disassemble(checker, checker->proof->output, address),
                   proof_disassemble(checker, checker->proof->input, original), original);
}

static bool target_holds(Checker *checker, const Instruction *instruction, uint64_t original)
{
    switch (instruction->use) {
    case USE_CONTROL:
        note_branch(checker->proof, instruction, original);
        return checker->return_site
                   ? proof_stands_for_inlined(checker, instruction->target, original)
                   : proof_branch_holds(checker->proof, instruction->target, original);
    case USE_ADDRESS:
        return taken_address_holds(checker, instruction->address, instruction->target, original);
    default: return instruction->target == original;
    }
}

bool proof_compare(Checker *checker, const Instruction *instruction, const Instruction *original,
                   uint64_t *next)
{
    uint64_t target = original->target;
    *next = original->address + original->size;
    bool alike = memcmp(instruction->shape, original->shape, sizeof original->shape) == 0;
    if (original->flow == FLOW_BRANCH && instruction->condition >> 1 == original->condition >> 1) {
        alike = true;
        if (instruction->condition != original->condition) {
            target = *next;
            *next = original->target;
        }
    }
    if (!alike || instruction->flow != original->flow || instruction->use != original->use)
        return proof_mismatch(checker, instruction->address, original->address);
    return target_holds(checker, instruction, target)
           || differs(checker, instruction->address,
                      "%s leads to " HEX ", which does not stand for " HEX
                      " as the instruction at " HEX " needs",
                      proof_disassemble(checker, checker->proof->output, instruction->address),
                      instruction->target, target, original->address);
}

static bool is_stack_register(const Checker *checker, uint32_t mc_number)
{
    const Machine *machine = checker->proof->machine;
    unsigned number = checker->disassembler->registers[mc_number];
    return number != NO_REGISTER
           && (number == machine->stack_register || number == machine->link_register);
}

bool proof_uses_stack(const Checker *checker, const Instruction *instruction)
{
    bool found = false;
    McInsn mc = {.size = 0};
    for (size_t at = 0; at < instruction->size; at += mc.size) {
        if (!mc_decode(checker->disassembler->mc, instruction->shape + at, instruction->size - at,
                       0, &mc))
            return true;
        for (unsigned i = 0; i < mc.operand_count; i++)
            found |= mc.register_operands >> i & 1
                     && is_stack_register(checker, (uint32_t)mc.operands[i]);
        for (unsigned i = 0; i < mc.implicit_use_count; i++)
            found |= is_stack_register(checker, mc.implicit_uses[i]);
        for (unsigned i = 0; i < mc.implicit_def_count; i++)
            found |= is_stack_register(checker, mc.implicit_defs[i]);
    }
    return found;
}

bool proof_is_same_step(const Checker *checker, const Instruction *copy,
                        const Instruction *original)
{
    return memcmp(copy->shape, original->shape, sizeof copy->shape) == 0
           && copy->target == original->target && original->flow == FLOW_NEXT
           && !original->is_doubtful && !proof_uses_stack(checker, original);
}
