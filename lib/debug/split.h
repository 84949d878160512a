/* Finding the entries of a skeleton unit, in its .dwo file or in a .dwp package. */
#ifndef RIVET_DEBUG_SPLIT_H
#define RIVET_DEBUG_SPLIT_H

#include "debug/unit.h"
#include "support/job.h"

typedef struct {
    DebugSections package; /* empty if there is none */
    const char *folder;    /* of the program */
} SplitFiles;

/* Opens the package beside the program, if there is one. */
bool split_files_open(const char *program_path, SplitFiles *files, Job *job);

/* The name of the unit's .dwo file; false if it is not a skeleton. */
bool skeleton_file_name(Unit *unit, Attribute *name);

/* Reads the entries. False if no file has them, or they are damaged. Any thread may call this. */
bool split_unit_read(const SplitFiles *files, Unit *skeleton, Unit *unit, Arena *arena);

#endif
