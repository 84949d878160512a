/* Counted code is slower than the original, often several times, and code that cannot be counted is
 * not. So plain shares of the ticks would flatter the code that moves. The ticks that counting
 * costs are therefore left out: those in the runtime, and those in the code that was added to the
 * copies.
 *
 * A timer stops a thread once its slow instruction is done, so a tick shows the instruction after
 * the one that took the time. A tick is thus taken to be of the byte before its address. */
#include "commands/training/stand_in_time.h"

#include "commands/profile_input.h"
#include "commands/profiles/output.h"
#include "commands/training.h"
#include "formats/findings.h"
#include "formats/original.h"
#include "profile/gather.h"
#include "support/sort.h"
#include "support/text.h"

void stand_in_keep_map(StandIn *stand_in, const Code *code, Arena *arena)
{
    const AddressMap *map = &code->map;
    stand_in->added_code =
        bitmap_create(arena, (Range){code->address, code->address + code->bytes.size});
    for (const Span *span = map->spans; span < map->spans + map->span_count; span++)
        if (span->kind == SPAN_ADDED || span->kind == SPAN_JUMP)
            bitmap_add_range(&stand_in->added_code,
                             (Range){span->new_address.value, span_end(span)});
    VEC_APPEND(arena, &stand_in->fragments, map->fragments, map->fragment_count);
}

/* A path may differ by a hard link or a new root, and a device by btrfs or overlayfs. */
static bool is_file(const TickedFile *ticked, const struct stat *status, const char *path)
{
    return ticked->inode == status->st_ino
           && (ticked->device == status->st_dev
               || strcmp(base_name(ticked->path), base_name(path)) == 0);
}

typedef struct {
    StandIn *stand_in;
    TrainedFile *file;
    TickedFileVec *ticked;
    Arena *arena; /* outlasts the step */
} TickTaking;

static void take_sample(const TickTaking *taking, const Image *original, Sample sample)
{
    StandIn *stand_in = taking->stand_in;
    const Fragment *fragments = stand_in->fragments.items;
    size_t at = LOWER_BOUND(fragments, stand_in->fragments.count, range.end, sample.address + 1);
    bool is_in_copy =
        at < stand_in->fragments.count && range_contains(fragments[at].range, sample.address);
    if (is_in_copy ? bitmap_has(&stand_in->added_code, sample.address - 1)
                   : !range_contains(original->loaded, sample.address))
        return;
    VEC_PUSH(taking->arena, is_in_copy ? &stand_in->copy_ticks : &stand_in->old_ticks,
             (Sample){is_in_copy ? fragments[at].old.start : sample.address, sample.count});
    taking->file->ticks += sample.count;
}

static bool take_ticks(Job *job, const void *argument)
{
    const TickTaking *taking = argument;
    const TrainedFile *file = taking->file;
    Image original, instrumented;
    struct stat status;
    if (!image_open(file->input, &original, job)
        || !image_open(taking->stand_in->path, &instrumented, job)
        || stat(taking->stand_in->path, &status))
        return false;
    VEC_EACH (ticked, taking->ticked) {
        bool is_stand_in = is_file(ticked, &status, file->path);
        if (!ticked->ticks || !(is_stand_in || is_file(ticked, &file->status, file->path)))
            continue;
        VEC_EACH (sample, &ticked->samples) {
            uint64_t address;
            if (image_code_address(is_stand_in ? &instrumented : &original, sample->address,
                                   &address))
                take_sample(taking, &original, (Sample){address, sample->count});
        }
        ticked->ticks = 0;
    }
    return true;
}

void stand_in_take_ticks(StandIn *stand_in, TrainedFile *file, TickedFileVec *ticked, Job *job)
{
    step_try(take_ticks, &(TickTaking){stand_in, file, ticked, job->arena}, job);
}

static void name_ticks(const Program *program, const Names *names, Sample ticks, TimeKind kind,
                       TimeTable *table, Arena *arena)
{
    uint32_t function = program_function_at(program, ticks.address);
    const char *name = function == NO_INDEX ? "" : names_of_function(names, function, arena);
    time_add(table, function == NO_INDEX ? TIME_UNDESCRIBED : kind, text_bytes(name), ticks.count,
             arena);
}

typedef struct {
    const char *debug_file, *output;
    const StandIn *stand_in;
    const TimeTable *elsewhere;
    const TrainedFile *file;
} TimeWriting;

static bool load_counts(const Source *source, Arena *arena, void *loader, Job *job)
{
    return profile_load_source(source, arena, loader, job);
}

static bool write_time(Job *job, const void *argument)
{
    const TimeWriting *writing = argument;
    const Program *program = program_open_original(writing->file->input, writing->debug_file, job);
    if (!program)
        return false;
    Profile counted = {0};
    const Names *names = names_create(program, job);
    Loader loader = {program, &(ProfileRequest){0}, names, &counted, .findings = &(Findings){0}};
    if (!sources_visit((RivetStrings){&writing->file->profile, 1}, load_counts, &loader, job))
        return false;
    NamedProfile named = {.arena = job->arena};
    VEC_EACH (ticks, &writing->stand_in->copy_ticks)
        name_ticks(program, names, *ticks, TIME_MOVABLE, &named.time, job->arena);
    VEC_EACH (ticks, &writing->stand_in->old_ticks)
        name_ticks(program, names, *ticks, TIME_FIXED, &named.time, job->arena);
    time_add(&named.time, TIME_COVERAGE, (Bytes){0}, profile_weight(&counted), job->arena);
    time_append(&named.time, writing->elsewhere, job->arena);
    named_tidy(&named);
    return profile_write(&named, RIVET_FORMAT_RIVET, "", writing->output, "output", job);
}

/* The time goes in a file of its own, so that the optimiser reads the same counts whether or not
 * the time is known. */
void stand_in_write_time(const RivetAutoOptions *options, const StandIn *stand_in,
                         const TimeTable *elsewhere, TrainedFile *file, Job *job)
{
    TimeWriting writing = {options->optimize->debug_file,
                           arena_format(job->arena, "%s.time", stand_in->path), stand_in, elsewhere,
                           file};
    file->time_profile = step_try(write_time, &writing, job) ? NULL : writing.output;
}
