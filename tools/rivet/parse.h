#ifndef RIVET_TOOLS_PARSE_H
#define RIVET_TOOLS_PARSE_H

#include "command.h"

/* Reads the words after the command's name, which end with NULL, and returns the command's struct
 * of options. Ends the program after wrong usage, --help or --version. */
const void *parse_command_line(const Command *command, char **words, Console *console);

#endif
