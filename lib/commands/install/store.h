/* Where a system keeps what rivet has installed on it: /var/lib/rivet, inside the root.
 *
 *     state            a manifest, with an entry for each installed name
 *     original-HASH    each original, and each profile, named by its fingerprint
 *     profile-HASH
 *     lock             held by the one command that may change any of this */
#ifndef RIVET_COMMANDS_INSTALL_STORE_H
#define RIVET_COMMANDS_INSTALL_STORE_H

#include "commands/deploy/manifest.h"
#include "commands/install/durable.h"

typedef struct {
    const char *root;
    const char *path; /* of the store, resolved inside the root */
    int folder;       /* -1 if nothing is installed */
    int lock;         /* -1 if it is only read */
    Manifest state;
    Bytes saved; /* the state as it is on the disk */
} Store;

typedef enum {
    STORE_READ,   /* takes no lock */
    STORE_REPAIR, /* takes it if the caller may */
    STORE_CHANGE,
    STORE_CREATE, /* also makes the store if there is none */
} StoreAccess;

/* Waits for the lock. The job's end releases it. NULL on failure. */
Store *store_open(const char *root, StoreAccess access, Job *job);

typedef enum { KEPT_ORIGINAL, KEPT_APPLICATION_PROFILE } KeptKind;

/* As this process reaches it. */
const char *store_kept_path(const Store *store, KeptKind kind, Fingerprint fingerprint,
                            Arena *arena);

/* Copies a file into the store, unless it is there. Returns an errno. */
int store_keep(const Store *store, KeptKind kind, const NewFile *file, Arena *arena);

/* Writes the state, if it has changed. */
bool store_save(Store *store, Job *job);

/* Saves the state, and then removes what it no longer needs: at last the store itself. */
bool store_finish(Store *store, Job *job);

/* Notes the folders that are missing above a resolved path, for store_finish to remove when they
 * are empty again. */
void store_note_missing_folders(Store *store, const char *path, Job *job);

/* Makes the folders that are missing above a resolved path. Returns an errno. */
int store_make_folders(const Store *store, const char *path, Arena *arena);

#endif
