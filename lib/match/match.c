#include "match/match.h"

#include "match/agreement.h"
#include "match/shape.h"
#include "profile/gather.h"
#include "support/hash.h"
#include "support/sort.h"
#include "support/text.h"

enum {
    /* These three bound the comparisons for each function, which would otherwise be quadratic. */
    CALL_ROUNDS = 3,
    NAMESAKES_COMPARED = 64,
    SIZES_COMPARED = 96,
    SMALLEST_BY_CONTENT = 32, /* bytes; many smaller functions look alike */
};

/* The least similarity of two shapes that each kind of evidence needs. The more the evidence says
 * by itself, the less alike the code has to be. */
static const double BY_NAME_ALONE = 0.5, BY_STEM = 0.3, BY_CALLER = 0.1, BY_CONTENT = 0.65;

typedef struct {
    uint64_t key;
    uint32_t function;
} HashedFunction;

typedef struct {
    uint64_t rank; /* lower is better */
    uint32_t old, now;
} MatchProposal;

typedef struct {
    const Program *program;
    Matching *matching;
    bool *is_settled;        /* by old function */
    const char **claimed_as; /* by new function: the old name that it was found for */
    VEC(MatchProposal) proposals;
    Arena *arena, *scratch;
    Job *job;
} Matcher;

static const NamedFunction *old_function(const Matcher *matcher, size_t old)
{
    return &matcher->matching->named->functions.items[old];
}

uint64_t match_address(const Matching *matching, Place place)
{
    if (place.function == NO_INDEX)
        return OUTSIDE;
    const FunctionMatch *match = &matching->of_function[place.function];
    if (!match->became || !place.offset)
        return offset_address(match->start, place.offset);
    const Shape *shape = &matching->named->functions.items[place.function].shape;
    uint32_t block = shape_block_at(shape, place.offset);
    if (place.offset > shape->size || match->became[block] == NO_INDEX)
        return UNKNOWN_CODE;
    const BlockShape *old = &shape->blocks[block];
    const BlockShape *now = &matching->shapes[match->function].blocks[match->became[block]];
    uint64_t inside = place.offset - old->offset;
    if (inside && place.offset == old->last)
        return match->start + now->last;
    bool is_same = old->loose == now->loose && old->last - old->offset == now->last - now->offset;
    return match->start + now->offset + (is_same ? inside : 0);
}

/* Whether the old offsets still hold. Changed callees, registers and constants are ignored, since
 * they move no block. */
static bool has_same_layout(const Shape *old, const Shape *now)
{
    if (old->block_count != now->block_count || old->size != now->size)
        return false;
    for (uint32_t i = 0; i < old->block_count; i++) {
        BlockShape block = now->blocks[i];
        block.calls = old->blocks[i].calls;
        block.exact = old->blocks[i].exact;
        block.ending = old->blocks[i].ending;
        if (memcmp(&block, &old->blocks[i], sizeof block) != 0)
            return false;
    }
    return true;
}

static void settle(Matcher *matcher, uint32_t old, uint32_t now)
{
    FunctionMatch *match = &matcher->matching->of_function[old];
    const Shape *old_shape = &old_function(matcher, old)->shape;
    const Shape *shape = &matcher->matching->shapes[now];
    *match = (FunctionMatch){matcher->program->functions[now].address, now, NULL,
                             match->function != now};
    matcher->is_settled[old] = true;
    matcher->claimed_as[now] = old_function(matcher, old)->name;
    if (has_same_layout(old_shape, shape))
        return;
    match->became = ARENA_NEW(matcher->arena, uint32_t, old_shape->block_count);
    shape_align(old_shape, shape, match->became, matcher->scratch);
    arena_reset(matcher->scratch);
}

/* Versions of one function from several builds may all be settled on the same new one. */
static bool is_open(const Matcher *matcher, size_t old, uint32_t now)
{
    const char *claim = matcher->claimed_as[now];
    return !matcher->is_settled[old]
           && (!claim || strcmp(claim, old_function(matcher, old)->name) == 0);
}

static void propose(Matcher *matcher, size_t old, uint32_t now)
{
    if (now != NO_INDEX && is_open(matcher, old, now))
        VEC_PUSH(matcher->arena, &matcher->proposals, (MatchProposal){0, (uint32_t)old, now});
}

/* Of functions with the same operations, the best has the same operands and callees too. */
static double score(Matcher *matcher, const Shape *old, const Shape *now)
{
    if (has_same_layout(old, now))
        return shape_equal(old, now) ? 1.2 : 1.1;
    double similarity = shape_similarity(old, now, matcher->scratch);
    arena_reset(matcher->scratch);
    return similarity;
}

/* Accepts the proposals that are alike enough, the best first. */
static void decide(Matcher *matcher, double least)
{
    if (!matcher->proposals.count)
        return;
    size_t count = matcher->program->function_count;
    bool *wanted = ARENA_NEW(matcher->arena, bool, count);
    VEC_EACH (proposal, &matcher->proposals)
        wanted[proposal->now] = true;
    shapes_compute(matcher->program, wanted, matcher->matching->shapes, matcher->job);
    VEC_EACH (proposal, &matcher->proposals) {
        const Shape *now = &matcher->matching->shapes[proposal->now];
        double found = score(matcher, &old_function(matcher, proposal->old)->shape, now);
        proposal->rank =
            now->block_count && found >= least ? (uint64_t)((2 - found) * 1e4) : UINT64_MAX;
    }
    SORT_BY(matcher->arena, matcher->proposals.items, matcher->proposals.count, rank);
    VEC_EACH (proposal, &matcher->proposals)
        if (proposal->rank != UINT64_MAX && is_open(matcher, proposal->old, proposal->now))
            settle(matcher, proposal->old, proposal->now);
    matcher->proposals.count = 0;
}

static void propose_by_name(Matcher *matcher)
{
    for (size_t old = 0; old < matcher->matching->named->functions.count; old++)
        propose(matcher, old, matcher->matching->of_function[old].function);
}

static uint64_t stem_key(const char *name, Arena *scratch)
{
    const char *stem = name_stem(text_bytes(name), scratch);
    uint64_t key = hash_bytes(stem, strlen(stem), 0);
    arena_reset(scratch);
    return key;
}

/* The unclaimed functions, sorted by the stems of their names or by their sizes. */
static size_t list_unclaimed(Matcher *matcher, bool by_stem, HashedFunction **list)
{
    const Program *program = matcher->program;
    *list = ARENA_NEW(matcher->arena, HashedFunction, program->function_count);
    size_t count = 0;
    for (uint32_t i = 0; i < program->function_count; i++) {
        const Function *function = &program->functions[i];
        if (!matcher->claimed_as[i] && function->pin != PIN_STUB)
            (*list)[count++] = (HashedFunction){
                by_stem ? stem_key(function->name, matcher->scratch) : function->size, i};
    }
    SORT_BY(matcher->arena, *list, count, key);
    return count;
}

static void propose_by_stem(Matcher *matcher)
{
    HashedFunction *list = NULL;
    size_t count = 0;
    for (size_t old = 0; old < matcher->matching->named->functions.count; old++) {
        if (matcher->is_settled[old])
            continue;
        count = list ? count : list_unclaimed(matcher, true, &list);
        uint64_t key = stem_key(old_function(matcher, old)->name, matcher->scratch);
        size_t first = LOWER_BOUND(list, count, key, key);
        for (size_t i = first; i < MIN(count, first + NAMESAKES_COMPARED) && list[i].key == key;
             i++)
            propose(matcher, old, list[i].function);
    }
}

static void propose_by_size(Matcher *matcher)
{
    HashedFunction *list = NULL;
    size_t count = 0;
    for (size_t old = 0; old < matcher->matching->named->functions.count; old++) {
        uint64_t size = old_function(matcher, old)->shape.size;
        if (matcher->is_settled[old] || size < SMALLEST_BY_CONTENT)
            continue;
        count = list ? count : list_unclaimed(matcher, false, &list);
        size_t first = LOWER_BOUND(list, count, key, size);
        first -= MIN(first, SIZES_COMPARED / 3);
        for (size_t i = first; i < MIN(count, first + SIZES_COMPARED); i++)
            if (list[i].key > size / 2 && list[i].key < size * 2)
                propose(matcher, old, list[i].function);
    }
}

/* Proposes whatever is called from the rest of the block in which an old call now is. */
static void propose_by_callers(Matcher *matcher)
{
    const Program *program = matcher->program;
    VEC_EACH (record, &matcher->matching->named->records) {
        if (record->to.function == NO_INDEX || matcher->is_settled[record->to.function]
            || record->from.function == NO_INDEX || !matcher->is_settled[record->from.function])
            continue;
        Insn insn = {.flow = FLOW_NEXT};
        for (uint64_t address = match_address(matcher->matching, record->from);
             !insn_ends_block(&insn)
             && decode_in_function(program, program->decoders[0], address, &insn);
             address = insn_end(&insn))
            if (insn.use == USE_CONTROL)
                propose(matcher, record->to.function,
                        program_function_at(program, insn_target(&insn)));
    }
}

/* A local's number may now be another's, so a name counts for little until better ways have had
 * their turn. */
static void match_shapes(Matcher *matcher)
{
    propose_by_name(matcher);
    decide(matcher, BY_NAME_ALONE);
    propose_by_stem(matcher);
    decide(matcher, BY_STEM);
    propose_by_name(matcher);
    decide(matcher, 0);
    for (unsigned round = 0; round < 2 * CALL_ROUNDS; round++) {
        if (round == CALL_ROUNDS) {
            propose_by_size(matcher);
            decide(matcher, BY_CONTENT);
        }
        propose_by_callers(matcher);
        decide(matcher, BY_CALLER);
    }
    for (size_t old = 0; old < matcher->matching->named->functions.count; old++)
        if (!matcher->is_settled[old])
            matcher->matching->of_function[old] =
                (FunctionMatch){UNKNOWN_CODE, NO_INDEX, NULL, false};
}

void match_functions(const NamedProfile *named, const Loader *loader, Matching *matching, Job *job)
{
    const Program *program = loader->program;
    Arena *arena = named->arena;
    *matching = (Matching){named, ARENA_NEW(arena, FunctionMatch, named->functions.count),
                           ARENA_NEW(arena, Shape, program->function_count)};
    Matcher matcher = {.program = program,
                       .matching = matching,
                       .is_settled = ARENA_NEW(arena, bool, named->functions.count),
                       .claimed_as = ARENA_NEW(arena, const char *, program->function_count),
                       .arena = arena,
                       .scratch = job_new_arena(job),
                       .job = job};
    bool has_same_id =
        named->build_ids.count == 1
        && strcmp(named->build_ids.items[0], text_of_id(program->image->build_id, arena)) == 0;
    bool is_same_build = has_same_id;
    for (size_t i = 0; i < named->functions.count; i++) {
        const NamedFunction *old = &named->functions.items[i];
        FunctionMatch *match = &matching->of_function[i];
        /* The names of one build depend on whether its debug file is at hand. */
        if (has_same_id && old->address
            && program_function_starting_at(program, old->address) != NO_INDEX)
            match->start = old->address;
        else if (!names_find(loader->names, text_bytes(old->name), &match->start, arena))
            match->start = UNKNOWN_CODE;
        /* Some linkers leave the symbols out of the build-id. */
        is_same_build &= match->start != UNKNOWN_CODE;
    }
    for (size_t i = 0; i < named->functions.count; i++) {
        FunctionMatch *match = &matching->of_function[i];
        matcher.is_settled[i] = is_same_build || !named->functions.items[i].shape.block_count;
        match->function =
            matcher.is_settled[i] ? NO_INDEX : program_function_at(program, match->start);
    }
    match_shapes(&matcher);
    arena_destroy(matcher.scratch);
}
