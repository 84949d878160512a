/* Recordings of rivet's outputs give profiles of the originals. */
#include "profile/stepper.h"
#include "recorder.h"

static void build_and_optimize(Job *job, const char *options)
{
    build_interpreter(job, "original", "");
    trace_program(job, "original");
    run(job, "rivet optimize original %s -o fast && strip fast -o shipped", options);
}

TEST(the_branches_of_an_output_are_exactly_the_originals)
{
    static const char *const OPTIONS[] = {
        "-p original.trace",
        "--without-profile --block-order reverse",
        "--without-profile --block-order random --split all",
        "--without-profile --block-order random --split random --seed 3",
    };
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        build_and_optimize(job, OPTIONS[i]);
        trace_program(job, "shipped");
        assert_string_not_equal(read_text(job, "shipped.trace"), read_text(job, "original.trace"));
        write_text(job, "found", converted(job, "original -p shipped.trace --recorded shipped"));
        write_text(job, "expected", converted(job, "original -p original.trace"));
        assert_string_equal(shell(job, "diff expected found").out, "");
    }
}

/* Writes "data", with a sample for each instruction that ran. */
static void record_every_step(Job *job, const char *path, const char *recorded_as)
{
    Image image;
    assert_true(image_open(path, &image, job));
    Recorder recorder = recorder_start(job);
    list_build_id(&recorder, recorded_as, path);
    for (const Elf64_Phdr *segment = image.segments; segment < image.segments + image.segment_count;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        begin_record(&recorder, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
        WORDS(&recorder.data, recorder.pid, segment->p_vaddr, segment->p_memsz, segment->p_offset);
        put_path(&recorder.data, recorded_as);
        end_with_trailer(&recorder);
    }
    AddressVec steps = step_through(job, path);
    VEC_EACH (address, &steps)
        record_hit(&recorder, *address);
    save_file(&recorder, "data");
}

TEST(samples_convert_with_the_original_the_output_or_the_stripped_output)
{
    build_and_optimize(job, "-p original.trace");
    record_every_step(job, "shipped", run(job, "printf %%s \"$PWD/shipped\""));
    const char *profile = converted(job, "original -p data");
    /* The loop calls it 200 times. */
    assert_contains(profile, "\n1 apply/1 0 200\n");
    assert_string_equal(converted(job, "fast -p data"), profile);
    run(job, "rivet convert shipped -p data -o nameless");
    assert_string_equal(converted(job, "original -p nameless"), profile);
    run(job, "rivet optimize original -p data -o again && ./again");
}

TEST(an_output_that_is_not_at_hand_is_asked_for)
{
    build_and_optimize(job, "-p original.trace");
    build_interpreter(job, "other", "-DEDITED");
    record_every_step(job, "shipped", "/opt/app/original");
    assert_refused(convert(job, "original -p data"), "--recorded");
    assert_contains(converted(job, "original -p data --recorded shipped"), "\n1 apply/1 0 200\n");
    assert_refused(convert(job, "other -p data --recorded shipped"), "was not made from other");
    assert_refused(convert(job, "shipped -p data --format rivet"), "give the original");
}

RUN_CASES(CASE(the_branches_of_an_output_are_exactly_the_originals),
          CASE(samples_convert_with_the_original_the_output_or_the_stripped_output),
          CASE(an_output_that_is_not_at_hand_is_asked_for))
