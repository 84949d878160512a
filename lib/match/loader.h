#ifndef RIVET_MATCH_LOADER_H
#define RIVET_MATCH_LOADER_H

#include "profile/named.h"
#include "profile/names.h"
#include "profile/profile.h"

/* A profile being gathered for one program. */
typedef struct {
    const Program *program;
    const ProfileRequest *request;
    const Names *names;
    Profile *profile; /* in any order, with repeats */
    uint64_t unknown; /* the weight of records that start in code which the program lacks */
    double inferred;  /* the weight that was added to `profile` for code that has changed */
    bool has_named;   /* some of it came by name, and may be of another program */
    struct Findings *findings; /* of the current file */
    struct Identity *identity; /* kept from one recording to the next, as are the lifted bodies */
    Bodies bodies;
    struct {
        size_t same, edited, renamed, missing;
    } functions; /* of other builds */
} Loader;

#endif
