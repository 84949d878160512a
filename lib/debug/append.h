/* The steps that keep an output debuggable. */
#ifndef RIVET_DEBUG_APPEND_H
#define RIVET_DEBUG_APPEND_H

#include "debug/describe.h"
#include "emit/code.h"

/* A program's separate debug file, and what the output's will add to it. Zeroed if there is none.
 */
typedef struct {
    const Image *old;
    const char *new_path;
    Description description;
} SeparateDebug;

/* Opens the debug file at `path`, which may be NULL, and checks that it is the program's. */
bool debug_open_separate(const Image *program, const char *path, const char *output_path,
                         SeparateDebug *separate, Job *job);

/* Describes the copies, in the output and in `separate`, which may be NULL. */
bool debug_describe(const Code *code, SeparateDebug *separate, Output *output, Job *job);

/* If there is a separate debug file, gives the output a link to its new one. */
void debug_link_separate(const SeparateDebug *separate, Output *output);

/* If there is one, writes and commits it, and completes the link in the finished output. */
bool debug_write_separate(const SeparateDebug *separate, const AddressMap *map, OutputFile *written,
                          Job *job);

#endif
