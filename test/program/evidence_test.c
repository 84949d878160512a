/* Programs that depend on where their code is, each in its own way. All must behave as before. */
#include "program/behaviour.h"

TEST(an_array_base_inside_a_jump_table_is_no_table)
{
    assert_behaves_in_both_links(
        job, "long step(long);\n" MAIN "{ for (int i = 0; i < 3; i++) printf(\"%ld \", step(i)); }",
        "function step\n"
        "  lea weight-4(%rip), %rcx; mov 4(%rcx,%rdi,4), %esi\n"
        "  cmp $2, %rdi; ja 1f\n"
        "  lea cases(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
        "1: lea 1(%rsi), %eax; ret\n2: lea 20(%rsi), %eax; ret\n3: lea 300(%rsi), %eax; ret\n"
        ".pushsection .rodata; .p2align 2\n"
        "cases: .long 1b - cases, 2b - cases, 3b - cases\nweight: .long 3, 14, 15\n.popsection");
}

TEST(stubs_that_are_found_by_arithmetic_keep_their_address)
{
    const char *caller = "int stubs(void);\n" MAIN "{ for (int i = 0; i < count; i++)"
                         "printf(\"%d \", ((int (*)(void))((char *)stubs + 16 * i))()); }";
    assert_behaves_in_both_links(
        job, caller,
        ".p2align 4\nfunction stubs\n mov $1, %eax; ret; .p2align 4; mov $2, %eax; ret");
    assert_behaves_in_both_links(job, caller,
                                 ".p2align 4\nfunction stubs\n mov $1, %eax; ret; .p2align 4\n"
                                 "function second\n mov $2, %eax; ret");
}

TEST(a_jump_into_an_instruction_finds_its_bytes)
{
    /* From its second byte, the first instruction reads `mov $7, %al; ret`. */
    assert_behaves_in_both_links(
        job, "char f(int);\n" MAIN "{ printf(\"%d\", f(count - 1)); }",
        "function f\n1: mov $0xc307b0, %eax; test %edi, %edi; jnz 2f; ret\n"
        "2: lea 1b+1(%rip), %rcx; jmp *%rcx");
}

TEST(a_tagged_pointer_leads_back_to_its_function)
{
    assert_behaves_in_both_links(job,
                                 "int f(void); char *volatile tagged = (char *)f + 1; int "
                                 "(*volatile plain)(void) = f;\n" MAIN
                                 "{ printf(\"%d %d\", f(), tagged - 1 == (char *)plain); }",
                                 "function f\n mov $7, %eax; ret");
}

TEST(a_biased_table_is_followed_past_a_call_that_leaves_its_register_alone)
{
    build(job, RELOCATED, "int pick(void);\n" MAIN "{ printf(\"%d\", pick()); }",
          "function one\n1: mov $1, %eax; ret\n"
          "function two\n mov $2, %eax; ret\n"
          "function pick\n lea 2f(%rip), %rdx; call two; mov (%rdx), %rax; sub $two - 1b, %rax\n"
          "jmp *%rax\n .pushsection .data; .balign 8; 2: .quad two; .popsection\n");
    assert_behaves(job, "");
}

TEST(a_tag_may_lead_past_the_end_of_a_short_function)
{
    static const char *const links[] = {"gcc -s", "gcc", RELOCATED};
    /* The function's end, its padding, and the inside of the next. */
    static const int tags[] = {3, 7, 9};
    for (size_t i = 0; i < COUNT_OF(links) * COUNT_OF(tags); i++) {
        int tag = tags[i % COUNT_OF(tags)];
        build(job, links[i / COUNT_OF(tags)],
              arena_format(job->arena,
                           "int f(void), g(void); char *volatile tagged = (char *)f + %d;\n"
                           "int (*volatile plain)(void) = f;\n" MAIN
                           "{ printf(\"%%d %%d\", f() + g(), tagged - %d == (char *)plain); }",
                           tag, tag),
              ".balign 16\nfunction f\n xor %eax, %eax; ret\n"
              ".cfi_endproc; .size f, . - f; .balign 8; .globl g; .type g, @function\n"
              "g: .cfi_startproc; mov $7, %eax; ret; .size g, . - g\n");
        assert_behaves(job, "");
    }
}

TEST(a_biased_pointer_that_lands_on_another_function_keeps_its_value)
{
    write_text(job, "in.c",
               "static __attribute__((noipa, aligned(16))) int f(void) { return 1; }\n"
               "static __attribute__((noipa, aligned(16))) int g(void) { return 2; }\n"
               "char *volatile biased[] = {(char *)f + 16, (char *)f + 16};\n" MAIN
               "{ printf(\"%d %d\", g(), ((int (*)(void))(biased[count & 1] - 16))()); }");
    run(job, RELOCATED " -O2 -fno-toplevel-reorder in.c -o in");
    assert_int_equal(address_of(job, "in", "g"), address_of(job, "in", "f") + 16);
    assert_behaves(job, "");
}

TEST(a_label_in_a_table_equals_the_one_that_code_takes)
{
    static const char *const builds[][2] = {
        {FIXED, ""}, {"gcc", ""}, {"aarch64-linux-gnu-gcc", QEMU}};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        build(
            job, builds[i][0],
            "__attribute__((noipa)) int run(unsigned op) { static void *const at[] = {&&a, &&b};\n"
            "  void *next = at[op & 1]; int same = next == &&a; goto *next;\n"
            "  a: return same + 10; b: return same * 77 + op; }\n" MAIN
            "{ printf(\"%d %d\", run(0), run(1)); }",
            "");
        assert_behaves(job, builds[i][1]);
    }
}

TEST(pointers_stay_within_the_bounds_of_the_text)
{
    assert_behaves_in_both_links(job,
                                 "extern char __executable_start[], etext[]; int f(void); int "
                                 "(*volatile hook)(void) = f;\n" MAIN
                                 "{ char *at = (char *)hook; printf(\"%d %d\", hook(), at >= "
                                 "__executable_start && at < etext); }",
                                 "function f\n mov $7, %eax; ret");
}

/* As a garbage collector finds the description of a frame. The second call ends its function. */
#define FRAME_TABLE(entries)                                                              \
    "function caller\n push %rax; call collect\n1: pop %rax; ret\n"                       \
    "function failing\n push %rax; call collect_and_exit\n2:\n"                           \
    "function next\n ret\n.pushsection .data; .p2align 3\n.globl frames\nframes:" entries \
    "\n.popsection"

static const char *collector(Job *job, const char *entry)
{
    return arena_format(
        job->arena,
        "#include <stdlib.h>\nextern char frames[]; void caller(void), failing(void);\n" MAIN
        "{ caller(); failing(); }\n"
        "static void look_up(char *at) { for (int i = 0; i < 2; i++) printf(\"%%d\", at == %s); }\n"
        "void collect(void) { look_up(__builtin_return_address(0)); }\n"
        "void collect_and_exit(void) { look_up(__builtin_return_address(0)); exit(0); }\n",
        entry);
}

TEST(return_addresses_are_found_in_an_absolute_table)
{
    assert_behaves_in_both_links(job, collector(job, "((char **)frames)[2 * i]"),
                                 FRAME_TABLE(".quad 1b, 8, 2b, 8"));
    assert_string_equal(run(job, "./out"), "1001");
}

TEST(return_addresses_are_found_in_a_self_relative_table)
{
    assert_behaves_in_both_links(job, collector(job, "frames + 8 * i + ((int *)frames)[2 * i]"),
                                 FRAME_TABLE(".long 1b - ., 8, 2b - ., 8"));
    assert_string_equal(run(job, "./out"), "1001");
}

/* The kernel looks a restartable sequence up in the same way. */
TEST(a_faulting_instruction_is_found_in_its_range)
{
    assert_behaves_in_both_links(
        job,
        "#define _GNU_SOURCE\n#include <signal.h>\n#include <stdlib.h>\n"
        "extern unsigned long sequence[]; int load(int *);\n"
        "static void on_fault(int number, siginfo_t *info, void *context) {\n"
        "  greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];\n"
        "  if (*pc - sequence[0] >= sequence[1]) _Exit(3);\n  *pc = sequence[2]; }\n" MAIN
        "{ sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = "
        "SA_SIGINFO}, 0);\n"
        "  printf(\"%d\", load(count > 1 ? 0 : &count)); }",
        "function load\n mov $5, %eax\n1: add (%rdi), %eax; inc %eax\n2: ret\n3: mov $-1, %eax; "
        "ret\n"
        ".pushsection .data; .p2align 5; .globl sequence\nsequence: .quad 1b, 2b - 1b, "
        "3b\n.popsection");
    assert_int_equal(address_of(job, "out", "load"), address_of(job, "in", "load"));
}

TEST(a_checksummed_range_does_not_change)
{
    assert_behaves_in_both_links(
        job,
        "extern const unsigned char module_begin[], module_end[]; int mix(int);\n" MAIN
        "{ unsigned hash = mix(1);\n"
        "  for (const unsigned char *at = module_begin; at < module_end; at++) hash = hash * 31 + "
        "*at;\n"
        "  printf(\"%x\", hash); }",
        ".globl module_begin, module_end\nmodule_begin:\n"
        "function scale\n lea 777(%rdi,%rdi,4), %eax; ret\n"
        "function mix\n imul $77777, %edi, %edi; jmp scale\nmodule_end:");
}

TEST(code_that_a_runtime_copies_does_not_change)
{
    build(
        job, FIXED,
        "#include <sys/mman.h>\nextern const char v8_Default_embedded_blob_code_[];\n"
        "const char *volatile blob = v8_Default_embedded_blob_code_; volatile long size = 6;\n" MAIN
        "{ void *room = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
        "  printf(\"%d\", ((int (*)(void))(count > 1 ? memcpy(room, blob, size) : blob))()); }",
        ".globl v8_Default_embedded_blob_code_\nv8_Default_embedded_blob_code_:\n"
        "function builtin\n mov $7, %eax; ret\n"
        ".pushsection .rodata\nv8_Default_embedded_blob_code_size_: .long 6\n.popsection");
    assert_behaves(job, "");
    assert_pinned(job, "builtin", "v8");
}

TEST(a_callee_may_return_past_a_word_after_its_call)
{
    const char *caller = "int answer(void);\n" MAIN "{ printf(\"%d\", answer()); }";
    assert_behaves_in_both_links(job, caller,
                                 "function fetch\n mov (%rsp), %rax; mov (%rax), %eax\n"
                                 " addq $4, (%rsp); ret\n"
                                 "function answer\n call fetch; .long 0x90909090; inc %eax; ret");
    assert_pinned(job, "answer", "return_address");
    build(job, CROSS, caller,
          "function fetch\n ldr w0, [x30]; add x30, x30, #4; ret\n"
          "function answer\n stp x29, x30, [sp, #-16]!; bl fetch; .word 41\n"
          " add w0, w0, #1; ldp x29, x30, [sp], #16; ret");
    assert_behaves(job, QEMU);
}

TEST(a_split_stack_grows_as_gold_rewrote_it)
{
    write_text(job, "in.c", MAIN "{ printf(\"%d\", count); }");
    run(job, "gcc -O2 -fsplit-stack -fuse-ld=gold in.c -o in");
    assert_behaves(job, "");
}

TEST(a_note_that_the_program_names_does_not_move)
{
    write_text(job, "id.ld", "id_note = ABSOLUTE(ADDR(.note.gnu.build-id));");
    build(job, FIXED " -Wl,--emit-relocs,--build-id id.ld",
          "extern const char id_note[];\n" MAIN "{ printf(\"%.3s\", id_note + 12); }", "");
    assert_behaves(job, "");
    assert_string_equal(run(job, "./out"), "GNU");
}

TEST(a_return_address_that_is_signed_with_the_program_counter_pins_its_function)
{
    build(job, CROSS, "int f(void);\n" MAIN "{ return f(); }",
          "function f\n hint #39; hint #25; mov w0, #0; hint #39; hint #29; ret");
    assert_pinned(job, "f", "own_address");
}

TEST(the_programs_own_personality_gets_only_the_encodings_that_it_had)
{
    build(
        job, FIXED " -Wl,--emit-relocs",
        "#include <unwind.h>\n#include <stdlib.h>\nint caller(void);\n" MAIN
        "{ printf(\"%d\", caller()); }\n"
        "void throw(void) { static struct _Unwind_Exception e; _Unwind_RaiseException(&e); "
        "abort(); }\n"
        "int __gcc_personality_v0(int version, int actions, long class, void *e,\n"
        "  struct _Unwind_Context *context) "
        "{\n"
        "  const unsigned char *table = _Unwind_GetLanguageSpecificData(context);\n"
        "  unsigned long start = _Unwind_GetRegionStart(context), at = _Unwind_GetIP(context) - "
        "1;\n"
        "  if (table[0] != 255 || table[1] != 255 || table[2] != 3) _Exit(4);\n"
        "  if (actions & _UA_SEARCH_PHASE) return _URC_HANDLER_FOUND;\n"
        "  for (const unsigned char *site = table + 4; site < table + 4 + table[3]; site += 13) {\n"
        "    unsigned fields[3]; memcpy(fields, site, 12);\n"
        "    if (at - start - fields[0] < fields[1]) _Unwind_SetIP(context, start + fields[2]); }\n"
        "  return _URC_INSTALL_CONTEXT; }\n",
        "function caller\n .cfi_personality 3, __gcc_personality_v0; .cfi_lsda 3, table\n"
        " push %rax; .cfi_def_cfa_offset 16\n1: call throw\n2: ud2\n"
        "3: mov $9, %eax; pop %rcx; .cfi_def_cfa_offset 8; ret\n"
        ".pushsection .gcc_except_table, \"a\"\n"
        "table: .byte 255, 255, 3, 13; .long 1b - caller, 2b - 1b, 3b - caller; .byte "
        "0\n.popsection");
    assert_behaves(job, "");
    assert_true(address_of(job, "out", "caller") != address_of(job, "in", "caller"));
}

TEST(a_program_interpreter_is_refused)
{
    Finished finished =
        shell(job, "rivet optimize /lib64/ld-linux-x86-64.so.2 --without-profile -o out");
    assert_int_equal(finished.status, 1);
    assert_contains(finished.err, "is a program interpreter");
}

TEST(dladdr_names_cold_blocks_and_symbols_bind_as_before)
{
    static const char *const links[] = {"bfd", "bfd -Wl,--hash-style=sysv", "gold", "lld", "mold"};
    write_text(job, "in.c",
               "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\n"
               "__attribute__((noipa)) void where(void) { Dl_info info;\n"
               "  dladdr((char *)__builtin_return_address(0) - 1, &info); puts(info.dli_sname); }\n"
               "__attribute__((noipa)) int work(int n) { where(); if (n > 1) where(); return n; }\n"
               "int main(int count, char **words) { work(count);\n"
               "  printf(\"%d\\n\", dlsym(RTLD_DEFAULT, \"work\") == work); }\n");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job, RELOCATED " -O2 -rdynamic -fuse-ld=%s in.c -o in", links[i]);
        assert_behaves(job, "");
        assert_string_equal(run(job, "rivet optimize in -p counts -o out -q && for tool in strip "
                                     "llvm-strip-19 eu-strip; do cp out copy && $tool copy && "
                                     "./copy more || exit; done | sort | uniq -c | tr -d ' \\n'"),
                            "316work");
    }
}

TEST(a_split_stack_grows_in_the_large_code_model)
{
    write_text(job, "in.c",
               "long deep(long n) { volatile char room[900]; room[n % 900] = 1;\n"
               "  return n ? deep(n - 1) + room[n % 900] : 0; }\n" MAIN
               "{ printf(\"%ld\", deep(2000 * count)); }");
    static const char *const compilers[] = {"gcc -O0", "gcc -O2 -fuse-ld=gold", "clang-19 -O2"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        run(job, "%s -fsplit-stack -mcmodel=large -fno-pie -no-pie in.c -o in", compilers[i]);
        assert_behaves(job, "");
    }
}

/* The flags are live at the call, and its target is a label that `pick` jumps to as well. */
TEST(a_counted_call_to_a_label_gets_its_return_address)
{
    build(job, "gcc", "int caller(void);\n" MAIN "{ printf(\"%d\", caller()); }",
          "function pick\n lea 1f(%rip), %rax; add %rdi, %rax; jmp *%rax\n"
          "1: mov $0, %eax; adc $6, %eax; ret\n"
          "function asks\n setc %al; ret\n"
          "function caller\n lea pick(%rip), %rax; add $12, %rax; stc; call *%rax\n"
          " add $1, %eax; ret\n.pushsection .data; .p2align 3; .quad asks; .popsection");
    assert_behaves_by_default(job);
}

TEST(counters_step_over_a_red_zone_on_aarch64)
{
    build(job, CROSS, "int leaf(int);\n" MAIN "{ printf(\"%d\", leaf(count)); }",
          "function leaf\n str w0, [sp, -4]; str w0, [sp, -128]; mov w1, 9\n"
          "1: subs w1, w1, 1; b.ne 1b\n ldr w0, [sp, -4]; ldr w1, [sp, -128]; add w0, w0, w1; ret");
    assert_behaves(job, QEMU);
}

#define PACKAGE_NOTE                                                                \
    ".pushsection .note.package, \"a\", %note; .balign 4; .long 4, 4, 0xcafe1a7e\n" \
    ".asciz \"FDO\"\nobject: .asciz \"{1}\"; .popsection\n"
#define PRINTS_WORD "int word(void);\n" MAIN "{ printf(\"%x\", word()); }"
/* The two halves of the address of `object` lie in different functions. */
#define LOADS_IN_HALVES                                                 \
    "function word\n adrp x0, object; b rest\nfunction between\n ret\n" \
    "function rest\n add x0, x0, :lo12:object; ldr w0, [x0]; ret\n"

TEST(a_note_does_not_move_if_half_an_address_leads_to_its_page)
{
    build(job, AARCH64_GCC, PRINTS_WORD, LOADS_IN_HALVES PACKAGE_NOTE);
    assert_behaves(job, QEMU);
}

TEST(a_note_does_not_move_if_a_vector_is_loaded_from_it)
{
    build(job, AARCH64_GCC, PRINTS_WORD,
          "function word\n adrp x0, object; ldr s0, [x0, :lo12:object]; fmov w0, s0; "
          "ret\n" PACKAGE_NOTE);
    assert_behaves(job, QEMU);
}

/* gold 2.40 writes these relocations at the wrong offsets. */
TEST(a_note_does_not_move_if_an_unexplained_relocation_names_it)
{
    build(job, CROSS " -fuse-ld=gold",
          "__attribute__((section(\".note.package\"), aligned(4))) static const struct {\n"
          "  int header[3]; char owner[4], text[8]; } note = {{4, 8, 0xcafe1a7e}, \"FDO\", "
          "\"{1}\"};\n"
          "__attribute__((noinline)) void show(void) { __builtin_printf(\"is %s\", note.text); "
          "}\n" MAIN "{ show(); }",
          "");
    assert_behaves(job, QEMU);
}

TEST(a_library_may_read_the_name_of_its_own_interpreter)
{
    write_text(job, "main.c", PRINTS_WORD);
    write_assembly(job, LOADS_IN_HALVES ".pushsection .interp, \"a\"; .balign 4\n"
                                        "object: .asciz \"/lib/ld.so\"; .popsection");
    run(job, AARCH64_CLANG " -shared -Wl,-Bsymbolic in.s -o in.so\n" AARCH64_GCC
                           " main.c ./in.so -o main");
    const char *expected = run(job, QEMU " ./main");
    run(job, "rivet optimize in.so -o in.so --without-profile");
    assert_string_equal(run(job, QEMU " ./main"), expected);
}

TEST(a_function_stays_if_a_load_with_half_its_address_reads_it)
{
    build(job, AARCH64_GCC, PRINTS_WORD,
          "function object\n mov w0, 1; ret\n"
          "function word\n adrp x0, object; ldr w0, [x0, :lo12:object]; ret");
    assert_behaves(job, QEMU);
    assert_pinned(job, "object", "read_as_data");
}

/* check.cold starts with `setnp`, and has neither a symbol nor an unwind record. */
TEST(code_that_nothing_describes_gets_the_flags_that_it_had)
{
    build(job, "gcc -fno-asynchronous-unwind-tables -Wl,-x",
          "__attribute__((cold, noipa)) void warn(int equal) { __builtin_printf(\"%d\", equal); }\n"
          "__attribute__((noipa)) int check(double a, double b) {\n"
          "  if (__builtin_isgreaterequal(a, b)) return warn(a == b), 1;\n"
          "  return __builtin_isunordered(a, b); }\n" MAIN
          "{ for (int i = 0; i < 3; i++) printf(\"%d\", check(i, 1)); }",
          "");
    assert_behaves(job, "");
}

TEST(a_load_before_a_call_is_no_table_at_the_last_address)
{
    /* The callee returns the target in %rdx, which held a byte from just before a pointer. */
    assert_behaves_in_both_links(
        job, "int dispatch(const char *);\n" MAIN "{ printf(\"%d\", dispatch(*words + 1)); }",
        "function seven\n mov $7, %eax; ret\nfunction lookup\n lea seven(%rip), %rdx; ret\n"
        "function dispatch\n movzbl -1(%rdi), %edx; call lookup; jmp *%rdx");
}

TEST(a_note_does_not_move_if_only_its_end_or_a_biased_base_is_named)
{
    static const struct {
        const char *compiler, *use;
    } readers[] = {
        {"gcc -s -Wl,-T,last.ld", "const char *volatile end = id_end; char first = end[-24];"},
        {FIXED, "volatile long k = 1012; char first = id_note[k - 1000];"},
        {FIXED " -Wl,--retain-symbols-file=kept",
         "static const char *volatile at = id_note + 12; char first = *at;"}};
    write_text(job, "last.ld", "SECTIONS { /DISCARD/ : { *(.note.ABI-tag) } } INSERT AFTER .bss;");
    write_text(job, "kept", "main\nframe_dummy\n");
    write_text(job, "id.ld",
               "HIDDEN(id_note = ADDR(.note.gnu.build-id));\n"
               "HIDDEN(id_end = id_note + SIZEOF(.note.gnu.build-id));");
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        build(job, arena_format(job->arena, "%s -Wl,--build-id=sha1 id.ld", readers[i].compiler),
              arena_format(job->arena,
                           "extern const char id_note[], id_end[];\n" MAIN "{ %s putchar(first); }",
                           readers[i].use),
              "");
        assert_behaves_by_default(job);
        assert_string_equal(run(job, "./out"), "G");
    }
}

TEST(the_build_id_does_not_move_if_half_an_address_leads_to_its_page)
{
    build(job, AARCH64_GCC " -s -Wl,--build-id,--defsym='object=ADDR(.note.gnu.build-id)+12'",
          PRINTS_WORD, ".hidden object\n" LOADS_IN_HALVES);
    assert_behaves(job, QEMU);
}

RUN_CASES(CASE(an_array_base_inside_a_jump_table_is_no_table),
          CASE(stubs_that_are_found_by_arithmetic_keep_their_address),
          CASE(a_jump_into_an_instruction_finds_its_bytes),
          CASE(a_tagged_pointer_leads_back_to_its_function),
          CASE(a_biased_table_is_followed_past_a_call_that_leaves_its_register_alone),
          CASE(a_tag_may_lead_past_the_end_of_a_short_function),
          CASE(a_biased_pointer_that_lands_on_another_function_keeps_its_value),
          CASE(a_label_in_a_table_equals_the_one_that_code_takes),
          CASE(pointers_stay_within_the_bounds_of_the_text),
          CASE(return_addresses_are_found_in_an_absolute_table),
          CASE(return_addresses_are_found_in_a_self_relative_table),
          CASE(a_faulting_instruction_is_found_in_its_range),
          CASE(a_checksummed_range_does_not_change),
          CASE(code_that_a_runtime_copies_does_not_change),
          CASE(a_callee_may_return_past_a_word_after_its_call),
          CASE(a_split_stack_grows_as_gold_rewrote_it),
          CASE(a_note_that_the_program_names_does_not_move),
          CASE(a_return_address_that_is_signed_with_the_program_counter_pins_its_function),
          CASE(the_programs_own_personality_gets_only_the_encodings_that_it_had),
          CASE(a_program_interpreter_is_refused),
          CASE(dladdr_names_cold_blocks_and_symbols_bind_as_before),
          CASE(a_split_stack_grows_in_the_large_code_model),
          CASE(a_counted_call_to_a_label_gets_its_return_address),
          CASE(counters_step_over_a_red_zone_on_aarch64),
          CASE(a_note_does_not_move_if_half_an_address_leads_to_its_page),
          CASE(a_note_does_not_move_if_a_vector_is_loaded_from_it),
          CASE(a_note_does_not_move_if_an_unexplained_relocation_names_it),
          CASE(a_library_may_read_the_name_of_its_own_interpreter),
          CASE(a_function_stays_if_a_load_with_half_its_address_reads_it),
          CASE(code_that_nothing_describes_gets_the_flags_that_it_had),
          CASE(a_load_before_a_call_is_no_table_at_the_last_address),
          CASE(a_note_does_not_move_if_only_its_end_or_a_biased_base_is_named),
          CASE(the_build_id_does_not_move_if_half_an_address_leads_to_its_page))
