#include "rivet/report.h"

#include "command.h"

extern const Command REPORT_COMMAND;

#define AT(member) .offset = offsetof(RivetReportOptions, member)

static const Option OPTIONS[] = {
    {NULL, "the binary that was profiled; without it, what the profiles hold is listed", "BINARY",
     .kind = OPTION_TEXT, AT(input)},
    {"profile", "profiles in any format, which are added up", "PROFILE", .letter = 'p',
     .kind = OPTION_SEVERAL, .required = true, AT(profiles)},
    {"top", "list N functions (default: 20, and with --json all)", "N", .kind = OPTION_UNSIGNED,
     AT(top)},
    {"function", "show one function's disassembly with counts; by symbol, name or 0xADDRESS",
     "NAME", .kind = OPTION_TEXT, AT(function)},
    {"dot", "print that function's graph for Graphviz instead", AT(dot)},
    {"html", "also write a page with a heat map and a table of all functions", "FILE",
     .kind = OPTION_OUTPUT, AT(html)},
    {"debug-file", "BINARY's separate debug file, for its names", "FILE", .kind = OPTION_TEXT,
     .offset = offsetof(RivetReportOptions, debug_file)},
    {0},
};

static RivetResult *run(const void *given, const RivetSettings *settings)
{
    const RivetReportOptions *options = given;
    if (options->dot && !options->function)
        misuse(&REPORT_COMMAND, "--dot needs --function");
    if (!options->input && (options->function || options->html || options->top))
        misuse(&REPORT_COMMAND, "--function, --html and --top need BINARY, before -p");
    return rivet_report(options, settings);
}

const Command REPORT_COMMAND = {
    .name = "report",
    .summary = "show what is hot, and what optimising would do",
    .usage = "[BINARY] -p PROFILE...",
    .description =
        "Lists the hottest functions; the taken branches, hot cache lines and hot pages "
        "before and after; and what would be left in place, and why. BINARY is not "
        "changed. Given one of rivet's outputs, it says how much still runs in old code.\n"
        "\n"
        "  rivet report server -p perf.data --html report.html\n"
        "  rivet report server -p perf.data --function parse --dot | dot -Tsvg >parse.svg",
    .options = OPTIONS,
    .options_size = sizeof(RivetReportOptions),
    .run = run,
};
