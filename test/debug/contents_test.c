#include "debug/contents.h"

#include "harness/harness.h"

#include <zlib.h>

static Bytes random_bytes(Job *job, uint64_t *seed, size_t size)
{
    uint8_t *bytes = ARENA_NEW(job->arena, uint8_t, size);
    uint64_t alphabet = 1 + random_next(seed) % 256;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(random_next(seed) % alphabet);
    return (Bytes){bytes, size};
}

static Bytes compressed_section(Job *job, Bytes plain, int level)
{
    uLongf size = compressBound(plain.size);
    uint8_t *stored = ARENA_NEW(job->arena, uint8_t, sizeof(Elf64_Chdr) + size);
    memcpy(stored, &(Elf64_Chdr){ELFCOMPRESS_ZLIB, 0, plain.size, 1}, sizeof(Elf64_Chdr));
    assert_int_equal(compress2(stored + sizeof(Elf64_Chdr), &size, plain.data, plain.size, level),
                     Z_OK);
    return (Bytes){stored, sizeof(Elf64_Chdr) + size};
}

static bool read_stored(Job *job, Bytes stored, Contents *contents)
{
    const Elf64_Shdr header = {.sh_flags = SHF_COMPRESSED};
    return contents_read(&(Section){&header, ".debug_info", stored}, job->arena, contents);
}

/* The levels and sizes give stored, fixed and dynamic blocks that end at every bit. */
TEST(zlib_stream_is_extended_wherever_it_ends)
{
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        Bytes old = random_bytes(job, &seed, random_next(&seed) % (round % 7 ? 300 : 100000));
        Bytes added = random_bytes(job, &seed, 1 + random_next(&seed) % 3000);
        Contents contents;
        assert_true(read_stored(job, compressed_section(job, old, round % 10), &contents));
        Bytes stored = contents_extend(&contents, added, job->arena);

        uLongf size = load_le(stored.data + offsetof(Elf64_Chdr, ch_size), 8);
        uLong packed_size = stored.size - sizeof(Elf64_Chdr);
        uint8_t *plain = ARENA_NEW(job->arena, uint8_t, size);
        assert_int_equal(uncompress2(plain, &size, stored.data + sizeof(Elf64_Chdr), &packed_size),
                         Z_OK);
        assert_int_equal(packed_size, stored.size - sizeof(Elf64_Chdr));
        assert_int_equal(size, old.size + added.size);
        assert_memory_equal(plain, old.data, old.size);
        assert_memory_equal(plain + old.size, added.data, added.size);
    }
}

TEST(truncated_stream_and_false_size_are_refused)
{
    uint64_t seed = 2;
    Bytes stored = compressed_section(job, random_bytes(job, &seed, 200), 6);
    Contents contents;
    for (size_t size = 0; size < stored.size; size++)
        assert_false(read_stored(job, (Bytes){stored.data, size}, &contents));
    uint8_t *lying = arena_copy(job->arena, stored.data, stored.size, 1);
    const uint64_t sizes[] = {0, 199, 201, UINT64_C(1) << 50};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        store_le(lying + offsetof(Elf64_Chdr, ch_size), 8, sizes[i]);
        assert_false(read_stored(job, (Bytes){lying, stored.size}, &contents));
    }
}

RUN_CASES(CASE(zlib_stream_is_extended_wherever_it_ends),
          CASE(truncated_stream_and_false_size_are_refused))
