#include "rivet/convert.h"

#include "commands/profile_input.h"
#include "commands/profile_output.h"
#include "elf/address_map.h"
#include "elf/debug_symbols.h"
#include "formats/original.h"
#include "match/bind.h"
#include "support/text.h"

#include <sys/stat.h>

static bool is_same_file(const char *first, const char *second)
{
    struct stat a;
    struct stat b;
    return second && stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev
           && a.st_ino == b.st_ino;
}

static bool check_options(const RivetConvertOptions *options, Job *job)
{
    if (!options->input || (!options->output && !options->yaml_output))
        return job_fail(job, "a binary and an output are needed\nset `input` and `output`");
    if (is_same_file(options->input, options->output)
        || is_same_file(options->input, options->yaml_output))
        return job_fail(job, "the profile would replace the binary %s\nname another output",
                        options->input);
    return true;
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
    bool has_yaml = options->format == RIVET_FORMAT_YAML || options->yaml_output;
    bool with_shapes =
        options->format == RIVET_FORMAT_RIVET || (has_yaml && !image_is_rewritten(program->image));
    Profile profile;
    return profile_load(program, &request, &profile, job)
           && profile_name(program, names, &profile, with_shapes, named, job);
}

static bool convert(Job *job, const void *given)
{
    RivetConvertOptions options;
    Image image;
    Program program;
    NamedProfile named;

    job_step(job, "read binary");
    return job_read_options(job, given, &options, sizeof options) && check_options(&options, job)
           && image_open(options.input, &image, job)
           && image_find_debug_symbols(&image, options.debug_file, job)
           && image_restore_symbols(&image, job) && program_discover(&image, &program, job)
           && load(&program, names_create(&program, job), &options, &named, job)
           && (!options.output
               || profile_write(&named, options.format, base_name(options.input), options.output,
                                "output", job))
           && (!options.yaml_output
               || profile_write(&named, RIVET_FORMAT_YAML, base_name(options.input),
                                options.yaml_output, "yaml_output", job));
}

RivetResult *rivet_convert(const RivetConvertOptions *options, const RivetSettings *settings)
{
    return job_run(settings, convert, options);
}
