#include "plan/shuffle.h"

#include "support/sort.h"

void plan_everything(const Bodies *bodies, Plan *plan, Arena *arena)
{
    *plan = (Plan){0};
    VEC_EACH (body, &bodies->all)
        plan_add_body(plan, *body, arena);
}

typedef struct {
    uint64_t body_key, block_key;
    PlacedBlock placed;
} ShuffledBlock;

static uint64_t key_for(RivetOrder order, uint64_t position, uint64_t seed)
{
    return order == RIVET_ORDER_REVERSE  ? ~position
           : order == RIVET_ORDER_RANDOM ? mix64(seed + mix64(position))
                                         : position;
}

void plan_shuffle(const RivetOptimizeOptions *options, Plan *plan, Arena *arena)
{
    if (options->block_order < RIVET_ORDER_REVERSE && options->function_order < RIVET_ORDER_REVERSE
        && options->split < RIVET_SPLIT_ALL)
        return;
    uint64_t state = options->seed;
    uint64_t cluster = 0;
    VEC(ShuffledBlock) kept = {0};
    for (size_t i = 0; i < plan->blocks.count; i++) {
        PlacedBlock placed = plan->blocks.items[i];
        bool is_entry = placed.block == placed.body->entry;
        cluster += i && placed.body != plan->blocks.items[i - 1].body;
        if (placed.flags & PLACE_DUPLICATE
            || (options->split == RIVET_SPLIT_RANDOM && !is_entry && random_next(&state) & 1))
            continue;
        if (options->split == RIVET_SPLIT_ALL)
            placed.flags |= PLACE_APART;
        /* A block that is apart goes among the other functions' blocks. */
        uint64_t position =
            options->split == RIVET_SPLIT_ALL && !is_entry ? plan->blocks.count + i : cluster;
        VEC_PUSH(arena, &kept,
                 (ShuffledBlock){
                     key_for(options->function_order, position, options->seed),
                     is_entry ? 0 : key_for(options->block_order, i + 1, ~options->seed), placed});
    }
    SORT_BY(arena, kept.items, kept.count, block_key);
    SORT_BY(arena, kept.items, kept.count, body_key);
    plan->blocks.count = 0;
    VEC_EACH (item, &kept)
        VEC_PUSH(arena, &plan->blocks, item->placed);
}
