/* A test that fails says only that something is wrong. To find what, the binary is rewritten again
 * and again with fewer functions copied. So the options that are printed have been seen to work. */
#include "commands/acceptance.h"

#include "commands/bisection.h"
#include "commands/inner_job.h"
#include "commands/steps.h"
#include "profile/names.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *shell_quoted(const char *word, Arena *arena)
{
    Buffer quoted = {.arena = arena};
    buffer_puts(&quoted, "'");
    for (; *word; word++)
        buffer_printf(&quoted, *word == '\'' ? "'\\'%c" : "%c", *word);
    buffer_puts(&quoted, "'");
    return buffer_text(&quoted);
}

/* The path is passed in the environment, so that the shell cannot run any of it as code. */
static const char *script_of(const char *command, Arena *arena)
{
    Buffer script = {.arena = arena};
    char quote = 0;
    for (const char *at = command; *at; at++) {
        if (at[0] == '{' && at[1] == '}') {
            buffer_puts(&script, quote == '"' ? "${RIVET_OUTPUT}"
                                 : quote      ? "'\"$RIVET_OUTPUT\"'"
                                              : "\"$RIVET_OUTPUT\"");
            at++;
            continue;
        }
        if (*at == '\\' && quote != '\'' && at[1])
            buffer_append(&script, at++, 1);
        else if (*at == '\'' || *at == '"')
            quote = (char)(!quote ? *at : quote == *at ? 0 : quote);
        buffer_append(&script, at, 1);
    }
    return buffer_text(&script);
}

const char *acceptance_run(const char *command, const char *path, Launch launch, Job *job)
{
    const char *const words[] = {"/bin/sh", "-c", script_of(command, job->arena)};
    char absolute[PATH_MAX];
    if (!realpath(path, absolute)) {
        job_fail(job, "%s was removed while it was being tested\nlet the test only run it", path);
        return NULL;
    }
    const char *setting = arena_format(job->arena, "RIVET_OUTPUT=%s", absolute);
    VEC_APPEND(job->arena, &launch.arguments, words, COUNT_OF(words));
    VEC_PUSH(job->arena, &launch.changes, setting);
    ProcessEnd end = process_run(&launch, job);
    if (!end.was_stopped && !end.saw_interrupt)
        return end.problem;
    job_fail(job, "the test was interrupted, and nothing was written");
    return NULL;
}

static void remove_file(void *path)
{
    unlink(path);
}

/* Names a file for a trial. It is beside the output, so that it finds by $ORIGIN what the output
 * would. Some programs act on how their name ends. NULL on failure. */
static const char *make_candidate(const char *output, Job *job)
{
    const char *name = base_name(output);
    char *path =
        arena_format(job->arena, "%.*s.rivet-test-XXXXXX-%s", (int)(name - output), output, name);
    int file = mkostemps(path, (int)strlen(name) + 1, O_CLOEXEC);
    if (file < 0) {
        fail_to_write(output, errno, job);
        return NULL;
    }
    close(file);
    job_defer(job, remove_file, path);
    return path;
}

/* A file cannot be run while it is open for writing. */
static bool copy_written(const OutputFile *written, const char *path, const InputFile *original,
                         Job *job)
{
    InputFile *contents = input_open(output_temporary_path(written), job);
    OutputFile *copy = contents ? output_create_copy(path, original, job) : NULL;
    if (!copy)
        return false;
    output_copy(copy, 0, contents, contents->bytes);
    input_close(contents);
    return output_commit(copy, job);
}

typedef struct {
    RivetOptimizeOptions options;
    IndexVec left_out;
} TrialRewrite;

static bool write_trial(Job *job, const void *argument)
{
    const TrialRewrite *trial = argument;
    return optimize_binary_without(&trial->options, trial->left_out, job);
}

bool acceptance_write_trial(const RivetOptimizeOptions *options, IndexVec left_out, Job *job)
{
    TrialRewrite trial = {*options, left_out};
    trial.options.test_command = trial.options.function_order_output = NULL;
    trial.options.skip_debug_info = true;
    const char *error = step_run(write_trial, &trial, NULL, job);
    return !error
           || job_fail(job, "the test fails, and the search for the cause stopped: %s", error);
}

static const char *run_quietly(const char *command, const char *path, Job *job)
{
    return acceptance_run(command, path, (Launch){.streams = STREAMS_DISCARDED}, job);
}

/* Between tests a signal ends rivet at once, and should find nothing to leave behind. */
static void remove_candidates(const RivetOptimizeOptions *trial)
{
    unlink(trial->output);
    unlink(trial->debug_output);
}

static bool passes_without(void *context, IndexVec left_out, Job *job)
{
    const RivetOptimizeOptions *options = context;
    remove_candidates(options);
    return acceptance_write_trial(options, left_out, job)
           && !run_quietly(options->test_command, options->output, job);
}

const char *acceptance_skip_options(const Program *program, IndexVec functions, Job *job)
{
    const Names *names = names_create(program, job);
    Buffer options = {.arena = job->arena};
    VEC_EACH (function, &functions) {
        Buffer pattern = {.arena = job->arena};
        for (const char *at = names_of_function(names, *function, job->arena); *at; at++)
            buffer_printf(&pattern, strchr("*+?[{()|^$\\", *at) ? "\\%c" : "%c", *at);
        buffer_printf(&options, " --skip %s", shell_quoted(buffer_text(&pattern), job->arena));
    }
    return printable(job->arena, buffer_text(&options));
}

/* `options` name the candidate as their output. */
static bool explain_failure(RivetOptimizeOptions *options, const Program *program,
                            IndexVec suspects, const char *failure, Job *job)
{
    IndexVec culprits = {0};
    job_step(job, "bisect");
    if (run_quietly(options->test_command, options->input, job))
        return job_fail(job, "%s, and fails on the original too\nmake it pass on %s", failure,
                        options->input);
    switch (bisect(suspects, passes_without, options, &culprits, job)) {
    case BISECTION_FOUND:
        return job_fail(job, "%s, but passes on the original\nit passes with these options:%s",
                        failure, acceptance_skip_options(program, culprits, job));
    case BISECTION_FAILS_WITH_NONE:
        return job_fail(job,
                        "%s, and fails even with no function copied\nsee whether it depends on the "
                        "file's name, size or contents",
                        failure);
    case BISECTION_UNCLEAR:
        return job_fail(job,
                        "%s, and no set of up to %d functions is the cause\nsee whether it always "
                        "gives the same result, or try --keep-addresses",
                        failure, MAX_CULPRITS);
    case BISECTION_STOPPED: break;
    }
    return false;
}

bool acceptance_list_suspects(const Program *program, const char *output, IndexVec *functions,
                              Job *job)
{
    Image image;
    RewriteNote note;
    if (!image_open(output, &image, job) || !rewrite_note_read(&image, &note, job))
        return false;
    bool *is_copied = ARENA_NEW(job->arena, bool, program->function_count);
    for (size_t i = 0; i < note.map.fragment_count; i++) {
        uint32_t function = program_owner_at(program, note.map.fragments[i].old.start);
        if (function != NO_INDEX)
            is_copied[function] = true;
    }
    VEC_EACH (fold, &note.map.folds)
        is_copied[program_function_at(program, fold->address)] = true;
    *functions = (IndexVec){0};
    for (uint32_t i = 0; i < program->function_count; i++)
        if (is_copied[i])
            VEC_PUSH(job->arena, functions, i);
    return true;
}

bool acceptance_test(const RivetOptimizeOptions *options, const Program *program,
                     const OutputFile *written, Job *job)
{
    if (!options->test_command)
        return true;
    job_step(job, "test");
    RivetOptimizeOptions trial = *options;
    trial.output = make_candidate(options->output, job);
    if (!trial.output || !copy_written(written, trial.output, program->image->file, job))
        return false;
    const char *problem = acceptance_run(options->test_command, trial.output,
                                         (Launch){.streams = STREAMS_ALL_TO_STDERR}, job);
    if (job->error)
        return false;
    if (!problem) {
        buffer_puts(&job->summary, "the test passed\n");
        return true;
    }
    trial.debug_output = make_candidate(options->output, job);
    if (!trial.debug_output)
        return false;
    IndexVec suspects;
    const char *failure =
        arena_format(job->arena, "%s was not written: the test %s", options->output, problem);
    return acceptance_list_suspects(program, output_temporary_path(written), &suspects, job)
           && explain_failure(&trial, program, suspects, failure, job);
}
