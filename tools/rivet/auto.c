#include "rivet/auto.h"

#include "command.h"

extern const Command AUTO_COMMAND;

typedef struct {
    RivetAutoOptions training;
    RivetOptimizeOptions optimize;
    bool samples, instruments;
} AutoArguments;

#define AT(member) .offset = offsetof(AutoArguments, member)

static const Option OPTIONS[] = {
    {NULL, "the executable or shared object, linked with -Wl,--emit-relocs", "BINARY",
     .kind = OPTION_TEXT, .required = true, AT(optimize.input)},
    {NULL, "what to profile; {} stands for the binary being trained", "COMMAND",
     .kind = OPTION_COMMAND, .required = true, AT(training.command)},
    {"output", "the file to write, which may be BINARY itself", "OUTPUT", .letter = 'o',
     .kind = OPTION_OUTPUT, .required = true, AT(optimize.output)},
    {"sample", "profile with perf: branches if the machine has them, else a timer", AT(samples)},
    {"instrument", "profile with counters, even if the machine can sample branches",
     AT(instruments)},
    {"atomic", "with counters, lose no counts between threads", AT(training.atomic)},
    {"profile", "an earlier profile to add to the new one", "PROFILE", .letter = 'p',
     .kind = OPTION_SEVERAL, AT(optimize.profiles)},
    {"save-profile", "also keep the profile, as fdata", "FILE", .kind = OPTION_OUTPUT,
     AT(training.save_profile)},
    {"skip", "leave in place the functions whose whole name matches", "REGEX",
     .kind = OPTION_REPEATED, AT(optimize.skip_functions)},
    {"passes", "turn each pass NAME on, or with no-NAME off", "NAME,...", .kind = OPTION_COMMAS,
     AT(optimize.passes)},
    {"huge-pages", "put the hot code on huge pages", AT(optimize.huge_pages)},
    {"debug-file", "BINARY's separate debug file; OUTPUT.debug is written too", "FILE",
     .kind = OPTION_TEXT, AT(optimize.debug_file)},
    {"skip-debug-info", "do not describe the moved code in DWARF", AT(optimize.skip_debug_info)},
    {0},
};

static RivetResult *run(const void *given, const RivetSettings *settings)
{
    AutoArguments arguments = *(const AutoArguments *)given;
    if (arguments.samples && arguments.instruments)
        misuse(&AUTO_COMMAND, "--sample and --instrument exclude each other");
    const Console *console = settings->listener_data;
    arguments.optimize.size = sizeof arguments.optimize;
    arguments.training.size = sizeof arguments.training;
    arguments.training.optimize = &arguments.optimize;
    arguments.training.stdout_to_stderr = console->json || console->stdout_is_data;
    arguments.training.profiler = arguments.samples       ? RIVET_PROFILER_SAMPLE
                                  : arguments.instruments ? RIVET_PROFILER_INSTRUMENT
                                                          : RIVET_PROFILER_BEST;
    return rivet_auto(&arguments.training, settings);
}

const Command AUTO_COMMAND = {
    .name = "auto",
    .summary = "profile a command, optimise and verify",
    .usage = "BINARY -o OUTPUT -- COMMAND...",
    .description = "Runs COMMAND with branch sampling where the machine has it, and with an "
                   "instrumented copy of BINARY otherwise. The copy of a shared object is loaded "
                   "in place of BINARY, which is not touched. If COMMAND fails, nothing is "
                   "written.\n"
                   "\n"
                   "  rivet auto app -o app.fast -- {} --benchmark\n"
                   "  rivet auto libfoo.so -o libfoo.fast.so -- ./host",
    .options = OPTIONS,
    .options_size = sizeof(AutoArguments),
    .run = run,
};
