#include "match/agreement.h"

#include "support/parallel.h"
#include "support/sort.h"

enum { FEW_FUNCTIONS = 8 };

typedef enum { DISAGREES, MAY_AGREE, AGREES, EVIDENCE_COUNT } AgreementEvidence;

/* The records that start in one function. */
typedef struct {
    uint64_t function;
    size_t first, count;
    size_t lines[EVIDENCE_COUNT];
    double weights[EVIDENCE_COUNT];
    bool agrees, is_own;
} Group;

typedef struct {
    const Program *program;
    const Profile *profile;
    VEC(Group) groups;
} Check;

static bool decode_in(const Function *function, Decoder *decoder, uint64_t address, Insn *insn)
{
    uint64_t offset = address - function->address;
    Bytes code = {function->code + offset, function->size - offset};
    return decoder->isa->decode(decoder, code, address, insn);
}

bool decode_in_function(const Program *program, Decoder *decoder, uint64_t address, Insn *insn)
{
    uint32_t function = program_function_at(program, address);
    return function != NO_INDEX && decode_in(&program->functions[function], decoder, address, insn);
}

bool is_in_stub(const Program *program, uint64_t address)
{
    uint32_t function = program_function_at(program, address);
    return function == NO_INDEX || program->functions[function].pin == PIN_STUB;
}

/* BOLT drops no-ops, so a branch that it saw fall through may seem to go past them. */
static bool has_only_padding(const Function *function, Decoder *decoder, Range range)
{
    Insn insn;
    while (range.start < range.end && range.start < function_range(function).end
           && decode_in(function, decoder, range.start, &insn) && insn.traits & INSN_PADDING)
        range.start = insn_end(&insn);
    return range.start == range.end;
}

static AgreementEvidence judge_transfer(const Program *program, const Function *function,
                                        Decoder *decoder, const Transfer *transfer)
{
    Insn insn;
    if (!decode_in(function, decoder, transfer->from, &insn))
        return DISAGREES;
    bool is_direct = insn.use == USE_CONTROL;
    if (is_direct && insn_target(&insn) == transfer->to)
        return AGREES;
    if (insn_falls_through(&insn) && insn_end(&insn) == transfer->to)
        return insn.flow == FLOW_BRANCH ? AGREES : MAY_AGREE;
    if (insn.flow == FLOW_BRANCH
        && has_only_padding(function, decoder, (Range){insn_end(&insn), transfer->to}))
        return AGREES;
    if (is_direct)
        return is_in_stub(program, insn_target(&insn)) ? MAY_AGREE : DISAGREES;
    if (insn.flow != FLOW_NEXT)
        return MAY_AGREE;
    /* BOLT drops no-ops, and in translated profiles falls through from a block's first byte. */
    while (insn.flow < FLOW_BRANCH && insn_end(&insn) < transfer->to
           && transfer->to - transfer->from < 512
           && range_contains(function_range(function), insn_end(&insn)))
        if (!decode_in(function, decoder, insn_end(&insn), &insn))
            return DISAGREES;
    return insn_falls_through(&insn) && insn_end(&insn) == transfer->to ? MAY_AGREE : DISAGREES;
}

/* `position` is the start of an instruction that is not after the sample. */
static AgreementEvidence judge_sample(const Function *function, Decoder *decoder, uint64_t address,
                                      uint64_t *position)
{
    for (Insn insn; *position < address; *position = insn_end(&insn))
        if (!decode_in(function, decoder, *position, &insn)) {
            *position = address;
            return MAY_AGREE;
        }
    return *position == address ? AGREES : DISAGREES;
}

static void judge_group(void *context, size_t index, Worker *worker)
{
    const Check *check = context;
    const Profile *profile = check->profile;
    Group *group = &check->groups.items[index];
    const Function *function = &check->program->functions[group->function];
    Decoder *decoder = check->program->decoders[worker->index];
    uint64_t position = function->address;
    for (size_t i = group->first; i < group->first + group->count; i++) {
        AgreementEvidence evidence;
        uint64_t count;
        if (profile->transfers.count) {
            const Transfer *transfer = &profile->transfers.items[i];
            evidence = judge_transfer(check->program, function, decoder, transfer);
            count = transfer->count;
        } else {
            const Sample *sample = &profile->samples.items[i];
            evidence = judge_sample(function, decoder, sample->address, &position);
            count = sample->count;
        }
        group->lines[evidence]++;
        group->weights[evidence] += (double)count;
    }
}

static void add_to_group(Check *check, size_t index, Sample source, Agreement *agreement,
                         Arena *arena)
{
    if (source.address == OUTSIDE)
        return;
    uint32_t function = program_function_at(check->program, source.address);
    Group *last = check->groups.count ? VEC_LAST(&check->groups) : NULL;
    if (function == NO_INDEX)
        agreement->unnamed += (double)source.count;
    else if (last && last->function == function)
        last->count++;
    else
        VEC_PUSH(arena, &check->groups, (Group){.function = function, .first = index, .count = 1});
}

/* The C library's start-up files give their functions no size. */
static bool is_in_every_program(const Program *program, const Function *function)
{
    return function->pin == PIN_STUB
           || (function->symbol != NO_INDEX && !program->symbols->items[function->symbol].st_size)
           || function->address == program->image->header->e_entry;
}

static void add_verdict(const Check *check, Group *group, Agreement *agreement)
{
    /* A branch seldom has the right target by chance, but one byte in four starts an instruction.
     * In a merged profile, namesakes from other binaries add lines that do not agree. */
    bool agrees = group->lines[AGREES] + group->lines[MAY_AGREE] > group->lines[DISAGREES]
                  || (check->profile->transfers.count
                      && group->lines[AGREES] >= MIN(3, MAX(group->lines[DISAGREES], 1)));
    double weight = group->weights[AGREES] + group->weights[MAY_AGREE];
    agreement->functions++;
    agreement->disagreeing_functions += !agrees;
    agreement->disagreeing += group->weights[DISAGREES] + (agrees ? 0 : weight);
    agreement->agreeing += agrees ? weight : 0;
    group->agrees = agrees;
    group->is_own =
        agrees && !is_in_every_program(check->program, &check->program->functions[group->function]);
    agreement->own += group->is_own ? weight : 0;
    agreement->own_functions += group->is_own;
}

static bool disagrees(const Check *check, uint32_t function)
{
    size_t at = LOWER_BOUND(check->groups.items, check->groups.count, function, function);
    return at < check->groups.count && check->groups.items[at].function == function
           && !check->groups.items[at].agrees;
}

static void judge_callees(const Check *check, const Group *group, Agreement *agreement)
{
    const Program *program = check->program;
    for (size_t i = group->first; i < group->first + group->count; i++) {
        uint32_t callee = program_function_at(program, check->profile->transfers.items[i].to);
        if (callee == NO_INDEX || callee == group->function
            || is_in_every_program(program, &program->functions[callee]))
            continue;
        agreement->has_own_calls = true;
        agreement->calls_disagree |= disagrees(check, callee);
    }
}

Agreement profile_agreement(const Program *program, const Profile *profile, Job *job)
{
    Check check = {.program = program, .profile = profile};
    Agreement agreement = {0};
    for (size_t i = 0; i < profile->transfers.count; i++) {
        const Transfer *transfer = &profile->transfers.items[i];
        add_to_group(&check, i, (Sample){transfer->from, transfer->count}, &agreement, job->arena);
    }
    for (size_t i = 0; i < profile->samples.count && !profile->transfers.count; i++)
        add_to_group(&check, i, profile->samples.items[i], &agreement, job->arena);
    parallel_for(job, check.groups.count, judge_group, &check);
    VEC_EACH (group, &check.groups)
        add_verdict(&check, group, &agreement);
    VEC_EACH (group, &check.groups)
        if (group->is_own && profile->transfers.count && agreement.own_functions <= FEW_FUNCTIONS)
            judge_callees(&check, group, &agreement);
    VEC_RELEASE(job->arena, &check.groups);
    return agreement;
}

bool agreement_is_foreign(const Agreement *agreement, uint64_t unknown)
{
    if (!agreement->own_functions)
        return unknown || agreement->disagreeing > agreement->agreeing + agreement->unnamed;
    double total = agreement->agreeing + agreement->disagreeing + (double)unknown;
    if (agreement->own >= total / 100 || agreement->disagreeing == 0)
        return false;
    return agreement->calls_disagree
           || (agreement->own_functions == 1 && !agreement->has_own_calls);
}
