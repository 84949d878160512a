/* Doors: jumps from the old body back to its copy.
 *
 * A loop that takes one cold path would otherwise run in old code until its function returns:
 *
 *     old:  .L2:  mov $1000, %ecx    becomes    .L2:  jmp f.hot.1
 *
 * A door leads to the copy of the very instruction that it replaces, where registers and stack are
 * the same, so whatever arrives at its first byte goes on as before. But it destroys the bytes that
 * it covers. So it replaces only what is known to be code, and is not read as data, and:
 *
 *   - inside a function, one whole instruction, if nothing names any byte of it but the first;
 *   - at an entry, several, if no symbol, pointer, table, landing pad or branch leads among them,
 *     and the function computes no jump that might.
 *
 * Without a door the old code simply runs on, so doubt costs only speed. */
#include "emit/doors.h"

#include "support/sort.h"

enum {
    HAS_COPY = 1 << 0,
    IS_REACHED = 1 << 1, /* control may arrive at its old bytes */
};

typedef struct {
    const Doors *doors;
    const Program *program;
    const Body *body;
    PatchVec *patches;
    Worker *worker;
    uint8_t *states;    /* by block */
    NewAddress *copies; /* by block */
    AddressVec taken;   /* by the body's own code, sorted */
    IndexVec pending;
} Opener;

static void add_patch(const Opener *opener, const uint8_t *old, const uint8_t *bytes, size_t size)
{
    VEC_PUSH(&opener->worker->arena, opener->patches,
             patch_at(image_offset_of(opener->program->image, old), size, load_le(bytes, size)));
}

/* Such an address need not be that of an instruction: it may be a biased pointer to a neighbour. */
static void list_taken_addresses(Opener *opener)
{
    const Program *program = opener->program;
    const Body *body = opener->body;
    Arena *scratch = &opener->worker->scratch;
    for (size_t i = 0; i < body->block_count; i++) {
        if (i && body->blocks[i].function == body->blocks[i - 1].function)
            continue;
        ReferenceVec takers =
            references_within(&program->references->takers,
                              function_range(&program->functions[body->blocks[i].function]));
        VEC_EACH (taker, &takers)
            VEC_PUSH(scratch, &opener->taken, reference_target(taker));
    }
    sort_by_key(scratch, opener->taken.items, opener->taken.count, sizeof(uint64_t), 0);
}

static bool covers_taken_address(const Opener *opener, Range dead)
{
    const AddressVec *taken = &opener->taken;
    size_t at = lower_bound_by_key(taken->items, taken->count, sizeof(uint64_t), 0, dead.start + 1);
    return at < taken->count && taken->items[at] < dead.end;
}

/* Puts a jump to `copy` at `dead.start`. */
static bool place_door(const Opener *opener, const Function *function, Range dead, NewAddress copy)
{
    const Isa *isa = opener->program->isa;
    uint8_t jump[MAX_ENCODING_SIZE];
    if (covers_taken_address(opener, dead)
        || isa->encode(
               &(Encoding){.address = dead.start, .target = copy.value, .min_size = isa->door_size},
               jump)
               != isa->door_size)
        return false;
    add_patch(opener, function->code + (dead.start - function->address), jump, isa->door_size);
    for (uint64_t address = dead.start; address < dead.end; address++)
        bitmap_add(&opener->doors->replaced, address);
    return true;
}

static bool body_branches_into(const Body *body, Range targets)
{
    for (const Insn *insn = body->insns; insn < body->insns + body->insn_count; insn++)
        if (insn->use == USE_CONTROL && range_contains(targets, insn_target(insn)))
            return true;
    return false;
}

/* Short branches from the code around have no relocations, and are too common to find by their
 * bytes alone: where the bytes allow one, its function is decoded. */
static bool neighbour_branches_into(const Opener *opener, uint32_t index, Range near, Range targets)
{
    const Program *program = opener->program;
    for (uint64_t at = near.start; at < near.end;) {
        uint32_t other = program_function_after(program, at);
        Range range = other < program->function_count ? function_range(&program->functions[other])
                                                      : (Range){near.end, near.end};
        Range stretch = {at, MIN(near.end, range.start > at ? range.start : range.end)};
        Bytes code = image_bytes_from(program->image, at);
        code.size = MIN(code.size, stretch.end - at);
        at = stretch.end;
        bool is_function = range.start <= stretch.start;
        if ((is_function && opener->doors->bodies->of_function[other] == opener->body)
            || !program->isa->may_branch_short(code, stretch.start, targets))
            continue;
        const Body *body = is_function ? opener->doors->bodies->of_function[other] : NULL;
        /* Where pointers and calls have moved, the door is not worth decoding for. */
        if (!body && is_function && !opener->doors->code->address_moves[index])
            body = body_lift(program, other, &opener->worker->scratch, opener->worker);
        if (!body || body->has_data || !body->insn_count || body_branches_into(body, targets))
            return true;
    }
    return false;
}

/* Whether the bytes from the end of a tiny function up to `end` are only padding. */
static bool is_followed_by_padding(const Opener *opener, uint32_t index, uint64_t end)
{
    const Program *program = opener->program;
    const Function *function = &program->functions[index];
    uint64_t start = function_range(function).end;
    const Section *section = image_section_at(program->image, function->address);
    if (!section || end > section_range(section).end
        || (index + 1 < program->function_count && end > function[1].address))
        return false;
    uint64_t limit = section_range(section).end;
    Insn insn;
    for (uint64_t at = start; at < end; at += insn.size) {
        const uint8_t *bytes = function->code + (at - function->address);
        if (bytes[0] && is_filler(program->isa, (Bytes){bytes, end - at}))
            return true;
        if (!program->isa->decode(program->decoders[opener->worker->index],
                                  (Bytes){bytes, limit - at}, at, &insn)
            || !(insn.traits & INSN_PADDING))
            return false;
    }
    return true;
}

/* A block that was not copied is where the copy of the one before it goes on. */
static bool covered_blocks_are_dead(const Opener *opener, const Block *entry, uint64_t end)
{
    const uint32_t ways_in = BLOCK_ENTERED | BLOCK_TABLE_TARGET | BLOCK_LANDING_PAD;
    const Body *body = opener->body;
    for (size_t i = (size_t)(entry - body->blocks) + 1;
         i < body->block_count && body->blocks[i].address < end; i++) {
        const Block *block = &body->blocks[i];
        uint32_t flags = block->flags;
        Bytes bytes = {insn_bytes(opener->program, block, &body->insns[block->first_insn]),
                       block->size};
        bool is_trap_padding = !(flags & (ways_in | BLOCK_PROVED)) && bytes.data[0]
                               && is_filler(opener->program->isa, bytes);
        if (!(flags & BLOCK_PADDING) && !is_trap_padding
            && (flags & ways_in || !(flags & BLOCK_PROVED) || !opener->copies[i].value))
            return false;
    }
    return true;
}

/* The instructions that a door at `start` would make dead; empty if that may not be done. */
static Range entry_cover(const Opener *opener, const Block *block, const Insn *first)
{
    const Program *program = opener->program;
    const Body *body = opener->body;
    Range own = function_range(&program->functions[block->function]);
    uint64_t end = first->address + program->isa->door_size;
    const Insn *last = first;
    while (insn_end(last) < end && last + 1 < body->insns + body->insn_count
           && last[1].address == insn_end(last) && insn_end(last) < own.end)
        last++;
    Range inside = {first->address + 1, MAX(end, insn_end(last))};
    bool is_short = insn_end(last) < end;
    if (is_short
        && (insn_end(last) != own.end || insn_falls_through(last) || last->flow == FLOW_TRAP
            || !is_followed_by_padding(opener, block->function, end)))
        return (Range){0};
    if (!covered_blocks_are_dead(opener, block, inside.end))
        return (Range){0};
    uint64_t reach = program->isa->short_reach;
    Range near = {first->address - MIN(reach, first->address - program->code.start),
                  MIN(inside.end + reach, program->code.end)};
    bool covers_several = last != first || is_short;
    if (bitmap_next(&program->references->entered, inside.start, inside.end) < inside.end
        || (inside.end > block->address + block->size && body_branches_into(body, inside))
        || (covers_several
            && (body->computes_jumps
                || neighbour_branches_into(opener, block->function, near, inside))))
        return (Range){0};
    return (Range){first->address, inside.end};
}

/* Old pointers and unrelocated calls arrive at a function's start, so there a door may cover
 * several instructions. It goes after a landing mark, which indirect calls need. */
static bool open_entry(const Opener *opener, const Block *block, NewAddress copy)
{
    const Insn *first = &opener->body->insns[block->first_insn];
    if (first->traits & INSN_LANDING) {
        if (first->traits != INSN_LANDING || block->insn_count == 1)
            return false;
        first++;
    }
    Range dead =
        first->traits & INSN_SKIPPABLE_PREFIX ? (Range){0} : entry_cover(opener, block, first);
    return dead.end && place_door(opener, &opener->program->functions[block->function], dead, copy);
}

static bool open_block(const Opener *opener, const Block *block, NewAddress copy)
{
    const Code *code = opener->doors->code;
    if (block->flags & BLOCK_FUNCTION_START && open_entry(opener, block, copy))
        return true;
    size_t at =
        LOWER_BOUND(code->door_sites.items, code->door_sites.count, old_address, block->address);
    if (at == code->door_sites.count
        || code->door_sites.items[at].old_address >= block->address + block->size)
        return false;
    Forwarding door_site = code->door_sites.items[at];
    const Insn *insn = body_insn_at(opener->body, door_site.old_address);
    /* The twin of a prefixed instruction shares its bytes. */
    bool is_twin = insn > opener->body->insns && insn_end(insn - 1) > insn->address;
    bool overlaps = insn + 1 < opener->body->insns + opener->body->insn_count
                    && insn[1].address < insn_end(insn);
    if (is_twin || overlaps || bitmap_has(&opener->doors->replaced, insn->address))
        return false;
    return place_door(opener, &opener->program->functions[block->function],
                      (Range){insn->address, insn_end(insn)},
                      insn->address == block->address ? copy : door_site.new_address);
}

static bool retarget(const Opener *opener, const Block *block, const Insn *insn)
{
    const Program *program = opener->program;
    const Code *code = opener->doors->code;
    uint64_t target = insn_target(insn);
    uint32_t function = program_function_at(program, target);
    if (function == NO_INDEX || insn->size - insn->field != FIELD_SIZE
        || bitmap_has(&opener->doors->replaced, insn->address))
        return false;
    NewAddress copy = target == program->functions[function].address ? code->new_entries[function]
                                                                     : (NewAddress){0};
    if (opener->doors->bodies->of_function[function] == opener->body) {
        uint32_t index = body_block_at(opener->body, target);
        copy = index != NO_INDEX && opener->body->blocks[index].address == target
                   ? opener->copies[index]
                   : (NewAddress){0};
    }
    const uint8_t *old = insn_bytes(program, block, insn) + insn->field;
    uint8_t field[8];
    memcpy(field, old, FIELD_SIZE);
    if (!copy.value
        || !change_field(program->isa, FORM_BRANCH, insn->address + insn->field, target, copy,
                         field))
        return false;
    add_patch(opener, old, field, FIELD_SIZE);
    return true;
}

static void reach(Opener *opener, uint32_t block)
{
    if (!(opener->states[block] & IS_REACHED))
        VEC_PUSH(&opener->worker->scratch, &opener->pending, block);
    opener->states[block] |= IS_REACHED;
}

/* Old code that runs leaves by a door, or by a retargeted branch, or runs on into more old code. */
static void follow(Opener *opener, uint32_t index)
{
    const Body *body = opener->body;
    const Block *block = &body->blocks[index];
    if (opener->states[index] & HAS_COPY && open_block(opener, block, opener->copies[index]))
        return;
    bool is_taken_away = false;
    bool may_patch = block->flags & BLOCK_PROVED && !(block->flags & BLOCK_STAYS);
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= block_last_insn(body, block);
         insn++)
        is_taken_away = may_patch && insn->use == USE_CONTROL && retarget(opener, block, insn);
    for (const Edge *edge = &body->edges[block->first_edge];
         edge < &body->edges[block->first_edge + block->edge_count]; edge++)
        if (edge->kind != EDGE_TAKEN || !is_taken_away)
            reach(opener, edge->to);
}

void doors_open(const Doors *doors, const Body *body, PatchVec *patches, Worker *worker)
{
    const uint32_t ways_in = BLOCK_ENTERED | BLOCK_LANDING_PAD;
    const Code *code = doors->code;
    Opener opener = {doors,
                     doors->program,
                     body,
                     patches,
                     worker,
                     ARENA_NEW(&worker->scratch, uint8_t, body->block_count),
                     ARENA_NEW(&worker->scratch, NewAddress, body->block_count),
                     {0},
                     {0}};
    list_taken_addresses(&opener);
    size_t at = 0;
    for (uint32_t i = 0; i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        if (block->flags & BLOCK_FUNCTION_START || !i)
            at = LOWER_BOUND(code->forwardings.items, code->forwardings.count, old_address,
                             block->address);
        while (at < code->forwardings.count
               && code->forwardings.items[at].old_address < block->address)
            at++;
        if (at < code->forwardings.count
            && code->forwardings.items[at].old_address == block->address) {
            opener.copies[i] = code->forwardings.items[at].new_address;
            opener.states[i] = HAS_COPY;
        }
    }
    /* Entries first: their doors may cover the start of the next block. */
    for (uint32_t i = 0; i < body->block_count; i++) {
        if (body->blocks[i].flags & BLOCK_FUNCTION_START) {
            opener.states[i] |= IS_REACHED;
            follow(&opener, i);
        }
    }
    for (uint32_t i = 0; i < body->block_count; i++) {
        uint32_t flags = body->blocks[i].flags;
        if (!(flags & BLOCK_PADDING)
            && (!opener.copies[i].value || flags & ways_in || !(flags & BLOCK_PROVED)
                || body->computes_jumps))
            reach(&opener, i);
    }
    while (opener.pending.count)
        follow(&opener, opener.pending.items[--opener.pending.count]);
}
