#include "commands/deploy/fingerprint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

Fingerprint fingerprint_of_bytes(Bytes bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.size);
    return (Fingerprint){bytes.size, hash.high64, hash.low64};
}

/* It reads, since a mapping would fault if another process shortened the file. */
static int hash_contents(int file, Fingerprint *fingerprint)
{
    uint8_t chunk[1 << 16];
    uint64_t size = 0;
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    for (ssize_t count; (count = read(file, chunk, sizeof chunk));) {
        if (count < 0 && errno != EINTR)
            return errno;
        XXH3_128bits_update(&state, chunk, (size_t)MAX(count, 0));
        size += (uint64_t)MAX(count, 0);
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    *fingerprint = (Fingerprint){size, hash.high64, hash.low64};
    return 0;
}

bool fingerprint_file(int folder, const char *path, Fingerprint *fingerprint)
{
    struct stat status;
    if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW))
        return false;
    errno = EINVAL;
    int file = S_ISREG(status.st_mode)
                   ? openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    if (file < 0)
        return false;
    int error = hash_contents(file, fingerprint);
    close(file);
    errno = error;
    return !error;
}

bool file_has_fingerprint(int folder, const char *path, Fingerprint expected)
{
    struct stat status;
    Fingerprint actual;
    return fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0
           && (uint64_t)status.st_size == expected.size && fingerprint_file(folder, path, &actual)
           && fingerprint_equal(actual, expected);
}

const char *fingerprint_text(Fingerprint fingerprint, Arena *arena)
{
    return arena_format(arena, "%016" PRIx64 "%016" PRIx64, fingerprint.high, fingerprint.low);
}

Stamp stamp_take(const char *path)
{
    /* Linux reads a clock that ticks at least every 10 ms. Some file systems keep no fraction of a
     * second, and FAT counts in twos. */
    const uint64_t fine_tick = 20000000, coarse_tick = 2000000000;
    struct stat status;
    struct timespec now;
    if (lstat(path, &status))
        return (Stamp){0};
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t age = nanoseconds(now) - nanoseconds(status.st_ctim);
    if (!status.st_ctim.tv_nsec && age < coarse_tick)
        return (Stamp){0};
    if (age < fine_tick && nanosleep(&(struct timespec){.tv_nsec = (long)(fine_tick - age)}, NULL))
        return (Stamp){0};
    return (Stamp){status.st_ino, nanoseconds(status.st_ctim)};
}

bool stamp_matches(Stamp stamp, const struct stat *status)
{
    return stamp.change_time && stamp.change_time == nanoseconds(status->st_ctim)
           && stamp.inode == status->st_ino;
}
