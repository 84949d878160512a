/* For LD_AUDIT: has the loader open another file in place of one shared object, whether it is found
 * through a search path, an rpath or a path given to dlopen. */
#include "runtime/system.h"
#include "substitution.h"

#define EXPORTED __attribute__((visibility("default")))

/* Not all zeros, so that it has room in the file. */
EXPORTED Substitution rivet_substitution = {.inode = 1};

EXPORTED unsigned la_version(unsigned version)
{
    return version;
}

EXPORTED const char *la_objsearch(const char *name, uintptr_t *cookie, unsigned origin)
{
    (void)cookie;
    (void)origin;
    const char *slash = name;
    while (*slash && *slash != '/')
        slash++;
    FileStatus status;
    bool is_original = *slash && SYSTEM(SYS_FSTATAT, AT_FDCWD, name, &status, 0) == 0
                       && status.device == rivet_substitution.device
                       && status.inode == rivet_substitution.inode;
    return is_original ? rivet_substitution.replacement : name;
}
