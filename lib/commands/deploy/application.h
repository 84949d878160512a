/* What `optimize --all` and `auto --all` share: from an application's profile to a folder. */
#ifndef RIVET_COMMANDS_DEPLOY_APPLICATION_H
#define RIVET_COMMANDS_DEPLOY_APPLICATION_H

#include "commands/deploy/file_rewrite.h"

typedef struct {
    FileRewrite rewrite;
    bool has_share; /* false if it ran, but could not be profiled */
    double share;
    bool is_minor;       /* it is left, since it does little of the work */
    bool is_excepted;    /* it is left, since the user said so */
    PathVec other_names; /* its hard links */
    bool is_placed;      /* in the draft of the folder, and not in its scratch folder */
} ApplicationFile;

typedef struct {
    const RivetOptimizeOptions *options;
    const char *root;
    PathVec under, except; /* resolved inside the root */
    FolderDraft draft;
    ApplicationProfile profile;
    Fingerprint kept_profile;
    VEC(ApplicationFile) files; /* the greatest share first */
    VEC(ApplicationFile) notes; /* what training had to say of each file */
} Application;

typedef struct {
    const RivetOptimizeOptions *options;
    const char *root; /* may be NULL */
    RivetStrings under, except;
} ApplicationRequest;

/* Checks all that can be checked before there is a profile, and reads `options->profiles`. */
bool application_begin(const ApplicationRequest *request, Application *application, Job *job);

typedef enum { CHOICE_INCLUDED, CHOICE_OUTSIDE, CHOICE_EXCEPTED } FileChoice;

/* What --under and --except say of a resolved path. */
FileChoice application_choose(const Application *application, const char *path, Arena *arena);

/* Where a profiled file is now, inside the root: a library may have another version. NULL if it is
 * gone. */
const char *application_find_file(const char *root, const char *path, const char *soname,
                                  Arena *arena);

#define WHY_EXCEPTED "--except names it"

/* Optimises the files that matter, tests and writes the folder, and reports. `if_none` is the error
 * for when no file did any work. */
bool application_finish(Application *application, const char *if_none, Job *job);

static inline bool application_file_is_optimized(const ApplicationFile *file)
{
    return !file->rewrite.why_left;
}

#endif
