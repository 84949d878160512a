/* The file is a header and one zstd frame. The frame holds three streams, so that like data is
 * compressed together: the numbers as ULEB128, the strings, and the hashes of blocks. Each field is
 * taken from the stream for its type, in the order of put_application. */
#include "formats/application_file.h"

#include "elf/address_map.h"
#include "match/bind.h"
#include "support/hash.h"
#include "support/reader.h"
#include "support/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    /* Version 2 adds the tables of time at the end. */
    FIRST_VERSION = 1,
    VERSION = 2,
    /* Most of the file is hashes, so higher levels take ten times as long to save a few percent. */
    COMPRESSION_LEVEL = 9,
    /* Room for some 40 million blocks, so that a forged size cannot ask for any amount. */
    MAX_UNPACKED_SIZE = 1 << 30,
    HASH_SIZE = sizeof(uint32_t),
};

static const char MAGIC[] = "RIVETAPP";

bool application_file_recognize(Bytes contents)
{
    return text_starts(contents, MAGIC);
}

typedef struct {
    Buffer numbers, strings, hashes;
} StreamWriters;

static void put_string(StreamWriters *out, const char *text)
{
    buffer_append(&out->strings, text, strlen(text) + 1);
}

/* Successors are near, so they are counted from their block, and 0 is left for none. */
static void put_successor(StreamWriters *out, uint32_t successor, uint32_t block)
{
    int64_t distance = (int64_t)successor - block;
    buffer_sleb(&out->numbers, successor == NO_INDEX ? 0 : distance - (distance <= 0));
}

static void put_function(StreamWriters *out, const NamedFunction *function)
{
    put_string(out, function->name);
    buffer_uleb(&out->numbers, function->address);
    buffer_uleb(&out->numbers, function->shape.size);
    buffer_uleb(&out->numbers, function->shape.block_count);
    for (uint32_t i = 0; i < function->shape.block_count; i++) {
        const BlockShape *block = &function->shape.blocks[i];
        buffer_uleb(&out->numbers, block->offset - (i ? block[-1].offset : 0));
        buffer_uleb(&out->numbers, block->last - block->offset);
        buffer_uleb(&out->numbers, block->insn_count);
        put_successor(out, block->taken, i);
        put_successor(out, block->next, i);
        buffer_le(&out->hashes, HASH_SIZE, block->exact);
        buffer_le(&out->hashes, HASH_SIZE, block->loose);
        buffer_le(&out->hashes, HASH_SIZE, block->ending);
        buffer_le(&out->hashes, HASH_SIZE, block->calls);
    }
}

/* As its difference from a place that is likely to be near. */
static void put_place(StreamWriters *out, Place place, Place near)
{
    buffer_sleb(&out->numbers, (int32_t)(place.function - near.function));
    buffer_sleb(&out->numbers,
                (int64_t)(place.offset - (place.function == near.function ? near.offset : 0)));
}

static void put_build(StreamWriters *out, const ProfiledBuild *build)
{
    const NamedProfile *profile = &build->profile;
    put_string(out, build->path);
    put_string(out, build->build_id);
    put_string(out, build->soname);
    buffer_uleb(&out->numbers, build->work.branches);
    buffer_uleb(&out->numbers, build->work.samples);
    buffer_uleb(&out->numbers, profile->is_sampled);
    buffer_uleb(&out->numbers, profile->functions.count);
    VEC_EACH (function, &profile->functions)
        put_function(out, function);
    buffer_uleb(&out->numbers, profile->records.count);
    Place previous = {0};
    VEC_EACH (record, &profile->records) {
        buffer_uleb(&out->numbers, record->kind);
        put_place(out, record->from, previous);
        if (record->kind != RECORD_SAMPLE)
            put_place(out, record->to, record->from);
        buffer_uleb(&out->numbers, record->count);
        buffer_uleb(&out->numbers, record->mispredicted);
        previous = record->from;
    }
}

static void put_time(StreamWriters *out, const TimeTable *table)
{
    buffer_uleb(&out->numbers, table->count);
    VEC_EACH (entry, table) {
        buffer_uleb(&out->numbers, entry->kind);
        put_string(out, entry->name);
        buffer_uleb(&out->numbers, entry->count);
    }
}

static Bytes put_application(const ApplicationProfile *application, Arena *arena)
{
    StreamWriters out = {{.arena = arena}, {.arena = arena}, {.arena = arena}};
    buffer_uleb(&out.numbers, application->other_samples);
    buffer_uleb(&out.numbers, application->builds.count);
    VEC_EACH (build, &application->builds)
        put_build(&out, build);
    put_time(&out, &application->time);
    VEC_EACH (build, &application->builds)
        put_time(&out, &build->profile.time);
    Buffer all = {.arena = arena};
    const Buffer *const streams[] = {&out.numbers, &out.strings, &out.hashes};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        buffer_uleb(&all, streams[i]->size);
        buffer_append(&all, streams[i]->data, streams[i]->size);
    }
    return buffer_bytes(&all);
}

Bytes application_profile_encode(ApplicationProfile *application, Job *job)
{
    VEC_EACH (build, &application->builds)
        named_tidy(&build->profile);
    time_tidy(&application->time);
    Arena *scratch = job_new_arena(job);
    Bytes streams = put_application(application, scratch);
    size_t room = ZSTD_compressBound(streams.size);
    uint8_t *frame = ARENA_NEW(scratch, uint8_t, room);
    size_t size = ZSTD_compress(frame, room, streams.data, streams.size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        give_up(); /* with this much room, only memory can be lacking */
    Buffer file = {.arena = job->arena};
    buffer_puts(&file, MAGIC);
    buffer_le(&file, sizeof(uint32_t), VERSION);
    buffer_le(&file, sizeof(uint64_t), hash_bytes(frame, size, 0));
    buffer_append(&file, frame, size);
    arena_destroy(scratch);
    return buffer_bytes(&file);
}

typedef struct {
    Reader numbers, strings, hashes;
} StreamReaders;

static bool has_failed(const StreamReaders *in)
{
    return in->numbers.failed || in->strings.failed || in->hashes.failed;
}

static void require(StreamReaders *in, bool condition)
{
    if (!condition)
        reader_fail(&in->numbers);
}

static uint32_t take_below(StreamReaders *in, uint64_t limit)
{
    uint64_t value = read_uleb(&in->numbers);
    require(in, value < limit);
    return value < limit ? (uint32_t)value : 0;
}

static uint32_t take_successor(StreamReaders *in, uint32_t block, uint32_t block_count)
{
    int64_t distance = read_sleb(&in->numbers);
    uint64_t successor = block + (uint64_t)distance + (distance < 0);
    require(in, successor < block_count);
    return distance ? (uint32_t)successor : NO_INDEX;
}

static void take_function(StreamReaders *in, NamedProfile *profile)
{
    const char *name = read_string(&in->strings);
    uint64_t address = read_uleb(&in->numbers);
    Shape shape = {.size = take_below(in, UINT32_MAX)};
    shape.block_count = take_below(in, reader_left(&in->hashes) / (4 * HASH_SIZE) + 1);
    BlockShape *blocks = ARENA_NEW(profile->arena, BlockShape, shape.block_count);
    for (uint32_t i = 0, offset = 0; i < shape.block_count && !has_failed(in); i++) {
        BlockShape *block = &blocks[i];
        uint32_t step = take_below(in, shape.size - offset);
        require(in, !step == !i);
        block->offset = offset += step;
        block->last = offset + take_below(in, shape.size - offset);
        block->insn_count = take_below(in, UINT32_MAX);
        block->taken = take_successor(in, i, shape.block_count);
        block->next = take_successor(in, i, shape.block_count);
        block->exact = (uint32_t)read_le(&in->hashes, HASH_SIZE);
        block->loose = (uint32_t)read_le(&in->hashes, HASH_SIZE);
        block->ending = (uint32_t)read_le(&in->hashes, HASH_SIZE);
        block->calls = (uint32_t)read_le(&in->hashes, HASH_SIZE);
    }
    shape.blocks = blocks;
    size_t expected = profile->functions.count;
    uint32_t index = named_function(profile, text_bytes(name), &shape);
    require(in, name[0] && index == expected);
    profile->functions.items[index].address = address;
}

static Place take_place(StreamReaders *in, Place near, const NamedProfile *profile)
{
    Place place = {.function = near.function + (uint32_t)read_sleb(&in->numbers)};
    place.offset =
        (uint64_t)read_sleb(&in->numbers) + (place.function == near.function ? near.offset : 0);
    require(in,
            place.function == NO_INDEX ? !place.offset : place.function < profile->functions.count);
    return place;
}

static ProfiledBuild take_build(StreamReaders *in, Arena *arena)
{
    ProfiledBuild build = {.profile.arena = arena};
    NamedProfile *profile = &build.profile;
    build.path = read_string(&in->strings);
    build.build_id = read_string(&in->strings);
    build.soname = read_string(&in->strings);
    require(in, profiled_path_is_plain(build.path) && !strchr(build.soname, '/')
                    && !build.build_id[strspn(build.build_id, "0123456789abcdef")]);
    named_add_build_id(profile, build.build_id);
    build.work.branches = read_uleb(&in->numbers);
    build.work.samples = read_uleb(&in->numbers);
    profile->is_sampled = take_below(in, 2);
    for (uint64_t left = read_uleb(&in->numbers); left && !has_failed(in); left--)
        take_function(in, profile);
    Place previous = {0};
    for (uint64_t left = read_uleb(&in->numbers); left && !has_failed(in); left--) {
        Record record = {.to = PLACE_OUTSIDE, .kind = take_below(in, RECORD_KIND_COUNT)};
        previous = record.from = take_place(in, previous, profile);
        if (record.kind != RECORD_SAMPLE)
            record.to = take_place(in, record.from, profile);
        record.count = read_uleb(&in->numbers);
        record.mispredicted = read_uleb(&in->numbers);
        named_add(profile, record);
    }
    return build;
}

static void take_time(StreamReaders *in, TimeTable *table, Arena *arena)
{
    for (uint64_t left = read_uleb(&in->numbers); left && !has_failed(in); left--) {
        TimeKind kind = take_below(in, TIME_KIND_COUNT);
        const char *name = read_string(&in->strings);
        time_add(table, kind, text_bytes(name), read_uleb(&in->numbers), arena);
    }
}

static bool take_application(Bytes streams, uint64_t version, ApplicationProfile *application)
{
    Reader all = reader_of(streams);
    StreamReaders in;
    in.numbers = reader_of(read_bytes(&all, read_uleb(&all)));
    in.strings = reader_of(read_bytes(&all, read_uleb(&all)));
    in.hashes = reader_of(read_bytes(&all, read_uleb(&all)));
    application->other_samples = read_uleb(&in.numbers);
    for (uint64_t left = read_uleb(&in.numbers); left && !has_failed(&in); left--) {
        ProfiledBuild build = take_build(&in, application->arena);
        require(&in, !application->builds.count
                         || profiled_build_order(VEC_LAST(&application->builds), &build) < 0);
        VEC_PUSH(application->arena, &application->builds, build);
    }
    if (version > FIRST_VERSION) {
        take_time(&in, &application->time, application->arena);
        VEC_EACH (build, &application->builds)
            take_time(&in, &build->profile.time, application->arena);
    }
    return !all.failed && !has_failed(&in) && application->builds.count;
}

static bool fail_damaged(const Source *source, Job *job)
{
    return job_fail(job,
                    "%s is the profile of an application, but is damaged or cut short\n"
                    "copy it again, as binary data",
                    source->path);
}

bool application_file_read(const Source *source, ApplicationProfile *application, Job *job)
{
    Reader header = reader_of(text_after(source->bytes, strlen(MAGIC)));
    uint64_t version = read_le(&header, sizeof(uint32_t));
    uint64_t checksum = read_le(&header, sizeof(uint64_t));
    Bytes frame = read_bytes(&header, reader_left(&header));
    if (!header.failed && (version < FIRST_VERSION || version > VERSION))
        return job_fail(job,
                        "%s is the profile of an application in version %" PRIu64
                        " of the format, and this rivet reads up to version %d\nupgrade rivet",
                        source->path, version, VERSION);
    if (header.failed || hash_bytes(frame.data, frame.size, 0) != checksum)
        return fail_damaged(source, job);
    uint64_t size = ZSTD_getFrameContentSize(frame.data, frame.size);
    if (size >= ZSTD_CONTENTSIZE_ERROR)
        return fail_damaged(source, job);
    if (size > MAX_UNPACKED_SIZE)
        return job_fail(job, "%s unpacks to over 1 GiB\nmerge the profiles of fewer builds",
                        source->path);
    uint8_t *streams = ARENA_NEW(application->arena, uint8_t, size);
    size_t result = ZSTD_decompress(streams, size, frame.data, frame.size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        give_up();
    return (result == size && take_application((Bytes){streams, size}, version, application))
           || fail_damaged(source, job);
}

static bool describe_binary(const Image *image, ProfiledBuild *binary, Job *job)
{
    RewriteNote note = {.original_build_id = image->build_id};
    if (image_is_rewritten(image) && !rewrite_note_read_origin(image, &note, job))
        return false;
    char real[PATH_MAX];
    *binary = (ProfiledBuild){
        .path = arena_format(job->arena, "%s", realpath(image->path, real) ? real : image->path),
        .build_id = text_of_id(note.original_build_id, job->arena),
        .soname = profiled_soname(image, job->arena)};
    return true;
}

bool application_file_load(const Source *source, Loader *loader, Job *job)
{
    const Image *image = loader->program->image;
    ApplicationProfile application = {.arena = job_new_arena(job)};
    ProfiledBuild binary;
    if (!application_file_read(source, &application, job) || !describe_binary(image, &binary, job))
        return false;
    ProfiledBuildVec builds = application_profile_find(&application, &binary, application.arena);
    VEC_EACH (build, &builds)
        profile_bind(&(*build)->profile, loader, job);
    arena_destroy(application.arena);
    return builds.count
           || job_fail(job,
                       "%s has no file with the build-id, the name or the soname of %s\n"
                       "`rivet report -p %s` lists its files",
                       source->path, image->path, source->path);
}
