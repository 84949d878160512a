#include "rivet/optimize.h"

#include "commands/profile_input.h"
#include "commands/steps.h"
#include "commands/summary.h"
#include "debug/append.h"
#include "emit/huge_pages.h"
#include "emit/lower.h"
#include "emit/packed_tables.h"
#include "plan/planner.h"
#include "plan/shuffle.h"
#include "profile/gather.h"
#include "verify/verify.h"

static bool choose_by_profile(const Program *program, const RivetOptimizeOptions *options,
                              const Passes *passes, Choice *choice, Job *job)
{
    Profile profile;
    if (!profile_load(
            program, &(ProfileRequest){.paths = options->profiles, .min_match = options->min_match},
            &profile, job))
        return false;
    input_forget(program->image->file, program->image->file->bytes);
    job_step(job, "decode and count");
    profile_count(program, &profile, &choice->bodies, &choice->counts, job);
    profile_release(&profile, job->arena);
    job_step(job, "lay out");
    plan_from_counts(program, &choice->bodies, &choice->counts, passes, &choice->plan, job);
    return true;
}

static bool choose_everything(const Program *program, Choice *choice, Job *job)
{
    job_step(job, "decode");
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count);
    memset(wanted, true, program->function_count);
    program_lift(program, wanted, &choice->bodies, job);
    plan_everything(&choice->bodies, &choice->plan, job->arena);
    return true;
}

static bool choose(const Program *program, const RivetOptimizeOptions *options,
                   const Passes *passes, Choice *choice, Job *job)
{
    if (!options->profiles.count && !options->without_profile)
        return job_fail(job,
                        "no profile was given for %s\nmake one with `rivet auto`, or with perf",
                        options->input);
    if (!(options->profiles.count ? choose_by_profile(program, options, passes, choice, job)
                                  : choose_everything(program, choice, job)))
        return false;
    plan_shuffle(options, &choice->plan, job->arena);
    plan_complete_far_bodies(program, &choice->plan, job->arena);
    if (!choice->plan.blocks.count)
        job_warn(job,
                 "no code of %s was moved\n`rivet check` says what must stay in place, and why",
                 options->input);
    return true;
}

static bool emit(const Program *program, const Choice *choice, const Passes *passes, Code *code,
                 Output *output, Job *job)
{
    Assembly *assembly = ARENA_NEW(job->arena, Assembly, 1);
    Runtime remapper;
    job_step(job, "copy code");
    lower_plan(program, &choice->bodies, &choice->plan, assembly, job);
    if ((output->huge_page_size
         && !runtime_add(program->isa, RUNTIME_HUGE_PAGES, output, &remapper, job))
        || !code_assemble(program, &choice->bodies, assembly, code, output, job))
        return false;
    json_count(&job->json, "packed_tables",
               passes->pack_tables ? code_pack_tables(program, code, output) : 0);
    job_step(job, "redirect old code");
    code_redirect(program, &choice->bodies, code, output, job);
    if (output->huge_page_size)
        huge_pages_connect(&remapper, code, output);
    return true;
}

static bool begin_output(const Program *program, const RivetOptimizeOptions *options,
                         Output *output, Job *job)
{
    bool uses_huge_pages = options->huge_pages && huge_pages_can_start(program->image, job);
    return output_begin(program->image, program->isa->page_size,
                        uses_huge_pages ? HUGE_PAGE_SIZE : 0, output, job)
           && output_open(output, options->output, job);
}

static bool write_and_verify(const RivetOptimizeOptions *options, const Code *code,
                             const SeparateDebug *separate, Output *output, Job *job)
{
    debug_link_separate(separate, output);
    OutputFile *file = output->file;
    return rewrite_write(output, options->bolt_marker, job)
           && (!options->verify
               || verify_rewrite(options->input, output_temporary_path(file), options->output, job))
           && debug_write_separate(separate, &code->map, file, job) && output_commit(file, job);
}

bool optimize_binary(const RivetOptimizeOptions *options, Job *job)
{
    Passes passes;
    if (!passes_read(options, &passes, job))
        return false;
    Program *program = rewrite_open(options->input, job);
    Choice choice = {0};
    Output output;
    Code code;
    SeparateDebug separate;
    if (!program
        || !debug_open_separate(program->image, options->debug_file, options->output, &separate,
                                job)
        || !rewrite_select(program, options->skip_functions, options->only_functions, job)
        || !begin_output(program, options, &output, job)
        || !choose(program, options, &passes, &choice, job)
        || !emit(program, &choice, &passes, &code, &output, job))
        return false;
    const Summary *summary = summary_start(program, &choice, &code, job);
    if (!rewrite_add_tables(program, &code, false, &output, job)
        || (!options->skip_debug_info && !debug_describe(&code, &separate, &output, job))
        || !write_and_verify(options, &code, &separate, &output, job))
        return false;
    summary_finish(summary, options, &code, job);
    return true;
}

static bool optimize(Job *job, const void *given)
{
    RivetOptimizeOptions options;
    return job_read_options(job, given, &options, sizeof options) && optimize_binary(&options, job);
}

RivetResult *rivet_optimize(const RivetOptimizeOptions *options, const RivetSettings *settings)
{
    return job_run(settings, optimize, options);
}
