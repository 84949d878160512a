#include "harness/rewriting.h"
#include "subject.h"

static void check_accepted(Job *job, const char *options)
{
    rewrite_subject(job, options);
    const char *json = run(job, "rivet verify in out --json -j1");
    assert_string_equal(json, run(job, "rivet verify in out --json -j5"));
    assert_int_equal(json_field(json, "difference_count"), 0);
    assert_true(json_field(json, "new_instructions") > 100);
    assert_true(json_field(json, "jumps_to_copies") > 0);
    assert_true(json_field(json, "new_unwind_records") > 0);
}

TEST(outputs_from_each_linker_are_accepted)
{
    static const char *const links[] = {
        "-pie -Wl,-z,pack-relative-relocs",
        "-shared -fuse-ld=lld",
        "-no-pie -fuse-ld=gold",
        "-pie -fuse-ld=mold",
        "-static",
    };
    run(job, "g++ -O2 -fPIC -fcf-protection -c \"$SOURCE/test/verify/subject.cc\"");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job, "g++ -Wl,--emit-relocs %s subject.o -o in", links[i]);
        check_accepted(job, SHUFFLED);
        check_accepted(job, WHOLE);
    }
}

TEST(absolute_pointers_in_exception_tables_are_accepted)
{
    build_subject(job, "g++ -O2 -fno-pie -no-pie -mcmodel=large");
    check_accepted(job, SHUFFLED);
}

TEST(optimize_verifies_unless_told_not_to)
{
    run(job, "echo 'int main(void) { return 0; }' | gcc -O2 -Wl,--emit-relocs -xc - -o in");
    assert_lacks(run(job, "rivet optimize in -o out --no-verify " WHOLE), "verified");
    assert_contains(run(job, "rivet optimize in -o in " WHOLE), "verified in: ");
    run(job, "./in");
}

TEST(a_number_after_a_table_is_no_entry_if_it_leads_inside_an_instruction)
{
    build_from_assembly(
        job, "gcc",
        "function main\n mov %edi, %edi; cmp $1, %edi; ja 1f; lea cases(%rip), %rdx\n"
        " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
        "1: mov $1, %eax; ret\n2: mov $0, %eax; ret\n"
        ".pushsection .rodata; .p2align 2\n"
        "cases: .long 2b - cases, 2b - cases, 2b + 1 - cases, 1b + 1 - cases\n.popsection");
    run(job, "strip in");
    assert_true(json_field(optimize_trained(job, "", ""), "jumps_to_copies") > 1);
}

TEST(functions_are_known_by_any_name_or_by_their_unwind_records_alone)
{
    write_text(job, "in.c",
               "static int odd(int x) __asm__(\"_ZN4main..cold_storage..odd\");\n"
               "static int odd(int x) { return x * 1001 / 7 * 1003 / 9; }\n"
               "int (*volatile chosen)(int);\n"
               "int main(int count, char **words) { chosen = odd; return chosen(0); }\n");
    static const char *const STRIPS[] = {"true", "strip -x in"};
    for (size_t i = 0; i < COUNT_OF(STRIPS); i++) {
        run(job, "gcc -O2 in.c -o in && %s", STRIPS[i]);
        run(job, "rivet optimize in -o out --without-profile --move-addresses && ./out");
        assert_true(json_field(run(job, "rivet verify in out --json"), "patched_pointers") >= 2);
    }
}

TEST(a_jump_table_between_two_sections_of_code_is_data)
{
    write_assembly(
        job, "function main\n mov %edi, %edi; cmp $1, %edi; ja 1f; lea cases(%rip), %rdx\n"
             " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
             "1: mov $1, %eax; ret\n2: mov $0, %eax; ret\n"
             ".pushsection .rodata; .p2align 2\ncases: .long 1b - cases, 2b - cases\n.popsection\n"
             ".pushsection .patchable, \"awx\"; ret; .popsection");
    run(job, "gcc -s -Wl,-z,noexecstack in.s -o in");
    run(job, "rivet optimize in -o out --without-profile && ./out");
    assert_int_equal(json_field(run(job, "rivet verify in out --json"), "patched_table_entries"),
                     2);
}

TEST(a_folded_function_whose_address_is_taken_is_not_inlined)
{
    build_from_assembly(job, "gcc",
                        "function plain\n lea 1000(%rdi), %eax; ret\n"
                        "function hooked\n lea 1000(%rdi), %eax; ret\n"
                        "function main\n mov $1000, %r8d\n"
                        "1: mov %r8d, %edi; call plain; call hooked; dec %r8d; jnz 1b\n"
                        " xor %eax, %eax; ret\n"
                        ".pushsection .data; .p2align 3; .quad hooked; .popsection");
    assert_int_equal(json_field(optimize_trained(job, "", "--passes fold-copies"), "inlined_calls"),
                     1);
}

/* Each door covers the opcode of a relocated jump. The functions lie at an odd distance, so one of
 * the doors puts there the byte that starts a call. */
TEST(a_door_over_a_relocated_jump_is_not_read_as_a_call)
{
    Buffer text = {.arena = job->arena};
    buffer_puts(&text, "function main\n xor %eax, %eax; ret\n"
                       ".pushsection .data; .p2align 3; .quad taken; .popsection\n"
                       "function taken\n mov $1, %eax; ret\n");
    for (int i = 0; i < 256; i++)
        buffer_printf(&text, "function forward%d\n xchg %%eax, %%edi; jmp taken@PLT; int3\n", i);
    build_from_assembly(job, "gcc", buffer_text(&text));
    const char *json = run(job, "rivet optimize in -o out --json " WHOLE);
    assert_true(json_field(json, "jumps_to_copies") >= 256);
}

static void assert_accepted_whole(Job *job)
{
    assert_contains(run(job, "rivet optimize in -o out " WHOLE " && ./out"), "verified");
}

#define SWITCH_ON_RCX " movslq (%rcx,%rdi,4), %rax; add %rcx, %rax; jmp *%rax\n"

TEST(a_switch_in_a_cold_part_may_have_its_table_taken_in_the_hot_one)
{
    build_from_assembly(job, "gcc",
                        "function main\n mov %edi, %edi; lea 4f(%rip), %rdx; lea 5f(%rip), %rcx\n"
                        " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
                        "1: mov $1, %eax; ret\nfunction between\n ret\n"
                        "function main.cold\n2:" SWITCH_ON_RCX "3: mov $0, %eax; ret\n6: jmp 1b\n"
                        ".pushsection .rodata; .p2align 2\n4: .long 1b - 4b, 2b - 4b\n"
                        "5: .long 6b - 5b, 3b - 5b\n.popsection");
    assert_accepted_whole(job);
}

TEST(a_case_may_start_a_cold_part_that_a_table_of_labels_names_too)
{
    build_from_assembly(job, "gcc",
                        "function main\n mov %edi, %edi; lea 4f(%rip), %rdx; jmp *(%rdx,%rdi,8)\n"
                        "1: mov $1, %eax; ret\nfunction between\n ret\n"
                        "function main.cold\n2: lea 5f(%rip), %rcx\n" SWITCH_ON_RCX
                        "3: mov $0, %eax; ret\n"
                        ".pushsection .data.rel.ro; .p2align 3\n4: .quad 1b, 2b\n.popsection\n"
                        ".pushsection .rodata; .p2align 2\n5: .long 2b - 5b, 3b - 5b\n.popsection");
    assert_accepted_whole(job);
}

TEST(the_end_of_an_array_may_be_the_start_of_a_table_of_labels)
{
    static const char *const links[] = {"gcc -pie", "gcc -no-pie"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build_from_assembly(
            job, links[i],
            "function main\n mov %edi, %edi; cmp $1, %edi; ja 1f; lea 3f(%rip), %rdx\n"
            " jmp *(%rdx,%rdi,8)\n1: mov $1, %eax; ret\n2: mov $0, %eax; ret\n"
            "function publish\n lea array + 8(%rip), %rax; mov %rax, end(%rip); ret\n.lcomm end, "
            "8\n"
            ".pushsection .data.rel.ro; .p2align 3\narray: .quad 0\n3: .quad 1b, 2b\n.popsection");
        assert_accepted_whole(job);
    }
}

TEST(a_number_in_code_and_in_data_may_equal_an_address_in_a_note)
{
    write_text(job, "in.c",
               "long numbers[] = {1, NUMBER}; long get(void) { return NUMBER; } int main(void) {}");
    run(job, "link() { gcc -O2 -fno-pie -no-pie -Wl,--build-id -DNUMBER=$1 in.c -o in; }\n"
             "link 0x123456\n"
             "link 0x$(objdump -h in | awk '$2 == \".note.gnu.build-id\" { print $4 }')+8");
    assert_accepted_whole(job);
}

TEST(the_target_of_a_switch_may_be_kept_across_a_call)
{
    build_from_assembly(job, "gcc",
                        "function main\n mov %edi, %edi; lea 3f(%rip), %rdx\n"
                        " movslq (%rdx,%rdi,4), %rcx; add %rdx, %rcx; call leaf; jmp *%rcx\n"
                        "1: mov $1, %eax; ret\n2: mov $0, %eax; ret\nfunction leaf\n ret\n"
                        ".pushsection .rodata; .p2align 2\n3: .long 1b - 3b, 2b - 3b\n.popsection");
    assert_accepted_whole(job);
}

TEST(a_switch_may_lie_far_into_a_huge_function)
{
    build_from_assembly(job, "gcc",
                        "function main\n mov %edi, %edi; lea 4f(%rip), %rdx; lea 5f(%rip), %rcx\n"
                        " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
                        "1: .rept 30000; movabs $1 << 40, %rax; .endr; ret\n"
                        "2:" SWITCH_ON_RCX "3: mov $0, %eax; ret\n"
                        ".pushsection .rodata; .p2align 2\n4: .long 1b - 4b, 2b - 4b\n"
                        "5: .long 1b - 5b, 3b - 5b\n.popsection");
    assert_accepted_whole(job);
}

TEST(labels_may_lie_in_wide_records)
{
    write_text(
        job, "in.c",
        "__attribute__((noinline)) long run(const char *code, long sum) {\n"
        "  static const struct { void *label; long cost[3]; } steps[] =\n"
        "    {{&&add, {1}}, {&&triple, {3}}, {&&twice, {1}}, {&&end}};\n"
        "  for (int i = 0; i < 20; i++) sum += sum % 11 ? sum / 7 : sum % 13 * i;\n"
        "#define NEXT sum += steps[*code].cost[0]; goto *steps[*code++].label\n"
        "  NEXT; add: sum += 3; NEXT; triple: sum *= 3; twice: sum += sum; NEXT;\n"
        "  end: return sum; }\n"
        "int main(int count, char **words) { return !run(\"\\0\\1\\2\\3\" + count, count); }");
    run(job, "gcc -O2 -fno-ipa-cp in.c -o in");
    assert_accepted_whole(job);
}

TEST(landing_pads_may_count_from_the_end_of_a_call)
{
    build_from_assembly(
        job, "gcc -no-pie",
        "function main\n xor %eax, %eax; ret\n"
        "function fails\n push %rax; call abort\nfunction pads\n mov $1, %eax; ret\n"
        ".pushsection .gcc_except_table, \"a\"; .quad pads; .popsection");
    assert_accepted_whole(job);
}

TEST(a_call_through_a_retpoline_is_no_split_stack)
{
    write_text(job, "in.c",
               "int apply(int (*function)(void)) { return function(); } int main(void) {}");
    run(job, "clang-19 -O2 -mretpoline -mstack-alignment=8 -fno-optimize-sibling-calls in.c -o in");
    assert_accepted_whole(job);
}

TEST(the_assembler_may_pad_a_table_load_with_prefixes)
{
    build_from_assembly(job, "gcc -no-pie",
                        "function main\n and $1, %edi; .byte 0x2e, 0x2e; mov 3f(,%rdi,8), %rax\n"
                        " jmp *%rax\n1: mov $1, %eax; ret\n2: mov $0, %eax; ret\n"
                        ".pushsection .rodata; .balign 8; 3: .quad 1b, 2b; .popsection");
    assert_int_equal(json_field(optimize_trained(job, "", ""), "own_table_loads"), 0);
}

TEST(a_function_without_bytes_may_share_the_address_of_a_cold_part)
{
    write_text(job, "in.c",
               "__attribute__((noinline)) void never(void) { __builtin_unreachable(); }\n"
               "void (*volatile pointer)(void) = never;\n"
               "long check(long n) { if (n < 0) never(); return n * 3; }\n"
               "int main(void) {}");
    run(job, "gcc -O2 in.c -o in");
    assert_accepted_whole(job);
}

TEST(one_label_may_run_into_the_next_behind_a_retpoline)
{
    write_text(job, "in.c",
               "volatile int sink;\n"
               "void run(int n) { static void *const labels[] = {&&one, &&two, &&end};\n"
               "  for (int i = 0; i < sink; i++) sink += sink % 11 ? sink / 7 : sink % 13 * i;\n"
               "  goto *labels[n]; one: sink += 3; two: sink *= 5; end: sink--; }\n"
               "int main(void) {}");
    run(job, "gcc -O2 -mindirect-branch=thunk -fcf-protection=none in.c -o in");
    assert_accepted_whole(job);
}

TEST(the_slots_of_a_relative_vtable_are_no_side_table)
{
    write_text(
        job, "in.cc",
        "struct Shape { virtual int first(int n) { return n; }\n"
        "  virtual int second(int n) { return n + 1; } virtual int third(int n) { return n + 2; } "
        "};\n"
        "Shape shape, *volatile pointer = &shape; int main() { return pointer->second(-1); }");
    run(job, "clang++-19 -fno-rtti -fexperimental-relative-c++-abi-vtables -fuse-ld=lld -Wl,-q "
             "in.cc -o in");
    assert_accepted_whole(job);
}

RUN_CASES(CASE(a_folded_function_whose_address_is_taken_is_not_inlined),
          CASE(functions_are_known_by_any_name_or_by_their_unwind_records_alone),
          CASE(a_jump_table_between_two_sections_of_code_is_data),
          CASE(a_number_after_a_table_is_no_entry_if_it_leads_inside_an_instruction),
          CASE(outputs_from_each_linker_are_accepted),
          CASE(absolute_pointers_in_exception_tables_are_accepted),
          CASE(optimize_verifies_unless_told_not_to),
          CASE(a_door_over_a_relocated_jump_is_not_read_as_a_call),
          CASE(a_switch_in_a_cold_part_may_have_its_table_taken_in_the_hot_one),
          CASE(a_case_may_start_a_cold_part_that_a_table_of_labels_names_too),
          CASE(the_end_of_an_array_may_be_the_start_of_a_table_of_labels),
          CASE(a_number_in_code_and_in_data_may_equal_an_address_in_a_note),
          CASE(the_target_of_a_switch_may_be_kept_across_a_call),
          CASE(a_switch_may_lie_far_into_a_huge_function), CASE(labels_may_lie_in_wide_records),
          CASE(landing_pads_may_count_from_the_end_of_a_call),
          CASE(a_call_through_a_retpoline_is_no_split_stack),
          CASE(the_assembler_may_pad_a_table_load_with_prefixes),
          CASE(a_function_without_bytes_may_share_the_address_of_a_cold_part),
          CASE(one_label_may_run_into_the_next_behind_a_retpoline),
          CASE(the_slots_of_a_relative_vtable_are_no_side_table))
