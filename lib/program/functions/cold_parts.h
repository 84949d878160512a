#ifndef RIVET_PROGRAM_FUNCTIONS_COLD_PARTS_H
#define RIVET_PROGRAM_FUNCTIONS_COLD_PARTS_H

#include "program/program.h"

/* Sets each function's `parent` and `next_part`. It needs the index and the decoders. */
void join_cold_parts(Program *program, Arena *arena);

/* A range that has no name and no frame, and whose address is taken, may be a function that another
 * one tail-calls, and not a cold part. It is made a function of its own, so that its callers enter
 * it through that address. */
void separate_address_taken_parts(Program *program);

#endif
