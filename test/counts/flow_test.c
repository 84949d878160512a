#include "counts/infer_flow.h"
#include "harness/harness.h"

enum { NODES = 9 };

/* A circulation is the cheapest exactly when no cycle of its residual graph has a negative cost. */
static bool has_cheaper_cycle(const FlowArcVec *arcs)
{
    int64_t distances[NODES] = {0};
    bool changed = false;
    for (int round = 0; round <= NODES; round++) {
        changed = false;
        VEC_EACH (arc, arcs) {
            int64_t *from = &distances[arc->from], *to = &distances[arc->to];
            if (arc->flow < arc->capacity && *from + arc->cost < *to) {
                *to = *from + arc->cost;
                changed = true;
            }
            if (arc->flow > 0 && *to - arc->cost < *from) {
                *from = *to - arc->cost;
                changed = true;
            }
        }
    }
    return changed;
}

TEST(a_circulation_is_conserved_within_capacity_and_cheapest)
{
    int64_t total = 0;
    for (uint64_t seed = 0, state = 0; seed < 500; state = ++seed) {
        FlowArcVec arcs = {0};
        for (uint64_t left = random_next(&state) % 40; left; left--) {
            FlowArc arc = {.from = random_next(&state) % NODES};
            arc.to = (arc.from + 1 + random_next(&state) % (NODES - 1)) % NODES;
            arc.capacity = (int64_t)(random_next(&state) % 100);
            arc.cost = (int64_t)(random_next(&state) % 41) - 20;
            VEC_PUSH(job->arena, &arcs, arc);
        }
        assert_true(flow_circulate(&arcs, NODES, job->arena));

        int64_t balances[NODES] = {0};
        VEC_EACH (arc, &arcs) {
            assert_in_range(arc->flow, 0, arc->capacity);
            balances[arc->from] -= arc->flow;
            balances[arc->to] += arc->flow;
            total += arc->flow;
        }
        assert_memory_equal(balances, (int64_t[NODES]){0}, sizeof balances);
        assert_false(has_cheaper_cycle(&arcs));
    }
    assert_true(total > 0);
}

RUN_CASES(CASE(a_circulation_is_conserved_within_capacity_and_cheapest))
