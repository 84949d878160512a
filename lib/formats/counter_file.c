#include "formats/counter_file.h"

#include "match/bind.h"
#include "support/hash.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writers hold the lock only briefly, so after ten seconds the holder has probably been stopped. */
enum { LOCK_ATTEMPTS = 10000, LOCK_WAIT_MICROSECONDS = 1000 };

typedef VEC(const CounterShard *) ShardVec;

/* A file that a writer may have extended since the source was opened. */
typedef struct {
    Bytes bytes;
    bool is_mapped;
} View;

bool counter_file_recognize(Bytes contents)
{
    return contents.size >= sizeof(uint64_t) && load_le(contents.data, 8) == COUNTER_MAGIC;
}

CountedBinary counted_binary_of(const Program *program)
{
    const Image *image = program->image;
    const char *name = base_name(image->path);
    CountedBinary binary = {.function_count = (uint32_t)program->function_count};
    memcpy(binary.name, name, MIN(strlen(name), sizeof binary.name - 1));
    binary.build_id_size = (uint32_t)MIN(image->build_id.size, sizeof binary.build_id);
    if (binary.build_id_size) {
        memcpy(binary.build_id, image->build_id.data, binary.build_id_size);
        return binary;
    }
    uint64_t hash = 0;
    for (size_t i = 0; i < image->section_count; i++)
        if (section_is_code(&image->sections[i]))
            hash = hash_bytes(image->sections[i].bytes.data, image->sections[i].bytes.size, hash);
    store_le(binary.build_id, sizeof hash, hash);
    return binary;
}

static bool fail_damaged(const Source *source, Job *job)
{
    return job_fail(job,
                    "%s is a counter file that is damaged or cut short\n"
                    "delete it, and run the instrumented program again",
                    source->path);
}

/* False if another process holds it. Where there are no locks, there are no writers either. */
static bool set_file_lock(int descriptor, short type)
{
    struct flock lock = {.l_type = type, .l_start = COUNTER_FILE_LOCK_BYTE, .l_len = 1};
    return fcntl(descriptor, F_OFD_SETLK, &lock) == 0 || errno != EAGAIN;
}

static void close_view(void *argument)
{
    View *view = argument;
    if (view->is_mapped)
        munmap((void *)view->bytes.data, view->bytes.size);
    view->is_mapped = false;
}

static bool list_shards(const Source *source, Bytes file, ShardVec *shards, Arena *arena, Job *job)
{
    const CounterHeader *header = (const CounterHeader *)file.data;
    if (file.size < sizeof *header)
        return fail_damaged(source, job);
    if (header->version != COUNTER_VERSION)
        return job_fail(job,
                        "%s is a counter file of version %" PRIu64 ", and this rivet reads %d\n"
                        "use the rivet that instrumented the program",
                        source->path, header->version, COUNTER_VERSION);
    for (uint64_t offset = header->first_shard; offset;) {
        const CounterShard *shard = counter_shard_at(file.data, file.size, offset);
        if (!shard || shards->count == MAX_COUNTER_SHARDS)
            return fail_damaged(source, job);
        VEC_PUSH(arena, shards, shard);
        offset = shard->next;
    }
    return shards->count
           || job_fail(job,
                       "%s has no counts: its program was stopped while it made the file\n"
                       "delete it, or run the instrumented program again",
                       source->path);
}

/* Shards never shrink, so the lock is needed only while they are listed. */
static bool open_shards(const Source *source, View *view, ShardVec *shards, Arena *arena, Job *job)
{
    int descriptor = source->file ? source->file->descriptor : -1;
    if (descriptor < 0)
        return list_shards(source, view->bytes, shards, arena, job);
    for (unsigned attempt = 0; !set_file_lock(descriptor, F_RDLCK); attempt++) {
        if (attempt == LOCK_ATTEMPTS)
            return job_fail(job,
                            "%s stays locked by the process that is writing it\n"
                            "let that process go on, or end it",
                            source->path);
        usleep(LOCK_WAIT_MICROSECONDS);
    }
    struct stat status;
    size_t size = fstat(descriptor, &status) ? 0 : (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    *view = data == MAP_FAILED ? (View){0} : (View){{data, size}, true};
    if (view->is_mapped)
        madvise(data, size, MADV_RANDOM);
    bool listed = list_shards(source, view->bytes, shards, arena, job);
    set_file_lock(descriptor, F_UNLCK);
    return listed;
}

static bool is_same_build(const CountedBinary *a, const CountedBinary *b)
{
    return memcmp(a->build_id, b->build_id, sizeof a->build_id) == 0;
}

static const char *name_of(const CountedBinary *binary, Arena *arena)
{
    return printable(arena,
                     arena_string(arena, binary->name, strnlen(binary->name, sizeof binary->name)));
}

static bool keep_own_shards(ShardVec *shards, const Program *program)
{
    CountedBinary own = counted_binary_of(program);
    size_t kept = 0;
    VEC_EACH (shard, shards)
        if (is_same_build(&(*shard)->binary, &own))
            shards->items[kept++] = *shard;
    shards->count = kept ? kept : shards->count;
    return kept;
}

static void keep_latest_builds(const Source *source, ShardVec *shards, Arena *arena, Job *job)
{
    StringMap latest = {0};
    for (size_t i = 0; i < shards->count; i++) {
        const CountedBinary *binary = &shards->items[i]->binary;
        *string_map_slot(arena, &latest, binary->name, sizeof binary->name) = (uint32_t)i;
    }
    ShardVec kept = {0};
    const CountedBinary *dropped = NULL;
    VEC_EACH (shard, shards) {
        const CountedBinary *binary = &(*shard)->binary;
        uint32_t index = string_map_get(&latest, binary->name, sizeof binary->name);
        if (is_same_build(binary, &shards->items[index]->binary))
            VEC_PUSH(arena, &kept, *shard);
        else
            dropped = binary;
    }
    if (dropped)
        job_warn(job, "%s also has counts from an earlier build of %s, which are left out",
                 source->path, name_of(dropped, arena));
    *shards = kept;
}

static bool read_shards(const Source *source, const ShardVec *shards, NamedProfile *profile,
                        Job *job)
{
    Arena *scratch = job_new_arena(job);
    uint64_t lost = 0;
    VEC_EACH (shard, shards) {
        const CountedBinary *binary = &(*shard)->binary;
        if (!counter_shard_read(*shard, profile, scratch)
            || binary->build_id_size > sizeof binary->build_id)
            return fail_damaged(source, job);
        if (binary->build_id_size)
            named_add_build_id(profile, text_of_id((Bytes){binary->build_id, binary->build_id_size},
                                                   profile->arena));
        lost = saturating_add(lost, (*shard)->lost);
        arena_destroy(scratch);
    }
    if (lost)
        job_warn(job, "%s lacks the targets of %" PRIu64 " indirect calls, for want of room",
                 source->path, lost);
    return true;
}

static bool read_file(const Source *source, const Program *program, NamedProfile *profile, Job *job)
{
    View *view = ARENA_NEW(job->arena, View, 1);
    view->bytes = source->bytes;
    job_defer(job, close_view, view);
    ShardVec shards = {0};
    bool is_read = open_shards(source, view, &shards, profile->arena, job);
    if (is_read && !(program && keep_own_shards(&shards, program)))
        keep_latest_builds(source, &shards, profile->arena, job);
    is_read = is_read && read_shards(source, &shards, profile, job);
    close_view(view);
    return is_read;
}

bool counter_file_read(const Source *source, NamedProfile *profile, Job *job)
{
    return read_file(source, NULL, profile, job);
}

bool counter_file_load(const Source *source, Loader *loader, Job *job)
{
    NamedProfile named = {.arena = job_new_arena(job)};
    if (!read_file(source, loader->program, &named, job))
        return false;
    profile_bind(&named, loader, job);
    arena_destroy(named.arena);
    return true;
}

bool counter_file_list(const Source *source, CountedBinaryVec *binaries, Job *job)
{
    View *view = ARENA_NEW(job->arena, View, 1);
    view->bytes = source->bytes;
    job_defer(job, close_view, view);
    ShardVec shards = {0};
    IntMap seen = {0};
    bool is_read = open_shards(source, view, &shards, job->arena, job);
    VEC_EACH (shard, &shards) {
        uint32_t *index = int_map_slot(job->arena, &seen,
                                       hash_bytes(&(*shard)->binary, sizeof(CountedBinary), 0));
        if (*index == NO_INDEX)
            VEC_PUSH(job->arena, binaries, (*shard)->binary);
        *index = 0;
    }
    close_view(view);
    return is_read;
}
