/* The symbols of a stripped file, from where distributions keep them. */
#ifndef RIVET_ELF_DEBUG_SYMBOLS_H
#define RIVET_ELF_DEBUG_SYMBOLS_H

#include "elf/image.h"

#define DEBUG_LINK_SECTION ".gnu_debuglink"

/* Opens the debug file at `path`, and checks that it is the program's. If `path` is NULL, one is
 * looked for by build-id and by debug link. A program with no .symtab then borrows that file's, or
 * else the one in its own .gnu_debugdata, with section indices that are the program's. */
bool image_find_debug_symbols(Image *program, const char *path, Job *job);

/* As a debug link holds it. */
uint32_t debug_link_checksum(const InputFile *file);

#endif
