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
    bool is_left_stale;
} SeparateDebug;

/* The output gets a debug file only if that `is_wanted`. */
SeparateDebug debug_separate(const Image *debug_file, bool is_wanted, const char *output_path,
                             Arena *arena);

/* Describes the copies, in the output and in `separate`, which may be NULL. */
bool debug_describe(const Code *code, SeparateDebug *separate, Output *output, Job *job);

/* If there is a separate debug file, gives the output a link to its new one. */
void debug_link_separate(const SeparateDebug *separate, Output *output);

/* If there is one, writes it as `*result`, and completes the link in the finished output. */
bool debug_write_separate(const SeparateDebug *separate, const Output *output, OutputFile **result,
                          Job *job);

#endif
