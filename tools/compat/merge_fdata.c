#include "llvm_options.h"

#include <rivet/merge.h>

typedef struct {
    const char *output;
    bool quiet;
} MergeOptions;

static const LlvmOption OPTIONS[] = {
    {"o", TAKES_TEXT, OBEYED, .offset = offsetof(MergeOptions, output)},
    {"q", TAKES_BOOL, OBEYED, .offset = offsetof(MergeOptions, quiet)},
    {"print", TAKES_TEXT, IGNORED, ONE_OF("none", "exec", "branches")},
    {0},
};

static const LlvmTool TOOL = {"merge-fdata", "merge-fdata PROFILE... [-o OUTPUT]", OPTIONS};

int main(int argc, char **argv)
{
    MergeOptions given = {.output = "-"};
    RivetStrings profiles = parse_llvm_options(&TOOL, argv + (argc > 0), &given);
    if (!profiles.count)
        fail(STATUS_FAILED, "no profile to merge\nusage: %s", TOOL.usage);
    RivetMergeOptions options = {
        .size = sizeof options, .output = given.output, .profiles = profiles};
    Console console = {.quiet = given.quiet, .stdout_is_data = true};
    return console_finish(&console, rivet_merge(&options, console_start(&console)));
}
