/* What the files behind profile_count share. */
#ifndef RIVET_COUNTS_CENSUS_H
#define RIVET_COUNTS_CENSUS_H

#include "counts/counts.h"

typedef VEC(CallCount) CallCountVec;

/* How often the rest of the program enters a function, and in which ways. */
typedef struct {
    uint64_t direct;       /* calls from other functions */
    uint64_t through_stub; /* the same, by way of the PLT */
    uint64_t unexplained;  /* entries from outside, or from code that the profile does not cover */
    uint32_t unprofiled_sites; /* calls to it in such code */
    uint32_t stub_callee;      /* for a stub, the function that it leads to; else NO_INDEX */
    bool is_named;             /* the profile has something for it */
} Traffic;

typedef struct {
    const Program *program;
    const Profile *profile;
    unsigned shift;       /* counts are divided by two to this power */
    Traffic *traffic;     /* by function index */
    VEC(Sample) arrivals; /* transfers from other bodies to the middle of a function, sorted */
} CountContext;

static inline uint64_t scaled_count(const CountContext *counting, uint64_t count)
{
    return count ? MAX(count >> counting->shift, 1) : 0;
}

/* The function of a part. */
static inline uint32_t whole_function(const Program *program, uint32_t part)
{
    return program->functions[part].parent == NO_INDEX ? part : program->functions[part].parent;
}

/* As CallCount.callee. */
uint32_t counting_callee(const CountContext *counting, uint64_t target);

/* Whether an instruction is a direct call, or a direct jump or branch out of its body. */
bool leaves_directly(const Body *body, const Block *block, const Insn *insn);

void sort_calls(CallCountVec *calls, Arena *scratch);

/* Adds the direct calls that blocks with counts must have made and that `calls`, which is sorted by
 * instruction, lacks; and stores them all. */
void complete_calls(const CountContext *counting, const Body *body, const CallCountVec *calls,
                    BodyCounts *counts, Worker *worker);

/* Each fills in the zeroed counts of a body, but for `instructions`. */
void count_transfers(const CountContext *counting, const Body *body, BodyCounts *counts,
                     Worker *worker);
void count_samples(const CountContext *counting, const Body *body, BodyCounts *counts,
                   Worker *worker);

/* For a body that has only `entries`: one that the sampler missed, and one that the tool that made
 * the profile could not look into. */
void guess_unsampled(const CountContext *counting, const Body *body, BodyCounts *counts,
                     Worker *worker);
void guess_unprofiled(const CountContext *counting, const Body *body, BodyCounts *counts,
                      Worker *worker);

/* How often an unseen function must be called to be worth bringing along. */
uint64_t least_worthwhile_entries(const CountContext *counting);

#endif
