/* Inlined copies, and the calls that they make late. */
#include "elf/address_map.h"
#include "harness/debugging.h"
#include "harness/rewriting.h"

/* Weak, so that compilers neither inline it nor look into it. */
#define APART "__attribute__((weak, noinline)) "

static const char *const MACHINES[][2] = {
    {"gcc", ""}, {"clang-19 -no-pie -fno-pie", ""}, {AARCH64_GCC, QEMU}};

/* `get` returns at once, but for one call in 16. */
#define GETTER                                                                         \
    "#include <stdio.h>\n#include <stdlib.h>\n" APART "long fill(long *slot);\n" APART \
    "long get(long *slot) { if (__builtin_expect(*slot & 15, 1)) return ++*slot;\n"    \
    "  return fill(slot) + 1; }\n"

#define FILLER APART "long fill(long *slot) { volatile long step = 17; return *slot += step; }\n"

#define SUMMER                                              \
    APART "long sum(long *slot, int n) { long total = 0;\n" \
          "  while (n--) total += get(slot);\n  return total; }\n"

#define PRINTER "int main(void) { long slot = 1; printf(\"%ld\\n\", sum(&slot, 1000)); }\n"

static double inlined_calls(Job *job, const char *runner)
{
    return json_field(optimize_trained(job, runner, ""), "inlined_calls");
}

static bool is_inlined(Job *job, const char *runner, const char *function)
{
    Image image;
    RewriteNote note;
    optimize_trained(job, runner, "");
    assert_true(image_open("out", &image, job) && rewrite_note_read(&image, &note, job));
    uint64_t address = address_of(job, "in", function);
    for (size_t i = 0; i < note.map.fragment_count; i++)
        if (note.map.fragments[i].old.start == address
            && fragment_return_site(&note.map, &note.map.fragments[i]))
            return true;
    return false;
}

static void assert_no_change_gets_past_verify(Job *job)
{
    Image image;
    RewriteNote note;
    assert_true(image_open("out", &image, job) && rewrite_note_read(&image, &note, job));
    unsigned kinds = 0;
    for (const Span *span = note.map.spans; span < note.map.spans + note.map.span_count; span++) {
        if (!span->is_inlined && span->kind < SPAN_ADDED)
            continue;
        kinds |= 1U << span->kind;
        /* The first byte of an instruction does more than choose among places that are alike. */
        flip_bits(job, "out", "bad", span->new_address.value, 4);
        assert_int_equal(shell(job, "rivet verify in bad").status, 1);
    }
    assert_true(kinds >> SPAN_COPY & kinds >> SPAN_RETURN_SITE & kinds >> SPAN_LATE_CALL & 1);
}

TEST(the_usual_path_is_inlined_and_the_rest_is_called)
{
    for (size_t i = 0; i < COUNT_OF(MACHINES); i++) {
        build_from_c(job, MACHINES[i][0], GETTER FILLER SUMMER PRINTER);
        assert_true(is_inlined(job, MACHINES[i][1], "get"));
        assert_no_change_gets_past_verify(job);
    }
}

TEST(the_pass_can_be_turned_off)
{
    build_from_c(job, "gcc", GETTER FILLER SUMMER PRINTER);
    assert_int_equal(
        json_field(optimize_trained(job, "", "--passes no-late-calls"), "inlined_calls"), 0);
}

TEST(a_callee_that_could_tell_is_called)
{
    for (size_t i = 0; i < COUNT_OF(MACHINES); i++) {
        build_from_c(job, MACHINES[i][0],
                     APART "void *from(void) { return __builtin_return_address(0); }\n" APART
                           "void *frame(void) { return __builtin_frame_address(0); }\n"
                           "int main(void) { int same = 0; for (int i = 0; i < 1000; i++)\n"
                           "  same += (from() == from()) + (frame() == &same);\n"
                           "  return same; }");
        assert_false(is_inlined(job, MACHINES[i][1], "from"));
        assert_false(is_inlined(job, MACHINES[i][1], "frame"));
    }
}

TEST(files_with_shadow_stacks_or_sframe_get_inlined_copies)
{
    build_from_c(job, "gcc -Wl,-z,shstk", GETTER FILLER SUMMER PRINTER);
    assert_true(is_inlined(job, "", "get"));
    build_from_c(job, "gcc -Wa,--gsframe", GETTER FILLER SUMMER PRINTER);
    assert_true(is_inlined(job, "", "get"));
}

TEST(tail_calls_loops_and_calls_in_a_row_keep_their_results)
{
    build_from_assembly(
        job, "gcc",
        "function other\n lea 1000(%rdi), %rax; ret\n"
        "function step\n 1: inc %rdi; test $7, %dil; jz other; test $3, %dil; jz 1b\n"
        "test $1, %dil; jz 2f; lea 1(%rdi), %rdi; nop; 2: mov %rdi, %rax; ret\n"
        "function twice\n endbr64; add %rdx, %rdx; ret\n"
        "function main\n push %rbx; xor %ebx, %ebx; xor %esi, %esi\n"
        "1: call twice; call twice; mov %rbx, %rdi; call step; add %rax, %rsi\n"
        "inc %ebx; cmp $1000, %ebx; jne 1b\n"
        "lea 3f(%rip), %rdi; xor %eax, %eax; call printf@PLT; xor %eax, %eax; pop %rbx; ret\n"
        ".pushsection .rodata; 3: .string \"%ld\\n\"; .popsection\n");
    assert_int_equal(inlined_calls(job, ""), 3);
}

/* With an argument, the inlined load faults. */
TEST(a_fault_in_an_inlined_copy_unwinds_as_the_caller)
{
    write_text(
        job, "in.cpp",
        "#include <csignal>\n#include <dlfcn.h>\n#include <execinfo.h>\n"
        "extern \"C\" {\n" GETTER "long fill(long *slot) { volatile long step = 17;\n"
        "  if (*slot > 1500) throw 1L;\n  return *slot += step; }\n" APART
        "long sum(long *slot, int n) { long total = 0;\n"
        "  while (n--) total += get(slot);\n  return total; } }\n"
        "static void handle(int) { void *frames[9]; Dl_info in;\n"
        "  for (int i = 0, n = backtrace(frames, 9); i < n; i++)\n"
        "    if (dladdr((char *)frames[i] - (i > 2), &in) && in.dli_sname && i > 1 && i < 4)\n"
        "      puts(in.dli_sname);\n"
        "  throw 7L; }\n"
        "int main(int count, char **) { long slot = 1; signal(SIGSEGV, handle);\n"
        "  try { sum(count > 1 ? nullptr : &slot, 1000); }\n"
        "  catch (long thrown) { printf(\"%ld\\n\", thrown); } }\n");
    static const char *const compilers[][2] = {{"g++", ""}, {"aarch64-linux-gnu-g++", QEMU}};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        run(job,
            "%s -O2 -fnon-call-exceptions -Wl,--export-dynamic-symbol={sum,main} -Wl,--emit-relocs "
            "in.cpp -o in",
            compilers[i][0]);
        assert_true(is_inlined(job, compilers[i][1], "get"));
        assert_string_equal(run(job, "%s ./out fault", compilers[i][1]), "sum\nmain\n7\n");
    }
}

TEST(a_caller_with_a_landing_pad_keeps_its_calls)
{
    build_from_c(job, "gcc -fexceptions",
                 GETTER FILLER "static void leave(int *n) { puts(\"left\"); }\n"
                               "int main(void) { long slot = 1;\n"
                               "  __attribute__((cleanup(leave))) int n = 1000;\n"
                               "  while (n--) get(&slot); }\n");
    assert_false(is_inlined(job, "", "get"));
}

TEST(gdb_stops_in_an_inlined_copy_and_shows_its_caller)
{
    static const char *const compilers[] = {"gcc -g", "clang-19 -g -fuse-ld=lld"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        build_from_c(job, compilers[i], GETTER FILLER SUMMER PRINTER);
        assert_true(is_inlined(job, "", "get"));
        if (i) /* It hangs on gcc's expressions, in the original too. */
            run(job, "llvm-dwarfdump-19 --verify out");
        const char *session =
            gdb(job, "-ex 'break get' -ex run -ex backtrace -ex 'print *slot' -ex finish "
                     "-ex 'ignore 1 5000' -ex continue -ex 'info breakpoints' out");
        assert_contains(session, "get (slot=");
        assert_contains(session, "#1  sum (");
        assert_contains(session, "#2  0x");
        assert_lacks(session, "#3 ");
        assert_contains(session, "$1 = 1\n");
        assert_contains(session, "hit 1000 times");
    }
}

static double recorded_calls(Job *job, const char *from, const char *to)
{
    return json_field(
        run(job,
            "rivet convert in -p data --recorded out -o - -q | awk '$2 == \"%s\" && $5 "
            "== \"%s\" { n += $8 } END { print \"\\\"n\\\":\" n + 0 }'",
            from, to),
        "n");
}

TEST(a_recording_of_the_output_still_shows_the_calls)
{
    if (shell(job, "rivet record -o probe -- true 2>&1 | grep -q 'cannot record'").status == 0)
        skip_test();
    build_from_c(job, "gcc -Wl,--build-id",
                 GETTER FILLER SUMMER "int main(int count, char **words) { long slot = 1;\n"
                                      "  return !sum(&slot, count > 1 ? 200000000 : 1000); }\n");
    assert_true(is_inlined(job, "", "get"));
    run(job, "rivet record -q -o data -- ./out long");
    assert_float_equal(recorded_calls(job, "sum", "get") / recorded_calls(job, "get", "fill"), 16,
                       2);
    run(job, "rivet convert in -p data --recorded out -o profile --min-match 0.99");
}

TEST(a_call_that_may_return_twice_keeps_its_landing_mark)
{
    build_from_assembly(job, AARCH64_GCC " -static -nostdlib -Wl,-z,force-bti",
                        "function save\n tst x0, 255; b.eq 1f; ret\n1: adr x16, resume; br x16\n"
                        "function resume\n bti c; br x30\n"
                        "function _start\n bti c; mov x19, 2000\n"
                        "2: mov x0, x19; bl save; bti j; subs x19, x19, 1; b.ne 2b\n"
                        " mov x0, 0; mov x8, 93; svc 0; ret");
    assert_int_equal(
        json_field(optimize_trained(job, QEMU, "--passes no-weigh-copies"), "inlined_calls"), 0);
}

RUN_CASES(CASE(the_usual_path_is_inlined_and_the_rest_is_called), CASE(the_pass_can_be_turned_off),
          CASE(a_callee_that_could_tell_is_called),
          CASE(files_with_shadow_stacks_or_sframe_get_inlined_copies),
          CASE(tail_calls_loops_and_calls_in_a_row_keep_their_results),
          CASE(a_fault_in_an_inlined_copy_unwinds_as_the_caller),
          CASE(a_caller_with_a_landing_pad_keeps_its_calls),
          CASE(gdb_stops_in_an_inlined_copy_and_shows_its_caller),
          CASE(a_recording_of_the_output_still_shows_the_calls),
          CASE(a_call_that_may_return_twice_keeps_its_landing_mark))
