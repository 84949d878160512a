#include "plan/plan.h"

#include "support/sort.h"

const Shortcut *plan_shortcut_at(const Plan *plan, const Body *body, uint64_t address)
{
    ShortcutVec own = plan->shortcuts ? plan->shortcuts[body->function] : (ShortcutVec){0};
    size_t at = LOWER_BOUND(own.items, own.count, site, address);
    return at < own.count && own.items[at].site == address ? &own.items[at] : NULL;
}

uint32_t inlined_position(const InlinedBlocks *inlined, uint64_t address)
{
    for (uint32_t i = 0; i < inlined->block_count; i++)
        if (inlined->callee->blocks[inlined->blocks[i]].address == address)
            return i;
    return NO_INDEX;
}

uint32_t plan_block_size(const Plan *plan, const Body *body, uint32_t block)
{
    ShortcutVec own = plan->shortcuts ? plan->shortcuts[body->function] : (ShortcutVec){0};
    uint64_t start = body->blocks[block].address;
    uint32_t size = body->blocks[block].size;
    for (size_t at = LOWER_BOUND(own.items, own.count, site, start);
         at < own.count && own.items[at].site < start + body->blocks[block].size; at++)
        if (own.items[at].kind == SHORTCUT_INLINE)
            size += own.items[at].inlined->size - body_insn_at(body, own.items[at].site)->size;
    return MAX(size, 1U);
}

void plan_complete_far_bodies(const Program *program, Plan *plan, Arena *arena)
{
    bool **is_placed = ARENA_NEW(arena, bool *, program->function_count);
    VEC(const Body *) far = {0};
    VEC_EACH (placed, &plan->blocks) {
        const Body *body = placed->body;
        if (!body->is_far)
            continue;
        if (!is_placed[body->function]) {
            is_placed[body->function] = ARENA_NEW(arena, bool, body->block_count);
            VEC_PUSH(arena, &far, body);
        }
        is_placed[body->function][placed->block] |= !(placed->flags & PLACE_DUPLICATE);
    }
    VEC_EACH (body, &far)
        for (uint32_t i = 0; i < (*body)->block_count; i++)
            if (!is_placed[(*body)->function][i] && !((*body)->blocks[i].flags & BLOCK_PADDING))
                VEC_PUSH(arena, &plan->blocks, (PlacedBlock){.body = *body, .block = i});
}

void plan_add_body(Plan *plan, const Body *body, Arena *arena)
{
    for (uint32_t i = 0; !body->pin && i < body->block_count; i++) {
        uint32_t block = (body->entry + i) % body->block_count;
        uint32_t flags = body->blocks[block].flags;
        bool may_be_data = body->has_data && !(flags & BLOCK_PROVED) && !body->is_far;
        if (!(flags & BLOCK_PADDING) && !may_be_data)
            VEC_PUSH(arena, &plan->blocks, (PlacedBlock){.body = body, .block = block});
    }
}

typedef struct {
    uint64_t rank;
    PlacedBlock placed;
} RankedBlock;

void plan_put_first(const Program *program, const Bodies *bodies, IndexVec functions, Plan *plan,
                    Arena *arena)
{
    if (!functions.count)
        return;
    /* By Body.function. A rank of 0 is none. */
    uint64_t *ranks = ARENA_NEW(arena, uint64_t, program->function_count);
    bool *has_copy = ARENA_NEW(arena, bool, program->function_count);
    VEC_EACH (placed, &plan->blocks)
        has_copy[placed->body->function] = true;
    VEC_EACH (fold, &plan->folds)
        has_copy[program_function_at(program, fold->address)] = true;
    for (size_t i = 0; i < functions.count; i++) {
        const Body *body = bodies->of_function[functions.items[i]];
        if (ranks[body->function])
            continue;
        ranks[body->function] = i + 1;
        if (!has_copy[body->function])
            plan_add_body(plan, body, arena);
    }
    RankedBlock *ranked = ARENA_NEW(arena, RankedBlock, plan->blocks.count);
    for (size_t i = 0; i < plan->blocks.count; i++)
        ranked[i] =
            (RankedBlock){ranks[plan->blocks.items[i].body->function] - 1, plan->blocks.items[i]};
    SORT_BY(arena, ranked, plan->blocks.count, rank);
    for (size_t i = 0; i < plan->blocks.count; i++)
        plan->blocks.items[i] = ranked[i].placed;
}
