#include "rivet/record.h"

#include "command.h"

#include <sys/resource.h>

extern const Command RECORD_COMMAND;

#define AT(member) .offset = offsetof(RivetRecordOptions, member)

static const char *const METHODS[] = {"best", "hardware", "emulation", "timer", NULL};

static const Option OPTIONS[] = {
    {NULL, "what to run and record", "COMMAND", .kind = OPTION_COMMAND, AT(command)},
    {"output", "the recording to write", "FILE", .letter = 'o', .kind = OPTION_OUTPUT,
     .required = true, AT(output)},
    {"pid", "record this running process and its descendants", "PID", .kind = OPTION_UNSIGNED,
     AT(pid)},
    {"duration", "with --pid, stop after this long", "SECONDS", .kind = OPTION_UNSIGNED,
     AT(seconds)},
    {"frequency", "ticks for each second that a thread runs", "HZ", .letter = 'F',
     .kind = OPTION_UNSIGNED, AT(frequency)},
    {"method", "where branches come from", "METHOD", METHODS, .kind = OPTION_CHOICE, AT(method)},
    {0},
};

/* Attaching takes a descriptor for each thread on each processor. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static RivetResult *run(const void *given, const RivetSettings *settings)
{
    RivetRecordOptions options = *(const RivetRecordOptions *)given;
    if (!options.pid == !options.command.count)
        misuse(&RECORD_COMMAND, "give either a command after -- or a process with --pid");
    if (options.seconds && !options.pid)
        misuse(&RECORD_COMMAND, "--duration needs --pid; a command is recorded to its end");
    if (options.pid)
        allow_many_files();
    const Console *console = settings->listener_data;
    options.stdout_to_stderr = console->json;
    return rivet_record(&options, settings);
}

const Command RECORD_COMMAND = {
    .name = "record",
    .summary = "record the branches of unchanged programs",
    .usage = "-o FILE (-- COMMAND... | --pid PID [--duration SECONDS])",
    .description = "Writes perf.data for all threads, children and libraries. Without branch "
                   "hardware, on x86-64, it works out at each timer tick which branches the thread "
                   "is about to take. The target is not written to, traced or signalled. The "
                   "default rate for --pid is low enough for production; Ctrl-C ends it.\n"
                   "\n"
                   "  rivet record -o app.data -- ./app --benchmark\n"
                   "  rivet record -o server.data --pid 4242 --duration 60",
    .options = OPTIONS,
    .options_size = sizeof(RivetRecordOptions),
    .run = run,
};
