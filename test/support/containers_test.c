#include "harness/harness.h"

#include "support/bitmap.h"
#include "support/map.h"
#include "support/parallel.h"
#include "support/reader.h"
#include "support/sort.h"
#include "support/tiered_heap.h"

TEST(sort_is_ascending_and_stable_at_every_size)
{
    uint64_t seed = 1;
    for (size_t count = 0; count < 9000; count = count * 2 + 1) {
        Range *items = ARENA_NEW(job->arena, Range, count);
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            items[i] = (Range){random_next(&seed) & UINT64_C(0x8000000100000307), i};
            sum += items[i].start ^ i;
        }
        SORT_BY(job->arena, items, count, start);
        for (size_t i = 0; i < count; i++) {
            sum -= items[i].start ^ items[i].end;
            assert_true(
                !i || items[i - 1].start < items[i].start
                || (items[i - 1].start == items[i].start && items[i - 1].end < items[i].end));
        }
        assert_int_equal(sum, 0);
    }
}

TEST(maps_keep_every_key_as_they_grow)
{
    IntMap numbers = {0};
    StringMap names = {0};
    for (uint32_t i = 0; i < 5000; i++) {
        const char *name = arena_format(job->arena, "name%u", i);
        *int_map_slot(job->arena, &numbers, (uint64_t)i << 32) = i;
        *string_map_slot(job->arena, &names, name, strlen(name)) = i;
    }
    assert_int_equal(int_map_get(&numbers, 0), 0);
    assert_int_equal(int_map_get(&numbers, UINT64_C(77) << 32), 77);
    assert_int_equal(int_map_get(&numbers, 77), NO_INDEX);
    assert_int_equal(string_map_get(&names, "name4999", 8), 4999);
    assert_int_equal(string_map_get(&names, "name4999", 6), 49);
    assert_int_equal(string_map_get(&names, "name", 4), NO_INDEX);
}

TEST(leb128_matches_the_dwarf_standard)
{
    Buffer buffer = {.arena = job->arena};
    buffer_uleb(&buffer, 12857);
    buffer_sleb(&buffer, -129);
    assert_memory_equal(buffer.data, "\xb9\x64\xff\x7e", 4);
    Reader reader = reader_of(buffer_bytes(&buffer));
    assert_int_equal(read_uleb(&reader), 12857);
    assert_int_equal(read_sleb(&reader), -129);
    assert_false(reader.failed);
    assert_int_equal(read_le(&reader, 1), 0);
    assert_true(reader.failed);
}

TEST(json_strings_are_valid_and_inert_in_html)
{
    Json json = {.text.arena = job->arena};
    json_string(&json, "k", "</script>\"\\\n\xff\xc3\xa9");
    assert_string_equal(buffer_text(&json.text),
                        "\"k\":\"\\u003c/script>\\\"\\\\\\u000a\\ufffd\xc3\xa9\"");
}

static void allocate_too_much(void *context, size_t index, Worker *worker)
{
    (void)context;
    arena_alloc(&worker->scratch, index == 70 ? SIZE_MAX : 1, 2);
}

static bool exhaust_memory(Job *job, const void *argument)
{
    (void)argument;
    parallel_for(job, 100, allocate_too_much, NULL);
    return true;
}

TEST(running_out_of_memory_in_a_thread_fails_the_job)
{
    RivetSettings settings = {.size = sizeof settings, .threads = 4};
    assert_contains(rivet_result_error(job_run(&settings, exhaust_memory, NULL)), "out of memory");
}

TEST(both_heaps_give_the_highest_priority_first)
{
    TieredHeap tiered = tiered_heap_create(job->arena);
    Heap plain = {0};
    VEC(double) held = {0};
    uint64_t seed = 1;
    for (uint32_t step = 0; step < 3000 || held.count; step++) {
        if (step < 3000 && (!held.count || random_next(&seed) % 3)) {
            double priority = (double)(1 + random_next(&seed) % 500)
                              / (double)(UINT64_C(1) << random_next(&seed) % 40);
            VEC_PUSH(job->arena, &held, priority);
            heap_push(job->arena, &plain, priority, step);
            tiered_heap_push(&tiered, priority, step);
            continue;
        }
        double *best = held.items;
        VEC_EACH (priority, &held)
            best = *priority > *best ? priority : best;
        HeapItem top = heap_pop(&plain);
        assert_true(top.priority == *best);
        assert_int_equal(tiered_heap_pop(&tiered).index, top.index);
        *best = held.items[--held.count];
    }
}

static void add_thirds(void *context, size_t index, Worker *worker)
{
    (void)worker;
    bitmap_add(context, 1000 + 3 * index);
}

TEST(a_bitmap_holds_what_threads_add_and_nothing_else)
{
    enum { COUNT = 50000, END = 1000 + 3 * COUNT };
    Bitmap bitmap = bitmap_create(job->arena, (Range){999, 1 << 24});
    parallel_for(job, COUNT, add_thirds, &bitmap);
    bitmap_add_range(&bitmap, (Range){(1 << 24) - 700, 1 << 25});
    bitmap_add(&bitmap, 998);
    for (uint64_t address = 0; address < END + 2000; address++)
        assert_int_equal(bitmap_has(&bitmap, address),
                         address >= 1000 && address < END && address % 3 == 1);
    assert_int_equal(bitmap_next(&bitmap, 0, 5000), 1000);
    assert_int_equal(bitmap_next(&bitmap, END, 1 << 23), 1 << 23);
    assert_int_equal(bitmap_next(&bitmap, END, UINT64_MAX), (1 << 24) - 700);
    assert_true(bitmap_has(&bitmap, (1 << 24) - 1));
    assert_false(bitmap_has(&bitmap, 1 << 24));
}

TEST(numbers_of_every_size_are_loaded)
{
    for (volatile size_t size = 0; size <= 8; size++)
        assert_int_equal(load_le("\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8", size),
                         size ? UINT64_C(0xf8f7f6f5f4f3f2f1) << (64 - 8 * size) >> (64 - 8 * size)
                              : 0);
}

RUN_CASES(CASE(a_bitmap_holds_what_threads_add_and_nothing_else),
          CASE(numbers_of_every_size_are_loaded), CASE(both_heaps_give_the_highest_priority_first),
          CASE(sort_is_ascending_and_stable_at_every_size), CASE(maps_keep_every_key_as_they_grow),
          CASE(leb128_matches_the_dwarf_standard), CASE(json_strings_are_valid_and_inert_in_html),
          CASE(running_out_of_memory_in_a_thread_fails_the_job))
