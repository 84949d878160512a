#include "harness/counted.h"

#include "harness/rewriting.h"
#include "support/sort.h"

Counted *counted_build(Job *job, const char *flags, const char *assembly)
{
    Counted *counted = ARENA_NEW(job->arena, Counted, 1);
    counted->job = job;
    write_assembly(job, assembly);
    run(job, "gcc -nostdlib -Wl,-e,0,-q,-z,noexecstack %s in.s -o code", flags);
    assert_true(image_open("code", &counted->image, job));
    assert_true(program_discover(&counted->image, &counted->program, job));
    assert_true(program_find_references(&counted->program, job));
    bool *all = ARENA_NEW(job->arena, bool, counted->program.function_count);
    memset(all, true, counted->program.function_count);
    program_lift(&counted->program, all, &counted->whole, job);
    return counted;
}

uint32_t counted_function(const Counted *counted, const char *name)
{
    uint32_t index = 0;
    while (index < counted->program.function_count
           && strcmp(counted->program.functions[index].name, name) != 0)
        index++;
    assert_true(index < counted->program.function_count);
    return index;
}

static const Body *body_with_block(const Counted *counted, const char *name, uint32_t block)
{
    const Body *body = counted->whole.of_function[counted_function(counted, name)];
    assert_true(block < body->block_count);
    return body;
}

uint64_t counted_start(const Counted *counted, const char *name, uint32_t block)
{
    return body_with_block(counted, name, block)->blocks[block].address;
}

uint64_t counted_last(const Counted *counted, const char *name, uint32_t block)
{
    const Body *body = body_with_block(counted, name, block);
    return block_last_insn(body, &body->blocks[block])->address;
}

void counted_transfer(Counted *counted, uint64_t from, uint64_t to, uint64_t count)
{
    VEC_PUSH(counted->job->arena, &counted->profile.transfers, (Transfer){from, to, count, 0});
}

void counted_edge(Counted *counted, const char *name, uint32_t from, uint32_t to, uint64_t count)
{
    counted_transfer(counted, counted_last(counted, name, from), counted_start(counted, name, to),
                     count);
}

void counted_samples(Counted *counted, const char *name, uint32_t block, uint64_t count)
{
    const Body *body = body_with_block(counted, name, block);
    const Insn *insns = &body->insns[body->blocks[block].first_insn];
    for (uint32_t i = 0; i < body->blocks[block].insn_count; i++)
        VEC_PUSH(counted->job->arena, &counted->profile.samples, (Sample){insns[i].address, count});
    counted->profile.is_sampled = true;
}

void counted_count(Counted *counted)
{
    Profile *profile = &counted->profile;
    Arena *arena = counted->job->arena;
    SORT_BY(arena, profile->transfers.items, profile->transfers.count, to);
    SORT_BY(arena, profile->transfers.items, profile->transfers.count, from);
    SORT_BY(arena, profile->samples.items, profile->samples.count, address);
    counted->bodies = (Bodies){0};
    profile_count(&counted->program, profile, &counted->bodies, &counted->counts, counted->job);
}

const BodyCounts *counted_counts(const Counted *counted, const char *name)
{
    return counted->counts.of_function[counted_function(counted, name)];
}
