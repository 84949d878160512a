#include "rivet/optimize.h"

#include "debug/append.h"
#include "emit/huge_pages.h"
#include "emit/lower.h"
#include "emit/packed_tables.h"
#include "profile/gather.h"
#include "rewrite/effect.h"
#include "rewrite/plan.h"
#include "rewrite/shuffle.h"
#include "rewrite/steps.h"
#include "support/errand.h"
#include "verify/verify.h"

/* What is copied, and why. */
typedef struct {
    Bodies bodies;
    Counts counts; /* empty without a profile */
    Plan plan;
} Choice;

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
    if ((output->code_alignment
         && !runtime_add(program->isa, RUNTIME_HUGE_PAGES, output, &remapper, job))
        || !code_assemble(program, &choice->bodies, assembly, code, output, job))
        return false;
    json_count(&job->json, "packed_tables",
               passes->pack_tables ? code_pack_tables(program, code, output) : 0);
    job_step(job, "redirect old code");
    code_connect(program, &choice->bodies, code, output, job);
    if (output->code_alignment)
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

static void count_shortcuts(const Bodies *bodies, const Plan *plan, Job *job)
{
    static const char *const names[] = {[SHORTCUT_SLOT] = "skipped_stubs",
                                        [SHORTCUT_INLINE] = "inlined_calls",
                                        [SHORTCUT_GUARD] = "promoted_branches"};
    size_t counts[COUNT_OF(names)] = {0};
    for (size_t i = 0; plan->shortcuts && i < bodies->all.count; i++)
        VEC_EACH (shortcut, &plan->shortcuts[bodies->all.items[i]->function])
            counts[shortcut->kind]++;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_count(&job->json, names[i], counts[i]);
    json_count(&job->json, "folded_functions", plan->folds.count);
}

/* Goes on beside the steps that follow the copying. */
typedef struct {
    const Program *program;
    Choice choice;
    AddressMap map;
    Effect effect;
    Errand *errand; /* NULL without a profile */
} Measurement;

static void measure(void *context, Arena *arena)
{
    Measurement *own = context;
    effect_measure(own->program, &own->choice.bodies, &own->choice.counts, &own->choice.plan,
                   &own->map, &own->effect, arena);
}

static Measurement *start_measuring(const Program *program, const Choice *choice, const Code *code,
                                    Job *job)
{
    Measurement *measurement = ARENA_NEW(job->arena, Measurement, 1);
    *measurement = (Measurement){program, *choice, .map = code->map};
    if (choice->counts.of_body)
        measurement->errand = errand_start(job, measure, measurement);
    return measurement;
}

static void summarise(const RivetOptimizeOptions *options, const Measurement *measurement,
                      const Code *code, Job *job)
{
    const Program *program = measurement->program;
    size_t moved = 0;
    size_t addresses = 0;
    for (size_t i = 0; i < program->function_count; i++) {
        moved += code->entry_homes[i] != 0;
        addresses += code->address_moves[i];
    }
    if (measurement->errand) {
        errand_finish(measurement->errand, job);
        effect_report(&measurement->effect, job);
    }
    buffer_printf(&job->summary, "wrote %s: %zu bytes of new code for %zu of %zu functions\n",
                  printable(job->arena, options->output), code->bytes.size, moved,
                  program->function_count);
    json_string(&job->json, "input", options->input);
    json_string(&job->json, "output", options->output);
    json_count(&job->json, "new_code_bytes", code->bytes.size);
    json_count(&job->json, "functions", program->function_count);
    json_count(&job->json, "copied_functions", moved);
    json_count(&job->json, "moved_addresses", addresses);
    count_shortcuts(&measurement->choice.bodies, &measurement->choice.plan, job);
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
    const Measurement *measurement = start_measuring(program, &choice, &code, job);
    if (!rewrite_add_tables(program, &code, false, &output, job)
        || (!options->skip_debug_info && !debug_describe(&code, &separate, &output, job))
        || !write_and_verify(options, &code, &separate, &output, job))
        return false;
    summarise(options, measurement, &code, job);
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
