/* Finds and disassembles the function that a report is about. */
#include "report/listing.h"
#include "report/names.h"
#include "support/sort.h"

#include <inttypes.h>

/* A message names only a few of the functions that a name could mean. MAX_TEXT_SIZE is room for one
 * instruction as text. */
enum { MAX_OTHERS_NAMED = 10, MAX_TEXT_SIZE = 160 };

/* Cold parts stand for their functions. Returns whether each function is meant, by index. */
static bool *mark_functions(const Program *program, IndexVec found, Arena *arena)
{
    bool *is_meant = ARENA_NEW(arena, bool, program->function_count);
    VEC_EACH (index, &found) {
        uint32_t parent = program->functions[*index].parent;
        is_meant[parent == NO_INDEX ? *index : parent] = true;
    }
    return is_meant;
}

static const HotFunction *lift_unused(const Program *program, uint32_t index, Job *job)
{
    Bodies bodies = {0};
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count);
    wanted[index] = true;
    program_lift(program, wanted, &bodies, job);
    const Body *body = bodies.of_function[index];
    BodyCounts *counts = ARENA_NEW(job->arena, BodyCounts, 1);
    counts->blocks = ARENA_NEW(job->arena, uint64_t, body->block_count);
    counts->edges = ARENA_NEW(job->arena, uint64_t, body->edge_count);
    HotFunction *function = ARENA_NEW(job->arena, HotFunction, 1);
    *function = (HotFunction){.body = body, .counts = counts};
    hot_function_describe(program, function, job->arena);
    return function;
}

static void warn_of_others(const Program *program, const bool *is_meant, uint32_t chosen, Job *job)
{
    Buffer others = {.arena = job->arena};
    size_t count = 0;
    for (uint32_t i = 0; i < program->function_count; i++)
        if (is_meant[i] && i != chosen && count++ < MAX_OTHERS_NAMED)
            buffer_printf(
                &others, "\n0x%" PRIx64 " %s", program->functions[i].address,
                printable(job->arena, readable_name(job->arena, program->functions[i].name)));
    if (count)
        job_warn(
            job,
            "%zu functions have that name; this is the hottest. Give an address for another:%s",
            count + 1, buffer_text(&others));
}

static const HotFunction *choose_function(const Report *report, const char *name, Job *job)
{
    const Program *program = report->program;
    IndexVec found = functions_named(program, name, job);
    if (!found.count) {
        job_fail(job,
                 "%s has no function \"%s\"\ngive a symbol, a name from `rivet report`, or an "
                 "address such as 0x401000",
                 program->image->path, printable(job->arena, name));
        return NULL;
    }
    const bool *is_meant = mark_functions(program, found, job->arena);
    const HotFunction *chosen = NULL;
    for (size_t i = 0; i < report->functions.count && !chosen; i++)
        if (is_meant[report->functions.items[i].body->function])
            chosen = &report->functions.items[i];
    if (!chosen)
        chosen = lift_unused(program, found.items[0], job);
    warn_of_others(program, is_meant, chosen->body->function, job);
    return chosen;
}

static void name_target(const Program *program, const Block *block, const Insn *insn, Buffer *text)
{
    bool has_target = insn->use != USE_NONE && insn->use != USE_PAGE;
    uint32_t index = has_target ? program_function_at(program, insn_target(insn)) : NO_INDEX;
    if (index == NO_INDEX || (index == block->function && !insn_is_call(insn)))
        return;
    const Function *target = &program->functions[index];
    buffer_printf(text, " <%s", readable_name(text->arena, target->name));
    if (insn_target(insn) != target->address)
        buffer_printf(text, "+0x%" PRIx64, insn_target(insn) - target->address);
    buffer_puts(text, ">");
}

static const char *disassemble(const Program *program, const Block *block, const Insn *insn,
                               Arena *arena)
{
    Buffer text = {.arena = arena};
    const uint8_t *bytes = insn_bytes(program, block, insn);
    /* LLVM takes some prefixes for instructions of their own. */
    for (size_t done = 0, size = 1; done < insn->size && size; done += size) {
        char piece[MAX_TEXT_SIZE];
        size = mc_print(program->decoders[0]->mc, bytes + done, insn->size - done,
                        insn->address + done, piece, sizeof piece);
        buffer_printf(&text, "%s%s", done ? " " : "", size ? piece : "(unknown)");
    }
    name_target(program, block, insn, &text);
    return buffer_text(&text);
}

static uint32_t *rank_blocks(const HotFunction *function, Arena *arena)
{
    typedef struct {
        uint64_t place;
        uint32_t block;
    } Placed;
    VEC(Placed) placed = {0};
    for (uint32_t i = 0; i < function->body->block_count; i++)
        if (function->places[i])
            VEC_PUSH(arena, &placed, (Placed){function->places[i], i});
    SORT_BY(arena, placed.items, placed.count, place);
    uint32_t *ranks = ARENA_NEW(arena, uint32_t, function->body->block_count);
    for (uint32_t i = 0; i < placed.count; i++)
        ranks[placed.items[i].block] = i + 1;
    return ranks;
}

bool report_function(const Report *report, const char *name, bool as_graph, Job *job)
{
    const HotFunction *function = choose_function(report, name, job);
    if (!function)
        return false;
    const Body *body = function->body;
    Listing listing = {report, function, ARENA_NEW(job->arena, const char *, body->insn_count),
                       rank_blocks(function, job->arena)};
    for (uint32_t i = 0; i < body->block_count; i++) {
        const Block *block = &body->blocks[i];
        for (uint32_t j = block->first_insn; j < block->first_insn + block->insn_count; j++)
            listing.texts[j] = disassemble(report->program, block, &body->insns[j], job->arena);
    }

    job->summary.size = 0;
    json_begin_object(&job->json, "function");
    listing_write_json(&listing, &job->json);
    if (as_graph) {
        listing_write_graph(&listing, &job->summary);
        json_string(&job->json, "dot", buffer_text(&job->summary));
    } else {
        listing_write_text(&listing, &job->summary);
    }
    json_end_object(&job->json);
    return true;
}
