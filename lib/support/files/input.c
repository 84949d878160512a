/* Input files, which are mapped whole and given back page by page once they have been read. */

#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void input_close(InputFile *file)
{
    if (file->bytes.size)
        munmap((void *)file->bytes.data, file->bytes.size);
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->bytes = (Bytes){0};
    file->descriptor = -1;
}

static void close_input(void *file)
{
    input_close(file);
}

static bool map_input(InputFile *file, Job *job)
{
    char text[128];
    struct stat status;
    /* O_NONBLOCK: opening a pipe that has no writer must not hang. */
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &status))
        return job_fail(job, "cannot read %s: %s\ncheck the path and its permissions", file->path,
                        strerror_r(errno, text, sizeof text));
    if (!S_ISREG(status.st_mode))
        return job_fail(job, "%s is %s\ngive the path of a regular file", file->path,
                        S_ISDIR(status.st_mode) ? "a folder" : "a device or a pipe");
    file->mode = status.st_mode & ALLPERMS;
    if (!status.st_size)
        return true;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (data == MAP_FAILED)
        return job_fail(job, "cannot map %s: %s\nraise the limit on address space", file->path,
                        strerror_r(errno, text, sizeof text));
    file->bytes = (Bytes){data, (size_t)status.st_size};
    return true;
}

InputFile *input_open(const char *path, Job *job)
{
    InputFile *file = ARENA_NEW(job->arena, InputFile, 1);
    *file = (InputFile){.path = path, .descriptor = -1};
    job_defer(job, close_input, file);
    return map_input(file, job) ? file : NULL;
}

void input_forget(const InputFile *file, Bytes chunk)
{
    bool is_in_file = (uintptr_t)chunk.data - (uintptr_t)file->bytes.data < file->bytes.size;
    if (file->descriptor < 0 || !chunk.size || !is_in_file)
        return;
    size_t into_page = (uintptr_t)chunk.data % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(chunk.data - into_page), chunk.size + into_page, MADV_DONTNEED);
}

void input_forget_passed(const InputFile *file, Bytes chunk)
{
    enum { LARGEST_FOLIO = 2 << 20 };
    size_t before = MIN((size_t)(chunk.data - file->bytes.data), LARGEST_FOLIO);
    input_forget(file, (Bytes){chunk.data - before, chunk.size + before});
}

void input_read(const InputFile *file, uint64_t offset, size_t size, uint8_t *out)
{
    if (pread(file->descriptor, out, size, (off_t)offset) != (ssize_t)size)
        memcpy(out, file->bytes.data + offset, size);
}

static void close_slot(void *slot)
{
    if (*(int *)slot >= 0)
        close(*(int *)slot);
}

int *descriptor_slot(Job *job)
{
    int *slot = ARENA_NEW(job->arena, int, 1);
    *slot = -1;
    job_defer(job, close_slot, slot);
    return slot;
}
