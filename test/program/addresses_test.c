/* Functions keep their addresses, and are entered through them. Virtual ones are the exception. */
#include "program/behaviour.h"

#define APART "__attribute__((noipa)) "

TEST(pointers_keep_their_order_and_their_offsets)
{
    static const char *const links[] = {"gcc -s", RELOCATED, RELOCATED " -no-pie -fno-pie"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              "static long add(long x) { return x + 1001; }\n"
              "static long mul(long x) { return x * 3003; }\n"
              "long (*volatile table[])(long) = {add, mul}; volatile char anchor;\n"
              "volatile unsigned long saved[3];\n" MAIN
              "{ saved[0] = (long)table[0], saved[1] = (long)table[1], saved[2] = (long)&anchor;\n"
              "  printf(\"%ld %ld %ld\", table[1](table[0](1)), saved[2] - saved[0],\n"
              "         saved[2] - saved[1]); }",
              "");
        assert_behaves_by_default(job);
    }
}

TEST(addresses_move_only_on_request)
{
    build(
        job, RELOCATED,
        "static int twice(int n) { return 2000 * n; } int (*volatile pointer)(int) = twice;\n" MAIN
        "{ printf(\"%d\", pointer(count)); }",
        "");
    const char *json = optimize_trained(job, "", "");
    assert_int_equal(json_field(json, "moved_addresses"), 0);
    assert_true(json_field(json, "observable") >= 2); /* main and twice */
    assert_true(json_field(optimize_trained(job, "", "--move-addresses"), "moved_addresses") >= 2);
    run(job,
        "rivet optimize in --without-profile --move-addresses -o moved && "
        "llvm-bolt in -o kept && llvm-bolt in -o bolted -rivet-move-addresses && "
        "for file in in kept bolted counting; do readelf -rW $file | grep RELATIVE >$file.txt; "
        "done; cmp in.txt kept.txt && cmp in.txt counting.txt && ! cmp in.txt bolted.txt");
    assert_contains(
        shell(job, "rivet optimize in -p counts -o out --move-addresses --keep-addresses").err,
        "not both");
    assert_contains(
        shell(job, "rivet auto in -o out --move-addresses --keep-addresses -- touch ran").err,
        "not both");
    run(job, "test ! -e ran");
}

/* The hook is `mov $0, %eax; ret`, and only a run with an argument sets it. */
#define HOOKING                                                                                   \
    "#include <sys/mman.h>\n" APART "void hook(void *volatile entry) {\n"                         \
    "  mprotect((void *)((long)entry & -4096), 4096, 7); memcpy(entry, \"\\x31\\xc0\\xc3\", 3); " \
    "}\n"

TEST(a_hook_on_a_function_holds_for_direct_calls)
{
    static const char *const links[] = {"gcc -s", STRIPPED_FIXED, RELOCATED};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              "#include <string.h>\n" HOOKING "int ticks = 1; " APART
              "int now(void) { return ticks++; }\n" APART "int tail(void) { return now(); }\n" MAIN
              "{ if (count > 1) hook(now);\n  long sum = 0;\n"
              "  for (int i = 0; i < 2000; i++) sum += now() + tail();\n  printf(\"%ld\", sum); }",
              "");
        assert_behaves_by_default(job);
        assert_string_equal(run(job, "./out more"), "0");
    }
}

TEST(a_hook_on_an_export_holds_for_the_files_own_calls)
{
    build(job, "gcc -s -rdynamic",
          "#include <dlfcn.h>\n#include <string.h>\n" HOOKING "int ticks = 1; " APART
          "int now(void) { return ticks++; }\n" MAIN
          "{ if (count > 1) hook(dlsym(0, \"now\"));\n  long sum = 0;\n"
          "  for (int i = 0; i < 2000; i++) sum += now();\n  printf(\"%ld\", sum); }",
          "");
    assert_behaves_by_default(job);
}

/* It prints whether a vtable's slot, and then a table's, still lead into the first code segment. */
static const char SHAPES[] =
    "#include <cstdio>\n#include <typeinfo>\nextern \"C\" char anchor; char anchor;\n"
    "struct Shape { virtual int area(int) const = 0; };\n"
    "struct Square : Shape { int area(int) const override; };\n"
    "struct Strip : Shape { int area(int) const override; };\n"
    "int Square::area(int n) const { return n * n + 1000; }\n"
    "int Strip::area(int n) const { return n + 2000; }\n"
    "static int plain(int n) { return n + 3000; }\n"
    "extern const struct Row { long id; const std::type_info *type; int (*make)(int); } row;\n"
    "const Row row = {0, &typeid(Square), plain};\n"
    "const Row *volatile rows = &row; Shape *volatile shapes[2];\n"
    "int main() { shapes[0] = new Square, shapes[1] = new Strip;\n"
    "  volatile int sum = shapes[0]->area(1) + shapes[1]->area(2) + rows->make(3);\n"
    "  volatile long slot = **(long **)shapes[1], made = (long)rows->make;\n"
    "  printf(\"%d %d\", slot < (long)&anchor, made < (long)&anchor); }\n";

static const char *old_places(Job *job, const char *options)
{
    return run(job, "rivet optimize in --without-profile -q -o out %s && ./out", options);
}

TEST(only_a_virtual_function_gets_a_new_address)
{
    static const char *const links[] = {"", "-Wl,--emit-relocs",
                                        "-fno-rtti -D'typeid(x)=*(std::type_info *)&anchor'"};
    write_text(job, "in.cc", SHAPES);
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job, "g++ -O2 -fno-devirtualize %s in.cc -o in", links[i]);
        assert_string_equal(old_places(job, ""), "0 1");
        assert_string_equal(old_places(job, "--keep-addresses"), "1 1");
        assert_string_equal(old_places(job, "--move-addresses"), "0 0");
        assert_string_equal(run(job, "rivet instrument in -q -o out && ./out"), "1 1");
    }
}

TEST(a_virtual_function_that_is_folded_with_a_plain_one_keeps_its_address)
{
    write_text(job, "in.cc", SHAPES);
    run(job,
        "sed -i 's/return n + 3000/return 7000/; s/return n + 2000/return 7000/' in.cc && "
        "g++ -O2 -fno-devirtualize -ffunction-sections -fuse-ld=lld -Wl,--icf=all in.cc -o in");
    assert_string_equal(old_places(job, ""), "1 1");
}

TEST(an_export_that_is_folded_with_a_virtual_function_keeps_its_address)
{
    write_text(job, "in.cc",
               "volatile long ticks; struct Clock { virtual long now(); };\n"
               "long Clock::now() { return ticks * 1077; } Clock *make() { return new Clock; }\n"
               "namespace wall { long now() { return ticks * 1077; } }\n");
    /* Of a few exports, none moves. Of very many, one does if a vtable names it, and it has no
     * other name. */
    static const struct {
        const char *options;
        int more_exports, moved;
    } links[] = {{"", 0, 0},
                 {"", 600, 1},
                 {"-Wl,--icf=all", 600, 0},
                 {"-Wl,--icf=all,--version-script=hide", 600, 0}};
    write_text(job, "hide", "{ local: _ZN5Clock3nowEv; };");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job,
            "for n in $(seq %d); do echo \"int f$n() { return $n; }\"; done >more.cc && "
            "g++ -O1 -fPIC -shared -ffunction-sections -fuse-ld=lld %s in.cc more.cc -o in",
            links[i].more_exports, links[i].options);
        const char *json = run(job, "rivet optimize in --without-profile --json -o out");
        assert_int_equal(json_field(json, "moved_addresses"), links[i].moved);
    }
}

/* gold's relocations do not give the stub's address, and no linker's give that of an ifunc's. */
TEST(a_hook_on_a_stub_holds)
{
    static const char *const compilers[] = {
        FIXED,
        FIXED " -fuse-ld=gold -Wl,--emit-relocs",
        FIXED " -Wl,--emit-relocs -Drand=chosen",
        RELOCATED " -Drand=chosen",
    };
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        build(job, compilers[i],
              "#include <string.h>\n" HOOKING "static int one(void) { return 1; }\n"
              "static void *choose(void) { return one; }\n"
              "static int chosen(void) __attribute__((ifunc(\"choose\"))); int rand(void);\n" APART
              "long work(void) { long sum = 0; for (int i = 0; i < 2000; i++) sum += rand(); "
              "return sum; }\n" MAIN "{ if (count > 1) hook(rand);\n  printf(\"%ld\", work()); }",
              "");
        assert_behaves_by_default(job);
    }
}

TEST(a_hook_on_a_stub_holds_if_its_address_is_made_in_halves)
{
    build(job, CROSS " -no-pie -fno-pie -fuse-ld=gold",
          "#include <stdlib.h>\n#include <sys/mman.h>\n" APART
          "void hook(unsigned *at) { mprotect((void *)((long)at & -4096), 4096, 7);\n"
          "  at[0] = 0x52800000, at[1] = 0xd65f03c0; /* mov w0, 0; ret */\n"
          "  __builtin___clear_cache(at, at + 2); }\n" APART
          "long work(void) { long sum = 0; for (int i = 0; i < 2000; i++) sum += rand(); "
          "return sum; }\n" MAIN
          "{ if (count > 1) hook((void *)rand);\n  printf(\"%ld\", work()); }",
          "");
    assert_behaves_with(job, QEMU, "");
}

TEST(a_vtable_without_a_symbol_keeps_its_slots)
{
    write_text(job, "in.cc", SHAPES);
    run(job, "g++ -O2 -fno-devirtualize -s in.cc -o in");
    assert_string_equal(old_places(job, ""), "1 1");
}

TEST(an_address_is_seen_to_be_taken_in_code_that_lies_after_the_got)
{
    write_text(job, "in.cc",
               "struct A { virtual long f(long); }; A a, *volatile one = &a;\n"
               "__attribute__((noipa, section(\"far.text\")))\n"
               "long A::f(long x) { return x * 1001; }\n"
               "typedef long (*Plain)(A *, long);\n"
               "int main() { return (Plain)(one->*&A::f) != (Plain)&A::f; }\n");
    run(job, "g++ -O2 -w -mcmodel=large -Wl,--section-start=far.text=0x1000000 in.cc -o in");
    run(job, "rivet optimize in --without-profile -q -o out && ./out");
}

/* With no names, and its unwind record right after its caller's, `now` looks like a cold part.
 * The verifier rejects a call that goes straight to its copy. */
TEST(a_function_that_another_jumps_to_is_still_entered_through_its_address)
{
    build(job, "gcc -s",
          "int now(void), tail(void), (*volatile taken)(void);\n" MAIN
          "{ taken = now; printf(\"%d\", now() + tail()); }",
          ".globl tail; tail: .cfi_startproc; mov $1, %eax; jmp now; .cfi_endproc\n"
          ".section .text.unlikely, \"ax\"\n"
          "function now\n mov $7, %eax; .rept 4; add $1000, %eax; .endr; ret");
    assert_behaves_by_default(job);
}

TEST(a_function_that_is_looked_up_by_its_address_stays)
{
    build(job, "gcc -s",
          "#include <unwind.h>\n" APART "void *caller(void) {\n"
          "  void *volatile start = _Unwind_FindEnclosingFunction(__builtin_return_address(0));\n"
          "  return start; }\n" APART
          "int capture(void) { return caller() == (void *)capture; }\n" MAIN
          "{ printf(\"%d\", capture()); }",
          "");
    assert_behaves_by_default(job);
    assert_string_equal(run(job, "./out"), "1");
}

TEST(a_tiny_function_that_is_called_by_pointer_is_not_worth_a_door)
{
    build(job, "gcc",
          "int value; static int get(void) { return value; } int (*volatile pointer)(void) = "
          "get;\n" MAIN
          "{ for (int i = 0; i < 100000; i++) count += pointer(); printf(\"%d\", count); }",
          "");
    assert_contains(optimize_trained(job, "", ""), "\"reason\":\"unprofitable\"");
    assert_string_equal(listing_in(job, "out", ".text", "get"),
                        listing_in(job, "in", ".text", "get"));
    assert_lacks(optimize_trained(job, "", "--passes no-weigh-copies"), "unprofitable");
    assert_lacks(optimize_trained(job, "", "--move-addresses"), "unprofitable");
}

TEST(a_hook_holds_for_a_jump_to_the_functions_own_entry)
{
    build(
        job, "gcc",
        "#include <string.h>\n" HOOKING "int again(int), hooks; void *volatile entry;\n"
        "void poll(int left) { if (hooks && left == 500) hook(entry); }\n" MAIN
        "{ hooks = count > 1, entry = again; printf(\"%d\", again(1000)); }",
        "function again\n push %rdi; call poll; pop %rdi; mov $7, %eax; dec %edi; jnz again; ret");
    assert_behaves_by_default(job);
    assert_string_equal(run(job, "./out more"), "0");
    assert_pinned(job, "again", "loops_to_entry");
}

/* The hook takes 12 bytes: `movabs $42, %rax`, a no-op and `ret`. */
TEST(a_hook_that_is_set_through_a_vtable_holds_and_spares_the_neighbours)
{
    write_text(job, "in.cc",
               "#include <cstdio>\n#include <cstring>\n#include <sys/mman.h>\n"
               "#define APART __attribute__((noipa))\n"
               "struct Clock { long t = 5; virtual long now(), zone(); };\n"
               "APART long Clock::now() { return t; } APART long Clock::zone() { return t + 1; }\n"
               "__attribute__((used)) APART long next(long n) { return n + 1; }\n"
               "int main(int count, char **) { Clock *volatile clock = new Clock; long sum = 0;\n"
               "  void *volatile at = **(void ***)clock;\n"
               "  if (count > 1) mprotect((void *)((long)at & -4096), 4096, 7),\n"
               "    memcpy(at, \"\\x48\\xb8\\x2a\\0\\0\\0\\0\\0\\0\\0\\x90\\xc3\", 12);\n"
               "  for (int i = 0; i < 5000; i++)\n"
               "    sum += clock->now() + clock->Clock::now() + next(clock->Clock::zone());\n"
               "  printf(\"%ld\", sum); }\n");
    run(job, "g++ -O2 -fno-devirtualize in.cc -o in");
    assert_true(json_field(optimize_trained(job, "", ""), "moved_addresses") >= 1);
    assert_string_equal(run(job, "timeout 20 ./out more"), "455000");
}

/* Each way to take the address escapes a scan that pairs an `add` with the latest `adrp`. */
TEST(an_aarch64_address_is_seen_though_its_halves_lie_apart)
{
    static const char *const takers[] = {
        "adrp x1, now; cbz x0, 1f; adrp x1, stdout; ret\n1: add x0, x1, :lo12:now; ret",
        "adrp x1, now; b outlined\nfunction outlined\n add x0, x1, :lo12:now; ret",
        "adr x1, page; add x0, x1, :lo12:now; ret",
        "adrp x1, now - 8; b 1f\n1: add x0, x1, :lo12:now - 8; add x0, x0, 8; ret",
        "ldr x0, 1f; ubfx x0, x0, 0, 48; ret; .balign 8\n1: .quad now + (5 << 48)"};
    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        build(job, AARCH64_GCC " -no-pie -fno-pie",
              "#include <sys/mman.h>\nint now(void); unsigned *take(long);\n" MAIN
              "{ unsigned *volatile at = take(0); long sum = 0;\n"
              "  if (count > 1) { mprotect((void *)((long)at & -4096), 4096, 7);\n"
              "    at[0] = 0x52800000, at[1] = 0xd65f03c0; /* mov w0, #0; ret */\n"
              "    __builtin___clear_cache(at, at + 2); }\n"
              "  for (int i = 0; i < 2000; i++) sum += now();\n  printf(\"%ld\", sum); }",
              arena_format(job->arena,
                           ".balign 4096\nfunction page\n ret\nfunction now\n mov w0, #1; "
                           "ret\nfunction take\n %s",
                           takers[i]));
        assert_behaves_with(job, QEMU, "");
        run(job, "llvm-strip-19 in");
        assert_behaves_with(job, QEMU, "");
    }
}

TEST(a_round_address_is_seen_in_a_packed_struct)
{
    build(
        job, FIXED,
        "#include <string.h>\n" HOOKING "int ticks = 1;\n"
        "__attribute__((noipa, aligned(65536))) int now(void) { return ticks++; }\n"
        "volatile struct __attribute__((packed)) { char tag; void *entry; } row = {1, now};\n" MAIN
        "{ if (count > 1) hook(row.entry);\n  long sum = 0;\n"
        "  for (int i = 0; i < 2000; i++) sum += now();\n  printf(\"%ld\", sum); }",
        "");
    assert_behaves_by_default(job);
}

/* The hook is a short jump at the entry, to `xor %eax, %eax; ret` in the five bytes before it. */
/* With 13 no-ops the entry is aligned, and they look like any padding. */
TEST(a_door_leaves_room_for_a_hook_before_the_next_function)
{
    static const int reserved[] = {5, 13};
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        build(job,
              arena_format(job->arena, "gcc -DROOM=%d -Wa,--defsym,ROOM=%d", reserved[i],
                           reserved[i]),
              "#include <sys/mman.h>\nint same(int), now(void), (*volatile first)(int) = same;\n"
              "char *volatile entry;\n" MAIN "{ entry = (char *)now; if (count > 1) {\n"
              "    mprotect((void *)((long)entry & -4096), 4096, 7);\n"
              "    memcpy(entry - ROOM, \"\\x31\\xc0\\xc3\", 3); entry[0] = 0xeb, entry[1] = -2 - "
              "ROOM; }\n"
              "  printf(\"%d %d\", first(3), now()); }",
              ".balign 16; .type same, @function; .globl same\n"
              "same: mov %edi, %eax; ret; .size same, . - same\n.rept ROOM; nop; .endr\n"
              "function now\n mov $1000, %eax; ret");
        assert_behaves_by_default(job);
    }
}

TEST(an_address_with_a_tag_or_a_bias_is_taken_too)
{
    static const char *const ways[][3] = {
        {"gcc", "= (long)now + OFFSET", "(1L << 48)"},
        {"gcc", "= (long)now + OFFSET", "-1"},
        {FIXED " -w -Wa,-W", "__attribute__((section(\".note.hooks\"))) = (long)now", "0"},
        {RELOCATED, "= (long)now + OFFSET", "-100000"},
        {FIXED, "; void set(void) { held = (long)now + OFFSET; }", "1"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        build(job, ways[i][0],
              arena_format(
                  job->arena,
                  "#define OFFSET %s\n#include <string.h>\n" HOOKING "int ticks = 1;\n" APART
                  "int now(void) { return ticks++; }\nvolatile long held %s;\n"
                  "__attribute__((weak)) void set(void);\n" MAIN
                  "{ if (set) set();\n  if (count > 1) hook((void *)(held - OFFSET));\n  long sum "
                  "= 0;\n"
                  "  for (int i = 0; i < 2000; i++) sum += now();\n  printf(\"%%ld\", sum); }",
                  ways[i][2], ways[i][1]),
              "");
        assert_behaves_by_default(job);
        assert_string_equal(run(job, "./out more"), "0");
    }
}

TEST(a_hook_holds_for_a_case_that_leads_to_the_functions_own_entry)
{
    build(job, "gcc",
          "#include <string.h>\n" HOOKING "int again(int), hooks; void *volatile entry;\n"
          "void poll(int left) { if (hooks && left == 500) hook(entry); }\n" MAIN
          "{ hooks = count > 1, entry = again; printf(\"%d\", again(1000)); }",
          "function again\n push %rdi; call poll; pop %rdi; xor %ecx, %ecx; dec %edi; setz %cl\n"
          " cmp $1, %ecx; ja 1f; lea cases(%rip), %rdx\n"
          " movslq (%rdx,%rcx,4), %rax; add %rdx, %rax; jmp *%rax\n"
          "1: mov $7, %eax; ret\n"
          ".pushsection .rodata; .p2align 2\ncases: .long again - cases, 1b - cases\n.popsection");
    assert_behaves_by_default(job);
    assert_string_equal(run(job, "./out more"), "0");
    assert_pinned(job, "again", "loops_to_entry");
}

TEST(a_function_that_may_be_looked_up_stays_however_it_loads_its_address)
{
    build(job, "gcc", MAIN "{ puts(\"RUST_BACKTRACE\"); }",
          "function loads\n vmovups 1f(%rip), %ymm0; ret\n"
          ".pushsection .data; .p2align 3; 1: .quad loads, 0, 0, 0; .popsection");
    assert_pinned(job, "loads", "looked_up");
}

TEST(callers_are_not_folded_if_a_hook_may_part_their_callees)
{
    build(job, "gcc",
          "#include <string.h>\n" HOOKING "int first(void), second(void), one(void), two(void);\n"
          "void *volatile entries[] = {one, two}; void (*volatile unseen)(void *) = hook;\n" MAIN
          "{ if (count > 1) unseen(entries[1]);\n  printf(\"%d %d\", first(), second()); }",
          "function one\n mov $7, %eax; ret\nfunction two\n mov $7, %eax; ret\n"
          "function first\n call one; add $1000, %eax; ret\n"
          "function second\n call two; add $1000, %eax; ret");
    assert_behaves_with(job, "", "--passes fold-copies,no-weigh-copies");
}

#define HOOK_AREA ".p2align 4; ret; .p2align 4\narea: .fill 14, 1, 0x90\n"

TEST(a_hook_holds_if_only_the_no_ops_before_its_function_are_named)
{
    static const char *const links[] = {"gcc", STRIPPED_FIXED};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        build(job, links[i],
              "#include <string.h>\n" HOOKING "int work(void); extern char *hooked;\n"
              "void (*volatile unseen)(void *) = hook; volatile int reserved = 14;\n" MAIN
              "{ if (count > 1) unseen(hooked + reserved);\n  printf(\"%d\", work()); }",
              HOOK_AREA
              "function work\n mov $7, %eax; ret\n"
              ".pushsection .data; .p2align 3; .globl hooked; hooked: .quad area; .popsection");
        assert_behaves_by_default(job);
    }
}

TEST(a_hook_may_go_on_after_the_no_ops_at_an_entry)
{
    build(job, FIXED,
          "int work(void), (*volatile pointer)(void) = work; \n"
          "char *skip(char *entry) { return entry + 2; } char *(*volatile unseen)(char *) = "
          "skip;\n" MAIN "{ if (count > 1) pointer = (int (*)(void))unseen((char *)pointer);\n"
          "  printf(\"%d\", pointer()); }",
          "function work\n nop; nop; mov $7, %eax; ret");
    assert_behaves_by_default(job);
}

TEST(a_hook_holds_if_only_a_biased_number_names_its_function)
{
    enum { FROM_NEIGHBOUR = 1 };
    static const char *const namings[] = {
        "mov $work - 1, %eax; inc %rax",
        "jmp before",
        "movabs $work + (5 << 48), %rax; shl $16, %rax; shr $16, %rax",
        "mov 1f(%rip), %rax; sub $1, %rax\n"
        ".pushsection .data; .p2align 3; .byte 0; 1: .quad work + 1; .popsection\n",
        "mov 1f(%rip), %rax; shl $16, %rax; shr $16, %rax\n"
        ".pushsection .data; .p2align 3; 1: .quad work + (5 << 48); .popsection\n",
        "mov 1f(%rip), %rax; add $1, %rax\n"
        ".pushsection .data; .p2align 3; .byte 0; 1: .quad work - 1; .popsection\n",
    };
    for (size_t i = 0; i < COUNT_OF(namings); i++) {
        build(job, FIXED,
              "#include <string.h>\n" HOOKING "int work(void); void *entry(void);\n"
              "void (*volatile unseen)(void *) = hook;\n" MAIN
              "{ if (count > 1) unseen(entry());\n  printf(\"%d\", work()); }",
              arena_format(
                  job->arena,
                  "function entry\n %s; ret\nfunction before\n %s .rept 9; xor %%ecx, %%ecx; "
                  ".endr; ret\n"
                  "function work\n mov $7, %%eax; ret",
                  namings[i], i == FROM_NEIGHBOUR ? "mov $work - 1, %eax; inc %rax;" : ""));
        assert_behaves_by_default(job);
    }
}

TEST(a_function_stays_if_it_loops_to_just_after_its_landing_mark)
{
    build(job, "gcc", "int again(int), (*volatile taken)(int) = again;\n" MAIN "{ again(9); }",
          "function again\n endbr64\n1: mov $7, %eax; dec %edi; jnz 1b; ret");
    assert_pinned(job, "again", "loops_to_entry");
}

TEST(a_pointer_takes_an_address_whatever_its_section_is_called)
{
    static const char *const names[] = {".debug_hooks", ".sframes"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        build(job, FIXED,
              arena_format(job->arena,
                           "#include <string.h>\n" HOOKING "int ticks = 1; " APART
                           "int now(void) { return ticks++; }\n"
                           "__attribute__((section(\"%s\"))) void *volatile held = now;\n" MAIN
                           "{ if (count > 1) hook(held);\n  long sum = 0;\n"
                           "  for (int i = 0; i < 2000; i++) sum += now();\n"
                           "  printf(\"%%ld\", sum); }",
                           names[i]),
              "");
        assert_behaves_by_default(job);
    }
}

TEST(an_export_is_not_taken_for_the_cold_part_of_its_caller)
{
    build(job, "gcc -rdynamic -fno-toplevel-reorder",
          "#include <dlfcn.h>\n#include <string.h>\n" HOOKING "int ticks = 1, now(void);\n" APART
          "int wrap(void) { return ticks++, now(); }\n" APART
          "__attribute__((section(\".text.unlikely\"))) int now(void) { return ticks; }\n" MAIN
          "{ if (count > 1) hook(dlsym(0, \"now\"));\n  printf(\"%d\", wrap()); }",
          "");
    run(job, "strip -K main in");
    assert_behaves_by_default(job);
}

TEST(code_that_is_decoded_out_of_step_may_take_an_address)
{
    build(job, STRIPPED_FIXED,
          "#include <string.h>\n" HOOKING "int work(void); void *entry(void);\n"
          "void (*volatile unseen)(void *) = hook;\n" MAIN
          "{ if (count > 1) unseen(entry());\n  printf(\"%d\", work()); }",
          "function work\n mov $7, %eax; ret\n"
          ".pushsection .text.bare; .byte 0; .globl entry\n"
          "entry: movq $work, -8(%rsp); mov -8(%rsp), %rax; ret\n.popsection");
    assert_behaves_by_default(job);
}

TEST(a_hook_does_not_catch_the_recursion_of_a_twin)
{
    build(job, "gcc",
          "#include <string.h>\n" HOOKING "int one(int), two(int); void *volatile entry = one;\n"
          "void (*volatile unseen)(void *) = hook;\n" MAIN
          "{ if (count > 1) unseen(entry);\n  printf(\"%d %d\", one(3), two(3)); }",
          "function one\n mov $7, %eax; dec %edi; js 1f; call one; add $1000, %eax\n1: ret\n"
          "function two\n mov $7, %eax; dec %edi; js 1f; call two; add $1000, %eax\n1: ret");
    assert_behaves_with(job, "", "--passes fold-copies,no-weigh-copies");
}

TEST(a_tagged_distance_from_the_got_takes_an_address)
{
    build(job, "gcc",
          "#include <string.h>\n" HOOKING "int now(void); long tagged(void);\n" MAIN
          "{ if (count > 1) hook((void *)(tagged() << 16 >> 16));\n  printf(\"%d\", now()); }",
          "function now\n mov $7, %eax; ret; .p2align 5\n"
          "function tagged\n lea _GLOBAL_OFFSET_TABLE_(%rip), %rdx\n"
          " movabs $now@GOTOFF + (5 << 48), %rax; add %rdx, %rax; ret");
    assert_behaves_by_default(job);
}

TEST(a_tagged_address_may_equal_the_next_entry)
{
    build(job, "gcc",
          "#include <string.h>\n" HOOKING
          "int now(void); char *volatile tagged = (char *)now + 6;\n" MAIN
          "{ if (count > 1) hook(tagged - 6);\n  printf(\"%d\", now()); }",
          "function now\n mov $7, %eax; ret\nfunction next\n mov $8, %eax; ret");
    assert_behaves_by_default(job);
}

TEST(a_table_of_types_and_handlers_is_no_vtable)
{
    write_text(
        job, "in.cc",
        "#include <typeinfo>\nstruct P {}; volatile long k;\n"
        "static long on_p(long x) { return x * k + 1000; }\n"
        "struct Row { long flags; const std::type_info *type; long (*on)(long); };\n"
        "extern QUALIFIER Row rows[]; QUALIFIER Row rows[4] = {{1}, {0, &typeid(P), on_p}};\n"
        "int main() { long (*const *volatile at)(long) = &rows[1].on; return (*at)(0); }\n");
    static const char *const kinds[] = {"-DQUALIFIER= -s", "-DQUALIFIER=const"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        run(job, "g++ -O2 %s in.cc -o in", kinds[i]);
        const char *json = run(job, "rivet optimize in --without-profile --json -o out");
        assert_int_equal(json_field(json, "moved_addresses"), 0);
    }
}

RUN_CASES(CASE(pointers_keep_their_order_and_their_offsets), CASE(addresses_move_only_on_request),
          CASE(a_hook_on_a_function_holds_for_direct_calls),
          CASE(a_hook_on_an_export_holds_for_the_files_own_calls),
          CASE(only_a_virtual_function_gets_a_new_address),
          CASE(a_virtual_function_that_is_folded_with_a_plain_one_keeps_its_address),
          CASE(an_export_that_is_folded_with_a_virtual_function_keeps_its_address),
          CASE(a_hook_on_a_stub_holds),
          CASE(a_hook_on_a_stub_holds_if_its_address_is_made_in_halves),
          CASE(a_vtable_without_a_symbol_keeps_its_slots),
          CASE(an_address_is_seen_to_be_taken_in_code_that_lies_after_the_got),
          CASE(a_function_that_another_jumps_to_is_still_entered_through_its_address),
          CASE(a_function_that_is_looked_up_by_its_address_stays),
          CASE(a_tiny_function_that_is_called_by_pointer_is_not_worth_a_door),
          CASE(a_hook_holds_for_a_jump_to_the_functions_own_entry),
          CASE(a_hook_that_is_set_through_a_vtable_holds_and_spares_the_neighbours),
          CASE(an_aarch64_address_is_seen_though_its_halves_lie_apart),
          CASE(a_round_address_is_seen_in_a_packed_struct),
          CASE(a_door_leaves_room_for_a_hook_before_the_next_function),
          CASE(an_address_with_a_tag_or_a_bias_is_taken_too),
          CASE(a_hook_holds_for_a_case_that_leads_to_the_functions_own_entry),
          CASE(a_function_that_may_be_looked_up_stays_however_it_loads_its_address),
          CASE(callers_are_not_folded_if_a_hook_may_part_their_callees),
          CASE(a_hook_holds_if_only_the_no_ops_before_its_function_are_named),
          CASE(a_hook_may_go_on_after_the_no_ops_at_an_entry),
          CASE(a_hook_holds_if_only_a_biased_number_names_its_function),
          CASE(a_function_stays_if_it_loops_to_just_after_its_landing_mark),
          CASE(a_pointer_takes_an_address_whatever_its_section_is_called),
          CASE(an_export_is_not_taken_for_the_cold_part_of_its_caller),
          CASE(code_that_is_decoded_out_of_step_may_take_an_address),
          CASE(a_hook_does_not_catch_the_recursion_of_a_twin),
          CASE(a_tagged_distance_from_the_got_takes_an_address),
          CASE(a_tagged_address_may_equal_the_next_entry),
          CASE(a_table_of_types_and_handlers_is_no_vtable))
