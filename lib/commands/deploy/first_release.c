/* An output names its original's build-id, and rivet 0.1 gave it the original's modification time.
 * If both agree, and the original has not been touched since, that settles it.
 *
 * Otherwise the contents are compared. An output holds all that its original loads, at the same
 * addresses, and differs only in fields that now lead to the new code, and in the tables for the
 * loader and the unwinder. Any other difference is an edit. An edit that lies wholly within such a
 * field goes unseen. Where fields are not whole 32-bit numbers, as on AArch64, only the verifier
 * can tell; it is not asked first, since it is slow, and holds old outputs to rules that most of
 * them do not meet. */
#include "commands/deploy/first_release.h"

#include "commands/deploy/fingerprint.h"
#include "commands/inner_job.h"
#include "elf/address_map.h"
#include "support/text.h"
#include "verify/verify.h"

enum {
    FIELD_SIZE = 4,
    /* An entry of a jump table counts from the start of its table, which is at most this far back.
     */
    MAX_TABLE_SIZE = 1 << 16,
};

typedef struct {
    Image original, output;
    Range new_code;
} FilePair;

static bool leads_to_new_code(const FilePair *pair, const Section *section, size_t offset)
{
    if (!fits_within(offset, FIELD_SIZE, section->bytes.size))
        return false;
    uint64_t address = section->header->sh_addr + offset;
    uint64_t value = load_le(section->bytes.data + offset, FIELD_SIZE);
    uint64_t relative = address + (uint64_t)sign_extend(value, 32);
    if (section_is_code(section))
        return range_contains(pair->new_code, relative + FIELD_SIZE)
               || (pair->output.header->e_type == ET_EXEC && range_contains(pair->new_code, value));
    Range from_table = {pair->new_code.start, pair->new_code.end + MAX_TABLE_SIZE};
    return range_contains(pair->new_code, value)
           || (address % FIELD_SIZE == 0 && range_contains(from_table, relative));
}

/* Whether a changed byte is in a field that now leads to the new code, or is the opcode of the jump
 * that has such a field. */
static bool is_patch(const FilePair *pair, const Section *section, size_t offset)
{
    size_t last = offset + section_is_code(section);
    for (size_t field = offset - MIN(offset, FIELD_SIZE - 1); field <= last; field++)
        if (leads_to_new_code(pair, section, field))
            return true;
    return false;
}

static bool is_written_anew(const Section *section)
{
    Bytes name = text_bytes(section->name);
    switch (section->header->sh_type) {
    case SHT_NOTE:
    case SHT_DYNAMIC:
    case SHT_DYNSYM:
    case SHT_HASH:
    case SHT_GNU_HASH:
    case SHT_GNU_versym:
    case SHT_RELA: return true;
    default:
        return text_starts(name, ".eh_frame") || text_is(name, ".gcc_except_table")
               || text_is(name, ".sframe");
    }
}

static bool has_section(const FilePair *pair, const Section *old)
{
    const Section *new = image_section_named(&pair->output, old->name);
    if (!new || new->bytes.size != old->bytes.size)
        return false;
    for (size_t at = 0; at < old->bytes.size; at++)
        if (old->bytes.data[at] != new->bytes.data[at] && !is_patch(pair, new, at))
            return false;
    return true;
}

/* Whether the byte is in a field of a copied instruction that leads somewhere in the file. */
static bool is_moved_field(const FilePair *pair, const Span *span, Bytes new, size_t at)
{
    for (size_t field = at - MIN(at, FIELD_SIZE - 1);
         field <= at && field + FIELD_SIZE <= span->new_size; field++) {
        uint64_t value = load_le(new.data + field, FIELD_SIZE);
        uint64_t target =
            span->new_address.value + field + FIELD_SIZE + (uint64_t)sign_extend(value, 32);
        /* No instruction starts with a field. */
        if (field
            && (range_contains(pair->output.loaded, target)
                || range_contains(pair->new_code, value)))
            return true;
    }
    return false;
}

/* Whether the byte is the distance of a short branch that leads to the copy of its old target. */
static bool is_short_branch(const AddressMap *map, const Span *span, Bytes old, Bytes new,
                            size_t at)
{
    NewAddress target = {span->new_address.value + at + 1 + (uint64_t)sign_extend(new.data[at], 8)};
    const Span *reached = address_map_find(map, target);
    return reached
           && span_origin(reached, target)
                  == span->old_address + at + 1 + (uint64_t)sign_extend(old.data[at], 8);
}

/* Where a jump to the new code covers old instructions, their copies show what they were. */
static bool has_same_copies(const FilePair *pair, const AddressMap *map)
{
    for (size_t i = 0; i < map->span_count; i++) {
        const Span *span = &map->spans[i];
        if (span->kind != SPAN_COPY)
            continue;
        Bytes old = image_bytes_from(&pair->original, span->old_address);
        Bytes new = image_bytes_from(&pair->output, span->new_address.value);
        Bytes patched = image_bytes_from(&pair->output, span->old_address);
        if (MIN(MIN(old.size, new.size), patched.size) < span->new_size)
            return false;
        for (size_t at = 0; at < span->new_size; at++)
            if (old.data[at] != patched.data[at] && old.data[at] != new.data[at]
                && !is_moved_field(pair, span, new, at)
                && !is_short_branch(map, span, old, new, at))
                return false;
    }
    return true;
}

/* What patchelf, chrpath and execstack change outside the sections that are compared. */
static uint64_t digest_of_settings(const Image *image)
{
    const Elf64_Phdr *stack = image_segment_of_type(image, PT_GNU_STACK);
    uint64_t digest = stack ? stack->p_flags : 0;
    for (size_t i = 0; i < image->dynamic_count; i++) {
        const Elf64_Dyn *entry = &image->dynamic[i];
        int64_t tag = entry->d_tag;
        if (tag == DT_NEEDED || tag == DT_SONAME || tag == DT_RPATH || tag == DT_RUNPATH
            || tag == DT_FLAGS || tag == DT_FLAGS_1)
            digest = mix64(mix64(digest + (uint64_t)tag) + entry->d_un.d_val);
    }
    return digest;
}

static bool have_same_contents(const FilePair *pair, Job *job)
{
    RewriteNote note;
    for (size_t i = 0; i < pair->original.section_count; i++) {
        const Section *section = &pair->original.sections[i];
        if (section_is_loaded(section) && !is_written_anew(section) && !has_section(pair, section))
            return false;
    }
    return digest_of_settings(&pair->original) == digest_of_settings(&pair->output)
           && rewrite_note_read(&pair->output, &note, job) && has_same_copies(pair, &note.map);
}

static bool have_same_times(const FilePair *pair)
{
    struct stat old, new;
    return fstat(pair->original.file->descriptor, &old) == 0
           && fstat(pair->output.file->descriptor, &new) == 0
           && nanoseconds(old.st_mtim) == nanoseconds(new.st_mtim)
           && nanoseconds(old.st_ctim) < nanoseconds(new.st_ctim);
}

static bool compare_files(Job *job, const void *argument)
{
    const VerifyRequest *request = argument;
    FilePair pair;
    RewriteNote note;
    if (!image_open(request->input_path, &pair.original, job)
        || !image_open(request->output_path, &pair.output, job)
        || !rewrite_note_read_origin(&pair.output, &note, job))
        return false;
    if (image_is_rewritten(&pair.original))
        return false; /* rivet does not rewrite its own outputs */
    if (!text_equal(note.original_build_id, pair.original.build_id))
        return false;
    pair.new_code = (Range){pair.original.loaded.end, pair.output.loaded.end};
    return have_same_times(&pair) || have_same_contents(&pair, job) || verify_rewrite(request, job);
}

bool first_release_was_made_from(const char *output, const char *original, Job *job)
{
    return !step_run(compare_files, &(VerifyRequest){original, output, .output_name = output}, NULL,
                     job);
}
