/* Doors: jumps from the old body back to its copy.
 *
 * A loop that takes one cold path would otherwise run in old code until its function returns:
 *
 *     old:  .L2:  mov $1000, %ecx    becomes    .L2:  jmp .L2_copy
 *
 * A door leads to the copy of the very instruction that it replaces, where registers and stack are
 * the same, so whatever arrives at its first byte goes on as before. But it destroys the bytes that
 * it covers. So it replaces one whole instruction, which is known to be code and is not read as
 * data, and only if nothing names any byte of it but the first. entry_doors.c has the one
 * exception.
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
    IndexVec pending;
} Opener;

static void add_patch(const Opener *opener, const uint8_t *old, const uint8_t *bytes, size_t size)
{
    VEC_PUSH(&opener->worker->arena, opener->patches,
             patch_at(image_offset_of(opener->program->image, old), size, load_le(bytes, size)));
}

/* Puts a jump to `copy` at `dead.start`. */
static bool place_door(const Opener *opener, const Function *function, Range dead, NewAddress copy)
{
    const Isa *isa = opener->program->isa;
    uint8_t jump[MAX_ENCODING_SIZE];
    if (isa->encode(
            &(Encoding){.address = dead.start, .target = copy.value, .min_size = isa->door_size},
            jump)
        != isa->door_size)
        return false;
    add_patch(opener, function->code + (dead.start - function->address), jump, isa->door_size);
    for (uint64_t address = dead.start; address < dead.end; address++)
        bitmap_add(&opener->doors->replaced, address);
    return true;
}

static bool open_entry(const Opener *opener, NewAddress copy)
{
    const Body *body = opener->body;
    bool is_whole = opener->doors->code->assembly->copies_whole_bodies;
    Range dead = entry_door_cover(&opener->doors->entries, body, is_whole ? NULL : opener->copies,
                                  opener->worker);
    return dead.end && place_door(opener, &opener->program->functions[body->function], dead, copy);
}

/* Old code may come by an unknown way, with an index that is too large for the copy's own table. */
static bool may_enter_copy_at(const Opener *opener, uint64_t address)
{
    const Body *body = opener->body;
    if (!body->relies_on_bound || opener->doors->code->assembly->copies_whole_bodies)
        return true;
    const Insn *insn = body_insn_at(body, address);
    return !insn || !body->relies_on_bound[insn - body->insns];
}

static bool open_block(const Opener *opener, const Block *block, NewAddress copy)
{
    const Code *code = opener->doors->code;
    if (block == &opener->body->blocks[opener->body->entry] && open_entry(opener, copy))
        return true;
    size_t at =
        LOWER_BOUND(code->door_sites.items, code->door_sites.count, old_address, block->address);
    if (at == code->door_sites.count
        || code->door_sites.items[at].old_address >= block->address + block->size)
        return false;
    Forwarding door_site = code->door_sites.items[at];
    if (!may_enter_copy_at(opener, door_site.old_address))
        return false;
    const Insn *insn = body_insn_at(opener->body, door_site.old_address);
    /* An instruction with a prefix that is branched over shares its bytes with the one without. */
    bool is_overlapped = insn > opener->body->insns && insn_end(insn - 1) > insn->address;
    bool overlaps = insn + 1 < opener->body->insns + opener->body->insn_count
                    && insn[1].address < insn_end(insn);
    if (is_overlapped || overlaps || bitmap_has(&opener->doors->replaced, insn->address))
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
    NewAddress copy = target == program->functions[function].address
                          ? code_direct_entry(program, code, function)
                          : (NewAddress){0};
    if (opener->doors->bodies->of_function[function] == opener->body && !insn_is_call(insn)) {
        uint32_t index = body_block_at(opener->body, target);
        copy = index != NO_INDEX && opener->body->blocks[index].address == target
                   ? opener->copies[index]
                   : (NewAddress){0};
    }
    if (!patch_is_in_one_page(insn->address + insn->field, FIELD_SIZE))
        return false;
    const uint8_t *old = insn_bytes(program, block, insn) + insn->field;
    uint8_t field[8];
    memcpy(field, old, FIELD_SIZE);
    if (!copy.value || !may_enter_copy_at(opener, target)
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
    bool is_retargeted = false;
    bool may_patch = block->flags & BLOCK_PROVED && !(block->flags & BLOCK_STAYS);
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= block_last_insn(body, block);
         insn++)
        is_retargeted = may_patch && insn->use == USE_CONTROL && retarget(opener, block, insn);
    for (const Edge *edge = &body->edges[block->first_edge];
         edge < &body->edges[block->first_edge + block->edge_count]; edge++)
        if (edge->kind != EDGE_TAKEN || !is_retargeted)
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
                     {0}};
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
    /* The entry first: its door may cover the start of the next block. */
    opener.states[body->entry] |= IS_REACHED;
    follow(&opener, body->entry);
    for (uint32_t i = 0; i < body->block_count; i++) {
        uint32_t flags = body->blocks[i].flags;
        if (flags & BLOCK_PADDING)
            continue;
        bool has_unseen_way_in = flags & ways_in || !(flags & BLOCK_PROVED) || body->computes_jumps;
        if (has_unseen_way_in || !opener.copies[i].value)
            reach(&opener, i);
    }
    while (opener.pending.count)
        follow(&opener, opener.pending.items[--opener.pending.count]);
}
