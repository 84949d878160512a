#include "common/text.h"
#include "help.h"
#include "parse.h"

#include <string.h>

static const Command *find_command(const char *name)
{
    Guess guess = {.given = name};
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        guess_offer(&guess, (*command)->name);
    }
    if (name[0] == '-')
        fail(STATUS_MISUSED, "a command must come before %s\n`rivet --help` lists them", name);
    fail(STATUS_MISUSED, "unknown command '%s'%s\n`rivet --help` lists the commands", name,
         guess.best ? format_text("; did you mean %s?", guess.best) : "");
}

static _Noreturn void generate(const char *kind)
{
    static const char *const KINDS[] = {"man", "bash", "zsh", "fish", NULL};
    switch (find_choice(KINDS, kind ? kind : "")) {
    case 0: show_manual_page();
    case 1: show_bash_completions();
    case 2: show_zsh_completions();
    case 3: show_fish_completions();
    default: fail(STATUS_MISUSED, "--generate takes %s", describe_choices(KINDS));
    }
}

int main(int argc, char **argv)
{
    static const char *const HELP[] = {"help", "--help", "-h", NULL};
    if (argc < 2)
        fail(STATUS_MISUSED, "no command given\n`rivet --help` lists the commands");
    if (strcmp(argv[1], "--version") == 0)
        show_version();
    if (strcmp(argv[1], "--generate") == 0)
        generate(argv[2]);
    if (find_choice(HELP, argv[1]) >= 0) {
        if (argc > 2)
            show_command_help(find_command(argv[2]));
        show_overview();
    }

    Console console;
    const Command *command = find_command(argv[1]);
    const void *options = parse_command_line(command, argv + 2, &console);
    return console_finish(&console, command->run(options, console_start(&console)));
}
