#include "match/bind.h"

#include "elf/address_map.h"
#include "match/agreement.h"
#include "match/edited.h"
#include "match/shape.h"
#include "profile/gather.h"
#include "support/text.h"

/* Bounds the walk for one record, in a profile that does not fit the code. */
enum { MAX_BLOCK_INSNS = 1 << 14 };

static bool jumps_to(const Program *program, uint64_t address, uint64_t target)
{
    Insn insn;
    return decode_in_function(program, program->decoders[0], address, &insn)
           && insn.flow == FLOW_JUMP && insn_target(&insn) == target;
}

/* Walks from the start of a block to the instruction that leads to the edge's target. An edge with
 * no target is that of the direct branch where it starts. */
static void add_block_edge(Loader *loader, Transfer edge, Job *job)
{
    const Program *program = loader->program;
    Insn insn = {0};
    for (unsigned i = 0;
         i < MAX_BLOCK_INSNS && decode_in_function(program, program->decoders[0], edge.from, &insn);
         i++, edge.from = insn_end(&insn)) {
        if (edge.to == OUTSIDE && insn.use == USE_CONTROL
            && !is_in_stub(program, insn_target(&insn)))
            edge.to = insn_target(&insn);
        if ((edge.to == OUTSIDE && !(insn.traits & INSN_PADDING)) || insn_end(&insn) == edge.to
            || insn_ends_block(&insn))
            break;
    }
    /* BOLT has no block for a jump that a branch falls into. */
    if (insn.flow == FLOW_BRANCH && insn_target(&insn) != edge.to
        && jumps_to(program, insn_end(&insn), edge.to)) {
        profile_add(loader->profile, job->arena, RECORD_TRANSFER,
                    (Transfer){edge.from, insn_end(&insn), edge.count, 0}, &loader->unknown);
        edge.from = insn_end(&insn);
    }
    profile_add(loader->profile, job->arena, RECORD_TRANSFER, edge, &loader->unknown);
}

static void count_functions(const Matching *matching, Loader *loader)
{
    for (size_t i = 0; i < matching->named->functions.count; i++) {
        const FunctionMatch *match = &matching->of_function[i];
        if (match->start == UNKNOWN_CODE)
            loader->functions.missing++;
        else if (match->is_renamed)
            loader->functions.renamed++;
        else if (match->became)
            loader->functions.edited++;
        else if (match->function != NO_INDEX)
            loader->functions.same++;
    }
}

void profile_bind(const NamedProfile *named, Loader *loader, Job *job)
{
    Matching matching;
    match_functions(named, loader, &matching, job);
    count_functions(&matching, loader);
    const bool *is_inferred = infer_edited_functions(&matching, loader, job);
    VEC_EACH (record, &named->records) {
        Transfer found = {match_address(&matching, record->from),
                          match_address(&matching, record->to), record->count,
                          record->mispredicted};
        /* The function counts, even if its first block is gone. */
        if (record->kind == RECORD_WATCHED && record->from.function != NO_INDEX)
            found.from = matching.of_function[record->from.function].start;
        if (record->kind == RECORD_BLOCK_EDGE)
            add_block_edge(loader, found, job);
        else if (record->kind != RECORD_TRANSFER || record->from.function == NO_INDEX
                 || !is_inferred[record->from.function])
            profile_add(loader->profile, job->arena, record->kind, found, &loader->unknown);
    }
    time_append(&loader->profile->time, &named->time, job->arena);
    loader->profile->is_sampled |= named->is_sampled;
    loader->has_named = true;
}

typedef struct {
    const Program *program;
    const Names *names;
    NamedProfile *named;
    Shape *shapes;
    uint32_t *indices; /* by function: its index in `named` plus one */
    uint32_t build;    /* the one function of a profile without names, or NO_INDEX */
} Namer;

/* `holder` is an address in the function that `address` is counted from. */
static Place place_of(Namer *namer, uint64_t address, uint64_t holder)
{
    if (namer->build != NO_INDEX && address != OUTSIDE)
        return (Place){address, namer->build};
    uint32_t function = program_function_at(namer->program, holder);
    if (function == NO_INDEX)
        return PLACE_OUTSIDE;
    if (!namer->indices[function]) {
        const char *name = names_of_function(namer->names, function, namer->named->arena);
        uint32_t index = named_function(namer->named, text_bytes(name), &namer->shapes[function]);
        namer->indices[function] = index + 1;
        if (namer->named->build_ids.count)
            namer->named->functions.items[index].address =
                namer->program->functions[function].address;
    }
    return (Place){address - namer->program->functions[function].address,
                   namer->indices[function] - 1};
}

static void add_record(Namer *namer, RecordKind kind, Transfer transfer)
{
    Record record = {.count = transfer.count, .mispredicted = transfer.mispredicted, .kind = kind};
    record.from = place_of(namer, transfer.from, transfer.from - (kind == RECORD_CHAIN_CALL));
    record.to = place_of(namer, transfer.to, transfer.to);
    if (record.from.function != NO_INDEX
        || (kind == RECORD_TRANSFER && record.to.function != NO_INDEX))
        named_add(namer->named, record);
}

static void want(const Program *program, bool *wanted, uint64_t address)
{
    uint32_t function = program_function_at(program, address);
    if (function != NO_INDEX && program->functions[function].pin != PIN_STUB)
        wanted[function] = true;
}

static void find_shapes(const Namer *namer, const Profile *profile, Job *job)
{
    bool *wanted = ARENA_NEW(job->arena, bool, namer->program->function_count);
    VEC_EACH (transfer, &profile->transfers) {
        want(namer->program, wanted, transfer->from);
        want(namer->program, wanted, transfer->to);
    }
    VEC_EACH (sample, &profile->samples)
        want(namer->program, wanted, sample->address);
    VEC_EACH (call, &profile->chain_calls) {
        want(namer->program, wanted, call->return_address - 1);
        want(namer->program, wanted, call->callee);
    }
    VEC_EACH (start, &profile->watched)
        want(namer->program, wanted, *start);
    shapes_compute(namer->program, wanted, namer->shapes, job);
}

static bool identify_build(Namer *namer, bool with_shapes, Job *job)
{
    const Image *image = namer->program->image;
    RewriteNote note = {.original_build_id = image->build_id};
    bool is_output = image_is_rewritten(image);
    if (is_output && !rewrite_note_read(image, &note, job))
        return false;
    const char *build_id = text_of_id(note.original_build_id, job->arena);
    bool has_names = !is_output || image->symtab.section;
    if ((is_output && with_shapes) || (!has_names && !build_id[0]))
        return job_fail(
            job,
            "%s was made by rivet, and lacks the original's %s\ngive the original as the "
            "binary, and add `--recorded %s`",
            image->path, with_shapes ? "code to hash" : "names", image->path);
    named_add_build_id(namer->named, build_id);
    if (!has_names)
        namer->build = named_function(
            namer->named, text_bytes(name_of_build(note.original_build_id, job->arena)), NULL);
    return true;
}

bool profile_name(const Program *program, const Names *names, const Profile *profile,
                  bool with_shapes, NamedProfile *named, Job *job)
{
    *named = (NamedProfile){
        .arena = job->arena, .is_sampled = profile->is_sampled, .event = profile->event};
    Namer namer = {program,
                   names,
                   named,
                   ARENA_NEW(job->arena, Shape, program->function_count),
                   ARENA_NEW(job->arena, uint32_t, program->function_count),
                   NO_INDEX};
    if (!identify_build(&namer, with_shapes, job))
        return false;
    if (with_shapes)
        find_shapes(&namer, profile, job);
    VEC_EACH (transfer, &profile->transfers)
        add_record(&namer, RECORD_TRANSFER, *transfer);
    if (!profile->transfers.count) {
        VEC_EACH (sample, &profile->samples)
            add_record(&namer, RECORD_SAMPLE,
                       (Transfer){sample->address, OUTSIDE, sample->count, 0});
        VEC_EACH (call, &profile->chain_calls)
            add_record(&namer, RECORD_CHAIN_CALL,
                       (Transfer){call->return_address, call->callee, call->count, 0});
    }
    VEC_EACH (start, &profile->watched)
        add_record(&namer, RECORD_WATCHED, (Transfer){*start, OUTSIDE, 1, 0});
    time_append(&named->time, &profile->time, named->arena);
    named_tidy(named);
    return named->records.count
           || job_fail(job,
                       "%s has no symbols for the code that ran\ngive it as it was before strip",
                       program->image->path);
}
