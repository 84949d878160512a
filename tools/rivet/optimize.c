#include "rivet/optimize.h"

#include "optimize_options.h"

extern const Command OPTIMIZE_COMMAND;

/* In the order of RivetOrder, RivetSplit and RivetOrderFormat. */
const char *const ORDERS[] = {"best", "original", "reverse", "random", NULL};
const char *const SPLITS[] = {"cold", "none", "all", "random", NULL};
const char *const ORDER_FORMATS[] = {"names", "lld", "gold", NULL};

static const Option OPTIONS[] = {
    {NULL, "the executable or shared object", "BINARY", .kind = OPTION_TEXT, .required = true,
     IN_OPTIMIZE(input)},
    {"profile", "profiles in any format, which are added up", "PROFILE", .letter = 'p',
     .kind = OPTION_SEVERAL, IN_OPTIMIZE(profiles)},
    {"output", "the file to write, which may be BINARY itself", "OUTPUT", .letter = 'o',
     .kind = OPTION_OUTPUT, .required = true, IN_OPTIMIZE(output)},
    SHARED_OPTIMIZE_OPTIONS,
    {0},
};

static RivetResult *run(const void *given, const RivetSettings *settings)
{
    const RivetOptimizeOptions *options = given;
    if (!options->profiles.count && !options->without_profile && !options->function_order_file)
        misuse(&OPTIMIZE_COMMAND, "--profile is missing; `rivet auto` can make one and use it");
    return rivet_optimize(options, settings);
}

const Command OPTIMIZE_COMMAND = {
    .name = "optimize",
    .summary = "rewrite a binary, given a profile",
    .usage = "BINARY -p PROFILE... -o OUTPUT",
    .description = "Copies the code that the profile shows to be hot into a new segment, in the "
                   "order that runs fastest. Code that cannot be proved safe to move stays in "
                   "place, and the summary says why. OUTPUT appears whole or not at all.\n"
                   "\n"
                   "  rivet record -o perf.data -- ./server\n"
                   "  rivet optimize server -p perf.data -o server.fast",
    .options = OPTIONS,
    .options_size = sizeof(RivetOptimizeOptions),
    .run = run,
};
