/* Text made from the tables of commands. Each show_ function prints it and ends the program. */
#ifndef RIVET_TOOLS_HELP_H
#define RIVET_TOOLS_HELP_H

#include "command.h"

/* "-o, --output FILE" */
const char *option_heading(const Option *option);
const char *option_text(const Option *option);

_Noreturn void show_version(void);
_Noreturn void show_overview(void);
_Noreturn void show_command_help(const Command *command);
_Noreturn void show_manual_page(void);
_Noreturn void show_bash_completions(void);
_Noreturn void show_zsh_completions(void);
_Noreturn void show_fish_completions(void);

#endif
