#include "verify/verify.h"

#include "verify/own_tables.h"
#include "verify/proof.h"

static bool same_bytes(Bytes a, Bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* The first release could also turn an indirect call into a test and a direct call, inline a leaf
 * in the midst of its caller, and pack jump tables into a new section. */
static bool has_retired_shortcuts(const Image *output, const RewriteNote *note)
{
    const AddressMap *map = &note->map;
    if (note->version != 1)
        return false;
    for (size_t i = 0; i < map->span_count; i++)
        if (map->spans[i].kind == SPAN_ADDED || map->spans[i].kind == SPAN_INLINED)
            return true;
    return image_section_named(output, ".rodata.rivet");
}

/* Before version 3, new dynamic symbols had a section of their own. */
static bool has_retired_exports(const Image *output, const RewriteNote *note)
{
    return note->version < 3 && image_section_named(output, ".dynsym.rivet");
}

static bool read_map(Proof *proof, Job *job)
{
    const char *input = proof->input->path;
    const char *output = proof->output->path;
    RewriteNote note;
    if (image_is_rewritten(proof->input))
        return job_fail(job, "%s was written by rivet\ngive the original first, then its rewrite",
                        input);
    if (!rewrite_note_read(proof->output, &note, job))
        return false;
    if (note.is_instrumented)
        return job_fail(job,
                        "%s is instrumented, so it is meant to do more than %s\n"
                        "give an output of rivet optimize",
                        output, input);
    if (has_retired_shortcuts(proof->output, &note) || has_retired_exports(proof->output, &note))
        return job_fail(job,
                        "%s is from an earlier release of rivet, and has changes that this one "
                        "neither makes nor checks\noptimize %s again, with the same profile",
                        output, input);
    proof->map = note.map;
    proof->trusts_map = note.uses_debug_symbols;
    proof->is_from_earlier_release = note.version < REWRITE_NOTE_VERSION;
    return same_bytes(note.original_build_id, proof->input->build_id)
           || job_fail(job,
                       "%s was made from a file with another build-id than %s\n"
                       "give the very file that was optimised",
                       output, input);
}

/* Each check reads its own part of the files, and pages that stay mapped count as memory. */
static void forget_files(const Proof *proof)
{
    input_forget(proof->input->file, proof->input->file->bytes);
    input_forget(proof->output->file, proof->output->file->bytes);
}

static void next_step(const Proof *proof, const char *name, Job *job)
{
    forget_files(proof);
    job_step(job, name);
}

static bool run_checks(Proof *proof, Job *job)
{
    verify_headers(proof);
    if (proof_tally(proof, TALLY_DIFFERENCES))
        return true;
    if (!verify_start_up(proof, job))
        return false;
    next_step(proof, "verify references", job);
    if (!verify_frame_records(proof, job))
        return true;
    if (proof->map.binds_calls)
        proof_bind_stubs(proof, job);
    verify_folds(proof, job);
    verify_functions(proof, job);
    verify_exports(proof, job);
    verify_dynamic_tables(proof, job);
    forget_files(proof);
    verify_references(proof, job);
    /* Bytes alone do not show an address that is made in two halves. */
    if (!proof->has_relocations && !proof->machine->splits_addresses)
        proof_guess_takers(proof, job);
    verify_tables(proof, job);
    verify_bounds(proof, job);
    verify_side_tables(proof, job);
    next_step(proof, "verify copies", job);
    verify_own_tables(proof, job);
    verify_copies(proof, job);
    next_step(proof, "verify unwinding", job);
    verify_unwinding(proof, job);
    next_step(proof, "verify patches", job);
    verify_old_bytes(proof, job);

    /* These need every pointer and every branch to have been seen. */
    verify_pointers(proof, job);
    verify_entries(proof);
    forget_files(proof);
    verify_address_uses(proof, job);
    return true;
}

bool verify_rewrite(const VerifyRequest *request, Job *job)
{
    job_step(job, "verify headers");
    Proof proof = {.input = proof_read_file(request->input_path, request->input_path, job)};
    if (!proof.input
        || !(proof.output = proof_read_file(request->output_path, request->output_name, job))
        || !read_map(&proof, job) || !proof_prepare(&proof, job))
        return false;
    return run_checks(&proof, job) && (!request->checks_lines || verify_lines(&proof, job))
           && proof_report(&proof, request->doubts, job);
}
