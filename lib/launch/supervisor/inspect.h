/* Looking at another thread through /proc. Nothing here allocates. */
#ifndef RIVET_LAUNCH_SUPERVISOR_INSPECT_H
#define RIVET_LAUNCH_SUPERVISOR_INSPECT_H

#include "support/basics.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Opens /proc/THREAD/NAME. Returns -1 and sets errno on failure. */
int inspect_open(pid_t thread, const char *name, int flags);

/* Reads the start of such a file as a string, which is empty on failure. */
void inspect_read(pid_t thread, const char *name, char *text, size_t size);

/* What follows `label` in such a file, up to the end of its line; empty if it is not there. */
void inspect_field(pid_t thread, const char *name, const char *label, char *value, size_t size);

/* The process that it is a thread of, or 0. */
pid_t inspect_process(pid_t thread);

/* Whether one of the sets in the thread's status, such as "SigIgn:", has the signal. */
bool inspect_has_signal(pid_t thread, const char *label, int signal);

/* The file that a descriptor of the thread leads to, opened with O_PATH. DESCRIPTOR_OF_PROGRAM
 * stands for the file that it executes. Returns -1 and sets errno on failure. */
enum { DESCRIPTOR_OF_PROGRAM = -2 };
int inspect_descriptor(pid_t thread, int descriptor, struct stat *status);

/* What it was opened with, or 0. */
int inspect_descriptor_flags(pid_t thread, int descriptor);

/* Whether a read of it would return at once. False if that cannot be told. */
bool inspect_is_readable(pid_t thread, int descriptor);

/* Opens one of this process's own descriptors again, with an offset and locks of its own. */
int descriptor_reopen(int descriptor, int flags);

/* The path of one, which is empty if it has none. */
void descriptor_path(int descriptor, char *path, size_t size);

typedef struct {
    Range addresses;
    uint64_t offset, device, inode;
    bool is_executable;
    const char *name; /* what follows the last slash of the file's path */
} FileMapping;

typedef void FileMappingVisitor(const FileMapping *mapping, void *context);

/* Visits the mappings of files, by rising address. False, with errno set, if they cannot
 * be read. */
bool inspect_mappings(pid_t thread, FileMappingVisitor *visit, void *context);

#endif
