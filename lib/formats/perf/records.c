#include "formats/perf/records.h"

#include "support/reader.h"

#include <zstd.h>

enum { UNPACK_STEP = 1 << 17 };

static void free_decoder(void *stream)
{
    ZSTD_freeDStream(((RecordStream *)stream)->decoder);
}

RecordStream *records_create(Arena *arena, Job *job)
{
    RecordStream *stream = ARENA_NEW(job->arena, RecordStream, 1);
    stream->unpacked.arena = arena;
    job_defer(job, free_decoder, stream);
    return stream;
}

void records_start(RecordStream *stream, RecordVisitor *visit, void *context)
{
    free_decoder(stream);
    stream->unpacked.size = 0;
    *stream = (RecordStream){.unpacked = stream->unpacked, .visit = visit, .context = context};
}

static bool take_record(RecordStream *stream, Reader *data, uint64_t *skip, PerfRecord *record)
{
    *skip -= read_bytes(data, MIN(*skip, reader_left(data))).size;
    if (stream->damage || reader_left(data) < RECORD_HEADER_SIZE)
        return false;
    const uint8_t *header = data->data + data->position;
    size_t size = load_le(header + 6, 2);
    if (size < RECORD_HEADER_SIZE)
        stream->damage = "a record is shorter than its header";
    if (stream->damage || size > reader_left(data))
        return false;
    data->position += size;
    *record = (PerfRecord){(uint32_t)load_le(header, 4),
                           (uint16_t)load_le(header + 4, 2),
                           {header + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE}};
    Reader body = reader_of(record->body);
    if (record->type == TOOL_RECORD_AUXTRACE || record->type == TOOL_RECORD_TRACING_DATA)
        *skip = read_le(&body, record->type == TOOL_RECORD_AUXTRACE ? 8 : 4);
    return true;
}

static void visit_unpacked(RecordStream *stream)
{
    Reader data = reader_of(buffer_bytes(&stream->unpacked));
    for (PerfRecord record; take_record(stream, &data, &stream->unpacked_skip, &record);)
        stream->visit(stream->context, &record);
    stream->unpacked.size = reader_left(&data);
    memmove(stream->unpacked.data, data.data + data.position, stream->unpacked.size);
}

/* All of a file's compressed records continue one frame. */
static void unpack(RecordStream *stream, const PerfRecord *record)
{
    Reader body = reader_of(record->body);
    Bytes packed = record->type == TOOL_RECORD_COMPRESSED ? record->body
                                                          : read_bytes(&body, read_le(&body, 8));
    if (body.failed)
        stream->damage = "a compressed record is shorter than it says";
    if (!stream->decoder && !(stream->decoder = ZSTD_createDStream()))
        give_up();
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    for (bool has_more = packed.size; has_more && !stream->damage;) {
        ZSTD_outBuffer out = {buffer_extend(&stream->unpacked, UNPACK_STEP), UNPACK_STEP, 0};
        bool failed = ZSTD_isError(ZSTD_decompressStream(stream->decoder, &out, &in));
        stream->unpacked.size -= UNPACK_STEP - out.pos;
        visit_unpacked(stream);
        if (failed)
            stream->damage = "a compressed record cannot be unpacked";
        has_more = in.pos < in.size || out.pos == out.size;
    }
}

size_t records_feed(RecordStream *stream, Bytes data)
{
    Reader reader = reader_of(data);
    for (PerfRecord record; take_record(stream, &reader, &stream->skip, &record);) {
        if (record.type == TOOL_RECORD_COMPRESSED || record.type == TOOL_RECORD_COMPRESSED2)
            unpack(stream, &record);
        else
            stream->visit(stream->context, &record);
    }
    return reader.position;
}
