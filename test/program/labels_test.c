/* Tables of label addresses are never patched, and a function whose labels escape stays in place.
 */
#include "program/behaviour.h"

/* `extra` runs at the start, and `in_handler` in the first handler, where `next` is its label. */
static const char *interpreter(Job *job, const char *extra, const char *in_handler)
{
    return arena_format(
        job->arena,
        "void *volatile kept; __attribute__((noipa)) void keep(const void *p) { kept = (void *)p; "
        "}\n"
        "__attribute__((noipa)) long run(const unsigned char *ip, long x) {\n"
        "  static const void *const table[256] = {&&add, &&flip, 0, 0, &&mul, &&halt};\n"
        "  const void *next; %s\n"
        "again: next = table[*ip++]; goto *next;\n"
        "add: x += 100003; %s goto again;\n"
        "flip: x ^= 0x12345; goto again;\n"
        "mul: x *= 70001; goto again;\n"
        "halt: return x; }\n" MAIN
        "{ printf(\"%%ld\", run((unsigned char[]){0, 1, 0, count > 1 ? 4 : 1, 5}, 1)); }",
        extra, in_handler);
}

static void assert_data_is_unchanged(Job *job)
{
    run(job, "for file in in out; do readelf -x .rodata -x .data.rel.ro $file 2>/dev/null | "
             "grep 0x >$file.txt; readelf -rW $file | sed -n /RELATIVE/p >>$file.txt; "
             "test -s $file.txt || exit; done; cmp in.txt out.txt");
}

TEST(an_interpreter_is_copied_and_its_table_is_left_alone)
{
    static const char *const links[] = {"gcc -s", STRIPPED_FIXED, RELOCATED, "clang-19 -s",
                                        "clang-19 -fno-pie -no-pie -Wl,--emit-relocs"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i], interpreter(job, "", ""), "");
        assert_behaves(job, "");
        const char *json = optimize_trained(job, "", "");
        assert_lacks(json, "escaped_label");
        assert_data_is_unchanged(job);
        if (strstr(links[i], "clang-19 -fno-pie"))
            assert_true(json_field(json, "own_table_loads") > 0);
    }
}

TEST(a_table_whose_address_is_in_a_register_is_not_replaced)
{
    build(job, "gcc", "int pick(long);\n" MAIN "{ printf(\"%d %d\", pick(0), pick(count)); }",
          "function pick\n and $3, %edi; lea 4f(%rip), %r11; mov (%r11,%rdi,8), %r10; jmp *%r10\n"
          "1: mov $11, %eax; ret\n2: mov $22, %eax; ret\n3: mov $33, %eax; ret\n"
          ".pushsection .data.rel.ro, \"aw\"; .balign 8; 4: .quad 1b, 2b, 3b, 3b; .popsection");
    assert_int_equal(json_field(optimize_trained(job, "", ""), "own_table_loads"), 0);
    assert_string_equal(run(job, "./out cold"), "11 33");
}

TEST(a_jump_that_changes_tables_reads_the_old_ones)
{
    build(
        job, FIXED, "int pick(long);\n" MAIN "{ printf(\"%d\", pick(0)); }",
        "function pick\n lea 4f(%rip), %r11\n0: and $1, %edi; mov (%r11,%rdi,8), %r10; jmp *%r10\n"
        "1: lea 5f(%rip), %r11; jmp 0b\n2: mov $22, %eax; ret\n3: mov $33, %eax; ret\n"
        ".pushsection .rodata; .balign 8; 4: .quad 1b, 2b, 77; 5: .quad 3b, 2b; .popsection");
    assert_behaves(job, "");
    assert_int_equal(json_field(optimize_trained(job, "", ""), "own_table_loads"), 0);
}

/* One table's address is in the register on the first way in, and the other's after a `cmov`. */
TEST(a_jump_that_picks_a_checked_table_may_lead_to_its_labels)
{
    build(job, FIXED " -fno-crossjumping -fno-gcse",
          "struct set { const void *labels[5]; long version; };\n"
          "#define NEXT op = *pc++; if (op > 4) return -1; goto *table[op]\n"
          "__attribute__((noipa)) long run(const unsigned *pc, unsigned long sum) {\n"
          "  static const struct set plain = {{&&halt, &&inc, &&mul, &&prefix, &&mode}, 1};\n"
          "  static const struct set other = {{&&halt, &&dec, &&mul, &&prefix, &&mode}, 2};\n"
          "  const void *const *table = plain.labels; unsigned long op; NEXT;\n"
          "inc: sum += 100003; NEXT;\ndec: sum -= 700001; NEXT;\nmul: sum *= 1001; NEXT;\n"
          "prefix: op = *pc++; if (op > 4) return -2; goto *other.labels[op];\n"
          "mode: table = *pc++ ? other.labels : plain.labels; NEXT;\nhalt: return sum; }\n" MAIN
          "{ printf(\"%ld\", run((unsigned[]){1, 2, 3, 1, 4, count > 1, 1, 2, 1, 0}, 1)); }",
          "");
    assert_behaves(job, "");
}

/* `next` outlives a second jump, and is returned, or read by a callee. */
TEST(a_label_that_others_may_read_comes_from_the_programs_table)
{
    static const char *const ways[][3] = {{"%rax", "", "ret"},
                                          {"%r15", "", "call peek; ret"},
                                          {"%rax", "", "call 3f; ret; 3: ret"},
                                          {"%r10", "mov %r10, %rax", "ret"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        build(job, FIXED, "long pick(long);\n" MAIN "{ printf(\"%lx\", pick(0)); }",
              arena_format(job->arena,
                           "function peek\n mov %%r15, %%rax; ret\n"
                           "function pick\n and $1, %%edi; mov 4f(,%%rdi,8), %s; %s; jmp *%s\n"
                           "1: mov $1, %%edi; and $1, %%edi; jmp *4f(,%%rdi,8)\n2: %s\n"
                           ".pushsection .rodata; .balign 8; 4: .quad 1b, 2b; .popsection",
                           ways[i][0], ways[i][1], ways[i][0], ways[i][2]));
        assert_behaves(job, "");
    }
}

TEST(a_sum_of_labels_may_reach_its_jump_by_any_way)
{
    static const char *const ways[] = {"-O0", "-O2 -mindirect-branch=thunk -fcf-protection=none"};
    write_text(job, "in.c",
               "#include <stdio.h>\nstatic unsigned sum; static const unsigned char *ip;\n"
               "__attribute__((noipa)) void run(void) {\n"
               "  static const int table[] = {&&step - &&halt, &&twice - &&halt, 0}; void *next;\n"
               "step: sum++;\ntwice: sum = sum * 3 + 1;\n"
               "  next = &&halt + table[*ip++]; goto *next;\nhalt: return; }\n"
               "int main(int count, char **words) { ip = (unsigned char[]){1, count == 1, 2};\n"
               "  run(); printf(\"%u\", sum); }");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        run(job, "gcc %s in.c -o in", ways[i]);
        assert_behaves(job, "");
    }
}

TEST(a_sum_of_labels_may_lead_past_the_bound_of_an_index)
{
    build(job, FIXED,
          "volatile int resume; __attribute__((noipa)) unsigned run(const unsigned char *ip) {\n"
          "  static const void *const table[400] = {&&add, &&mul, &&halt, &&wide, [300] = &&big};\n"
          "  static const volatile int distance = &&again - &&add;\n"
          "  unsigned x = 1; unsigned long op; resume = distance;\nnext: op = *ip++;\n"
          "again: x = x * 5 + 100000; x ^= x >> 7; x += 0x12345; x ^= x << 3; goto *table[op];\n"
          "add: x += 7; goto next;\nmul: x *= 3; goto next;\n"
          "wide: op = 256 + *ip++; goto *(&&add + resume);\n"
          "big: x ^= 0x5555; goto next;\nhalt: return x; }\n" MAIN
          "{ printf(\"%u\", run((unsigned char[]){0, 1, count > 1 ? 3 : 2, 44, 2})); }",
          "");
    assert_behaves(job, "");
}

TEST(a_landing_pad_may_read_the_label_of_an_instruction_that_traps)
{
    write_text(job, "in.cc",
               "#include <csignal>\n#include <cstdio>\nconst void *seen;\n"
               "__attribute__((noipa)) unsigned run(const unsigned char *ip, unsigned *at) {\n"
               "  static const void *const table[] = {&&add, &&mul, &&halt};\n"
               "  unsigned x = 1; const void *next = 0;\n"
               "#define NEXT next = table[*ip++]; goto *next\n"
               "  try { NEXT;\nadd: x += *at; NEXT;\nmul: x *= at[1]; NEXT;\nhalt: return x;\n"
               "  } catch (...) { seen = next; return 0; } }\n"
               "int main(int count, char **) { unsigned char code[] = {0, 1, 2};\n"
               "  unsigned memory[] = {7, 3}; signal(SIGSEGV, [](int) { throw 1; });\n"
               "  run(code, count > 1 ? 0 : memory); printf(\"%p\", seen); }");
    run(job, "g++ -O1 -no-pie -fno-pie -fnon-call-exceptions in.cc -o in");
    assert_behaves(job, "");
}

TEST(the_entry_may_be_a_base_of_labels_that_only_data_holds)
{
    build(
        job, "gcc",
        "static const struct labels { char *base; int offsets[2]; } *labels;\n"
        "__attribute__((noipa)) void run(unsigned *sum, void **next) {\n"
        "  static const struct labels table = {&&twice, {&&once - &&twice, &&halt - &&twice}};\n"
        "twice: ++*sum;\nonce: *sum = *sum * 3 + 1; if (next) goto **next++;\n"
        "  labels = &table;\nhalt: return; }\n" MAIN
        "{ unsigned sum = 0; run(&sum, 0); char *base = labels->base;\n"
        "  run(&sum, (void *[]){base + labels->offsets[count == 1], base + labels->offsets[1]});\n"
        "  printf(\"%u\", sum); }",
        "");
    assert_behaves(job, "");
}

TEST(a_biased_base_may_lie_in_the_section_before_its_table)
{
    build(job, FIXED, "int pick(long);\n" MAIN "{ printf(\"%d\", pick(count > 1 ? 3 : 0)); }",
          "function pick\n and $3, %edi; jmp *4f(,%rdi,8)\n"
          "1: mov $11, %eax; ret\n2: mov $22, %eax; ret\n3: mov $33, %eax; ret\n"
          ".pushsection .first, \"a\"; .balign 8; 4: .quad 1b, 2b; .popsection\n"
          ".pushsection .second, \"a\"; .balign 8; .quad 2b, 3b; .popsection");
    assert_behaves(job, "");
}

TEST(a_writable_table_of_distances_may_lead_anywhere)
{
    build(job, "gcc",
          "static const int *volatile spare; static int *volatile live;\n"
          "__attribute__((noipa)) void run(unsigned *sum, const unsigned char *ip) {\n"
          "  static int offsets[] = {&&mul - &&halt, 0}; static int *volatile mine = offsets;\n"
          "  static const int other[] = {&&once - &&halt, 0};\n"
          "  ++*sum;\nonce: *sum += 77777;\nmul: *sum = *sum * 3 + 1;\n"
          "  if (ip) goto *(&&halt + offsets[*ip++ & 1]);\n"
          "  live = mine, spare = other;\nhalt: return; }\n" MAIN
          "{ unsigned sum = 0; run(&sum, 0); if (count > 1) *live = *spare;\n"
          "  run(&sum, (unsigned char[]){0, 1}); printf(\"%u\", sum); }",
          "");
    assert_behaves(job, "");
}

TEST(labels_may_be_counted_from_the_entry)
{
    build(job, "gcc",
          "static char *base; static const int *offsets;\n"
          "__attribute__((noipa)) void run(unsigned *sum, void **next) {\n"
          "  static const int table[] = {0, &&once - &&twice, &&halt - &&twice};\n"
          "twice: ++*sum;\nonce: *sum = *sum * 3 + 1; if (next) goto **next++;\n"
          "  base = &&twice; offsets = table;\nhalt: return; }\n" MAIN
          "{ unsigned sum = 0; run(&sum, 0);\n"
          "  run(&sum, (void *[]){base + offsets[count > 1], base + offsets[2]});\n"
          "  printf(\"%u\", sum); }",
          "");
    assert_behaves(job, "");
}

TEST(a_label_or_table_that_leaves_its_function_pins_it)
{
    static const char *const ways[][2] = {
        {"kept = (void *)table;", ""},          {"if (!x) return (long)table;", ""},
        {"if (!x) keep(table);", ""},           {"if (!x) return (long)&&flip;", ""},
        {"if (!x) keep(table[*ip]);", ""},      {"", "keep(next);"},
        {"if (!x) return *(char *)&&mul;", ""}, {"if (!x) return table[*ip] < kept;", ""},
    };
    static const char *const compilers[] = {"gcc", FIXED, "clang-19", CROSS};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        build(job, compilers[way % COUNT_OF(compilers)],
              interpreter(job, ways[way][0], ways[way][1]), "");
        assert_pinned(job, "run", "reason");
        build(job, RELOCATED, interpreter(job, ways[way][0], ways[way][1]), "");
        assert_pinned(job, "run", "reason");
    }
}

TEST(a_label_or_table_escapes_by_way_of_the_stack)
{
    static const char *const ways[] = {
        "const void *volatile result = table; if (!x) return (long)result;",
        "long many(long, ...); if (!x) many(1, 2, 3, 4, 5, 6, table[*ip]);"};
    for (size_t way = 0; way < 2 * COUNT_OF(ways); way++) {
        write_text(job, "in.c", interpreter(job, ways[way / 2], ""));
        run(job, "echo 'long many(long n, ...) { return n; }' >many.c && %s -O0 in.c many.c -o in",
            way % 2 ? "gcc" : "clang-19 -fno-pie -no-pie");
        assert_pinned(job, "run", "escaped_label");
    }
}

/* Training takes the word that the jump names, and the other run the one before or far after it. */
TEST(an_index_with_no_bound_may_lead_outside_what_seems_to_be_the_table)
{
    static const char *const indices[] = {"-1", "2002"};
    for (size_t i = 0; i < COUNT_OF(indices); i++) {
        build(job, STRIPPED_FIXED,
              arena_format(job->arena,
                           "int pick(long);\n" MAIN
                           "{ printf(\"%%d\", pick(count > 1 ? %s : 0)); }",
                           indices[i]),
              "function pick\n jmp *4f(,%rdi,8)\n"
              "1: mov $11, %eax; ret\n2: mov $22, %eax; ret\n3: mov $33, %eax; ret\n"
              ".pushsection .rodata; .balign 8; .quad 3b\n"
              "4: .quad 1b, 2b; .zero 16000; .quad 3b; .popsection");
        assert_behaves(job, "");
    }
}

/* Each seems to limit the index, and yet leaves it at 256 or -1. */
TEST(only_a_true_bound_gives_an_own_table)
{
    static const char *const bounds[] = {
        "and $1, %dil", "cmp $1, %dil; ja 1f", "mov %dil, %dil",
        "cmpl $1, small(%rip); ja 1f; mov %edi, small(%rip); mov small(%rip), %edi",
        "shr $8, %edi; neg %edi; movzbl %dil, %edi; movsbq %dil, %rdi"};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        build(
            job, STRIPPED_FIXED,
            "int pick(long), small;\n" MAIN "{ printf(\"%d\", pick(count > 1 ? 256 : 0)); }",
            arena_format(job->arena,
                         "function pick\n %s; jmp *4f(,%%rdi,8)\n"
                         "1: mov $11, %%eax; ret\n2: mov $22, %%eax; ret\n3: mov $33, %%eax; ret\n"
                         ".pushsection .rodata; .balign 8; .quad 3b\n"
                         "4: .quad 1b, 2b; .zero 254 * 8; .quad 3b; .popsection",
                         bounds[i]));
        assert_int_equal(json_field(optimize_trained(job, "", ""), "own_table_loads"), 0);
        assert_string_equal(run(job, "./out cold"), "33");
    }
}

TEST(a_mask_does_not_show_where_a_switch_table_ends)
{
    build(job, "gcc -s", "int pick(long);\n" MAIN "{ printf(\"%d %d\", pick(0), pick(1)); }",
          "function pick\n and $3, %edi; lea 4f(%rip), %rdx; lea 5f + 400(%rip), %rsi\n"
          " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
          "1: mov $0, %eax; add -400(%rsi), %eax; ret\n2: mov $22, %eax; ret\n"
          ".pushsection .rodata; .balign 4; 4: .long 1b - 4b, 2b - 4b\n"
          "5: .long 1b - 4b, 2b - 4b; .zero 400; .popsection");
    assert_behaves(job, "");
}

TEST(code_between_labels_can_still_be_copied)
{
    build(
        job, "gcc -s",
        "#include <sys/mman.h>\nchar **labels(long);\n" MAIN
        "{ char **at = labels(-1), *room = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
        "  long (*run)(long) = count > 1 ? memcpy(room, at[0], at[1] - at[0]) : (void *)labels;\n"
        "  printf(\"%ld\", run(0)); }",
        "function labels\n lea 3f(%rip), %rax; test %rdi, %rdi; js 2f; jmp *(%rax,%rdi,8)\n"
        "1: mov $77, %eax; ret\n2: ret\n"
        ".pushsection .data.rel.ro, \"aw\"; .balign 8; 3: .quad 1b, 2b; .popsection");
    assert_behaves(job, "");
}

TEST(a_function_that_gives_out_the_place_of_its_system_call_stays)
{
    assert_behaves_in_both_links(
        job, "long call(long);\n" MAIN "{ printf(\"%d\", call(110) == call(-1)); }",
        "function call\n test %rdi, %rdi; jge 1f; lea 2f(%rip), %rax; ret\n"
        "1: mov $110, %eax; syscall\n2: mov %rcx, %rax; ret");
    assert_pinned(job, "call", "escaped_label");
}

TEST(a_label_that_the_caller_works_out_is_not_under_the_door)
{
    /* The function gives out its end, from which its first label lies 23 bytes back. */
    assert_behaves_in_both_links(
        job,
        "long run(char **); \n" MAIN
        "{ char *end = (char *)run(0), *next[] = {end - 23, end - 9};\n"
        "  printf(\"%ld\", run(next)); }",
        "function run\n xor %eax, %eax\n"
        "1: inc %eax; test %rdi, %rdi; jz 2f; add $8, %rdi; jmp *-8(%rdi)\n"
        " ret\n2: lea 3f(%rip), %rax; ret\n3:");
}

TEST(a_label_of_one_instruction_may_set_the_index)
{
    /* `again` runs into the jump with an index that is no byte. */
    write_text(
        job, "in.c",
        "__attribute__((noipa)) long run(const unsigned char *p, long held) {\n"
        "  static void *const table[] = {&&end, &&add, &&mul, &&again, [4 ... 256] = &&stop};\n"
        "  long v = 1, c; goto *table[*p++];\n"
        "again: c = held;\ndispatch: goto *table[c + 1];\n"
        "add: v += 3; goto *table[*p++ + 1L];\n"
        "mul: v = v * 5 & 0xffff; c = *p++; goto dispatch;\n"
        "stop: return v % 1000003;\nend: return -v % 1000003; }\n" MAIN
        "{ printf(\"%ld\", run((unsigned char[]){1, 1, 0, 1, 1, 2}, count > 1 ? -1 : 3)); }");
    run(job, "gcc -O1 -fno-pie -no-pie in.c -o in");
    assert_behaves_by_default(job);
}

TEST(a_compare_does_not_show_where_a_switch_table_ends)
{
    /* The word after the table is a constant, which the function reads through a biased base. */
    build(job, "gcc -s", "int pick(long);\n" MAIN "{ printf(\"%d %d\", pick(0), pick(1)); }",
          "function pick\n cmp $2, %rdi; ja 3f; lea 4f(%rip), %rdx; lea 5f + 400(%rip), %rsi\n"
          " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
          "1: mov $0, %eax; add -400(%rsi), %eax; ret\n2: mov $22, %eax\n3: ret\n"
          ".pushsection .rodata; .balign 4; 4: .long 1b - 4b, 2b - 4b\n"
          "5: .long 1b - 4b; .zero 400; .popsection");
    assert_behaves(job, "");
}

TEST(a_compare_that_a_call_outdates_hides_no_label_under_the_door)
{
    build(job, "gcc -fno-toplevel-reorder",
          "#define APART __attribute__((noipa))\nstruct vm { unsigned op; long sum, left; };\n"
          "APART void fetch(struct vm *v) { v->op = v->left-- > 0 ? 2 : v->sum & 1; }\n"
          "APART void work(struct vm *v) { v->sum = v->sum * 3 + 1, v->op = 1; }\n"
          "APART long run(struct vm *v) {\n"
          "  static const int off[] = {&&done - &&done, &&odd - &&done, &&again - &&done};\n"
          "again: work(v); if (v->op > 1) return -1;\n"
          "  fetch(v); goto *(&&done + off[v->op]);\n"
          "odd: return v->sum + 7;\ndone: return v->sum; }\n" MAIN
          "{ printf(\"%ld\", run(&(struct vm){0, 5, count - 1})); }",
          "");
    assert_behaves_by_default(job);
}

TEST(an_unseen_label_after_the_bound_does_not_reach_an_own_table)
{
    write_text(
        job, "in.c",
        "__attribute__((noipa)) long run(long *n, long op, unsigned long k) {\n"
        "  static void *const table[] = {&&a, &&b, &&b, &&a, [40] = &&far};\n"
        "  static const int off[] = {&&done - &&done, &&masked - &&done, &&whole - &&done};\n"
        "  void *volatile next = &&done + off[op]; goto *next;\n"
        "masked: k &= 3;\nwhole: *n += 123456; goto *table[k];\n"
        "a: return k + 11;\nb: return k * 13;\nfar: return k * k;\ndone: return 1; }\n" MAIN
        "{ long n = 0; printf(\"%ld\", run(&n, count, 40)); }");
    run(job, "gcc -O2 -fno-pie -no-pie in.c -o in");
    assert_true(json_field(optimize_trained(job, "", "--passes no-weigh-copies"), "own_table_loads")
                > 0);
    assert_string_equal(run(job, "./out more"), "1600");
}

TEST(a_word_that_leads_to_a_case_of_another_switch_is_no_entry)
{
    build(job, "gcc -s",
          "int pick(long, long);\n" MAIN "{ printf(\"%d %d\", pick(0, 0), pick(1, 1)); }",
          "function pick\n cmp $2, %rdi; ja 3f; lea 4f(%rip), %rdx; lea 5f + 400(%rip), %r8\n"
          " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
          "1: mov $0, %eax; add -400(%r8), %eax; ret\n"
          "2: cmp $1, %rsi; ja 3f; lea 6f(%rip), %rdx; movslq (%rdx,%rsi,4), %rax; add %rdx, %rax; "
          "jmp *%rax\n"
          "7: mov $11, %eax; ret\n8: mov $22, %eax\n3: ret\n"
          ".pushsection .rodata; .balign 4; 4: .long 1b - 4b, 2b - 4b\n"
          "5: .long 8b - 4b; .zero 400; 6: .long 7b - 6b, 8b - 6b; .popsection");
    assert_behaves(job, "");
}

RUN_CASES(CASE(an_interpreter_is_copied_and_its_table_is_left_alone),
          CASE(a_table_whose_address_is_in_a_register_is_not_replaced),
          CASE(a_jump_that_changes_tables_reads_the_old_ones),
          CASE(a_jump_that_picks_a_checked_table_may_lead_to_its_labels),
          CASE(a_label_that_others_may_read_comes_from_the_programs_table),
          CASE(a_sum_of_labels_may_reach_its_jump_by_any_way),
          CASE(a_sum_of_labels_may_lead_past_the_bound_of_an_index),
          CASE(a_landing_pad_may_read_the_label_of_an_instruction_that_traps),
          CASE(the_entry_may_be_a_base_of_labels_that_only_data_holds),
          CASE(a_biased_base_may_lie_in_the_section_before_its_table),
          CASE(a_writable_table_of_distances_may_lead_anywhere),
          CASE(labels_may_be_counted_from_the_entry),
          CASE(a_label_or_table_that_leaves_its_function_pins_it),
          CASE(a_label_or_table_escapes_by_way_of_the_stack),
          CASE(an_index_with_no_bound_may_lead_outside_what_seems_to_be_the_table),
          CASE(only_a_true_bound_gives_an_own_table),
          CASE(a_mask_does_not_show_where_a_switch_table_ends),
          CASE(code_between_labels_can_still_be_copied),
          CASE(a_function_that_gives_out_the_place_of_its_system_call_stays),
          CASE(a_label_that_the_caller_works_out_is_not_under_the_door),
          CASE(a_label_of_one_instruction_may_set_the_index),
          CASE(a_compare_does_not_show_where_a_switch_table_ends),
          CASE(a_compare_that_a_call_outdates_hides_no_label_under_the_door),
          CASE(an_unseen_label_after_the_bound_does_not_reach_an_own_table),
          CASE(a_word_that_leads_to_a_case_of_another_switch_is_no_entry))
