/* The names that profiles give to code, which are BOLT's: a global symbol's own, "name/N" or
 * "name/file/N" for the Nth local of that name by address, and "name@PLT" for a stub. */
#ifndef RIVET_PROFILE_NAMES_H
#define RIVET_PROFILE_NAMES_H

#include "program/program.h"

typedef struct Names Names;
typedef VEC(const char *) NameVec;

/* Lasts as long as the job. Any thread may use it. */
const Names *names_create(const Program *program, Job *job);

/* Optional: gives most of the memory back early. */
void names_release(const Names *names, Job *job);

/* The address that a name stands for. A name that is not there may still find the one function
 * that differs from it only by a suffix that compilers number. */
bool names_find(const Names *names, Bytes name, uint64_t *address, Arena *scratch);

/* The name under which profiles write a function. */
const char *names_of_function(const Names *names, uint32_t function, Arena *arena);

/* Every name that finds it: each alias, in both forms if it is local. */
NameVec names_all_of_function(const Names *names, uint32_t function, Arena *arena);

/* A name for address 0 of the binary with a build-id, for when its symbols are not at hand. */
const char *name_of_build(Bytes build_id, Arena *arena);

/* A profile's name without "/N", "/file/N", the suffixes that link-time optimisation and cloning
 * number anew in each build, and Rust's hash. */
const char *name_stem(Bytes name, Arena *arena);

#endif
