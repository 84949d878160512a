#include "counts/infer_hints.h"

#include "support/vec.h"

/* The odds of an edge, against a plain fall-through. They are the usual rules of thumb: loops
 * repeat, compilers make the likelier way fall through, and code that they set apart, or that never
 * returns, handles errors. */
static const double ODDS_TAKEN = 0.4;
static const double ODDS_LOOP = 3;
static const double ODDS_COLD_PART = 0.02;
static const double ODDS_DEAD_END = 0.002;
static const double ODDS_CALL = 0.6;

typedef struct {
    uint32_t block, edges_left;
} Visit;

/* Reverse postorder from the entry, then from each block that it does not reach. */
static void order_blocks(const Body *body, Hints *hints, Arena *scratch)
{
    bool *seen = ARENA_NEW(scratch, bool, body->block_count);
    Visit *stack = ARENA_NEW(scratch, Visit, body->block_count);
    uint32_t rank = body->block_count;
    for (uint32_t i = 0; i <= body->block_count; i++) {
        uint32_t root = i ? i - 1 : body->entry, depth = 0;
        if (seen[root])
            continue;
        seen[root] = true;
        stack[depth++] = (Visit){root, body->blocks[root].edge_count};
        while (depth) {
            Visit *top = &stack[depth - 1];
            if (!top->edges_left) {
                hints->order[--rank] = top->block;
                hints->ranks[top->block] = rank;
                depth--;
                continue;
            }
            uint32_t next = body->edges[body->blocks[top->block].first_edge + --top->edges_left].to;
            if (!seen[next])
                stack[depth++] = (Visit){next, body->blocks[next].edge_count};
            seen[next] = true;
        }
    }
}

/* It traps, or ends in a call that does not return. */
static bool is_dead_end(const Body *body, const Block *block)
{
    const Insn *last = block_last_insn(body, block);
    return last->flow == FLOW_TRAP || (!block->edge_count && !insn_ends_block(last));
}

static bool makes_call(const Body *body, const Block *block)
{
    for (uint32_t i = 0; i < block->insn_count; i++)
        if (insn_is_call(&body->insns[block->first_insn + i]))
            return true;
    return false;
}

static double *block_odds(const Body *body, Arena *scratch)
{
    double *odds = ARENA_NEW(scratch, double, body->block_count);
    for (uint32_t i = 0; i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        odds[i] = is_dead_end(body, block)  ? ODDS_DEAD_END
                  : makes_call(body, block) ? ODDS_CALL
                                            : 1;
    }
    return odds;
}

static double edge_odds(const Program *program, const Body *body, const Hints *hints,
                        const Edge *edge)
{
    const Block *from = &body->blocks[edge->from], *to = &body->blocks[edge->to];
    if (to->function != from->function && program->functions[to->function].parent != NO_INDEX)
        return ODDS_COLD_PART;
    if (edge->kind == EDGE_TABLE)
        return 1;
    if (closes_loop(hints, edge))
        return ODDS_LOOP;
    return edge->kind == EDGE_TAKEN ? ODDS_TAKEN : 1;
}

Hints hints_of(const Program *program, const Body *body, Arena *scratch)
{
    Hints hints = {ARENA_NEW(scratch, double, body->edge_count),
                   ARENA_NEW(scratch, uint32_t, body->block_count),
                   ARENA_NEW(scratch, uint32_t, body->block_count)};
    order_blocks(body, &hints, scratch);
    const double *odds = block_odds(body, scratch);
    for (const Block *block = body->blocks; block < body->blocks + body->block_count; block++) {
        /* A branch with one edge leaves the body the other way. */
        bool leaves = block->edge_count == 1 && block_last_insn(body, block)->flow == FLOW_BRANCH;
        double sum = leaves ? ODDS_TAKEN : 0;
        uint32_t end = block->first_edge + block->edge_count;
        for (uint32_t i = block->first_edge; i < end; i++) {
            const Edge *edge = &body->edges[i];
            hints.chances[i] = odds[edge->to] * edge_odds(program, body, &hints, edge);
            sum += hints.chances[i];
        }
        for (uint32_t i = block->first_edge; i < end; i++)
            hints.chances[i] /= sum;
    }
    return hints;
}
