/* Opening the binary that a command works on. */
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
