/* A profile file, opened, with its format told by its content. */
#ifndef RIVET_PROFILE_SOURCE_H
#define RIVET_PROFILE_SOURCE_H

#include "profile/named.h"
#include "profile/names.h"
#include "profile/profile.h"

typedef struct Source Source;

/* A profile being gathered for one program. */
typedef struct {
    const Program *program;
    const ProfileRequest *request;
    const Names *names;
    Profile *profile; /* in any order, with repeats */
    uint64_t unknown; /* the weight of records that start in code which the program lacks */
    double inferred;  /* the weight that was added to `profile` for code that has changed */
    bool has_named;   /* some of it came by name, and may be of another program */
    struct Identity *identity; /* kept from one recording to the next, as are the lifted bodies */
    Bodies bodies;
    struct {
        size_t same, edited, renamed, missing;
    } functions; /* of other builds */
} Loader;

/* To add a format, add a row to FORMATS in source.c. It needs one of the two readers. */
typedef struct {
    const char *name;
    bool is_text; /* then Source.bytes has been through text_normalize */
    bool (*recognize)(Bytes contents);
    /* Adds to a profile, without a binary. */
    bool (*read)(const Source *source, NamedProfile *profile, Job *job);
    /* For formats that hold addresses, or that have a faster way to them. */
    bool (*load)(const Source *source, Loader *loader, Job *job);
} Format;

struct Source {
    const char *path;
    const Format *format;
    Bytes bytes;     /* all of it, unless `stream` is open */
    InputFile *file; /* NULL unless `bytes` lies in its mapping */
    int stream;      /* a pipe that has the rest of a recording, or -1 */
};

/* `arena` is emptied after the call. */
typedef bool SourceVisitor(const Source *source, Arena *arena, void *context, Job *job);

/* Opens each file in turn, and stops at a failure. "-" is standard input. A folder that is not one
 * recording stands for the files under it. An empty file is passed over, unless all are. */
bool sources_visit(RivetStrings paths, SourceVisitor *visit, void *context, Job *job);

/* Format.read, or a failure if the format means nothing without a binary. */
bool source_read(const Source *source, NamedProfile *profile, Job *job);

/* Reads from the source's stream until `contents` has `size` bytes or the stream ends. */
bool source_read_more(const Source *source, Buffer *contents, size_t size, Job *job);

/* A regular file that a profile mentions; NULL, with no failure, if it cannot be read. */
InputFile *source_try_file(const char *path, Job *job);

/* An arena that may be destroyed early. The job's end destroys it too. */
Arena *source_arena(Job *job);

#endif
