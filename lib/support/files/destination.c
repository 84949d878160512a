#include "support/files/destination.h"

#include "support/text.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

ContentsKind contents_kind(int descriptor)
{
    uint8_t start[8];
    ssize_t size = pread(descriptor, start, sizeof start, 0);
    Bytes bytes = {start, (size_t)MAX(size, 0)};
    if (text_starts(bytes, ELFMAG) || text_starts(bytes, "#!"))
        return CONTENTS_PROGRAM;
    return text_is(bytes, "PERFILE2") ? CONTENTS_RECORDING : CONTENTS_OTHER;
}

bool destination_accepts(const char *path, ContentsKind kind, Job *job)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return true;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ContentsKind present = contents_kind(file);
    close(file);
    return present == CONTENTS_OTHER || present == kind
           || job_fail(job,
                       "%s is %s, which this output would replace\n"
                       "name another output, or remove that file first",
                       path, present == CONTENTS_PROGRAM ? "a program or library" : "a recording");
}

/* The real path of a file, or of where it would be made. NULL if its folder does not exist. */
static const char *place_of(const char *path, Arena *arena)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return arena_format(arena, "%s", real);
    const char *name = base_name(path);
    if (!realpath(arena_format(arena, "%.*s.", (int)(name - path), path), real))
        return NULL;
    return arena_format(arena, "%s/%s", real[1] ? real : "", name);
}

static bool would_replace(const char *output, const char *input, Arena *arena)
{
    struct stat written, read;
    bool exists = stat(output, &written) == 0;
    if (exists && !S_ISREG(written.st_mode))
        return false; /* a device or a pipe is written to, and not replaced */
    if (exists && stat(input, &read) == 0 && read.st_dev == written.st_dev
        && read.st_ino == written.st_ino)
        return true;
    const char *place = place_of(output, arena), *other = place_of(input, arena);
    if (!place || !other || !starts_with(place, other))
        return false;
    char next = place[strlen(other)];
    return !next || (exists && next == '/');
}

bool destination_spares(const char *output, RivetStrings inputs, Job *job)
{
    if (!output || strcmp(output, "-") == 0)
        return true;
    for (size_t i = 0; i < inputs.count; i++)
        if (inputs.items[i] && inputs.items[i][0]
            && would_replace(output, inputs.items[i], job->arena))
            return job_fail(job,
                            "the output %s would replace %s, which this command also uses\n"
                            "name another output",
                            output, inputs.items[i]);
    return true;
}

const char *destination_resolve(const char *path, Job *job)
{
    struct stat link, target;
    char real[PATH_MAX];
    if (lstat(path, &link) || !realpath(path, real) || lstat(real, &target))
        return arena_format(job->lasting_arena, "%s", path);
    bool is_planted = S_ISLNK(link.st_mode) && link.st_uid != 0 && link.st_uid != geteuid()
                      && link.st_uid != target.st_uid;
    if (!is_planted)
        return arena_format(job->lasting_arena, "%s", real);
    job_fail(job, "%s is another user's link to %s\nname another output, or remove the link", path,
             printable(job->arena, real));
    return NULL;
}
