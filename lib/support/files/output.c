/* Output files, which are written under a temporary name, or none, and then renamed. */

#include "support/file.h"

#include "support/files/destination.h"
#include "support/files/rights.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define WRITE_FAILURE "cannot write "

struct OutputFile {
    const char *path;        /* as the user gave it */
    const char *destination; /* with a symbolic link followed */
    const char *temporary;   /* NULL while the file has no name, and once it is renamed */
    const char *readable;    /* a path that leads to it meanwhile */
    int descriptor;
    mode_t mode;
    const Rights *rights; /* NULL if it only has a mode */
    bool is_stream;       /* the destination is a device or pipe, which must not be replaced */
    bool is_standard_output;
    atomic_int error;
};

static const char *describe_errno(int error, Job *job)
{
    char text[128];
    return arena_format(job->arena, "%s", strerror_r(error, text, sizeof text));
}

void output_discard(OutputFile *file)
{
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->temporary)
        unlink(file->temporary);
    file->descriptor = -1;
    file->temporary = NULL;
}

static void discard_output(void *file)
{
    output_discard(file);
}

bool fail_to_write(const char *path, int error, Job *job)
{
    const char *advice = error == ENOSPC || error == EDQUOT || error == EFBIG
                             ? "free some space, or write to another disk"
                             : "name a file in a folder that exists and is writable";
    return job_fail(job, WRITE_FAILURE "%s: %s\n%s", path, describe_errno(error, job), advice);
}

bool is_failure_to_write(const char *message)
{
    return starts_with(message, WRITE_FAILURE);
}

static bool fail_output(const OutputFile *file, int error, Job *job)
{
    return fail_to_write(file->path, error, job);
}

static bool choose_destination(OutputFile *file, Job *job)
{
    struct stat status;
    file->destination = file->path;
    file->is_stream = file->is_standard_output =
        strcmp(file->path, "-") == 0 || strcmp(file->path, "/dev/stdout") == 0;
    if (file->is_stream)
        return true;
    if (stat(file->path, &status))
        return file->path[0] || fail_output(file, ENOENT, job);
    if (S_ISDIR(status.st_mode))
        return fail_output(file, EISDIR, job);
    file->is_stream = !S_ISREG(status.st_mode);
    const char *resolved = destination_resolve(file->path, job);
    if (!file->is_stream)
        file->destination = resolved;
    return resolved;
}

static const char *folder_of(const OutputFile *file, Job *job)
{
    const char *beside = file->is_stream ? P_tmpdir "/" : file->destination;
    const char *slash = strrchr(beside, '/');
    return slash ? arena_string(job->lasting_arena, beside, (size_t)(slash - beside) + 1) : "./";
}

/* Creates the file under a name that is free, or gives such a name to the one that is open. */
static bool take_temporary_name(OutputFile *file, Job *job)
{
    for (unsigned attempt = 0;; attempt++) {
        const char *name = arena_format(job->lasting_arena, "%s.rivet-%d-%u.tmp",
                                        folder_of(file, job), (int)getpid(), attempt);
        int result =
            file->descriptor >= 0
                ? linkat(AT_FDCWD, file->readable, AT_FDCWD, name, AT_SYMLINK_FOLLOW)
                : open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, file->mode ? 0600 : 0666);
        if (result >= 0) {
            file->descriptor = file->descriptor >= 0 ? file->descriptor : result;
            file->readable = file->temporary = name;
            return true;
        }
        if (errno != EEXIST)
            return fail_output(file, errno, job);
    }
}

/* A file with no name leaves nothing behind, even after SIGKILL. Not all systems can make one. */
static bool open_temporary(OutputFile *file, Job *job)
{
    file->descriptor =
        open(folder_of(file, job), O_TMPFILE | O_RDWR | O_CLOEXEC, file->mode ? 0600 : 0666);
    file->readable = arena_format(job->lasting_arena, "/proc/self/fd/%d", file->descriptor);
    if (file->descriptor >= 0 && access(file->readable, R_OK) == 0)
        return true;
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
    return take_temporary_name(file, job);
}

/* A profile that its owner has made private stays so when it is written again. */
static void keep_earlier_rights(OutputFile *file, Job *job)
{
    Rights *rights = ARENA_NEW(job->lasting_arena, Rights, 1);
    if (rights_read_path(file->destination, rights, job->lasting_arena)
        || rights->owner != geteuid())
        return;
    rights->mode &= ACCESSPERMS;
    file->rights = rights;
    file->mode = S_IRUSR | S_IWUSR;
}

OutputFile *output_create(const char *path, mode_t mode, Job *job)
{
    OutputFile *file = ARENA_NEW(job->lasting_arena, OutputFile, 1);
    file->path = arena_string(job->lasting_arena, path, strlen(path));
    file->mode = mode;
    file->descriptor = -1;
    job_defer_past_scope(job, discard_output, file);
    if (!choose_destination(file, job))
        return NULL;
    if (!mode && !file->is_stream)
        keep_earlier_rights(file, job);
    return open_temporary(file, job) ? file : NULL;
}

OutputFile *output_create_copy(const char *path, const InputFile *original, Job *job)
{
    Rights *rights = ARENA_NEW(job->lasting_arena, Rights, 1);
    int error = rights_read(original->descriptor, rights, job->lasting_arena);
    if (error) {
        job_fail(job, "cannot read the rights of %s: %s\ncheck its permissions", original->path,
                 describe_errno(error, job));
        return NULL;
    }
    OutputFile *file = output_create(path, S_IRUSR | S_IWUSR, job);
    if (file)
        file->rights = rights;
    return file;
}

/* Without this, ext4 writes the whole file out before it lets it replace another. A failure shows
 * again when the bytes are written. */
void output_reserve(const OutputFile *file, uint64_t offset, uint64_t size)
{
    if (size)
        (void)fallocate(file->descriptor, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

void output_write(OutputFile *file, uint64_t offset, Bytes bytes)
{
    for (size_t done = 0; done < bytes.size && !file->error;) {
        ssize_t count =
            pwrite(file->descriptor, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            file->error = count ? errno : ENOSPC;
    }
}

void output_copy(OutputFile *file, uint64_t offset, const InputFile *source, Bytes chunk)
{
    off_t from = chunk.data - source->bytes.data;
    off_t to = (off_t)offset;
    size_t done = 0;
    while (done < chunk.size && !file->error) {
        ssize_t count =
            copy_file_range(source->descriptor, &from, file->descriptor, &to, chunk.size - done, 0);
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    /* The kernel does not copy between all file systems. */
    Bytes rest = {chunk.data + done, chunk.size - done};
    output_write(file, offset + done, rest);
    input_forget(source, rest);
}

const char *output_temporary_path(const OutputFile *file)
{
    return file->readable;
}

bool output_check(const OutputFile *file, Job *job)
{
    return !file->error || fail_output(file, file->error, job);
}

static bool pour_into_stream(const OutputFile *file, Job *job)
{
    const InputFile *contents = input_open(file->readable, job);
    if (!contents)
        return false;
    FILE *stream =
        file->is_standard_output ? fdopen(dup(STDOUT_FILENO), "w") : fopen(file->destination, "we");
    if (!stream)
        return fail_output(file, errno, job);
    Bytes bytes = contents->bytes;
    bool written = !bytes.size || fwrite(bytes.data, bytes.size, 1, stream) == 1;
    return (fclose(stream) == 0 && written) || fail_output(file, errno, job);
}

/* A program cannot be run while it is open for writing, and a child that another thread has forked
 * has a copy of the descriptor until it calls exec. A lock lasts as long as any copy does, so this
 * waits on one, though not for ever: the child may never call exec. Returns an errno. */
static int close_everywhere(OutputFile *file, int reader)
{
    enum { MOST_MILLISECONDS = 1000 };
    bool is_locked = reader >= 0 && flock(file->descriptor, LOCK_EX | LOCK_NB) == 0;
    int error = close(file->descriptor) ? errno : 0;
    file->descriptor = -1;
    for (int waited = 0; is_locked && waited < MOST_MILLISECONDS; waited++) {
        if (flock(reader, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return error;
}

static int give_rights(const OutputFile *file)
{
    if (file->rights)
        return rights_apply(file->descriptor, file->rights);
    return file->mode && fchmod(file->descriptor, file->mode & ACCESSPERMS) ? errno : 0;
}

bool output_commit(OutputFile *file, Job *job)
{
    job_stop_if_cancelled(job);
    if (!output_check(file, job))
        return false;
    if (file->is_stream)
        return pour_into_stream(file, job);
    if (!destination_accepts(file->destination, contents_kind(file->descriptor), job))
        return false;
    if (!file->temporary && !take_temporary_name(file, job))
        return false;
    int reader =
        file->rights ? open(file->temporary, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    int error = give_rights(file);
    error = error ? error : close_everywhere(file, reader);
    if (reader >= 0)
        close(reader);
    if (error || rename(file->temporary, file->destination))
        return fail_output(file, error ? error : errno, job);
    file->temporary = NULL;
    return true;
}

bool write_whole_file(const char *path, Bytes contents, Job *job)
{
    OutputFile *file = output_create(path, 0, job);
    if (!file)
        return false;
    output_write(file, 0, contents);
    return output_commit(file, job);
}
