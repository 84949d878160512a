/* Files that rivet will not rewrite, and why. */
#include "program/functions/refusals.h"

#include "elf/address_map.h"
#include "program/functions/runtimes.h"
#include "program/references.h"

#include <inttypes.h>

/* New code follows the last segment, and must reach the first with 32-bit distances. */
#define MAX_LOADED_SPAN (UINT64_C(3) << 29)

static bool check_origin(const Image *image, Job *job)
{
    if (image_is_rewritten(image))
        return job_fail(job,
                        "%s was written by rivet\ngive the original file that it was made from; "
                        "a recording of this one serves as its profile",
                        image->path);
    const char *refusal = runtime_refusal(image);
    if (refusal)
        return job_fail(job, "%s %s", image->path, refusal);
    const char *checksum = runtime_checksum_file(image, job->arena);
    return !checksum
           || job_fail(job,
                       "%s has its checksum in %s, and a rewrite would fail that check\n"
                       "leave it as it is, or optimise it before the checksum is made",
                       image->path, printable(job->arena, checksum));
}

/* A program finds an appended archive or signature by its place in the file, which would change. */
static bool check_appended_data(const Image *image, Job *job)
{
    Bytes file = image->file->bytes;
    uint64_t end = image->header->e_shoff + image->section_count * sizeof(Elf64_Shdr);
    for (size_t i = 0; i < image->section_count; i++)
        if (image->sections[i].bytes.size)
            end =
                MAX(end, image->sections[i].header->sh_offset + image->sections[i].header->sh_size);
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_LOAD && image->segments[i].p_filesz)
            end = MAX(end, image->segments[i].p_offset + image->segments[i].p_filesz);
    for (uint64_t at = end; at < file.size; at++)
        if (file.data[at])
            return job_fail(job,
                            "%s has %" PRIu64 " bytes appended to its ELF contents\n"
                            "optimise it first, and append or sign afterwards",
                            image->path, file.size - end);
    return true;
}

static bool has_function(const Program *program)
{
    for (size_t i = 0; i < program->function_count; i++)
        if (program->functions[i].pin != PIN_STUB)
            return true;
    return false;
}

/* Without relocations, a fixed address is found only where it stands whole, in four bytes. */
static bool hides_addresses(const Program *program)
{
    const Image *image = program->image;
    if (program->has_relocations || !program_is_fixed(program))
        return false;
    if (image->loaded.end > UINT32_MAX)
        return true;
    for (size_t i = 0; program->isa->scatters_addresses && i < image->section_count; i++)
        if (section_is_code(&image->sections[i])
            && program->isa->scatters_addresses(image->sections[i].bytes))
            return true;
    return false;
}

static bool is_personality_field(const Frames *frames, uint64_t address)
{
    for (const Cie *cie = frames->cies; cie < frames->cies + frames->cie_count; cie++)
        if (cie->personality.address == address)
            return true;
    return false;
}

/* Whether the loader fills in a field of .eh_frame that is blank in the file. The new records could
 * not repeat it, unless it names a personality routine, which they read from the old field. */
static bool has_blank_unwind_field(const Program *program)
{
    const Frames *frames = &program->frames;
    Range records = frames->section ? section_range(frames->section) : (Range){0};
    VEC_EACH (relocation, &program->linkage.relocations) {
        if (!range_contains(records, relocation->address))
            continue;
        Bytes field = image_bytes_from(program->image, relocation->address);
        bool is_blank = field.size >= sizeof(uint64_t) && !load_le(field.data, sizeof(uint64_t));
        if (is_blank && !is_personality_field(frames, relocation->address))
            return true;
    }
    return false;
}

static bool check_dynamic_relocations(const Program *program, Job *job)
{
    const Image *image = program->image;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (section_is_loaded(section) && section_has_foreign_relocations(section))
            return job_fail(job,
                            "%s has dynamic relocations in a form that rivet does not read, so its "
                            "pointers cannot be found\n"
                            "link it without -z rel and --pack-dyn-relocs=android",
                            image->path);
    return !has_blank_unwind_field(program)
           || job_fail(
               job,
               "%s has unwind records that the loader completes, and those cannot be copied\n"
               "compile it with -fPIC, or link it with --apply-dynamic-relocs",
               image->path);
}

bool program_may_be_rewritten(const Program *program, Job *job)
{
    const Image *image = program->image;
    if (!check_origin(image, job) || !check_appended_data(image, job)
        || !check_dynamic_relocations(program, job))
        return false;
    if (image->loaded.end - image->loaded.start > MAX_LOADED_SPAN)
        return job_fail(job,
                        "%s takes over 1.5 GiB of addresses, so new code could not reach the old\n"
                        "allocate its largest arrays at run time, or split it into shared objects",
                        image->path);
    if (hides_addresses(program))
        return job_fail(
            job,
            "%s uses fixed addresses of 64 bits, which cannot all be found without relocations\n"
            "link it with -Wl,--emit-relocs, or as a position-independent program",
            image->path);
    if (!has_function(program))
        return job_fail(job,
                        "%s has no function symbols and no unwind records\n"
                        "strip it only after optimising",
                        image->path);
    return true;
}

static bool handles_exceptions(const Frames *frames)
{
    for (const Cie *cie = frames->cies; cie < frames->cies + frames->cie_count; cie++)
        if (cie->personality.address)
            return true;
    return false;
}

/* A program may hand its unwinder the linker's index, which knows nothing of the copies. Without
 * exceptions, that address is far more likely the end of the last array in .rodata. */
bool check_unwind_index(const Program *program, Job *job)
{
    const Elf64_Phdr *index = image_segment_of_type(program->image, PT_GNU_EH_FRAME);
    if (!index || !bitmap_has(&program->references->named, index->p_vaddr)
        || !handles_exceptions(&program->frames))
        return true;
    return job_fail(job,
                    "%s holds the address of its .eh_frame_hdr, which would not list the new code\n"
                    "leave the file as it is, or have it find that index by its program headers",
                    program->image->path);
}
