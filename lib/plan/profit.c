/* A copy is not free. Whatever still leads to the old code pays one jump at a door:
 *
 *     call *%rax   ---->   f: jmp f'   ---->   f': mov (%rdi), %eax
 *                                                  ret
 *
 * That is nothing to a long function, and half as much again to this one. Other copies save
 * instructions, by dropping jumps, padding, stubs and calls. So the profile is used to add both up
 * over the whole file. While the file would run too many more instructions than it did, the
 * function that has the most added for each of its own is left in place. */
#include "plan/profit.h"

#include "program/addresses.h"
#include "support/parallel.h"
#include "support/sort.h"

/* An output may run 1% more instructions than its input, which fewer taken branches and cache
 * misses repay. The sums are estimates, so only half of that is allowed here. */
static const double MOST_GROWTH = 0.005;

/* So few added instructions are ignored: merely loading a program takes a hundred times as many. */
static const double NEGLIGIBLE_INSTRUCTIONS = 1000;

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Plan *plan;
    const BodyPlan *plans;
    double *direct_calls; /* by function */
    double *added;        /* by body: instructions run; negative if the copy saves some */
    double *repaid;       /* by body: jumps of a new order, which spare more branches than that */
} Ledger;

static bool goes_to_copy(const Ledger *ledger, const Body *body, const CallCount *call)
{
    if (call->callee == NO_INDEX || body->insns[call->insn].use != USE_CONTROL)
        return false; /* it goes to another file, or through a pointer */
    bool goes_through_stub = call->target != ledger->program->functions[call->callee].address;
    return !goes_through_stub || ledger->plan->binds_calls;
}

static void count_direct_calls(const Ledger *ledger)
{
    for (size_t i = 0; i < ledger->bodies->all.count; i++) {
        const Body *body = ledger->bodies->all.items[i];
        const BodyCounts *counts = &ledger->plan->counts->of_body[i];
        for (const CallCount *call = counts->calls; call < counts->calls + counts->call_count;
             call++)
            if (!body->pin && goes_to_copy(ledger, body, call))
                ledger->direct_calls[call->callee] += (double)call->count;
    }
}

static double entries_by_door(const Ledger *ledger, const Body *body, const BodyCounts *counts)
{
    const Function *function = &ledger->program->functions[body->function];
    if (address_must_be_entered(ledger->program, body))
        return (double)counts->entries;
    if (!address_kept(ledger->program, body, function))
        return 0;
    /* Inferred counts of entries and of calls do not agree, so their difference means nothing. */
    if (ledger->plan->counts->is_inferred)
        return 0;
    return MAX(0, (double)counts->entries - ledger->direct_calls[body->function]);
}

/* Jumps through a table that still leads to old code, and the ways to and from blocks that stay. */
static double detours(const Body *body, const BodyCounts *counts)
{
    double added = 0;
    for (uint32_t i = 0; i < body->edge_count; i++) {
        const Edge *edge = &body->edges[i];
        uint32_t from = body->blocks[edge->from].flags, to = body->blocks[edge->to].flags;
        if (edge->kind == EDGE_TABLE ? to & BLOCK_ENTERED : (from ^ to) & BLOCK_STAYS)
            added += (double)counts->edges[i];
    }
    /* A jump to a sum of labels has no edges, and leads to old code too. */
    for (uint32_t i = 0; body->computes_jumps && i < body->block_count; i++)
        if (body->blocks[i].flags & BLOCK_UNKNOWN_JUMP && !body->blocks[i].edge_count)
            added += (double)counts->blocks[i];
    return added;
}

static double shortcut_savings(const Ledger *ledger, const Body *body, const BodyCounts *counts)
{
    double saved = 0;
    VEC_EACH (shortcut, &ledger->plan->shortcuts[body->function]) {
        double runs = (double)counts->blocks[body_block_at(body, shortcut->site)];
        switch (shortcut->kind) {
        case SHORTCUT_SLOT:
        case SHORTCUT_BIND: saved += runs; break;
        /* A call and a return give way to a no-op, and a late call is followed by a jump. */
        case SHORTCUT_INLINE: saved += runs * (2 * shortcut->inlined->returning_share - 1); break;
        case SHORTCUT_OWN_TABLE: saved += runs; break; /* it spares a door */
        }
    }
    return saved;
}

/* Of one placed block: the jump that its new place needs, less its old jump and its padding. */
static double layout_change(const Body *body, const BodyCounts *counts, uint32_t index,
                            uint32_t next)
{
    const Block *block = &body->blocks[index];
    const Insn *last = block_last_insn(body, block);
    double runs = (double)counts->blocks[index], added = 0;
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= last; insn++)
        added -= insn->traits & INSN_PADDING ? runs : 0;
    if (last->flow > FLOW_JUMP || !block->edge_count)
        return added;
    uint32_t last_edge = block->first_edge + block->edge_count - 1;
    if (body->edges[block->first_edge].to == next || body->edges[last_edge].to == next)
        return last->flow == FLOW_JUMP ? added - runs : added;
    return body->edges[last_edge].kind == EDGE_FALL_THROUGH
               ? added + (double)counts->edges[last_edge]
               : added;
}

static void add_up_body(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const Ledger *ledger = context;
    const Body *body = ledger->bodies->all.items[index];
    const BodyCounts *counts = &ledger->plan->own_counts->of_body[index];
    const BodyPlan *plan = &ledger->plans[index];
    if (!plan->cluster_count)
        return;
    double layout = 0;
    for (const BlockCluster *cluster = plan->clusters;
         cluster < plan->clusters + plan->cluster_count; cluster++) {
        const PlacedBlock *end = plan->blocks + cluster->first + cluster->count;
        for (const PlacedBlock *placed = plan->blocks + cluster->first; placed < end; placed++)
            if (!(placed->flags & PLACE_DUPLICATE))
                layout += layout_change(body, counts, placed->block,
                                        placed + 1 < end ? placed[1].block : NO_INDEX);
    }
    ledger->repaid[index] = MAX(layout, 0);
    ledger->added[index] = entries_by_door(ledger, body, &ledger->plan->counts->of_body[index])
                           + detours(body, counts) - shortcut_savings(ledger, body, counts)
                           + MIN(layout, 0);
}

typedef struct {
    uint64_t own_per_added; /* instructions, in thousandths */
    uint64_t body;
} Loser;

void plan_drop_unprofitable(const Program *program, const Bodies *bodies, BodyPlan *plans,
                            Plan *plan, Job *job)
{
    Ledger ledger = {program,
                     bodies,
                     plan,
                     plans,
                     ARENA_NEW(job->arena, double, program->function_count),
                     ARENA_NEW(job->arena, double, bodies->all.count),
                     ARENA_NEW(job->arena, double, bodies->all.count)};
    count_direct_calls(&ledger);
    parallel_for(job, bodies->all.count, add_up_body, &ledger);

    double total = 0, added = 0, repaid = 0;
    for (size_t i = 0; i < bodies->all.count; i++) {
        total += (double)plan->counts->of_body[i].instructions;
        added += ledger.added[i];
        repaid += ledger.repaid[i];
    }
    double allowed =
        MOST_GROWTH * total + (plan->counts->is_inferred ? 0 : NEGLIGIBLE_INSTRUCTIONS);
    /* Those that add less than this cannot use up half of what is allowed, all together. */
    double least_loss = MAX(1, allowed / 2 / (double)(bodies->all.count + 1));
    VEC(Loser) losers = {0};
    for (size_t i = 0; i < bodies->all.count; i++) {
        double own = (double)plan->counts->of_body[i].instructions;
        if (ledger.added[i] >= least_loss)
            VEC_PUSH(job->arena, &losers,
                     (Loser){(uint64_t)MIN(1000 * own / ledger.added[i], 1e18), i});
    }
    SORT_BY(job->arena, losers.items, losers.count, own_per_added);
    bool *is_unprofitable = ARENA_NEW(job->arena, bool, program->function_count);
    for (size_t i = 0; i < losers.count && added > allowed; i++) {
        uint64_t index = losers.items[i].body;
        uint32_t function = bodies->all.items[index]->function;
        added -= ledger.added[index];
        repaid -= ledger.repaid[index];
        plans[index] = (BodyPlan){0};
        plan->shortcuts[function].count = 0;
        is_unprofitable[function] = true;
    }
    plan->is_unprofitable = is_unprofitable;
    plan->added_share = total > 0 ? (added + repaid) / total : 0;
}
