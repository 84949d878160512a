#include "rivet/optimize.h"

#include "commands/acceptance.h"
#include "commands/order_file.h"
#include "commands/outputs.h"
#include "commands/profile_input.h"
#include "commands/steps.h"
#include "commands/summary.h"
#include "debug/append.h"
#include "emit/huge_data.h"
#include "emit/huge_pages.h"
#include "emit/lower.h"
#include "plan/planner.h"
#include "plan/shuffle.h"
#include "profile/gather.h"
#include "program/addresses.h"
#include "verify/verify.h"

bool optimize_read_settings(const RivetOptimizeOptions *options, Passes *passes, Job *job)
{
    if (options->keep_addresses && options->move_addresses)
        return job_fail(job, "addresses cannot be both kept and moved\n"
                             "give --keep-addresses or --move-addresses, not both");
    return passes_read(options, passes, job);
}

static bool check_options(const RivetOptimizeOptions *options, Job *job)
{
    if (!options->profiles.count && !options->without_profile && !options->function_order_file)
        return job_fail(job,
                        "no profile was given for %s\nmake one with `rivet auto`, or with perf",
                        options->input);
    if (options->test_command && !strstr(options->test_command, "{}"))
        return job_fail(job, "the test, %s, does not name the output\nwrite {} where it should",
                        printable(job->arena, options->test_command));
    if (!outputs_check_optimize(options, job))
        return false;
    return options->function_order_format <= RIVET_ORDER_FORMAT_SECTIONS
           || job_fail(job,
                       "the format of the order is unknown\nuse the values in rivet/optimize.h");
}

/* The functions that stay in place for a reason that the input does not show. */
typedef struct {
    IndexVec by_request;
    AddressVec unverified;
} LeftOut;

static void pin_owners(Program *program, AddressVec addresses, Pin pin)
{
    VEC_EACH (address, &addresses) {
        uint32_t function = program_owner_at(program, *address);
        if (function != NO_INDEX)
            function_pin(&program->functions[function], pin);
    }
}

static bool restrict_program(Program *program, const RivetOptimizeOptions *options,
                             const Passes *passes, LeftOut left_out, Job *job)
{
    addresses_set_policy(program,
                         options->keep_addresses   ? ADDRESSES_KEEP
                         : options->move_addresses ? ADDRESSES_MOVE
                                                   : ADDRESSES_MOVE_VIRTUAL,
                         passes->bind_calls);
    VEC_EACH (function, &left_out.by_request)
        program->functions[*function].pin = PIN_BY_REQUEST;
    pin_owners(program, left_out.unverified, PIN_UNVERIFIED);
    return rewrite_select(program, options->skip_functions, options->only_functions, job);
}

static void lift_named(const Program *program, IndexVec named, bool lifts_all, Bodies *bodies,
                       Job *job)
{
    bool *wanted = ARENA_NEW(job->arena, bool, program->function_count);
    memset(wanted, lifts_all, program->function_count);
    VEC_EACH (function, &named)
        wanted[*function] = true;
    program_lift(program, wanted, bodies, job);
}

static bool choose_by_profile(Program *program, const RivetOptimizeOptions *options,
                              const Passes *passes, IndexVec first, Choice *choice, Job *job)
{
    Profile profile;
    if (!profile_load(
            program, &(ProfileRequest){.paths = options->profiles, .min_match = options->min_match},
            &profile, job))
        return false;
    choice->profile_match = profile.match;
    pin_owners(program, profile.watched, PIN_WATCHED);
    program->has_watched_code = profile.watched.count;
    input_forget(program->image->file, program->image->file->bytes);
    job_step(job, "decode and count");
    lift_named(program, first, false, &choice->bodies, job);
    profile_count(program, &profile, &choice->bodies, &choice->counts, job);
    profile_release(&profile, job->arena);
    job_step(job, "lay out");
    plan_from_counts(program, &choice->bodies, &choice->counts, passes, &choice->plan, job);
    return true;
}

static bool choose(Program *program, const RivetOptimizeOptions *options, const Passes *passes,
                   Choice *choice, Job *job)
{
    IndexVec first = {0};
    if (!order_file_read(program, options->function_order_file, &first, job))
        return false;
    if (options->profiles.count) {
        if (!choose_by_profile(program, options, passes, first, choice, job))
            return false;
    } else {
        job_step(job, "decode");
        lift_named(program, first, options->without_profile, &choice->bodies, job);
        plan_everything(&choice->bodies, &choice->plan, job->arena);
    }
    plan_put_first(program, &choice->bodies, first, &choice->plan, job->arena);
    plan_shuffle(options, &choice->plan, job->arena);
    plan_complete_far_bodies(program, &choice->plan, job->arena);
    if (!choice->plan.blocks.count)
        job_warn(job,
                 "no code of %s was moved\n`rivet check` says what must stay in place, and why",
                 options->input);
    return true;
}

static bool emit(const Program *program, const Choice *choice, Code *code, Output *output, Job *job)
{
    Assembly *assembly = ARENA_NEW(job->arena, Assembly, 1);
    Runtime remapper;
    job_step(job, "copy code");
    lower_plan(program, &choice->bodies, &choice->plan, assembly, job);
    if ((output->huge_page_size
         && !runtime_add(program->isa, RUNTIME_HUGE_PAGES, output, &remapper, job))
        || !code_assemble(program, &choice->bodies, assembly, code, output, job))
        return false;
    job_step(job, "redirect old code");
    code_redirect(program, &choice->bodies, code, output, job);
    if (output->huge_page_size)
        huge_pages_connect(&remapper, code, output);
    json_count(&job->json, "prepared_data_bytes",
               output->adds_resolver ? huge_data_connect(program->isa, &remapper, output) : 0);
    return true;
}

static bool begin_output(const Program *program, const RivetOptimizeOptions *options,
                         const Passes *passes, Output *output, Job *job)
{
    bool uses_huge_pages = options->huge_pages && huge_pages_can_start(program->image, job);
    OutputRequest request = {.huge_page_size = uses_huge_pages ? HUGE_PAGE_SIZE : 0,
                             .adds_resolver = uses_huge_pages && passes->huge_data
                                              && huge_data_applies(program->isa, program->image)};
    rewrite_begin_output(program, request, output, job);
    return output_open(output, options->output, job);
}

/* What is left of a rewrite once its memory is free, which verifying then uses again. */
typedef struct {
    const RivetOptimizeOptions *options;
    LeftOut left_out;
    OptimizeFigures *figures;
    OutputFile *program, *debug, *order; /* still to be committed */
    Buffer summary;
    bool is_verified;
    Doubts doubts;
} Rewriting;

static bool verify_once(Job *job, void *context)
{
    Rewriting *rewriting = context;
    const RivetOptimizeOptions *options = rewriting->options;
    rewriting->is_verified =
        rewriting->is_verified || options->skip_verify
        || verify_rewrite(&(VerifyRequest){options->input,
                                           output_temporary_path(rewriting->program),
                                           options->output, .doubts = &rewriting->doubts},
                          job);
    return rewriting->is_verified;
}

static bool write_order(const Program *program, const Plan *plan, Rewriting *rewriting, Job *job)
{
    const RivetOptimizeOptions *options = rewriting->options;
    if (!options->function_order_output)
        return true;
    rewriting->order = output_create(options->function_order_output, 0, job);
    if (rewriting->order)
        output_write(rewriting->order, 0,
                     order_file_contents(program, plan, options->function_order_format, job));
    return rewriting->order;
}

static void summarize(Summary *summary, const Code *code, Rewriting *rewriting, Job *job)
{
    Buffer so_far = job->summary;
    job->summary = (Buffer){.arena = job->lasting_arena};
    *rewriting->figures = summary_finish(summary, rewriting->options, code, job);
    rewriting->summary = job->summary;
    job->summary = so_far;
}

static bool write_files(Job *job, void *context)
{
    Rewriting *rewriting = context;
    const RivetOptimizeOptions *options = rewriting->options;
    Passes passes;
    if (!optimize_read_settings(options, &passes, job) || !check_options(options, job))
        return false;
    Program *program = rewrite_open(options->input, options->debug_file, job);
    Choice choice = {0};
    Output output;
    Code code;
    if (!program || !restrict_program(program, options, &passes, rewriting->left_out, job)
        || !begin_output(program, options, &passes, &output, job)
        || !choose(program, options, &passes, &choice, job)
        || !emit(program, &choice, &code, &output, job))
        return false;
    rewriting->program = output.file;
    DebugFiles debug;
    Summary *summary = summary_start(program, &choice, &code, job);
    if (!debug_files_plan(program->image, options, &debug, job)
        || !rewrite_add_tables(program, &code, false, &output, job)
        || (!options->skip_debug_info && !debug_describe(program, &code, &debug, &output, job)))
        return false;
    debug_files_reserve(&debug, &output);
    if (!rewrite_write(&output, options->bolt_marker, job)
        || !debug_files_write(&debug, &output, &rewriting->debug, job)
        || (options->test_command
            && !(verify_once(job, rewriting)
                 && acceptance_test(options, program, output.file, job)))
        || !write_order(program, &choice.plan, rewriting, job))
        return false;
    summarize(summary, &code, rewriting, job);
    return true;
}

static bool write_and_commit(Rewriting *rewriting, Job *job)
{
    if (!job_in_scope(job, write_files, rewriting) || !job_in_scope(job, verify_once, rewriting)
        || (rewriting->order && !output_commit(rewriting->order, job))
        || (rewriting->debug && !output_commit(rewriting->debug, job))
        || !output_commit(rewriting->program, job))
        return false;
    buffer_append(&job->summary, rewriting->summary.data, rewriting->summary.size);
    return true;
}

/* The rewriter and the verifier each find their own evidence, and may disagree. It takes both to
 * change a function, so those that the verifier doubts stay in place in the next draft. */
static bool rewrite(const RivetOptimizeOptions *options, IndexVec by_request,
                    OptimizeFigures *figures, Job *job)
{
    /* One difference can hide another, but each draft costs as much as the first. */
    enum { MAX_DRAFTS = 4 };
    LeftOut left_out = {.by_request = by_request};
    JobMark start = job_mark(job);
    for (unsigned draft = 1;; draft++) {
        Rewriting rewriting = {options, left_out, .figures = figures};
        if (write_and_commit(&rewriting, job))
            return true;
        AddressVec doubted = rewriting.doubts.old_code;
        if (!doubted.count || draft == MAX_DRAFTS)
            return false;
        output_discard(rewriting.program);
        output_discard(rewriting.debug);
        output_discard(rewriting.order);
        job_rewind(job, start);
        job_warn(job,
                 "the verifier rejected a draft of %s %s\n"
                 "the functions that it doubts stay in place, which costs only speed",
                 options->output, rewriting.doubts.first_difference);
        VEC_APPEND(job->arena, &left_out.unverified, doubted.items, doubted.count);
    }
}

bool optimize_binary(const RivetOptimizeOptions *options, OptimizeFigures *figures, Job *job)
{
    return rewrite(options, (IndexVec){0}, figures, job);
}

bool optimize_binary_without(const RivetOptimizeOptions *options, IndexVec left_out, Job *job)
{
    return rewrite(options, left_out, &(OptimizeFigures){0}, job);
}

static bool optimize(Job *job, const void *given)
{
    RivetOptimizeOptions options;
    return job_read_options(job, given, &options, sizeof options)
           && optimize_binary(&options, &(OptimizeFigures){0}, job);
}

RivetResult *rivet_optimize(const RivetOptimizeOptions *options, const RivetSettings *settings)
{
    return job_run(settings, optimize, options);
}
