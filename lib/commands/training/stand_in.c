#include "commands/training/stand_in.h"

#include "commands/training.h"
#include "commands/training/conversion_plan.h"
#include "commands/training/stand_in_time.h"
#include "launch/supervisor/tree_view.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool fail_making(const char *path, Job *job)
{
    char text[128];
    return job_fail(job, "cannot make %s: %s\nset TMPDIR to a writable folder with room", path,
                    strerror_r(errno, text, sizeof text));
}

static void close_tree(void *descriptor)
{
    close(*(int *)descriptor);
}

bool stand_in_folder_make(const char *temporary, StandInFolder *folder, Job *job)
{
    struct statvfs system;
    if (!statvfs(temporary, &system) && system.f_flag & ST_NOEXEC)
        return job_fail(job,
                        "instrumented code cannot run from %s, which is mounted noexec\n"
                        "set TMPDIR to another folder",
                        temporary);
    const char *path = arena_format(job->arena, "%s/stand-ins", temporary);
    *folder = (StandInFolder){path, .tree = arena_format(job->arena, "%s/tree", path)};
    int *descriptor = ARENA_NEW(job->arena, int, 1);
    if (mkdir(path, S_IRWXU) || mkdir(folder->tree, S_IRWXU)
        || (*descriptor = tree_view_open(folder->tree)) < 0)
        return fail_making(folder->tree, job);
    job_defer(job, close_tree, descriptor);
    folder->tree_descriptor = *descriptor;
    return true;
}

bool stand_in_folder_is_at_fault(const StandInFolder *folder, const char *error)
{
    return starts_with(error, "cannot ") && strstr(error, folder->path);
}

typedef struct {
    const RivetAutoOptions *options;
    const TrainedFile *file;
    const char *tree;
    StandIn *stand_in;
    Arena *arena; /* outlasts the step */
} StandInWork;

static Range offsets_of_code(const Image *image)
{
    Range code = {UINT64_MAX, 0};
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            code = (Range){MIN(code.start, segment->p_offset),
                           MAX(code.end, segment->p_offset + segment->p_filesz)};
    }
    return code;
}

static AddressRangeVec old_bytes_of(const Program *program, const Body *body, Arena *arena)
{
    AddressRangeVec ranges = {0};
    for (uint32_t part = body->function; part != NO_INDEX;
         part = program->functions[part].next_part)
        VEC_PUSH(arena, &ranges, function_range(&program->functions[part]));
    for (const JumpTable *table = body->tables; table < body->tables + body->table_count; table++)
        if (table->proved_count)
            VEC_PUSH(arena, &ranges,
                     (Range){table->address,
                             table->address + (uint64_t)table->proved_count * table->entry_size});
    return ranges;
}

static void keep_copies(void *context, const Program *program, const Bodies *bodies,
                        const Code *code)
{
    const StandInWork *work = context;
    stand_in_keep_map(work->stand_in, code, work->arena);
    work->stand_in->replacement.code = offsets_of_code(program->image);
    VEC_EACH (body, &bodies->all) {
        uint32_t function = (*body)->function;
        if (!code->new_entries[function].value)
            continue;
        CountedCopy copy = {old_bytes_of(program, *body, work->arena),
                            .call_slot = code_direct_entry(program, code, function).value};
        Encoding jump = {.address = copy.call_slot,
                         .target = program->functions[function].address,
                         .may_be_indirect = true};
        if (copy.call_slot)
            copy.jump_size = (uint8_t)program->isa->encode(&jump, copy.jump);
        VEC_PUSH(work->arena, &work->stand_in->copies, copy);
    }
}

static bool write_conversion(const StandInWork *work, Job *job)
{
    Image loaded, stand_in;
    return image_open(work->file->path, &loaded, job)
           && image_open(work->stand_in->path, &stand_in, job)
           && write_whole_file(work->stand_in->replacement.paths[PASSED_CONVERSION],
                               conversion_plan(&loaded, &stand_in, job), job);
}

/* An earlier version of the file may have the place. */
static bool link_into_tree(const StandInWork *work, Job *job)
{
    const char *place = arena_format(job->arena, "%s%s", work->tree, work->file->path);
    for (const char *slash = place + strlen(work->tree); (slash = strchr(slash + 1, '/'));)
        mkdir(arena_string(job->arena, place, (size_t)(slash - place)), S_IRWXU);
    unlink(place);
    return !link(work->stand_in->path, place) || fail_making(place, job);
}

static bool make_files(Job *job, const void *argument)
{
    const StandInWork *work = argument;
    const StandIn *stand_in = work->stand_in;
    StandInRequest request = {
        work->options,
        work->file->input,
        stand_in->path,
        stand_in->counter_file,
        {supervision_filter_count(), stand_in->replacement.ticket, keep_copies, (void *)work}};
    return training_instrument(job, &request) && write_conversion(work, job)
           && link_into_tree(work, job)
           && (!mknod(stand_in->counter_file, S_IFREG | S_IRUSR | S_IWUSR, 0)
               || fail_making(stand_in->counter_file, job));
}

/* A ticket cannot be guessed, so a process gets only the counters of what it has loaded. */
static uint64_t new_ticket(size_t number)
{
    uint64_t ticket = 0;
    if (getrandom(&ticket, sizeof ticket, 0) != sizeof ticket)
        ticket = mix64(number);
    return ticket | 1;
}

const char *stand_in_make(const RivetAutoOptions *options, StandInFolder *folder, TrainedFile *file,
                          StandIn *stand_in, Job *job)
{
    const char *path = arena_format(job->arena, "%s/%zu", folder->path, folder->count++);
    const char *counter_file = arena_format(job->arena, "%s.counts", path);
    *stand_in = (StandIn){path, counter_file,
                          .replacement = {new_ticket(folder->count),
                                          {[PASSED_STAND_IN] = folder->tree_descriptor,
                                           [PASSED_ORIGINAL] = AT_FDCWD,
                                           [PASSED_COUNTERS] = AT_FDCWD,
                                           [PASSED_CONVERSION] = AT_FDCWD},
                                          .paths = {[PASSED_STAND_IN] = file->path + 1,
                                                    [PASSED_ORIGINAL] = file->path,
                                                    [PASSED_COUNTERS] = counter_file,
                                                    [PASSED_CONVERSION] = arena_format(
                                                        job->arena, "%s.conversion", path)}}};
    StandInWork work = {options, file, folder->tree, stand_in, job->arena};
    return training_step_during_run(make_files, &work, &file->warnings, job);
}
