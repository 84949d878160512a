/* New FDEs, as llvm-dwarfdump and readelf see them. */
#include "support/sort.h"
#include "unwind/fixture.h"

#include <inttypes.h>
#include <stdlib.h>

#define LINK_X86 "gcc -nostdlib -shared -o in $SOURCE/test/unwind/inputs/x86_64.s"
#define LINK_ARM " -nostdlib -shared -o in $SOURCE/test/unwind/inputs/aarch64.s"

typedef struct {
    uint64_t address;
    const char *text;
} DumpedRow;

typedef VEC(DumpedRow) Dump;

/* `section` is "eh_frame" or "debug_frame". An unsigned return address has two spellings. */
static Dump dump_rows(Job *job, const char *path, const char *section)
{
    const char *text = run(job,
                           "llvm-dwarfdump-19 --debug-frame %s | sed -nE '"
                           "/^\\.%s contents/,/^\\..*contents/ {s/,? reg34=0//; s/:$//; /^  0x/p}'",
                           path, section);
    Dump dump = {0};
    for (char *rest; *text; text = strchr(text, '\n') + 1) {
        uint64_t address = strtoull(text, &rest, 16);
        VEC_PUSH(job->arena, &dump,
                 (DumpedRow){address, arena_string(job->arena, rest + 2, strcspn(rest + 2, "\n"))});
    }
    SORT_BY(job->arena, dump.items, dump.count, address);
    return dump;
}

static const char *row_at(const Dump *dump, uint64_t address)
{
    size_t after = LOWER_BOUND(dump->items, dump->count, address, address + 1);
    assert_true(after > 0);
    return dump->items[after - 1].text;
}

/* A whole copy of each function, and one of random pieces with jumps between them. */
static void scatter(Fixture *fixture, uint32_t unit)
{
    uint64_t seed = 1;
    const SymbolTable *table = &fixture->image.symtab;
    for (const Elf64_Sym *symbol = table->items; symbol < table->items + table->count; symbol++) {
        Range old = {symbol->st_value, symbol->st_value + symbol->st_size};
        const Fde *fde = frames_find(&fixture->frames, old.start);
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_size || !fde
            || !fde_can_move(&fixture->frames, fde, fixture->job->arena))
            continue;
        fixture_begin_fragment(fixture, old);
        fixture_add_span(fixture, SPAN_COPY, old.start, (uint32_t)symbol->st_size);
        fixture_begin_fragment(fixture, old);
        for (int i = 0; i < 100; i++) {
            uint64_t start = old.start + random_next(&seed) % (symbol->st_size / unit) * unit;
            uint32_t size = (uint32_t)(1 + random_next(&seed) % 5) * unit;
            fixture_add_span(fixture, i % 4 ? SPAN_COPY : SPAN_JUMP, start,
                             MIN(size, old.end - start));
        }
    }
    assert_true(fixture->fragments.count >= 4);
}

static void assert_rows_equal(Fixture *fixture, const char *section)
{
    Dump old = dump_rows(fixture->job, "in", section),
         new = dump_rows(fixture->job, "out", section);
    VEC_EACH (row, &old)
        if (frames_find(&fixture->frames, row->address))
            assert_string_equal(row_at(&new, row->address), row_at(&old, row->address));
    VEC_EACH (span, &fixture->spans)
        for (uint64_t at = span->new_address.value; at < span->new_address.value + span->new_size;
             at++)
            assert_string_equal(row_at(&new, at),
                                row_at(&old, span_origin(span, (NewAddress){at})));
}

static void check_scattered(Job *job, const char *link, uint32_t unit)
{
    run(job, "%s", link);
    Fixture *fixture = fixture_open(job, "in");
    scatter(fixture, unit);
    fixture_write(fixture, "out");
    assert_rows_equal(fixture, "eh_frame");
}

TEST(every_new_byte_has_the_row_of_its_origin)
{
    check_scattered(job, LINK_X86, 1);
}

TEST(rows_hold_for_what_each_linker_writes)
{
    write_text(job, "in.cc",
               "#include <vector>\n"
               "int unused(int n) { return std::vector<int>(n).back(); }\n"
               "int main(int n, char **) { try { return std::vector<int>(n).at(2); }\n"
               "                           catch (...) { return 1; } }\n");
    run(job, "g++ -O1 -c -ffunction-sections -fno-inline in.cc");
    static const char *const linkers[] = {"bfd", "gold -Wl,--icf=all", "lld", "mold"};
    for (size_t i = 0; i < COUNT_OF(linkers); i++)
        check_scattered(
            job,
            arena_format(job->arena, "g++ in.o -o in -Wl,--gc-sections -fuse-ld=%s", linkers[i]),
            1);
}

TEST(signing_state_and_key_follow_the_code)
{
    /* The two assemblers count code in different units. */
    check_scattered(job, "aarch64-linux-gnu-gcc" LINK_ARM, 4);
    check_scattered(job, "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld" LINK_ARM, 4);
    assert_contains(run(job, "llvm-dwarfdump-19 --eh-frame out"), "reg34=1");
    Fixture *out = fixture_open(job, "out");
    size_t with_b_key = 0;
    for (size_t i = 0; i < out->frames.fde_count; i++)
        with_b_key += out->frames.fdes[i].cie->uses_b_key;
    assert_int_equal(with_b_key, 3);
}

TEST(debug_frame_is_extended)
{
    run(job, LINK_X86);
    Fixture *fixture = fixture_open(job, "in");
    scatter(fixture, 1);
    NewCode code = fixture_code(fixture);
    Bytes old = image_section_named(&fixture->image, ".debug_frame")->bytes;
    assert_true(write_whole_file("added",
                                 unwind_extend_debug_frame(&fixture->image, old, &code, job), job));
    run(job, "objcopy --dump-section .debug_frame=old in copy && cat old added >both &&"
             "objcopy --update-section .debug_frame=both in out");
    assert_rows_equal(fixture, "debug_frame");
}

TEST(rules_that_depend_on_the_address_cannot_move)
{
    run(job, LINK_X86 " -Wa,--defsym,UNMOVABLE=1");
    const Fixture *fixture = fixture_open(job, "in");
    static const char *const movable[] = {"_start",        "nested_states", "rare_rules",
                                          "realigned",     "long_advances", "second_of_two",
                                          "frame_on_stack"};
    static const char *const fixed[] = {"reads_pc", "holds_address", "unknown_rule",
                                        "restores_nothing", "trampoline"};
    for (size_t i = 0; i < COUNT_OF(movable); i++)
        assert_true(fde_can_move(&fixture->frames, fixture_fde(fixture, movable[i]), job->arena));
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        assert_false(fde_can_move(&fixture->frames, fixture_fde(fixture, fixed[i]), job->arena));

    run(job,
        "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld" LINK_ARM " -Wa,-defsym,UNMOVABLE=1");
    fixture = fixture_open(job, "in");
    assert_false(fde_can_move(&fixture->frames, fixture_fde(fixture, "signs_with_pc"), job->arena));
}

/* Returns the address of three added bytes, the second of which runs 136 bytes down the stack. */
static uint64_t add_shifted(Fixture *fixture, const char *function, uint64_t offset)
{
    Range old = fixture_symbol(fixture, function);
    fixture_begin_fragment(fixture, old);
    uint64_t added = fixture_add_span(fixture, SPAN_ADDED, old.start + offset, 3);
    VEC_PUSH(fixture->job->arena, &fixture->shifts, (StackShift){{added + 1}, 136});
    VEC_PUSH(fixture->job->arena, &fixture->shifts, (StackShift){{added + 2}, 0});
    return added;
}

TEST(stack_shift_moves_only_frames_that_are_based_on_the_stack_pointer)
{
    run(job, LINK_X86);
    Fixture *fixture = fixture_open(job, "in");
    uint64_t by_rsp = add_shifted(fixture, "nested_states", 0);
    uint64_t by_rbp = add_shifted(fixture, "nested_states", 6);
    uint64_t by_expression = add_shifted(fixture, "frame_on_stack", 0);
    fixture_write(fixture, "out");
    Dump dump = dump_rows(job, "out", "eh_frame");
    assert_string_equal(row_at(&dump, by_rsp), "CFA=RSP+8: RIP=[CFA-8]");
    assert_string_equal(row_at(&dump, by_rsp + 1), "CFA=RSP+144: RIP=[CFA-8]");
    assert_string_equal(row_at(&dump, by_rsp + 2), "CFA=RSP+8: RIP=[CFA-8]");
    assert_contains(row_at(&dump, by_rbp + 1), "CFA=RBP+16:");
    assert_contains(row_at(&dump, by_expression + 1), "RSP+192, DW_OP_deref");
    assert_contains(row_at(&dump, by_expression + 2), "RSP+56, DW_OP_deref");
}

TEST(only_changes_are_written_and_argument_sizes_are_among_them)
{
    run(job, LINK_X86);
    Fixture *fixture = fixture_open(job, "in");
    Range old = fixture_symbol(fixture, "pushes_arguments");
    fixture_begin_fragment(fixture, old);
    fixture_add_span(fixture, SPAN_COPY, old.start + 4, 2);
    fixture_add_span(fixture, SPAN_COPY, old.start + 6, 1);
    fixture_add_span(fixture, SPAN_COPY, old.start, 4);
    fixture_write(fixture, "out");

    static const uint8_t expected[] = {0x2e, 16, 0x42, 0x2e, 0, 0x44, 0x2e, 16, 0, 0, 0};
    const Fde *fde = frames_find(&fixture_open(job, "out")->frames, fixture->start);
    assert_int_equal(fde->instructions.size, sizeof expected);
    assert_memory_equal(fde->instructions.data, expected, sizeof expected);
}

TEST(index_lists_every_fde_in_order)
{
    check_scattered(job, LINK_X86, 1);
    const Fixture *out = fixture_open(job, "out");
    Buffer expected = {.arena = job->arena};
    for (size_t i = 0; i < out->frames.fde_count; i++)
        buffer_printf(&expected, "0x%" PRIx64 "\n", out->frames.fdes[i].start);
    assert_string_equal(run(job, "llvm-readobj-19 --unwind out |"
                                 "sed -n '/^\\.eh_frame/,$!s/.*initial_location: //p'"),
                        buffer_text(&expected));
}

RUN_CASES(CASE(every_new_byte_has_the_row_of_its_origin),
          CASE(rows_hold_for_what_each_linker_writes), CASE(signing_state_and_key_follow_the_code),
          CASE(debug_frame_is_extended), CASE(rules_that_depend_on_the_address_cannot_move),
          CASE(stack_shift_moves_only_frames_that_are_based_on_the_stack_pointer),
          CASE(only_changes_are_written_and_argument_sizes_are_among_them),
          CASE(index_lists_every_fde_in_order))
