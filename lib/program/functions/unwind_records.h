/* What .eh_frame tells of functions. In a stripped file it is all that describes most of them. */
#ifndef RIVET_PROGRAM_FUNCTIONS_UNWIND_RECORDS_H
#define RIVET_PROGRAM_FUNCTIONS_UNWIND_RECORDS_H

#include "program/program.h"

/* Takes the functions that the symbols gave. Gives each its FDE, and adds a function for each FDE
 * that describes other code. */
void add_unwind_records(Program *program, Arena *arena);

#endif
