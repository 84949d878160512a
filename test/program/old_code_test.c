/* Old code changes only where that is proved harmless, and some files are not changed at all. */
#include "program/behaviour.h"

/* Only a table leads to `cold`, whose second case is two bytes in. Training takes the first. */
TEST(a_door_does_not_cover_a_cold_case)
{
    static const char *const links[] = {"gcc -s", STRIPPED_FIXED};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i], "int pick(long);\n" MAIN "{ printf(\"%d\", pick(count)); }",
              "function cold\n1: neg %edi\n2: lea 5(%rdi), %eax; add $1000, %eax; ret\n"
              "function between\n ret\n"
              "function pick\n lea 4f(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax\n"
              " jmp *%rax\n3: xor %eax, %eax; ret\n"
              ".pushsection .rodata; .balign 4; 4: .long 3b - 4b, 1b - 4b, 2b - 4b; .popsection");
        assert_behaves(job, "");
    }
}

TEST(a_door_does_not_cover_what_an_unaligned_word_leads_to)
{
    build(job, "gcc -s",
          "int f(int), (*volatile pointer)(int) = f; extern const char record[];\n" MAIN
          "{ int distance; memcpy(&distance, record + 1, 4);\n"
          "  printf(\"%d\", (count > 1 ? (int (*)(int))(record + 5 + distance) : pointer)(1)); }",
          "function f\n neg %edi\n1: lea 5(%rdi), %eax; add $1000, %eax; ret\n"
          ".pushsection .rodata; .balign 4; .globl record\nrecord: .byte 9; .long 1b - . - 4; "
          ".popsection");
    assert_behaves(job, "");
}

TEST(return_addresses_are_found_in_a_packed_table)
{
    static const char *const tables[][3] = {
        {"gcc -s", ".byte 1; .long 1b - .; .byte 2; .long 2b - .", "frames + 5 * i + 1 + word"},
        {STRIPPED_FIXED, ".byte 1; .long 1b; .byte 2; .long 2b", "(char *)(long)word"}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        build(
            job, tables[i][0],
            arena_format(job->arena,
                         "extern char frames[]; void first(void), second(void);\n" MAIN
                         "{ first(); second(); }\n"
                         "void collect(void) { for (volatile int i = 0; i < 2; i++) {\n"
                         "  int word; memcpy(&word, frames + 5 * i + 1, 4);\n"
                         "  printf(\"%%d\", __builtin_return_address(0) == %s); } }",
                         tables[i][2]),
            arena_format(job->arena,
                         "function first\n push %%rax; call collect\n1: pop %%rax; ret\n"
                         "function second\n push %%rax; call collect\n2: pop %%rax; ret\n"
                         ".pushsection .rodata; .balign 4; .globl frames\nframes: %s; .popsection",
                         tables[i][1]));
        assert_behaves(job, "");
        assert_string_equal(run(job, "./out"), "1001");
    }
}

TEST(an_absolute_operand_keeps_a_note_in_place)
{
    write_text(job, "id.ld", "id_note = ADDR(.note.gnu.build-id);");
    build(job, FIXED " -s -Wl,--build-id id.ld",
          "int letter(long);\n" MAIN "{ putchar(letter(12)); }",
          "function letter\n movzbl id_note(%rdi), %eax; ret");
    assert_behaves(job, "");
    assert_string_equal(run(job, "./out"), "G");
}

TEST(code_that_runs_off_its_end_or_is_mostly_unreached_stays)
{
    build(job, "gcc", MAIN "{ return 0; }",
          "function restorer\n mov $15, %rax; syscall\n"
          "function blob\n mov $1, %eax; ret; .rept 4; mov $2, %eax; ret; .endr\n"
          "function hanging\n test %edi, %edi; jz 1f; ret\n1: mov $2, %eax\n"
          "function last\n ret");
    assert_pinned(job, "restorer", "runs_off_end");
    assert_pinned(job, "blob", "mostly_unreached");
    assert_lacks(run(job, "rivet check in"), "hanging");
}

/* Whether the caller of `where` lies between two bounds. */
#define TESTING_BOUNDS(first, last)                                                      \
    "extern char " first "[], " last "[]; int inside(void);\n"                           \
    "__attribute__((noipa)) int where(void) { char *pc = __builtin_return_address(0);\n" \
    "  return pc >= " first " && pc < " last "; }\n" MAIN "{ printf(\"%d\", inside()); }"

#define INSIDE "function inside\n push %rax; call where; pop %rcx; ret\n"

TEST(a_stripped_section_with_bounds_stays)
{
    build(job, "gcc -s", TESTING_BOUNDS("__start_pool", "__stop_pool"),
          ".section pool, \"ax\"\nfunction before\n ret\n" INSIDE "function after\n ret");
    assert_behaves(job, "");
    assert_string_equal(run(job, "./out"), "1");
}

TEST(a_stripped_range_between_two_bounds_stays)
{
    build(job, "gcc -s", TESTING_BOUNDS("before", "after"),
          "function before\n ret\n" INSIDE "function after\n ret");
    assert_behaves(job, "");
    assert_string_equal(run(job, "./out"), "1");
}

TEST(a_program_that_tests_the_bounds_of_its_text_is_refused)
{
    static const char *const links[] = {"gcc -s", STRIPPED_FIXED, RELOCATED, CROSS,
                                        "gcc -fuse-ld=gold"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              TESTING_BOUNDS("__executable_start", "etext") "int inside(void) { return where(); }",
              "");
        assert_refused(job, "bounds of its own code");
    }
}

TEST(the_bounds_of_the_text_may_be_in_data_or_be_those_of_the_whole_file)
{
    static const char *const links[] = {STRIPPED_FIXED, "gcc -s", "aarch64-linux-gnu-gcc -s"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              "extern char __executable_start[], etext[];\n"
              "char *volatile bounds[] = {__executable_start, etext};\n" MAIN
              "{ return !bounds[count]; }",
              "");
        assert_refused(job, "bounds of its own code");
        build(job, links[i],
              TESTING_BOUNDS("__executable_start", "end") "int inside(void) { return where(); }",
              "");
        assert_refused(job, "bounds of its own code");
    }
}

TEST(a_file_with_a_checksum_beside_it_is_refused)
{
    build(job, "gcc", MAIN "{ puts(\".sha256\"); }", "");
    run(job, "touch in.md5 && rivet check in");
    static const char *const names[] = {"in.chk", ".in.hmac", "in.sha256"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        run(job, "touch %s", names[i]);
        assert_refused(job, names[i]);
        run(job, "rm %s", names[i]);
    }
}

TEST(images_of_runtimes_are_refused_even_when_stripped)
{
    static const char *const markers[][2] = {{"mono_aot_file_info", "Mono"},
                                             {"jl_system_image_data", "Julia"},
                                             {"_kDartIsolateSnapshotInstructions", "Dart"}};
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        build(job, "gcc -s -shared -fPIC",
              arena_format(job->arena, "int %s = 1; int f(void) { return 1; }", markers[i][0]), "");
        assert_refused(job, markers[i][1]);
    }
    build(job, FIXED, "__attribute__((section(\"heap\"))) int cell = 1;\n" MAIN "{ return cell; }",
          "");
    run(job, "objcopy --rename-section heap=.data in");
    assert_refused(job, "saved image of a process");
}

/* Its first instructions are too short for a door, and a word leads among them. */
TEST(a_function_with_no_door_at_its_entry_is_still_counted)
{
    build(job, "gcc",
          "long work(long), (*volatile pointer)(long) = work;\n" MAIN
          "{ printf(\"%ld\", pointer(500)); }",
          "function work\n xor %eax, %eax\n0: test %edi, %edi; jz 2f\n"
          "1: add $1000, %rax; dec %edi; jnz 1b\n2: ret\n"
          ".pushsection .rodata; .balign 4; .long 0b - . - 4; .popsection");
    optimize_trained(job, "", "");
    assert_contains(listing_in(job, "counting", ".text", "work"), "xorl %eax, %eax\ntestl");
    assert_string_equal(
        run(job, "merge-fdata counts | awk '$2 == \"work\" && $8 > 1 { print $8 }'"), "499\n");
}

TEST(the_end_of_the_text_is_seen_in_an_aarch64_literal)
{
    build(job, AARCH64_GCC " -fno-pic -no-pie -mcmodel=large",
          TESTING_BOUNDS("__executable_start", "etext") "int inside(void) { return where(); }", "");
    assert_refused(job, "bounds of its own code");
}

TEST(fixed_addresses_of_64_bits_need_relocations)
{
    static const char *const links[][2] = {
        {AARCH64_CLANG " -fno-pic -no-pie -mcmodel=large", QEMU},
        {"gcc -fpie -no-pie -nostartfiles /usr/lib/x86_64-linux-gnu/Scrt1.o "
         "-Wl,-Ttext-segment=0x200000000,--no-relax",
         ""}};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i][0], MAIN "{ printf(\"%d\", count); }", "");
        assert_refused(job, "fixed addresses of 64 bits");
        build(job, arena_format(job->arena, "%s -Wl,--emit-relocs", links[i][0]),
              MAIN "{ printf(\"%d\", count); }", "");
        assert_behaves(job, links[i][1]);
    }
}

TEST(a_function_that_is_copied_out_of_a_table_has_no_door)
{
    static const char *const links[] = {"gcc -s", STRIPPED_FIXED, RELOCATED};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              "#include <sys/mman.h>\ntypedef long Kernel(long);\n"
              "static long add(long n) { return n + 1001; }\n"
              "static long mul(long n) { return n * 3003; }\n"
              "Kernel *kernels[] = {add, mul};\n" MAIN "{ for (volatile int i = 0; i < 2; i++) {\n"
              "    void *copy = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
              "    memcpy(copy, kernels[i], 16);\n"
              "    printf(\"%ld \", kernels[i](1) + ((Kernel *)copy)(count)); } }",
              "");
        assert_behaves_by_default(job);
    }
}

TEST(a_return_address_that_is_compared_by_order_keeps_its_value)
{
    build(job, "gcc",
          "char anchor, *volatile limit = &anchor;\n"
          "__attribute__((noipa)) int is_below(void) {\n"
          "  return (char *)__builtin_return_address(0) < limit; }\n" MAIN
          "{ printf(\"%d\", is_below()); }",
          "");
    assert_behaves(job, "");
    assert_string_equal(run(job, "./out"), "1");
}

/* The bytes of "GRP" and its terminator are the number 0x505247. */
TEST(a_number_that_is_repeated_bounds_no_range)
{
    build(
        job, FIXED " -Wl,--section-start=far.text=0x505240",
        "const char names[][8] = {\"aGRP\\0z\", \"bGRP\\0z\", \"cGRP\\0z\"}; int work(void);\n" MAIN
        "{ printf(\"%s %d\", names[count], work()); }",
        ".section far.text, \"ax\"\nfunction work\n mov $1, %eax; inc %eax; inc %eax; ret");
    assert_behaves(job, "");
    assert_lacks(run(job, "rivet check in"), "work:");
}

TEST(a_static_programs_backtrace_has_the_frames_that_it_had)
{
    static const char *const links[] = {"gcc -static", "gcc -static -fuse-ld=gold",
                                        "gcc -static -fuse-ld=gold -s"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              "#include <unwind.h>\n"
              "_Unwind_Reason_Code add(struct _Unwind_Context *frame, void *depth) {\n"
              "  return ++*(int *)depth, _URC_NO_REASON; }\n" MAIN
              "{ int depth = 0; _Unwind_Backtrace(add, &depth); printf(\"%d\", depth); }",
              "");
        assert_behaves_by_default(job);
    }
}

TEST(a_table_of_relocations_in_several_sections_stays_together)
{
    build(job, "gcc -static-pie -Wl,-z,nocombreloc",
          "const char *names[] = {\"a\", \"b\", \"c\"};\n" MAIN "{ puts(names[count]); }", "");
    assert_behaves_by_default(job);
}

/* Training makes the load rare, so that its copy comes after the function's `ret`. */
TEST(llvms_unwinder_gets_past_a_fault_at_the_start_of_a_block)
{
    build(job, "clang-19 -rtlib=compiler-rt -unwindlib=libunwind",
          "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unwind.h>\nlong "
          "look(long *, long);\n"
          "_Unwind_Reason_Code add(struct _Unwind_Context *frame, void *depth) {\n"
          "  return ++*(int *)depth > 50 ? _URC_END_OF_STACK : _URC_NO_REASON; }\n"
          "void crashed(int number) { int depth = 0; _Unwind_Backtrace(add, &depth);\n"
          "  printf(\"%d\", depth); exit(0); }\n" MAIN "{ long one = 1; signal(SIGSEGV, crashed);\n"
          "  for (long i = 0; i < 2000; i++) look(&one, i % 8);\n"
          "  return count > 1 && look(0, 0); }",
          "function look\n push %rbx; .cfi_def_cfa_offset 16; test %rsi, %rsi; jnz 1f\n"
          " mov (%rdi), %rax; .rept 8; add $1000, %rax; .endr\n"
          "1: .rept 8; add $1000, %rax; .endr; pop %rbx; .cfi_def_cfa_offset 8; ret");
    run(job, "rivet auto in -q -o out -- {}");
    assert_string_equal(run(job, "timeout 20 ./out more"), run(job, "./in more"));
}

TEST(dynamic_relocations_that_cannot_be_followed_are_refused)
{
    build(job, "gcc -fuse-ld=lld -Wl,-z,rel", MAIN "{ }", "");
    assert_refused(job, "in a form that rivet does not read");
    write_text(job, "in.cc", "int main() { try { throw 1; } catch (int) { } }");
    const char *link =
        "g++ -O2 -fno-pie -mcmodel=large -pie -fuse-ld=lld -Wl,-z,notext in.cc -o in";
    run(job, "%s", link);
    assert_refused(job, "unwind records that the loader completes");
    run(job, "%s -Wl,--apply-dynamic-relocs", link);
    assert_behaves_by_default(job);
}

TEST(code_may_lie_in_two_segments_with_a_gap_between_them)
{
    build(job, "gcc -Wl,-Ttext=0x500000",
          MAIN "{ switch (count) { case 0: puts(\"a\"); case 1: putchar(98); case 2: puts(\"c\");\n"
               "  case 3: putchar(100); case 4: puts(\"e\"); case 5: putchar(102); } }",
          "");
    assert_behaves_by_default(job);
}

TEST(any_instruction_may_write_a_hook_or_read_a_note)
{
    static const char *const stores[] = {"movl $0xc3c031, now(%rip)",
                                         "mov $0xc3c031, %eax; xchg %eax, now(%rip)"};
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        build(job, "gcc",
              "#include <sys/mman.h>\nint now(void), word(void); void hook(void), near(void);\n"
              "void *volatile page;\n" MAIN "{ page = near; if (count > 1) mprotect((void "
              "*)((long)page & -4096), 4096, 7), hook();\n"
              "  printf(\"%d %x\", now(), word()); }",
              arena_format(
                  job->arena,
                  ".balign 256\nfunction near\n .rept 8; add $1000, %%eax; .endr; ret\n"
                  "function hook\n %s; ret\n"
                  "function word\n xor %%eax, %%eax; xor package + 16(%%rip), %%eax; ret\n"
                  "function now\n mov $1000, %%eax; ret\n"
                  ".pushsection .note.package, \"a\", @note; .balign 4\n"
                  "package: .long 4, 4, 0xcafe1a7e; .asciz \"FDO\"; .long 0x7d7b; .popsection",
                  stores[i]));
        assert_behaves_by_default(job);
        assert_string_equal(run(job, "./out more"), "0 7d7b");
    }
}

TEST(code_in_a_writable_segment_stays_in_place)
{
    build(job, "gcc", "int work(void);\n" MAIN "{ printf(\"%d\", work()); }",
          ".pushsection .open, \"awx\"; .skip 256, 0xcc; .globl work; .type work, @function\n"
          "work: mov $7, %eax; ret; .size work, . - work; .skip 256, 0xcc; .popsection");
    assert_pinned(job, "work", "writable");
    assert_behaves_by_default(job);
}

TEST(code_among_the_data_keeps_its_unwind_record)
{
    build(job, "gcc",
          "#include <execinfo.h>\n#include <sys/mman.h>\nvoid pass_on(void (*)(void));\n"
          "void show(void) { void *frames[16]; __builtin_printf(\"%d\", backtrace(frames, 16)); "
          "}\n" MAIN "{ mprotect((void *)((long)pass_on & -4096), 4096, 7); pass_on(show); }",
          ".pushsection .data; .globl pass_on\npass_on: .cfi_startproc; push %rax\n"
          " .cfi_def_cfa_offset 16; call *%rdi; pop %rax; .cfi_def_cfa_offset 8; ret\n"
          " .cfi_endproc; .popsection");
    assert_behaves_by_default(job);
}

TEST(the_entry_point_stays_even_if_it_can_have_no_door)
{
    build(job, "gcc -static",
          "#include <sys/auxv.h>\nextern char _start[];\n" MAIN
          "{ printf(\"%d\", getauxval(AT_ENTRY) == (long)_start); }",
          ".pushsection .rodata; .balign 4; .long _start + 2 - . - 4; .popsection");
    assert_behaves_by_default(job);
}

TEST(a_program_that_finds_its_unwind_index_by_name_is_refused)
{
    build(job, "gcc -s -fexceptions",
          "extern char __GNU_EH_FRAME_HDR[] __attribute__((visibility(\"hidden\")));\n"
          "char *volatile unwind_index = __GNU_EH_FRAME_HDR; void clean(int *at) { "
          "__builtin_puts(\"b\"); }\n"
          "void (*volatile work)(void);\n" MAIN
          "{ __attribute__((cleanup(clean))) int guard; work(); }",
          "");
    assert_refused(job, "address of its .eh_frame_hdr");
}

TEST(no_patch_crosses_a_page)
{
    /* The entry of `split` and the field of the call lie across the ends of pages. */
    build(
        job, RELOCATED,
        "int outer(void), split(void), (*volatile pointer)(void) = split;\n" MAIN
        "{ printf(\"%d\", outer() + pointer()); }",
        ".p2align 12; .fill 4094, 1, 0xcc\nfunction split\n mov $1000, %eax; add $1000, %eax; ret\n"
        "function inner\n mov $1000, %eax; ret\n"
        ".p2align 12; .fill 4093, 1, 0xcc\nfunction outer\n call inner; add $1000, %eax; ret");
    assert_behaves_by_default(job);
    run(job, "rivet instrument in -q -o counting");
    assert_contains(listing_in(job, "counting", ".text", "split"), "# imm = 0x3E8\njmp ");
    assert_contains(listing_in(job, "counting", ".text", "outer"),
                    run(job, "nm in | sed -n 's/^0*\\(.*\\) . inner/callq 0x\\1/p' | tr -d '\\n'"));
}

RUN_CASES(CASE(a_door_does_not_cover_a_cold_case),
          CASE(a_door_does_not_cover_what_an_unaligned_word_leads_to),
          CASE(return_addresses_are_found_in_a_packed_table),
          CASE(an_absolute_operand_keeps_a_note_in_place),
          CASE(code_that_runs_off_its_end_or_is_mostly_unreached_stays),
          CASE(a_stripped_section_with_bounds_stays),
          CASE(a_stripped_range_between_two_bounds_stays),
          CASE(a_program_that_tests_the_bounds_of_its_text_is_refused),
          CASE(the_bounds_of_the_text_may_be_in_data_or_be_those_of_the_whole_file),
          CASE(a_file_with_a_checksum_beside_it_is_refused),
          CASE(images_of_runtimes_are_refused_even_when_stripped),
          CASE(a_function_with_no_door_at_its_entry_is_still_counted),
          CASE(the_end_of_the_text_is_seen_in_an_aarch64_literal),
          CASE(fixed_addresses_of_64_bits_need_relocations),
          CASE(a_function_that_is_copied_out_of_a_table_has_no_door),
          CASE(a_return_address_that_is_compared_by_order_keeps_its_value),
          CASE(a_number_that_is_repeated_bounds_no_range),
          CASE(a_static_programs_backtrace_has_the_frames_that_it_had),
          CASE(a_table_of_relocations_in_several_sections_stays_together),
          CASE(llvms_unwinder_gets_past_a_fault_at_the_start_of_a_block),
          CASE(dynamic_relocations_that_cannot_be_followed_are_refused),
          CASE(code_may_lie_in_two_segments_with_a_gap_between_them),
          CASE(any_instruction_may_write_a_hook_or_read_a_note),
          CASE(code_in_a_writable_segment_stays_in_place),
          CASE(code_among_the_data_keeps_its_unwind_record),
          CASE(the_entry_point_stays_even_if_it_can_have_no_door),
          CASE(a_program_that_finds_its_unwind_index_by_name_is_refused),
          CASE(no_patch_crosses_a_page))
