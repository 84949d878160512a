/* The counts are those of an emulator's trace of the original, or are known by construction. */
#include "commands/profile_input.h"
#include "commands/steps.h"
#include "harness/rewriting.h"
#include "instrument/fixture.h"
#include "profile/profile.h"
#include "support/map.h"

/* For programs that are not position-independent, whose addresses are small. */
static uint64_t key_of(uint64_t from, uint64_t to)
{
    return from << 32 | to;
}

static IntMap trace(Job *job, const char *emulator, const Program *program)
{
    /* One instruction at a time. qemu 8.1 renamed the setting, and each ignores the other name. */
    const char *text = run(job,
                           "QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 "
                           "%s -d exec,nochain -dfilter 0x%lx..0x%lx -D log ./original "
                           ">/dev/null && cut -d/ -f2 log",
                           emulator, program->code.start, program->code.end - 1);
    IntMap steps = {0};
    char *end;
    for (uint64_t from = 0, to; (to = strtoull(text, &end, 16)); from = to, text = end) {
        uint32_t *count = int_map_slot(job->arena, &steps, key_of(from, to));
        *count = *count == NO_INDEX ? 1 : *count + 1;
    }
    return steps;
}

/* NULL unless the address is in the program's own code. */
static const Insn *insn_at(const Program *program, const Bodies *bodies, uint64_t address)
{
    uint32_t function = program_function_at(program, address);
    const Body *body = function == NO_INDEX ? NULL : bodies->of_function[function];
    if (!body || body->pin)
        return NULL;
    /* The compiler's start-up code has no sizes, and some of it is too short for a door. */
    const Function *own = &program->functions[function];
    return own->symbol == NO_INDEX || program->symbols->items[own->symbol].st_size
               ? body_insn_at(body, address)
               : NULL;
}

static void assert_matches_trace(Job *job, const char *emulator, size_t least_transfers)
{
    const Program *program = rewrite_open("original", NULL, job);
    Bodies bodies = {0};
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count);
    memset(wanted, true, program->function_count);
    program_lift(program, wanted, &bodies, job);
    Profile profile;
    assert_true(profile_load(program, &(ProfileRequest){.paths = {(const char *[]){"counts"}, 1}},
                             &profile, job));
    IntMap steps = trace(job, emulator, program), counted = {0};

    VEC_EACH (transfer, &profile.transfers) {
        const Insn *from = insn_at(program, &bodies, transfer->from);
        if (!from || transfer->to == OUTSIDE
            || (insn_is_call(from) && transfer->to == insn_end(from)))
            continue;
        uint64_t key = key_of(transfer->from, transfer->to);
        if (int_map_get(&steps, key) != transfer->count)
            fail_msg("%lx: counted %lu, traced %d", key, transfer->count, int_map_get(&steps, key));
        *int_map_slot(job->arena, &counted, key) = 0;
    }
    for (const IntSlot *step = steps.slots; step < steps.slots + steps.capacity; step++) {
        const Insn *from = step->used ? insn_at(program, &bodies, step->key >> 32) : NULL;
        /* The trace leaves out what runs in libc, to which only start-up code goes by a pointer. */
        bool is_transfer = from && from->flow != FLOW_NEXT && from->flow != FLOW_RETURN
                           && program_function_at(program, from->address)
                                  != program_function_at(program, program->image->header->e_entry);
        if (is_transfer && int_map_get(&counted, step->key) == NO_INDEX)
            fail_msg("%lx: traced %u, not counted", step->key, step->value);
    }
    assert_true(counted.count >= least_transfers);
}

static void assert_exact(Job *job, const Machine *machine, const char *source, const char *flags,
                         const char *options, size_t least_transfers)
{
    build_with(job, machine->cc, source, arena_format(job->arena, "-no-pie %s", flags), options);
    assert_string_equal(run(job, "%s ./counting", machine->runner),
                        run(job, "%s ./original", machine->runner));
    assert_matches_trace(job, *machine->runner ? machine->runner : "qemu-x86_64", least_transfers);
}

TEST(every_transfer_is_exact_on_x86_64)
{
    assert_exact(job, &X86_64, "flow.c", "", "", 70);
    assert_exact(job, &X86_64, "flow.c", "-O0 -fno-pie -fcf-protection", "--atomic", 70);
    assert_exact(job, &(Machine){"clang-19", "", ""}, "flow.c", "-w -fuse-ld=lld", "", 50);
}

TEST(every_transfer_is_exact_on_aarch64)
{
    assert_exact(job, &AARCH64, "flow.c", "", "", 70);
    assert_exact(job, &AARCH64, "flow.c", "-Os -mbranch-protection=standard", "--atomic", 70);
}

TEST(flags_and_the_red_zone_are_kept)
{
    assert_exact(job, &X86_64, "x86_64.s", "", "", 20);
    assert_exact(job, &X86_64, "x86_64.s", "", "--atomic", 20);
}

TEST(flags_are_not_saved_where_they_are_dead)
{
    build_with(job, "gcc", "flow.c", "", "");
    const char *code = listing_in(job, "counting", ".text.rivet", "choose");
    assert_contains(code, "incq");
    assert_lacks(code, "pushf");
    /* Only the way in from the old code keeps them, since its door replaces the switch's `ja`. */
    const char *keeping = strstr(code, "leaq 0x1(%rax), %rax");
    assert_non_null(keeping);
    assert_lacks(keeping + 1, "leaq 0x1(%rax), %rax");
    assert_lacks(keeping, "retq");
}

TEST(a_branch_costs_one_counter)
{
    write_text(job, "chain.s",
               ".globl main; .type main, @function; main: xor %eax, %eax\n"
               ".rept 20; cmp $7, %edi; jne 1f; inc %eax; 1:\n.endr\n"
               "ret; .size main, . - main; .section .note.GNU-stack\n");
    const char *json = run(job, "gcc -Wl,--emit-relocs chain.s -o chain && "
                                "rivet instrument chain -o counting --only main --json");
    assert_int_equal(json_field(json, "counters"), 1 + 20);
}

static void assert_exceptions_counted(Job *job, const Machine *machine)
{
    build_with(job, machine->cxx, "throwing.cc", "", "");
    run(job, "%s ./counting", machine->runner);
    assert_int_equal(calls(job, "counts", "middle", "before"), 100);
    assert_int_equal(calls(job, "counts", "middle", "after"), 75);
    assert_string_equal(run(job, "merge-fdata counts | awk '$6 == 0 { n[$5] += $8 } "
                                 "END { print n[\"cleaned\"], n[\"caught\"] }'"),
                        "100 25\n");
}

TEST(exceptions_leave_counts_exact)
{
    assert_exceptions_counted(job, &X86_64);
    assert_exceptions_counted(job, &AARCH64);
}

TEST(nothing_is_added_between_an_exclusive_load_and_its_store)
{
    assert_exact(job, &AARCH64, "exclusive.c", "-march=armv8-a -mno-outline-atomics", "", 8);
    run(job,
        "for file in original:.text counting:.text.rivet; do llvm-objdump-19 "
        "--disassemble-symbols=swap_if -j ${file#*:} ${file%%:*} | sed -n '/ldaxr/,/stlxr/p' | cut "
        "-f2 >${file%%:*}.txt; done");
    assert_contains(read_text(job, "original.txt"), "b.ne");
    assert_string_equal(read_text(job, "counting.txt"), read_text(job, "original.txt"));
}

TEST(aarch64_runs_with_guarded_pages_and_large_ones)
{
    write_text(
        job, "start.c",
        "int main(void); void _start(void) { register long status __asm__(\"x0\") = main();"
        "__asm__ volatile(\"mov x8, 93; svc 0\" : : \"r\"(status)); }\n"
        "int printf(const char *format, ...) { return 0; }\n"
        "int _setjmp(void *buffer) { return 1; } void longjmp(void *buffer, int value) {}\n");
    build_with(job, AARCH64.cc, "flow.c", "start.c -w -static -nostdlib -mbranch-protection=bti",
               "");
    assert_contains(run(job, "readelf -n counting"), "BTI");
    run(job, "qemu-aarch64 -cpu max ./counting && qemu-aarch64 -cpu max -p 65536 ./counting");
    assert_int_equal(calls(job, "counts", "main", "second"), 2 * 12);
}

TEST(signal_handlers_unwind_through_probes_and_the_runtime)
{
    build_steps(job, "", "");
    assert_string_equal(run(job, "./counting unwind"), "0 cut short\n");
}

TEST(threads_are_exact_with_atomic_and_sane_without)
{
    build_steps(job, "", "--atomic");
    run(job, "./counting threads");
    assert_int_equal(leaf_calls(job, "counts"), 2000000);
    assert_int_equal(calls(job, "counts", "work", "target"), 2000000);

    build_steps(job, "", "");
    run(job, "./counting threads && rivet optimize original -p counts -o fast && ./fast threads");
    assert_in_range(leaf_calls(job, "counts"), 100000, 2000000);
}

TEST(calls_to_functions_that_are_not_counted_are_named)
{
    build_steps(job, "", "--skip 'leaf|target'");
    run(job, "./counting 7");
    assert_int_equal(leaf_calls(job, "counts"), 7);
    assert_int_equal(calls(job, "counts", "work", "target"), 7);
}

TEST(the_output_is_the_same_at_any_thread_count)
{
    build_steps(job, "-static", "-j 1");
    run(job, "rivet instrument original -o again --profile-path counts -j 5 && cmp counting again");
}

RUN_CASES(CASE(every_transfer_is_exact_on_x86_64), CASE(every_transfer_is_exact_on_aarch64),
          CASE(flags_and_the_red_zone_are_kept), CASE(flags_are_not_saved_where_they_are_dead),
          CASE(a_branch_costs_one_counter), CASE(exceptions_leave_counts_exact),
          CASE(nothing_is_added_between_an_exclusive_load_and_its_store),
          CASE(aarch64_runs_with_guarded_pages_and_large_ones),
          CASE(signal_handlers_unwind_through_probes_and_the_runtime),
          CASE(threads_are_exact_with_atomic_and_sane_without),
          CASE(calls_to_functions_that_are_not_counted_are_named),
          CASE(the_output_is_the_same_at_any_thread_count))
