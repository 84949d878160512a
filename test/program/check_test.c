/* Relocations, and the reasons for leaving a function in place. */
#include "harness/rewriting.h"

#define CALLER                                                             \
    "__attribute__((noipa)) int callee(int n) { return n + 1; }\n"         \
    "__attribute__((noipa)) int caller(int n) { return callee(n) * 2; }\n" \
    "int (*volatile pointer)(int) = callee;\n"                             \
    "int main(int argc, char **argv) { return argc > 5 ? caller(1) : pointer(-1); }\n"

TEST(a_corrupted_field_is_named_and_its_function_stays)
{
    build_from_c(job, "gcc -ffunction-sections", CALLER);
    assert_int_equal(json_field(run(job, "rivet check in --json"), "unexplained"), 0);
    uint64_t field = address_of(job, "in", "caller") + 5; /* past `sub $8, %rsp` and the opcode */
    flip_bits(job, "in", "bad", field + 1, 0x40);
    Finished finished = shell(job, "rivet check bad");
    assert_int_equal(finished.status, 1);
    assert_contains(finished.err,
                    arena_format(job->arena,
                                 "(%#lx in caller): R_X86_64_PLT32 against callee: expected",
                                 field));

    finished = shell(job, "chmod +x bad && rivet optimize bad -o out --without-profile && ./out");
    assert_int_equal(finished.status, 0);
    assert_contains(finished.err, "unexplained");
    assert_int_equal(address_of(job, "out", "caller"), address_of(job, "in", "caller"));
    assert_int_not_equal(address_of(job, "out", "main"), address_of(job, "in", "main"));
}

TEST(without_relocations_fixed_addresses_stay_and_only_check_names_the_flag)
{
    write_text(job, "in.c", CALLER);
    Finished finished = shell(job, "gcc -O2 -no-pie in.c -o in && rivet optimize in -o out "
                                   "--without-profile --json && ./out");
    assert_int_equal(finished.status, 0);
    assert_string_equal(finished.err, "");
    assert_int_equal(json_field(finished.out, "moved_addresses"), 0);
    assert_true(json_field(finished.out, "copied_functions") >= 3);
    assert_contains(run(job, "rivet check in"), "-Wl,--emit-relocs");
}

TEST(functions_that_know_where_they_are_stay_with_a_reason)
{
    build_from_assembly(
        job, "gcc",
        "function main\n call curious; call self_reader; call listed; xor %eax, %eax; ret\n"
        "function curious\n call 1f; 1: pop %rax; ret\n"
        "function self_reader\n 1: mov 1b(%rip), %eax; ret\n"
        "function listed\n xor %eax, %eax; 2: ret\n"
        ".pushsection sites, \"aw\"; .quad 2b; .popsection\n");
    const char *pinned = run(job, "rivet check in --json | grep -oE "
                                  "'\"(name|reason)\":\"[a-z_]*\"' | cut -d'\"' -f4 | xargs");
    assert_contains(pinned, "curious return_address");
    assert_contains(pinned, "self_reader read_as_data");
    assert_contains(pinned, "listed side_table");
    assert_lacks(pinned, "main");
    optimize_trained(job, "", "");
    assert_contains(run(job, "rivet optimize in -p counts -o out"), "curious");
}

static void build_with_distance(Job *job, int64_t distance)
{
    build_from_assembly(
        job, "gcc -no-pie",
        arena_format(job->arena,
                     ".pushsection .rodata; data: .skip 16; .popsection\n"
                     "function other\n xor %%eax, %%eax; xor %%ecx, %%ecx; xor %%edx, %%edx; ret\n"
                     "function main\n call other; mov $data + %ld, %%edi; sub $data, %%edi\n"
                     "cmp $%ld, %%edi; setne %%al; ret\n",
                     distance, distance));
}

TEST(an_address_counted_from_data_does_not_move_with_a_function_that_lies_there)
{
    build_with_distance(job, 1000);
    build_with_distance(job,
                        (int64_t)(address_of(job, "in", "other") - address_of(job, "in", "data")));
    run(job, "./in && rivet optimize in -o out --without-profile && ./out");
}

RUN_CASES(CASE(a_corrupted_field_is_named_and_its_function_stays),
          CASE(without_relocations_fixed_addresses_stay_and_only_check_names_the_flag),
          CASE(functions_that_know_where_they_are_stay_with_a_reason),
          CASE(an_address_counted_from_data_does_not_move_with_a_function_that_lies_there))
