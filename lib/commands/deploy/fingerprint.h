/* Telling whether a file still has the contents that it had. A build-id cannot: patchelf and hot
 * fixes keep it. */
#ifndef RIVET_COMMANDS_DEPLOY_FINGERPRINT_H
#define RIVET_COMMANDS_DEPLOY_FINGERPRINT_H

#include "support/job.h"

#include <sys/stat.h>

/* The size and the 128-bit XXH3 hash of some contents. */
typedef struct {
    uint64_t size, high, low;
} Fingerprint;

Fingerprint fingerprint_of_bytes(Bytes bytes);

/* Of a regular file; a link at the end of `path` is not followed. `folder` is as for openat. False,
 * with errno set, on failure. */
bool fingerprint_file(int folder, const char *path, Fingerprint *fingerprint);

/* Whether a file has these contents. It is read only if it has their size. */
bool file_has_fingerprint(int folder, const char *path, Fingerprint expected);

static inline bool fingerprint_equal(Fingerprint a, Fingerprint b)
{
    return a.size == b.size && a.high == b.high && a.low == b.low;
}

/* The hash in 32 hexadecimal digits, as xxh128sum prints it. */
const char *fingerprint_text(Fingerprint fingerprint, Arena *arena);

/* What the kernel changes whenever a file is written, replaced or given other rights, and no
 * program can set. While the stamp is the same, the file need not be read again. All zero for none.
 */
typedef struct {
    uint64_t inode, change_time;
} Stamp;

/* Waits, if the file has only just changed, until a further change would show in the stamp. So take
 * it before reading the file. */
Stamp stamp_take(const char *path);

bool stamp_matches(Stamp stamp, const struct stat *status);

static inline uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
