#include "commands/order_file.h"

#include "profile/names.h"
#include "support/text.h"

bool order_file_read(const Program *program, const char *path, IndexVec *functions, Job *job)
{
    const InputFile *file = path ? input_open(path, job) : NULL;
    if (!file)
        return !path;
    const Names *names = names_create(program, job);
    size_t unknown = 0;
    Bytes rest = file->bytes;
    if (!text_decode(&rest, path, job->arena, job))
        return false;
    for (Bytes line; text_next_line(&rest, &line);) {
        uint64_t address;
        uint32_t function = names_find(names, line, &address, job->arena)
                                ? program_function_at(program, address)
                                : NO_INDEX;
        if (function != NO_INDEX)
            VEC_PUSH(job->arena, functions, function);
        else
            unknown += line.data[0] != '#';
    }
    if (!functions->count)
        return job_fail(
            job, "%s names no function of %s\nwrite one symbol a line, as --write-order does", path,
            program->image->path);
    if (unknown)
        job_warn(job, "%s has %zu names that are not functions of %s", path, unknown,
                 program->image->path);
    return true;
}

/* With -ffunction-sections, a function's section is its name after ".text.", and after a word such
 * as "startup." if the compiler knows when it runs. */
static void add_section_names(Buffer *out, const char *symbol)
{
    static const char *const kinds[] = {"", "hot.", "startup.", "unlikely."};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        buffer_printf(out, ".text.%s%s\n", kinds[i], symbol);
}

Bytes order_file_contents(const Program *program, const Plan *plan, RivetOrderFormat format,
                          Job *job)
{
    const Names *names = format == RIVET_ORDER_FORMAT_NAMES ? names_create(program, job) : NULL;
    Buffer out = {.arena = job->arena};
    VEC_EACH (placed, &plan->blocks) {
        if (placed->block != placed->body->entry || placed->flags & PLACE_DUPLICATE)
            continue;
        uint32_t function = placed->body->function;
        const char *name =
            printable(job->arena, names ? names_of_function(names, function, job->arena)
                                        : program->functions[function].name);
        if (format == RIVET_ORDER_FORMAT_SECTIONS)
            add_section_names(&out, name);
        else
            buffer_printf(&out, "%s\n", name);
    }
    return buffer_bytes(&out);
}
