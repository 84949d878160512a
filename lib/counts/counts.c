#include "counts/census.h"
#include "elf/linkage.h"
#include "support/parallel.h"
#include "support/sort.h"

/* Counts are scaled down until their sum fits this many bits, so that sums of counts times sizes
 * cannot overflow. */
enum { TRANSFER_BITS = 38, SAMPLE_BITS = 24 };

/* The blocks that make up this share of the execution are hot. */
static const double HOT_SHARE = 0.99;

/* A callee that the profile does not show must have run if its caller did. Such callees are
 * followed this many calls deep, since each level is a guess made from the one before. */
enum { MAX_CALLEE_DEPTH = 4 };

typedef void CountBody(const CountContext *counting, const Body *body, BodyCounts *counts,
                       Worker *worker);

typedef struct {
    CountContext counting;
    Bodies *bodies;
    BodyCounts **of_function; /* only for whole functions */
    bool *wanted;             /* by function index */
    IndexVec batch;           /* the functions that are being counted */
    CountBody *count_body;
    Job *job;
} Census;

static unsigned choose_shift(const Profile *profile)
{
    double total = 0;
    VEC_EACH (transfer, &profile->transfers)
        total += (double)transfer->count;
    for (size_t i = 0; i < profile->samples.count && !profile->transfers.count; i++)
        total += (double)profile->samples.items[i].count;
    double limit =
        (double)(UINT64_C(1) << (profile->transfers.count ? TRANSFER_BITS : SAMPLE_BITS));
    unsigned shift = 0;
    while (shift < 63 && total / (double)(UINT64_C(1) << shift) > limit)
        shift++;
    return shift;
}

static void follow_stubs(const Program *program, Traffic *traffic)
{
    for (size_t i = 0; i < program->function_count; i++) {
        const Function *stub = &program->functions[i];
        uint64_t own = stub->pin == PIN_STUB ? program_stub_callee(program, stub->address) : 0;
        traffic[i].stub_callee = own ? program_function_at(program, own) : NO_INDEX;
    }
}

/* Notes that the profile names the function at an address, and returns the whole of it. */
static uint32_t name_function_at(CountContext *counting, uint64_t address)
{
    uint32_t part = program_function_at(counting->program, address);
    if (part == NO_INDEX)
        return NO_INDEX;
    uint32_t function = whole_function(counting->program, part);
    counting->traffic[function].is_named = true;
    return function;
}

static void survey_transfer(CountContext *counting, const Transfer *transfer, Arena *arena)
{
    uint32_t from = name_function_at(counting, transfer->from);
    uint32_t to = name_function_at(counting, transfer->to);
    if (to == NO_INDEX || to == from)
        return;
    Traffic *traffic = counting->traffic;
    uint64_t count = scaled_count(counting, transfer->count);
    if (transfer->to != counting->program->functions[to].address) {
        VEC_PUSH(arena, &counting->arrivals, (Sample){transfer->to, count});
    } else if (from == NO_INDEX) {
        traffic[to].unexplained += count;
    } else if (traffic[from].stub_callee != to) {
        traffic[to].direct += count;
        uint32_t callee = traffic[to].stub_callee;
        if (callee != NO_INDEX) {
            traffic[callee].through_stub += count;
            traffic[callee].is_named = true;
        }
    }
}

static void survey(CountContext *counting, Arena *arena)
{
    const Profile *profile = counting->profile;
    VEC_EACH (transfer, &profile->transfers)
        if (transfer->count)
            survey_transfer(counting, transfer, arena);
    SORT_BY(arena, counting->arrivals.items, counting->arrivals.count, address);
    if (profile->transfers.count)
        return;
    VEC_EACH (sample, &profile->samples)
        name_function_at(counting, sample->address);
    VEC_EACH (call, &profile->chain_calls)
        name_function_at(counting, call->return_address - 1);
}

static void allocate_counts(const Body *body, BodyCounts *counts, Arena *arena)
{
    if (counts->blocks)
        return;
    counts->blocks = ARENA_NEW(arena, uint64_t, body->block_count);
    counts->edges = ARENA_NEW(arena, uint64_t, body->edge_count);
    counts->observed = ARENA_NEW(arena, bool, body->block_count);
}

static void count_one(void *context, size_t index, Worker *worker)
{
    const Census *census = context;
    uint32_t function = census->batch.items[index];
    const Body *body = census->bodies->of_function[function];
    BodyCounts *counts = census->of_function[function];
    allocate_counts(body, counts, &worker->arena);
    if (body->entry >= body->block_count)
        return;
    census->count_body(&census->counting, body, counts, worker);
    double instructions = 0;
    for (uint32_t i = 0; i < body->block_count; i++)
        instructions += (double)counts->blocks[i] * body->blocks[i].insn_count;
    counts->instructions = (uint64_t)MIN(instructions, 0x1p56);
}

static void add_to_batch(Census *census, uint32_t function)
{
    census->wanted[function] = true;
    if (!census->of_function[function])
        census->of_function[function] = ARENA_NEW(census->job->arena, BodyCounts, 1);
    VEC_PUSH(census->job->arena, &census->batch, function);
}

static void count_batch(Census *census, CountBody *count_body)
{
    program_lift(census->counting.program, census->wanted, census->bodies, census->job);
    census->count_body = count_body;
    parallel_for(census->job, census->batch.count, count_one, census);
}

static IndexVec take_batch(Census *census)
{
    IndexVec batch = census->batch;
    census->batch = (IndexVec){0};
    return batch;
}

static void batch_unprofiled_bodies(Census *census, IndexVec counted)
{
    VEC_EACH (function, &counted) {
        if (!census->of_function[*function]->is_guessed)
            continue;
        add_to_batch(census, *function);
        const Body *body = census->bodies->of_function[*function];
        for (const Insn *insn = body->insns; insn < body->insns + body->insn_count; insn++) {
            uint32_t callee = insn->flow == FLOW_CALL
                                  ? counting_callee(&census->counting, insn_target(insn))
                                  : NO_INDEX;
            if (callee != NO_INDEX)
                census->counting.traffic[callee].unprofiled_sites++;
        }
    }
}

static void batch_unseen_callees(Census *census, IndexVec callers)
{
    const CountContext *counting = &census->counting;
    IndexVec called = {0};
    VEC_EACH (caller, &callers) {
        const BodyCounts *counts = census->of_function[*caller];
        for (uint32_t i = 0; i < counts->call_count; i++) {
            const CallCount *call = &counts->calls[i];
            if (call->callee == NO_INDEX || census->wanted[call->callee]
                || counting->program->functions[call->callee].parent != NO_INDEX)
                continue;
            counting->traffic[call->callee].direct += call->count;
            VEC_PUSH(census->job->arena, &called, call->callee);
        }
    }
    VEC_EACH (callee, &called) {
        uint64_t entries = counting->traffic[*callee].direct;
        if (census->wanted[*callee] || entries < least_worthwhile_entries(counting))
            continue;
        add_to_batch(census, *callee);
        census->of_function[*callee]->entries = entries;
        census->of_function[*callee]->is_guessed = true;
    }
}

/* The least count of the blocks that make up HOT_SHARE of the execution, as a power of two. */
static uint64_t least_hot_count(const Bodies *bodies, const Counts *counts)
{
    double by_magnitude[64] = {0}, total = 0;
    for (size_t index = 0; index < bodies->all.count; index++) {
        const Body *body = bodies->all.items[index];
        for (uint32_t i = 0; i < body->block_count; i++) {
            uint64_t count = counts->of_body[index].blocks[i];
            double instructions = (double)count * body->blocks[i].insn_count;
            by_magnitude[63 - __builtin_clzll(count | 1)] += instructions;
            total += instructions;
        }
    }
    unsigned magnitude = 0;
    for (double cold = by_magnitude[0]; cold < (1 - HOT_SHARE) * total;)
        cold += by_magnitude[++magnitude];
    return UINT64_C(1) << magnitude;
}

static void collect(const Census *census, Counts *counts)
{
    const Program *program = census->counting.program;
    Arena *arena = census->job->arena;
    counts->of_body = ARENA_NEW(arena, BodyCounts, census->bodies->all.count);
    counts->of_function = census->of_function;
    for (size_t i = 0; i < census->bodies->all.count; i++) {
        const Body *body = census->bodies->all.items[i];
        if (counts->of_function[body->function])
            counts->of_body[i] = *counts->of_function[body->function];
        allocate_counts(body, &counts->of_body[i], arena);
        for (uint32_t part = body->function; part != NO_INDEX;
             part = program->functions[part].next_part)
            counts->of_function[part] = &counts->of_body[i];
    }
}

void profile_count(const Program *program, const Profile *profile, Bodies *bodies, Counts *counts,
                   Job *job)
{
    size_t function_count = program->function_count;
    Census census = {.counting = {.program = program,
                                  .profile = profile,
                                  .shift = choose_shift(profile),
                                  .traffic = ARENA_NEW(job->arena, Traffic, function_count)},
                     .bodies = bodies,
                     .of_function = ARENA_NEW(job->arena, BodyCounts *, function_count),
                     .wanted = ARENA_NEW(job->arena, bool, function_count),
                     .job = job};
    *counts = (Counts){.is_inferred = !profile->transfers.count, .ticks = profile->ticks};
    follow_stubs(program, census.counting.traffic);
    survey(&census.counting, job->arena);

    for (uint32_t function = 0; function < function_count; function++)
        if (census.counting.traffic[function].is_named)
            add_to_batch(&census, function);
    count_batch(&census, counts->is_inferred ? count_samples : count_transfers);
    IndexVec callers = take_batch(&census);

    batch_unprofiled_bodies(&census, callers);
    count_batch(&census, guess_unprofiled);
    take_batch(&census);

    for (int depth = 0; depth < MAX_CALLEE_DEPTH && callers.count; depth++) {
        batch_unseen_callees(&census, callers);
        count_batch(&census, guess_unsampled);
        callers = take_batch(&census);
    }
    collect(&census, counts);
    counts->hot_count = least_hot_count(bodies, counts);
    arena_release(job->arena, census.counting.traffic, function_count * sizeof(Traffic));
}

Counts *counts_copy(const Program *program, const Bodies *bodies, const Counts *given, Arena *arena)
{
    Counts *counts = arena_copy(arena, given, 1, sizeof *given);
    counts->of_body = arena_copy(arena, given->of_body, bodies->all.count, sizeof(BodyCounts));
    counts->of_function = ARENA_NEW(arena, BodyCounts *, program->function_count);
    for (size_t i = 0; i < program->function_count; i++)
        if (given->of_function[i])
            counts->of_function[i] = counts->of_body + (given->of_function[i] - given->of_body);
    return counts;
}

void body_counts_unshare(const Body *body, BodyCounts *counts, Arena *arena)
{
    counts->blocks = arena_copy(arena, counts->blocks, body->block_count, sizeof *counts->blocks);
    counts->edges = arena_copy(arena, counts->edges, body->edge_count, sizeof *counts->edges);
    counts->calls = arena_copy(arena, counts->calls, counts->call_count, sizeof *counts->calls);
}
