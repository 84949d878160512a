/* Each test makes one mistake that a rewriter could make, and reads what verify says of it. */
#include "subject.h"

#include <inttypes.h>

#define AT "at 0x%" PRIx64

static Subject small_subject(Job *job)
{
    write_text(job, "in.c",
               "#define KEPT __attribute__((noipa))\n"
               "KEPT long add(long x) { return x + 0x1234; }\n"
               "KEPT long sign(long x) { if (x < 0) { x = add(x); x = add(x) * 3; } return x; }\n"
               "KEPT long spare(long x) { return x * 77; }\n"
               "long (*table[])(long) = {add, sign};\n"
               "KEPT long pick(long x) { switch (x) { case 0: return add(1) + 1;\n"
               "  case 1: return sign(x) * 2; case 2: return add(x) - 3; case 3: return x;\n"
               "  case 4: return spare(x) ^ 5; case 5: return add(9) / 7; } return 0; }\n"
               "const char greeting[] = \"hello\";\n"
               "int main(int count, char **) { return table[count & 1] == add && pick(count); }\n");
    run(job, "gcc -O2 -fPIE -pie -Wl,--emit-relocs,--build-id in.c -o in");
    return rewrite_subject(job, WHOLE " --move-addresses");
}

static const Elf64_Sym *symbol_of(const Image *image, const char *name)
{
    VEC_EACH (symbol, &image->symtab)
        if (strcmp(symbol_name(&image->symtab, symbol), name) == 0)
            return symbol;
    fail_msg("%s has no symbol %s", image->path, name);
    return NULL;
}

static const uint8_t *bytes_at(const Image *image, uint64_t address)
{
    return image_bytes_from(image, address).data;
}

/* The address of the first bytes from a symbol on that are `wanted`. */
static uint64_t find_bytes(const Image *image, const char *name, const char *wanted)
{
    uint64_t start = symbol_of(image, name)->st_value;
    Bytes bytes = image_bytes_from(image, start);
    const uint8_t *found = memmem(bytes.data, bytes.size, wanted, strlen(wanted));
    assert_non_null(found);
    return start + (uint64_t)(found - bytes.data);
}

/* Writes the file again as `bad`, with a number stored over a part of it. */
static void damage(Job *job, const Image *image, const void *place, size_t size, uint64_t value)
{
    Bytes file = image->file->bytes;
    uint8_t *copy = arena_copy(job->arena, file.data, file.size, 1);
    store_le(copy + image_offset_of(image, place), size, value);
    assert_true(write_whole_file("bad", (Bytes){copy, file.size}, job));
}

static const char *complaint(Job *job, const char *files)
{
    Finished finished = shell(job, "rivet verify %s 2>&1", files);
    assert_int_equal(finished.status, 1);
    return finished.out;
}

static const char *complaint_after(Job *job, const Subject *subject, const void *place, size_t size,
                                   uint64_t value)
{
    damage(job, &subject->output, place, size, value);
    return complaint(job, "in bad");
}

TEST(changed_operand_is_named_with_its_original)
{
    Subject subject = small_subject(job);
    uint64_t constant = find_bytes(&subject.output, "add", "\x34\x12");
    const char *said = complaint_after(job, &subject, bytes_at(&subject.output, constant), 1, 0x35);
    assert_contains(said, arena_format(job->arena,
                                       AT " (the copy of add+0x0): `leaq 0x1235(%%rdi), %%rax` "
                                          "is in the place of `leaq 0x1234(%%rdi), %%rax` " AT,
                                       symbol_of(&subject.output, "add")->st_value,
                                       symbol_of(&subject.input, "add")->st_value));

    const char *json = shell(job, "rivet verify in bad --json").out;
    assert_int_equal(json_field(json, "difference_count"), 1);
    assert_contains(json, "\"place\":\"the copy of add+0x0\"");
}

TEST(branch_inverted_without_its_successors_is_rejected)
{
    Subject subject = small_subject(job);
    const uint8_t *branch = bytes_at(&subject.output, find_bytes(&subject.output, "sign", "\x78"));
    assert_contains(complaint_after(job, &subject, branch, 1, 0x79), "is in the place of `js");
}

TEST(door_to_another_function_or_to_itself_is_rejected)
{
    Subject subject = small_subject(job);
    uint64_t door = symbol_of(&subject.input, "add")->st_value;
    const uint8_t *bytes = bytes_at(&subject.output, door);
    assert_int_equal(bytes[0], 0xe9);
    uint64_t targets[] = {symbol_of(&subject.output, "sign")->st_value, door};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        assert_contains(complaint_after(job, &subject, bytes + 1, 4, targets[i] - (door + 5)),
                        "(add+0x0): `leaq 0x1234(%rdi), %rax` has become `jmp");
}

TEST(door_over_an_entry_is_rejected)
{
    Subject subject = small_subject(job);
    uint64_t inside = symbol_of(&subject.input, "sign")->st_value + 3;
    damage(job, &subject.input, &symbol_of(&subject.input, "spare")->st_value, 8, inside);
    assert_contains(complaint(job, "bad out"),
                    arena_format(job->arena, "the jump to the copy covers 0x%" PRIx64, inside));
}

static const Elf64_Rela *relocation_of_table(const Subject *subject)
{
    RelocationTable table = section_relocations(image_section_named(&subject->output, ".rela.dyn"));
    VEC_EACH (rela, &table)
        if (rela->r_offset == symbol_of(&subject->input, "table")->st_value)
            return rela;
    fail();
    return NULL;
}

TEST(pointer_that_stays_behind_is_rejected)
{
    Subject subject = small_subject(job);
    const Elf64_Rela *rela = relocation_of_table(&subject);
    uint64_t original = symbol_of(&subject.input, "add")->st_value;
    assert_int_equal(rela->r_addend, symbol_of(&subject.output, "add")->st_value);
    assert_contains(complaint_after(job, &subject, &rela->r_addend, 8, original),
                    arena_format(job->arena, "the address 0x%" PRIx64 " is ", original));
}

TEST(table_entry_for_another_case_is_rejected)
{
    Subject subject = small_subject(job);
    RelocationTable entries =
        section_relocations(image_section_named(&subject.input, ".rela.rodata"));
    const uint8_t *table = bytes_at(&subject.output, entries.items[0].r_offset);
    assert_contains(complaint_after(job, &subject, table, 4, load_le(table + 4, 4)),
                    "an entry of the table at");
}

TEST(changed_data_is_rejected)
{
    Subject subject = small_subject(job);
    const uint8_t *text =
        bytes_at(&subject.output, symbol_of(&subject.input, "greeting")->st_value);
    assert_contains(complaint_after(job, &subject, text + 1, 1, 'a'),
                    "(greeting+0x1): the byte 0x65 has become 0x61");
}

TEST(wrong_frame_size_is_shown_as_rules)
{
    Subject subject = small_subject(job);
    Bytes frames = image_section_named(&subject.output, ".eh_frame")->bytes;
    const uint8_t *last = frames.data + frames.size - 2;
    while (memcmp(last, "\x0e\x10", 2) != 0) /* DW_CFA_def_cfa_offset 16 */
        last--;
    const char *said = complaint_after(job, &subject, last + 1, 1, 24);
    assert_contains(said, "the unwind rules are `cfa=r7+24 ");
    assert_contains(said, "but `cfa=r7+16 ");
}

TEST(headers_that_load_it_otherwise_are_rejected)
{
    Subject subject = small_subject(job);
    const Image *output = &subject.output;
    const Elf64_Phdr *code = output->segments + output->segment_count - 1;
    while (code->p_type != PT_LOAD || !(code->p_flags & PF_X))
        code--;
    assert_contains(complaint_after(job, &subject, &code->p_flags, 4, PF_R | PF_W | PF_X),
                    "nor a valid addition");
    const Elf64_Phdr *relro = image_segment_of_type(output, PT_GNU_RELRO);
    assert_contains(complaint_after(job, &subject, &relro->p_memsz, 8, 0),
                    "is gone or has changed");
    const Elf64_Dyn *tag = image_dynamic_entry(output, DT_SYMTAB);
    assert_contains(complaint_after(job, &subject, &tag->d_un, 8, tag->d_un.d_ptr + 24),
                    "does not lead to .dynsym");
    uint64_t elsewhere = symbol_of(output, "main")->st_value;
    assert_contains(complaint_after(job, &subject, &output->header->e_entry, 8, elsewhere),
                    "the entry point does not stand for");
}

TEST(files_that_are_no_pair_are_refused_with_the_reason)
{
    small_subject(job);
    run(job,
        "gcc -O1 -Wl,--emit-relocs,--build-id in.c -o other && rivet instrument in -o counting");
    assert_contains(complaint(job, "out in"), "give the original first");
    assert_contains(complaint(job, "in in"), "give a file that rivet wrote");
    assert_contains(complaint(job, "other out"), "another build-id");
    assert_contains(complaint(job, "in counting"), "counting is instrumented");
    assert_contains(complaint(job, "in in.c"), "not an ELF file");
    assert_contains(complaint(job, "in absent"), "cannot read absent");
    assert_int_equal(shell(job, "rivet verify in").status, 2);
}

RUN_CASES(CASE(changed_operand_is_named_with_its_original),
          CASE(branch_inverted_without_its_successors_is_rejected),
          CASE(door_to_another_function_or_to_itself_is_rejected),
          CASE(door_over_an_entry_is_rejected), CASE(pointer_that_stays_behind_is_rejected),
          CASE(table_entry_for_another_case_is_rejected), CASE(changed_data_is_rejected),
          CASE(wrong_frame_size_is_shown_as_rules),
          CASE(headers_that_load_it_otherwise_are_rejected),
          CASE(files_that_are_no_pair_are_refused_with_the_reason))
