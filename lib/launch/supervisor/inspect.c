#include "launch/supervisor/inspect.h"

#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { PROC_PATH_SIZE = 64 };

/* In a container, root lacks CAP_SYS_PTRACE, and so may not look at a child that has become another
 * user. It may still act as that user, who may. */
static void act_as_owner_of(pid_t thread)
{
    char path[PROC_PATH_SIZE];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", thread);
    if (stat(path, &status))
        return;
    setfsgid(status.st_gid);
    setfsuid(status.st_uid);
}

static void act_as_self(void)
{
    int error = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    errno = error;
}

static int open_in_proc(pid_t thread, const char *name, int flags)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return open(path, flags | O_CLOEXEC);
}

static bool is_refusal(int error)
{
    return error == EACCES || error == EPERM;
}

int inspect_open(pid_t thread, const char *name, int flags)
{
    int file = open_in_proc(thread, name, flags);
    if (file >= 0 || !is_refusal(errno))
        return file;
    act_as_owner_of(thread);
    file = open_in_proc(thread, name, flags);
    act_as_self();
    return file;
}

void inspect_read(pid_t thread, const char *name, char *text, size_t size)
{
    *text = 0;
    int file = inspect_open(thread, name, O_RDONLY);
    if (file < 0)
        return;
    ssize_t length = read(file, text, size - 1);
    if (length < 0 && is_refusal(errno)) {
        act_as_owner_of(thread);
        length = read(file, text, size - 1);
        act_as_self();
    }
    text[MAX(length, 0)] = 0;
    close(file);
}

typedef void LineVisitor(char *line, void *context);

/* Only the end of a line that is longer than any path is seen. */
static bool visit_lines(pid_t thread, const char *name, LineVisitor *visit, void *context)
{
    char block[2 * PATH_MAX];
    int file = inspect_open(thread, name, O_RDONLY);
    if (file < 0)
        return false;
    size_t kept = 0;
    for (ssize_t size; (size = read(file, block + kept, sizeof block - kept)) > 0;) {
        char *line = block, *end = block + kept + size;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = 0;
            visit(line, context);
        }
        kept = (size_t)(end - line) % sizeof block;
        memmove(block, line, kept);
    }
    close(file);
    return true;
}

typedef struct {
    const char *label;
    char *value;
    size_t size;
} FieldSearch;

static void take_field(char *line, void *context)
{
    const FieldSearch *search = context;
    size_t length = strlen(search->label);
    if (strncmp(line, search->label, length) == 0)
        snprintf(search->value, search->size, "%s", line + length + strspn(line + length, "\t"));
}

void inspect_field(pid_t thread, const char *name, const char *label, char *value, size_t size)
{
    *value = 0;
    visit_lines(thread, name, take_field, &(FieldSearch){label, value, size});
}

bool inspect_has_signal(pid_t thread, const char *label, int signal)
{
    char digits[32];
    inspect_field(thread, "status", label, digits, sizeof digits);
    return strtoull(digits, NULL, 16) >> (signal - 1) & 1;
}

int inspect_descriptor(pid_t thread, int descriptor, struct stat *status)
{
    char name[PROC_PATH_SIZE / 2] = "exe";
    if (descriptor != DESCRIPTOR_OF_PROGRAM)
        snprintf(name, sizeof name, "fd/%d", descriptor);
    int file = inspect_open(thread, name, O_PATH);
    if (file < 0 || !fstat(file, status))
        return file;
    close(file);
    return -1;
}

int inspect_descriptor_flags(pid_t thread, int descriptor)
{
    char name[PROC_PATH_SIZE / 2], digits[16];
    snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    inspect_field(thread, name, "flags:", digits, sizeof digits);
    return (int)strtol(digits, NULL, 8);
}

pid_t inspect_process(pid_t thread)
{
    char digits[16];
    inspect_field(thread, "status", "Tgid:", digits, sizeof digits);
    return (pid_t)strtol(digits, NULL, 10);
}

bool inspect_is_readable(pid_t thread, int descriptor)
{
    int process = (int)syscall(SYS_pidfd_open, inspect_process(thread), 0);
    if (process < 0)
        return false;
    /* To open it again through /proc would fail for a socket, and be seen by a device. */
    struct pollfd file = {(int)syscall(SYS_pidfd_getfd, process, descriptor, 0), POLLIN, 0};
    close(process);
    if (file.fd < 0)
        return false;
    bool is_readable = poll(&file, 1, 0) > 0;
    close(file.fd);
    return is_readable;
}

int descriptor_reopen(int descriptor, int flags)
{
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return open(link, flags | O_CLOEXEC);
}

void descriptor_path(int descriptor, char *path, size_t size)
{
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, size - 1);
    path[MAX(length, 0)] = 0;
}

typedef struct {
    FileMappingVisitor *visit;
    void *context;
} MappingListing;

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static void take_mapping(char *line, void *context)
{
    const MappingListing *search = context;
    FileMapping mapping;
    char *at = line;
    mapping.addresses.start = strtoull(at, &at, 16);
    if (*at != '-')
        return;
    mapping.addresses.end = strtoull(at + 1, &at, 16);
    if (strlen(at) < strlen(" rwxp 0 0:0 0"))
        return;
    mapping.is_executable = at[strlen(" rw")] == 'x';
    mapping.offset = strtoull(at + strlen(" rwxp"), &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16);
    if (*at != ':')
        return;
    mapping.device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
    mapping.inode = strtoull(at, &at, 10);
    mapping.name = base_name(at);
    if (mapping.inode)
        search->visit(&mapping, search->context);
}

bool inspect_mappings(pid_t thread, FileMappingVisitor *visit, void *context)
{
    return visit_lines(thread, "maps", take_mapping, &(MappingListing){visit, context});
}
