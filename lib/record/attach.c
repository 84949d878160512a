#include "record/attach.h"

#include "record/mapped_file.h"
#include "record/preemption.h"
#include "support/hash.h"
#include "support/sort.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uint64_t parent;
    uint32_t pid;
} Parentage;

typedef struct {
    uint32_t pid;
    IndexVec threads;
} FamilyMember;

typedef VEC(FamilyMember) Family;

/* Empty if the process has gone. */
static Bytes read_proc_file(const char *path, Arena *arena)
{
    enum { STEP = 1024 };
    Buffer text = {.arena = arena};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return text_bytes("");
    for (ssize_t count = 1; count > 0;) {
        count = read(descriptor, buffer_extend(&text, STEP), STEP);
        text.size -= STEP - (size_t)MAX(count, 0);
    }
    close(descriptor);
    return text_bytes(buffer_text(&text));
}

static IndexVec numbered_entries(const char *path, Arena *arena)
{
    IndexVec numbers = {0};
    DIR *folder = opendir(path);
    uint64_t number;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_decimal(text_bytes(entry->d_name), &number))
            VEC_PUSH(arena, &numbers, (uint32_t)number);
    if (folder)
        closedir(folder);
    return numbers;
}

/* The line is "PID (NAME) STATE PARENT ...", and the name may hold anything. */
static uint64_t parent_of(uint32_t pid, Arena *arena)
{
    Bytes line = read_proc_file(arena_format(arena, "/proc/%u/stat", pid), arena);
    const char *name_end = strrchr((const char *)line.data, ')');
    Bytes rest = text_bytes(name_end ? name_end + 1 : "");
    uint64_t parent;
    text_next_word(&rest);
    return text_decimal(text_next_word(&rest), &parent) ? parent : 0;
}

/* All are listed before any is followed: what starts after that is followed by inheritance, and
 * must not be followed twice. */
static Family find_family(uint32_t root, Arena *arena)
{
    IndexVec pids = numbered_entries("/proc", arena);
    VEC(Parentage) all = {0};
    VEC_EACH (pid, &pids)
        if (*pid != root && *pid != (uint32_t)getpid())
            VEC_PUSH(arena, &all, (Parentage){parent_of(*pid, arena), *pid});
    SORT_BY(arena, all.items, all.count, parent);
    Family family = {0};
    VEC_PUSH(arena, &family, (FamilyMember){.pid = root});
    for (size_t i = 0; i < family.count; i++) {
        uint32_t pid = family.items[i].pid;
        family.items[i].threads =
            numbered_entries(arena_format(arena, "/proc/%u/task", pid), arena);
        for (size_t at = LOWER_BOUND(all.items, all.count, parent, pid);
             at < all.count && all.items[at].parent == pid; at++)
            VEC_PUSH(arena, &family, (FamilyMember){.pid = all.items[at].pid});
    }
    return family;
}

static void put_record(Buffer *out, Bytes start, const char *name, RecordTrailer trailer)
{
    size_t at = out->size;
    buffer_append(out, start.data, start.size);
    buffer_append(out, name, strlen(name) + 1);
    buffer_align(out, sizeof(uint64_t), 0);
    buffer_append(out, &trailer, sizeof trailer);
    store_le(out->data + at + offsetof(struct perf_event_header, size), 2, out->size - at);
}

static void put_name(uint32_t pid, uint32_t thread, Buffer *out)
{
    const char *path = arena_format(out->arena, "/proc/%u/task/%u/comm", pid, thread);
    Bytes name = text_trim(read_proc_file(path, out->arena));
    struct {
        struct perf_event_header header;
        uint32_t pid, thread;
    } start = {{.type = PERF_RECORD_COMM}, pid, thread};
    put_record(out, (Bytes){(const uint8_t *)&start, sizeof start},
               arena_string(out->arena, (const char *)name.data, name.size),
               (RecordTrailer){pid, thread, 0});
}

/* The line is "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". */
static void put_mapping(uint32_t pid, Bytes line, Buffer *out)
{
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
    mapping_add_build_id(&mapping, path);
    put_record(out, (Bytes){(const uint8_t *)&mapping, sizeof mapping}, *path ? path : "//anon",
               (RecordTrailer){pid, pid, 0});
}

static void describe(const FamilyMember *member, Buffer *out)
{
    Bytes maps = {0};
    VEC_EACH (thread, &member->threads) {
        put_name(member->pid, *thread, out);
        /* A first thread that has ended before the others shows none. */
        if (!maps.size)
            maps = read_proc_file(
                arena_format(out->arena, "/proc/%u/task/%u/maps", member->pid, *thread),
                out->arena);
    }
    for (Bytes line; text_next_line(&maps, &line);)
        put_mapping(member->pid, line, out);
}

static int follow(const FamilyMember *member, const TickEvent *event, RingSet *rings, Job *job)
{
    VEC_EACH (thread, &member->threads) {
        int error = rings_follow(rings, &event->attr, (pid_t)*thread, job->arena);
        if (error && error != ESRCH)
            return error;
    }
    return 0;
}

/* The first records have time 0, so that they come before all that the kernel reports. */
static void write_if_changed(const FamilyMember *member, uint64_t time, Attachment *attachment,
                             Job *job)
{
    Buffer records = {.arena = attachment->scratch};
    describe(member, &records);
    uint32_t digest = (uint32_t)hash_bytes(records.data, records.size, 0);
    uint32_t *last = int_map_slot(job->arena, &attachment->described, member->pid);
    if (*last == digest)
        return;
    *last = digest;
    for (size_t end = 0; end < records.size;) {
        end += load_le(records.data + end + offsetof(struct perf_event_header, size), 2);
        store_le(records.data + end - sizeof time, sizeof time, time);
    }
    perf_writer_append(attachment->writer, buffer_bytes(&records));
}

bool attach_to_family(pid_t pid, Attachment *attachment, Job *job)
{
    bool is_first = !attachment->count++;
    uint64_t time = is_first ? 0 : monotonic_nanoseconds();
    arena_reset(attachment->scratch);
    Family family = find_family((uint32_t)pid, attachment->scratch);
    size_t refused = 0;
    VEC_EACH (member, &family) {
        int error = follow(member, attachment->event, attachment->rings, job);
        if (error && ((is_first && member == family.items) || (error != EACCES && error != EPERM)))
            return event_fail(error, arena_format(job->arena, "process %u", member->pid), job);
        refused += error != 0;
    }
    VEC_EACH (member, &family)
        write_if_changed(member, time, attachment, job);
    if (refused && is_first)
        job_warn(job,
                 "%zu descendants of process %d are left out, for lack of permission\n"
                 "record as root to include them",
                 refused, (int)pid);
    return true;
}
