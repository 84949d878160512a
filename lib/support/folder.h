/* Folders that a job makes, fills, lists and removes. */

#ifndef RIVET_SUPPORT_FOLDER_H
#define RIVET_SUPPORT_FOLDER_H

#include "support/job.h"

/* A folder in $TMPDIR that the job's end removes. Other users can reach what is in it, but only by
 * its name, which they cannot list. Folders that killed jobs have left are removed. NULL on
 * failure. */
const char *folder_make_temporary(Job *job);

/* A folder that is filled beside its destination, out of other users' reach, and then takes its
 * place in one step. The job's end removes whatever is not committed. The paths are real ones. */
typedef struct {
    const char *destination;
    const char *folder;
    const char *scratch; /* on the same file system, for files on their way into `folder` */
} FolderDraft;

/* Fails if it can tell already that the draft could not take the place of `path`. */
bool folder_begin(const char *path, FolderDraft *draft, Job *job);

/* Any folder at the destination is removed, so the caller first checks what it holds. */
bool folder_commit(const FolderDraft *draft, Job *job);

/* Keeps a draft that cannot have its place under a new name beside it. NULL if that fails too. */
const char *folder_commit_aside(const FolderDraft *draft, Job *job);

typedef struct {
    const char *name;
    uint64_t inode;
    bool is_folder; /* and not a link to one */
} FolderEntry;

typedef VEC(FolderEntry) FolderEntryVec;

/* What one folder holds, sorted by name. Returns an errno. */
int folder_read(const char *path, FolderEntryVec *entries, Arena *arena);

typedef VEC(const char *) PathVec;

/* Each list is sorted, and each path has "/" before its place in the tree. */
typedef struct {
    PathVec files; /* all that is not a folder */
    PathVec empty_folders;
    PathVec unreadable;
} FolderListing;

bool folder_list(const char *path, FolderListing *listing, Job *job);

#endif
