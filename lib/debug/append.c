#include "debug/append.h"

#include "debug/separate.h"
#include "support/reader.h"

#include <zlib.h>

enum { CHECKSUM_SIZE = 4 };

static uint32_t checksum_of(const InputFile *file)
{
    enum { PART_SIZE = 4 << 20 };
    uLong sum = 0;
    for (Reader reader = reader_of(file->bytes); reader_left(&reader);) {
        Bytes part = read_bytes(&reader, MIN(reader_left(&reader), PART_SIZE));
        sum = crc32_z(sum, part.data, part.size);
        input_forget(file, part);
    }
    return (uint32_t)sum;
}

static bool is_debug_file_of(const Image *program, const Image *file)
{
    Bytes id = program->build_id;
    if (id.size || file->build_id.size)
        return id.size == file->build_id.size && memcmp(id.data, file->build_id.data, id.size) == 0;
    const Section *link = image_section_named(program, DEBUG_LINK_SECTION);
    if (link && link->bytes.size > CHECKSUM_SIZE)
        return load_le(link->bytes.data + link->bytes.size - CHECKSUM_SIZE, CHECKSUM_SIZE)
               == checksum_of(file->file);
    const Section *code = image_section_named(program, ".text");
    const Section *its_code = image_section_named(file, ".text");
    return code && its_code && code->header->sh_addr == its_code->header->sh_addr
           && code->header->sh_size == its_code->header->sh_size;
}

bool debug_open_separate(const Image *program, const char *path, const char *output_path,
                         SeparateDebug *separate, Job *job)
{
    *separate = (SeparateDebug){0};
    if (!path || !output_path)
        return true;
    Image *file = ARENA_NEW(job->arena, Image, 1);
    if (!image_open_debug_file(path, file, job))
        return false;
    if (!is_debug_file_of(program, file))
        return job_fail(job,
                        "%s is not the debug file of %s\n"
                        "give the one that `objcopy --only-keep-debug` made from this build",
                        path, program->path);
    separate->old = file;
    separate->new_path = arena_format(job->arena, "%s.debug", output_path);
    return true;
}

bool debug_describe(const Code *code, SeparateDebug *separate, Output *output, Job *job)
{
    const Image *program = output->image;
    job_step(job, "write debug information");
    NewCode new_code = {&code->map, .shifts = code->shifts.items,
                        .shift_count = code->shifts.count};
    Description description;
    if (!describe_copies(program, program->path, &new_code, &description, job))
        return false;
    VEC_EACH (section, &description.sections)
        output_add_section(output, *section);
    for (size_t i = 1; i < program->section_count; i++)
        if (description_outdates(&description, program->sections[i].name))
            VEC_PUSH(output->arena, &output->dropped_sections, program->sections[i].name);

    if (!separate)
        return true;
    if (separate->old)
        return describe_copies(separate->old, program->path, &new_code, &separate->description,
                               job);
    if (image_section_named(program, DEBUG_LINK_SECTION)
        && !image_section_named(program, ".debug_info"))
        job_warn(job,
                 "%s has a separate debug file, which does not describe the moved code\n"
                 "name it with --debug-file to get one that does",
                 program->path);
    return true;
}

void debug_link_separate(const SeparateDebug *separate, Output *output)
{
    if (!separate->old)
        return;
    const char *slash = strrchr(separate->new_path, '/');
    const char *name = slash ? slash + 1 : separate->new_path;
    Buffer link = {.arena = output->arena};
    buffer_append(&link, name, strlen(name) + 1);
    buffer_align(&link, CHECKSUM_SIZE, 0);
    buffer_le(&link, CHECKSUM_SIZE, 0);
    output_add_section(output,
                       (NewSection){DEBUG_LINK_SECTION, AREA_UNLOADED, .alignment = CHECKSUM_SIZE,
                                    .bytes = buffer_bytes(&link)});
}

bool debug_write_separate(const SeparateDebug *separate, const AddressMap *map, OutputFile *written,
                          Job *job)
{
    if (!separate->old)
        return true;
    job_step(job, "write debug file");
    Image program;
    if (!image_open(output_temporary_path(written), &program, job))
        return false;
    OutputFile *file = output_create(separate->new_path, separate->old->file->mode, job);
    if (!file || !separate_write(&program, separate->old, &separate->description, map, file, job))
        return false;
    const InputFile *finished = input_open(output_temporary_path(file), job);
    if (!finished)
        return false;

    const Elf64_Shdr *link = image_section_named(&program, DEBUG_LINK_SECTION)->header;
    uint32_t checksum = checksum_of(finished);
    output_write(written, link->sh_offset + link->sh_size - CHECKSUM_SIZE,
                 (Bytes){(const uint8_t *)&checksum, CHECKSUM_SIZE});
    return output_check(written, job) && output_commit(file, job);
}
