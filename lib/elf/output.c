/* The first and last steps of writing a file. The others are in the files named output_*.c. */
#include "elf/exports.h"
#include "elf/header_room.h"
#include "elf/output_writer.h"
#include "support/hash.h"
#include "support/sort.h"

#include <inttypes.h>

typedef struct {
    OutputFile *file;
    const InputFile *input;
    size_t size;
} FileCopy;

static void copy_old_contents(void *context, Arena *arena)
{
    (void)arena;
    const FileCopy *copy = context;
    output_copy(copy->file, 0, copy->input, (Bytes){copy->input->bytes.data, copy->size});
}

/* Getting the kernel's pages for the file is most of the cost of writing it, and takes one thread.
 */
bool output_open(Output *output, const char *path, Job *job)
{
    if (!path)
        return job_fail(job, "no output was given\nname the file to write");
    output->file = output_create_copy(path, output->image->file, job);
    if (!output->file)
        return false;
    output_reserve(output->file, 0, output->old_file_end);
    FileCopy copy = {output->file, output->image->file, output->old_file_end};
    if (job->thread_count > 1)
        output->copying =
            task_start(job, copy_old_contents, arena_copy(job->arena, &copy, 1, sizeof copy));
    return true;
}

/* eu-elflint takes a relocation to write as many bytes as its symbol has, and complains if those
 * would reach a read-only segment. A gap spares it that, unless the symbol is huge. */
static uint64_t first_free_address(const Image *image)
{
    enum { LARGEST_GAP = 1 << 20 };
    uint64_t end = image->loaded.end;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        if (!section_is_loaded(section))
            continue;
        RelocationTable table = section_relocations(section);
        VEC_EACH (rela, &table) {
            size_t index = ELF64_R_SYM(rela->r_info);
            uint64_t size = index < image->dynsym.count ? image->dynsym.items[index].st_size : 0;
            if (size && size < LARGEST_GAP && rela->r_offset < image->loaded.end)
                end = MAX(end, rela->r_offset + size + 1);
        }
    }
    return end;
}

void output_begin(const OutputRequest *request, Output *output, Job *job)
{
    const Image *image = request->image;
    *output = (Output){.image = image,
                       .arena = job->arena,
                       .page_size = request->page_size,
                       .huge_page_size = request->huge_page_size,
                       .entry = image->header->e_entry,
                       .room = ARENA_NEW(job->arena, HeaderRoom, 1),
                       .adds_resolver = request->adds_resolver,
                       .area = AREA_ZEROED,
                       .next_address = align_up(first_free_address(image), request->page_size)};
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_filesz)
            output->old_file_end = MAX(output->old_file_end, segment->p_offset + segment->p_filesz);
    }
    VEC_PUSH(job->arena, &output->symbols,
             (NewSymbol){.name = ADDED_SYMBOLS_MARKER, .type = STT_FILE});
    header_room_plan(request, output->room, job->arena);
    if (output->room->moves_table)
        job_warn(
            job,
            "%s has no room for more program headers, so they go to the end of the file, where "
            "strip and objcopy may damage them\n"
            "strip it before optimising, and not after",
            image->path);
}

uint64_t output_replace_dynamic(Output *output, const Elf64_Dyn *entry, uint64_t value)
{
    Patch wanted =
        patch_at(image_offset_of(output->image, &entry->d_un), sizeof entry->d_un, value);
    VEC_EACH (patch, &output->patches) {
        if (patch->place == wanted.place) {
            uint64_t before = patch->value;
            *patch = wanted;
            return before;
        }
    }
    VEC_PUSH(output->arena, &output->patches, wanted);
    return entry->d_un.d_ptr;
}

static void sort_patches(void *context, Arena *arena)
{
    PatchVec *patches = context;
    SORT_BY(arena, patches->items, patches->count, place);
}

void output_close_patches(Output *output, Job *job)
{
    if (!output->sorting)
        output->sorting = task_start(job, sort_patches,
                                     arena_copy(job->arena, &output->patches, 1, sizeof(PatchVec)));
}

/* The new build-id is as long as the old one. */
static Bytes new_build_id(const Output *output)
{
    Bytes old = output->image->build_id;
    uint64_t state = hash_bytes(old.data, old.size, 0);
    state = hash_bytes(output->patches.items, output->patches.count * sizeof(Patch), state);
    VEC_EACH (section, &output->sections)
        if (section->area != AREA_UNLOADED)
            state = hash_bytes(section->bytes.data, section->bytes.size, state);

    /* Each word takes in the whole old id again, so that the new one is as unique as that was. */
    Buffer id = {.arena = output->arena};
    while (id.size < old.size)
        buffer_le(&id, MIN(8, old.size - id.size),
                  hash_bytes(old.data, old.size, random_next(&state)));
    return buffer_bytes(&id);
}

static bool check_patches(Output *output, Job *job)
{
    const Patch *patches = output->patches.items;
    output_close_patches(output, job);
    task_finish(output->sorting, job);
    for (size_t i = 1; i < output->patches.count; i++) {
        const Patch *before = &patches[i - 1];
        if (patch_offset(before) + patch_size(before) > patch_offset(&patches[i])
            && memcmp(before, &patches[i], sizeof *before) != 0)
            return job_fail(job,
                            "%s: two changes collide at file offset 0x%" PRIx64 "\n"
                            "leave the function there alone with --skip, and report this",
                            output->image->path, patch_offset(before));
    }
    return true;
}

bool output_finish(Output *output, Job *job)
{
    OutputFile *file = output->file;
    if (output->aliases.count || output->adds_resolver || output->room->overwrites_exports)
        output->exports = exports_extend(output);
    output_next_address(output, AREA_UNLOADED, 1);
    SORT_BY(output->arena, output->sections.items, output->sections.count, address);
    if (!check_patches(output, job))
        return false;
    FileWriter writer = {.output = output, .file = file, .header = *output->image->header};
    if (output->adds_resolver) /* ifuncs are an extension of GNU's */
        writer.header.e_ident[EI_OSABI] = ELFOSABI_GNU;
    Bytes id = new_build_id(output);
    for (size_t at = 0; at < id.size; at++)
        writer_patch(&writer, output->image->build_id.data + at, 1, id.data[at]);

    writer.end = output->old_file_end;
    for (Area area = AREA_CODE; area < AREA_UNLOADED; area++)
        if (output->extent[area].end)
            writer.end = output->extent[area].end - output->bias[area];
    if (output->copying)
        task_finish(output->copying, job);
    write_sections(&writer);
    write_segments(&writer, job);
    return output_check(file, job);
}
