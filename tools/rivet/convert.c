#include "rivet/convert.h"

#include "command.h"

/* In the order of RivetProfileFormat. */
const char *const PROFILE_FORMATS[] = {"auto", "fdata", "rivet", "yaml", NULL};

#define AT(member) .offset = offsetof(RivetConvertOptions, member)

static const Option OPTIONS[] = {
    {NULL, "the executable or shared object that was profiled", "BINARY", .kind = OPTION_TEXT,
     .required = true, AT(input)},
    {"profile", "profiles in any format, which are added up; - is standard input", "PROFILE",
     .letter = 'p', .kind = OPTION_SEVERAL, .required = true, AT(profiles)},
    {"output", "the file to write; - is standard output", "OUTPUT", .letter = 'o',
     .kind = OPTION_OUTPUT, .required = true, AT(output)},
    {"format", "auto is fdata; rivet also serves later builds", "FORMAT", PROFILE_FORMATS,
     .kind = OPTION_CHOICE, AT(format)},
    {"min-match", "fail if less of the profile matches BINARY, such as 0.9 or 90%", "SHARE",
     .kind = OPTION_SHARE, AT(min_match)},
    {"recorded", "rivet's output for BINARY, if that was recorded and has moved since", "FILE",
     .kind = OPTION_TEXT, AT(recorded_binary)},
    {"pid", "use only the samples of this process", "N", .kind = OPTION_UNSIGNED, AT(pid)},
    {"ignore-build-id", "find BINARY in a recording by its name alone", AT(ignore_build_id)},
    {"ignore-branches", "use plain samples even if there are branch stacks", AT(ignore_branches)},
    {"debug-file", "BINARY's separate debug file, for its names", "FILE", .kind = OPTION_TEXT,
     .offset = offsetof(RivetConvertOptions, debug_file)},
    {0},
};

static RivetResult *run(const void *options, const RivetSettings *settings)
{
    return rivet_convert(options, settings);
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "turn a perf recording into a profile of one binary",
    .usage = "BINARY -p PROFILE... -o OUTPUT",
    .description = "Reads perf.data in any of its forms, or any other profile, and writes the part "
                   "that concerns BINARY, by function name. The summary accounts for every sample. "
                   "A recording of rivet's output gives a profile of the original.\n"
                   "\n"
                   "  rivet record -o perf.data -- ./server\n"
                   "  rivet convert server -p perf.data -o server.fdata",
    .options = OPTIONS,
    .options_size = sizeof(RivetConvertOptions),
    .run = run,
};
