/* Counted code on AArch64 finds its registers as it left them, and so does an unwinder. */
#include "harness/rewriting.h"
#include "instrument/fixture.h"

TEST(the_return_address_of_a_function_without_a_frame_can_always_be_found)
{
    build_from_c(job, AARCH64_GCC " -O2",
                 "#include <signal.h>\n#include <unistd.h>\n#include <unwind.h>\n"
                 "volatile int samples, endless;\n"
                 "_Unwind_Reason_Code step(struct _Unwind_Context *frame, void *depth)\n"
                 "{ return ++*(int *)depth > 50 ? _URC_END_OF_STACK : _URC_NO_REASON; }\n"
                 "void tick(int signal) { int depth = 0; _Unwind_Backtrace(step, &depth);\n"
                 "  endless |= depth > 50; if (++samples < 400) ualarm(100, 0); }\n"
                 "void nothing(void) {} void (*volatile next)(void) = nothing;\n"
                 "__attribute__((noipa)) void pass_on(void) { next(); }\n"
                 "int main(void) { signal(SIGALRM, tick); tick(0);\n"
                 "  while (samples < 400) pass_on();\n  return endless; }");
    run(job, "rivet instrument in -o out && " QEMU " ./out");
}

TEST(a_library_may_first_be_called_in_streaming_mode)
{
    write_text(job, "library.c",
               "float scale(float x, float y) __arm_streaming { return x * y; }\n"
               "__attribute__((noinline)) static int leaf(int n) { return n + 1; }\n"
               "int work(int n) { return 2 * leaf(n); }");
    write_text(job, "host.c",
               "float scale(float, float) __arm_streaming; int work(int);\n"
               "int main(void) { return scale(3, 4) != 12 || work(1) != 4; }");
    run(job, "cc='" AARCH64_CLANG " -march=armv9-a+sme -O2'\n"
             "$cc -fPIC -shared -nostartfiles library.c -o original.so\n"
             "rivet instrument original.so -o libscale.so --profile-path counts\n"
             "$cc host.c -L. -lscale -o host\n" QEMU " -E LD_LIBRARY_PATH=. ./host");
    assert_int_equal(calls(job, "counts", "work", "leaf/1"), 1);
}

/* qemu's system calls do not clear the registers as Linux's do, so `clear` stands in for one. */
TEST(scalable_vectors_survive_the_runtimes_system_calls)
{
    write_assembly(job, ".arch armv8-a+sve\n"
                        "function clear\n dup z0.b, 0; dup z31.b, 0; pfalse p0.b; pfalse p15.b\n"
                        " wrffr p0.b; mov x19, 1; ret\n"
                        "function _start\n dup z0.b, 1; dup z31.b, 1; ptrue p0.b; ptrue p15.b\n"
                        " setffr; mov x19, 0; adr x0, clear; bl call_keeping_vectors\n"
                        " rdffr p1.b; cmpeq p2.b, p0/z, z0.b, 1; cmpeq p3.b, p0/z, z31.b, 1\n"
                        " and p2.b, p1/z, p2.b, p3.b; cntp x0, p15, p2.b; cntb x1\n"
                        " cmp x0, x1; csel x0, x19, xzr, eq; eor x0, x0, 1; mov x8, 93; svc 0\n"
                        ".globl on_enter, on_transfer, on_dispatch\n"
                        "on_enter: on_transfer: on_dispatch:");
    run(job, AARCH64_CLANG " -static -nostdlib in.s $SOURCE/lib/runtime/aarch64.S -o in\n"
                           "for bytes in 16 64 256; do\n"
                           "  qemu-aarch64 -cpu max,sve-default-vector-length=$bytes ./in\n"
                           "done");
}

RUN_CASES(CASE(the_return_address_of_a_function_without_a_frame_can_always_be_found),
          CASE(a_library_may_first_be_called_in_streaming_mode),
          CASE(scalable_vectors_survive_the_runtimes_system_calls))
