#include "rewriting.h"

#include "elf/image.h"

#include <stdlib.h>

static const char PRELUDE[] = ".macro finish\n"
                              "  .ifdef started\n"
                              "    9: .cfi_endproc\n"
                              "  .endif\n"
                              ".endm\n"
                              ".macro function name\n"
                              "  finish\n"
                              "  .set started, 1\n"
                              "  .globl \\name\n"
                              "  .type \\name, %function\n"
                              "  .size \\name, 9f - \\name\n"
                              "  \\name: .cfi_startproc\n"
                              ".endm\n";

void write_assembly(Job *job, const char *text)
{
    write_text(job, "in.s", arena_format(job->arena, "%s%s\nfinish\n", PRELUDE, text));
}

void build_from_assembly(Job *job, const char *compiler, const char *text)
{
    write_assembly(job, text);
    run(job, "%s -Wl,--emit-relocs,-z,noexecstack in.s -o in", compiler);
}

void build_from_c(Job *job, const char *compiler, const char *text)
{
    write_text(job, "in.c", text);
    run(job, "%s -O2 -Wl,--emit-relocs in.c -o in", compiler);
}

const char *optimize_trained(Job *job, const char *runner, const char *options)
{
    const char *expected = run(job, "%s ./in", runner);
    assert_string_equal(run(job,
                            "rm -f counts; rivet instrument in -o counting --profile-path counts "
                            "--quiet && %s ./counting",
                            runner),
                        expected);
    const char *json = run(job, "rivet optimize in -p counts -o out --verify --json %s", options);
    assert_string_equal(run(job, "%s ./out", runner), expected);
    return json;
}

const char *listing_of(Job *job, const char *file, const char *function)
{
    return run(job,
               "llvm-objdump-19 --disassemble-symbols=%s --no-show-raw-insn --no-leading-addr %s |"
               "sed -n 's/^ *\\t//p' | tr '\\t' ' '",
               function, file);
}

uint64_t address_of(Job *job, const char *file, const char *symbol)
{
    return strtoull(run(job, "llvm-nm-19 %s | grep -x '.* %s'", file, symbol), NULL, 16);
}

void flip_bits(Job *job, const char *file, const char *copy, uint64_t address, uint8_t bits)
{
    Image image;
    assert_true(image_open(file, &image, job));
    Bytes whole = image.file->bytes;
    uint8_t *changed = arena_copy(job->arena, whole.data, whole.size, 1);
    changed[image_offset_of(&image, image_bytes_from(&image, address).data)] ^= bits;
    assert_true(write_whole_file(copy, (Bytes){changed, whole.size}, job));
}
