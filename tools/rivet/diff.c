#include "rivet/diff.h"

#include "command.h"

#define AT(member) .offset = offsetof(RivetDiffOptions, member)

static const Option OPTIONS[] = {
    {NULL, "a profile or a binary", "BEFORE", .kind = OPTION_TEXT, .required = true, AT(before)},
    {NULL, "another of the same kind", "AFTER", .kind = OPTION_TEXT, .required = true, AT(after)},
    {"binary", "what the profiles are of; needed only for recordings", "BINARY",
     .kind = OPTION_TEXT, AT(binary)},
    {"top", "list N functions (default: 20, and with --json all)", "N", .kind = OPTION_UNSIGNED,
     AT(top)},
    {0},
};

static RivetResult *run(const void *options, const RivetSettings *settings)
{
    return rivet_diff(options, settings);
}

const Command DIFF_COMMAND = {
    .name = "diff",
    .summary = "compare two profiles, or two builds, by function",
    .usage = "BEFORE AFTER",
    .description =
        "For profiles, lists the functions whose share has changed the most. For builds, "
        "lists those that were added, removed or edited; code that has only moved is "
        "the same.\n"
        "\n"
        "  rivet diff monday.fdata friday.fdata\n"
        "  rivet diff app-1.0 app-1.1",
    .options = OPTIONS,
    .options_size = sizeof(RivetDiffOptions),
    .run = run,
};
