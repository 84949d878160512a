#include "counts/infer.h"
#include "harness/counted.h"

#define assert_counts(actual, ...) \
    assert_memory_equal(actual, ((uint64_t[]){__VA_ARGS__}), sizeof((uint64_t[]){__VA_ARGS__}))

/* `pick` is a diamond: blocks 1 and 2 are its sides. Block 1 calls `leaf`, which calls `deep`. */
static const char DIAMOND[] = "function pick\n"
                              "  inc %eax; inc %eax; test %edi, %edi; jz 1f\n"
                              "  call leaf; inc %eax; inc %eax; jmp 2f\n"
                              "1: dec %eax; dec %eax; dec %eax; dec %eax\n"
                              "2: inc %eax; inc %eax; inc %eax; ret\n"
                              "function leaf\n call deep; ret\n"
                              "function deep\n inc %eax; ret\n"
                              "function unused\n ret\n";

static Counted *diamond(Job *job)
{
    return counted_build(job, "-static", DIAMOND);
}

static void record_diamond(Counted *c, uint64_t left, uint64_t right)
{
    counted_edge(c, "pick", 0, 1, left);
    counted_edge(c, "pick", 0, 2, right);
    counted_edge(c, "pick", 1, 3, left);
    counted_transfer(c, counted_start(c, "pick", 1), counted_start(c, "leaf", 0), left);
}

TEST(branch_records_give_exact_counts_without_a_line_for_each_fall_through)
{
    Counted *c = diamond(job);
    record_diamond(c, 30, 70);
    counted_count(c);
    const BodyCounts *pick = counted_counts(c, "pick");
    assert_counts(pick->blocks, 100, 30, 70, 100);
    assert_counts(pick->edges, 70, 30, 30, 70);
    assert_int_equal(pick->entries, 100);
    assert_int_equal(pick->instructions, 4 * 300);
    assert_int_equal(pick->call_count, 1);
    assert_int_equal(pick->calls[0].callee, counted_function(c, "leaf"));
    assert_int_equal(counted_counts(c, "leaf")->blocks[0], 30);
    assert_null(counted_counts(c, "unused"));
}

TEST(returns_other_block_boundaries_and_garbage_change_nothing)
{
    Counted *c = diamond(job);
    record_diamond(c, 30, 70);
    uint64_t call = counted_start(c, "pick", 1), right = counted_start(c, "pick", 2);
    counted_transfer(c, counted_last(c, "leaf", 0), call + 5, 30);
    counted_transfer(c, counted_last(c, "pick", 3), OUTSIDE, 100);
    counted_transfer(c, call, call + 5, 30);
    counted_transfer(c, right + 1, counted_start(c, "pick", 3), 999);
    counted_transfer(c, counted_last(c, "pick", 0), right + 1, 999);
    counted_transfer(c, OUTSIDE, right + 1, 999);
    counted_count(c);
    assert_counts(counted_counts(c, "pick")->blocks, 100, 30, 70, 100);
    assert_int_equal(counted_counts(c, "pick")->call_count, 1);
}

TEST(a_fall_through_may_be_recorded_from_the_start_of_its_block)
{
    Counted *c = diamond(job);
    counted_transfer(c, counted_start(c, "pick", 0), counted_start(c, "pick", 1), 30);
    counted_edge(c, "pick", 0, 2, 70);
    counted_count(c);
    assert_counts(counted_counts(c, "pick")->blocks, 100, 30, 70, 100);
}

TEST(taken_branches_alone_imply_the_fall_throughs)
{
    Counted *c = diamond(job);
    counted_transfer(c, OUTSIDE, counted_start(c, "pick", 0), 100);
    counted_edge(c, "pick", 0, 2, 70);
    counted_count(c);
    assert_counts(counted_counts(c, "pick")->blocks, 100, 30, 70, 100);
}

TEST(a_block_that_only_jumps_is_counted_though_the_records_skip_it)
{
    for (int from = 0; from < 2; from++) {
        Counted *c = counted_build(job, "-static",
                                   "function f\n jz 1f; jmp 2f\n"
                                   "1: jz 2f; inc %eax\n"
                                   "2: ret\n");
        counted_edge(c, "f", 0, 2, 3);
        counted_edge(c, "f", 2, 3, 3);
        counted_edge(c, "f", from, 4, 7);
        counted_count(c);
        assert_counts(counted_counts(c, "f")->blocks, 10, 7, 3, 3, 10);
    }
}

TEST(huge_counts_are_scaled_and_small_ones_stay_hot)
{
    Counted *c = diamond(job);
    record_diamond(c, 1, UINT64_MAX);
    counted_count(c);
    const uint64_t *blocks = counted_counts(c, "pick")->blocks;
    assert_int_equal(blocks[1], 1);
    assert_in_range(blocks[2], UINT64_C(1) << 30, UINT64_C(1) << 40);
    assert_int_equal(blocks[3], blocks[2] + 1);
}

TEST(a_jump_to_a_cold_part_is_an_edge_and_recursion_is_a_call)
{
    Counted *c = counted_build(job, "-static",
                               "function f.cold\n inc %eax; jmp .Lback\n"
                               "function f\n test %edi, %edi; jz f.cold\n"
                               "  call f\n"
                               ".Lback: ret\n");
    counted_edge(c, "f", 1, 0, 4);
    counted_edge(c, "f", 1, 2, 6);
    counted_edge(c, "f", 0, 3, 4);
    counted_transfer(c, counted_start(c, "f", 2), counted_start(c, "f", 1), 6);
    counted_count(c);
    const BodyCounts *f = counted_counts(c, "f");
    assert_counts(f->blocks, 4, 10, 6, 10);
    assert_int_equal(f->entries, 10);
    assert_int_equal(f->call_count, 1);
    assert_int_equal(f->calls[0].count, 6);
}

TEST(a_call_through_a_stub_reaches_the_function_behind_it)
{
    Counted *c = counted_build(job, "-shared", "function f\n call g@PLT; ret\nfunction g\n ret\n");
    counted_transfer(c, counted_start(c, "f", 0), counted_start(c, "g@PLT", 0), 8);
    counted_transfer(c, OUTSIDE, counted_start(c, "g", 0), 8);
    counted_count(c);
    assert_int_equal(counted_counts(c, "f")->calls[0].callee, counted_function(c, "g"));
    assert_int_equal(counted_counts(c, "g")->entries, 8);
}

TEST(a_function_that_was_entered_but_not_looked_into_is_guessed_from_its_callees)
{
    Counted *c = diamond(job);
    counted_transfer(c, OUTSIDE, counted_start(c, "pick", 0), 1000);
    counted_transfer(c, OUTSIDE, counted_start(c, "leaf", 0), 900);
    counted_count(c);
    const BodyCounts *pick = counted_counts(c, "pick");
    assert_true(pick->is_guessed);
    assert_counts(pick->blocks, 1000, 900, 100, 1000);
}

TEST(samples_give_conserved_counts_in_proportion)
{
    Counted *c = diamond(job);
    counted_samples(c, "pick", 0, 100);
    counted_samples(c, "pick", 1, 20);
    counted_samples(c, "pick", 2, 80);
    counted_samples(c, "pick", 3, 110);
    counted_count(c);
    const BodyCounts *pick = counted_counts(c, "pick");
    assert_true(c->counts.is_inferred);
    assert_int_equal(pick->blocks[0], pick->blocks[1] + pick->blocks[2]);
    assert_int_equal(pick->blocks[0], pick->blocks[3]);
    assert_in_range(100 * pick->blocks[2] / pick->blocks[0], 75, 92);
}

TEST(a_long_block_is_not_taken_for_a_hot_one)
{
    Counted *c = counted_build(job, "-static",
                               "function f\n test %edi, %edi; jz 1f\n"
                               "  .rept 60; inc %eax; .endr; ret\n"
                               "1: inc %eax; inc %eax; inc %eax; ret\n");
    /* The long block has three times the samples of the short one. */
    counted_samples(c, "f", 0, 12);
    counted_samples(c, "f", 1, 2);
    counted_samples(c, "f", 2, 10);
    counted_count(c);
    assert_true(counted_counts(c, "f")->blocks[2] > counted_counts(c, "f")->blocks[1] * 3 / 2);
}

TEST(one_sample_warms_its_path_the_likely_blocks_beside_it_and_their_callees)
{
    Counted *c = diamond(job);
    counted_samples(c, "pick", 2, 1);
    counted_count(c);
    const BodyCounts *pick = counted_counts(c, "pick");
    assert_true(pick->blocks[0] && pick->blocks[3]);
    assert_in_range(pick->blocks[1], 1, pick->blocks[2] - 1);
    assert_true(pick->observed[2] && !pick->observed[1]);
    assert_true(counted_counts(c, "leaf")->blocks[0]);
    assert_true(counted_counts(c, "deep")->blocks[0]);
    assert_null(counted_counts(c, "unused"));
}

TEST(an_unsampled_dead_end_stays_cold_and_a_sampled_loop_is_entered)
{
    Counted *c = counted_build(job, "-static",
                               "function f\n test %edi, %edi; jz 2f\n"
                               "1: inc %eax; dec %edi; jnz 1b\n"
                               "  ret\n"
                               "2: ud2\n");
    counted_samples(c, "f", 1, 50);
    counted_count(c);
    const BodyCounts *f = counted_counts(c, "f");
    assert_true(f->entries && f->blocks[0] && f->blocks[2]);
    assert_true(f->blocks[1] > 10 * f->blocks[0]);
    assert_int_equal(f->blocks[3], 0);
}

TEST(call_chains_name_the_targets_of_an_indirect_call)
{
    Counted *c = counted_build(
        job, "-static", "function f\n call *%rax; ud2\nfunction g\n ret\nfunction h\n ret\n");
    counted_samples(c, "f", 0, 10);
    uint64_t back = counted_last(c, "f", 0);
    VEC_PUSH(job->arena, &c->profile.chain_calls, (ChainCall){back, counted_start(c, "g", 0), 30});
    VEC_PUSH(job->arena, &c->profile.chain_calls, (ChainCall){back, counted_start(c, "h", 0), 10});
    counted_count(c);
    const BodyCounts *f = counted_counts(c, "f");
    assert_int_equal(f->call_count, 2);
    assert_int_equal(f->calls[0].callee, counted_function(c, "g"));
    assert_in_range(f->calls[0].count, f->blocks[0] * 3 / 4, f->blocks[0] * 3 / 4 + 1);
}

TEST(a_path_that_the_records_lost_is_restored)
{
    Counted *c = diamond(job);
    counted_transfer(c, OUTSIDE, counted_start(c, "pick", 0), 100);
    counted_edge(c, "pick", 0, 1, 10);
    counted_edge(c, "pick", 1, 3, 10);
    counted_transfer(c, OUTSIDE, counted_start(c, "pick", 2), 90);
    counted_count(c);
    assert_counts(counted_counts(c, "pick")->edges, 90, 10, 10, 90);
}

TEST(gaps_among_known_counts_are_filled)
{
    Counted *c = diamond(job);
    uint64_t blocks[] = {100, COUNT_UNKNOWN, 70, COUNT_UNKNOWN};
    uint64_t edges[] = {COUNT_UNKNOWN, COUNT_UNKNOWN, COUNT_UNKNOWN, COUNT_UNKNOWN};
    BodyCounts counts = {.blocks = blocks, .edges = edges, .entries = COUNT_UNKNOWN};
    body_infer_gaps(&c->program, c->whole.of_function[counted_function(c, "pick")], &counts,
                    job->arena);
    assert_counts(blocks, 100, 30, 70, 100);
    assert_counts(edges, 70, 30, 30, 70);
    assert_int_equal(counts.entries, 100);
}

TEST(any_records_give_calls_in_order_and_no_edge_above_its_target)
{
    Counted *c = diamond(job);
    uint64_t first = counted_start(c, "pick", 0), span = counted_start(c, "unused", 0) + 2 - first;
    for (uint64_t seed = 0, state = 0; seed < 200; state = ++seed) {
        c->profile = (Profile){.is_sampled = seed % 2};
        for (int i = 0; i < 60; i++) {
            uint64_t from = first + random_next(&state) % span;
            uint64_t to = first + random_next(&state) % span, count = random_next(&state) >> i;
            if (seed % 4 == 1)
                VEC_PUSH(job->arena, &c->profile.samples, (Sample){from, count});
            else
                counted_transfer(c, from, to, count);
        }
        counted_count(c);
        for (size_t index = 0; index < c->bodies.all.count; index++) {
            const Body *body = c->bodies.all.items[index];
            const BodyCounts *counts = &c->counts.of_body[index];
            for (uint32_t i = 0; i < body->edge_count; i++)
                assert_true(counts->edges[i] <= counts->blocks[body->edges[i].to]);
            for (uint32_t i = 1; i < counts->call_count; i++)
                assert_true(counts->calls[i - 1].insn <= counts->calls[i].insn);
        }
    }
}

RUN_CASES(CASE(branch_records_give_exact_counts_without_a_line_for_each_fall_through),
          CASE(returns_other_block_boundaries_and_garbage_change_nothing),
          CASE(a_fall_through_may_be_recorded_from_the_start_of_its_block),
          CASE(taken_branches_alone_imply_the_fall_throughs),
          CASE(a_block_that_only_jumps_is_counted_though_the_records_skip_it),
          CASE(huge_counts_are_scaled_and_small_ones_stay_hot),
          CASE(a_jump_to_a_cold_part_is_an_edge_and_recursion_is_a_call),
          CASE(a_call_through_a_stub_reaches_the_function_behind_it),
          CASE(a_function_that_was_entered_but_not_looked_into_is_guessed_from_its_callees),
          CASE(samples_give_conserved_counts_in_proportion),
          CASE(a_long_block_is_not_taken_for_a_hot_one),
          CASE(one_sample_warms_its_path_the_likely_blocks_beside_it_and_their_callees),
          CASE(an_unsampled_dead_end_stays_cold_and_a_sampled_loop_is_entered),
          CASE(call_chains_name_the_targets_of_an_indirect_call),
          CASE(a_path_that_the_records_lost_is_restored), CASE(gaps_among_known_counts_are_filled),
          CASE(any_records_give_calls_in_order_and_no_edge_above_its_target))
