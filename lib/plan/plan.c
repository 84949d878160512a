#include "plan/plan.h"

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
