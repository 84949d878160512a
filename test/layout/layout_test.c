#include "harness/harness.h"
#include "layout/layout.h"

#define GRAPH(nodes, arcs) (&(LayoutGraph){nodes, arcs, COUNT_OF(nodes), COUNT_OF(arcs)})
#define assert_order(order, ...) \
    assert_memory_equal(order, ((uint32_t[]){__VA_ARGS__}), sizeof((uint32_t[]){__VA_ARGS__}))

enum { SIZE = 16 };

static LayoutNode block(uint64_t count)
{
    return (LayoutNode){SIZE, (double)count * SIZE};
}

static LayoutArc branch(uint32_t from, uint32_t to, uint64_t count)
{
    return (LayoutArc){from, to, SIZE, ARC_BRANCH, count};
}

static LayoutArc jump(uint32_t from, uint32_t to, uint64_t count)
{
    return (LayoutArc){from, to, SIZE, ARC_JUMP, count};
}

static LayoutArc call(uint32_t from, uint32_t to, uint64_t count)
{
    return (LayoutArc){from, to, SIZE, ARC_FAR, count};
}

/* Fails unless every node is there once. */
static uint32_t *places_of(Job *job, const uint32_t *order, uint32_t count)
{
    uint32_t *places = ARENA_NEW(job->arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        assert_true(order[i] < count);
        places[order[i]] = i;
    }
    for (uint32_t node = 0; node < count; node++)
        assert_int_equal(order[places[node]], node);
    return places;
}

TEST(the_likely_side_of_a_diamond_falls_through)
{
    LayoutNode nodes[] = {block(100), block(10), block(90), block(100)};
    LayoutArc arcs[] = {branch(0, 1, 10), branch(0, 2, 90), jump(1, 3, 10), jump(2, 3, 90)};
    assert_order(layout_order_blocks(GRAPH(nodes, arcs), 0, job->arena), 0, 2, 3, 1);
}

TEST(a_block_that_is_skipped_only_a_little_more_often_than_not_stays_in_line)
{
    /* In line it costs 55 taken branches; out of line, twice 45. */
    LayoutNode nodes[] = {block(100), block(100), block(45)};
    LayoutArc arcs[] = {branch(0, 1, 55), branch(0, 2, 45), jump(2, 1, 45)};
    assert_order(layout_order_blocks(GRAPH(nodes, arcs), 0, job->arena), 0, 2, 1);
}

TEST(a_loop_is_turned_so_that_its_test_comes_last)
{
    LayoutNode nodes[] = {block(10), block(110), block(100), block(10)};
    LayoutArc arcs[] = {jump(0, 1, 10), branch(1, 2, 100), jump(2, 1, 100), branch(1, 3, 10)};
    assert_order(layout_order_blocks(GRAPH(nodes, arcs), 0, job->arena), 0, 2, 1, 3);
}

TEST(the_first_block_stays_first_even_in_a_loop)
{
    LayoutNode nodes[] = {block(100), block(101)};
    LayoutArc arcs[] = {jump(0, 1, 100), branch(1, 0, 99)};
    assert_order(layout_order_blocks(GRAPH(nodes, arcs), 1, job->arena), 1, 0);
}

TEST(a_path_through_200000_shuffled_blocks_is_found_whole)
{
    enum { COUNT = 200000, STEP = 7919 };
    LayoutNode *nodes = ARENA_NEW(job->arena, LayoutNode, COUNT);
    LayoutArc *arcs = ARENA_NEW(job->arena, LayoutArc, COUNT);
    uint64_t seed = 1;
    for (uint64_t i = 0; i < COUNT; i++) {
        nodes[i] = block(1000);
        arcs[i] = jump(i * STEP % COUNT, (i + 1) * STEP % COUNT, 500 + random_next(&seed) % 500);
    }
    const uint32_t *order =
        layout_order_blocks(&(LayoutGraph){nodes, arcs, COUNT, COUNT - 1}, 0, job->arena);
    for (uint64_t i = 0; i < COUNT; i++)
        assert_int_equal(order[i], i * STEP % COUNT);
}

TEST(a_switch_with_100000_cases_is_ordered)
{
    enum { COUNT = 100002, JOIN = COUNT - 1, HOTTEST = 777 };
    LayoutNode *nodes = ARENA_NEW(job->arena, LayoutNode, COUNT);
    VEC(LayoutArc) arcs = {0};
    nodes[0] = nodes[JOIN] = block(COUNT * UINT64_C(11));
    for (uint32_t i = 1; i < JOIN; i++) {
        uint64_t count = i == HOTTEST ? COUNT : 10;
        nodes[i] = block(count);
        VEC_PUSH(job->arena, &arcs, call(0, i, count));
        VEC_PUSH(job->arena, &arcs, jump(i, JOIN, count));
    }
    LayoutGraph graph = {nodes, arcs.items, COUNT, (uint32_t)arcs.count};
    const uint32_t *places = places_of(job, layout_order_blocks(&graph, 0, job->arena), COUNT);
    assert_int_equal(places[JOIN], places[HOTTEST] + 1);
    places_of(job, layout_order_functions(&graph, job->arena), COUNT);
}

TEST(functions_that_call_each_other_end_up_together_and_hot_ones_first)
{
    LayoutNode nodes[] = {block(5), block(1000), block(5), block(1000), block(0)};
    LayoutArc arcs[] = {call(0, 2, 5), call(3, 1, 1000)};
    assert_order(layout_order_functions(GRAPH(nodes, arcs), job->arena), 3, 1, 0, 2, 4);
}

TEST(a_callee_goes_at_the_end_of_its_caller_that_is_nearer_the_call)
{
    LayoutNode nodes[] = {{8192, 81920}, {64, 640}};
    LayoutArc early[] = {{0, 1, 10, ARC_FAR, 10}}, late[] = {{0, 1, 8000, ARC_FAR, 10}};
    assert_order(layout_order_functions(GRAPH(nodes, early), job->arena), 1, 0);
    assert_order(layout_order_functions(GRAPH(nodes, late), job->arena), 0, 1);
}

TEST(any_graph_gives_each_node_once)
{
    for (uint64_t seed = 0, state = 0; seed < 300; state = ++seed) {
        uint32_t count = 1 + random_next(&state) % 60, arc_count = random_next(&state) % 200;
        LayoutNode *nodes = ARENA_NEW(job->arena, LayoutNode, count);
        LayoutArc *arcs = ARENA_NEW(job->arena, LayoutArc, arc_count);
        for (uint32_t i = 0; i < count; i++)
            nodes[i] =
                (LayoutNode){1 + random_next(&state) % 99, (double)(random_next(&state) % 9)};
        for (uint32_t i = 0; i < arc_count; i++) {
            uint32_t from = random_next(&state) % count, to = random_next(&state) % count;
            arcs[i] = (LayoutArc){from, to, nodes[from].size, random_next(&state) % 3,
                                  random_next(&state) % 50};
        }
        LayoutGraph graph = {nodes, arcs, count, arc_count};
        uint32_t first = random_next(&state) % count;
        const uint32_t *order = layout_order_blocks(&graph, first, job->arena);
        assert_int_equal(places_of(job, order, count)[first], 0);
        places_of(job, layout_order_functions(&graph, job->arena), count);
    }
}

RUN_CASES(CASE(the_likely_side_of_a_diamond_falls_through),
          CASE(a_block_that_is_skipped_only_a_little_more_often_than_not_stays_in_line),
          CASE(a_loop_is_turned_so_that_its_test_comes_last),
          CASE(the_first_block_stays_first_even_in_a_loop),
          CASE(a_path_through_200000_shuffled_blocks_is_found_whole),
          CASE(a_switch_with_100000_cases_is_ordered),
          CASE(functions_that_call_each_other_end_up_together_and_hot_ones_first),
          CASE(a_callee_goes_at_the_end_of_its_caller_that_is_nearer_the_call),
          CASE(any_graph_gives_each_node_once))
