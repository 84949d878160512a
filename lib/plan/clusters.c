#include "plan/clusters.h"

#include "layout/layout.h"
#include "support/parallel.h"

#include <math.h>

enum {
    TIER_RATIO = 32, /* each tier of a body runs this many times less often than the one before */
    TIER_COUNT = 3,  /* the last holds what runs in about one call of a thousand */
    MIN_TIER_SIZE = 64,      /* a smaller one is not worth a fragment and its long branches */
    CLUSTER_SIZE = 2048,     /* then it ends at the next jump, so that callees can come between */
    MAX_DUPLICATE_SIZE = 24, /* enough for an epilogue, or for the jump through a table */
};
/* A jump that is taken in fewer of the calls is not worth the bytes of a duplicate. */
static const double MIN_DUPLICATE_SHARE = 0.25;

/* Blocks that fall through one into the next. */
typedef struct {
    uint32_t first, end; /* in the order */
    uint32_t size, tier;
    uint64_t count; /* of its hottest block */
} BlockChain;

typedef VEC(BlockChain) BlockChainVec;

static IndexVec choose_blocks(const BodyRequest *request, Arena *scratch)
{
    const Body *body = request->body;
    IndexVec chosen = {0};
    VEC_RESERVE(scratch, &chosen, body->block_count);
    for (uint32_t i = 0; i < body->block_count; i++)
        if ((request->counts->blocks[i] || !request->options->split)
            && !(body->blocks[i].flags & (BLOCK_PADDING | BLOCK_STAYS)))
            chosen.items[chosen.count++] = i;
    return chosen;
}

static ArcKind arc_kind(const Body *body, const Edge *edge)
{
    if (edge->kind == EDGE_TABLE)
        return ARC_FAR;
    const Insn *last = block_last_insn(body, &body->blocks[edge->from]);
    if (edge->kind == EDGE_TAKEN && last->traits & INSN_NO_INVERSE)
        return ARC_FAR;
    return last->flow == FLOW_BRANCH ? ARC_BRANCH : ARC_JUMP;
}

/* The branches that are taken in this order of the blocks. One that takes an instruction of its
 * own, a jump, counts twice. */
static double order_cost(const BodyRequest *request, IndexVec order)
{
    const Body *body = request->body;
    double cost = 0;
    for (uint32_t i = 0; i < order.count; i++) {
        const Block *block = &body->blocks[order.items[i]];
        if (block_last_insn(body, block)->flow > FLOW_JUMP || !block->edge_count)
            continue;
        uint32_t next = i + 1 < order.count ? order.items[i + 1] : NO_INDEX;
        double taken = 0, rarest = INFINITY;
        bool falls_through = false;
        for (uint32_t edge = block->first_edge; edge < block->first_edge + block->edge_count;
             edge++) {
            double count = (double)request->counts->edges[edge];
            falls_through |= body->edges[edge].to == next;
            taken += body->edges[edge].to == next ? 0 : count;
            rarest = MIN(rarest, count);
        }
        cost += falls_through ? taken : taken + rarest;
    }
    return cost;
}

static void order_by_profile(const BodyRequest *request, IndexVec *blocks, Arena *scratch)
{
    const Body *body = request->body;
    const BodyCounts *counts = request->counts;
    LayoutNode *nodes = ARENA_NEW(scratch, LayoutNode, blocks->count);
    uint32_t *node_of = ARENA_NEW(scratch, uint32_t, body->block_count);
    memset(node_of, 0xff, body->block_count * sizeof *node_of);
    for (uint32_t node = 0; node < blocks->count; node++) {
        uint32_t block = blocks->items[node], size = block_size(request, block);
        nodes[node] = (LayoutNode){size, (double)counts->blocks[block] * size};
        node_of[block] = node;
    }

    VEC(LayoutArc) arcs = {0};
    VEC_RESERVE(scratch, &arcs, body->edge_count);
    for (uint32_t i = 0; i < body->edge_count; i++) {
        const Edge *edge = &body->edges[i];
        uint32_t from = node_of[edge->from], to = node_of[edge->to];
        /* Where nothing else decides, the compiler's fall-throughs stay. */
        uint64_t count = 4 * counts->edges[i] + (edge->kind == EDGE_FALL_THROUGH);
        if (from != NO_INDEX && to != NO_INDEX && from != to && count)
            arcs.items[arcs.count++] =
                (LayoutArc){from, to, nodes[from].size, arc_kind(body, edge), count};
    }

    LayoutGraph graph = {nodes, arcs.items, (uint32_t)blocks->count, (uint32_t)arcs.count};
    uint32_t *order = layout_order_blocks(&graph, node_of[body->entry], scratch);
    for (size_t i = 0; i < blocks->count; i++)
        order[i] = blocks->items[order[i]];
    /* The search is greedy, and may lose to a compiler that had laid a loop out well. */
    IndexVec found = {order, blocks->count, blocks->count};
    if (blocks->items[0] != body->entry
        || order_cost(request, found) <= order_cost(request, *blocks))
        *blocks = found;
}

static bool leads_to(const Body *body, uint32_t from, uint32_t to)
{
    const Block *block = &body->blocks[from];
    for (uint32_t i = block->first_edge; i < block->first_edge + MIN(block->edge_count, 2); i++)
        if (body->edges[i].to == to && body->edges[i].kind != EDGE_TABLE)
            return true;
    return false;
}

static BlockChainVec find_chains(const BodyRequest *request, IndexVec order, Arena *scratch)
{
    BlockChainVec chains = {0};
    for (uint32_t i = 0; i < order.count; i++) {
        uint32_t block = order.items[i];
        if (!i || !leads_to(request->body, order.items[i - 1], block))
            VEC_PUSH(scratch, &chains, (BlockChain){.first = i});
        BlockChain *chain = VEC_LAST(&chains);
        chain->end = i + 1;
        chain->size += block_size(request, block);
        chain->count = MAX(chain->count, request->counts->blocks[block]);
    }
    return chains;
}

/* About how often control comes to the body from elsewhere: a loop without calls stays in the
 * caches however often it turns. */
static double visits(const BodyCounts *counts)
{
    double most = (double)counts->entries;
    for (uint32_t i = 0; i < counts->call_count; i++)
        most = MAX(most, (double)counts->calls[i].count);
    return most;
}

static void assign_tiers(const BodyRequest *request, BlockChainVec *chains)
{
    double floor = visits(request->counts) / TIER_RATIO;
    for (uint32_t tier = 1; tier < TIER_COUNT; tier++) {
        uint64_t size = 0;
        for (const BlockChain *chain = chains->items + 1; chain <= VEC_LAST(chains); chain++)
            size += (double)chain->count < floor ? chain->size : 0;
        if (size < MIN_TIER_SIZE)
            return;
        for (BlockChain *chain = chains->items + 1; chain <= VEC_LAST(chains); chain++)
            chain->tier = (double)chain->count < floor ? tier : chain->tier;
        floor /= TIER_RATIO;
    }
}

/* The small block that a hot chain would jump to, and that does not fall through; or NO_INDEX. */
static uint32_t tail_to_duplicate(const BodyRequest *request, uint32_t last)
{
    const Body *body = request->body;
    const Block *block = &body->blocks[last];
    if (block->edge_count != 1 || arc_kind(body, &body->edges[block->first_edge]) != ARC_JUMP)
        return NO_INDEX;
    uint32_t index = body->edges[block->first_edge].to;
    const Block *tail = &body->blocks[index];
    Flow flow = block_last_insn(body, tail)->flow;
    uint64_t count = request->counts->edges[block->first_edge];
    bool is_worthwhile = count >= request->hot_count
                         && block_size(request, index) <= MAX_DUPLICATE_SIZE
                         && (double)count >= MIN_DUPLICATE_SHARE * (double)request->counts->entries;
    bool ends_chain = flow == FLOW_RETURN || flow == FLOW_INDIRECT_JUMP;
    bool can_copy = tail->function == block->function && !(tail->flags & BLOCK_STAYS);
    return is_worthwhile && ends_chain && can_copy ? index : NO_INDEX;
}

static void place(const BodyRequest *request, BodyPlan *plan, uint32_t block, uint8_t flags,
                  uint64_t count)
{
    BlockCluster *cluster = &plan->clusters[plan->cluster_count - 1];
    if (!(flags & PLACE_DUPLICATE)) {
        plan->places[block] = (BlockPlace){plan->cluster_count - 1, cluster->size};
        flags |= request->counts->observed[block] ? PLACE_OBSERVED : 0;
    }
    plan->blocks[plan->block_count++] =
        (PlacedBlock){.body = request->body, .block = block, .flags = flags};
    cluster->count++;
    cluster->size += block_size(request, block);
    cluster->heat += (double)count * block_size(request, block);
}

static void place_chain(const BodyRequest *request, BodyPlan *plan, const uint32_t *order,
                        const BlockChain *chain)
{
    const BodyCounts *counts = request->counts;
    for (uint32_t i = chain->first; i < chain->end; i++)
        place(request, plan, order[i], 0, counts->blocks[order[i]]);
    uint32_t last = order[chain->end - 1];
    uint32_t tail = request->options->duplicate_tails ? tail_to_duplicate(request, last) : NO_INDEX;
    if (tail != NO_INDEX)
        place(request, plan, tail, PLACE_DUPLICATE, counts->blocks[last]);
}

static void place_tier(const BodyRequest *request, BodyPlan *plan, const uint32_t *order,
                       const BlockChainVec *chains, uint32_t tier)
{
    bool is_open = false;
    VEC_EACH (chain, chains) {
        if (chain->tier != tier)
            continue;
        if (!is_open)
            plan->clusters[plan->cluster_count++] = (BlockCluster){.first = plan->block_count};
        place_chain(request, plan, order, chain);
        is_open = !request->options->split || !request->options->interleave
                  || plan->clusters[plan->cluster_count - 1].size < CLUSTER_SIZE;
    }
}

static BodyPlan plan_body(const BodyRequest *request, Worker *worker)
{
    const Passes *options = request->options;
    Arena *scratch = &worker->scratch;
    IndexVec order = choose_blocks(request, scratch);
    if (!order.count)
        return (BodyPlan){0};
    /* The compiler's order is a better guess than one from guessed counts. */
    if (options->block_order == RIVET_ORDER_BEST && !request->counts->is_guessed && order.count > 1)
        order_by_profile(request, &order, scratch);
    BlockChainVec chains = find_chains(request, order, scratch);
    if (options->split && options->split_warm)
        assign_tiers(request, &chains);

    uint32_t body_size = request->body->block_count;
    BodyPlan plan = {.blocks = ARENA_NEW(&worker->arena, PlacedBlock, order.count + chains.count),
                     .clusters = ARENA_NEW(scratch, BlockCluster, chains.count),
                     .places = ARENA_NEW(&worker->arena, BlockPlace, body_size)};
    memset(plan.places, 0xff, body_size * sizeof *plan.places);
    for (uint32_t tier = 0; tier < TIER_COUNT; tier++)
        place_tier(request, &plan, order.items, &chains, tier);

    plan.clusters =
        arena_copy(&worker->arena, plan.clusters, plan.cluster_count, sizeof(BlockCluster));
    return plan;
}

typedef struct {
    const Bodies *bodies;
    const Plan *plan;
    const Passes *passes;
    BodyPlan *plans;
} Clustering;

static void cluster_body(void *context, size_t index, Worker *worker)
{
    const Clustering *clustering = context;
    BodyRequest request =
        body_request(clustering->bodies, index, clustering->plan, clustering->passes);
    if (!request.body->pin && request.counts->instructions)
        clustering->plans[index] = plan_body(&request, worker);
}

BodyPlan *plan_clusters(const Bodies *bodies, const Plan *plan, const Passes *passes, Job *job)
{
    Clustering clustering = {bodies, plan, passes,
                             ARENA_NEW(job->arena, BodyPlan, bodies->all.count)};
    parallel_for(job, bodies->all.count, cluster_body, &clustering);
    return clustering.plans;
}
