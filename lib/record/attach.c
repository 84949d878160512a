#include "record/attach.h"

#include "record/mapped_file.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

static void put_name(uint32_t pid, uint32_t thread, Buffer *out)
{
    const char *path = arena_format(out->arena, "/proc/%u/task/%u/comm", pid, thread);
    Bytes name = text_trim(read_kernel_file(path, out->arena));
    struct {
        struct perf_event_header header;
        uint32_t pid, thread;
    } start = {{.type = PERF_RECORD_COMM}, pid, thread};
    event_put_record(out, (Bytes){(const uint8_t *)&start, sizeof start},
                     arena_string(out->arena, (const char *)name.data, name.size),
                     (RecordTrailer){pid, thread, 0});
}

/* The line is "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". */
static void put_mapping(uint32_t pid, Bytes line, Buffer *out)
{
    /* Room for the longest path, and for the fields before it. */
    enum { MAX_LINE = 8192 };
    char *at = arena_string(out->arena, (const char *)line.data, MIN(line.size, MAX_LINE));
    MappingStart mapping = {
        .header = {.type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER}, pid, pid};
    mapping.start = strtoull(at, &at, 16);
    mapping.size = strtoull(at + 1, &at, 16) - mapping.start;
    const char *rights = at + 1;
    if (rights[2] != 'x')
        return;
    mapping.protection =
        PROT_EXEC | (rights[0] == 'r' ? PROT_READ : 0) | (rights[1] == 'w' ? PROT_WRITE : 0);
    mapping.flags = rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    mapping.offset = strtoull(rights + 4, &at, 16);
    mapping.major = (uint32_t)strtoul(at, &at, 16);
    mapping.minor = (uint32_t)strtoul(at + 1, &at, 16);
    mapping.inode = strtoull(at, &at, 10);
    const char *path = at + strspn(at, " ");
    mapping_put(mapping, *path ? path : "//anon", (RecordTrailer){pid, pid, 0}, &(LastFolder){0},
                out);
}

static void describe(const LiveProcess *process, Buffer *out)
{
    Bytes maps = {0};
    VEC_EACH (thread, &process->threads) {
        put_name(process->pid, *thread, out);
        /* A first thread that has ended before the others shows none. */
        if (!maps.size)
            maps = read_kernel_file(
                arena_format(out->arena, "/proc/%u/task/%u/maps", process->pid, *thread),
                out->arena);
    }
    for (Bytes line; text_next_line(&maps, &line);)
        put_mapping(process->pid, line, out);
}

static int follow(const LiveProcess *process, const TickEvent *event, RingSet *rings, Job *job)
{
    VEC_EACH (thread, &process->threads) {
        int error = rings_follow(rings, &event->attr, (pid_t)*thread, job->arena);
        if (error && error != ESRCH)
            return error;
    }
    return 0;
}

/* The first records have time 0, so that they come before all that the kernel reports. */
static void write_if_changed(const LiveProcess *process, uint64_t time, Attachment *attachment,
                             Arena *scratch, Job *job)
{
    Buffer records = {.arena = scratch};
    describe(process, &records);
    uint32_t digest = (uint32_t)hash_bytes(records.data, records.size, 0);
    uint32_t *last = int_map_slot(job->arena, &attachment->described, process->pid);
    if (*last == digest)
        return;
    *last = digest;
    for (size_t end = 0; end < records.size;) {
        end += load_le(records.data + end + offsetof(struct perf_event_header, size), 2);
        store_le(records.data + end - sizeof time, sizeof time, time);
    }
    perf_writer_append(attachment->writer, buffer_bytes(&records));
}

bool attach_to_processes(LiveProcessVec processes, Attachment *attachment, Arena *scratch, Job *job)
{
    bool is_first = !attachment->count++;
    uint64_t time = is_first ? 0 : monotonic_nanoseconds();
    VEC_EACH (process, &processes) {
        int error = follow(process, attachment->event, attachment->rings, job);
        if (!error)
            continue;
        bool is_refusal = error == EACCES || error == EPERM;
        if (is_refusal)
            *int_map_slot(job->arena, &attachment->refused, process->pid) = 0;
        bool is_needed = process->is_named || attachment->refused.count == processes.count;
        if (!is_refusal || (is_first && is_needed))
            return event_fail(error, arena_format(job->arena, "process %u", process->pid), job);
    }
    VEC_EACH (process, &processes)
        write_if_changed(process, time, attachment, scratch, job);
    return true;
}
