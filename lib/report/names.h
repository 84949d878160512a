/* Names of functions as their authors wrote them. */
#ifndef RIVET_REPORT_NAMES_H
#define RIVET_REPORT_NAMES_H

#include "program/program.h"

/* Demangles C++ and Rust names, cut off at 1,000 bytes; returns other names as they are. */
const char *readable_name(Arena *arena, const char *name);

/* The functions that `wanted` names, by index: as an address inside it, as a symbol, as profiles
 * write it, or readably, with or without parameters. */
IndexVec functions_named(const Program *program, const char *wanted, Job *job);

#endif
