#include "profile/source.h"

#include "profile/fdata.h"
#include "profile/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAGIC_SIZE = 8, MAX_FOLDER_DEPTH = 32 };
#define MAX_PIPED_TEXT (UINT64_C(4) << 30)

/* The first that recognises a file reads it. */
static const Format FORMATS[] = {
    {"fdata", true, fdata_recognize, fdata_read, fdata_load},
};

static bool fail_reading(const char *path, Job *job)
{
    char text[128];
    return job_fail(job, "cannot read %s: %s\ncheck the path and its permissions", path,
                    strerror_r(errno, text, sizeof text));
}

static bool read_stream(Source *source, Buffer *contents, size_t limit, Job *job)
{
    while (contents->size < limit) {
        size_t room = MIN(limit - contents->size, (size_t)1 << 16);
        ssize_t count = read(source->stream, buffer_extend(contents, room), room);
        contents->size -= room - (size_t)MAX(count, 0);
        if (!count)
            break;
        if (count < 0 && errno != EINTR)
            return fail_reading(source->path, job);
    }
    source->bytes = buffer_bytes(contents);
    return true;
}

static bool open_stream(Source *source, bool is_standard_input, Arena *arena, Job *job)
{
    source->stream = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(source->path, O_RDONLY | O_CLOEXEC);
    if (source->stream < 0)
        return fail_reading(source->path, job);
    Buffer contents = {.arena = arena};
    if (!read_stream(source, &contents, MAGIC_SIZE, job))
        return false;
    if (text_is(source->bytes, "PERFILE2"))
        return true;
    return read_stream(source, &contents, MAX_PIPED_TEXT, job)
           && (contents.size < MAX_PIPED_TEXT
               || job_fail(job, "%s has 4 GiB or more\nsave it to a file, and name that",
                           source->path));
}

static const char *recording_in(const char *folder, Job *job)
{
    const char *path = arena_format(job->arena, "%s/data", folder);
    char magic[MAGIC_SIZE] = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    bool found =
        read(descriptor, magic, sizeof magic) > 0 && !memcmp(magic, "PERFILE2", MAGIC_SIZE);
    close(descriptor);
    return found ? path : NULL;
}

static bool open_contents(Source *source, Arena *arena, Job *job)
{
    struct stat status;
    if (strcmp(source->path, "-") == 0) {
        source->path = "standard input";
        return open_stream(source, true, arena, job);
    }
    if (stat(source->path, &status) == 0 && S_ISFIFO(status.st_mode))
        return open_stream(source, false, arena, job);
    const char *recording = recording_in(source->path, job);
    source->file = input_open(recording ? recording : source->path, job);
    if (source->file)
        source->bytes = source->file->bytes;
    return source->file != NULL;
}

static const Format *format_of(Bytes contents, bool is_text)
{
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (FORMATS[i].is_text == is_text && FORMATS[i].recognize(contents))
            return &FORMATS[i];
    return NULL;
}

static bool tell_format(Source *source, Arena *arena, Job *job)
{
    source->format = format_of(source->bytes, false);
    if (source->format)
        return true;
    if (text_starts(source->bytes, ELFMAG))
        return job_fail(job, "%s is an ELF file, not a profile\ngive a perf.data or fdata file",
                        source->path);
    Bytes text = text_normalize(source->bytes, arena);
    if (source->file && (uintptr_t)text.data - (uintptr_t)source->bytes.data > source->bytes.size) {
        input_close(source->file);
        source->file = NULL;
    }
    source->bytes = text;
    Bytes line;
    if (!text_next_line(&text, &line))
        return true;
    source->format = format_of(source->bytes, true);
    return source->format
           || text_fail(job, source->path, source->bytes, line, "not a profile in any known format",
                        "give perf.data, fdata, or another format that `rivet convert` reads, "
                        "uncompressed");
}

bool source_open(const char *path, Source *source, Arena *arena, Job *job)
{
    *source = (Source){.path = path, .stream = -1};
    if (open_contents(source, arena, job) && tell_format(source, arena, job))
        return true;
    source_close(source);
    return false;
}

void source_close(Source *source)
{
    if (source->file)
        input_close(source->file);
    if (source->stream >= 0)
        close(source->stream);
    source->stream = -1;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool list_folder(const char *path, NameVec *entries, Job *job)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_reading(path, job);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        /* Files that are still being written have hidden names. */
        if (entry->d_name[0] == '.')
            continue;
        const char *inner = arena_format(job->arena, "%s/%s", path, entry->d_name);
        VEC_PUSH(job->arena, entries, inner);
    }
    closedir(folder);
    if (entries->count)
        qsort((void *)entries->items, entries->count, sizeof *entries->items, compare_paths);
    return true;
}

static bool expand(const char *path, unsigned depth, NameVec *files, Job *job)
{
    struct stat status;
    if (stat(path, &status) || !S_ISDIR(status.st_mode) || recording_in(path, job)) {
        VEC_PUSH(job->arena, files, path);
        return true;
    }
    if (depth && lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        return true;
    if (depth == MAX_FOLDER_DEPTH)
        return job_fail(job, "%s is more than %d folders deep\nname its files instead", path,
                        MAX_FOLDER_DEPTH);
    NameVec entries = {0};
    if (!list_folder(path, &entries, job))
        return false;
    VEC_EACH (entry, &entries)
        if (!expand(*entry, depth + 1, files, job))
            return false;
    return true;
}

bool source_expand(RivetStrings paths, NameVec *files, Job *job)
{
    for (size_t i = 0; i < paths.count; i++) {
        size_t before = files->count;
        if (!expand(paths.items[i], 0, files, job))
            return false;
        if (files->count == before)
            return job_fail(job, "%s is a folder with no files\ngive a profile", paths.items[i]);
    }
    return files->count || job_fail(job, "no profile was given\nname at least one");
}

static void destroy_arena(void *arena)
{
    arena_destroy(arena);
}

Arena *source_arena(Job *job)
{
    Arena *arena = ARENA_NEW(job->arena, Arena, 1);
    arena->out_of_memory = job->arena->out_of_memory;
    job_defer(job, destroy_arena, arena);
    return arena;
}
