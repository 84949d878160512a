/* Walks a path as the kernel does with fs.protected_symlinks, which may be off. */
#include "runtime.h"

/* MAX_LINKS is as many as Linux follows in one path. */
enum { MAX_LINKS = 40, WRITABLE_BY_ALL = 02 };

bool is_planted(int folder, const FileStatus *file)
{
    FileStatus status;
    return file->owner != (uint32_t)SYSTEM(SYS_GETEUID, 0)
           && (SYSTEM(SYS_FSTAT, folder, &status) < 0
               || (status.mode & WRITABLE_BY_ALL && file->owner != status.owner));
}

/* Makes the first scratch text the link's target, followed by `rest`. */
static int follow(State *state, int link, const char *rest)
{
    long size = SYSTEM(SYS_READLINKAT, link, "", state->block, sizeof state->block - 1);
    if (size < 0)
        return (int)size;
    state->block[size] = 0;
    Text *joined = &state->second_scratch;
    text_clear(joined);
    text_add(joined, state->block);
    text_add_char(joined, '/');
    text_add(joined, rest);
    memcpy(&state->first_scratch, joined, sizeof *joined);
    return joined->overflowed ? -ENAMETOOLONG : 0;
}

/* Steps from `folder` over the name at `*rest`, which ends at `slash`. Returns a new descriptor. */
static int step(State *state, int folder, char **rest, char *slash, unsigned *links)
{
    const char *name = slash == *rest ? "/" : *rest;
    *slash = 0;
    for (*rest = slash + 1; **rest == '/';)
        ++*rest;
    FileStatus status;
    int next = open_at(folder, name, O_PATH | O_NOFOLLOW);
    if (next < 0 || SYSTEM(SYS_FSTAT, next, &status) < 0 || (status.mode & S_IFMT) != S_IFLNK)
        return next;
    int error = is_planted(folder, &status) ? -ERROR_PLANTED
                : ++*links > MAX_LINKS      ? -ELOOP
                                            : follow(state, next, *rest);
    close_descriptor(next);
    *rest = state->first_scratch.bytes;
    return error ? error : open_at(folder, ".", O_PATH);
}

/* Takes the root and the first folder in one step, if that is no link: emulators such as qemu-user
 * put another folder in place of a bare "/". */
static int leave_root(char **rest)
{
    char *slash = *rest + 1;
    while (*slash && *slash != '/')
        slash++;
    if (**rest != '/' || !*slash)
        return AT_FDCWD;
    *slash = 0;
    int folder = open_at(AT_FDCWD, *rest, O_PATH | O_NOFOLLOW | O_DIRECTORY);
    *slash = '/';
    if (folder < 0)
        return AT_FDCWD;
    for (*rest = slash; **rest == '/';)
        ++*rest;
    return folder;
}

int open_folder(State *state, const char **name)
{
    *name = last_name(state->path.bytes);
    if (!**name)
        return -EISDIR;

    text_clear(&state->first_scratch);
    text_add(&state->first_scratch, state->path.bytes);
    char *rest = state->first_scratch.bytes;
    unsigned links = 0;
    for (int folder = leave_root(&rest);;) {
        char *slash = rest;
        while (*slash && *slash != '/')
            slash++;
        if (!*slash)
            return folder == AT_FDCWD ? open_at(folder, ".", O_PATH) : folder;
        int next = step(state, folder, &rest, slash, &links);
        close_descriptor(folder);
        if (next < 0)
            return next;
        folder = next;
    }
}
