#include "rivet/check.h"

#include "command.h"

static const Option OPTIONS[] = {
    {NULL, "the executable or shared object", "BINARY", .kind = OPTION_TEXT, .required = true,
     .offset = offsetof(RivetCheckOptions, input)},
    {"debug-file", "BINARY's separate debug file, for its names", "FILE", .kind = OPTION_TEXT,
     .offset = offsetof(RivetCheckOptions, debug_file)},
    {0},
};

static RivetResult *run(const void *options, const RivetSettings *settings)
{
    return rivet_check(options, settings);
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "say whether a binary is ready to be optimised",
    .usage = "BINARY",
    .description = "Compares every relocation with the bytes that it describes, and prints the "
                   "counts by class, the functions that must stay in place with the reason for "
                   "each, and what to change in the build. Exits with status 1 if a relocation is "
                   "unexplained.",
    .options = OPTIONS,
    .options_size = sizeof(RivetCheckOptions),
    .run = run,
};
