#include "formats/source.h"

#include "formats/application_file.h"
#include "formats/counter_file.h"
#include "formats/fdata.h"
#include "formats/perf/load.h"
#include "formats/pprof/read.h"
#include "formats/preaggregated.h"
#include "formats/stored.h"
#include "formats/yaml.h"
#include "support/folder.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* No folder of profiles is nested this deep, unless its links form a loop. */
enum { MAGIC_SIZE = 8, MAX_FOLDER_DEPTH = 32 };
#define MAX_PIPED_TEXT (UINT64_C(1) << 30)

/* The first that recognises a file reads it. */
static const Format FORMATS[] = {
    {"counters", false, counter_file_recognize, counter_file_read, .load = counter_file_load},
    {"perf.data", false, recording_recognize, .load = recording_load, recording_read},
    {"application", false, application_file_recognize, .load = application_file_load},
    {"pprof", false, pprof_recognize, .load = recording_load, pprof_read},
    {"rivet", true, stored_recognize, .read = stored_read},
    {"YAML", true, yaml_recognize, .read = yaml_read},
    {"pre-aggregated", true, preaggregated_recognize, .load = preaggregated_load},
    {"fdata", true, fdata_recognize, fdata_read, .load = fdata_load},
};

static bool fail_reading(const char *path, Job *job)
{
    char text[128];
    return job_fail(job, "cannot read %s: %s\ncheck the path and its permissions", path,
                    strerror_r(errno, text, sizeof text));
}

bool source_read_more(const Source *source, Buffer *contents, size_t size, Job *job)
{
    while (contents->size < size) {
        size_t room = MIN(size - contents->size, (size_t)1 << 16);
        ssize_t count = read(source->stream, buffer_extend(contents, room), room);
        contents->size -= room - (size_t)MAX(count, 0);
        if (!count)
            break;
        if (count < 0 && errno != EINTR)
            return fail_reading(source->path, job);
    }
    return true;
}

static bool open_stream(Source *source, bool is_standard_input, Arena *arena, Job *job)
{
    source->stream = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(source->path, O_RDONLY | O_CLOEXEC);
    if (source->stream < 0)
        return fail_reading(source->path, job);
    Buffer contents = {.arena = arena};
    if (!source_read_more(source, &contents, MAGIC_SIZE, job)
        || (!recording_recognize(buffer_bytes(&contents))
            && !source_read_more(source, &contents, MAX_PIPED_TEXT, job)))
        return false;
    source->bytes = buffer_bytes(&contents);
    return contents.size < MAX_PIPED_TEXT
           || job_fail(job, "%s has 1 GiB or more\nsave it to a file, and name that", source->path);
}

InputFile *source_try_file(const char *path, Job *job)
{
    struct stat status;
    if (job->error || stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    InputFile *file = input_open(path, job);
    job->error = NULL;
    return file;
}

static const char *recording_in(const char *folder, Job *job)
{
    const char *path = arena_format(job->arena, "%s/data", folder);
    InputFile *file = source_try_file(path, job);
    bool found = file && recording_recognize(file->bytes);
    if (file)
        input_close(file);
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
    Bytes text = source->bytes;
    if (!text_decode(&text, source->path, arena, job))
        return false;
    if (source->file && text.data != source->bytes.data) {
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

static void close_source(void *argument)
{
    Source *source = argument;
    if (source->file)
        input_close(source->file);
    if (source->stream >= 0)
        close(source->stream);
    source->stream = -1;
}

static bool list_folder(const char *path, NameVec *paths, Job *job)
{
    FolderEntryVec entries;
    errno = folder_read(path, &entries, job->arena);
    if (errno)
        return fail_reading(path, job);
    /* Files that are still being written have hidden names. */
    VEC_EACH (entry, &entries)
        if (entry->name[0] != '.')
            VEC_PUSH(job->arena, paths, arena_format(job->arena, "%s/%s", path, entry->name));
    return true;
}

static bool expand(const char *path, unsigned depth, NameVec *files, Job *job)
{
    struct stat status;
    if (stat(path, &status) || !S_ISDIR(status.st_mode) || recording_in(path, job)) {
        VEC_PUSH(job->arena, files, path);
        return true;
    }
    const char *kept = arena_format(job->arena, "%s/" KEPT_PROFILE, path);
    if (access(kept, F_OK) == 0) {
        VEC_PUSH(job->arena, files, kept);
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

static bool expand_all(RivetStrings paths, NameVec *files, Job *job)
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

bool sources_visit(RivetStrings paths, SourceVisitor *visit, void *context, Job *job)
{
    NameVec files = {0};
    if (!expand_all(paths, &files, job))
        return false;
    Arena *arena = job_new_arena(job);
    Source *source = ARENA_NEW(job->arena, Source, 1);
    source->stream = -1;
    job_defer(job, close_source, source);
    NameVec empty = {0};
    VEC_EACH (path, &files) {
        *source = (Source){.path = *path, .stream = -1};
        if (!open_contents(source, arena, job) || !tell_format(source, arena, job)
            || (source->format && !visit(source, arena, context, job)))
            return false;
        if (!source->format)
            VEC_PUSH(job->arena, &empty, source->path);
        close_source(source);
        arena_destroy(arena);
    }
    if (empty.count == files.count)
        return job_fail(job, "%s is empty\nprofile the program again", source->path);
    VEC_EACH (path, &empty)
        job_warn(job, "%s is empty", *path);
    return true;
}

bool source_read(const Source *source, NamedProfile *profile, Job *job)
{
    if (source->format->read)
        return source->format->read(source, profile, job);
    if (application_file_recognize(source->bytes))
        return job_fail(job,
                        "%s is the profile of a whole application\n"
                        "take one file's part out with `rivet convert BINARY -p %s -o OUTPUT`",
                        source->path, source->path);
    return job_fail(job,
                    "%s is a %s file, whose addresses mean nothing without the binary\n"
                    "use `rivet convert BINARY -p %s -o OUTPUT`, which also adds files up",
                    source->path, source->format->name, source->path);
}
