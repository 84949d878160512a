/* The output as a file: what other tools make of it. */
#include "harness/rewriting.h"

#include <stdlib.h>

#define SUBJECT "$SOURCE/test/verify/subject.cc"
#define REWRITE "rivet optimize in -o out --without-profile --block-order random --split random"

static void assert_survives_tools(Job *job, const char *link)
{
    run(job, "g++ -Wl,--emit-relocs,--build-id %s subject.o -o in && " REWRITE " --verify", link);
    const char *expected = run(job, "./in");
    static const char *const tools[] = {"true", "strip", "objcopy", "llvm-strip-19", "eu-strip"};
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        Finished finished = shell(job, "cp out copy && %s copy && ./copy", tools[i]);
        if (finished.status || *finished.err || strcmp(finished.out, expected) != 0)
            fail_msg("%s, after %s: status %d, %s", link, tools[i], finished.status, finished.err);
    }
    assert_string_equal(run(job, "readelf -aW out 2>&1 >/dev/null"), "");
    assert_lacks(run(job, "readelf -lW out"), "RWE");
}

TEST(every_kind_of_output_survives_every_stripper)
{
    static const char *const links[] = {"-pie -Wl,-z,pack-relative-relocs",
                                        "-no-pie -Wl,-z,noseparate-code",
                                        "-static",
                                        "-static-pie",
                                        "-pie -fuse-ld=gold",
                                        "-pie -fuse-ld=lld",
                                        "-static -fuse-ld=lld -Wl,--eh-frame-hdr",
                                        "-no-pie -fuse-ld=mold"};
    run(job, "g++ -O2 -fPIE -fcf-protection -c " SUBJECT);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        assert_survives_tools(job, links[i]);
}

TEST(section_numbers_that_strip_left_stale_are_put_right)
{
    static const char *const links[] = {"-rdynamic", "-pie", "-no-pie -rdynamic"};
    write_text(job, "in.c",
               "#include <stdio.h>\n __thread int calls = 1; int sum;\n"
               "__attribute__((noinline)) int add(int n) { return sum += n + calls++; }\n"
               "int main(void) { add(3); fprintf(stdout, \"%d\", add(4)); }");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job, "gcc -O2 -Wl,--emit-relocs %s in.c -o in && strip in && " REWRITE, links[i]);
        /* readelf says "bad section index[" in 2.40, and "BAD[" in 2.44. */
        run(job, "readelf -W --dyn-syms in >before && grep -E '(index|BAD)\\[' before");
        run(job, "readelf -W --dyn-syms out >after && ! grep -E '(index|BAD)\\[' after");
        assert_string_equal(run(job, "./out"), "10");
    }
}

/* The new record reads a 64-bit address of a personality routine from the old one. */
TEST(old_unwind_tables_keep_their_places_and_bytes)
{
    static const char *const pairs[][2] = {{".eh_frame", ".rivet.old.eh_frame"},
                                           {".eh_frame_hdr", ".rivet.old.eh_frame_hdr"},
                                           {".gcc_except_table", ".gcc_except_table"}};
    run(job, "g++ -O2 -mcmodel=large -fno-pie -no-pie -s " SUBJECT " -o in && " REWRITE);
    assert_string_equal(run(job, "./out"), run(job, "./in"));
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(run(job, "readelf -x %s out | grep 0x", pairs[i][1]),
                            run(job, "readelf -x %s in | grep 0x", pairs[i][0]));
}

TEST(a_static_program_with_no_notes_has_room_for_its_headers)
{
    build_from_assembly(job, "gcc -nostdlib -static -Wl,--build-id=none",
                        "function _start\n mov $60, %eax; xor %edi, %edi; syscall; ud2\n");
    assert_lacks(run(job, "readelf -lW in"), "NOTE");
    run(job, REWRITE " --verify && for tool in true strip objcopy llvm-strip-19 eu-strip; do "
                     "cp out copy && $tool copy 2>>errors && ./copy || exit; done");
    assert_string_equal(read_text(job, "errors"), "");
}

TEST(headers_that_cannot_grow_move_with_a_warning_and_keep_the_notes)
{
    run(job, "g++ -O2 -Wl,--emit-relocs,--build-id -static -fuse-ld=lld " SUBJECT " -o in");
    assert_contains(run(job, REWRITE " 2>&1"), "strip it before optimising");
    assert_string_equal(run(job, "./out"), run(job, "./in"));
    assert_contains(run(job, "readelf -lW out"), "NOTE");
}

TEST(every_linker_takes_a_rewritten_library_with_versions)
{
    run(job, "rivet optimize $(g++ -print-file-name=libstdc++.so.6) -o libstdc++.so.6 "
             "--without-profile --split random && "
             "g++ -O2 -c " SUBJECT " && g++ subject.o -o in");
    const char *expected = run(job, "./in");
    static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};
    for (size_t i = 0; i < COUNT_OF(linkers); i++)
        assert_string_equal(run(job,
                                "timeout 20 gcc -Wl,--fatal-warnings -fuse-ld=%s subject.o "
                                "libstdc++.so.6 -o linked && "
                                "LD_LIBRARY_PATH=. ./linked",
                                linkers[i]),
                            expected);
    assert_string_equal(run(job, "readelf -aW libstdc++.so.6 2>&1 >/dev/null"), "");
}

TEST(the_thread_count_does_not_change_the_bytes)
{
    run(job, "g++ -O2 -static -Wl,--emit-relocs " SUBJECT " -o in");
    const char *passes = "--passes fold-copies";
    assert_true(json_field(optimize_trained(job, "", passes), "folded_functions") > 0);
    run(job,
        "for j in 1 7; do rivet optimize in -p counts -o again -j $j %s && cmp out again || exit; "
        "done",
        passes);
}

TEST(new_code_lies_as_far_from_its_offset_as_text_however_much_is_zeroed)
{
    build_from_c(job, "gcc",
                 "char zeros[200 << 20]; int main(int argc, char **argv) { return zeros[argc]; }");
    optimize_trained(job, "", "");
    run(job, "bias() { set -- $(objdump -h out | awk -v s=$1 '$2 == s { print $4, $6 }'); "
             "echo $((0x$1 - 0x$2)); }; [ $(bias .text) = $(bias .text.rivet) ]");
    run(job, "(($(du -k out | cut -f 1) < 1000)) && strip out && ./out");
}

TEST(notes_that_move_keep_their_distance_from_the_first_segment)
{
    write_text(job, "in.c", "int main(void) { return 0; }");
    run(job, "clang-19 -O2 -fprofile-instr-generate -static -fuse-ld=lld -Wl,--build-id in.c -o "
             "in\n" REWRITE "\n"
             "for file in in out; do LLVM_PROFILE_FILE=$file.raw ./$file; done; cmp -n 64 in.raw "
             "out.raw");
    /* The profiling runtime has found the build-id, though not in its old place. */
    assert_string_not_equal(run(job, "readelf -lW in | grep NOTE | cut -c1-40"),
                            run(job, "readelf -lW out | grep NOTE | cut -c1-40"));
}

TEST(half_an_address_of_code_in_the_first_page_leaves_room_for_the_headers)
{
    write_assembly(job, "function main\n adrp x0, rest; b rest\nfunction rest\n mov w0, #0; ret");
    run(job, AARCH64_GCC " -no-pie -Wl,-z,noexecstack in.s -o in");
    assert_lacks(run(job, REWRITE " 2>&1"), "strip it before optimising");
    run(job, "llvm-strip-19 out && " QEMU " ./out");
}

RUN_CASES(CASE(every_kind_of_output_survives_every_stripper),
          CASE(section_numbers_that_strip_left_stale_are_put_right),
          CASE(old_unwind_tables_keep_their_places_and_bytes),
          CASE(a_static_program_with_no_notes_has_room_for_its_headers),
          CASE(headers_that_cannot_grow_move_with_a_warning_and_keep_the_notes),
          CASE(every_linker_takes_a_rewritten_library_with_versions),
          CASE(the_thread_count_does_not_change_the_bytes),
          CASE(new_code_lies_as_far_from_its_offset_as_text_however_much_is_zeroed),
          CASE(notes_that_move_keep_their_distance_from_the_first_segment),
          CASE(half_an_address_of_code_in_the_first_page_leaves_room_for_the_headers))
