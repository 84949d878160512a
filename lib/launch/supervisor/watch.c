/* Watches what a process does with the code of the files that are replaced. Code that it makes
 * writable may be patched, and code that it maps a second time runs at another distance from
 * everything else. Neither can be moved, so rivet is told. */
#include "launch/supervisor/supervisor.h"

#include "launch/supervisor/inspect.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/* On btrfs and overlayfs, /proc gives another device than stat does, so the name may serve. */
static bool maps_version(const FileMapping *mapping, const KnownFile *file, FileVersion version)
{
    return mapping->inode == version.inode
           && (mapping->device == version.device
               || file_name_hash(mapping->name) == file->name_hash);
}

/* A program's old code is mapped from the original, and a library's from the stand-in. */
static bool maps_file(const FileMapping *mapping, const KnownFile *file)
{
    return file->state == KNOWN_REPLACED
           && (maps_version(mapping, file, file->version)
               || maps_version(mapping, file, file->stand_in));
}

static const KnownFile *file_of_mapping(const Supervisor *supervisor, const FileMapping *mapping)
{
    for (size_t i = supervisor->file_count; i--;)
        if (maps_file(mapping, &supervisor->files[i]))
            return &supervisor->files[i];
    return NULL;
}

typedef struct {
    Supervisor *supervisor;
    Tracee *tracee;
    Range range;
    uint64_t growth;   /* of the mapping at its end, by mremap */
    bool changes_code; /* the code in the range may be patched, or is moved */
    bool makes_code;   /* what is not executable in it becomes so */
    Range gap;         /* around it, without replaced files; it ends at 0 if there is none */
} ProtectionChange;

/* The kernel does not write another process's memory atomically, so a thread could run half a
 * patch. One that sleeps is left alone, since waking it would cut its call short. It could still
 * wake by itself and reach a patch in the instant of its writing. */
static void stop_running_threads(const Supervisor *supervisor, pid_t thread)
{
    pid_t process = inspect_process(thread);
    for (size_t i = 0; i < supervisor->tracee_count; i++) {
        pid_t other = supervisor->tracees[i].id;
        if (!other || other == thread || (tgkill(process, other, 0) && errno != EPERM))
            continue;
        char state[32];
        inspect_field(other, "status", "State:", state, sizeof state);
        if (strstr(state, "running"))
            ptrace(PTRACE_INTERRUPT, other, NULL, NULL);
    }
}

static void report_writable(const ProtectionChange *change, Notice *notice)
{
    stop_running_threads(change->supervisor, change->tracee->id);
    change->supervisor->restorations++;
    int memory = inspect_open(change->tracee->id, "mem", O_RDWR);
    notice_send(change->supervisor, notice, memory);
    change->tracee->awaited_answers++;
    if (memory >= 0)
        close(memory);
}

static void report_if_changed(const FileMapping *mapping, void *context)
{
    ProtectionChange *change = context;
    const KnownFile *file = file_of_mapping(change->supervisor, mapping);
    if (!file)
        return;
    Range mapped = mapping->addresses;
    if (mapped.end <= change->range.start) {
        change->gap.start = mapped.end;
        return;
    }
    if (mapped.start >= change->range.end) {
        change->gap.end = MIN(change->gap.end, mapped.start);
        return;
    }
    change->gap.end = 0;
    uint64_t start = MAX(mapped.start, change->range.start);
    uint64_t end = MIN(mapped.end, change->range.end), shift = mapping->offset - mapped.start;
    Range offsets = {start + shift, end + shift + change->growth};
    /* A program may take the right to execute away first. */
    bool is_changed =
        change->changes_code && (mapping->is_executable || ranges_overlap(offsets, file->code));
    Notice notice = {is_changed ? NOTICE_MADE_WRITABLE : NOTICE_MAPPED_AGAIN,
                     change->tracee->id,
                     .ticket = file->ticket,
                     .offsets = offsets,
                     .address = start,
                     .may_be_data = !mapping->is_executable && !change->makes_code};
    if (is_changed)
        report_writable(change, &notice);
    else if (!mapping->is_executable && change->makes_code)
        notice_send(change->supervisor, &notice, -1);
}

/* Allocators and compilers make such calls all the time, and the list of mappings is slow to read.
 */
static bool is_in_known_gap(const Supervisor *supervisor, Tracee *tracee, Range range)
{
    if (tracee->generation != supervisor->generation)
        memset(tracee->gaps, 0, sizeof tracee->gaps);
    tracee->generation = supervisor->generation;
    for (size_t i = 0; i < REMEMBERED_GAPS; i++)
        if (range.start >= tracee->gaps[i].start && range.end <= tracee->gaps[i].end)
            return true;
    return false;
}

static uint64_t whole_pages(uint64_t size)
{
    return align_up(size, (uint64_t)sysconf(_SC_PAGESIZE));
}

/* Signals may make a thread repeat its call many times. If each repetition restored the code anew,
 * it might never get through. */
static bool was_just_answered(const Supervisor *supervisor, const Tracee *tracee,
                              const struct seccomp_notif *call)
{
    const struct seccomp_data *last = &tracee->call.data;
    if (tracee->awaited_answers || tracee->generation != supervisor->generation)
        return false;
    return last->nr == call->data.nr
           && memcmp(last->args, call->data.args, 3 * sizeof *last->args) == 0;
}

bool watch_protection(Supervisor *supervisor, Tracee *tracee, const struct seccomp_notif *call)
{
    uint64_t start = call->data.args[0];
    Range range = {start, start + whole_pages(call->data.args[1])};
    if (range.end <= range.start || was_just_answered(supervisor, tracee, call)
        || is_in_known_gap(supervisor, tracee, range))
        return true;
    bool moves = call->data.nr == SYS_mremap;
    ProtectionChange change = {
        supervisor,
        tracee,
        range,
        .growth =
            moves ? whole_pages(MAX(call->data.args[1], call->data.args[2])) - (range.end - start)
                  : 0,
        .changes_code = moves || call->data.nr == SYS_mmap || call->data.args[2] & PROT_WRITE,
        .makes_code = !moves && call->data.args[2] & PROT_EXEC,
        .gap = {0, UINT64_MAX}};
    /* Most calls that do not ask for execution are for data, and are not worth a warning. */
    if (!inspect_mappings(tracee->id, report_if_changed, &change)) {
        if (change.makes_code)
            notice_if_hidden(supervisor, tracee);
        return true;
    }
    if (change.gap.end)
        tracee->gaps[tracee->next_gap++ % REMEMBERED_GAPS] = change.gap;
    tracee->call = *call;
    return !tracee->awaited_answers;
}

typedef struct {
    const KnownFile *file;
    bool is_found;
} MappingSearch;

static void look_for_file(const FileMapping *mapping, void *context)
{
    MappingSearch *search = context;
    search->is_found |= mapping->is_executable && maps_file(mapping, search->file);
}

static bool has_loaded(pid_t thread, const KnownFile *file)
{
    MappingSearch search = {file, false};
    inspect_mappings(thread, look_for_file, &search);
    return search.is_found;
}

static bool is_elf_file(int descriptor)
{
    char magic[SELFMAG];
    int file = descriptor_reopen(descriptor, O_RDONLY | O_NONBLOCK);
    if (file < 0)
        return false;
    bool is_elf = read(file, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(file);
    return is_elf;
}

static void report_unknown_loader(Supervisor *supervisor, pid_t thread, int descriptor)
{
    if (!is_elf_file(descriptor))
        return;
    Notice notice = {NOTICE_UNKNOWN_LOADER, .thread = thread};
    descriptor_path(descriptor, notice.path, sizeof notice.path);
    notice_send(supervisor, &notice, -1);
}

static void report_second_mapping(Supervisor *supervisor, const KnownFile *file, pid_t thread,
                                  Range offsets)
{
    Notice notice = {NOTICE_MAPPED_AGAIN, thread, .ticket = file->ticket, .offsets = offsets};
    notice_send(supervisor, &notice, -1);
}

void watch_earlier_mappings(Supervisor *supervisor, const KnownFile *file)
{
    /* A loader of the program's own, such as Valgrind, maps all the code, and in its place. */
    Range mapped = file->mapped_unloaded;
    bool is_partial = mapped.start > file->code.start || mapped.end < file->code.end;
    if (mapped.end && (is_partial || file->was_mapped_anywhere))
        report_second_mapping(supervisor, file, getpid(), mapped);
}

/* The process has not loaded the file, but it may do so later. */
static void note_unloaded_mapping(Supervisor *supervisor, KnownFile *file, Range offsets,
                                  bool is_fixed)
{
    bool is_replaced = file->state == KNOWN_REPLACED;
    Range known = !is_replaced && file->mapped_unloaded.end ? file->mapped_unloaded : offsets;
    file->mapped_unloaded = (Range){MIN(known.start, offsets.start), MAX(known.end, offsets.end)};
    file->was_mapped_anywhere |= !is_fixed && offsets.start;
    if (is_replaced)
        watch_earlier_mappings(supervisor, file);
}

/* The descriptors that the supervisor gives are marked, and one that was opened by a path is not.
 */
static bool was_given(pid_t thread, int descriptor)
{
    return inspect_descriptor_flags(thread, descriptor) & MARK_OF_GIVEN;
}

bool watch_mapping(Supervisor *supervisor, Tracee *tracee, const struct seccomp_notif *call)
{
    struct stat status;
    int number = (int)call->data.args[4];
    int descriptor = number < 0 ? -1 : inspect_descriptor(tracee->id, number, &status);
    if (descriptor < 0)
        return true;
    const KnownFile *stood_in_for = file_find_by_stand_in(supervisor, &status);
    const KnownFile *file = stood_in_for ? stood_in_for : file_find(supervisor, &status);
    bool is_replaced = file && file->state == KNOWN_REPLACED;
    supervisor->generation += is_replaced;
    bool was_opened = !(stood_in_for && was_given(tracee->id, number));
    /* What is mapped as data is seen again if it is made executable. */
    bool maps_code = was_opened && call->data.args[2] & PROT_EXEC;
    bool is_fixed = call->data.args[3] & MAP_FIXED;
    bool is_again =
        was_opened && is_replaced && (maps_code || is_fixed) && has_loaded(tracee->id, file);
    Range offsets = {call->data.args[5], call->data.args[5] + whole_pages(call->data.args[1])};
    if (maps_code && is_again) {
        report_second_mapping(supervisor, file, tracee->id, offsets);
        /* The stand-in's jumps to its new code would lead nowhere from the new place. */
        if (stood_in_for)
            call_exchange(supervisor, call->id, file->descriptors[PASSED_ORIGINAL], number);
    } else if (maps_code && S_ISREG(status.st_mode)) {
        KnownFile *known = stood_in_for ? NULL : file_add(supervisor, &status);
        if (known)
            note_unloaded_mapping(supervisor, known, offsets, is_fixed);
        if (!file || is_replaced)
            report_unknown_loader(supervisor, tracee->id, descriptor);
    }
    close(descriptor);
    /* In the place of the code that runs, it is a way to make that writable. */
    return !(is_again && is_fixed) || watch_protection(supervisor, tracee, call);
}
