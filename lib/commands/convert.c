#include "rivet/convert.h"

#include "commands/profile_input.h"
#include "commands/profiles/application.h"
#include "commands/profiles/output.h"
#include "elf/address_map.h"
#include "formats/original.h"
#include "formats/yaml_outline.h"
#include "match/bind.h"
#include "support/files/destination.h"
#include "support/text.h"

#include <limits.h>
#include <stdlib.h>

static bool check_options(const RivetConvertOptions *options, Job *job)
{
    if (options->root)
        return job_fail(job, "a root is for finding all the recorded files\n"
                             "leave out either the binary or --root");
    if (!options->output && !options->yaml_output)
        return job_fail(job, "an output is needed\nset `output`");
    const char *const binaries[] = {options->input, options->debug_file, options->recorded_binary};
    RivetStrings others = {binaries, COUNT_OF(binaries)};
    /* One file's part must not take the place of a whole application's profile. */
    bool writes_application = options->format == RIVET_FORMAT_APPLICATION;
    return destination_spares(options->output, others, job)
           && destination_spares(options->yaml_output, others, job)
           && (writes_application ? destination_spares(options->output, options->profiles, job)
                                  : profile_spares_inputs(options->output, options->format,
                                                          options->profiles, job))
           && profile_spares_inputs(options->yaml_output, RIVET_FORMAT_YAML, options->profiles,
                                    job);
}

static bool load(const Program *program, const Names *names, const RivetConvertOptions *options,
                 NamedProfile *named, Job *job)
{
    ProfileRequest request = {.paths = options->profiles,
                              .names = names,
                              .min_match = options->min_match,
                              .recorded_binary = options->recorded_binary,
                              .pid = options->pid,
                              .ignore_build_id = options->ignore_build_id,
                              .ignore_branches = options->ignore_branches};
    bool with_shapes =
        options->format == RIVET_FORMAT_RIVET || options->format == RIVET_FORMAT_APPLICATION;
    Profile profile;
    return profile_load(program, &request, &profile, job)
           && profile_name(program, names, &profile, with_shapes, named, job);
}

static bool write_as_application(const Image *image, const NamedProfile *named, const char *output,
                                 Job *job)
{
    char path[PATH_MAX];
    if (!realpath(image->path, path))
        return job_fail(job, "%s has no path of its own\nname a regular file", image->path);
    ApplicationProfile application = {.arena = job->arena};
    Work work = {named_branches(named), named_total(named, RECORD_SAMPLE)};
    application_profile_add(&application,
                            &(ProfiledBuild){path, text_of_id(image->build_id, job->arena),
                                             profiled_soname(image, job->arena), work, *named});
    return profile_write_application(&application, output, job);
}

/* The old code in an output has doors in it, and is not what BOLT will see. */
static void put_in_bolts_terms(const Program *discovered, const Names *names, NamedProfile *named,
                               Job *job)
{
    if (image_is_rewritten(discovered->image))
        return;
    job_step(job, "find BOLT's blocks");
    Program *program = arena_copy(job->arena, discovered, 1, sizeof *discovered);
    /* That rivet would refuse to rewrite a program is no reason to refuse its profile. */
    bool has_references = program_find_references(program, job);
    job->error = NULL;
    profile_outline(has_references ? program : discovered, names, named, job);
}

static bool convert_for_binary(const RivetConvertOptions *options, Job *job)
{
    job_step(job, "read binary");
    const Program *program = check_options(options, job)
                                 ? program_open_original(options->input, options->debug_file, job)
                                 : NULL;
    if (!program)
        return false;
    const Names *names = names_create(program, job);
    const char *name = base_name(options->input), *output = options->output;
    NamedProfile named;
    if (!load(program, names, options, &named, job))
        return false;
    bool is_yaml = options->format == RIVET_FORMAT_YAML;
    if (output && !is_yaml
        && !(options->format == RIVET_FORMAT_APPLICATION
                 ? write_as_application(program->image, &named, output, job)
                 : profile_write(&named, options->format, name, output, "output", job)))
        return false;
    if (is_yaml || options->yaml_output)
        put_in_bolts_terms(program, names, &named, job);
    if (output && is_yaml && !profile_write(&named, RIVET_FORMAT_YAML, name, output, "output", job))
        return false;
    return !options->yaml_output
           || profile_write(&named, RIVET_FORMAT_YAML, name, options->yaml_output, "yaml_output",
                            job);
}

static bool convert_for_application(const RivetConvertOptions *options, Job *job)
{
    if (options->yaml_output
        || (options->format != RIVET_FORMAT_DEFAULT && options->format != RIVET_FORMAT_APPLICATION))
        return job_fail(job, "that format holds the profile of one binary\nname the binary");
    if (options->min_match || options->pid || options->ignore_build_id || options->ignore_branches
        || options->debug_file)
        return job_fail(job, "--min-match, --pid, --debug-file and the --ignore options are for "
                             "one binary\nname the binary, or leave them out");
    if (!options->output)
        return job_fail(job, "an output is needed\nset `output`");
    job_step(job, "read profile");
    ApplicationProfile application = {.arena = job_new_arena(job)};
    return profile_spares_inputs(options->output, RIVET_FORMAT_APPLICATION, options->profiles, job)
           && application_profile_load(&application, options->profiles,
                                       (FileSearch){options->root, options->recorded_binary}, job)
           && profile_write_application(&application, options->output, job);
}

static bool convert(Job *job, const void *given)
{
    RivetConvertOptions options;
    return job_read_options(job, given, &options, sizeof options)
           && (options.input ? convert_for_binary(&options, job)
                             : convert_for_application(&options, job));
}

RivetResult *rivet_convert(const RivetConvertOptions *options, const RivetSettings *settings)
{
    return job_run(settings, convert, options);
}
