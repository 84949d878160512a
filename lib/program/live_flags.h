/* Where the condition flags hold a value that may still be read. Compilers pass none in or out of
 * a function, but assembly does, so this follows calls and jumps. */
#ifndef RIVET_PROGRAM_LIVE_FLAGS_H
#define RIVET_PROGRAM_LIVE_FLAGS_H

#include "isa/counting.h"
#include "program/body.h"

typedef struct FlagPassing FlagPassing;

/* Finds the functions that take flags from their callers, or give them back. */
FlagPassing *flag_passing_find(const Program *program, const Bodies *bodies, Job *job);

/* By instruction: not 0 if flags are live before it. Any thread may call this and the next. */
const uint8_t *flags_live_in(FlagPassing *passing, const Body *body, Arena *scratch);

/* The same for an address that a call or a jump out of a body leads to. */
uint8_t flags_live_at(const FlagPassing *passing, uint64_t address);

#endif
