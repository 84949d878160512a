/* Rare encodings, and exception tables, with values worked out from inputs/tables.s. */
#include "unwind/fixture.h"
#include "unwind/rows.h"

static Fixture *open_tables(Job *job, const char *edit)
{
    run(job,
        "sed '%s' $SOURCE/test/unwind/inputs/tables.s >in.s &&"
        "gcc -nostartfiles -no-pie -Wl,--no-as-needed,--no-ld-generated-unwind-info -o in in.s "
        "-Wl,-Ttext=0x100000,-Ttext-segment=0xff000 &&"
        "objcopy --rename-section .frames=.eh_frame in",
        edit);
    return fixture_read(job, "in");
}

static Lsda lsda_at(Job *job, const Fixture *fixture, uint64_t address)
{
    Lsda lsda;
    assert_true(
        lsda_read(&fixture->frames, frames_find(&fixture->frames, address), job->arena, &lsda));
    return lsda;
}

static void assert_sites(const Lsda *lsda, const CallSite *expected, size_t count)
{
    assert_int_equal(lsda->site_count, count);
    assert_memory_equal(lsda->sites, expected, count * sizeof *expected);
}

static void assert_tables_of_guarded(const Fixture *fixture, const Lsda *lsda)
{
    assert_int_equal(lsda->actions.size, 6);
    assert_memory_equal(lsda->actions.data, "\2\0\1\x7d\x7f\0", 6);
    assert_int_equal(lsda->specifications.size, 2);
    assert_memory_equal(lsda->specifications.data, "\3\0", 2);
    assert_int_equal(lsda->type_count, 3);
    assert_int_equal(lsda->types[0].address, fixture_symbol(fixture, "first_type").start);
    assert_int_equal(lsda->types[1].address, 0);
    assert_int_equal(lsda->types[2].address, fixture_symbol(fixture, "third_type").start);
}

static void assert_old_frames(Job *job, const Fixture *fixture)
{
    static const char *const names[] = {"_start", "absolute", "by_leb", "guarded"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Fde *fde = fixture_fde(fixture, names[i]);
        assert_int_equal(fde->start, fixture_symbol(fixture, names[i]).start);
        assert_int_equal(fde->end - fde->start, 64);
        assert_int_equal(fde->cie->personality.address,
                         fixture_symbol(fixture, "personality").start);
    }
    assert_int_equal(fixture_fde(fixture, "guarded")->lsda,
                     fixture_symbol(fixture, "guarded_table").start);
    assert_int_equal(fixture_fde(fixture, "absolute")->lsda, 0);

    RowTable table;
    const Fde *fde = fixture_fde(fixture, "absolute");
    assert_true(rows_read(&fixture->frames, fde, job->arena, &table));
    assert_int_equal(table.rows.items[rows_find(&table, fde->start + 4)].cfa.value, 8);
    assert_int_equal(table.rows.items[rows_find(&table, fde->start + 5)].cfa.value, 16);
}

TEST(old_records_keep_their_meaning_in_any_encoding)
{
    Fixture *in = open_tables(job, "");
    assert_int_equal(in->frames.fde_count, 7);
    assert_null(frames_find(&in->frames, fixture_symbol(in, "personality").start));
    assert_old_frames(job, in);

    Range old = fixture_symbol(in, "personality");
    fixture_begin_fragment(in, old);
    fixture_add_span(in, SPAN_COPY, old.start, 64);
    fixture_write(in, "out");
    const Fixture *out = fixture_open(job, "out");
    assert_int_equal(out->frames.fde_count, 7);
    assert_old_frames(job, out);
}

TEST(damaged_record_is_an_error_that_gives_its_offset)
{
    assert_null(open_tables(job, "s/zPLR/zPLQ/"));
    assert_contains(job->error, "the record at offset 0x0 of .eh_frame");
    assert_null(open_tables(job, "s/.quad 2f - 1f/.quad -1/"));
    assert_null(open_tables(job, "s/.long . - cie_4,/.long . - cie_4 + 1,/"));
}

TEST(exception_table_is_read_as_far_as_it_is_used)
{
    const Fixture *in = open_tables(job, "");
    uint64_t old = fixture_symbol(in, "guarded").start;
    Lsda lsda = lsda_at(job, in, old);
    assert_sites(&lsda,
                 (CallSite[]){{old, old + 8, 0, 0},
                              {old + 16, old + 24, old + 48, 3},
                              {old + 24, old + 32, old + 56, 5}},
                 3);
    assert_tables_of_guarded(in, &lsda);

    uint64_t part = fixture_symbol(in, "first_part").start;
    lsda = lsda_at(job, in, part);
    assert_sites(&lsda, &(CallSite){part, part + 8, old + 40, 0}, 1);
    assert_int_equal(lsda_at(job, in, fixture_symbol(in, "looping").start).actions.size, 2);
    assert_false(lsda_read(&in->frames, fixture_fde(in, "unsorted"), job->arena, &lsda));
}

TEST(call_sites_follow_the_spans_and_gaps_stay_gaps)
{
    Fixture *in = open_tables(job, "");
    Range function = fixture_symbol(in, "guarded");
    uint64_t old = function.start;
    fixture_begin_fragment(in, function);
    uint64_t new = fixture_add_span(in, SPAN_COPY, old + 56, 4);
    VEC_PUSH(job->arena, &in->forwardings, (Forwarding){old + 56, {new + 2}});
    fixture_add_span(in, SPAN_COPY, old + 20, 6);
    fixture_add_span(in, SPAN_RECODED, old + 26, 9);
    fixture_add_span(in, SPAN_COPY, old + 4, 14);
    fixture_begin_fragment(in, function);
    uint64_t gap = fixture_add_span(in, SPAN_COPY, old + 8, 8);
    fixture_write(in, "out");

    const Fixture *out = fixture_open(job, "out");
    Lsda lsda = lsda_at(job, out, new);
    assert_sites(&lsda,
                 (CallSite[]){{new + 4, new + 8, old + 48, 3},
                              {new + 8, new + 19, new + 2, 5},
                              {new + 19, new + 23, 0, 0},
                              {new + 31, new + 33, old + 48, 3}},
                 4);
    assert_tables_of_guarded(in, &lsda);
    assert_int_not_equal(frames_find(&out->frames, gap)->lsda, 0);
    assert_int_equal(lsda_at(job, out, gap).site_count, 0);
}

TEST(landing_pad_at_the_first_byte_of_a_fragment_is_not_lost)
{
    Fixture *in = open_tables(job, "");
    Range old = fixture_symbol(in, "guarded");
    fixture_begin_fragment(in, old);
    uint64_t new = fixture_add_span(in, SPAN_COPY, old.start + 48, 4);
    VEC_PUSH(job->arena, &in->forwardings, (Forwarding){old.start + 48, {new}});
    fixture_add_span(in, SPAN_COPY, old.start + 16, 8);
    fixture_write(in, "out");
    Lsda lsda = lsda_at(job, fixture_open(job, "out"), new);
    assert_sites(&lsda, &(CallSite){new + 4, new + 12, old.start + 48, 3}, 1);
}

TEST(whole_pointers_to_types_are_reached_through_the_old_table)
{
    Fixture *in =
        open_tables(job, "s/0xff, 0x03/0xff, 0x00/; s/.long third_type/.quad third_type/");
    Range old = fixture_symbol(in, "guarded");
    fixture_begin_fragment(in, old);
    uint64_t new = fixture_add_span(in, SPAN_COPY, old.start, 64);
    fixture_write(in, "out");
    Lsda lsda = lsda_at(job, fixture_open(job, "out"), new);
    assert_true(lsda.types[0].is_indirect);
    assert_int_equal(lsda.types[0].address, fixture_symbol(in, "types_end").start - 8);
}

TEST(landing_pad_gets_the_stack_back_from_added_code)
{
    Fixture *in = open_tables(job, "");
    Range old = fixture_symbol(in, "guarded");
    fixture_begin_fragment(in, old);
    uint64_t new = fixture_add_span(in, SPAN_ADDED, old.start + 16, 4);
    VEC_PUSH(job->arena, &in->shifts, (StackShift){{new}, 128});
    fixture_write(in, "out");
    assert_contains(run(job, "readelf --debug-dump=frames out"), "DW_CFA_GNU_args_size: 128");
}

RUN_CASES(CASE(old_records_keep_their_meaning_in_any_encoding),
          CASE(damaged_record_is_an_error_that_gives_its_offset),
          CASE(exception_table_is_read_as_far_as_it_is_used),
          CASE(call_sites_follow_the_spans_and_gaps_stay_gaps),
          CASE(landing_pad_at_the_first_byte_of_a_fragment_is_not_lost),
          CASE(whole_pointers_to_types_are_reached_through_the_old_table),
          CASE(landing_pad_gets_the_stack_back_from_added_code))
