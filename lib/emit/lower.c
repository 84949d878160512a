/* Turns the blocks of a plan into statements: instructions to copy, and the branches that the new
 * order needs. */
#include "emit/lower.h"

#include "emit/late_calls.h"
#include "support/map.h"
#include "support/parallel.h"
#include "support/sort.h"

/* Not 0, since a jump to a missing weak function goes there. */
#define NOWHERE UINT64_MAX

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Plan *plan;
    const uint32_t *starts; /* in the plan, of each cluster and of the end */
    Cluster *clusters;
} Lowering;

/* One cluster being built, in scratch memory. */
typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Body *body;
    Arena *scratch;
    Cluster cluster;
    IntMap labels; /* by old address: the statement that is its primary copy */
    ShortcutVec shortcuts;
    PendingCallVec late_calls;
    bool runs_on; /* past the end of the last block that was added */
} Builder;

/* Where a block that does nothing but pass control on leads; NOWHERE for any other. */
static uint64_t passes_to(const Program *program, const Body *body, const Block *block)
{
    const uint32_t has_other_ways_in =
        BLOCK_FUNCTION_START | BLOCK_STAYS | BLOCK_LANDING_PAD | BLOCK_TABLE_TARGET | BLOCK_ENTERED;
    const Insn *last = block_last_insn(body, block);
    if (block->flags & has_other_ways_in)
        return NOWHERE;
    for (const Insn *insn = &body->insns[block->first_insn]; insn < last; insn++)
        if (!(insn->traits & INSN_PADDING))
            return NOWHERE;
    if (last->flow == FLOW_JUMP)
        return insn_target(last);
    bool stays_inside =
        range_contains(function_range(&program->functions[block->function]), insn_end(last));
    return last->traits & INSN_PADDING && stays_inside ? insn_end(last) : NOWHERE;
}

/* The block of the body that a block's direct way to an address leads to, or NULL. */
static const Block *successor_at(const Body *body, const Block *from, uint64_t address)
{
    for (uint32_t i = from->first_edge; i < from->first_edge + MIN(from->edge_count, 2); i++)
        if (body->blocks[body->edges[i].to].address == address)
            return &body->blocks[body->edges[i].to];
    return NULL;
}

/* Where a chain of jumps ends; NOWHERE for a loop of nothing else. */
static uint64_t end_of_chain(const Builder *builder, const Block *first)
{
    /* Compilers leave only short chains, so a longer one is taken for a loop. */
    enum { MAX_HOPS = 8 };
    const Block *block = first;
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        uint64_t next = passes_to(builder->program, builder->body, block);
        if (next == NOWHERE)
            return block->address;
        block = successor_at(builder->body, block, next);
        if (!block)
            return next;
    }
    return NOWHERE;
}

static uint64_t final_target(const Builder *builder, const Block *from, uint64_t address)
{
    const Block *first = successor_at(builder->body, from, address);
    uint64_t end = first ? end_of_chain(builder, first) : NOWHERE;
    return end == NOWHERE ? address : end;
}

static bool is_emitted(const Builder *builder, const PlacedBlock *placed)
{
    const Block *block = &builder->body->blocks[placed->block];
    if (block->flags & (BLOCK_STAYS | BLOCK_PADDING))
        return false;
    /* Of the blocks that only pass control on, just a loop or a long chain of jumps is kept. */
    return passes_to(builder->program, builder->body, block) == NOWHERE
           || end_of_chain(builder, block) == NOWHERE;
}

static void add(Builder *builder, const Block *block, Statement statement)
{
    cluster_add(&builder->cluster, builder->body, block->function, statement, builder->scratch);
}

/* `next` is the old address of the block that follows in the cluster, or NOWHERE. */
static void add_jump(Builder *builder, const Block *block, uint64_t bound_for, uint64_t next)
{
    uint64_t target = final_target(builder, block, bound_for);
    Range own = function_range(&builder->program->functions[block->function]);
    uint64_t origin =
        range_contains(own, bound_for) ? bound_for : block_last_insn(builder->body, block)->address;
    if (target != next)
        add(builder, block,
            (Statement){.origin = origin, .destination = target, .kind = STATEMENT_JUMP});
}

/* The body's shortcuts in a range of addresses. */
static ShortcutVec shortcuts_within(const Builder *builder, uint64_t start, uint64_t end)
{
    ShortcutVec all = builder->shortcuts;
    size_t first = LOWER_BOUND(all.items, all.count, site, start);
    size_t count = LOWER_BOUND(all.items, all.count, site, end) - first;
    return (ShortcutVec){count ? all.items + first : NULL, count, 0};
}

static void add_copies(Builder *builder, const Block *block, const Insn *first, const Insn *end,
                       uint8_t flags)
{
    cluster_add_copies(&builder->cluster, builder->program, builder->body, block->function, first,
                       (size_t)(end - first), flags, builder->scratch);
}

static void add_shortcut(Builder *builder, const Block *block, const Insn *insn,
                         const Shortcut *shortcut, uint8_t flags)
{
    Statement statement = {.origin = insn->address, .destination = shortcut->target, .insns = insn};
    switch (shortcut->kind) {
    case SHORTCUT_SLOT:
        statement.kind = STATEMENT_BRANCH;
        statement.insn_count = 1;
        statement.slot = shortcut->target;
        statement.flags = flags | STATEMENT_THROUGH_SLOT;
        break;
    case SHORTCUT_BIND:
        statement.kind = STATEMENT_BRANCH;
        statement.insn_count = 1;
        statement.flags = flags;
        break;
    case SHORTCUT_OWN_TABLE:
        statement.kind = STATEMENT_TABLE_LOAD;
        statement.table = &body_table_load_at(builder->body, insn->address)->table;
        statement.size = (uint32_t)program_encode_table_load(builder->program, insn, 0,
                                                             (uint8_t[MAX_ENCODING_SIZE]){0});
        statement.flags = flags;
        break;
    case SHORTCUT_INLINE:
        cluster_add_inlined(&builder->cluster, builder->program,
                            (InlinedCall){builder->body, block->function, insn}, shortcut->inlined,
                            &builder->late_calls, builder->scratch);
        return;
    }
    add(builder, block, statement);
}

/* All of a block but a direct branch at its end, unless that has a shortcut. Returns whether it
 * did. */
static bool add_instructions(Builder *builder, const Block *block, uint8_t flags)
{
    const Insn *next = &builder->body->insns[block->first_insn];
    const Insn *last = block_last_insn(builder->body, block);
    ShortcutVec shortcuts = shortcuts_within(builder, block->address, insn_end(last));
    VEC_EACH (shortcut, &shortcuts) {
        const Insn *insn = next;
        while (insn < last && insn->address < shortcut->site)
            insn++;
        if (insn > last || insn->address != shortcut->site)
            continue;
        add_copies(builder, block, next, insn, flags);
        add_shortcut(builder, block, insn, shortcut, flags);
        next = insn + 1;
    }
    bool ends_in_branch = last->flow == FLOW_BRANCH || last->flow == FLOW_JUMP;
    if (next <= last)
        add_copies(builder, block, next, last + !ends_in_branch, flags);
    return ends_in_branch && next > last;
}

static void add_exit(Builder *builder, const Block *block, uint64_t next, uint8_t flags)
{
    const Insn *last = block_last_insn(builder->body, block);
    if (last->flow != FLOW_BRANCH && last->flow != FLOW_JUMP) {
        /* A signal handler may resume after a trap. */
        if (insn_falls_through(last) || last->flow == FLOW_TRAP)
            add_jump(builder, block, insn_end(last), next);
        return;
    }
    Statement branch = {.origin = last->address,
                        .destination = final_target(builder, block, insn_target(last)),
                        .insns = last,
                        .insn_count = 1,
                        .kind = STATEMENT_BRANCH,
                        .flags = flags};
    if (last->flow == FLOW_JUMP) {
        if (branch.destination != next)
            add(builder, block, branch);
        return;
    }
    uint64_t otherwise = insn_end(last);
    uint64_t fall_target = final_target(builder, block, otherwise);
    /* With neither side next, the side that is copied is the likelier, and takes one branch. */
    bool prefers_inverse =
        branch.destination == next
        || (fall_target != next && int_map_get(&builder->labels, branch.destination) == NO_INDEX
            && int_map_get(&builder->labels, fall_target) != NO_INDEX);
    if (prefers_inverse && !(last->traits & INSN_NO_INVERSE)) {
        branch.destination = fall_target;
        branch.flags |= STATEMENT_INVERTED;
        otherwise = insn_target(last);
    }
    add(builder, block, branch);
    add_jump(builder, block, otherwise, next);
}

static void add_alignment(Builder *builder, const PlacedBlock *placed, const Block *block)
{
    const Function *function = &builder->program->functions[block->function];
    uint32_t wanted = UINT32_C(1) << placed->alignment_log2;
    uint32_t needed = block->flags & BLOCK_FUNCTION_START && !(placed->flags & PLACE_DUPLICATE)
                          ? address_alignment(builder->program, function)
                          : 1;
    Cluster *cluster = &builder->cluster;
    if (!cluster->statements.count) {
        cluster->alignment = wanted;
        cluster->max_padding = placed->max_padding;
        cluster->least_alignment = needed;
        return;
    }
    Statement statement = {.origin = block->address,
                           .alignment = wanted,
                           .max_padding = placed->max_padding,
                           .kind = STATEMENT_ALIGN};
    if (wanted > needed)
        add(builder, block, statement);
    statement.alignment = needed;
    statement.max_padding = 0;
    if (needed > builder->program->isa->insn_alignment)
        add(builder, block, statement);
}

static bool statement_runs_on(const Statement *statement)
{
    if (statement->kind == STATEMENT_COPY)
        return insn_falls_through(&statement->insns[statement->insn_count - 1]);
    if (statement->kind == STATEMENT_BRANCH || statement->kind == STATEMENT_TABLE_LOAD)
        return insn_falls_through(statement->insns);
    return statement->kind != STATEMENT_JUMP;
}

/* After a signal, LLVM's libunwind uses the rules of the byte before the faulting instruction. If
 * nothing runs into a block, that byte is of other code, so a no-op with the block's rules goes
 * there.
 */
static bool needs_own_byte_before(const Builder *builder, const Block *block)
{
    const Insn *first = block_first_working_insn(builder->body, block);
    if (first > block_last_insn(builder->body, block) || !(first->traits & INSN_MAY_FAULT))
        return false;
    if (block->flags & BLOCK_FUNCTION_START)
        return false; /* the original has no such byte either */
    return !builder->runs_on;
}

static void add_block(Builder *builder, const PlacedBlock *placed, uint64_t next)
{
    const Body *body = builder->body;
    const Block *block = &body->blocks[placed->block];
    bool is_primary = !(placed->flags & PLACE_DUPLICATE);
    bool is_code =
        block->flags & BLOCK_PROVED || (placed->flags & PLACE_OBSERVED && !body->has_data);
    uint8_t flags = is_primary && is_code ? STATEMENT_TAKES_DOORS : 0;
    /* Within a cluster, the no-op goes before any padding, so that the block itself is aligned. The
     * first block sets the alignment of the cluster, which it can do only while that is empty. */
    bool starts_cluster = !builder->cluster.statements.count;
    if (starts_cluster)
        add_alignment(builder, placed, block);
    if (needs_own_byte_before(builder, block))
        add(builder, block, (Statement){.origin = block->address, .kind = STATEMENT_NO_OP});
    if (!starts_cluster)
        add_alignment(builder, placed, block);

    uint32_t first = (uint32_t)builder->cluster.statements.count;
    const Insn *start = &body->insns[block->first_insn];
    if (start->traits & INSN_PADDING || start->flow == FLOW_BRANCH || start->flow == FLOW_JUMP)
        add(builder, block, (Statement){.origin = block->address, .kind = STATEMENT_MARK});
    if (!add_instructions(builder, block, flags))
        add_exit(builder, block, next, flags);
    builder->runs_on = statement_runs_on(VEC_LAST(&builder->cluster.statements));
    if (is_primary) {
        builder->cluster.statements.items[first].flags |= STATEMENT_IS_PRIMARY;
        *int_map_slot(builder->scratch, &builder->labels, block->address) = first;
    }
}

static void resolve_labels(Builder *builder)
{
    VEC_EACH (statement, &builder->cluster.statements) {
        bool is_branch =
            statement->kind == STATEMENT_JUMP
            || (statement->kind == STATEMENT_BRANCH && statement->insns->use == USE_CONTROL
                && !insn_is_call(statement->insns));
        uint32_t label = is_branch && !(statement->flags & STATEMENT_TO_LABEL)
                             ? int_map_get(&builder->labels, statement->destination)
                             : NO_INDEX;
        if (label != NO_INDEX) {
            statement->label = label;
            statement->flags |= STATEMENT_TO_LABEL;
        }
    }
}

static void lower_cluster(void *context, size_t index, Worker *worker)
{
    const Lowering *lowering = context;
    const PlacedBlock *first = &lowering->plan->blocks.items[lowering->starts[index]];
    const PlacedBlock *end = &lowering->plan->blocks.items[lowering->starts[index + 1]];
    Builder builder = {.program = lowering->program,
                       .bodies = lowering->bodies,
                       .body = first->body,
                       .scratch = &worker->scratch};
    const Block *blocks = first->body->blocks;
    if (lowering->plan->shortcuts)
        builder.shortcuts = lowering->plan->shortcuts[first->body->function];

    VEC(PlacedBlock) emitted = {0};
    for (const PlacedBlock *placed = first; placed < end; placed++) {
        if (!is_emitted(&builder, placed))
            continue;
        VEC_PUSH(builder.scratch, &emitted, *placed);
        if (!(placed->flags & PLACE_DUPLICATE))
            *int_map_slot(builder.scratch, &builder.labels, blocks[placed->block].address) = 0;
    }
    VEC_RESERVE(builder.scratch, &builder.cluster.statements, emitted.count * 3);
    VEC_EACH (placed, &emitted)
        add_block(&builder, placed,
                  placed < VEC_LAST(&emitted) ? blocks[placed[1].block].address : NOWHERE);
    resolve_labels(&builder);
    cluster_add_late_calls(&builder.cluster, &builder.late_calls, builder.scratch);
    cluster_add_branch_stubs(&builder.cluster, builder.program, builder.scratch);
    lowering->clusters[index] = cluster_keep(builder.cluster, worker);
}

void lower_plan(const Program *program, const Bodies *bodies, const Plan *plan, Assembly *assembly,
                Job *job)
{
    const PlacedBlock *placements = plan->blocks.items;
    IndexVec starts = {0};
    for (uint32_t i = 0; i < plan->blocks.count; i++)
        if (!i || placements[i].body != placements[i - 1].body || placements[i].flags & PLACE_APART)
            VEC_PUSH(job->arena, &starts, i);
    *assembly = (Assembly){ARENA_NEW(job->arena, Cluster, starts.count), starts.count, plan->folds,
                           .binds_calls = plan->binds_calls};
    VEC_PUSH(job->arena, &starts, (uint32_t)plan->blocks.count);
    parallel_for(job, assembly->cluster_count, lower_cluster,
                 &(Lowering){program, bodies, plan, starts.items, assembly->clusters});
}
