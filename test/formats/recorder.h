/* Writes perf.data files record by record. Samples have an address, ids of the process and the
 * event, a time, a call chain and a branch stack. */
#ifndef RIVET_TEST_PROFILE_RECORDER_H
#define RIVET_TEST_PROFILE_RECORDER_H

#include "elf/image.h"
#include "profile/subject.h"

#include <linux/perf_event.h>
#include <sys/stat.h>

enum { EVENT_ID = 7, FILE_HEADER_SIZE = 104, ATTR_SIZE = 128, MAPPING_SIZE = 0x1000 };
#define BASE UINT64_C(0x7f0000000000)
#define KERNEL UINT64_C(0xffffffff81000000)

typedef struct {
    Job *job;
    Buffer data, build_ids;
    size_t record; /* where the last one starts */
    uint64_t branch_type;
    uint32_t pid;
    uint64_t time;
    uint64_t mapping_size;
} Recorder;

typedef struct {
    uint64_t from, to, flags;
} BranchEntry;

typedef struct {
    uint64_t ip;
    uint64_t chain[4];       /* up to the first 0 */
    BranchEntry branches[8]; /* oldest first, up to the first that is 0 */
} FakeSample;

static inline Recorder recorder_start(Job *job)
{
    return (Recorder){
        job,  {.arena = job->arena}, {.arena = job->arena}, 0, PERF_SAMPLE_BRANCH_ANY, 100,
        1000, MAPPING_SIZE};
}

static inline void put_zeros(Buffer *out, size_t size)
{
    if (size)
        memset(buffer_extend(out, size), 0, size);
}

static inline void put_words(Buffer *out, size_t count, const uint64_t *words)
{
    buffer_append(out, words, count * sizeof *words);
}
#define WORDS(out, ...) \
    put_words(out, sizeof((uint64_t[]){__VA_ARGS__}) / 8, (uint64_t[]){__VA_ARGS__})

static inline void put_path(Buffer *out, const char *path)
{
    buffer_puts(out, path);
    put_zeros(out, 8 - strlen(path) % 8);
}

static inline void begin_record(Recorder *recorder, uint32_t type, uint16_t misc)
{
    recorder->record = recorder->data.size;
    WORDS(&recorder->data, type | (uint64_t)misc << 32);
}

static inline void end_record(Recorder *recorder)
{
    store_le(recorder->data.data + recorder->record + 6, 2, recorder->data.size - recorder->record);
}

static inline void end_with_trailer(Recorder *recorder)
{
    WORDS(&recorder->data, recorder->pid, recorder->time, EVENT_ID);
    recorder->time++;
    end_record(recorder);
}

static inline void record_mapping(Recorder *recorder, uint64_t start, const char *name)
{
    struct stat status = {0};
    const char *path = name;
    if (name[0] != '/') {
        path = arena_format(recorder->job->arena, "%s/%s",
                            run(recorder->job, "printf %%s \"$PWD\""), name);
        stat(path, &status);
    }
    begin_record(recorder, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    WORDS(&recorder->data, recorder->pid, start, recorder->mapping_size, 0, 0, status.st_ino, 0, 5);
    put_path(&recorder->data, path);
    end_with_trailer(recorder);
}

static inline void record_fork(Recorder *recorder, uint32_t parent)
{
    begin_record(recorder, PERF_RECORD_FORK, 0);
    WORDS(&recorder->data, recorder->pid | (uint64_t)parent << 32, 0, recorder->time);
    end_with_trailer(recorder);
}

static inline void record_name(Recorder *recorder, bool is_exec)
{
    begin_record(recorder, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    WORDS(&recorder->data, recorder->pid, 'x');
    end_with_trailer(recorder);
}

static inline void record_sample(Recorder *recorder, FakeSample sample)
{
    Buffer *out = &recorder->data;
    size_t frames = 0;
    size_t branches = 0;
    while (frames < COUNT_OF(sample.chain) && sample.chain[frames])
        frames++;
    while (branches < COUNT_OF(sample.branches) && sample.branches[branches].to)
        branches++;
    begin_record(recorder, PERF_RECORD_SAMPLE,
                 sample.ip >= KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    WORDS(out, EVENT_ID, sample.ip, recorder->pid, recorder->time, frames);
    recorder->time++;
    put_words(out, frames, sample.chain);
    WORDS(out, branches);
    while (branches--)
        buffer_append(out, &sample.branches[branches], sizeof(BranchEntry));
    end_record(recorder);
}

static inline void record_hit(Recorder *recorder, uint64_t ip)
{
    record_sample(recorder, (FakeSample){.ip = ip});
}

/* Lists `path` with the build-id of the file `binary`. */
static inline void list_build_id(Recorder *recorder, const char *path, const char *binary)
{
    Image image;
    assert_true(image_open(binary, &image, recorder->job));
    Buffer *out = &recorder->build_ids;
    size_t start = out->size;
    WORDS(out, 0);
    buffer_le(out, 4, UINT32_MAX);
    buffer_append(out, image.build_id.data, image.build_id.size);
    put_zeros(out, 24 - image.build_id.size);
    put_path(out, path);
    store_le(out->data + start + 6, 2, out->size - start);
}

static inline void put_attr(const Recorder *recorder, Buffer *out)
{
    struct perf_event_attr attr = {
        .size = ATTR_SIZE,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME
                       | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK,
        .sample_id_all = 1,
        .branch_sample_type = recorder->branch_type};
    buffer_append(out, &attr, PERF_ATTR_SIZE_VER2);
    put_zeros(out, ATTR_SIZE - PERF_ATTR_SIZE_VER2);
}

static inline void save_file(const Recorder *recorder, const char *path)
{
    enum { ENTRY = ATTR_SIZE + 16, ATTRS = FILE_HEADER_SIZE + 8, DATA = ATTRS + ENTRY };
    Buffer out = {.arena = recorder->job->arena};
    size_t size = recorder->data.size;
    buffer_puts(&out, "PERFILE2");
    WORDS(&out, FILE_HEADER_SIZE, ENTRY, ATTRS, ENTRY, DATA, size, 0, 0, 1 << 2, 0, 0, 0, EVENT_ID);
    put_attr(recorder, &out);
    WORDS(&out, FILE_HEADER_SIZE, 8);
    buffer_append(&out, recorder->data.data, size);
    WORDS(&out, DATA + size + 16, recorder->build_ids.size);
    buffer_append(&out, recorder->build_ids.data, recorder->build_ids.size);
    assert_true(write_whole_file(path, buffer_bytes(&out), recorder->job));
}

static inline void save_pipe(const Recorder *recorder, const char *path)
{
    enum { RECORD_ATTR = 64 };
    Buffer out = {.arena = recorder->job->arena};
    buffer_puts(&out, "PERFILE2");
    WORDS(&out, 16, RECORD_ATTR | (uint64_t)(ATTR_SIZE + 16) << 48);
    put_attr(recorder, &out);
    WORDS(&out, EVENT_ID);
    buffer_append(&out, recorder->data.data, recorder->data.size);
    assert_true(write_whole_file(path, buffer_bytes(&out), recorder->job));
}

/* Where a symbol is when its file is mapped at BASE from offset 0. */
static inline uint64_t mapped_address(Job *job, const char *path, const char *name)
{
    const char *line =
        run(job, "objdump -dF '%s' | grep -o '^.*<%s> (File Offset: .*'", path, name);
    return BASE + strtoull(strrchr(line, ' '), NULL, 16);
}

#endif
