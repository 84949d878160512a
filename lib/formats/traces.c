#include "formats/traces.h"

/* No code runs a megabyte without a taken branch, and no compiler leaves this many no-ops and jumps
 * in a row. The limits bound the work for a trace that is wrong. */
enum { MAX_RUN_SIZE = 1 << 20, MAX_SKIPPED = 32 };

typedef struct {
    const Running *running;
    Running old; /* where the original instructions are read */
    Decoder *decoder;
    /* The starts of blocks: to the size of the call that ends there, or 0. */
    IntMap block_starts;
    VEC(Transfer) pending; /* of a run that has not proved valid yet */
    Tally found;
    Arena *arena;
} Walk;

uint64_t running_origin(const Running *running, uint64_t address)
{
    const Span *span =
        address == OUTSIDE ? NULL : address_map_find(&running->map, (NewAddress){address});
    return span ? span_origin(span, (NewAddress){address}) : address;
}

bool running_decode(const Running *running, Decoder *decoder, uint64_t address, Insn *insn)
{
    Bytes code = image_bytes_from(running->image, address);
    return code.size && decoder->isa->decode(decoder, code, address, insn);
}

/* Where the old call ends that returns to an address. */
static uint64_t old_return_address(const Running *running, uint64_t address)
{
    const Span *span = address_map_find(&running->map, (NewAddress){address - 1});
    if (!span)
        return address;
    return span->kind == SPAN_COPY ? span_origin(span, (NewAddress){address})
                                   : span->old_address + span->old_size;
}

static void note(Walk *walk, uint64_t from, uint64_t to)
{
    VEC_PUSH(walk->arena, &walk->pending, (Transfer){.from = from, .to = to});
}

static bool starts_block(const Walk *walk, uint64_t address)
{
    return int_map_get(&walk->block_starts, address) != NO_INDEX;
}

/* Notes the old no-ops and jumps between two addresses, which the copy does without. */
static bool skip_to(Walk *walk, uint64_t address, uint64_t goal)
{
    size_t noted = walk->pending.count;
    Insn insn;
    for (unsigned i = 0; i < MAX_SKIPPED && address != goal; i++) {
        if (!running_decode(&walk->old, walk->decoder, address, &insn)
            || !(insn.flow == FLOW_JUMP || insn.traits & INSN_PADDING))
            break;
        bool is_jump = insn.flow == FLOW_JUMP;
        address = is_jump ? running_origin(&walk->old, insn_target(&insn)) : insn_end(&insn);
        /* A door has replaced a jump, which can only have led to the goal. */
        address = address == insn.address ? goal : address;
        if (is_jump || starts_block(walk, address))
            note(walk, insn.address, address);
    }
    if (address != goal)
        walk->pending.count = noted;
    return address == goal;
}

/* A copied branch may be inverted, and may skip the jump that its old successor was. */
static void note_branch(Walk *walk, uint64_t from, uint64_t end, uint64_t to)
{
    Insn old;
    if (to == end || !running_decode(&walk->old, walk->decoder, from, &old)
        || old.use != USE_CONTROL) {
        note(walk, from, to);
        return;
    }
    uint64_t target = running_origin(&walk->old, insn_target(&old));
    if (target != to && old.flow == FLOW_BRANCH && skip_to(walk, end, to))
        note(walk, from, end);
    else
        note(walk, from, target != from && skip_to(walk, target, to) ? target : to);
}

/* Where the old code is when control comes to an address from code that is not inlined. */
static uint64_t arrival(const Running *running, uint64_t address)
{
    const Span *span =
        address == OUTSIDE ? NULL : address_map_find(&running->map, (NewAddress){address});
    return span && span->is_inlined ? address_map_return_site(&running->map, span)->old_address
                                    : running_origin(running, address);
}

static void note_inlined_call(Walk *walk, const Span *from, const Span *to)
{
    bool is_leaf = to && to->kind == SPAN_INLINED
                   && !(from && from->kind == SPAN_INLINED && from->old_address == to->old_address);
    bool is_copy = to && to->is_inlined && !(from && from->is_inlined);
    Insn call;
    if ((is_leaf || is_copy)
        && running_decode(&walk->old, walk->decoder, arrival(walk->running, to->new_address.value),
                          &call)
        && call.flow == FLOW_CALL)
        note(walk, call.address, running_origin(&walk->old, insn_target(&call)));
}

static void note_return(Walk *walk, uint64_t address)
{
    uint64_t end = old_return_address(walk->running, address);
    uint32_t call_size = int_map_get(&walk->block_starts, end);
    if (call_size && call_size != NO_INDEX)
        note(walk, end - call_size, end);
    skip_to(walk, end, arrival(walk->running, address));
    note_inlined_call(walk, NULL, address_map_find(&walk->running->map, (NewAddress){address}));
}

static bool only_returns(const Walk *walk, uint64_t address)
{
    Insn insn;
    for (unsigned i = 0;
         i < MAX_SKIPPED && running_decode(&walk->old, walk->decoder, address, &insn);
         i++, address = insn_end(&insn))
        if (!(insn.traits & INSN_PADDING))
            return insn.flow == FLOW_RETURN;
    return false;
}

/* Where the old code goes from the instruction at `from`, if its inlined copy is left for `next`:
 * where the late call leads, or else to a return. */
static uint64_t leave_inlined(const Walk *walk, uint64_t from, const Span *next)
{
    Insn insn;
    if (next->kind == SPAN_LATE_CALL
        && running_decode(walk->running, walk->decoder, next->new_address.value, &insn))
        return arrival(walk->running, insn_target(&insn));
    if (!running_decode(&walk->old, walk->decoder, from, &insn))
        return from;
    uint64_t target = running_origin(&walk->old, insn_target(&insn));
    return insn.use == USE_CONTROL && only_returns(walk, target) ? target : insn_end(&insn);
}

/* Notes what the original did when `insn` ran and control went on to `next`. */
static void step(Walk *walk, const Insn *insn, uint64_t next)
{
    const AddressMap *map = &walk->running->map;
    const Span *span = address_map_find(map, (NewAddress){insn->address});
    const Span *next_span = next == OUTSIDE ? NULL : address_map_find(map, (NewAddress){next});
    uint64_t from = span ? span_origin(span, (NewAddress){insn->address}) : insn->address;
    uint64_t to = next_span ? span_origin(next_span, (NewAddress){next}) : next;
    const Span *site = span && span->is_inlined ? address_map_return_site(map, span) : NULL;
    bool is_leaving = site && next_span && (next_span >= site || !next_span->is_inlined);
    if (is_leaving)
        to = leave_inlined(walk, from, next_span);
    else if (next_span && next_span->is_inlined && !site)
        to = arrival(walk->running, next);
    bool is_recoded = span && span->kind == SPAN_RECODED;
    bool is_door = !span && next_span && insn->flow == FLOW_JUMP && to == from;
    bool is_added = span && span->kind != SPAN_COPY && !is_recoded;
    bool is_unfinished = is_recoded && span == next_span && next > insn->address;
    if (insn->flow == FLOW_RETURN)
        return;
    bool skips_return_site = is_leaving && next_span->kind != SPAN_LATE_CALL && next_span != site;
    if (skips_return_site || (span && span->kind == SPAN_RETURN_SITE))
        note_return(walk, next);
    else
        note_inlined_call(walk, span, next_span);
    if (is_door || is_added || is_unfinished)
        return;

    uint64_t end = from + (is_recoded ? span->old_size : insn->size);
    if (insn->flow == FLOW_NEXT) {
        if (starts_block(walk, end))
            note(walk, from, end);
        if (to != end)
            skip_to(walk, end, to);
    } else if (span && (insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP)) {
        note_branch(walk, from, end, to);
    } else {
        note(walk, from, to);
    }
}

static bool follow_branch(Walk *walk, const BranchTrace *trace, bool *is_return)
{
    *is_return = trace->from == OUTSIDE || trace->from == FROM_RETURN;
    if (trace->from == OUTSIDE)
        note(walk, OUTSIDE, running_origin(walk->running, trace->to));
    if (trace->from >= FROM_RETURN)
        return true;
    Insn insn;
    if (!running_decode(walk->running, walk->decoder, trace->from, &insn))
        return false;
    if (insn.flow == FLOW_NEXT)
        return false; /* it cannot branch */
    if (insn.use == USE_CONTROL && insn_target(&insn) != trace->to)
        return false; /* it leads elsewhere */
    *is_return = insn.flow == FLOW_RETURN;
    step(walk, &insn, trace->to);
    return true;
}

static bool follow_run(Walk *walk, uint64_t address, uint64_t end)
{
    if (end - address > MAX_RUN_SIZE)
        return false;
    for (Insn insn; address < end; address = insn_end(&insn)) {
        if (!running_decode(walk->running, walk->decoder, address, &insn)
            || !insn_falls_through(&insn))
            return false;
        /* A call is passed where the kernel or a filter hid it; it then falls through. */
        if (insn_is_call(&insn))
            note_return(walk, insn_end(&insn));
        else
            step(walk, &insn, insn_end(&insn));
    }
    return address == end;
}

/* Returns the count if the pending transfers were not valid, and else 0. */
static uint64_t commit(Walk *walk, bool is_valid, uint64_t count, uint64_t mispredicted)
{
    for (size_t i = 0; is_valid && i < walk->pending.count; i++) {
        const Transfer *transfer = &walk->pending.items[i];
        bool is_branch = i + 1 == walk->pending.count;
        tally_add(
            &walk->found, walk->arena,
            &(BranchTrace){transfer->from, transfer->to, 0, count, is_branch ? mispredicted : 0});
    }
    walk->pending.count = 0;
    return is_valid ? 0 : count;
}

static void follow(Walk *walk, const BranchTrace *trace, TraceCounts *counts)
{
    bool is_return;
    bool is_valid = follow_branch(walk, trace, &is_return);
    uint64_t invalid = commit(walk, is_valid, trace->count, trace->mispredicted);
    if (trace->from < FROM_RETURN || trace->from == OUTSIDE)
        counts->branches = saturating_add(counts->branches, trace->count);
    counts->invalid_branches = saturating_add(counts->invalid_branches, invalid);
    if (trace->to == OUTSIDE || trace->end == OUTSIDE)
        return;
    if (is_return)
        note_return(walk, trace->to);
    invalid = commit(walk, follow_run(walk, trace->to, trace->end), trace->count, 0);
    counts->runs = saturating_add(counts->runs, trace->count);
    counts->invalid_runs = saturating_add(counts->invalid_runs, invalid);
}

static void mark_blocks(Walk *walk, const Body *body)
{
    for (uint32_t i = 0; i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        const Insn *before = block->first_insn ? &body->insns[block->first_insn - 1] : NULL;
        bool follows_call = before && insn_is_call(before) && insn_end(before) == block->address
                            && !(block->flags & (BLOCK_FUNCTION_START | BLOCK_LANDING_PAD));
        *int_map_slot(walk->arena, &walk->block_starts, block->address) =
            follows_call ? before->size : 0;
    }
}

/* The old code in an output has doors in it, so only the original is lifted. */
static void find_static_blocks(Walk *walk, Loader *loader, const TraceVec *traces, Job *job)
{
    const Program *program = loader->program;
    bool *wanted = ARENA_NEW(walk->arena, bool, program->function_count);
    VEC_EACH (trace, traces) {
        uint32_t function = program_function_at(program, arrival(walk->running, trace->to));
        if (function != NO_INDEX)
            wanted[function] = true;
    }
    /* No branch need lead to an inlined copy. */
    const AddressMap *map = &walk->running->map;
    for (size_t i = 0; i < map->fragment_count; i++) {
        uint32_t function = fragment_return_site(map, &map->fragments[i])
                                ? program_function_at(program, map->fragments[i].old.start)
                                : NO_INDEX;
        if (function != NO_INDEX)
            wanted[function] = true;
    }
    program_lift(program, wanted, &loader->bodies, job);
    VEC_EACH (body, &loader->bodies.all)
        mark_blocks(walk, *body);
}

/* This finds the cases of jump tables that lifting does not know. */
static void find_jump_targets(Walk *walk, const TraceVec *traces)
{
    VEC_EACH (trace, traces) {
        Insn insn;
        uint64_t to = arrival(walk->running, trace->to);
        const Span *span = address_map_find(&walk->running->map, (NewAddress){trace->from});
        if (trace->from >= FROM_RETURN || to == OUTSIDE)
            continue; /* one of its ends is not in the file */
        if (span && span->is_inlined)
            continue;
        if (starts_block(walk, to))
            continue;
        if (!running_decode(walk->running, walk->decoder, trace->from, &insn))
            continue;
        if (!insn_ends_block(&insn) || insn.flow == FLOW_RETURN)
            continue; /* it is no jump or branch */
        if (running_origin(walk->running, trace->from) == to)
            continue; /* it is a door, or a jump that the copy added */
        *int_map_slot(walk->arena, &walk->block_starts, to) = 0;
    }
}

void traces_add(Loader *loader, const Running *running, const TraceVec *traces, TraceCounts *counts,
                Job *job)
{
    const Program *program = loader->program;
    if (!traces->count)
        return;
    bool has_original = !image_is_rewritten(program->image);
    Walk walk = {.running = running,
                 .old = has_original ? (Running){.image = program->image} : *running,
                 .decoder = program->decoders[0],
                 .arena = job_new_arena(job)};
    if (has_original)
        find_static_blocks(&walk, loader, traces, job);
    find_jump_targets(&walk, traces);
    VEC_EACH (trace, traces)
        follow(&walk, trace, counts);
    VEC_EACH (found, &walk.found.traces)
        VEC_PUSH(job->arena, &loader->profile->transfers,
                 (Transfer){found->from, found->to, found->count, found->mispredicted});
    arena_destroy(walk.arena);
}

void traces_add_chain_call(const Program *program, const Running *running, BranchTrace call,
                           Profile *profile, Arena *arena)
{
    uint32_t callee = program_function_at(program, running_origin(running, call.to));
    if (call.from == OUTSIDE || callee == NO_INDEX)
        return;
    if (program->functions[callee].parent != NO_INDEX)
        callee = program->functions[callee].parent;
    VEC_PUSH(arena, &profile->chain_calls,
             (ChainCall){old_return_address(running, call.from), program->functions[callee].address,
                         call.count});
}
