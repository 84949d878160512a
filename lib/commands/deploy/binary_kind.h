/* Telling rivet's outputs from other programs, and from files of any other kind. */

#ifndef RIVET_COMMANDS_DEPLOY_BINARY_KIND_H
#define RIVET_COMMANDS_DEPLOY_BINARY_KIND_H

#include "support/job.h"

/* What a file is, as far as its own contents tell. */
typedef enum {
    BINARY_OPTIMIZED, /* an output of rivet's */
    BINARY_PLAIN,     /* any other program or library */
    BINARY_DAMAGED,   /* empty, or an ELF file that rivet cannot read */
    BINARY_NONE,      /* missing, unreadable or of another kind */
} BinaryKind;

typedef struct {
    BinaryKind kind;
    const char *build_id, *original_build_id; /* in hexadecimal; "" for none */
} BinaryIdentity;

BinaryIdentity binary_identify(const char *path, Job *job);

#endif
