/* Follows one address of code, the subject, forward through registers and the stack.
 *
 * A pointer that is only stored, called and compared for equality may lead to a copy. These may
 * not:
 *
 *     lea stubs(%rip), %rax          fetch:  ldr w0, [x30]      reads the word after its call
 *     add %rdi, %rax                         add x30, x30, #4
 *     call *%rax                             ret                and returns past it
 *
 * The tracer runs the instructions on symbolic values, down both sides of each branch and into
 * direct calls, until the subject is dead or a budget is spent. It finds signs, and proves nothing:
 * a path that cannot happen only keeps some code in place. */
#include "program/tracer.h"

#include "program/functions/runtimes.h"

/* The stack slots that a path remembers, the branches that wait to be followed, and the targets
 * that have been. They are few because each branch copies a whole path, and a trace is made for
 * each taker. */
enum { MAX_SLOTS = 8, MAX_PENDING = 12, MAX_VISITED = 64 };

typedef enum {
    VALUE_UNKNOWN,
    VALUE_NUMBER,
    VALUE_STACK,   /* `number` from where the stack pointer started */
    VALUE_TABLE,   /* a place in a table that holds the subject */
    VALUE_CODE,    /* another address of code */
    VALUE_SUBJECT, /* the subject, if `number` is Trace.address, or a known distance from it */
    VALUE_DERIVED, /* worked out from the subject, and not known */
} ValueKind;

typedef struct {
    uint64_t number;
    ValueKind kind;
} Value;

typedef struct {
    uint64_t offset;
    Value value;
} StackSlot;

typedef struct {
    uint64_t next; /* the instruction to run */
    Value registers[REGISTER_COUNT];
    StackSlot slots[MAX_SLOTS];
    Value compared[2];
    bool has_stored_subject;
    bool has_lent_stack; /* so a callee may write to it */
} Path;

typedef struct {
    const Program *program;
    const References *references;
    Decoder *decoder;
    const Reference *taker; /* NULL if the subject is a return address */
    Trace trace;
    unsigned budget, pending_count, visited_count;
    Path pending[MAX_PENDING];
    uint64_t visited[MAX_VISITED];
} Tracer;

/* One instruction, and the address of code that it takes, if any. */
typedef struct {
    Insn insn;
    Operation operation;
    uint64_t named; /* that address, or the word that it is loaded from */
    Value taken;
    bool is_loaded;
} Step;

static bool is_traced(Value value)
{
    return value.kind >= VALUE_SUBJECT;
}

static bool is_known_code(Value value)
{
    return value.kind == VALUE_CODE || value.kind == VALUE_SUBJECT;
}

static void widen_span(Tracer *tracer, Value value)
{
    Range *span = &tracer->trace.span;
    if (is_known_code(value))
        *span = (Range){MIN(span->start, value.number), MAX(span->end, value.number)};
}

static void note_order(Tracer *tracer, const Step *step, Value left, Value right)
{
    /* Against a plain number, this tells pointers from special values such as -1. */
    if ((!is_traced(left) && !is_traced(right)) || left.kind == VALUE_NUMBER
        || right.kind == VALUE_NUMBER)
        return;
    Trace *trace = &tracer->trace;
    trace->uses |= TRACE_ORDERS | (step->operation.condition ? TRACE_COMPARES : TRACE_SUBTRACTS);
    if (trace->order_count < MAX_ORDER_SITES)
        trace->order_sites[trace->order_count] = step->insn.address;
    trace->order_count++;
    widen_span(tracer, left);
    widen_span(tracer, right);
}

static Value add_values(Tracer *tracer, Value a, Value b)
{
    if (a.kind == VALUE_NUMBER || b.kind == VALUE_NUMBER) {
        Value sum = {a.number + b.number, a.kind == VALUE_NUMBER ? b.kind : a.kind};
        if (sum.kind == VALUE_SUBJECT && sum.number != tracer->trace.address)
            tracer->trace.uses |= TRACE_CHANGES;
        return sum;
    }
    if (!is_traced(a) && !is_traced(b))
        return (Value){0, a.kind == VALUE_TABLE || b.kind == VALUE_TABLE ? VALUE_TABLE
                                                                         : VALUE_UNKNOWN};
    tracer->trace.uses |= TRACE_CHANGES | TRACE_INDEXES;
    return (Value){0, VALUE_DERIVED};
}

static Value register_value(const Path *path, uint8_t number)
{
    return number == NO_REGISTER ? (Value){0, VALUE_NUMBER} : path->registers[number];
}

static Value address_of_term(Tracer *tracer, const Path *path, const Step *step, const Term *term)
{
    Value index = register_value(path, term->index);
    if (term->shift)
        index = index.kind == VALUE_NUMBER ? (Value){index.number << term->shift, VALUE_NUMBER}
                                           : (Value){0};
    Value base = register_value(path, term->base);
    Value offset = {term->offset, VALUE_NUMBER};
    if (step->taken.kind && !step->is_loaded && term->offset == step->named)
        offset = step->taken;
    /* A call through a pointer to a C++ member function reads vtable + pointer - 1 if the pointer
     * is odd. That path is never run with the address of a function. */
    if (term->in_memory && term->offset == UINT64_MAX && term->base != NO_REGISTER
        && term->index != NO_REGISTER
        && (base.kind == VALUE_SUBJECT || index.kind == VALUE_SUBJECT))
        return (Value){0};
    return add_values(tracer, add_values(tracer, offset, base), index);
}

static StackSlot *slot_at(Path *path, uint64_t offset)
{
    for (StackSlot *slot = path->slots; slot < path->slots + MAX_SLOTS; slot++)
        if (slot->value.kind && slot->offset == offset)
            return slot;
    return NULL;
}

static Value load(Tracer *tracer, Path *path, Value address, unsigned width)
{
    /* Prefix data, such as a type hash, is not the function's code. */
    bool is_prefix = tracer->taker && width && address.kind == VALUE_SUBJECT
                     && address.number + width <= tracer->trace.address;
    if (is_traced(address) && !is_prefix)
        tracer->trace.uses |= TRACE_READS;
    if (address.kind == VALUE_TABLE && width == sizeof(uint64_t))
        return (Value){tracer->trace.address, VALUE_SUBJECT};
    const StackSlot *slot = address.kind == VALUE_STACK ? slot_at(path, address.number) : NULL;
    return slot ? slot->value : (Value){0};
}

static void store(Tracer *tracer, Path *path, Value address, Value value)
{
    if (is_traced(address))
        tracer->trace.uses |= TRACE_READS;
    path->has_lent_stack |= value.kind == VALUE_STACK;
    if (address.kind != VALUE_STACK) {
        path->has_stored_subject |= is_traced(value);
        return;
    }
    bool is_return_slot =
        !tracer->taker && !address.number && tracer->program->isa->convention.link == NO_REGISTER;
    if (is_return_slot && is_traced(value)
        && (value.kind == VALUE_DERIVED || value.number != tracer->trace.address))
        tracer->trace.uses |= TRACE_JUMPS_PAST;
    StackSlot *slot = slot_at(path, address.number);
    for (size_t i = 0; !slot && i < MAX_SLOTS; i++)
        slot = path->slots[i].value.kind ? NULL : &path->slots[i];
    if (slot)
        *slot = (StackSlot){address.number, value.kind >= VALUE_CODE ? value : (Value){0}};
}

static Value value_of(Tracer *tracer, Path *path, const Step *step, const Term *term)
{
    if (step->is_loaded && term->in_memory)
        return step->taken;
    Value value = address_of_term(tracer, path, step, term);
    return term->in_memory ? load(tracer, path, value, step->operation.width) : value;
}

static Value compute(Tracer *tracer, Path *path, const Step *step)
{
    const Operation *operation = &step->operation;
    Value right = value_of(tracer, path, step, &operation->right);
    if (operation->kind == OPERATION_MOVE || operation->kind == OPERATION_STORE)
        return operation->width >= 4 ? right : (Value){0};
    Value left = value_of(tracer, path, step, &operation->left);
    switch (operation->kind) {
    case OPERATION_ADD: return add_values(tracer, left, right);
    case OPERATION_SELECT: return is_traced(left) ? left : is_traced(right) ? right : (Value){0};
    case OPERATION_SUBTRACT:
        if (right.kind == VALUE_NUMBER)
            return add_values(tracer, left, (Value){-right.number, VALUE_NUMBER});
        note_order(tracer, step, left, right);
        return is_known_code(left) && is_known_code(right)
                   ? (Value){left.number - right.number, VALUE_NUMBER}
                   : (Value){0};
    case OPERATION_COMPARE:
        path->compared[0] = left;
        path->compared[1] = right;
        return (Value){0};
    case OPERATION_AND:
    case OPERATION_MIX:
        if (is_traced(left) || is_traced(right))
            tracer->trace.uses |= TRACE_CHANGES;
        /* Clearing low bits finds the start of a page or a word. Anything else is a hash. */
        return operation->kind == OPERATION_AND && is_traced(left) && right.kind == VALUE_NUMBER
                       && (int32_t)right.number < 0
                   ? (Value){0, VALUE_DERIVED}
                   : (Value){0};
    case OPERATION_TRANSFER:
        if (is_traced(right)
            && (right.kind == VALUE_DERIVED || right.number != tracer->trace.address))
            tracer->trace.uses |= TRACE_JUMPS_PAST;
        return (Value){0};
    default: return (Value){0};
    }
}

static void forget_registers(Path *path, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        path->registers[__builtin_ctz(registers)] = (Value){0};
}

static void execute(Tracer *tracer, Path *path, const Step *step)
{
    const Operation *operation = &step->operation;
    if (operation->condition > CONDITION_EQUALITY)
        note_order(tracer, step, path->compared[0], path->compared[1]);
    if (operation->written & ROLE_FLAGS)
        path->compared[0] = path->compared[1] = (Value){0};
    Value result = compute(tracer, path, step);
    if (tracer->taker && operation->kind == OPERATION_OTHER && step->insn.traits & INSN_MAY_FAULT
        && !operation->right.in_memory && step->insn.flow == FLOW_NEXT)
        memset(path->slots, 0, sizeof path->slots);

    const Term *memory = operation->left.in_memory ? &operation->left : &operation->right;
    bool stores = operation->left.in_memory && operation->kind != OPERATION_COMPARE;
    Value place = memory->in_memory && !step->is_loaded
                      ? address_of_term(tracer, path, step, memory)
                      : (Value){0};
    Value second_place = {place.number + operation->width, place.kind};
    Value second = {0};
    if (stores)
        store(tracer, path, place, result);
    if (operation->second != NO_REGISTER && stores)
        store(tracer, path, second_place, path->registers[operation->second]);
    else if (operation->second != NO_REGISTER)
        second = load(tracer, path, second_place, operation->width);

    Value base = register_value(path, memory->base);
    if (!insn_is_call(&step->insn))
        forget_registers(path, (uint32_t)operation->written);
    if (operation->base_step && memory->base != NO_REGISTER)
        path->registers[memory->base] =
            (Value){base.number + (uint64_t)(int64_t)operation->base_step, base.kind};
    if (operation->result != NO_REGISTER)
        path->registers[operation->result] = result;
    if (operation->second != NO_REGISTER && !stores)
        path->registers[operation->second] = second;
}

/* An address in two halves is whole at the second. */
uint64_t table_taken_by(const Program *program, const References *references,
                        const Reference *taker)
{
    uint64_t table = reference_target(taker);
    if (taker->form == FORM_MEMORY)
        table = linkage_is_slot(&program->linkage, table) ? program_word_at(program, table) : 0;
    return table && !range_contains(program->code, table)
                   && bitmap_has(&references->holds_code, table)
               ? table
               : 0;
}

static void note_taker(const Tracer *tracer, Step *step)
{
    const References *references = tracer->references;
    ReferenceVec own =
        references_within(&references->takers, (Range){step->insn.address, insn_end(&step->insn)});
    bool is_subject =
        range_contains((Range){step->insn.address, insn_end(&step->insn)}, tracer->taker->site);
    if (!own.count && !is_subject)
        return;
    const Reference *taker = is_subject ? tracer->taker : own.items;
    bool is_table = table_taken_by(tracer->program, references, taker);
    if (is_table && taker->site != tracer->taker->site)
        return;
    step->named = reference_target(taker);
    step->is_loaded = taker->form == FORM_MEMORY;
    step->taken =
        (Value){step->is_loaded ? program_pointer_at(tracer->program, references, step->named)
                                : step->named,
                taker->site == tracer->taker->site ? VALUE_SUBJECT : VALUE_CODE};
    step->taken.kind = is_table ? VALUE_TABLE : step->taken.kind;
    Term *term = &step->operation.right;
    if (!step->is_loaded && tracer->program->isa->splits_addresses)
        *term = (Term){step->named, NO_REGISTER, NO_REGISTER, .in_memory = term->in_memory};
}

static uint32_t traced_registers(const Path *path)
{
    uint32_t registers = 0;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers |= (uint32_t)is_traced(path->registers[i]) << i;
    return registers;
}

static bool holds_subject(const Path *path)
{
    bool holds =
        traced_registers(path) || is_traced(path->compared[0]) || is_traced(path->compared[1]);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        holds |= path->registers[i].kind == VALUE_TABLE;
    for (size_t i = 0; i < MAX_SLOTS; i++)
        holds |= is_traced(path->slots[i].value);
    return holds;
}

static Path *fork_path(Tracer *tracer, const Path *path, uint64_t target)
{
    for (unsigned i = 0; i < tracer->visited_count; i++)
        if (tracer->visited[i] == target)
            return NULL;
    if (tracer->pending_count == MAX_PENDING || tracer->visited_count == MAX_VISITED
        || !range_contains(tracer->program->code, target))
        return NULL;
    tracer->visited[tracer->visited_count++] = target;
    Path *fork = &tracer->pending[tracer->pending_count++];
    *fork = *path;
    fork->next = target;
    return fork;
}

static void pass_to_reader(Tracer *tracer, const Path *path, const ByteReader *reader)
{
    const uint8_t *arguments = tracer->program->isa->convention.arguments;
    Value size = path->registers[arguments[reader->size]];
    for (unsigned i = 0; reader->pointers >> i; i++) {
        Value pointer = path->registers[arguments[i]];
        if (!(reader->pointers >> i & 1) || !is_traced(pointer))
            continue;
        tracer->trace.uses |= TRACE_READS;
        if (size.kind == VALUE_NUMBER)
            widen_span(tracer, (Value){pointer.number + size.number, pointer.kind});
    }
}

/* Returns whether the callee's own code is worth following. */
static bool pass_arguments(Tracer *tracer, const Path *path, uint64_t target)
{
    const Program *program = tracer->program;
    const Convention *convention = &program->isa->convention;
    bool passes = false;
    for (unsigned i = 0; i < ARGUMENT_COUNT; i++)
        passes |= is_traced(path->registers[convention->arguments[i]]);
    uint32_t callee = passes ? program_function_starting_at(program, target) : NO_INDEX;
    const ByteReader *reader =
        callee == NO_INDEX ? NULL : byte_reader_named(program->functions[callee].name);
    if (reader)
        pass_to_reader(tracer, path, reader);
    bool is_import = linkage_is_stub(&program->linkage, target);
    if (passes && is_import)
        tracer->trace.uses |= TRACE_EXPORTS;
    return passes && !reader && !is_import;
}

/* Which of some registers a function and its callees leave alone. Compilers that know this keep
 * values in any register across a call. */
/* NOLINTNEXTLINE(misc-no-recursion): the budget bounds it */
static uint32_t left_alone(const Tracer *tracer, uint64_t address, uint32_t registers,
                           unsigned *budget)
{
    const Program *program = tracer->program;
    uint32_t index = program_function_starting_at(program, address);
    if (index == NO_INDEX || linkage_is_stub(&program->linkage, address))
        return 0;
    Range own = function_range(&program->functions[index]);
    for (Insn insn; registers && address < own.end; address = insn_end(&insn)) {
        if (!*budget || !program_decode(program, tracer->decoder, address, &insn)
            || insn.flow == FLOW_INDIRECT_CALL)
            return 0;
        --*budget;
        const uint8_t *bytes = image_bytes_from(program->image, address).data;
        registers &= ~(uint32_t)program->isa->operation(tracer->decoder, &insn, bytes).written;
        if (registers && insn.use == USE_CONTROL && !range_contains(own, insn_target(&insn)))
            registers = left_alone(tracer, insn_target(&insn), registers, budget);
    }
    return registers;
}

static uint32_t kept_by_call(const Tracer *tracer, const Path *path, const Insn *insn)
{
    /* Instructions to look at. Compilers rely on this only for small callees. */
    enum { BUDGET = 256 };
    const Convention *convention = &tracer->program->isa->convention;
    uint32_t kept = convention->preserved | register_bit(convention->stack), others = 0;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (is_traced(path->registers[i]) || path->registers[i].kind == VALUE_TABLE)
            others |= register_bit(i) & ~kept;
    return others && tracer->taker && insn->flow == FLOW_CALL
               ? kept | left_alone(tracer, insn_target(insn), others, &(unsigned){BUDGET})
               : kept;
}

static void call(Tracer *tracer, Path *path, const Insn *insn)
{
    const Convention *convention = &tracer->program->isa->convention;
    Path *callee =
        insn->flow == FLOW_CALL && pass_arguments(tracer, path, insn_target(insn)) && tracer->taker
            ? fork_path(tracer, path, insn_target(insn))
            : NULL;
    if (callee) {
        memset(callee->slots, 0, sizeof callee->slots);
        forget_registers(callee, convention->preserved & ~register_bit(convention->stack));
    }
    for (unsigned i = 0; i < ARGUMENT_COUNT; i++)
        path->has_lent_stack |= path->registers[convention->arguments[i]].kind == VALUE_STACK;
    if (tracer->taker && path->has_lent_stack)
        memset(path->slots, 0, sizeof path->slots);
    forget_registers(path, ~kept_by_call(tracer, path, insn));
    path->compared[0] = path->compared[1] = (Value){0};
}

/* Returns whether the path goes on to the next instruction. */
static bool follow_control(Tracer *tracer, Path *path, const Insn *insn)
{
    const Program *program = tracer->program;
    if (insn_is_call(insn)) {
        call(tracer, path, insn);
        /* A call that ends its function does not return. */
        return program_function_at(program, insn_end(insn))
               == program_function_at(program, insn->address);
    }
    if (insn->flow == FLOW_RETURN && traced_registers(path) & program->isa->convention.results
        && !path->has_stored_subject)
        tracer->trace.uses |= TRACE_RETURNS;
    if (insn->use == USE_CONTROL) {
        uint64_t target = insn_target(insn);
        bool is_tail_call =
            program_owner_at(program, target) != program_owner_at(program, insn->address);
        if (!is_tail_call || pass_arguments(tracer, path, target)
            || (!tracer->taker && !linkage_is_stub(&program->linkage, target)))
            fork_path(tracer, path, target);
    }
    return insn_falls_through(insn);
}

static void run(Tracer *tracer)
{
    const Program *program = tracer->program;
    while (tracer->pending_count) {
        Path path = tracer->pending[--tracer->pending_count];
        Bytes code = image_bytes_from(program->image, path.next);
        for (bool goes_on = true; goes_on && tracer->budget; tracer->budget--) {
            Step step = {0};
            if (!program->isa->decode(tracer->decoder, code, path.next, &step.insn))
                break;
            step.operation = program->isa->operation(tracer->decoder, &step.insn, code.data);
            if (tracer->taker)
                note_taker(tracer, &step);
            execute(tracer, &path, &step);
            goes_on = follow_control(tracer, &path, &step.insn)
                      && (!tracer->taker || holds_subject(&path));
            path.next += step.insn.size;
            code = (Bytes){code.data + step.insn.size, code.size - step.insn.size};
        }
    }
}

static Path *start_path(Tracer *tracer, uint64_t address)
{
    Path *path = &tracer->pending[tracer->pending_count++];
    *path = (Path){.next = address};
    path->registers[tracer->program->isa->convention.stack] = (Value){0, VALUE_STACK};
    return path;
}

/* Tracer.pending is large, and is left as it is. */
static void start_tracer(Tracer *tracer, const Program *program, const References *references,
                         Decoder *decoder, uint64_t subject)
{
    tracer->program = program;
    tracer->references = references;
    tracer->decoder = decoder;
    tracer->taker = NULL;
    tracer->trace = (Trace){.address = subject, .span = {subject, subject}};
    tracer->pending_count = tracer->visited_count = 0;
}

/* The instruction that holds a byte. It is found from the start of its function where that is near,
 * and otherwise from some way before: decoding soon falls into step. */
static bool find_insn_over(const Program *program, Decoder *decoder, uint64_t address, Insn *insn)
{
    /* Several instructions' worth of bytes, within which decoding falls into step. */
    enum { RUN_UP = 64 };
    uint32_t function = program_function_at(program, address);
    uint64_t start =
        function != NO_INDEX ? program->functions[function].address : program->code.start;
    uint64_t step = program->isa->insn_alignment;
    uint64_t run_up = program->isa->has_one_insn_size ? address % step : RUN_UP;
    for (uint64_t at = MAX(start, address - MIN(address, run_up)); at <= address;) {
        bool is_valid = program_decode(program, decoder, at, insn);
        if (is_valid && insn_end(insn) > address)
            return true;
        at += is_valid ? insn->size : step;
    }
    return false;
}

bool is_instruction_boundary(const Program *program, Decoder *decoder, uint64_t address)
{
    Insn insn;
    if (program_function_at(program, address) == NO_INDEX)
        return range_contains(program->code, address - 1);
    return find_insn_over(program, decoder, address, &insn) && insn.address == address;
}

/* The instruction that holds a field. */
static bool find_holder(const Program *program, Decoder *decoder, uint64_t site, Insn *insn)
{
    return find_insn_over(program, decoder, site, insn) && insn_end(insn) >= site + FIELD_SIZE
           && (insn->address < site || program->isa->has_one_insn_size);
}

Trace trace_taken_address(const Program *program, const References *references, Decoder *decoder,
                          const Reference *taker)
{
    /* Instructions to follow from one taker. Each taker is traced, so this bounds the whole
     * cost. */
    enum { BUDGET = 160 };
    /* Far from the stack pointer, since nothing tells how far apart the two are. */
    const Value frame = {UINT64_C(1) << 40, VALUE_STACK};
    uint64_t named = reference_target(taker);
    uint64_t table = table_taken_by(program, references, taker);
    Tracer tracer;
    start_tracer(&tracer, program, references, decoder,
                 taker->form == FORM_MEMORY || table
                     ? program_pointer_at(program, references, table ? table : named)
                     : named);
    tracer.taker = taker;
    tracer.budget = BUDGET;
    Insn first;
    bool is_known = tracer.trace.address || taker->form != FORM_MEMORY;
    if (is_known && find_holder(program, decoder, taker->site, &first)) {
        start_path(&tracer, first.address)->registers[program->isa->convention.frame] = frame;
        run(&tracer);
    }
    return tracer.trace;
}

/* Such functions are written by hand, and are short or have no unwind rules. Of the others, only
 * the start is looked at. */
static ReturnUse trace_return_address(const Program *program, Decoder *decoder, uint64_t address,
                                      const Function *function)
{
    enum { SHORT_FUNCTION = 384, WHOLE = 512, START = 16 };
    /* Any number will do that is no address. */
    const Value subject = {UINT64_C(1) << 62, VALUE_SUBJECT};
    Tracer tracer;
    start_tracer(&tracer, program, program->references, decoder, subject.number);
    tracer.budget = function && function->fde && function->size > SHORT_FUNCTION ? START : WHOLE;
    Path *path = start_path(&tracer, address);
    uint8_t link = program->isa->convention.link;
    *(link == NO_REGISTER ? &path->slots[0].value : &path->registers[link]) = subject;
    run(&tracer);
    if (tracer.trace.uses & (TRACE_READS | TRACE_JUMPS_PAST))
        return RETURN_ODD;
    bool is_by_hand = !function || !function->fde;
    if (is_by_hand && tracer.trace.uses & TRACE_RETURNS)
        return RETURN_ODD;
    return tracer.trace.uses & TRACE_ORDERS ? RETURN_ORDERED : RETURN_PLAIN;
}

ReturnUse callee_return_use(const Program *program, Decoder *decoder, uint64_t address)
{
    if (!range_contains(program->code, address) || linkage_is_stub(&program->linkage, address))
        return RETURN_PLAIN;
    uint32_t index = program_function_starting_at(program, address);
    if (index == NO_INDEX)
        return trace_return_address(program, decoder, address, NULL);
    /* Threads that race here all store the same answer. */
    _Atomic uint8_t *fact = &program->references->return_facts[index];
    const Function *function = &program->functions[index];
    if (*fact == RETURN_NOT_TRACED)
        *fact = function->pin == PIN_STUB
                    ? RETURN_PLAIN
                    : trace_return_address(program, decoder, address, function);
    return *fact;
}
