/* One byte of an output is changed at random, a thousand times, and verify must notice. */
#include "harness/rewriting.h"
#include "rivet/verify.h"
#include "subject.h"

#include <fcntl.h>
#include <unistd.h>

enum { NEW_CODE, CODE_PATCHES, DATA_PATCHES, UNWIND_DATA, KIND_COUNT };
enum { CHANGES = 1000 };

static void add_range(Job *job, AddressVec *places, Range range)
{
    for (uint64_t address = range.start; address < range.end; address++)
        VEC_PUSH(job->arena, places, address);
}

/* Data counts by whole 32-bit words, so that every byte of a table entry may be chosen. */
static void add_patches(Job *job, const Subject *subject, const Section *section,
                        AddressVec *places)
{
    uint64_t start = section->header->sh_addr;
    const uint8_t *after = image_bytes_from(&subject->output, start).data;
    size_t step = section_is_code(section) ? 1 : 4;
    for (size_t at = 0; at + step <= section->bytes.size; at += step)
        if (memcmp(section->bytes.data + at, after + at, step) != 0)
            add_range(job, places, (Range){start + at, start + at + step});
}

static void find_places(Job *job, const Subject *subject, AddressVec places[KIND_COUNT])
{
    static const char *const tables[] = {".eh_frame", ".eh_frame_hdr", ".gcc_except_table.rivet"};
    for (size_t i = 0; i < subject->map.fragment_count; i++)
        add_range(job, &places[NEW_CODE], subject->map.fragments[i].range);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add_range(job, &places[UNWIND_DATA],
                  section_range(image_section_named(&subject->output, tables[i])));
    for (size_t i = 0; i < subject->input.section_count; i++) {
        const Section *section = &subject->input.sections[i];
        const Section *now = image_section_named(&subject->output, section->name);
        if (section_is_loaded(section) && section->header->sh_type != SHT_NOTE && now
            && now->header->sh_addr == section->header->sh_addr)
            add_patches(job, subject, section,
                        &places[section_is_code(section) ? CODE_PATCHES : DATA_PATCHES]);
    }
}

static bool is_accepted(void)
{
    RivetVerifyOptions options = {sizeof options, "in", .output = "bad"};
    RivetSettings settings = {sizeof settings, .threads = 1};
    RivetResult *result = rivet_verify(&options, &settings);
    bool accepted = !rivet_result_error(result);
    rivet_result_free(result);
    return accepted;
}

/* Only the zeros that align an exception table, or its types, are read by nothing. */
static void assert_harmless(Job *job, const Subject *subject, uint64_t address, const char *runner)
{
    assert_string_equal(image_section_at(&subject->output, address)->name,
                        ".gcc_except_table.rivet");
    assert_int_equal(*image_bytes_from(&subject->output, address).data, 0);
    assert_string_equal(run(job, "cp bad copy && timeout 20 %s ./copy", runner),
                        run(job, "%s ./in", runner));
}

static void check_changes_are_noticed(Job *job, const char *compiler, const char *runner)
{
    build_subject(job, compiler);
    Subject subject = rewrite_subject(job, SHUFFLED " --seed 1");
    AddressVec places[KIND_COUNT] = {0};
    find_places(job, &subject, places);
    run(job, "cp out bad");
    int file = open("bad", O_WRONLY);
    assert_true(is_accepted());

    uint64_t seed = 1;

    for (unsigned i = 0; i < CHANGES; i++) {
        const AddressVec *choices = &places[i % KIND_COUNT];
        assert_true(choices->count);
        uint64_t address = choices->items[random_next(&seed) % choices->count];
        const uint8_t *byte = image_bytes_from(&subject.output, address).data;
        off_t offset = (off_t)image_offset_of(&subject.output, byte);
        uint8_t changed = (uint8_t)(*byte + 1 + random_next(&seed) % 255);
        assert_int_equal(pwrite(file, &changed, 1, offset), 1);
        if (is_accepted())
            assert_harmless(job, &subject, address, runner);
        assert_int_equal(pwrite(file, byte, 1, offset), 1);
    }
    close(file);
}

TEST(changes_to_a_pie_are_noticed)
{
    check_changes_are_noticed(job, GCC_PIE, "");
}

TEST(changes_to_a_program_at_a_fixed_address_are_noticed)
{
    check_changes_are_noticed(job, CLANG_FIXED, "");
}

TEST(changes_to_an_aarch64_program_are_noticed)
{
    check_changes_are_noticed(job, GCC_AARCH64, QEMU);
}

RUN_CASES(CASE(changes_to_an_aarch64_program_are_noticed), CASE(changes_to_a_pie_are_noticed),
          CASE(changes_to_a_program_at_a_fixed_address_are_noticed))
