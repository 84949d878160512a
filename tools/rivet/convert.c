#include "rivet/convert.h"

#include "command.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* In the order of RivetProfileFormat. */
const char *const PROFILE_FORMATS[] = {"auto", "fdata", "rivet", "yaml", "application", NULL};

#define AT(member) .offset = offsetof(RivetConvertOptions, member)

static const Option OPTIONS[] = {
    {NULL, "the executable or shared object that was profiled; without it, all that ran", "BINARY",
     .kind = OPTION_TEXT, AT(input)},
    {"profile", "profiles in any format, which are added up; - is standard input", "PROFILE",
     .letter = 'p', .kind = OPTION_SEVERAL, .required = true, AT(profiles)},
    {"output", "the file to write; - is standard output", "OUTPUT", .letter = 'o',
     .kind = OPTION_OUTPUT, .required = true, AT(output)},
    {"format", "auto is fdata, or without BINARY application; that and rivet serve later builds",
     "FORMAT", PROFILE_FORMATS, .kind = OPTION_CHOICE, AT(format)},
    {"min-match", "fail if less of the profile matches BINARY, such as 0.9 or 90%", "SHARE",
     .kind = OPTION_SHARE, AT(min_match)},
    {"recorded", "rivet's output for BINARY, or its folder of outputs, if that was recorded",
     "PATH", .kind = OPTION_TEXT, AT(recorded_binary)},
    {"root", "without BINARY, look for the recorded files under this folder", "ROOT",
     .kind = OPTION_TEXT, AT(root)},
    {"pid", "use only the samples of this process", "N", .kind = OPTION_UNSIGNED, AT(pid)},
    {"ignore-build-id", "find BINARY in a recording by its name alone", AT(ignore_build_id)},
    {"ignore-branches", "use plain samples even if there are branch stacks", AT(ignore_branches)},
    {"debug-file", "BINARY's separate debug file, for its names", "FILE", .kind = OPTION_TEXT,
     .offset = offsetof(RivetConvertOptions, debug_file)},
    {0},
};

/* Only a regular file is looked at. A pipe can be read just once, so it counts as a profile. */
static bool is_elf(const char *path)
{
    struct stat status;
    FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    char magic[SELFMAG] = {0};
    bool is_read = file && fread(magic, sizeof magic, 1, file);
    if (file)
        fclose(file);
    return is_read && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static RivetResult *run(const void *given, const RivetSettings *settings)
{
    RivetConvertOptions options = *(const RivetConvertOptions *)given;
    RivetStrings *profiles = &options.profiles;
    /* In "-p PROFILE BINARY", the last word was not a profile after all. */
    if (!options.input && profiles->count > 1 && is_elf(profiles->items[profiles->count - 1]))
        options.input = profiles->items[--profiles->count];
    return rivet_convert(&options, settings);
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "turn recordings into a profile of a binary or an application",
    .usage = "[BINARY] -p PROFILE... -o OUTPUT",
    .description = "Reads perf.data in any of its forms, or any other profile, and writes the part "
                   "that concerns BINARY, by function name. The summary accounts for every sample. "
                   "Without BINARY, it writes one profile for all the files that ran. "
                   "A recording of rivet's output gives a profile of the original.\n"
                   "\n"
                   "  rivet record -o perf.data -- ./server\n"
                   "  rivet convert server -p perf.data -o server.fdata\n"
                   "  rivet convert -p perf.data -o server.profile",
    .options = OPTIONS,
    .options_size = sizeof(RivetConvertOptions),
    .run = run,
};
