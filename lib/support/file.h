/* Input files, mapped; output files, which appear whole or not at all. */
#ifndef RIVET_SUPPORT_FILE_H
#define RIVET_SUPPORT_FILE_H

#include "support/job.h"

#include <sys/types.h>

typedef struct {
    const char *path;
    Bytes bytes;
    int descriptor;
    mode_t mode;
} InputFile;

/* Maps a regular file until the job ends, or until input_close. NULL on failure. */
InputFile *input_open(const char *path, Job *job);
void input_close(InputFile *file);

/* Takes a chunk of the file that has been read out of the process's resident memory. It stays
 * readable. Bytes that are not the file's are left alone. Any thread may call this. */
void input_forget(const InputFile *file, Bytes chunk);

/* The same for a file that is read in order, where a fault may bring earlier pages back. */
void input_forget_passed(const InputFile *file, Bytes chunk);

/* Copies a chunk of the file without making it resident. Any thread may call this. */
void input_read(const InputFile *file, uint64_t offset, size_t size, uint8_t *out);

/* A place for a descriptor, -1 at first, which the end of the job or of its scope closes. */
int *descriptor_slot(Job *job);

typedef struct OutputFile OutputFile;

/* Starts a temporary file beside `path`, which the job's end removes unless it was committed.
 * A `mode` of 0 means the rights of the caller's own file that it replaces, or else those of an
 * ordinary new file. "-" is standard output. NULL on failure. */
OutputFile *output_create(const char *path, mode_t mode, Job *job);

/* The same for a copy or a rewrite of `original`, which gets its rights: see rights_apply. */
OutputFile *output_create_copy(const char *path, const InputFile *original, Job *job);

/* Any thread may call these three. A failure is kept for output_commit to report. */
void output_write(OutputFile *file, uint64_t offset, Bytes bytes);
void output_reserve(const OutputFile *file, uint64_t offset, uint64_t size);
void output_copy(OutputFile *file, uint64_t offset, const InputFile *source, Bytes chunk);

/* A path under which what has been written so far can be read. */
const char *output_temporary_path(const OutputFile *file);

/* Whether every write so far has succeeded. */
bool output_check(const OutputFile *file, Job *job);

/* Renames the file into place, unless destination_accepts refuses. */
bool output_commit(OutputFile *file, Job *job);

/* Removes a file that has not been committed, before the job's end does. `file` may be NULL. */
void output_discard(OutputFile *file);

/* Creates, writes and commits. */
bool write_whole_file(const char *path, Bytes contents, Job *job);

/* Fails the job for an errno that writing met. */
bool fail_to_write(const char *path, int error, Job *job);

/* Whether a job's error came from there, and so says nothing about the job's input. */
bool is_failure_to_write(const char *message);

#endif
