/* What `rivet auto` writes into its copy of the audit library, at the symbol rivet_substitution. */
#ifndef RIVET_RUNTIME_AUDIT_SUBSTITUTION_H
#define RIVET_RUNTIME_AUDIT_SUBSTITUTION_H

#include "runtime/config.h"

typedef struct {
    uint64_t device, inode; /* of the original */
    char replacement[MAX_PROFILE_PATH];
} Substitution;

#endif
