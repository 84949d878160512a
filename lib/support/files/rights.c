#include "support/files/rights.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CAPABILITY_ATTRIBUTE "security.capability"

static bool signs_contents(const char *name)
{
    return strcmp(name, "security.ima") == 0 || strcmp(name, "security.evm") == 0;
}

/* A file by its path if it has one, and otherwise by its descriptor. */
typedef struct {
    const char *path;
    int descriptor;
} FileHandle;

static ssize_t get_attribute(FileHandle file, const char *name, void *value, size_t size)
{
    return file.path ? getxattr(file.path, name, value, size)
                     : fgetxattr(file.descriptor, name, value, size);
}

static ssize_t list_attributes(FileHandle file, char *names, size_t size)
{
    return file.path ? listxattr(file.path, names, size) : flistxattr(file.descriptor, names, size);
}

static int read_attribute(FileHandle file, const char *name, Rights *rights, Arena *arena)
{
    ssize_t size = get_attribute(file, name, NULL, 0);
    if (size >= 0) {
        uint8_t *value = ARENA_NEW(arena, uint8_t, (size_t)size + 1);
        size = get_attribute(file, name, value, (size_t)size + 1);
        if (size >= 0)
            VEC_PUSH(arena, &rights->attributes, (FileAttribute){name, {value, (size_t)size}});
    }
    /* A capability of another user namespace cannot be read, and means nothing in this one. The
     * "user." attributes of a file that the caller may not read grant nothing either. */
    return size >= 0 || errno == ENODATA || errno == EOVERFLOW || errno == EACCES ? 0 : errno;
}

static int read_rights(FileHandle file, Rights *rights, Arena *arena)
{
    struct stat status;
    if (file.path ? stat(file.path, &status) : fstat(file.descriptor, &status))
        return errno;
    *rights = (Rights){status.st_uid, status.st_gid, .mode = status.st_mode & ALLPERMS};
    ssize_t size = list_attributes(file, NULL, 0);
    if (size <= 0)
        return !size || errno == ENOTSUP ? 0 : errno;
    char *names = ARENA_NEW(arena, char, (size_t)size);
    size = list_attributes(file, names, (size_t)size);
    int error = size < 0 ? errno : 0;
    for (const char *name = names; !error && name < names + size; name += strlen(name) + 1)
        if (!signs_contents(name))
            error = read_attribute(file, name, rights, arena);
    return error;
}

int rights_read(int descriptor, Rights *rights, Arena *arena)
{
    return read_rights((FileHandle){.descriptor = descriptor}, rights, arena);
}

int rights_read_path(const char *path, Rights *rights, Arena *arena)
{
    return read_rights((FileHandle){.path = path}, rights, arena);
}

static int set_attribute(int descriptor, const FileAttribute *attribute)
{
    return fsetxattr(descriptor, attribute->name, attribute->value.data, attribute->value.size, 0)
               ? errno
               : 0;
}

/* Whether an error means that this caller or this file system cannot do it, however often it is
 * tried. EINVAL is for a user whom the user namespace does not know. */
static bool is_refusal(int error)
{
    return error == EPERM || error == EACCES || error == ENOTSUP || error == EINVAL;
}

/* The mode for a file whose group, or whose access control list, is not the original's: any user
 * but the owner may then have moved between the group and the others. */
static mode_t with_common_bits(mode_t mode)
{
    mode_t common = mode & mode >> 3 & S_IRWXO;
    return (mode & ~(mode_t)(S_IRWXG | S_IRWXO)) | common << 3 | common;
}

int rights_apply(int descriptor, const Rights *rights)
{
    struct stat status;
    int refused = fchown(descriptor, rights->owner, rights->group);
    /* A caller who may not give the file away may still be in its group. */
    if (refused && is_refusal(errno))
        refused = fchown(descriptor, (uid_t)-1, rights->group);
    if (refused && !is_refusal(errno))
        return errno;
    if (fstat(descriptor, &status))
        return errno;
    bool keeps_group = status.st_gid == rights->group;
    bool keeps_both = keeps_group && status.st_uid == rights->owner;
    mode_t mode = keeps_both ? rights->mode : rights->mode & ACCESSPERMS;
    mode = keeps_group ? mode : with_common_bits(mode);

    /* A new file may have inherited a list from its folder. */
    fremovexattr(descriptor, ACCESS_LIST_ATTRIBUTE);
    /* The list comes last: it sets the mode, which may forbid setting the others. */
    const FileAttribute *list = rights_attribute(rights, ACCESS_LIST_ATTRIBUTE);
    VEC_EACH (attribute, &rights->attributes) {
        if (attribute == list)
            continue;
        if (!keeps_both && strcmp(attribute->name, CAPABILITY_ATTRIBUTE) == 0)
            continue;
        int error = set_attribute(descriptor, attribute);
        if (error && !is_refusal(error))
            return error;
    }
    /* A list may shut out any user, so without it only the owner is sure to be allowed. */
    if (list && (!keeps_group || set_attribute(descriptor, list)))
        mode &= S_IRWXU;
    return fchmod(descriptor, mode) ? errno : 0;
}

const FileAttribute *rights_attribute(const Rights *rights, const char *name)
{
    VEC_EACH (attribute, &rights->attributes)
        if (strcmp(attribute->name, name) == 0)
            return attribute;
    return NULL;
}

bool rights_equal(const Rights *a, const Rights *b)
{
    if (a->owner != b->owner || a->group != b->group || a->mode != b->mode
        || a->attributes.count != b->attributes.count)
        return false;
    VEC_EACH (attribute, &a->attributes) {
        const FileAttribute *other = rights_attribute(b, attribute->name);
        if (!other || other->value.size != attribute->value.size
            || memcmp(other->value.data, attribute->value.data, other->value.size) != 0)
            return false;
    }
    return true;
}

bool rights_are_privileged(const Rights *rights)
{
    return rights->mode & (S_ISUID | S_ISGID) || rights_attribute(rights, CAPABILITY_ATTRIBUTE);
}

bool rights_allow_everyone(const Rights *rights, mode_t bits)
{
    mode_t all = bits << 6 | bits << 3 | bits;
    return (rights->mode & all) == all && !rights_attribute(rights, ACCESS_LIST_ATTRIBUTE);
}
