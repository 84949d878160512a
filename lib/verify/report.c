#include "support/sort.h"
#include "verify/proof.h"

enum { SHOWN_DIFFERENCES = 20 };

/* The symbol of the input that an old address is in, with the offset; or NULL. */
static const char *name_old_address(const Image *input, uint64_t address, Arena *arena)
{
    const SymbolTable *table = input->symtab.count ? &input->symtab : &input->dynsym;
    VEC_EACH (symbol, table)
        if (address - symbol->st_value < symbol->st_size
            && ELF64_ST_TYPE(symbol->st_info) != STT_TLS)
            return arena_format(arena, "%s+" HEX, symbol_name(table, symbol),
                                address - symbol->st_value);
    return NULL;
}

static const char *name_place(const Proof *proof, uint64_t address, Arena *arena)
{
    uint64_t origin = proof_origin(proof, address);
    const char *name = name_old_address(proof->input, origin, arena);
    if (name)
        return origin != address ? arena_format(arena, "the copy of %s", name) : name;
    const Section *section = image_section_at(proof->output, address);
    return section
               ? arena_format(arena, "%s+" HEX, section->name, address - section->header->sh_addr)
               : "the headers";
}

static void report_tallies(const Proof *proof, Job *job)
{
    static const char *const keys[TALLY_COUNT] = {
        [TALLY_INSTRUCTIONS] = "new_instructions",
        [TALLY_BRANCHES] = "patched_branches",
        [TALLY_DOORS] = "jumps_to_copies",
        [TALLY_POINTERS] = "patched_pointers",
        [TALLY_TABLE_ENTRIES] = "patched_table_entries",
        [TALLY_FRAMES] = "new_unwind_records",
        [TALLY_DIFFERENCES] = "difference_count",
    };
    uint64_t patches = 0;
    for (ProofTally tally = 0; tally < TALLY_COUNT; tally++) {
        json_count(&job->json, keys[tally], proof_tally(proof, tally));
        patches +=
            tally >= TALLY_BRANCHES && tally <= TALLY_TABLE_ENTRIES ? proof_tally(proof, tally) : 0;
    }
    if (!proof_tally(proof, TALLY_DIFFERENCES))
        buffer_printf(&job->summary,
                      "verified %s: %" PRIu64 " new instructions, %" PRIu64 " patches and %" PRIu64
                      " unwind records agree with %s\n",
                      proof->output->path, proof_tally(proof, TALLY_INSTRUCTIONS), patches,
                      proof_tally(proof, TALLY_FRAMES), proof->input->path);
    if (!proof_tally(proof, TALLY_DIFFERENCES) && proof->map.binds_calls)
        buffer_puts(&job->summary, "  as long as no other file interposes its functions\n");
}

/* Returns the line for people. */
static const char *report_difference(const Proof *proof, const Difference *difference, Job *job)
{
    const char *place = name_place(proof, difference->address, job->arena);
    json_begin_object(&job->json, NULL);
    json_address(&job->json, "address", difference->address);
    json_string(&job->json, "place", place);
    json_string(&job->json, "message", difference->text);
    json_end_object(&job->json);
    return printable(job->arena, arena_format(job->arena, "at " HEX " (%s): %s",
                                              difference->address, place, difference->text));
}

static Doubts gather_doubts(const Proof *proof, const char *first_difference, Arena *arena)
{
    Doubts doubts = {.first_difference = arena_format(arena, "%s", first_difference)};
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(arena, &doubts.old_code, checker->doubted.items, checker->doubted.count);
    return doubts;
}

bool proof_report(const Proof *proof, Doubts *doubts, Job *job)
{
    VEC(Difference) all = {0};
    VEC_EACH (checker, &proof->checkers)
        VEC_APPEND(job->arena, &all, checker->differences.items, checker->differences.count);
    SORT_BY(job->arena, all.items, all.count, address);

    const char *first = NULL;
    json_begin_object(&job->json, "verify");
    report_tallies(proof, job);
    json_begin_array(&job->json, "differences");
    for (size_t i = 0; i < MIN(all.count, SHOWN_DIFFERENCES); i++) {
        const char *line = report_difference(proof, &all.items[i], job);
        first = first ? first : line;
        if (all.count > 1)
            buffer_printf(&job->summary, "%s\n", line);
    }
    json_end_array(&job->json);
    json_end_object(&job->json);
    uint64_t count = proof_tally(proof, TALLY_DIFFERENCES);
    if (count && doubts)
        *doubts = gather_doubts(proof, first, job->lasting_arena);
    const char *advice = proof->is_from_earlier_release
                             ? "it is from an earlier release of rivet, which changed more than "
                               "this one allows; optimize the original again"
                             : "do not use it; if it is as rivet wrote it, report this as a bug";
    return !count
           || job_fail(job, "%s is not a faithful rewrite of %s: %" PRIu64 " difference%s %s\n%s",
                       proof->output->path, proof->input->path, count,
                       count == 1 ? "," : "s, the first", first, advice);
}
