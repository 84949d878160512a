/* Folders that a job makes, fills and removes. */

#ifndef RIVET_SUPPORT_FOLDER_H
#define RIVET_SUPPORT_FOLDER_H

#include "support/job.h"

/* A folder in $TMPDIR that the job's end removes. Other users can reach what is in it, but only by
 * its name, which they cannot list. Folders that killed jobs have left are removed. NULL on
 * failure. */
const char *folder_make_temporary(Job *job);

/* An empty folder beside `path`, for folder_commit. The job's end removes it. NULL on failure. */
const char *folder_begin(const char *path, Job *job);

/* Puts it at `path` in one step, in place of any folder there. */
bool folder_commit(const char *begun, const char *path, Job *job);

/* Makes the folders that lead to a file. */
bool folder_make_parents(const char *path, Job *job);

typedef VEC(const char *) PathVec;

/* All in a tree that is not a folder, sorted, and each with "/" before its place in the tree. */
bool folder_list_files(const char *path, PathVec *files, Job *job);

#endif
