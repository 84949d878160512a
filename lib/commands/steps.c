#include "commands/steps.h"

#include "program/references.h"

#include <inttypes.h>

Program *rewrite_read(const char *path, Job *job)
{
    Image *image = ARENA_NEW(job->arena, Image, 1);
    Program *program = ARENA_NEW(job->arena, Program, 1);
    if (!path) {
        job_fail(job, "no input was given\nname an executable or shared object");
        return NULL;
    }
    job_step(job, "find functions");
    if (!image_open(path, image, job) || !program_discover(image, program, job))
        return NULL;
    job_step(job, "check relocations");
    return program_find_references(program, job) ? program : NULL;
}

Program *rewrite_open(const char *path, Job *job)
{
    Program *program = rewrite_read(path, job);
    if (!program)
        return NULL;
    if (program->has_foreign_relocations)
        job_warn(job,
                 "%s has CREL or REL relocations, which rivet does not read, so pointers and jump "
                 "tables lead to its old code first\n"
                 "build it without -Wa,--crel and -Wl,-z,rel for the full gain",
                 path);
    else if (!program->has_relocations)
        job_warn(job,
                 "%s has no relocations, so pointers and jump tables lead to its old code first\n"
                 "link it with -Wl,--emit-relocs for the full gain",
                 path);
    const RelocationTally *tally = &program->references->tally;
    if (tally->unexplained.count)
        job_warn(job,
                 "%s has %" PRIu64
                 " unexplained relocations; the code that they touch stays in place\n"
                 "the first is %s\n`rivet check` lists them",
                 path, tally->by_class[CLASS_UNEXPLAINED],
                 unexplained_describe(program, tally->unexplained.items, job->arena));
    return program;
}

bool rewrite_add_tables(const Program *program, const Code *code, bool is_instrumented,
                        Output *output, Job *job)
{
    job_step(job, "write unwind tables");
    output_close_patches(output, job);
    NewCode described = {&code->map, code->forwardings.items, code->forwardings.count,
                         code->shifts.items, code->shifts.count};
    if (!unwind_write(&program->frames, &described, output, job))
        return false;
    Buffer note = {.arena = job->arena};
    rewrite_note_encode(&(RewriteNote){is_instrumented, program->image->build_id,
                                       is_instrumented ? (AddressMap){0} : code->map},
                        &note);
    output_add_section(output, (NewSection){.name = REWRITE_NOTE_SECTION,
                                            .area = AREA_READ_ONLY,
                                            .type = SHT_NOTE,
                                            .alignment = 4,
                                            .bytes = buffer_bytes(&note)});
    return true;
}

bool rewrite_write(Output *output, bool bolt_marker, Job *job)
{
    job_step(job, "write file");
    if (bolt_marker)
        output_add_section(output, (NewSection){.name = ".bolt.org.text", .area = AREA_UNLOADED});
    return output_finish(output, job);
}
