/* The forms of a recording. A file or a folder is read twice, first for its mappings and then for
 * its samples, so that their order does not matter. A pipe's samples wait in a bounded queue. */
#include "formats/perf/recording.h"
#include "support/reader.h"
#include "support/text.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIPE_HEADER_SIZE = 16,
    FEATURE_COUNT = 256,
    FEATURE_FOLDER = 24,
    SECTION_SIZE = 16,
    WINDOW_SIZE = 1 << 20,
    /* Bounds the memory for samples from a pipe that wait for their mappings. */
    MAX_QUEUE_SIZE = 64 << 20,
};

typedef struct {
    InputFile *file; /* may be NULL */
    Bytes data;
} RecordingExtent;

typedef struct {
    Recording *recording;
    RecordStream *stream;
    uint64_t sequence;
    bool is_unfinished;
    const char *damage;

    VEC(RecordingExtent) extents;

    Buffer queue;       /* of Queued, each followed by its body */
    size_t round_start; /* in the queue */
} Reading;

typedef struct {
    uint64_t sequence;
    uint16_t type, misc;
    uint32_t size;
} Queued;

bool recording_recognize(Bytes contents)
{
    return text_starts(contents, "PERFILE2") || text_starts(contents, "2ELIFREP")
           || text_starts(contents, "PERFFILE");
}

static bool fail_header(const Reading *reading, const char *cause, Job *job)
{
    return job_fail(job, "%s is damaged: %s\ncopy it again, or record again",
                    reading->recording->path, cause);
}

static Bytes read_section(Reader *reader, Bytes file)
{
    uint64_t offset = read_le(reader, 8);
    uint64_t size = read_le(reader, 8);
    if (!fits_within(offset, size, file.size))
        reader_fail(reader);
    return reader->failed ? (Bytes){0} : (Bytes){file.data + offset, size};
}

static bool read_attrs(Recording *recording, Bytes attrs, uint64_t entry_size, Bytes file)
{
    Reader reader = reader_of(attrs);
    /* Without this, lists that overlap could take quadratic time. */
    size_t id_bytes = 0;
    while (entry_size > SECTION_SIZE && reader_left(&reader) && id_bytes <= file.size) {
        Bytes attr = read_bytes(&reader, entry_size - SECTION_SIZE);
        Bytes ids = read_section(&reader, file);
        events_add(&recording->events, attr, ids, recording->arena);
        id_bytes += ids.size;
    }
    return !reader.failed && !reader_left(&reader) && recording->events.all.count;
}

static bool has_feature(Bytes features, size_t feature)
{
    return feature / 8 < features.size && features.data[feature / 8] >> feature % 8 & 1;
}

static void read_features(Reading *reading, Bytes features, Bytes table, Bytes file)
{
    Reader reader = reader_of(table);
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++)
        if (has_feature(features, feature))
            recording_add_feature(reading->recording, feature, read_section(&reader, file));
    reading->is_unfinished |= reader.failed;
}

static bool open_further_extents(Reading *reading, const char *first, Job *job)
{
    for (unsigned i = 0;; i++) {
        const char *path = arena_format(job->arena, "%s.%u", first, i);
        if (access(path, F_OK))
            return true;
        InputFile *file = input_open(path, job);
        if (!file)
            return false;
        VEC_PUSH(job->arena, &reading->extents, (RecordingExtent){file, file->bytes});
    }
}

static bool find_extents(Reading *reading, InputFile *file, Bytes bytes, Job *job)
{
    Reader header = reader_of(bytes);
    read_le(&header, 8);
    uint64_t header_size = read_le(&header, 8);
    if (header_size == PIPE_HEADER_SIZE && !header.failed) {
        VEC_PUSH(job->arena, &reading->extents,
                 (RecordingExtent){file, text_after(bytes, PIPE_HEADER_SIZE)});
        return true;
    }
    uint64_t entry_size = read_le(&header, 8);
    Bytes attrs = read_section(&header, bytes);
    uint64_t data_offset = read_le(&header, 8);
    uint64_t data_size = read_le(&header, 8);
    read_bytes(&header, SECTION_SIZE);
    Bytes features = read_bytes(&header, header_size > header.position ? FEATURE_COUNT / 8 : 0);
    if (header.failed || data_offset > bytes.size)
        return fail_header(reading, "it ends before its first record", job);
    if (!read_attrs(reading->recording, attrs, entry_size, bytes))
        return fail_header(reading, "its list of events cannot be read", job);

    /* perf writes the size, and the features after the data, when it ends. */
    Bytes data = text_after(bytes, data_offset);
    reading->is_unfinished = !data_size || data_size > data.size;
    if (!reading->is_unfinished) {
        read_features(reading, features, text_after(data, data_size), bytes);
        data.size = data_size;
    }
    VEC_PUSH(job->arena, &reading->extents, (RecordingExtent){file, data});
    return !file || !has_feature(features, FEATURE_FOLDER)
           || open_further_extents(reading, file->path, job);
}

static void visit_change(void *context, const PerfRecord *record)
{
    Reading *reading = context;
    reading->sequence++;
    if (record->type != PERF_RECORD_SAMPLE)
        recording_add_change(reading->recording, record, reading->sequence);
}

static void visit_sample(void *context, const PerfRecord *record)
{
    Reading *reading = context;
    reading->sequence++;
    if (record->type == PERF_RECORD_SAMPLE || record->type == RECORD_DEFERRED_CHAIN)
        recording_add_sample(reading->recording, record, reading->sequence);
}

static void end_stream(Reading *reading, uint64_t bytes_left)
{
    const RecordStream *stream = reading->stream;
    reading->recording->bytes_left_over += bytes_left + stream->unpacked.size;
    reading->is_unfinished |= stream->skip != 0;
    reading->damage = stream->damage ? stream->damage : reading->damage;
}

static void visit_extents(Reading *reading, RecordVisitor *visit)
{
    reading->sequence = 0;
    reading->recording->bytes_left_over = 0;
    VEC_EACH (extent, &reading->extents) {
        records_start(reading->stream, visit, reading);
        Bytes rest = extent->data;
        for (size_t consumed = 1; consumed; rest = text_after(rest, consumed)) {
            consumed =
                records_feed(reading->stream, (Bytes){rest.data, MIN(rest.size, WINDOW_SIZE)});
            if (extent->file)
                input_forget_passed(extent->file, (Bytes){rest.data, consumed});
        }
        end_stream(reading, rest.size);
    }
}

static bool read_mapped(Reading *reading, InputFile *file, Bytes bytes, Job *job)
{
    if (!find_extents(reading, file, bytes, job))
        return false;
    visit_extents(reading, visit_change);
    visit_extents(reading, visit_sample);
    for (size_t i = 1; i < reading->extents.count; i++)
        input_close(reading->extents.items[i].file);
    return true;
}

/* Counts the samples that start in the first `size` bytes of the queue. */
static void drain_queue(Reading *reading, size_t size)
{
    Buffer *queue = &reading->queue;
    size_t at = 0;
    for (Queued queued; at < size; at += sizeof queued + queued.size) {
        memcpy(&queued, queue->data + at, sizeof queued);
        PerfRecord record = {
            queued.type, queued.misc, {queue->data + at + sizeof queued, queued.size}};
        recording_add_sample(reading->recording, &record, queued.sequence);
    }
    queue->size -= at;
    reading->round_start -= MIN(reading->round_start, at);
    if (at)
        memmove(queue->data, queue->data + at, queue->size);
}

/* When a round ends, every change that came before the previous round's samples has been seen. */
static void visit_piped(void *context, const PerfRecord *record)
{
    Reading *reading = context;
    visit_change(reading, record);
    if (record->type == PERF_RECORD_SAMPLE || record->type == RECORD_DEFERRED_CHAIN) {
        Queued queued = {reading->sequence, (uint16_t)record->type, record->misc,
                         (uint32_t)record->body.size};
        buffer_append(&reading->queue, &queued, sizeof queued);
        buffer_append(&reading->queue, record->body.data, record->body.size);
    } else if (record->type == TOOL_RECORD_FINISHED_ROUND) {
        if (reading->round_start >= WINDOW_SIZE)
            drain_queue(reading, reading->round_start);
        reading->round_start = reading->queue.size;
    }
    if (reading->queue.size > MAX_QUEUE_SIZE)
        drain_queue(reading, MAX_QUEUE_SIZE / 2);
}

static bool read_piped(Reading *reading, const Source *source, Buffer *window, Job *job)
{
    reading->queue.arena = reading->recording->arena;
    records_start(reading->stream, visit_piped, reading);
    uint64_t dropped = 0;
    for (bool has_more = true; has_more;) {
        if (!source_read_more(source, window, WINDOW_SIZE, job))
            return false;
        has_more = window->size == WINDOW_SIZE;
        size_t consumed = records_feed(reading->stream, buffer_bytes(window));
        if (reading->stream->damage) {
            dropped += window->size - consumed;
            consumed = window->size;
        }
        window->size -= consumed;
        memmove(window->data, window->data + consumed, window->size);
    }
    drain_queue(reading, reading->queue.size);
    end_stream(reading, dropped + window->size);
    arena_release(reading->queue.arena, reading->queue.data, reading->queue.capacity);
    return true;
}

/* The file form has its build-ids at its end, so one that comes through a pipe goes to disk. */
static bool read_spooled(Reading *reading, const Source *source, Buffer *window, Job *job)
{
    const char *folder = secure_getenv("TMPDIR");
    const char *path =
        arena_format(job->arena, "%s/rivet-piped.data", folder && folder[0] ? folder : P_tmpdir);
    OutputFile *spool = output_create(path, 0600, job);
    for (uint64_t offset = 0; spool && window->size;) {
        output_write(spool, offset, buffer_bytes(window));
        offset += window->size;
        window->size = 0;
        if (!output_check(spool, job) || !source_read_more(source, window, WINDOW_SIZE, job))
            return false;
    }
    InputFile *file = spool ? input_open(output_temporary_path(spool), job) : NULL;
    return file && read_mapped(reading, file, file->bytes, job);
}

static bool read_stream(Reading *reading, const Source *source, Job *job)
{
    Buffer window = {.arena = reading->recording->arena};
    buffer_append(&window, source->bytes.data, source->bytes.size);
    if (!source_read_more(source, &window, PIPE_HEADER_SIZE, job))
        return false;
    if (window.size < PIPE_HEADER_SIZE || load_le(window.data + 8, 8) != PIPE_HEADER_SIZE)
        return read_spooled(reading, source, &window, job);
    window.size = 0;
    return read_piped(reading, source, &window, job);
}

bool recording_read(const Source *source, const Selection *selection, Recording *recording,
                    Job *job)
{
    recording_start(recording, selection, job_new_arena(job));
    recording->path = source->path;
    if (!text_starts(source->bytes, "PERFILE2"))
        return job_fail(job,
                        "%s is from a big-endian machine, or from a perf older than 3.4\n"
                        "record on x86-64 or AArch64 with a newer one",
                        source->path);
    Reading reading = {.recording = recording, .stream = records_create(recording->arena, job)};
    if (source->stream >= 0 ? !read_stream(&reading, source, job)
                            : !read_mapped(&reading, source->file, source->bytes, job))
        return false;
    if (reading.damage)
        job_warn(job,
                 "%s is damaged: %s\nthe records before it are used; %" PRIu64
                 " bytes are left over",
                 source->path, reading.damage, recording->bytes_left_over);
    else if (reading.is_unfinished || recording->bytes_left_over)
        job_warn(job,
                 "%s was cut short, or is still being written\nevery whole record is used; %" PRIu64
                 " bytes are left over",
                 source->path, recording->bytes_left_over);
    records_start(reading.stream, NULL, NULL);
    return true;
}
