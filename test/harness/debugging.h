/* What the tests of debug information share. Each builds `old`, and rewrites it as `new`. */
#ifndef RIVET_TEST_DEBUGGING_H
#define RIVET_TEST_DEBUGGING_H

#include "harness.h"

#define DEBUG_PROGRAMS "$SOURCE/test/debug/programs/"
#define LEDGER DEBUG_PROGRAMS "ledger.c " DEBUG_PROGRAMS "other_file.c"
#define SHAPES DEBUG_PROGRAMS "shapes.cpp"

/* Everything in a random order; and the same with half of the blocks left in their old bodies. */
#define SHUFFLED "--without-profile --block-order random --function-order random"
#define SCATTERED SHUFFLED " --split random"

/* `compiler` is a command, with its options and sources. */
void build_old(Job *job, const char *compiler);

/* Fails on any warning. */
void rewrite_old(Job *job, const char *options);

/* Rewrites the ledger program for a run that leaves its line RARE in the old body. */
void rewrite_old_as_trained(Job *job);

/* The named readers give each new instruction the lines and inlined calls of the old one, and
 * llvm-dwarfdump finds no new error. */
void assert_same_frames(Job *job, const char *readers);

/* Rewrites `old` as SHUFFLED. gdb shows the same frames and variables at each instruction of a
 * call. `old` is not a PIE. Returns what it shows. */
const char *assert_same_variables(Job *job, const char *function);

/* The output of gdb, given its arguments. */
const char *gdb(Job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* The number of the line in a source that has a word in a comment. */
int line_of(Job *job, const char *source, const char *word);

#endif
