/* A short, seeded run of the fuzz target, and what longer runs have found. */
#include "binary_target.h"
#include "harness/harness.h"

static Bytes read_copy(Job *job, const char *path)
{
    const InputFile *file = input_open(path, job);
    assert_non_null(file);
    return (Bytes){arena_copy(job->arena, file->bytes.data, file->bytes.size, 1), file->bytes.size};
}

/* Changes a few bytes of one section, or of the headers. Returns how many results were accepted. */
static size_t count_accepted_mutants(Job *job, const char *path, size_t count)
{
    Image image;
    assert_true(image_open(path, &image, job));
    Bytes whole = image.file->bytes, mutant = read_copy(job, path);
    assert_true(fuzz_binary(mutant));
    size_t accepted = 0;
    for (uint64_t seed = 1; count--;) {
        uint8_t *bytes = memcpy((void *)mutant.data, whole.data, whole.size);
        Bytes part = image.sections[random_next(&seed) % image.section_count].bytes;
        if (!part.size)
            part = (Bytes){whole.data + image.header->e_shoff,
                           image.section_count * sizeof(Elf64_Shdr)};
        for (uint64_t changes = 1 + random_next(&seed) % 3; changes--;)
            bytes[image_offset_of(&image, part.data) + random_next(&seed) % part.size] =
                (uint8_t)random_next(&seed);
        accepted += fuzz_binary(mutant);
    }
    return accepted;
}

TEST(damaged_binaries_are_read_or_refused)
{
    enum { MUTANTS = 200 };
    char *names = (char *)run(job, "$SOURCE/test/fuzz/binary_seeds.sh . && ls");
    for (const char *name = strtok(names, "\n"); name; name = strtok(NULL, "\n"))
        assert_in_range(count_accepted_mutants(job, name, MUTANTS), 1, MUTANTS - 1);
}

RUN_CASES(CASE(damaged_binaries_are_read_or_refused))
