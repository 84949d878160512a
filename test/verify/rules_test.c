/* What a rewrite must leave as it was: addresses, tables, entries, and the bounds of the code. */
#include "pairs.h"
#include "subject.h"

#define PIE "-pie"
#define FIXED "-no-pie"
#define IN_DATA(text) ".pushsection .data; .p2align 3\n" text "\n.popsection\n"

/* `in` is stripped; `named` is the same program with its symbols. */
static void build_stripped(Job *job, const char *kind, const char *text)
{
    write_assembly(job, text);
    run(job, "gcc %s -Wl,-z,noexecstack in.s -o named && strip named -o in", kind);
}

static uint64_t named(Job *job, const char *symbol)
{
    return address_of(job, "named", symbol);
}

static uint64_t number_at(Job *job, const char *file, uint64_t address, size_t size)
{
    Image image;
    assert_true(image_open(file, &image, job));
    return load_le(image_bytes_from(&image, address).data, size);
}

static void store_in_both(Job *job, uint64_t address, size_t size, uint64_t value)
{
    change_both_at(job, address, size, number_at(job, "in", address, size) ^ value);
}

/* Aims the `lea` of 7 bytes at a label to another address. */
static void aim_lea(Job *job, const char *label, uint64_t target)
{
    uint64_t lea = named(job, label);
    store_in_both(job, lea + 3, 4, target - (lea + 7));
}

static uint64_t copy_of(Job *job, uint64_t address)
{
    AddressMap map = open_subject(job).map;
    for (const Span *span = map.spans; span < map.spans + map.span_count; span++)
        if (span->kind == SPAN_COPY && address - span->old_address < span->old_size)
            return span->new_address.value + (address - span->old_address);
    fail();
    return 0;
}

/* Leaves `main` in place, by the name that a stripped file gives it. */
static void rewrite_all_but_main(Job *job)
{
    rewrite(job, arena_format(job->arena, "--skip func_%lx", named(job, "main")));
}

/* Makes an output of --move-addresses claim that it was made without. */
static void deny_moved_addresses(Job *job)
{
    enum { FLAGS_OFFSET = 12 + 8 + 1, MOVES_ADDRESSES = 4 }; /* past header, owner and version */
    Subject subject = open_subject(job);
    uint64_t note = image_section_named(&subject.output, REWRITE_NOTE_SECTION)->header->sh_addr;
    assert_true(subject.map.moves_addresses);
    flip_bits(job, "out", "out", note + FLAGS_OFFSET, MOVES_ADDRESSES);
}

TEST(a_plain_function_may_move_only_on_request)
{
    static const char *const LINKS[] = {"", "-s", "-shared -fPIC"};
    write_text(job, "in.c",
               "int twice(int x) { return 2 * x + 1000; }\n"
               "struct { long zeros[2]; int (*slot)(int); } table = {{0}, twice};\n"
               "int main(int count, char **words) { return table.slot(count) == 7; }\n");
    for (size_t i = 0; i < COUNT_OF(LINKS); i++) {
        run(job, "gcc -O2 %s in.c -o in", LINKS[i]);
        rewrite(job, "--move-addresses");
        deny_moved_addresses(job);
        assert_rejected(job, "", "has moved, and this is no vtable");
    }
}

TEST(a_virtual_function_may_move_only_if_its_vtable_has_a_symbol)
{
    write_text(job, "in.cc",
               "struct Shape { virtual long area(long x); virtual long edge(long x); };\n"
               "long Shape::area(long x) { return x * 1001; }\n"
               "long Shape::edge(long x) { return x + 1002; }\n"
               "Shape *volatile shape;\n"
               "int main() { Shape own; shape = &own; return shape->area(0); }\n");
    static const char *const LINKS[] = {"-Wl,--emit-relocs", ""};
    for (size_t i = 0; i < COUNT_OF(LINKS); i++) {
        run(job, "g++ -O2 -fno-devirtualize %s in.cc -o in", LINKS[i]);
        rewrite(job, "");
        assert_true(json_field(run(job, "rivet verify in out --json"), "patched_pointers") >= 2);
    }
    run(job, "objcopy -N _ZTV5Shape in");
    rewrite(job, "--move-addresses");
    deny_moved_addresses(job);
    assert_rejected(job, "", "has moved, and this is no vtable");
}

TEST(a_call_may_not_pass_the_entry_of_a_function_whose_address_is_taken)
{
    build_from_assembly(job, "gcc -no-pie",
                        "function hooked\n mov $0, %eax; ret\n"
                        "function other\n mov $1, %eax; ret\n"
                        "function main\n call hooked; ret\n" IN_DATA("hook: .quad other"));
    rewrite(job, "");
    store_in_both(job, address_of(job, "in", "hook"), 8, address_of(job, "in", "hooked"));
    assert_rejected(job, "", "a call or a case goes straight to this function's copy");
}

#define INTERPRETER                                         \
    "function run\n and $1, %edi; lea labels(%rip), %rdx\n" \
    "load: mov (%rdx,%rdi,8), %rcx; jmp *%rcx\n"            \
    "first: mov $0, %eax; ret\nsecond: mov $0, %eax; ret\n" \
    ".pushsection .data.rel.ro; .p2align 3\nlabels: .quad first, second\n.popsection\n"

TEST(a_table_of_labels_may_not_change)
{
    build_stripped(job, FIXED, INTERPRETER "function main\n jmp run");
    rewrite(job, "--move-addresses");
    uint64_t door = named(job, "first");
    assert_int_equal(number_at(job, "out", door, 1), 0xe9);
    uint64_t copy = door + 5 + number_at(job, "out", door + 1, 4);
    flip_number(job, "out", named(job, "labels"), 8, door ^ copy);
    assert_rejected(job, "", "an entry of the table of addresses");
}

static void assert_changes_are_noticed(Job *job, Range range)
{
    for (uint64_t address = range.start; address < range.end; address++) {
        flip_bits(job, "out", "bad", address, 1);
        assert_int_equal(shell(job, "rivet verify in bad").status, 1);
    }
}

TEST(no_byte_of_an_own_table_or_of_its_read_may_change)
{
    build_stripped(job, FIXED,
                   "function main\n and $1, %edi\nload: mov 3f(,%rdi,8), %rax; jmp *%rax\n"
                   "1: mov $1, %eax; ret\n2: mov $0, %eax; ret\n"
                   ".pushsection .rodata; .balign 8; 3: .quad 1b, 2b; .popsection");
    optimize_trained(job, "", "");
    Subject subject = open_subject(job);
    const Section *tables = image_section_named(&subject.output, OWN_TABLES_SECTION);
    assert_non_null(tables);
    assert_changes_are_noticed(job, section_range(tables));
    const Span *read = subject.map.spans;
    while (read->old_address != named(job, "load"))
        read++;
    assert_changes_are_noticed(job, (Range){read->new_address.value, span_end(read)});
}

TEST(a_function_that_gives_out_its_labels_may_not_be_copied)
{
    build_stripped(job, PIE,
                   INTERPRETER "function main\ntaker: lea global(%rip), %rax\n"
                               " mov %rax, global(%rip); jmp run\n" IN_DATA("global: .quad 0"));
    rewrite_all_but_main(job);
    aim_lea(job, "taker", named(job, "labels"));
    assert_rejected(job, "", "gives out the table of labels");
}

#define TWO_SHORT_INSTRUCTIONS "function part\n neg %rdi\ninside: xor %eax, %eax; ret\n"

TEST(a_door_covers_several_instructions_only_at_a_proved_entry)
{
    enum { CALL_TO_JUMP = 1 };
    build_stripped(job, PIE, TWO_SHORT_INSTRUCTIONS "function main\n call part; ret");
    rewrite_all_but_main(job);
    change_both_at(job, named(job, "main"), 1, CALL_TO_JUMP);
    assert_rejected(job, "", "no symbol, call or pointer proves an entry");
}

TEST(a_door_may_not_cover_a_case_of_another_function_s_switch)
{
    build_stripped(job, PIE,
                   TWO_SHORT_INSTRUCTIONS
                   "function main\n call part; and $1, %edi; lea cases(%rip), %rdx\n"
                   " movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n1: ret\n"
                   ".pushsection .rodata; .p2align 2\ncases: .long 1b - cases, 1b - cases\n"
                   ".popsection");
    rewrite_all_but_main(job);
    store_in_both(job, named(job, "cases"), 4, named(job, "inside") - named(job, "cases"));
    assert_rejected(job, "", "the jump to the copy covers 0x");
}

TEST(data_that_reads_as_a_branch_into_an_instruction_is_no_entry)
{
    enum { NO_OPS = 0x9090, JB_PAST_ONE_BYTE = 0x0172, MOV_TO_LOCK = 0x48 ^ 0xf0 };
    build_stripped(job, PIE,
                   "function main\n jmp resume\ndata: nop; nop\n"
                   "resume: addq $1, -8(%rsp); mov $0, %eax; mov $0, %ecx; mov $0, %edx; ret");
    rewrite(job, "");
    /* A second door, as at a return point of GHC's, which has a table before it. */
    uint64_t resume = named(job, "resume"), copy = copy_of(job, resume);
    uint64_t start = named(job, "main");
    for (uint64_t at = start; at < resume + 6; at++)
        flip_number(job, "out", at, 1, number_at(job, "in", at, 1) ^ number_at(job, "out", at, 1));
    flip_number(job, "out", resume, 5,
                number_at(job, "in", resume, 5) ^ (0xe9 | (copy - resume - 5) << 8));
    change_both_at(job, named(job, "data"), 2, NO_OPS ^ JB_PAST_ONE_BYTE);
    run(job, "rivet verify in out");

    /* But code does branch past a lock prefix. */
    flip_number(job, "in", resume, 1, MOV_TO_LOCK);
    flip_number(job, "out", copy, 1, MOV_TO_LOCK);
    assert_rejected(job, "", "to which something leads");
}

TEST(a_system_call_whose_address_can_be_seen_may_not_be_copied)
{
    build_stripped(job, PIE,
                   "function main\n mov $39, %eax; syscall\nafter: xor %eax, %eax\n"
                   "taker: lea global(%rip), %rdx; ret\n" IN_DATA("global: .quad 0"));
    rewrite(job, "");
    uint64_t copy = copy_of(job, named(job, "taker"));
    aim_lea(job, "taker", named(job, "after"));
    flip_number(job, "out", copy + 3, 4,
                number_at(job, "out", copy + 3, 4) ^ (named(job, "after") - (copy + 7)));
    assert_rejected(job, "", "code takes the address that follows it");
}

TEST(a_system_call_that_ends_its_function_may_not_be_copied)
{
    enum { UD2_TO_SYSCALL = (0x0b ^ 0x05) << 8 };
    build_from_assembly(job, "gcc",
                        "function restorer\n mov $15, %eax\nlast: ud2\n"
                        "function main\n mov $0, %eax; ret");
    rewrite(job, "");
    uint64_t last = address_of(job, "in", "last");
    flip_number(job, "out", copy_of(job, last), 2, UD2_TO_SYSCALL);
    change_both_at(job, last, 2, UD2_TO_SYSCALL);
    assert_rejected(job, "", "ends its function");
}

#define TWO_TAKERS                                                                   \
    "function main\nfirst: lea global(%rip), %rax\nsecond: lea global(%rip), %rdx\n" \
    " xor %eax, %eax; ret\n" IN_DATA("global: .quad 0")

TEST(nothing_may_be_copied_if_the_program_tests_the_end_of_its_code)
{
    build_stripped(job, PIE, "function work\n mov $1, %eax; ret\n" TWO_TAKERS);
    rewrite_all_but_main(job);
    Subject subject = open_subject(job);
    aim_lea(job, "first", section_range(image_section_named(&subject.input, ".fini")).end);
    assert_rejected(job, "", "takes the end of the program's code");
}

TEST(nothing_may_be_copied_out_of_a_section_whose_bounds_are_taken)
{
    build_stripped(job, PIE,
                   TWO_TAKERS "finish; .section .allocator, \"ax\"\n"
                              ".cfi_startproc; mov $1, %eax; ret; .cfi_endproc\n"
                              ".cfi_startproc");
    rewrite_all_but_main(job);
    Subject subject = open_subject(job);
    Range section = section_range(image_section_named(&subject.input, ".allocator"));
    run(job, "sed -i 's/[.]allocator/_allocator/' in out");
    aim_lea(job, "first", section.start);
    run(job, "rivet verify in out");
    aim_lea(job, "second", section.end);
    assert_rejected(job, "", "copied out of _allocator");
}

TEST(a_function_that_an_unaligned_table_describes_may_not_be_copied)
{
    build_stripped(job, PIE,
                   "function main\n mov $0, %eax\nsled: ret\n"
                   ".pushsection sleds, \"a\"; .byte 0\nsite: .quad 0, 0\n.popsection");
    rewrite(job, "");
    store_in_both(job, named(job, "site"), 8, named(job, "sled") - named(job, "site"));
    run(job, "rivet verify in out");
    store_in_both(job, named(job, "site") + 8, 8, named(job, "main") - (named(job, "site") + 8));
    assert_rejected(job, "", "a side table in sleds");
}

TEST(four_unaligned_addresses_of_places_in_a_function_are_a_side_table)
{
    enum { MOV_SIZE = 5, COUNT = 4 };
    build_stripped(job, FIXED,
                   "function main\n .rept 6; mov $0, %eax; .endr; ret\n" IN_DATA(
                       ".byte 0\nplaces: .quad 0, 0, 0, 0"));
    rewrite(job, "");
    for (uint64_t i = 0; i < COUNT; i++) {
        run(job, "rivet verify in out");
        store_in_both(job, named(job, "places") + 8 * i, 8,
                      named(job, "main") + MOV_SIZE * (i + 1));
    }
    assert_rejected(job, "", "a side table names the next instruction");
}

TEST(a_function_that_its_runtime_looks_up_may_not_be_copied)
{
    build_stripped(job, PIE,
                   "function main\n lea main(%rip), %rdi; xor %eax, %eax; ret\n"
                   ".pushsection .rodata\nmarker: .asciz \"JUST_BACKTRACE\"\n.popsection");
    rewrite(job, "");
    store_in_both(job, named(job, "marker"), 1, 'R');
    assert_rejected(job, "", "takes its function's address");
}

TEST(a_file_with_a_checksum_beside_it_may_not_change)
{
    build_stripped(job, PIE,
                   "function main\n mov $0, %eax; ret\n"
                   ".pushsection .rodata; .asciz \".chk\"; .popsection");
    rewrite(job, "");
    run(job, "touch in.chk");
    assert_rejected(job, "", "has its checksum in in.chk");
}

/* The old address of a section that has made room for the program headers. */
static uint64_t vacated_address(Job *job)
{
    Subject subject = open_subject(job);
    for (size_t i = 0; i < subject.input.section_count; i++) {
        const Section *old = &subject.input.sections[i];
        const Section *now = image_section_named(&subject.output, old->name);
        if (section_is_loaded(old) && now && now->header->sh_addr != old->header->sh_addr)
            return old->header->sh_addr;
    }
    fail();
    return 0;
}

TEST(no_operand_may_lead_to_where_a_section_was)
{
    build_stripped(job, FIXED,
                   "function work\n mov $1, %eax; ret\n"
                   "function main\n movzbl 1000(%rbx), %eax; ret");
    rewrite_all_but_main(job);
    store_in_both(job, named(job, "main") + 3, 4, vacated_address(job));
    assert_rejected(job, "", "whose section has moved");
}

TEST(the_loader_may_not_write_to_where_a_section_was)
{
    build_stripped(job, PIE, "function main\n mov $0, %eax; ret");
    rewrite(job, "");
    uint64_t place = vacated_address(job);
    Subject subject = open_subject(job);
    const Image *images[] = {&subject.input, &subject.output};
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        const Section *table = image_section_named(images[i], ".rela.dyn");
        flip_number(job, i ? "out" : "in", table->header->sh_addr, 8,
                    section_relocations(table).items->r_offset ^ place);
    }
    assert_rejected(job, "", "the loader writes here");
}

TEST(a_personality_routine_is_known_by_what_its_pointer_holds)
{
    build_subject(job, "g++ -O2 -fno-pie -no-pie -mcmodel=large");
    Subject subject = rewrite_subject(job, WHOLE);
    const Section *frames = image_section_named(&subject.input, ".eh_frame");
    const uint8_t *augmentation = memmem(frames->bytes.data, frames->bytes.size, "zPLR", 5);
    assert_non_null(augmentation);
    enum { PERSONALITY = sizeof "zPLR" + 5 }; /* past factors, column, size and encoding */
    assert_int_equal(augmentation[PERSONALITY - 1], 0);
    flip_number(job, "in",
                frames->header->sh_addr + (uint64_t)(augmentation - frames->bytes.data)
                    + PERSONALITY,
                1, 16);
    assert_rejected(job, "", "the personality routine is");
}

TEST(a_case_may_not_pass_the_entry_of_a_function_whose_address_is_taken)
{
    build_stripped(job, PIE,
                   "function hooked\n mov $1, %ecx; cmp $1, %ecx; ja done; lea cases(%rip), %rdx\n"
                   " movslq (%rdx,%rcx,4), %rax; add %rdx, %rax; jmp *%rax\n"
                   "done: mov $0, %eax; ret\nfunction main\n call hooked; ret\n"
                   ".pushsection .rodata; .p2align 2\ncases: .long done - cases, done - cases\n"
                   ".popsection\n" IN_DATA(".quad hooked"));
    rewrite(job, "");
    uint64_t cases = named(job, "cases"), entry = named(job, "hooked");
    flip_number(job, "in", cases, 4, number_at(job, "in", cases, 4) ^ (entry - cases));
    flip_number(job, "out", cases, 4,
                number_at(job, "out", cases, 4) ^ (copy_of(job, entry) - cases));
    assert_rejected(job, "", "a call or a case goes straight to this function's copy");
}

TEST(a_far_jump_may_lead_only_to_a_stub)
{
    const uint64_t jump = 0x14000000, add_x16 = 0x91000210;
    build_from_assembly(job, AARCH64_GCC,
                        "function main\n b getpid\nfunction other\n ret\n.lcomm gap, 200 << 20");
    rewrite(job, "--only main");
    /* `other` is the next instruction, and in the page of the stub. */
    uint64_t add = address_of(job, "out", "main") + 4, other = address_of(job, "in", "other");
    store_in_both(job, address_of(job, "in", "main"), 4, jump | 1);
    flip_number(job, "out", add, 4, number_at(job, "out", add, 4) ^ (add_x16 | other % 4096 << 10));
    assert_rejected(job, "", "a far jump destroys a register");
}

TEST(rising_numbers_are_no_table_when_read_from_a_byte_too_early)
{
    build_stripped(job, FIXED,
                   ".p2align 8\nfunction main\n .rept 640; xor %eax, %eax; .endr; ret\n" IN_DATA(
                       ".quad 0\nnumbers: .quad 0, 0, 0, 0, 0"));
    rewrite(job, "");
    for (uint64_t i = 0; i < 4; i++)
        store_in_both(job, named(job, "numbers") + 8 * i, 8, named(job, "main") / 256 + i + 1);
    assert_contains(run(job, "rivet verify in out"), "verified");
}

TEST(a_call_that_extends_a_split_stack_may_not_be_copied)
{
    enum { OPCODE = 1, R10_TO_R11 = 1 };
    build_stripped(job, PIE,
                   "function more\n ret\n"
                   "function main\n mov $1, %eax\nsize: mov $8, %r10d; call more; ret");
    rewrite(job, "");
    uint64_t size = named(job, "size");
    flip_number(job, "out", copy_of(job, size) + OPCODE, 1, R10_TO_R11);
    change_both_at(job, size + OPCODE, 1, R10_TO_R11);
    assert_rejected(job, "", "extends a split stack");
}

RUN_CASES(CASE(a_function_that_its_runtime_looks_up_may_not_be_copied),
          CASE(a_file_with_a_checksum_beside_it_may_not_change),
          CASE(four_unaligned_addresses_of_places_in_a_function_are_a_side_table),
          CASE(no_byte_of_an_own_table_or_of_its_read_may_change),
          CASE(a_plain_function_may_move_only_on_request),
          CASE(a_virtual_function_may_move_only_if_its_vtable_has_a_symbol),
          CASE(a_call_may_not_pass_the_entry_of_a_function_whose_address_is_taken),
          CASE(a_table_of_labels_may_not_change),
          CASE(a_function_that_gives_out_its_labels_may_not_be_copied),
          CASE(a_door_covers_several_instructions_only_at_a_proved_entry),
          CASE(a_door_may_not_cover_a_case_of_another_function_s_switch),
          CASE(data_that_reads_as_a_branch_into_an_instruction_is_no_entry),
          CASE(a_system_call_whose_address_can_be_seen_may_not_be_copied),
          CASE(a_system_call_that_ends_its_function_may_not_be_copied),
          CASE(nothing_may_be_copied_if_the_program_tests_the_end_of_its_code),
          CASE(nothing_may_be_copied_out_of_a_section_whose_bounds_are_taken),
          CASE(a_function_that_an_unaligned_table_describes_may_not_be_copied),
          CASE(no_operand_may_lead_to_where_a_section_was),
          CASE(the_loader_may_not_write_to_where_a_section_was),
          CASE(a_personality_routine_is_known_by_what_its_pointer_holds),
          CASE(a_case_may_not_pass_the_entry_of_a_function_whose_address_is_taken),
          CASE(a_far_jump_may_lead_only_to_a_stub),
          CASE(rising_numbers_are_no_table_when_read_from_a_byte_too_early),
          CASE(a_call_that_extends_a_split_stack_may_not_be_copied))
