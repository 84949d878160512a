#include "commands/training/watched_code.h"

#include "commands/profile_input.h"
#include "commands/profiles/output.h"
#include "commands/training.h"
#include "formats/findings.h"
#include "formats/original.h"
#include "instrument/instrumentation.h"
#include "match/bind.h"

#include <errno.h>
#include <unistd.h>

static void add_watched(StandIn *stand_in, const Notice *notice, Arena *arena)
{
    VEC_EACH (known, &stand_in->watched)
        if (known->start <= notice->offsets.start && notice->offsets.end <= known->end)
            return;
    VEC_PUSH(arena, &stand_in->watched, notice->offsets);
}

/* The addresses of the code that a segment has among some offsets; empty if it has none. */
static Range code_among(const Elf64_Phdr *segment, Range offsets)
{
    uint64_t start = MAX(offsets.start, segment->p_offset);
    uint64_t end = MIN(offsets.end, segment->p_offset + segment->p_filesz);
    uint64_t shift = segment->p_vaddr - segment->p_offset;
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end)
        return (Range){0};
    return (Range){start + shift, end + shift};
}

typedef struct {
    const char *input;
    const StandIn *stand_in;
    const Notice *notice;
    int memory;
    bool *is_loaded_code;
    Image original, instrumented;
    uint64_t bias;
} Restoration;

/* Writes only where the process still has the stand-in's bytes: it may have patched them itself. */
static bool change(const Restoration *restoration, uint64_t address, const uint8_t *to, size_t size,
                   Job *job)
{
    Bytes expected = image_bytes_from(&restoration->instrumented, address);
    uint8_t *present = ARENA_NEW(job->arena, uint8_t, size);
    off_t place = (off_t)(address + restoration->bias);
    if (pread(restoration->memory, present, size, place) != (ssize_t)size)
        return false;
    if (expected.size < size || memcmp(present, expected.data, size) != 0)
        return true;
    return pwrite(restoration->memory, to, size, place) == (ssize_t)size;
}

/* The length of the patch that starts at the first byte. It must be undone in one write, but some
 * of its bytes may equal the old ones by chance. So changed bytes that lie within a word of each
 * other count as one patch. */
static size_t length_of_patch(const uint8_t *old, const uint8_t *patched, size_t size)
{
    enum { LONGEST_PATCH = 8 };
    size_t end = 1;
    for (size_t at = 1; at < size && at < end + LONGEST_PATCH; at++)
        end = old[at] != patched[at] ? at + 1 : end;
    return end;
}

static bool restore_bytes(const Restoration *restoration, Range range, Job *job)
{
    Bytes old = image_bytes_from(&restoration->original, range.start);
    Bytes patched = image_bytes_from(&restoration->instrumented, range.start);
    size_t size = MIN(range.end - range.start, MIN(old.size, patched.size));
    for (size_t at = 0; at < size; at++) {
        if (old.data[at] == patched.data[at])
            continue;
        size_t length = length_of_patch(old.data + at, patched.data + at, size - at);
        if (!change(restoration, range.start + at, old.data + at, length, job))
            return false;
        at += length - 1;
    }
    return true;
}

static bool restore_function(const Restoration *restoration, const CountedCopy *copy, Job *job)
{
    VEC_EACH (range, &copy->old)
        if (!restore_bytes(restoration, *range, job))
            return false;
    return !copy->call_slot
           || change(restoration, copy->call_slot, copy->jump, copy->jump_size, job);
}

static bool has_bytes_in(const CountedCopy *copy, Range code)
{
    VEC_EACH (range, &copy->old)
        if (ranges_overlap(*range, code))
            return true;
    return false;
}

/* The mapping may be a second one, and anything may lie beside that. Only the loaded stand-in has
 * the records of its own functions in their place. */
static bool is_loaded_at_bias(const Restoration *restoration)
{
    uint8_t present[4096];
    const Section *own = image_section_named(&restoration->instrumented, RECORDS_SECTION);
    size_t size = MIN(own->bytes.size, sizeof present);
    ssize_t size_read = pread(restoration->memory, present, size,
                              (off_t)(own->header->sh_addr + restoration->bias));
    return size_read == (ssize_t)size && memcmp(present, own->bytes.data, size) == 0;
}

static bool restore(Job *job, const void *argument)
{
    Restoration restoration = *(const Restoration *)argument;
    const Notice *notice = restoration.notice;
    if (!image_open(restoration.input, &restoration.original, job)
        || !image_open(restoration.stand_in->path, &restoration.instrumented, job))
        return false;
    char text[128];
    for (size_t i = 0; i < restoration.original.segment_count; i++) {
        const Elf64_Phdr *segment = &restoration.original.segments[i];
        Range code = code_among(segment, notice->offsets);
        restoration.bias =
            notice->address - notice->offsets.start + segment->p_offset - segment->p_vaddr;
        /* Without the process's memory, the first change fails and says why. */
        if (!code.end || (restoration.memory >= 0 && !is_loaded_at_bias(&restoration)))
            continue;
        *restoration.is_loaded_code = true;
        VEC_EACH (copy, &restoration.stand_in->copies)
            if (has_bytes_in(copy, code) && !restore_function(&restoration, copy, job))
                return job_fail(job, "%s", strerror_r(errno, text, sizeof text));
    }
    return true;
}

const char *watched_code_note(const char *input, StandIn *stand_in, const Notice *notice,
                              int memory, Job *job)
{
    bool is_loaded_code = false;
    Restoration restoration = {input, stand_in, notice, memory, .is_loaded_code = &is_loaded_code};
    const char *error =
        notice->kind == NOTICE_MADE_WRITABLE ? step_try(restore, &restoration, job) : NULL;
    if (is_loaded_code || !notice->may_be_data)
        add_watched(stand_in, notice, job->arena);
    return error;
}

typedef struct {
    const char *input, *debug_file, *output;
    const StandIn *stand_in;
} ProfileMarking;

static bool load_counts(const Source *source, Arena *arena, void *loader, Job *job)
{
    return profile_load_source(source, arena, loader, job);
}

static void mark_functions(const Program *program, const StandIn *stand_in, Range code,
                           Profile *profile, Arena *arena)
{
    if (!code.end)
        return;
    size_t count_before = profile->watched.count;
    for (size_t i = 0; i < program->function_count; i++)
        if (ranges_overlap(function_range(&program->functions[i]), code))
            VEC_PUSH(arena, &profile->watched, program->functions[i].address);
    /* A return address leads the program to a function's counted copy instead. */
    VEC_EACH (fragment, &stand_in->fragments)
        if (ranges_overlap(fragment->range, code))
            VEC_PUSH(arena, &profile->watched, fragment->old.start);
    /* A profile names only functions, and must still say that stubs without names were watched. */
    if (profile->watched.count == count_before) {
        size_t nearest =
            MIN(program_function_after(program, code.start), program->function_count - 1);
        VEC_PUSH(arena, &profile->watched, program->functions[nearest].address);
    }
}

static bool write_marked_profile(Job *job, const void *argument)
{
    const ProfileMarking *marking = argument;
    const Program *program = program_open_original(marking->input, marking->debug_file, job);
    Image instrumented;
    if (!program || !image_open(marking->stand_in->path, &instrumented, job))
        return false;
    Profile profile = {0};
    NamedProfile named;
    Loader loader = {program, &(ProfileRequest){0}, names_create(program, job), &profile,
                     .findings = &(Findings){0}};
    VEC_EACH (offsets, &marking->stand_in->watched)
        for (size_t i = 0; i < instrumented.segment_count; i++)
            mark_functions(program, marking->stand_in,
                           code_among(&instrumented.segments[i], *offsets), &profile, job->arena);
    return sources_visit((RivetStrings){&marking->stand_in->counter_file, 1}, load_counts, &loader,
                         job)
           && profile_name(program, loader.names, &profile, true, &named, job)
           && profile_write(&named, RIVET_FORMAT_RIVET, "", marking->output, "output", job);
}

const char *watched_code_add_to_profile(const RivetAutoOptions *options, const StandIn *stand_in,
                                        TrainedFile *file, Job *job)
{
    if (!stand_in->watched.count)
        return NULL;
    file->profile = arena_format(job->arena, "%s.profile", stand_in->path);
    ProfileMarking marking = {file->input, options->optimize->debug_file, file->profile, stand_in};
    return step_try(write_marked_profile, &marking, job);
}
