#include "commands/deploy/binary_kind.h"

#include "elf/address_map.h"
#include "support/text.h"

#include <sys/stat.h>

typedef struct {
    const char *path;
    BinaryIdentity *identity;
    Arena *arena;
} Identification;

static bool identify(Job *job, const void *argument)
{
    const Identification *request = argument;
    BinaryIdentity *identity = request->identity;
    const InputFile *file = input_open(request->path, job);
    if (!file || (file->bytes.size && !text_starts(file->bytes, ELFMAG)))
        return true;
    Image image;
    RewriteNote note;
    identity->kind = BINARY_DAMAGED;
    if (!image_parse(file, &image, job))
        return true;
    identity->build_id = text_of_id(image.build_id, request->arena);
    if (!image_is_rewritten(&image)) {
        identity->kind = BINARY_PLAIN;
    } else if (rewrite_note_read_origin(&image, &note, job) && !note.is_instrumented) {
        identity->kind = BINARY_OPTIMIZED;
        identity->original_build_id = text_of_id(note.original_build_id, request->arena);
    }
    return true;
}

BinaryIdentity binary_identify(const char *path, Job *job)
{
    BinaryIdentity identity = {BINARY_NONE, "", ""};
    struct stat status;
    if (lstat(path, &status) || !S_ISREG(status.st_mode))
        return identity;
    RivetSettings settings = {.size = sizeof settings, .threads = 1};
    RivetResult *result =
        job_run(&settings, identify, &(Identification){path, &identity, job->arena});
    if (!result)
        give_up();
    rivet_result_free(result);
    return identity;
}
