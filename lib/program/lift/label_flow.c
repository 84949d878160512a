/* What a function does with the addresses of its own labels.
 *
 * An interpreter keeps them in a table, and may do no more than jump through it:
 *
 *     mov  table(,%rax,8), %rax
 *     jmp  *%rax
 *
 * Such a function can be copied. The table is left as it is and leads to old code, and on through
 * doors; or the copy reads a table of its own, for which label_tables.c has a stricter rule.
 *
 * But once a label is stored, compared, returned or passed on, anything may be done with it. Gforth
 * copies the code between its labels, and a sandbox trusts only the system call that lies before
 * one. The label has then escaped, and so has a table whose address goes the same ways. The
 * function stays in place, with all its bytes.
 *
 * This file follows tables and labels forward through registers and a few stack slots, over the
 * whole graph. An instruction that names one and is not understood lets it escape. A call or a
 * return does not name the registers that it uses, and most hold leftovers. There a label or table
 * escapes if an argument or result register was given one that has not been used for a jump. The
 * register that was jumped through counts too, if every way to the call is such a jump. */
#include "program/lift/label_tables.h"
#include "program/references.h"
#include "support/sort.h"

/* A place is a register, or a stack slot that a table or label was spilled to. Sets of places have
 * one bit for each. */
enum { MAX_SLOTS = 64 - REGISTER_COUNT };

/* Stack slots are counted from the stack pointer at entry, or from here if from the frame pointer.
 */
#define FRAME_ORIGIN (INT64_C(1) << 40)

typedef enum { NOTHING = 0, TABLE = 1 << 0, LABEL = 1 << 1 } Content;

/* What the places hold before an instruction. */
typedef struct {
    uint64_t tables, labels; /* on some path */
    uint32_t unspent; /* registers that were given one on some path, and have not yet used it */
    uint32_t jumped_through; /* registers that on every path hold the label that was jumped to */
    int64_t stack;           /* the stack pointer */
    bool is_reached;
} LabelState;

typedef struct {
    const Lifter *lifter;
    LabelTableVec tables;
    ReferenceVec takers;   /* of the body's tables and labels */
    LabelState *states;    /* by block */
    LabelState after_jump; /* of all the jumps to a label */
    IndexVec label_blocks; /* where those may lead */
    bool *is_pending;
    IndexVec pending;
    bool has_frame_pointer;
    int64_t slots[MAX_SLOTS];
    unsigned slot_count;
    /* The rest is found in a last round, once the states have settled. */
    bool is_last_round;
    int64_t lowest_lent[2]; /* of the stack addresses that are taken, by whether from the frame */
    bool has_escaped, computes_labels;
    uint64_t reloaded_slots;
    LabelReadVec reads;
} LabelFlow;

/* One instruction, and the table or label that it names. */
typedef struct {
    const Insn *insn;
    const uint8_t *bytes;
    Operation operation;
    uint64_t named;
    Content content;
    bool is_accessed; /* the address is that of a memory operand, and not a value */
} LabelStep;

static LabelTable *table_at(const LabelFlow *flow, uint64_t address)
{
    size_t at = LOWER_BOUND(flow->tables.items, flow->tables.count, labels.end, address + 1);
    return at < flow->tables.count && flow->tables.items[at].labels.start <= address
               ? &flow->tables.items[at]
               : NULL;
}

static bool is_label(const Lifter *lifter, uint64_t address)
{
    const Body *body = lifter->body;
    if (address == lifter->program->functions[body->function].address
        || !body_insn_at(body, address))
        return false;
    /* glibc's _start holds a function of its own, which only jumps to main. */
    const Block *block = &body->blocks[body_block_at(body, address)];
    const Insn *first = block_first_working_insn(body, block);
    if (first == block_last_insn(body, block) && first->flow == FLOW_JUMP && !block->edge_count
        && !lifter->jumps.count)
        return false;
    /* Assembly keeps constants inside its functions, and those may decode as instructions. */
    bool may_be_data = body->has_data || bitmap_has(&lifter->program->references->read, address);
    return block->flags & BLOCK_PROVED || !may_be_data;
}

static void escape_if(LabelFlow *flow, bool escapes)
{
    flow->has_escaped |= escapes && flow->is_last_round;
}

static Content content_of(const LabelState *state, uint64_t places)
{
    return (state->tables & places ? TABLE : NOTHING) | (state->labels & places ? LABEL : NOTHING);
}

static void put(LabelState *state, uint64_t places, Content content)
{
    state->tables = (state->tables & ~places) | (content & TABLE ? places : 0);
    state->labels = (state->labels & ~places) | (content & LABEL ? places : 0);
    state->unspent = (uint32_t)((state->unspent & ~places) | (content ? places : 0));
    state->jumped_through &= ~(uint32_t)places;
}

/* A constant may have any 64 bits. */
static int64_t wrapping_sum(int64_t offset, uint64_t constant)
{
    return (int64_t)((uint64_t)offset + constant);
}

/* Whether a term's base is the stack or the frame; if so, where in it the term leads. */
static bool is_on_stack(const LabelFlow *flow, const LabelState *state, const Term *term,
                        int64_t *offset)
{
    const Convention *convention = &flow->lifter->program->isa->convention;
    bool is_in_frame = flow->has_frame_pointer && term->base == convention->frame;
    *offset = wrapping_sum(is_in_frame ? FRAME_ORIGIN : state->stack, term->offset);
    return is_in_frame || term->base == convention->stack;
}

/* The place that is `skip` bytes past a memory term; none if that is no slot that has been used. */
static uint64_t slot_of(LabelFlow *flow, const LabelState *state, const Term *term, unsigned skip,
                        bool makes_one)
{
    int64_t offset;
    if (term->index != NO_REGISTER || !is_on_stack(flow, state, term, &offset))
        return 0;
    unsigned slot = 0;
    while (slot < flow->slot_count && flow->slots[slot] != offset + skip)
        slot++;
    if (slot == flow->slot_count && makes_one && slot < MAX_SLOTS)
        flow->slots[flow->slot_count++] = offset + skip;
    return slot < flow->slot_count ? UINT64_C(1) << (REGISTER_COUNT + slot) : 0;
}

/* An object on the stack whose address is taken may reach up to any slot above that address. */
static void note_lent_stack(LabelFlow *flow, const LabelState *state, const Operation *operation)
{
    const Convention *convention = &flow->lifter->program->isa->convention;
    const Term *terms[] = {&operation->left, &operation->right};
    bool moves_stack = operation->result == convention->stack
                       || (flow->has_frame_pointer && operation->result == convention->frame);
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        int64_t offset;
        bool is_lent = terms[i]->in_memory ? terms[i]->index != NO_REGISTER
                                           : operation->kind == OPERATION_MOVE && !moves_stack;
        if (!is_lent || !is_on_stack(flow, state, terms[i], &offset))
            continue;
        int64_t *lowest = &flow->lowest_lent[offset > FRAME_ORIGIN / 2];
        *lowest = MIN(*lowest, offset);
    }
}

/* What a term adds up to, before any memory is read. */
static Content content_of_sum(const LabelState *state, const LabelStep *step, const Term *term)
{
    bool has_name =
        term->in_memory ? step->is_accessed : !step->is_accessed && term == &step->operation.right;
    return content_of(state, term_registers(term)) | (has_name ? step->content : NOTHING);
}

/* Only an instruction that names its table is sure to read that one. */
static void note_table_load(LabelFlow *flow, const LabelStep *step, const Term *term)
{
    const LabelTable *table =
        step->is_accessed && term->base == NO_REGISTER ? table_at(flow, step->named) : NULL;
    uint8_t bytes[MAX_ENCODING_SIZE];
    if (table && program_encode_table_load(flow->lifter->program, step->insn, 0, bytes))
        VEC_PUSH(flow->lifter->scratch, &flow->reads,
                 (LabelRead){(uint32_t)(step->insn - flow->lifter->body->insns), term->index,
                             step->operation.result, step->named, table->labels});
}

static Content read_term(LabelFlow *flow, const LabelState *state, const LabelStep *step,
                         const Term *term, unsigned skip)
{
    Content sum = content_of_sum(state, step, term);
    if (!term->in_memory)
        return sum;
    escape_if(flow, sum & LABEL); /* it reads code */
    if (sum & TABLE)
        return LABEL;
    uint64_t slot = slot_of(flow, state, term, skip, false);
    flow->reloaded_slots |= content_of(state, slot) ? slot : 0;
    return content_of(state, slot);
}

static void store(LabelFlow *flow, LabelState *state, const LabelStep *step, Content content,
                  unsigned skip)
{
    const Operation *operation = &step->operation;
    /* A pushed value counts as an argument, and so gets no slot. */
    uint64_t slot =
        operation->base_step ? 0 : slot_of(flow, state, &operation->left, skip, content != NOTHING);
    escape_if(flow, content && !slot);
    escape_if(flow, content_of_sum(state, step, &operation->left));
    put(state, slot, content);
}

/* `sbb %eax, %eax` names a register, and yet depends on the flags alone. */
static bool reads_content(const LabelFlow *flow, const LabelState *state, const LabelStep *step)
{
    if (!(uint32_t)(state->tables | state->labels))
        return false;
    McInsn mc;
    decode_with_llvm(flow->lifter->decoder, step->insn, step->bytes, &mc);
    uint32_t read = (uint32_t)registers_read(flow->lifter->decoder, &mc);
    bool only_spreads_carry = step->insn->traits & INSN_READS_FLAGS
                              && read == (uint32_t)step->operation.written
                              && !(mc.properties & MC_LOADS);
    return content_of(state, read) && !only_spreads_carry;
}

static bool may_hand_on(const LabelState *state, uint32_t registers)
{
    return (state->unspent | state->jumped_through) & registers;
}

static void pass_to_callee(LabelFlow *flow, const LabelState *state)
{
    const Convention *convention = &flow->lifter->program->isa->convention;
    for (unsigned i = 0; i < ARGUMENT_COUNT; i++)
        escape_if(flow, may_hand_on(state, register_bit(convention->arguments[i])));
}

static void return_from_call(const LabelFlow *flow, LabelState *state, const Insn *call)
{
    const Program *program = flow->lifter->program;
    const Convention *convention = &program->isa->convention;
    uint32_t clobbered = ~convention->preserved;
    /* gcc keeps values in any register across a call to a function that it has seen. */
    bool may_be_seen =
        call->flow == FLOW_CALL && !linkage_is_stub(&program->linkage, insn_target(call));
    uint32_t doubtful = may_be_seen ? clobbered & ~convention->results : 0;
    uint64_t tables = state->tables & doubtful, labels = state->labels & doubtful;
    put(state, clobbered, NOTHING);
    state->tables |= tables;
    state->labels |= labels;
}

static void move_stack(const LabelFlow *flow, LabelState *state, const Operation *operation)
{
    uint8_t stack = flow->lifter->program->isa->convention.stack;
    const Term *memory = operation->left.in_memory ? &operation->left : &operation->right;
    if (memory->in_memory && memory->base == stack)
        state->stack += operation->base_step;
    if (operation->result != stack)
        return;
    if (operation->kind == OPERATION_SUBTRACT && term_is_constant(&operation->right))
        state->stack = wrapping_sum(state->stack, -operation->right.offset);
    else if (operation->kind == OPERATION_MOVE && operation->right.base == stack)
        state->stack = wrapping_sum(state->stack, operation->right.offset);
}

/* Returns whether the instruction jumps to a label. */
static bool execute(LabelFlow *flow, LabelState *state, const LabelStep *step)
{
    const Operation *operation = &step->operation;
    const Term *right = &operation->right;
    Content value = read_term(flow, state, step, right, 0), second = NOTHING;
    bool is_load = right->in_memory && content_of_sum(state, step, right) == TABLE;
    if (flow->is_last_round) {
        note_lent_stack(flow, state, operation);
        if (is_load)
            note_table_load(flow, step, right);
    }
    /* The base of a table, or of label differences, has served its purpose. */
    if (is_load || (operation->kind == OPERATION_MOVE && right->index != NO_REGISTER))
        state->unspent &= ~term_registers(right);
    switch ((OperationKind)operation->kind) {
    case OPERATION_MOVE:
        flow->computes_labels |= value & LABEL && !right->in_memory && term_registers(right)
                                 && !term_is_register(right) && !step->content;
        if (operation->second != NO_REGISTER)
            second = read_term(flow, state, step, right, operation->width);
        break;
    case OPERATION_STORE:
        store(flow, state, step, value, 0);
        if (operation->second != NO_REGISTER)
            store(flow, state, step, content_of(state, register_bit(operation->second)),
                  operation->width);
        break;
    case OPERATION_ADD:
    case OPERATION_SELECT:
        value |= read_term(flow, state, step, &operation->left, 0);
        escape_if(flow, value && operation->left.in_memory);
        flow->computes_labels |= value & LABEL && operation->kind == OPERATION_ADD;
        break;
    case OPERATION_TRANSFER:
        escape_if(flow, step->insn->flow == FLOW_INDIRECT_JUMP ? value == TABLE : value != NOTHING);
        if (step->insn->flow != FLOW_INDIRECT_JUMP || !(value & LABEL))
            return false;
        /* A label that was worked out, as for a switch, is the compiler's and has no other use. */
        state->jumped_through =
            flow->computes_labels || right->in_memory ? 0 : term_registers(right);
        state->unspent = 0;
        return true;
    case OPERATION_OTHER:
        escape_if(flow, value || step->content
                            || (flow->is_last_round && reads_content(flow, state, step)));
        for (unsigned at = 0; operation->left.in_memory && at < operation->width;
             at += sizeof(uint64_t))
            store(flow, state, step, NOTHING, at);
        break;
    default:
        escape_if(flow, value || read_term(flow, state, step, &operation->left, 0));
        value = NOTHING;
    }
    move_stack(flow, state, operation);
    put(state, (uint32_t)operation->written, NOTHING);
    put(state, register_bit(operation->result), value);
    /* A table that is spilled is being kept from a callee, and not given to it. */
    if (value == TABLE && operation->kind == OPERATION_STORE)
        state->unspent &= ~term_registers(right);
    if (operation->kind == OPERATION_MOVE)
        put(state, register_bit(operation->second), second);
    return false;
}

static LabelStep read_step(LabelFlow *flow, const Block *block, const Insn *insn)
{
    const Lifter *lifter = flow->lifter;
    LabelStep step = {insn, .bytes = insn_bytes(lifter->program, block, insn)};
    step.operation = lifter->program->isa->operation(lifter->decoder, insn, step.bytes);
    ReferenceVec takers = references_within(&flow->takers, (Range){insn->address, insn_end(insn)});
    if (!takers.count)
        return step;
    step.named = reference_target(takers.items);
    LabelTable *table = table_at(flow, step.named);
    const Term *memory =
        step.operation.left.in_memory ? &step.operation.left : &step.operation.right;
    step.content = table ? TABLE : LABEL;
    step.is_accessed =
        takers.items->form == FORM_MEMORY || insn->use == USE_MEMORY
        || (memory->in_memory
            && (memory->offset == step.named || takers.items->form == FORM_PAGE_OFFSET));
    if (table)
        table->is_read = true;
    return step;
}

/* Returns whether `into` has changed. The stack pointer is taken to be the same on every path. */
static bool join(LabelState *into, const LabelState *from)
{
    if (!into->is_reached) {
        *into = *from;
        return true;
    }
    bool changes = from->tables & ~into->tables || from->labels & ~into->labels
                   || from->unspent & ~into->unspent
                   || into->jumped_through & ~from->jumped_through;
    into->tables |= from->tables;
    into->labels |= from->labels;
    into->unspent |= from->unspent;
    into->jumped_through &= from->jumped_through;
    return changes;
}

static void flow_to(LabelFlow *flow, uint32_t block, const LabelState *state)
{
    if (!join(&flow->states[block], state) || flow->is_pending[block])
        return;
    flow->is_pending[block] = true;
    VEC_PUSH(flow->lifter->scratch, &flow->pending, block);
}

/* A jump to a label may lead to any that is not just a case of a switch. */
static void flow_to_labels(LabelFlow *flow, const LabelState *state)
{
    if (join(&flow->after_jump, state))
        VEC_EACH (block, &flow->label_blocks)
            flow_to(flow, *block, &flow->after_jump);
}

/* Whether the block ends in a jump that checks its index, and goes through a known table. */
static bool ends_in_switch(const LabelFlow *flow, const Block *block)
{
    const Lifter *lifter = flow->lifter;
    const IndirectJump *jump = lifter_jump_up_to(lifter, block->first_insn + block->insn_count - 1);
    VEC_EACH (table, &jump->tables)
        if (!lifter->tables.items[*table].is_checked)
            return false;
    return jump->is_sure;
}

static bool leaves_body(const LabelFlow *flow, const Block *block, const Insn *insn)
{
    if (insn->flow == FLOW_INDIRECT_JUMP)
        return block->flags & BLOCK_UNKNOWN_JUMP;
    return insn->use == USE_CONTROL && !lifter_marks(flow->lifter, insn_target(insn));
}

static void run_block(LabelFlow *flow, uint32_t index)
{
    const Body *body = flow->lifter->body;
    const Block *block = &body->blocks[index];
    LabelState state = flow->states[index];
    bool jumps_to_label = false;
    uint32_t restored = 0; /* registers that this block has loaded with a table from the stack */
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= block_last_insn(body, block);
         insn++) {
        if (insn->traits & INSN_PADDING)
            continue;

        LabelStep step = read_step(flow, block, insn);
        jumps_to_label = execute(flow, &state, &step);
        restored &= ~(uint32_t)step.operation.written;
        if (step.operation.right.in_memory)
            restored |= (uint32_t)state.tables & register_bit(step.operation.result);
        if (insn_is_call(insn) || insn->traits & INSN_SYSTEM_CALL
            || (!jumps_to_label && leaves_body(flow, block, insn)))
            pass_to_callee(flow, &state);
        if (insn_is_call(insn))
            return_from_call(flow, &state, insn);
        if (insn->flow == FLOW_RETURN)
            escape_if(flow, may_hand_on(&state, flow->lifter->program->isa->convention.results));
    }
    /* An argument is loaded just before its call. These were put back after one. */
    state.unspent &= ~restored | flow->lifter->program->isa->convention.results;
    bool is_open =
        jumps_to_label ? !ends_in_switch(flow, block) : block->flags & BLOCK_UNKNOWN_JUMP;
    if (is_open && jumps_to_label)
        flow_to_labels(flow, &state);
    /* The edges of any other open jump are guesses: it is a tail call, unless it does arithmetic.
     */
    if (is_open && !body->computes_jumps && !flow->computes_labels)
        return;
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++)
        flow_to(flow, body->edges[i].to, &state);
}

static void settle(LabelFlow *flow)
{
    while (flow->pending.count) {
        uint32_t block = flow->pending.items[--flow->pending.count];
        flow->is_pending[block] = false;
        run_block(flow, block);
    }
}

/* Whether control may arrive by a way that is not in the graph. */
static bool is_entered_unseen(const LabelFlow *flow, uint32_t index)
{
    const Block *block = &flow->lifter->body->blocks[index];
    if (block->flags & (BLOCK_PADDING | BLOCK_ADDRESS_TAKEN))
        return block->flags & BLOCK_ADDRESS_TAKEN && !flow->states[index].is_reached;
    if (!flow->states[index].is_reached || block->flags & BLOCK_LANDING_PAD)
        return true;
    /* A cold part is always marked as entered, though only its own function leads there. */
    return block->flags & BLOCK_ENTERED && !(block->flags & BLOCK_FUNCTION_START);
}

static void run_body(LabelFlow *flow)
{
    const Body *body = flow->lifter->body;
    flow_to(flow, body->entry, &(LabelState){.is_reached = true});
    settle(flow);
    for (uint32_t i = 0; i < body->block_count; i++) {
        if (!is_entered_unseen(flow, i))
            continue;
        /* A landing pad finds the saved registers as some call left them. */
        bool is_pad = body->blocks[i].flags & BLOCK_LANDING_PAD;
        uint64_t kept = is_pad ? flow->lifter->program->isa->convention.preserved : 0;
        flow_to(flow, i,
                &(LabelState){flow->after_jump.tables & kept,
                              .jumped_through = flow->states[i].jumped_through,
                              .stack = flow->after_jump.stack, .is_reached = true});
        settle(flow);
    }
    flow->is_last_round = true;
    for (uint32_t i = 0; i < body->block_count; i++)
        if (flow->states[i].is_reached)
            run_block(flow, i);
    for (unsigned i = 0; i < flow->slot_count; i++) {
        escape_if(flow, flow->slots[i] >= flow->lowest_lent[flow->slots[i] > FRAME_ORIGIN / 2]);
        /* What is stored and never loaded again is an argument on the stack. */
        escape_if(flow, !(flow->reloaded_slots >> (REGISTER_COUNT + i) & 1));
    }
}

/* With retpolines, an indirect jump is a jump to a thunk, which starts with a call. */
static bool jumps_to_thunk(const Lifter *lifter)
{
    const Body *body = lifter->body;
    for (const Insn *insn = body->insns; insn < body->insns + body->insn_count; insn++) {
        Insn first;
        uint64_t target = insn_target(insn);
        if (insn->use == USE_CONTROL && !insn_is_call(insn) && !lifter_marks(lifter, target)
            && lifter->program->isa->decode(
                lifter->decoder, image_bytes_from(lifter->program->image, target), target, &first)
            && first.flow == FLOW_CALL)
            return true;
    }
    return false;
}

/* If a function's first statement has a label, that label's address is the function's own. It may
 * then be the base from which other labels are counted, and nothing names those. */
static bool entry_may_be_label(const Lifter *lifter)
{
    const Program *program = lifter->program;
    const Body *body = lifter->body;
    const Function *function = &program->functions[body->function];
    if (!body->has_indirect_jump || !function->is_address_taken || function->is_virtual)
        return false;
    /* A label comes after the prologue. */
    const Block *entry = &body->blocks[body->entry];
    const Insn *first = &body->insns[entry->first_insn];
    Operation operation =
        program->isa->operation(lifter->decoder, first, insn_bytes(program, entry, first));
    if (operation.base_step || operation.result == program->isa->convention.stack)
        return false;
    return lifter_has_open_jump(lifter) || jumps_to_thunk(lifter);
}

static void find_takers(LabelFlow *flow)
{
    const Lifter *lifter = flow->lifter;
    VEC_EACH (part, &lifter->parts) {
        ReferenceVec takers =
            references_within(&lifter->program->references->takers, function_range(part->function));
        VEC_EACH (taker, &takers)
            if (table_at(flow, reference_target(taker))
                || is_label(lifter, reference_target(taker)))
                VEC_PUSH(lifter->scratch, &flow->takers, *taker);
    }
}

static void find_label_blocks(LabelFlow *flow)
{
    const Lifter *lifter = flow->lifter;
    const Body *body = lifter->body;
    bool *is_listed = ARENA_NEW(lifter->scratch, bool, body->block_count);
    AddressVec labels = {0};
    VEC_EACH (table, &lifter->tables)
        if (table->form == FORM_ABSOLUTE_64 && !table->is_checked)
            VEC_APPEND(lifter->scratch, &labels, table->targets, table->count);
    VEC_EACH (taker, &flow->takers)
        VEC_PUSH(lifter->scratch, &labels, reference_target(taker));
    VEC_EACH (label, &labels) {
        uint32_t block = body_block_at(body, *label);
        if (block != NO_INDEX && !is_listed[block]) {
            is_listed[block] = true;
            VEC_PUSH(lifter->scratch, &flow->label_blocks, block);
        }
    }
}

static bool sets_frame_pointer(const Lifter *lifter)
{
    /* The frame pointer is set in the prologue, if at all. */
    enum { MAX_PROLOGUE = 16 };
    const Body *body = lifter->body;
    const Convention *convention = &lifter->program->isa->convention;
    const Block *entry = &body->blocks[body->entry];
    for (uint32_t i = 0; i < MIN(entry->insn_count, MAX_PROLOGUE); i++) {
        const Insn *insn = &body->insns[entry->first_insn + i];
        Operation operation = lifter->program->isa->operation(
            lifter->decoder, insn, insn_bytes(lifter->program, entry, insn));
        if (operation.kind == OPERATION_MOVE && operation.result == convention->frame)
            return !operation.right.in_memory && operation.right.base == convention->stack;
    }
    return false;
}

/* In C, only the function itself can name its table. So if other code seems to, it is assembly that
 * shares the table, or else the name is the end of the array before, or a biased base. For a
 * switch it can only be the latter, but only at a fixed address has a switch such a table. */
static bool is_private(const Lifter *lifter, const LabelTable *table)
{
    bool is_of_switch = table->is_checked && program_is_fixed(lifter->program);
    return table->is_read && (is_of_switch || !table_has_other_readers(lifter, table->labels));
}

void follow_labels(const Lifter *lifter, Arena *arena)
{
    Body *body = lifter->body;
    LabelFlow flow = {lifter, find_label_tables(lifter), .lowest_lent = {INT64_MAX, INT64_MAX}};
    body->has_indirect_jump = lifter->jumps.count || jumps_to_thunk(lifter);
    if (entry_may_be_label(lifter)) {
        body->computes_jumps = true;
        body->keep = body->keep ? body->keep : KEEP_LABELLED;
    }
    find_takers(&flow);
    if (flow.takers.count) {
        flow.states = ARENA_NEW(lifter->scratch, LabelState, body->block_count);
        flow.is_pending = ARENA_NEW(lifter->scratch, bool, body->block_count);
        flow.has_frame_pointer = sets_frame_pointer(lifter);
        find_label_blocks(&flow);
        run_body(&flow);
    }
    /* A sum may reach its jump by way of memory, or jump in a thunk that is another function. */
    body->computes_jumps |=
        flow.computes_labels && (!lifter->jumps.count || lifter_has_open_jump(lifter));
    VEC_EACH (table, &flow.tables)
        flow.has_escaped |= !is_private(lifter, table);
    if (flow.has_escaped)
        lifter_pin(lifter, PIN_ESCAPED_LABEL);
    else
        choose_table_loads(lifter, flow.reads, arena);
}
