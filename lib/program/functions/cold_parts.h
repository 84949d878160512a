#ifndef RIVET_PROGRAM_FUNCTIONS_COLD_PARTS_H
#define RIVET_PROGRAM_FUNCTIONS_COLD_PARTS_H

#include "program/program.h"

/* Sets each function's `parent` and `next_part`. It needs the index and the decoders. */
void join_cold_parts(Program *program, Arena *arena);

#endif
