#include "record/processes.h"

#include "support/folder.h"
#include "support/map.h"
#include "support/sort.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum { STAT_PARENT = 1, STAT_FLAGS = 6 };

bool proc_is_usable(void)
{
    char link[32];
    ssize_t length = readlink("/proc/self", link, sizeof link);
    uint64_t pid;
    return length > 0 && text_decimal((Bytes){(const uint8_t *)link, (size_t)length}, &pid)
           && pid == (uint64_t)getpid();
}

typedef struct {
    int descriptor;
    Buffer text;
} KernelFile;

static void read_to_end(void *context)
{
    enum { STEP = 1024 };
    KernelFile *file = context;
    for (ssize_t count = 1; count > 0;) {
        count = read(file->descriptor, buffer_extend(&file->text, STEP), STEP);
        file->text.size -= STEP - (size_t)MAX(count, 0);
    }
}

Bytes read_kernel_file(const char *path, Arena *arena)
{
    KernelFile file = {open(path, O_RDONLY | O_CLOEXEC), {.arena = arena}};
    if (file.descriptor < 0)
        return text_bytes("");
    bool is_read = run_recoverably(read_to_end, &file);
    close(file.descriptor);
    if (!is_read)
        give_up();
    return text_bytes(buffer_text(&file.text));
}

/* None if the folder has gone. */
static PathVec subfolders_of(const char *path, Arena *arena)
{
    FolderEntryVec entries;
    PathVec names = {0};
    folder_read(path, &entries, arena);
    VEC_EACH (entry, &entries)
        if (entry->is_folder)
            VEC_PUSH(arena, &names, entry->name);
    return names;
}

static IndexVec numbered_entries(const char *path, Arena *arena)
{
    IndexVec numbers = {0};
    PathVec names = subfolders_of(path, arena);
    uint64_t number;
    VEC_EACH (name, &names)
        if (text_decimal(text_bytes(*name), &number))
            VEC_PUSH(arena, &numbers, (uint32_t)number);
    return numbers;
}

/* The line is "PID (NAME) STATE PARENT ...", and the name may hold anything. */
static bool read_stat_field(uint32_t pid, unsigned index, uint64_t *value)
{
    char path[32], line[512] = "";
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    const char *name_end = read(descriptor, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(descriptor);
    Bytes rest = text_bytes(name_end ? name_end + 1 : "");
    while (index--)
        text_next_word(&rest);
    return text_decimal(text_next_word(&rest), value);
}

bool thread_lives_on(uint32_t thread)
{
    enum { PF_EXITING = 4 };
    uint64_t flags;
    return read_stat_field(thread, STAT_FLAGS, &flags) && !(flags & PF_EXITING);
}

const char *cgroup_find(const char *name, Job *job)
{
    /* Systems that still mount the first version of cgroups have the second under "unified". */
    static const char *const PARENTS[] = {"/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                          "/sys/fs/cgroup/system.slice/",
                                          "/sys/fs/cgroup/unified/system.slice/", ""};
    for (size_t i = 0; name[0] && i < COUNT_OF(PARENTS); i++) {
        const char *folder = arena_format(job->arena, "%s%s", PARENTS[i], name);
        if (access(arena_format(job->arena, "%s/cgroup.procs", folder), R_OK) == 0)
            return folder;
    }
    job_fail(job,
             "there is no cgroup '%s' that can be read\ngive its folder under /sys/fs/cgroup, or "
             "its path as /proc/PID/cgroup shows it",
             name);
    return NULL;
}

typedef struct {
    LiveProcessVec found;
    IntMap seen;
    Arena *arena;
} ProcessSearch;

static void add_process(ProcessSearch *search, uint32_t pid, bool is_named)
{
    /* A cgroup lists a process of another namespace as 0. */
    if (!pid || pid == (uint32_t)getpid() || int_map_get(&search->seen, pid) != NO_INDEX)
        return;
    *int_map_slot(search->arena, &search->seen, pid) = 0;
    IndexVec threads =
        numbered_entries(arena_format(search->arena, "/proc/%u/task", pid), search->arena);
    VEC_PUSH(search->arena, &search->found, (LiveProcess){pid, is_named, threads});
}

static void add_descendants(ProcessSearch *search)
{
    typedef struct {
        uint64_t parent;
        uint32_t pid;
    } Parentage;
    IndexVec pids = numbered_entries("/proc", search->arena);
    VEC(Parentage) all = {0};
    uint64_t parent;
    VEC_EACH (pid, &pids)
        if (read_stat_field(*pid, STAT_PARENT, &parent))
            VEC_PUSH(search->arena, &all, (Parentage){parent, *pid});
    SORT_BY(search->arena, all.items, all.count, parent);
    for (size_t i = 0; i < search->found.count; i++) {
        uint32_t pid = search->found.items[i].pid;
        for (size_t at = LOWER_BOUND(all.items, all.count, parent, pid);
             at < all.count && all.items[at].parent == pid; at++)
            add_process(search, all.items[at].pid, false);
    }
}

static void add_cgroups(ProcessSearch *search, CgroupVec tops)
{
    Arena *arena = search->arena;
    CgroupVec all = {0};
    VEC_APPEND(arena, &all, tops.items, tops.count);
    for (size_t i = 0; i < all.count; i++) {
        const char *folder = all.items[i];
        Bytes members = read_kernel_file(arena_format(arena, "%s/cgroup.procs", folder), arena);
        uint64_t pid;
        for (Bytes line; text_next_line(&members, &line);)
            if (text_decimal(line, &pid))
                add_process(search, (uint32_t)pid, false);
        PathVec children = subfolders_of(folder, arena);
        VEC_EACH (child, &children)
            VEC_PUSH(arena, &all, arena_format(arena, "%s/%s", folder, *child));
    }
}

LiveProcessVec processes_find(IndexVec pids, CgroupVec cgroups, Arena *arena)
{
    ProcessSearch search = {.arena = arena};
    VEC_EACH (pid, &pids)
        add_process(&search, *pid, true);
    if (pids.count)
        add_descendants(&search);
    add_cgroups(&search, cgroups);
    return search.found;
}
