/* Each of these prints on standard output and ends the program. */
#ifndef RIVET_TOOLS_HELP_H
#define RIVET_TOOLS_HELP_H

#include "command.h"

_Noreturn void show_version(void);
_Noreturn void show_overview(void);
_Noreturn void show_command_help(const Command *command);

#endif
