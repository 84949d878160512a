/* Between profiles by name and profiles by address. */
#ifndef RIVET_MATCH_BIND_H
#define RIVET_MATCH_BIND_H

#include "match/loader.h"

/* Adds a named profile to the loader's. */
void profile_bind(const NamedProfile *named, Loader *loader, Job *job);

/* The reverse; `named` is new. A stripped output of rivet's has no names, so the original's
 * build-id stands for them. */
bool profile_name(const Program *program, const Names *names, const Profile *profile,
                  bool with_shapes, NamedProfile *named, Job *job);

#endif
