#include "recorder.h"

#include <inttypes.h>
#include <unistd.h>

static uint64_t start_with_subject(Job *job, Recorder *recorder)
{
    build_subject(job, "p");
    *recorder = recorder_start(job);
    return mapped_address(job, "p", "helper");
}

/* The same from a file, from a file through a pipe, and in the pipe form. */
static void assert_converts(Job *job, const Recorder *recorder, const char *expected)
{
    save_file(recorder, "file");
    save_pipe(recorder, "pipe");
    static const char *const INPUT[] = {"file", "- <file", "pipe", "<(cat pipe)"};
    for (size_t i = 0; i < COUNT_OF(INPUT); i++)
        assert_string_equal(
            run(job, "rivet convert p -o - -p %s | sed s/alias/work/g | LC_ALL=C sort -k2,2 -s",
                INPUT[i]),
            expected);
}

static const char *account(Job *job, const Recorder *recorder)
{
    save_file(recorder, "file");
    return run(job, "rivet convert p -p file -o out --json");
}

TEST(a_sample_may_come_before_its_mapping)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    recorder.time = 2000;
    record_hit(&recorder, helper);
    recorder.time = 500;
    record_hit(&recorder, helper + 2);
    recorder.time = 1000;
    record_mapping(&recorder, BASE, "p");
    assert_converts(job, &recorder, "no_lbr\n1 helper/1 0 1\n");
}

TEST(a_child_keeps_its_parents_mappings_until_it_execs)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    record_mapping(&recorder, BASE, "p");
    recorder.pid = 101;
    record_fork(&recorder, 100);
    recorder.pid = 100;
    record_mapping(&recorder, BASE, "/lib/other.so");
    record_hit(&recorder, helper + 2);
    recorder.pid = 101;
    record_fork(&recorder, 101);
    record_name(&recorder, false);
    record_hit(&recorder, helper);
    record_name(&recorder, true);
    record_hit(&recorder, helper + 2);
    assert_converts(job, &recorder, "no_lbr\n1 helper/1 0 1\n");
}

TEST(a_file_may_be_anywhere_in_each_process)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    for (uint64_t i = 0; i < 300; i++) {
        recorder.pid = 100 + i % 2;
        record_mapping(&recorder, BASE + i * MAPPING_SIZE, i % 100 ? "//anon" : "/opt/p");
    }
    for (uint64_t i = 0; i < 600; i++) {
        recorder.pid = 100 + i % 2;
        record_hit(&recorder, helper + i / 2 * MAPPING_SIZE);
    }
    assert_converts(job, &recorder, "no_lbr\n1 helper/1 0 3\n");
    assert_refused(convert(job, "p -p file --pid 101"), "[other processes]");
}

TEST(code_that_was_copied_to_huge_pages_is_still_its_files)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    recorder.mapping_size = 2 << 20;
    record_mapping(&recorder, BASE, "p");
    record_mapping(&recorder, BASE, "//anon");
    record_mapping(&recorder, BASE, "//anon");
    record_hit(&recorder, helper);
    recorder.mapping_size = MAPPING_SIZE;
    record_mapping(&recorder, BASE, "//anon");
    record_hit(&recorder, helper + 2);
    assert_converts(job, &recorder, "no_lbr\n1 helper/1 0 1\n");
}

TEST(samples_that_miss_the_instructions_are_of_another_build)
{
    Recorder recorder;
    uint64_t work = start_with_subject(job, &recorder) - 0x16;
    record_mapping(&recorder, BASE, "p");
    for (uint64_t offset = 0; offset < 0x10; offset++)
        record_hit(&recorder, work + offset);
    save_file(&recorder, "file");
    assert_refused(convert(job, "p -p file"), "file is of another build");
}

TEST(branches_give_calls_and_fall_throughs_but_no_returns)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    uint64_t work = helper - 0x16;
    record_mapping(&recorder, BASE, "p");
    record_sample(&recorder, (FakeSample){work + 4, .branches = {{BASE - 9, work, 0},
                                                                 {work + 4, helper, 0},
                                                                 {helper + 2, work + 9, 0},
                                                                 {work + 0xf, KERNEL, 0},
                                                                 {KERNEL, work + 0xf, 0},
                                                                 {work + 0x13, work + 4, 1}}});
    assert_converts(job, &recorder,
                    "0 [unknown] 0 1 work 0 0 1\n1 work 2 1 work 4 0 1\n1 work 4 1 helper/1 0 0 1\n"
                    "1 work d 1 work f 0 1\n1 work f 1 work 11 0 1\n1 work 13 1 work 4 1 1\n");
    assert_contains(converted(job, "p -p file --ignore-branches"), "no_lbr\n");
}

TEST(what_the_code_cannot_have_done_is_counted_and_left_out)
{
    Recorder recorder;
    uint64_t work = start_with_subject(job, &recorder) - 0x16;
    record_mapping(&recorder, BASE, "p");
    for (int i = 0; i < 4; i++)
        record_sample(&recorder, (FakeSample){work, .branches = {{work + 0xd, work + 0x11, 0}}});
    record_sample(&recorder, (FakeSample){work, .branches = {{work + 0xd, work + 0x11, 0},
                                                             {work + 2, work + 9, 0}}});
    assert_converts(job, &recorder, "1 work d 1 work 11 0 5\n");
    const char *json = account(job, &recorder);
    assert_int_equal(json_field(json, "invalid_branches"), 1);
    assert_int_equal(json_field(json, "invalid_runs"), 1);

    for (int i = 0; i < 9; i++)
        record_sample(&recorder, (FakeSample){work, .branches = {{work + 9, work, 0}}});
    save_file(&recorder, "file");
    assert_refused(convert(job, "p -p file"), "is of another program or build");
}

TEST(calls_from_chains_and_call_stacks_survive_in_fdata)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    uint64_t work = helper - 0x16;
    recorder.branch_type = PERF_SAMPLE_BRANCH_CALL_STACK;
    record_mapping(&recorder, BASE, "p");
    record_sample(&recorder, (FakeSample){helper, .chain = {(uint64_t)PERF_CONTEXT_USER, helper,
                                                            work + 9, work - 8}});
    record_sample(&recorder, (FakeSample){helper, .branches = {{work + 4, helper, 0}}});
    assert_converts(job, &recorder,
                    "no_lbr\n4 _start a 4 work 0 1\n1 helper/1 0 2\n4 work 9 4 helper/1 0 2\n");
    assert_string_equal(run(job, "rivet convert p -p file -o - | rivet convert p -p - -o -"),
                        converted(job, "p -p file"));
}

TEST(a_deferred_call_chain_counts_and_its_cookie_does_not)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    uint64_t work = helper - 0x16;
    record_mapping(&recorder, BASE, "p");
    record_sample(&recorder, (FakeSample){helper, .chain = {(uint64_t)-640, work, work - 8}});
    begin_record(&recorder, 22, PERF_RECORD_MISC_USER);
    WORDS(&recorder.data, work, 2, helper, work + 9);
    end_with_trailer(&recorder);
    assert_converts(job, &recorder, "no_lbr\n1 helper/1 0 1\n4 work 9 4 helper/1 0 1\n");
}

TEST(a_branch_on_the_wrong_path_is_left_out)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    uint64_t work = helper - 0x16;
    record_mapping(&recorder, BASE, "p");
    record_sample(&recorder, (FakeSample){helper, .branches = {{work + 4, helper, 2 << 24},
                                                               {work + 4, work, 1 << 24}}});
    assert_converts(job, &recorder, "1 work 4 1 helper/1 0 0 1\n");
}

TEST(the_binary_is_found_under_any_name)
{
    static const char *const NAMES[] = {"a copy", "/gone/p (deleted)", "/elsewhere/p",
                                        "/elsewhere/renamed"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        Recorder recorder;
        uint64_t helper = start_with_subject(job, &recorder);
        run(job, "cp p 'a copy'; ln -sf p link");
        list_build_id(&recorder, "/elsewhere/renamed", "p");
        record_mapping(&recorder, BASE, NAMES[i]);
        record_hit(&recorder, helper);
        save_file(&recorder, "file");
        assert_string_equal(converted(job, "link -p file"), "no_lbr\n1 helper/1 0 1\n");
    }
}

TEST(a_short_build_id_matches_when_padded)
{
    Recorder recorder = recorder_start(job);
    run(job, LINK_X86 " -Wl,--build-id=fast -static-pie " INPUTS "/subject.s -o p");
    list_build_id(&recorder, "/opt/app", "p");
    record_mapping(&recorder, BASE, "/opt/app");
    record_hit(&recorder, mapped_address(job, "p", "helper"));
    assert_contains(account(job, &recorder), "\"kind\":\"input\"");
}

TEST(another_build_is_refused_with_what_the_recording_holds)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    run(job,
        LINK_X86 " -Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567 -static-pie " INPUTS
                 "/subject.s -o other");
    list_build_id(&recorder, "/opt/p", "other");
    record_mapping(&recorder, BASE, "/opt/p");
    record_hit(&recorder, helper);
    save_file(&recorder, "file");
    assert_refused(convert(job, "p -p file"), "/opt/p with build-id 0123456789abcdef");
    assert_refused(convert(job, "p -p file"), "perf record -e cycles:u -j any,u");
    assert_string_equal(converted(job, "p -p file --ignore-build-id"), "no_lbr\n1 helper/1 0 1\n");
}

TEST(every_sample_is_accounted_for)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    record_mapping(&recorder, BASE, "p");
    record_mapping(&recorder, 0x10000, "/lib/\033[2Jodd.so");
    uint64_t addresses[] = {helper, helper, 0x10000, KERNEL, 0x999999};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        record_hit(&recorder, addresses[i]);
    begin_record(&recorder, PERF_RECORD_SAMPLE, 0);
    end_record(&recorder);
    begin_record(&recorder, PERF_RECORD_LOST, 0);
    WORDS(&recorder.data, EVENT_ID, 41);
    end_with_trailer(&recorder);
    save_file(&recorder, "file");
    Finished finished = shell(job, "rivet convert p -p file -o out | tr -s ' '");
    assert_contains(finished.out, "file: 6 samples; 41 more were lost\n 2 33.3% /");
    assert_contains(finished.out, "/p (this binary)\n 1 16.7% [kernel]\n 1 16.7% [unmapped]\n"
                                  " 1 16.7% /lib/\\x1b[2Jodd.so\n 1 16.7% [invalid]\n");
    assert_contains(finished.err, "a thin profile: only 2 samples");
}

TEST(jit_code_is_named_from_a_jitdump_file_or_a_perf_map)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    recorder.pid = (uint32_t)getpid();
    record_mapping(&recorder, BASE, "p");
    record_mapping(&recorder, 0x10000, "//anon");
    record_hit(&recorder, helper);
    record_hit(&recorder, 0x10008);
    record_hit(&recorder, 0x1000f);
    record_hit(&recorder, 0x10010);
    const char *map = arena_format(job->arena, "/tmp/perf-%u.map", recorder.pid);
    write_text(job, map, "10000 10 JS:*inner loop\n");
    const char *json = account(job, &recorder);
    unlink(map);
    assert_contains(json, "\"functions\":[{\"name\":\"JS:*inner loop\",\"samples\":2}]");

    Buffer dump = {.arena = job->arena};
    WORDS(&dump, 0x4A695444, 40, 0, 0, 0, (uint64_t)64 << 32, 0, 0, 0x10010, 0x10010, 4, 0);
    put_path(&dump, "Foo.bar");
    const char *name = arena_format(job->arena, "jit-%u.dump", recorder.pid);
    assert_true(write_whole_file(name, buffer_bytes(&dump), job));
    record_mapping(&recorder, 0x20000, name);
    assert_contains(account(job, &recorder), "[{\"name\":\"Foo.bar\",\"samples\":1}]");
}

TEST(a_recording_that_was_cut_gives_its_whole_records)
{
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    record_mapping(&recorder, BASE, "p");
    for (int i = 0; i < 3; i++)
        record_hit(&recorder, helper);
    size_t last = recorder.data.size - recorder.record;
    save_file(&recorder, "file");
    save_pipe(&recorder, "pipe");
    run(job, "truncate -s -21 file; truncate -s -5 pipe; cp file killed; "
             "dd if=/dev/zero of=killed bs=8 seek=6 count=1 conv=notrunc");
    static const char *const ARGUMENTS[] = {"p -p file", "p -p killed", "p -p - <pipe"};
    for (size_t i = 0; i < COUNT_OF(ARGUMENTS); i++) {
        Finished finished = convert(job, ARGUMENTS[i]);
        assert_string_equal(finished.out, "no_lbr\n1 helper/1 0 2\n");
        assert_contains(finished.err,
                        arena_format(job->arena, " %zu bytes are left over", last - 5));
    }
    run(job, "truncate -s 60 file");
    assert_refused(convert(job, "p -p file"), "file is damaged");
}

static uint64_t peak_memory_of_converting(Job *job, const Recorder *recorder)
{
    save_file(recorder, "file");
    const char *kibibytes = run(job, "env time -f %%M rivet convert p -p file -o out -q 2>&1");
    return strtoull(kibibytes, NULL, 10) << 10;
}

TEST(memory_does_not_follow_the_size_of_the_recording)
{
    enum { SMALL = 16 << 20, LARGE = 144 << 20 };
    Recorder recorder;
    uint64_t helper = start_with_subject(job, &recorder);
    record_mapping(&recorder, BASE, "p");
    while (recorder.data.size < SMALL)
        record_hit(&recorder, helper);
    uint64_t small = peak_memory_of_converting(job, &recorder);
    while (recorder.data.size < LARGE)
        record_hit(&recorder, helper);
    assert_in_range(peak_memory_of_converting(job, &recorder), 1, small + (4 << 20));
}

/* A zstd frame of stored blocks that is never closed, with records split between the blocks. */
TEST(compressed_records_continue_one_frame)
{
    enum { COMPRESSED = 81, COMPRESSED2 = 83, PIECE = 37 };
    Recorder plain;
    uint64_t helper = start_with_subject(job, &plain);
    record_mapping(&plain, BASE, "p");
    for (int i = 0; i < 5; i++)
        record_hit(&plain, helper);
    Recorder packed = recorder_start(job);
    for (size_t at = 0; at < plain.data.size; at += PIECE) {
        size_t size = MIN(PIECE, plain.data.size - at);
        bool is_second_kind = at / PIECE % 2;
        begin_record(&packed, is_second_kind ? COMPRESSED2 : COMPRESSED, 0);
        if (is_second_kind)
            WORDS(&packed.data, size + 3);
        if (!at)
            buffer_le(&packed.data, 6, 0xfd2fb528);
        buffer_le(&packed.data, 3, size << 3);
        buffer_append(&packed.data, plain.data.data + at, size);
        put_zeros(&packed.data, is_second_kind ? 5 : 0);
        end_record(&packed);
    }
    assert_converts(job, &packed, "no_lbr\n1 helper/1 0 5\n");
}

TEST(a_hardware_trace_gets_the_line_that_decodes_it)
{
    enum { AUXTRACE_INFO = 70, AUXTRACE = 71, ETM = 3, SPE = 4 };
    for (uint64_t kind = ETM; kind <= SPE; kind++) {
        Recorder recorder;
        start_with_subject(job, &recorder);
        begin_record(&recorder, AUXTRACE_INFO, 0);
        WORDS(&recorder.data, kind);
        end_record(&recorder);
        begin_record(&recorder, AUXTRACE, 0);
        WORDS(&recorder.data, 24);
        end_record(&recorder);
        put_zeros(&recorder.data, 24);
        save_file(&recorder, "file");
        Finished finished = convert(job, "p -p file");
        assert_refused(finished, kind == SPE ? "perf inject -i file -o branches.data --itrace=bl"
                                             : "an Arm ETM trace");
        assert_lacks(finished.err, "damaged");
    }
}

TEST(preaggregated_text_gives_the_same_as_a_recording)
{
    build_subject(job, "p");
    uint64_t helper = symbol_address(job, "p", "helper");
    uint64_t work = helper - 0x16;
    write_text(job, "in",
               arena_format(job->arena,
                            "E cycles\r\nT X:10 %" PRIx64 " %" PRIx64 " 2\r\n\r\nB 0x%" PRIx64
                            " %" PRIx64 " 7 3\nR %" PRIx64 " %" PRIx64 " -1 7\nF %" PRIx64
                            " %" PRIx64 " 5\nB beef:%" PRIx64 " beef:%" PRIx64 " 9 0",
                            work, work + 4, work + 4, helper, helper + 2, work + 9, work + 0xf,
                            work + 0x13, work + 0xd, work + 0x11));
    assert_string_equal(run(job, "rivet convert p -p in -o - | sed s/alias/work/g"),
                        "1 work 2 1 work 4 0 2\n1 work 4 1 helper/1 0 3 7\n1 work f 1 work 11 0 5\n"
                        "0 [unknown] 0 1 work 0 0 2\n");
    write_text(job, "in", arena_format(job->arena, "S %" PRIx64 " 4\n", helper));
    assert_string_equal(converted(job, "p -p in"), "no_lbr\n1 helper/1 0 4\n");
    write_text(job, "in", "S 10 4\nB 10 20 1\n");
    assert_refused(convert(job, "p -p in"), "in, line 2: not a pre-aggregated record");
}

RUN_CASES(CASE(a_sample_may_come_before_its_mapping),
          CASE(a_child_keeps_its_parents_mappings_until_it_execs),
          CASE(a_file_may_be_anywhere_in_each_process),
          CASE(code_that_was_copied_to_huge_pages_is_still_its_files),
          CASE(samples_that_miss_the_instructions_are_of_another_build),
          CASE(branches_give_calls_and_fall_throughs_but_no_returns),
          CASE(what_the_code_cannot_have_done_is_counted_and_left_out),
          CASE(calls_from_chains_and_call_stacks_survive_in_fdata),
          CASE(a_deferred_call_chain_counts_and_its_cookie_does_not),
          CASE(a_branch_on_the_wrong_path_is_left_out), CASE(the_binary_is_found_under_any_name),
          CASE(a_short_build_id_matches_when_padded),
          CASE(another_build_is_refused_with_what_the_recording_holds),
          CASE(every_sample_is_accounted_for),
          CASE(jit_code_is_named_from_a_jitdump_file_or_a_perf_map),
          CASE(a_recording_that_was_cut_gives_its_whole_records),
          CASE(memory_does_not_follow_the_size_of_the_recording),
          CASE(compressed_records_continue_one_frame),
          CASE(a_hardware_trace_gets_the_line_that_decodes_it),
          CASE(preaggregated_text_gives_the_same_as_a_recording))
