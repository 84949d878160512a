/* Opening the binary that a command works on. */
#include "commands/steps.h"

#include "elf/debug_symbols.h"
#include "program/references.h"

#include <inttypes.h>

Program *rewrite_read(const char *path, const char *debug_path, Job *job)
{
    Image *image = ARENA_NEW(job->arena, Image, 1);
    Program *program = ARENA_NEW(job->arena, Program, 1);
    if (!path) {
        job_fail(job, "no input was given\nname an executable or shared object");
        return NULL;
    }
    job_step(job, "find functions");
    if (!image_open(path, image, job) || !image_find_debug_symbols(image, debug_path, job)
        || !program_discover(image, program, job))
        return NULL;
    job_step(job, "check relocations");
    return program_find_references(program, job) ? program : NULL;
}

Program *rewrite_open(const char *path, const char *debug_path, Job *job)
{
    Program *program = rewrite_read(path, debug_path, job);
    if (!program)
        return NULL;
    const RelocationTally *tally = &program->references->tally;
    if (tally->unexplained.count)
        job_warn(job,
                 "%s has %" PRIu64
                 " unexplained relocations; the code that they touch stays in place\n"
                 "the first is %s\n`rivet check` lists them",
                 path, tally->by_class[CLASS_UNEXPLAINED],
                 unexplained_describe(program, tally->unexplained.items, job->arena));
    if (!program->has_relocations && program_is_far(program, program->code.start))
        job_warn(job,
                 "%s is too large for all its code to jump to copies, and has no relocations, so "
                 "some copies may never run or count\nlink it with -Wl,--emit-relocs",
                 path);
    return program;
}
