#include "rivet/optimize.h"

#include "command.h"

extern const Command OPTIMIZE_COMMAND;

/* In the order of RivetOrder, RivetSplit and RivetOrderFormat. */
static const char *const ORDERS[] = {"best", "original", "reverse", "random", NULL};
static const char *const SPLITS[] = {"cold", "none", "all", "random", NULL};
static const char *const ORDER_FORMATS[] = {"names", "lld", "gold", NULL};

#define AT(member) .offset = offsetof(RivetOptimizeOptions, member)

const Option OPTIMIZE_OPTIONS[] = {
    {NULL, "the executable or shared object", "BINARY", .kind = OPTION_TEXT, .required = true,
     AT(input)},
    {"profile", "profiles in any format, which are added up", "PROFILE", .letter = 'p',
     .kind = OPTION_SEVERAL, AT(profiles)},
    {"output", "the file to write, which may be BINARY itself", "OUTPUT", .letter = 'o',
     .kind = OPTION_OUTPUT, .required = true, AT(output)},
    {"min-match", "fail if less of the profile matches BINARY, such as 0.9 or 90%", "SHARE",
     .kind = OPTION_SHARE, AT(min_match)},
    {"verify", "check the result as `rivet verify` does, which is the default", AT(verify)},
    {"no-verify", "do not check it", AT(skip_verify)},
    {"test", "a shell command, with {} for the result, that must succeed before it appears",
     "COMMAND", .kind = OPTION_TEXT, AT(test_command)},
    {"keep-addresses", "let every pointer to a function keep its value", AT(keep_addresses)},
    {"skip", "leave in place the functions whose whole name matches", "REGEX",
     .kind = OPTION_REPEATED, AT(skip_functions)},
    {"skip-file", "the same for each line of FILE", "FILE", .kind = OPTION_LINES,
     AT(skip_functions)},
    {"only", "move only the functions whose whole name matches", "REGEX", .kind = OPTION_REPEATED,
     AT(only_functions)},
    {"only-file", "the same for each line of FILE", "FILE", .kind = OPTION_LINES,
     AT(only_functions)},
    {"passes", "turn each pass NAME on, or with no-NAME off", "NAME,...", .kind = OPTION_COMMAS,
     AT(passes)},
    {"order-file", "put the functions that FILE names first, in its order", "FILE",
     .kind = OPTION_TEXT, AT(function_order_file)},
    {"write-order", "also write the order of the hot functions", "FILE", .kind = OPTION_TEXT,
     AT(function_order_output)},
    {"order-format", "of that file: for rivet and BOLT, or for a linker", "FORMAT", ORDER_FORMATS,
     .kind = OPTION_CHOICE, AT(function_order_format)},
    {"huge-pages", "put the hot code on huge pages", AT(huge_pages)},
    {"debug-file", "BINARY's separate debug file; OUTPUT.debug is written too", "FILE",
     .kind = OPTION_TEXT, AT(debug_file)},
    {"skip-debug-info", "do not describe the moved code in DWARF", AT(skip_debug_info)},
    {"bolt-marker", "add a section named .bolt.org.text, which some builds look for",
     AT(bolt_marker)},
    {"without-profile", "copy every function that can be copied; for testing", AT(without_profile)},
    {"block-order", "of the blocks in a function", "ORDER", ORDERS, .kind = OPTION_CHOICE,
     AT(block_order)},
    {"function-order", "of the functions", "ORDER", ORDERS, .kind = OPTION_CHOICE,
     AT(function_order)},
    {"split", "the blocks to set apart from their function", "BLOCKS", SPLITS,
     .kind = OPTION_CHOICE, AT(split)},
    {"seed", "for the random orders", "N", .kind = OPTION_UINT64, AT(seed)},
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
                   "  perf record -e cycles:u -j any,u -- ./server\n"
                   "  rivet optimize server -p perf.data -o server.fast",
    .options = OPTIMIZE_OPTIONS,
    .options_size = sizeof(RivetOptimizeOptions),
    .run = run,
};
