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
    bool has_named;   /* some of it came by name, and may be of another program */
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

/* "-" is standard input. Text that is converted or read from a pipe goes to `arena`. An empty file
 * has a NULL format. */
bool source_open(const char *path, Source *source, Arena *arena, Job *job);
void source_close(Source *source);

/* An arena to destroy after each file. The job's end destroys it too. */
Arena *source_arena(Job *job);

/* Replaces each folder, unless it is one recording, with the files under it, in order of name. */
bool source_expand(RivetStrings paths, NameVec *files, Job *job);

#endif
